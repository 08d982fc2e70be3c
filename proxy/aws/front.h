/* What SDKs talk to: DynamoDB's wire protocol on the HTTP server. A request that names an operation goes to a
 * handler. The front itself answers all other requests, unknown callers, and requests that are over a
 * limit. */
#ifndef PROXY_AWS_FRONT_H
#define PROXY_AWS_FRONT_H

#include "conf/config.h"
#include "proxy/sys/cancel.h"
#include "shard/reply.h"

#include <event2/event.h>

/* It is in its own arena, which the handler may use too. */
struct front_request {
    struct arena *arena;
    struct str target; /* X-Amz-Target, terminated: only letters, digits, '_' and '.' */
    struct str host;   /* the Host header as it came, or absent */
    struct str body;
    struct json index;   /* of a large body, made on a thread; otherwise absent */
    const char *mistake; /* why a large body could not be indexed, or NULL */
    /* Empty, or reserves memory for a rewritten copy of the body. The handler may release it. */
    struct buf room;
    struct cancel_token *client_left;
    uint64_t arrived_us;

    /* The front's own. */
    struct front *front;
    const struct entrant *entrant;
    struct config_hold *hold; /* so a handler may borrow from the config until it replies */
};

/* Owes the request one front_reply(), now or later. */
typedef void front_handler(void *context, struct front_request *request);

/* Listens on config->listen, and borrows the config. */
struct front *front_new(struct event_base *base, const struct config *config, front_handler *handler,
                        void *context, struct error *error);
unsigned front_port(const struct front *front);

/* Loads client keys and certificates from the config that is about to replace its own. If that fails,
 * nothing has changed. */
bool front_reconfigure(struct front *front, const struct config *fresh, struct error *error);

/* Loads the client keys and certificates and frees them again, to find what front_new() or a reload would
 * refuse. */
bool front_check_secrets(const struct config *config, struct error *error);

struct front_counts {
    size_t connections;
    uint64_t shed, unauthorized; /* requests refused for load, and for their signature */
};

struct front_counts front_counts(const struct front *front);

/* As http_server_drain() and http_server_free(), but every request must have its reply before
 * front_free(). */
void front_drain(struct front *front, void (*done)(void *context), void *context);
void front_free(struct front *front);

/* Frees the request and its arena. The reply is borrowed for this call only, and may be in any arena.
 * `header_lines` each end in CRLF, and may be absent. */
void front_reply(struct front_request *request, const struct reply *reply, struct str header_lines);

#endif

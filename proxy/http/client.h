/* Calls to one HTTP server over a bounded pool of kept connections. It never repeats a call. */
#ifndef PROXY_HTTP_CLIENT_H
#define PROXY_HTTP_CLIENT_H

#include "proxy/http/message.h"
#include "proxy/net/dialer.h"
#include "proxy/sys/timer.h"

#include <sys/queue.h>

enum { HTTP_MAX_RESPONSE_BODY = 64 * 1024 * 1024 };

struct http_client_options {
    struct dialer_options server;
    unsigned max_connections;
    unsigned max_waiting; /* calls that have no connection yet, in each queue */
};

/* Calls wait in one of these, and a free connection goes to the queue that is using the fewest. Fan-outs
 * together may use only three quarters of the connections, so a single call finds one however many of them
 * wait. Upkeep, the calls that keep leases alive, has a few connections beyond `max_connections`, which no
 * other call can occupy. */
enum http_queue { QUEUE_SINGLE, QUEUE_NARROW_FAN_OUT, QUEUE_WIDE_FAN_OUT, QUEUE_UPKEEP, QUEUE_COUNT };

/* Borrowed until `done` returns, but for the response's body, which is in the call's arena. */
struct http_outcome {
    enum {
        HTTP_ANSWERED,
        HTTP_SHED,       /* given up for load, with nothing sent */
        HTTP_TOO_LARGE,  /* the call was expendable, and there is no room for its response */
        HTTP_OVER_LIMIT, /* its response is larger than its own `max_response` */
        HTTP_NOT_SENT,   /* no byte of it left */
        HTTP_LOST,       /* it may have arrived */
    } result;
    const struct http_message *response; /* if ANSWERED */
    const char *failure;                 /* otherwise */
};

/* The caller keeps it, and what it points to, until `done` runs or the call is cancelled. */
struct http_call {
    const char *method, *path;
    struct str body;
    struct arena *arena;
    uint64_t deadline_ms; /* on clock_now_ms(): no byte is sent after it */
    bool expendable;      /* its response may be dropped when the budget of buffered bytes is used up */
    /* The response to a call that is not expendable waits in its socket until there is room. So while there
     * is none, a call that may get a large response is shed instead of sent. */
    bool may_get_large_response;
    size_t max_response; /* optional: a limit on the response's body, up to HTTP_MAX_RESPONSE_BODY */
    bool keeps_coding;   /* a compressed response is not inflated */
    enum http_queue queue;
    /* Optional. Adds to Host and Content-Length just before sending, so that a signature is fresh. */
    void (*add_headers)(void *context, struct buf *head);
    void (*done)(void *context, const struct http_outcome *outcome);
    void *context;

    /* The client's own. */
    struct http_client *client;
    struct pooled *connection;
    bool waiting;
    const char *shed; /* the cause, or NULL */
    TAILQ_ENTRY(http_call) entry;
    struct timer timer;
};

/* Copies what it keeps. */
struct http_client *http_client_new(struct event_base *base, const struct http_client_options *options,
                                    struct error *error);

/* NULL is allowed. Every call must have ended or been cancelled, and no `done` may be running. */
void http_client_free(struct http_client *client);

/* From now on it keeps connections open ahead of need: for as many calls as it has lately had at once, and
 * at first for `expected_calls`. It sends nothing on them by itself. */
void http_client_keep_spares(struct http_client *client, unsigned expected_calls);

/* Whether the first of those are still being opened. That ends within 3 s. */
bool http_client_is_starting(const struct http_client *client);

/* The Host header that it sends. The client owns it. */
struct str http_client_host(const struct http_client *client);

struct http_pool_counts {
    unsigned open, busy, waiting;
};

/* Adds its own to `counts`. */
void http_client_count(const struct http_client *client, struct http_pool_counts *counts);

/* `done` runs later, from the loop. */
void http_client_send(struct http_client *client, struct http_call *call);

/* In place of http_client_send(), for a call that no client can take: it ends as HTTP_SHED. The cause is
 * borrowed until then. */
void http_call_refuse(struct event_base *base, struct http_call *call, const char *cause);

/* Whether some of it may have left. Until then, cancelling it is sure to keep it from the server. */
bool http_call_has_begun(const struct http_call *call);

/* `done` will not run, and the call and its arena are not touched again. */
void http_call_cancel(struct http_call *call);

#endif

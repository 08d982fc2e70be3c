/* The path of every logical request, from an app or from a command. shard/route/admission.h has its states
 * and decides between them; this does the waiting and the sending.
 *
 * A layer that needs the loop, such as the cache, takes a request over and submits child requests, which
 * enter below it. Each child is admitted like any request. Other layers use shard/route/child_call.h. */
#ifndef PROXY_ROUTE_ROUTER_H
#define PROXY_ROUTE_ROUTER_H

#include "cache/cache.h"
#include "proxy/lease/catalog.h"
#include "proxy/sys/cancel.h"
#include "shard/api/call.h"

struct router;

/* Runs once, possibly before router_submit() returns. The reply and the header lines (each ending in CRLF, or
 * absent) are valid until it returns. It may free the arena. The bytes of a reply that did not come from the
 * cache last as long as the arena. */
typedef void router_answer(void *context, const struct reply *reply, struct str header_lines);

/* From the top down. */
enum layer { LAYER_APP, LAYER_PARTIQL, LAYER_COMBINING, LAYER_CACHE };

/* All of it is borrowed until the answer. */
struct submission {
    struct arena *arena;
    struct str target; /* API_PREFIX and the operation */
    struct str body;
    struct str host; /* by which an app reached tepid, or absent */
    router_answer *answer;
    void *context;
    struct cancel_token *token; /* or NULL; once it is cancelled, nothing more is sent */
    enum layer from;            /* who submits it; only the layers below see it */
    /* Or NULL. The router adds the time that the request waits for its tables or for a pause to end. */
    uint64_t *held_ms;
};

/* Borrows all three. */
struct router *router_new(struct upstream *upstream, struct catalog *catalog, const struct config *config);

/* NULL is allowed. Every request must have been answered. Runs the loop until the cache is at rest. */
void router_free(struct router *router);

void router_submit(struct router *router, const struct submission *submission);

/* What the front has already done for a request. What it points to is borrowed until the answer. */
struct preparation {
    uint64_t arrived_us; /* read just before submitting, since leases are judged by it */
    struct json index;   /* of the body, or absent */
    const char *mistake; /* why the body could not be indexed, or NULL */
    /* Memory that is reserved for a rewritten copy of the body, or NULL. The router releases it once the call
     * has started. */
    struct buf *room;
};

void router_submit_prepared(struct router *router, const struct submission *submission,
                            const struct preparation *prepared);

/* What became of a request. All of it is borrowed. */
struct outcome {
    const struct call *call; /* it may lack its tables, if it was refused early */
    const struct reply *reply;
    enum layer from;
    uint64_t arrived_us;
};

/* One observer, or none, is told of every request just before its answer. */
typedef void router_observer(void *context, const struct outcome *outcome);
void router_observe(struct router *router, router_observer *observer, void *context);

struct caching *router_caching(const struct router *router);
struct cache_counts router_cache_counts(const struct router *router);

/* The writes that combining has taken over, and the requests that it has sent for them, with retries. */
struct combining_counts {
    uint64_t asked, sent;
};

struct combining_counts router_combining_counts(const struct router *router);

/* The requests that are not answered yet. */
size_t router_in_flight(const struct router *router);

/* The unanswered reads and writes of apps that have waited at least `least_ms`. */
struct router_backlog {
    size_t requests;
    uint64_t longest_ms;
};

struct router_backlog router_backlog(const struct router *router, unsigned least_ms);

#endif

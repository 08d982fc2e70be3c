#include "cache/redis/herald.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cache/redis/scripts.h"

/* A mark that is being set, or whose notice is being published. */
struct heralded_mark {
    LIST_ENTRY(heralded_mark) link;
    struct herald *herald;
    struct shared_call call;
    struct shared_answer answer; /* of the node that took the mark */
    bool is_greeting;
    shared_continuation *then;
    void *context;
};

struct herald {
    struct cache *cache;
    struct herald_port port;
    LIST_HEAD(heralded_marks, heralded_mark) marks;
    bool clustered, sharded_channels;
    struct arena *arena; /* for the subscription's names */
    struct subscription subscription;
    struct str echo_channel; /* absent where PING will do */
    uint64_t next_echo_name;
};

struct herald *herald_new(struct cache *cache, const struct herald_port *port, uint64_t seed)
{
    struct herald *herald = must_malloc(sizeof *herald);
    *herald = (struct herald){cache, *port, .arena = arena_new(), .next_echo_name = seed};
    return herald;
}

void herald_free(struct herald *herald)
{
    if (!herald)
        return;
    for (struct heralded_mark *mark = LIST_FIRST(&herald->marks), *next; mark; mark = next) {
        next = LIST_NEXT(mark, link);
        free(mark);
    }
    arena_free(herald->arena);
    free(herald);
}

/* Each subscription has an echo channel of its own, so that a late echo is not taken for a new one. In a
 * cluster a notice takes whichever of two channels the herald allows. */
static void subscribe(struct herald *herald, struct node_name node)
{
    struct subscription *subscription = &herald->subscription;
    arena_reset(herald->arena);
    *subscription = (struct subscription){.node = {arena_copy(herald->arena, node.host), node.port}};
    herald->echo_channel = STR_NONE;
    if (herald->sharded_channels) {
        herald->echo_channel =
            arena_printf(herald->arena, ECHO_CHANNEL_PREFIX "%016" PRIx64, herald->next_echo_name++);
        subscription->channels[subscription->channel_count++] = herald->echo_channel;
    }
    if (herald->clustered)
        subscription->channels[subscription->channel_count++] = STR(SHARDED_NOTICE_CHANNEL);
    subscription->channels[subscription->channel_count++] = STR(NOTICE_CHANNEL);
    herald->port.subscribe(herald->port.context, subscription);
}

static void on_published(void *context, const struct herald_reply *reply)
{
    struct heralded_mark *mark = context;
    struct herald *herald = mark->herald;
    LIST_REMOVE(mark, link);
    if (reply) {
        herald->clustered = reply->clustered;
        herald->sharded_channels = reply->sharded_channels;
    }
    if (reply && mark->is_greeting)
        subscribe(herald, reply->node);
    if (mark->then)
        mark->then(mark->context, reply ? &mark->answer : NULL);
    free(mark);
}

/* If the notice came first, a reader could hear it, and then cache the old value while there is no mark. */
static void on_marked(void *context, const struct shared_answer *answer)
{
    struct heralded_mark *mark = context;
    const struct herald_port *port = &mark->herald->port;
    if (!answer) {
        on_published(mark, NULL);
        return;
    }
    mark->answer = *answer;
    port->publish(port->context, &mark->call, on_published, mark);
}

static void mark_then_publish(struct herald *herald, struct heralded_mark wanted)
{
    struct heralded_mark *mark = must_malloc(sizeof *mark);
    *mark = wanted;
    mark->herald = herald;
    LIST_INSERT_HEAD(&herald->marks, mark, link);
    herald->port.send(herald->port.context, &mark->call, false, on_marked, mark);
}

/* Connecting starts with a greeting: a mark on a tag that no value depends on. A Redis that takes no writes
 * refuses it, and the reply to its notice tells which node is the herald. */
void herald_connect(struct herald *herald)
{
    mark_then_publish(herald, (struct heralded_mark){.call.verb = SHARED_MARK, .is_greeting = true});
}

void herald_send(struct herald *herald, const struct shared_call *call, shared_continuation *then,
                 void *context)
{
    bool is_mark = call->verb == SHARED_MARK;
    if (is_mark && herald->clustered)
        mark_then_publish(herald, (struct heralded_mark){.call = *call, .then = then, .context = context});
    else
        herald->port.send(herald->port.context, call, is_mark, then, context);
}

void herald_ping(struct herald *herald)
{
    if (herald->echo_channel.data)
        herald->port.echo(herald->port.context, herald->echo_channel);
    else if (herald->clustered)
        herald->port.locate(herald->port.context);
    else
        herald->port.ping(herald->port.context);
}

void herald_located(struct herald *herald, struct node_name node)
{
    struct node_name known = herald->subscription.node;
    if (node.port == known.port && str_equal(node.host, known.host))
        herald->port.ping(herald->port.context);
    else
        subscribe(herald, node);
}

void herald_subscribed(struct herald *herald)
{
    if (!cache_counts(herald->cache).linked) {
        cache_linked(herald->cache);
        return;
    }
    /* A ping found a new herald. The notices that it has published so far were missed, so all of memory is
     * outdated. */
    cache_missed_notices(herald->cache);
    cache_pong(herald->cache);
}

#include "proxy/http/pool.h"

#include "proxy/sys/budget.h"

#include <assert.h>
#include <sys/param.h>

enum { SINGLES_RESERVE_FRACTION = 4 };

void call_stop_waiting(struct http_call *call)
{
    if (!call->waiting)
        return;
    struct call_queue *queue = &call->client->queues[call->queue];
    TAILQ_REMOVE(&queue->calls, call, entry);
    queue->waiting--;
    call->client->waiting_count--;
    call->waiting = false;
}

void call_finish(struct http_call *call, struct http_outcome outcome)
{
    call_stop_waiting(call);
    timer_stop(&call->timer);
    call->done(call->context, &outcome);
}

static bool is_fan_out(enum http_queue queue)
{
    return queue == QUEUE_NARROW_FAN_OUT || queue == QUEUE_WIDE_FAN_OUT;
}

/* Each fan-out may hold little, but there can be hundreds of them, so all of them get the lower limit that
 * the budget sets for large holders. */
bool call_is_over_budget(const struct http_call *call)
{
    return call->expendable &&
           (is_fan_out(call->queue) ? budget_is_tight() : !budget_allows(arena_size(call->arena), 0));
}

/* How many more connections a queue may take. */
static unsigned room_for(const struct http_client *client, enum http_queue queue)
{
    const struct call_queue *queues = client->queues;
    if (queue == QUEUE_UPKEEP)
        return UPKEEP_CONNECTIONS - queues[QUEUE_UPKEEP].busy;
    unsigned fan_outs = queues[QUEUE_NARROW_FAN_OUT].busy + queues[QUEUE_WIDE_FAN_OUT].busy;
    unsigned room = client->max_connections - queues[QUEUE_SINGLE].busy - fan_outs;
    unsigned fan_out_room =
        client->max_connections - client->max_connections / SINGLES_RESERVE_FRACTION - fan_outs;
    return is_fan_out(queue) ? MIN(room, fan_out_room) : room;
}

/* The waiting calls that lack only a connection. */
static unsigned sendable_count(const struct http_client *client)
{
    if (client->waiting_count == 0)
        return 0;
    unsigned singles = client->queues[QUEUE_SINGLE].waiting, upkeep = client->queues[QUEUE_UPKEEP].waiting;
    unsigned fan_outs = MIN(client->waiting_count - singles - upkeep, room_for(client, QUEUE_WIDE_FAN_OUT));
    return MIN(singles + fan_outs, room_for(client, QUEUE_SINGLE)) +
           MIN(upkeep, room_for(client, QUEUE_UPKEEP));
}

/* Some call must be sendable. */
static struct http_call *next_call(const struct http_client *client)
{
    const struct call_queue *best = NULL;
    for (enum http_queue name = 0; name < QUEUE_COUNT; name++) {
        const struct call_queue *queue = &client->queues[name];
        if (queue->waiting && room_for(client, name) && (!best || queue->busy < best->busy))
            best = queue;
    }
    assert(best);
    return TAILQ_FIRST(&best->calls);
}

/* A failed dial fails one waiting call, unless the dials still under way are enough for all of them. */
void client_note_failed_dial(struct http_client *client, const char *failure)
{
    if (sendable_count(client) > client->dialing_count) {
        call_finish(next_call(client), (struct http_outcome){HTTP_NOT_SENT, NULL, failure});
        client_dispatch(client);
    }
}

void client_dispatch(struct http_client *client)
{
    for (struct pooled *connection; sendable_count(client) && (connection = pool_find_idle(client));)
        exchange_begin(connection, next_call(client));
    pool_dial(client, sendable_count(client));
}

static void on_call_timer(void *context)
{
    struct http_call *call = context;
    if (call->connection) {
        exchange_fail(call->connection, "timed out");
        return;
    }
    struct error failure;
    error_format(&failure, "%s for a connection to %s", call->shed ? call->shed : "timed out waiting",
                 call->client->host.data);
    call_finish(call, (struct http_outcome){call->shed ? HTTP_SHED : HTTP_NOT_SENT, NULL, failure.message});
}

static void send_waiting(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct http_client *client = context;
    unsigned at_once = sendable_count(client);
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        at_once += client->queues[i].busy;
    spares_note_calls(&client->spares, at_once);
    client_dispatch(client);
}

void http_client_send(struct http_client *client, struct http_call *call)
{
    struct call_queue *queue = &client->queues[call->queue];
    call->client = client;
    call->connection = NULL;
    call->shed = queue->waiting >= client->max_waiting                  ? "too many calls are waiting"
                 : is_fan_out(call->queue) && call_is_over_budget(call) ? "max_buffered has no room to wait"
                                                                        : NULL;
    call->waiting = !call->shed && clock_now_ms() < call->deadline_ms;
    timer_init(&call->timer, client->base, on_call_timer, call);
    timer_at(&call->timer, call->shed ? 0 : call->deadline_ms);
    if (!call->waiting)
        return;
    TAILQ_INSERT_TAIL(&queue->calls, call, entry);
    queue->waiting++;
    client->waiting_count++;
    event_active(&client->send_waiting, 0, 0);
}

static void end_refused(void *call)
{
    call_finish(call, (struct http_outcome){HTTP_SHED, NULL, ((struct http_call *)call)->shed});
}

void http_call_refuse(struct event_base *base, struct http_call *call, const char *cause)
{
    call->connection = NULL;
    call->waiting = false;
    call->shed = cause;
    timer_init(&call->timer, base, end_refused, call);
    timer_after(&call->timer, 0);
}

bool http_call_has_begun(const struct http_call *call)
{
    return call->connection != NULL;
}

/* The connection is kept, since reading the response to its end costs less than a new one. It is closed only
 * if part of the request is unsent, because then no response would come. */
void http_call_cancel(struct http_call *call)
{
    call_stop_waiting(call);
    timer_stop(&call->timer);
    struct pooled *connection = call->connection;
    if (!connection)
        return;
    connection->call = NULL;
    exchange_leave_admission(connection);
    http_message_drop_body(&connection->response);
    timer_at(&connection->timer, call->deadline_ms);
    if (connection->unsent_body.len) {
        pool_close(connection);
        event_active(&call->client->send_waiting, 0, 0);
    }
}

static struct str host_header(struct arena *arena, const struct dialer_options *server)
{
    const char *name = server->address.host;
    struct str host = strchr(name, ':') ? arena_printf(arena, "[%s]", name) : arena_copy(arena, str_of(name));
    if (server->address.port == (server->tls ? 443 : 80))
        return host;
    return arena_printf(arena, "%s:%u", host.data, server->address.port);
}

struct http_client *http_client_new(struct event_base *base, const struct http_client_options *options,
                                    struct error *error)
{
    struct dialer *dialer = dialer_new(base, &options->server, error);
    if (!dialer)
        return NULL;
    struct arena *arena = arena_new();
    struct http_client *client = ARENA_NEW(arena, struct http_client);
    *client = (struct http_client){.base = base,
                                   .arena = arena,
                                   .dialer = dialer,
                                   .host = host_header(arena, &options->server),
                                   .max_connections = options->max_connections,
                                   .max_waiting = options->max_waiting};
    client->idle_limit_ms = MAX_IDLE_MS;
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        TAILQ_INIT(&client->queues[i].calls);
    TAILQ_INIT(&client->idle);
    TAILQ_INIT(&client->busy);
    spares_init(client);
    TAILQ_INIT(&client->paused);
    timer_init(&client->room_poll, base, exchange_resume_paused, client);
    event_assign(&client->send_waiting, base, -1, 0, send_waiting, client);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    event_del(&client->send_waiting);
    pool_close_all(client);
    timer_stop(&client->spares.timer);
    timer_stop(&client->room_poll);
    dialer_free(client->dialer);
    arena_free(client->arena);
}

void http_client_count(const struct http_client *client, struct http_pool_counts *counts)
{
    counts->open += client->open_count;
    counts->waiting += client->waiting_count;
    for (const struct pooled *busy = TAILQ_FIRST(&client->busy); busy; busy = TAILQ_NEXT(busy, entry))
        counts->busy++;
}

struct str http_client_host(const struct http_client *client)
{
    return client->host;
}

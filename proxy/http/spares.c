/* A new connection costs two round trips with TLS, so some are opened before any call needs them. Each is
 * replaced shortly before its idle limit. Unlike a call that keeps a connection alive, that needs no IAM
 * permission and uses no capacity.
 *
 * The work is done in rounds, each of which dials at most MAX_KEPT times, whatever the server does. */
#include "proxy/http/pool.h"

#include <sys/param.h>

enum {
    MIN_KEPT = 2,
    MAX_KEPT = 32,
    ROUND_MS = 3000,
    ROUNDS_PER_PERIOD = 100,  /* so what is seen is remembered for five to ten minutes */
    NOTICE_MS = 2 * ROUND_MS, /* one round to dial a replacement, and one for it to connect */
    SHORTEST_LIFE_MS = 10000, /* spares that last less are not worth their handshakes */
};

static const struct spares_period new_period = {.cut_idle_ms = UINT64_MAX};

void spares_note_calls(struct spares *spares, unsigned at_once)
{
    spares->current.most_calls = MAX(spares->current.most_calls, at_once);
}

void spares_note_cut(struct spares *spares, uint64_t idle_ms)
{
    spares->current.cut_idle_ms = MIN(spares->current.cut_idle_ms, idle_ms);
}

/* If the server has lately closed a spare, the time that it allowed counts as its Keep-Alive timeout, and is
 * halved like an announced one. */
uint64_t spares_life_ms(const struct http_client *client)
{
    uint64_t cut_idle_ms = MIN(client->spares.current.cut_idle_ms, client->spares.previous.cut_idle_ms);
    return MIN(client->idle_limit_ms, cut_idle_ms / 2);
}

/* One more than the calls, since the upkeep of leases may be using a connection just when they come. */
static unsigned wanted_count(const struct http_client *client)
{
    unsigned calls = MAX(client->spares.current.most_calls, client->spares.previous.most_calls);
    if (spares_life_ms(client) < SHORTEST_LIFE_MS)
        return 0;
    return MAX(MIN(MIN(calls, client->max_connections) + 1, MAX_KEPT), MIN_KEPT);
}

static bool is_expiring(const struct pooled *idle, uint64_t now_ms)
{
    return idle->timer.due_ms <= now_ms + NOTICE_MS;
}

/* The connections that need no replacement yet, with those that are on their way. */
static unsigned lasting_count(const struct http_client *client)
{
    unsigned count = client->open_count + client->dialing_count + client->spares.dialing_count;
    uint64_t now_ms = clock_now_ms();
    const struct pooled *idle;
    TAILQ_FOREACH (idle, &client->idle, entry)
        count -= is_expiring(idle, now_ms);
    return count;
}

static void close_one_expiring(struct http_client *client)
{
    uint64_t now_ms = clock_now_ms();
    struct pooled *idle = TAILQ_FIRST(&client->idle);
    while (idle && !is_expiring(idle, now_ms))
        idle = TAILQ_NEXT(idle, entry);
    if (idle)
        pool_close(idle);
}

/* No call waits for these dials, so one that hangs or fails delays none. */
static void on_dialed(void *context, struct link *link, const char *failure)
{
    struct http_client *client = context;
    client->spares.dialing_count--;
    client->spares.last_dial_failed = failure != NULL;
    if (link && client->open_count >= wanted_count(client))
        close_one_expiring(client);
    if (!link || !pool_room(client)) {
        link_free(link);
        return;
    }
    pool_add(client, link, spares_life_ms(client))->is_spare = true;
    client_dispatch(client);
}

static void run_round(void *context)
{
    struct http_client *client = context;
    struct spares *spares = &client->spares;
    if (++spares->rounds % ROUNDS_PER_PERIOD == 0) {
        spares->previous = spares->current;
        spares->current = new_period;
    }
    unsigned wanted = wanted_count(client);
    unsigned most_dials = MIN(spares->last_dial_failed ? 1 : MAX_KEPT, pool_room(client));
    for (unsigned lasting = lasting_count(client); lasting < wanted && spares->dialing_count < most_dials;
         lasting++) {
        spares->dialing_count++;
        dialer_dial(client->dialer, on_dialed, client);
    }
    timer_after(&spares->timer, ROUND_MS);
}

void spares_init(struct http_client *client)
{
    client->spares = (struct spares){.current = new_period, .previous = new_period};
    timer_init(&client->spares.timer, client->base, run_round, client);
}

void http_client_keep_spares(struct http_client *client, unsigned expected_calls)
{
    spares_note_calls(&client->spares, expected_calls);
    run_round(client);
}

bool http_client_is_starting(const struct http_client *client)
{
    return client->spares.rounds == 1 && client->spares.dialing_count > 0;
}

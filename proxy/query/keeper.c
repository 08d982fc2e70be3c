#include "proxy/query/keeper.h"

#include <stdlib.h>
#include <sys/param.h>

#include "proxy/sys/budget.h"
#include "proxy/sys/timer.h"
#include "shard/query/leftovers.h"

enum { BUDGET_FRACTION = 16 };

struct keeper {
    const struct config *config;
    struct leftovers *store;
    struct timer expiry;
    bool awaits_expiry;
};

/* The store gets nothing once half of the budget is used, so that it never causes a request to be shed. */
static size_t share_of_budget(void)
{
    return budget_used() > budget_limit() / 2 ? 0 : budget_limit() / BUDGET_FRACTION;
}

static void trim(struct keeper *keeper)
{
    uint64_t next_ms = leftovers_trim(keeper->store, share_of_budget(), clock_now_ms());
    if (!next_ms || keeper->awaits_expiry)
        return;
    keeper->awaits_expiry = true;
    timer_at(&keeper->expiry, next_ms);
}

static void on_expiry(void *context)
{
    struct keeper *keeper = context;
    keeper->awaits_expiry = false;
    trim(keeper);
}

struct keeper *keeper_new(struct event_base *base, const struct config *config)
{
    struct keeper *keeper = must_malloc(sizeof *keeper);
    *keeper = (struct keeper){config, .store = leftovers_new()};
    timer_init(&keeper->expiry, base, on_expiry, keeper);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    timer_stop(&keeper->expiry);
    leftovers_free(keeper->store);
    free(keeper);
}

/* Reads of a cached table promise to show every proxy's writes, but leftovers are dropped only by this
 * proxy's. So a cached table gets none. Nor does a read that fills the cache, even if a reload has just
 * turned the cache off. */
struct leftovers *keeper_offer(struct keeper *keeper, const struct call *call, enum layer from)
{
    if (call->operation != OP_QUERY || !call->use_count || call->uses[0].table->plain || from >= LAYER_CACHE)
        return NULL;
    const struct table_config *table = config_table(keeper->config, call->uses[0].name);
    if (table && table->cache_ttl_ms)
        return NULL;
    trim(keeper);
    return leftovers_room(keeper->store) ? keeper->store : NULL;
}

void keeper_end_write(struct keeper *keeper, const struct call *call)
{
    const struct job *job = &call->job;
    leftovers_outdate(keeper->store, call,
                      job->may_land ? MAX(job->deadline_ms, clock_now_ms() + CACHE_LANDING_MS) : 0);
}

/* Any Query may have added to the store, even in a run that was then repeated. Trimming sets the timer that
 * expires what it added. */
void keeper_end_call(struct keeper *keeper, const struct call *call)
{
    if (call->operation == OP_QUERY && leftovers_size(keeper->store))
        trim(keeper);
    else if (call->effect == EFFECT_DEFINE || call->operation == OP_PURGE)
        leftovers_outdate(keeper->store, call, 0);
}

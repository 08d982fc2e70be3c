/* Each item's writes wait in a lane, and are sent in turns (shard/combine/turns.h).
 *
 * Answering a caller or starting a group can call back into this file. So the turn that follows a reply is
 * started by the lane's timer, and only that timer frees a lane. */
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "proxy/combine/lane.h"

enum { JITTER_STEPS = 1000 };

struct combining {
    struct router *router;
    struct event_base *base;
    const struct config *config;
    void *lanes; /* a search tree, by identity */
    struct combining_counts counts;
};

void caller_answer(struct lane_caller *caller, const struct reply *reply)
{
    caller->answer(caller->context, reply, SOURCE_UNCACHED);
}

static void turn_away(struct lane_caller *caller, const char *cause)
{
    struct reply reply = reply_fault(caller->write.call->arena, FAULT_UNAVAILABLE, cause);
    caller_answer(caller, &reply);
}

static void set_timer(struct item_lane *lane)
{
    const struct lane_caller *oldest = TAILQ_FIRST(&lane->waiting);
    if (oldest || lane->runs == 0)
        timer_at(&lane->timer, oldest ? MIN(oldest->deadline_ms, lane->turns.next_ms) : lane->turns.next_ms);
}

static void on_leaving(void *context)
{
    struct lane_caller *caller = context;
    if (caller->run) {
        group_run_withdraw(caller->run);
        return;
    }
    TAILQ_REMOVE(&caller->lane->waiting, caller, link);
    turn_away(caller, CLIENT_HAS_LEFT);
}

/* False if the write must wait for the next turn. */
static bool join_any(struct write_group *groups, size_t *count, struct item_write *write)
{
    for (size_t i = 0; i < MAX_TURN_GROUPS; i++) {
        if (i == *count)
            groups[(*count)++] = (struct write_group){.arena = arena_new()};
        if (group_join(&groups[i], write))
            return true;
    }
    return false;
}

/* The oldest write starts the first group, so none is passed over for long. */
static void take_turn(struct item_lane *lane, uint64_t now_ms)
{
    struct write_group groups[MAX_TURN_GROUPS];
    struct group_run *runs[MAX_TURN_GROUPS];
    size_t count = 0;
    for (struct lane_caller *caller = TAILQ_FIRST(&lane->waiting), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, link);
        if (join_any(groups, &count, &caller->write))
            TAILQ_REMOVE(&lane->waiting, caller, link);
    }
    turns_begin(&lane->turns, count, now_ms);
    lane->runs += count;
    lane->combining->counts.sent += count;
    for (size_t i = 0; i < count; i++)
        runs[i] = group_run_new(lane, &groups[i]);
    for (size_t i = 0; i < count; i++)
        group_run_start(runs[i]);
}

static void expire_callers(struct item_lane *lane, uint64_t now_ms)
{
    for (struct lane_caller *oldest;
         (oldest = TAILQ_FIRST(&lane->waiting)) && oldest->deadline_ms <= now_ms;) {
        TAILQ_REMOVE(&lane->waiting, oldest, link);
        if (oldest->setback.status)
            caller_answer(oldest, &oldest->setback);
        else
            turn_away(
                oldest,
                "tepid: the write's turn did not come within write_timeout; nothing was done, so try again");
    }
}

static void free_lane(void *context)
{
    struct item_lane *lane = context;
    timer_stop(&lane->timer);
    free(lane);
}

static void on_timer(void *context)
{
    struct item_lane *lane = context;
    expire_callers(lane, clock_now_ms());
    uint64_t now_ms = clock_now_ms();
    if (now_ms >= lane->turns.next_ms && !TAILQ_EMPTY(&lane->waiting)) {
        take_turn(lane, now_ms);
    } else if (now_ms >= lane->turns.next_ms && lane->runs == 0) {
        tdelete(lane, &lane->combining->lanes, str_compare_at);
        free_lane(lane);
        return;
    }
    set_timer(lane);
}

/* The callers go back among the waiting in their order of arrival. */
void lane_end_run(struct item_lane *lane, const struct write_group *group, struct turn_result result)
{
    struct lane_caller *later = TAILQ_FIRST(&lane->waiting);
    for (size_t i = 0; i < group->count; i++) {
        struct lane_caller *caller = (struct lane_caller *)group->writes[i];
        if (!caller)
            continue;
        caller->run = NULL;
        while (later && later->arrival < caller->arrival)
            later = TAILQ_NEXT(later, link);
        if (later)
            TAILQ_INSERT_BEFORE(later, caller, link);
        else
            TAILQ_INSERT_TAIL(&lane->waiting, caller, link);
        if (caller->token && caller->token->cancelled) {
            on_leaving(caller);
            later = TAILQ_FIRST(&lane->waiting); /* its answer may have ended others */
        }
    }
    lane->runs--;
    result.was_alone = group->count == 1 && TAILQ_EMPTY(&lane->waiting) && lane->runs == 0;
    turns_note(&lane->turns, result, (double)arc4random_uniform(JITTER_STEPS) / JITTER_STEPS, clock_now_ms());
    set_timer(lane);
}

static struct item_lane *open_lane(struct combining *combining, struct str identity)
{
    struct item_lane *lane = must_malloc(sizeof *lane + identity.len);
    memcpy(lane + 1, identity.data, identity.len);
    *lane = (struct item_lane){
        {(char *)(lane + 1), identity.len}, combining, combining->router, .base = combining->base};
    TAILQ_INIT(&lane->waiting);
    timer_init(&lane->timer, combining->base, on_timer, lane);
    if (!tsearch(lane, &combining->lanes, str_compare_at))
        abort();
    return lane;
}

static void enter(struct item_lane *lane, struct lane_caller *caller)
{
    struct combining *combining = lane->combining;
    uint64_t now_ms = clock_now_ms();
    bool goes_now = TAILQ_EMPTY(&lane->waiting) && now_ms >= lane->turns.next_ms;
    caller->lane = lane;
    caller->arrival = combining->counts.asked++;
    caller->deadline_ms = now_ms + combining->config->write_timeout_ms;
    caller->latest_ms = caller->deadline_ms + config_longest_hold_ms(combining->config);
    if (caller->token)
        cancel_token_watch(caller->token, on_leaving, caller);
    TAILQ_INSERT_TAIL(&lane->waiting, caller, link);
    if (goes_now)
        take_turn(lane, now_ms);
    else if (caller == TAILQ_FIRST(&lane->waiting))
        set_timer(lane);
}

bool combining_answer(struct combining *combining, const struct call *call, struct cancel_token *token,
                      caching_answered *answer, void *context)
{
    const struct table_config *table = call->effect == EFFECT_WRITE && call->use_count
                                           ? config_table(combining->config, call->uses->name)
                                           : NULL;
    struct str identity = table && table->combine_writes ? item_write_identity(call) : STR_NONE;
    if (!identity.data)
        return false;
    struct item_lane **found = tfind(&identity, &combining->lanes, str_compare_at);
    struct lane_caller *caller = ARENA_NEW(call->arena, struct lane_caller);
    *caller = (struct lane_caller){.token = token, .answer = answer, .context = context};
    item_write_read(call, &caller->write);
    /* A write that cannot be combined skips the lane, unless the item is being throttled. It then takes its
     * turn too, or the groups would use up the item's capacity and starve it. */
    if (!caller->write.is_combinable && (!found || (*found)->turns.pause_ms == 0))
        return false;
    enter(found ? *found : open_lane(combining, identity), caller);
    return true;
}

struct combining_counts combining_counts(const struct combining *combining)
{
    return combining->counts;
}

struct combining *combining_new(struct router *router, struct event_base *base, const struct config *config)
{
    struct combining *combining = must_malloc(sizeof *combining);
    *combining = (struct combining){router, base, .config = config};
    return combining;
}

void combining_free(struct combining *combining)
{
    tdestroy(combining->lanes, free_lane);
    free(combining);
}

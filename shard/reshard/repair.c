#include "shard/reshard/repair.h"

#include <sys/param.h>

#include "shard/table/fetch.h"

enum { MOST_FAILURES = 12, FAILURE_PAUSE_MS = 250 }; /* in a row; each waits longer */
enum { INDEX_LAG_MS = 1000 };

static void end_job(void *context, struct reply *unused)
{
    struct repair *r = context;
    (void)unused;
    job_finish(&r->job, reply_ok(STR("")));
}

void repair_stop(struct repair *r, const char *reason)
{
    if (r->phase >= REPAIR_CLOSING)
        return;
    r->phase = REPAIR_CLOSING;
    error_format(&r->error, "%s", reason);
}

static bool has_same_homes(struct arena *arena, const struct table *a, const struct table *b)
{
    return str_equal(a->record.identity, b->record.identity) && a->record.state == b->record.state &&
           layout_equal(arena, a->from, b->from) && layout_equal(arena, a->to, b->to);
}

static void after_store(void *context, struct reply *reply)
{
    struct repair *r = context;
    /* If the condition failed, another process has just raised the epoch, and that invalidates the cache
     * too. */
    if (reply->status != 200 && !reply_is(r->job.arena, reply, "ConditionalCheckFailedException")) {
        job_finish(&r->job, record_failure(r->job.arena, r->options.table->name, reply));
        return;
    }
    r->cache_is_stale = false;
    r->phase = REPAIR_OVER;
    /* The epoch that this run has just raised moves no item, so the checkpoint is saved again under it, for
     * the next run to resume from. */
    if (reply->status == 200 && r->sweep.checkpoint.is_stored) {
        r->sweep.checkpoint.epoch++;
        sweep_save(&r->job, &r->sweep);
    } else {
        end_job(r, NULL);
    }
}

static void after_fetch(void *context, struct table *table)
{
    struct repair *r = context;
    if (table->failure.status) {
        job_finish(&r->job, table->failure);
        return;
    }
    if (!r->error.message[0] && !has_same_homes(r->job.arena, table, r->options.table))
        error_format(&r->error, "its layout record changed meanwhile; run this again");
    if (r->phase == REPAIR_CONFIRMING) {
        r->phase = r->error.message[0] ? REPAIR_CLOSING : REPAIR_SWEEPING;
    } else if (r->cache_is_stale && table->record.identity.len) {
        record_store(&r->job, table->name, &table->record, after_store, r);
        return;
    } else {
        r->cache_is_stale = false;
        r->phase = REPAIR_OVER;
    }
    end_job(r, NULL);
}

static void work(struct repair *r)
{
    uint64_t due_ms = r->not_before_ms, now_ms = r->job.now_ms;
    if (r->phase == REPAIR_SWEEPING && r->sweep.not_before_ms > due_ms)
        due_ms = r->sweep.not_before_ms;
    if (r->phase == REPAIR_CLOSING && r->quiet_at_ms > due_ms)
        due_ms = r->quiet_at_ms;
    r->worked = now_ms >= due_ms;
    if (!r->worked)
        job_pause(&r->job, (unsigned)MIN(due_ms - now_ms, LOCK_BEAT_MS), end_job, r);
    else if (r->phase == REPAIR_SWEEPING)
        sweep_step(&r->job, &r->sweep);
    else
        table_fetch(&r->job,
                    &(struct table_request){r->options.table->name, .layouts = true, .needs_schema = true},
                    after_fetch, r);
}

static void after_lock(void *context, enum lock_outcome outcome, struct reply *failure)
{
    struct repair *r = context;
    r->waiting = outcome == LOCK_WATCHING;
    if (outcome == LOCK_HELD) {
        /* A holder that died may have been a repair that had not yet invalidated what it changed. */
        r->cache_is_stale |= r->lock.rival[0] != '\0';
        work(r);
    } else if (outcome == LOCK_WATCHING) {
        job_pause(&r->job, LOCK_BEAT_MS / 2, end_job, r);
    } else if (outcome == LOCK_REFUSED) {
        repair_stop(r, "another `tepid reshard` is running on it");
        end_job(r, NULL);
    } else {
        job_finish(&r->job, record_failure(r->job.arena, r->options.table->name, failure));
    }
}

static void take_failure(struct repair *r, uint64_t now_ms)
{
    struct reply *reply = &r->job.reply;
    bool throttled = reply_is_throttle(r->job.arena, reply);
    r->throttles += throttled;
    r->not_before_ms = now_ms + (uint64_t)FAILURE_PAUSE_MS * ++r->failures;
    /* Where strays win, a step that has written is not repeated: it would overwrite what an app wrote to a
     * home between the two tries. */
    bool may_repeat =
        r->options.policy.keep != ON_CONFLICT_STRAY || r->sweep.counts.write_units == r->units_before;
    if ((throttled || reply->status >= 500) && may_repeat && r->failures <= MOST_FAILURES)
        return;
    if (!r->error.message[0])
        error_format(&r->error, "%s", reply_explain(r->job.arena, reply));
    r->phase = r->phase < REPAIR_CLOSING && r->cache_is_stale ? REPAIR_CLOSING : REPAIR_OVER;
    r->failures = 0;
}

/* The new epoch must come after the last write, or the cache could be filled again with what that replaces. A
 * job that fails abandons its calls, which may land until its deadline. */
static void note_writes(struct repair *r, uint64_t now_ms)
{
    bool may_land = r->job.reply.status != 200 || r->job.may_land;
    uint64_t landed_ms = may_land ? MAX(r->job.deadline_ms, now_ms) : now_ms;
    r->quiet_at_ms =
        MAX(r->quiet_at_ms, landed_ms + (r->options.table->schema.index_count ? INDEX_LAG_MS : 0));
    r->cache_is_stale = true;
}

static void take_outcome(struct repair *r, uint64_t now_ms)
{
    if (r->sweep.counts.write_units > r->units_before)
        note_writes(r, now_ms);
    if (r->job.reply.status != 200 && r->phase != REPAIR_OVER)
        take_failure(r, now_ms);
    else if (r->worked)
        r->failures = 0;
    if (r->phase == REPAIR_SWEEPING && sweep_is_over(&r->sweep))
        r->phase = REPAIR_CLOSING;
    arena_free(r->job.arena);
    r->job.arena = NULL;
}

static void begin(struct repair *r)
{
    static struct stored_read whole_table;
    const struct repair_options *options = &r->options;
    const struct table *table = options->table;
    r->lock =
        (struct lock){table->name, options->owner, options->settle_ms + 2 * LOCK_BEAT_MS, .held = false};
    r->sweep = (struct sweep){options->owner ? SWEEP_RESCUE : SWEEP_VERIFY,
                              table,
                              table,
                              {&whole_table, 1},
                              sweep_rate(&table->schema, options->rate),
                              options->settle_ms,
                              .policy = &options->policy,
                              .report = options->report,
                              .context = options->policy.context,
                              .repacking = table->packs ? REPACK_VERIFY : REPACK_NEVER};
    r->sweep.checkpoint = (struct checkpoint){options->owner ? "repair" : "check", table->record.epoch,
                                              .resumes = options->resumes};
}

struct job *repair_next(struct repair *r, uint64_t now_ms)
{
    if (r->job.arena)
        take_outcome(r, now_ms);
    else
        begin(r);
    /* A lock that is left behind tells the next run to invalidate the cache. */
    if (r->phase == REPAIR_OVER && (!r->lock.held || r->cache_is_stale)) {
        sweep_close(&r->sweep);
        return NULL;
    }
    r->job = (struct job){.arena = arena_new(), .now_ms = now_ms};
    r->units_before = r->sweep.counts.write_units;
    r->worked = false;
    if (r->phase == REPAIR_OVER)
        lock_release(&r->job, &r->lock);
    else if (r->options.owner && r->phase != REPAIR_CLOSING)
        lock_keep(&r->job, &r->lock, after_lock, r);
    else
        work(r);
    return &r->job;
}

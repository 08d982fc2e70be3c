#include "shard/reshard/mover.h"

#include "shard/reshard/mover_internal.h"
#include "shard/reshard/preconditions.h"

#include <sys/param.h>

enum { MOST_FAILURES = 12, FAILURE_PAUSE_MS = 250 }; /* in a row; each waits longer */
enum { REPLICA_LAG_MS = 1000 };

void keep_raises(struct arena *arena, const struct table *table, struct layout *wanted)
{
    const struct layout *stored = table_is_moving(table) ? table->to : table->from;
    layout_apply_raises(arena, wanted, stored->raises, table->schema.keys.sort.type);
}

static bool find_wanted(struct mover *m)
{
    struct arena *arena = m->job.arena;
    if (!desired_layout_fit(arena, m->options.desired, &m->table->schema, &m->wanted, &m->error))
        return false;
    if (m->options.choose_layout)
        return m->options.choose_layout(m);
    if (!m->options.drops_raises)
        keep_raises(arena, m->table, &m->wanted);
    if (!takeover_apply(arena, m->table, &m->options.from_suffixes, &m->wanted, &m->error))
        return false;
    /* A takeover that an earlier run began stays one, also if its check is cancelled for another layout. */
    m->options.from_suffixes = m->wanted.table.by_hand;
    return true;
}

static void after_fetch(void *context, struct table *table)
{
    struct mover *m = context;
    m->table = table;
    if (table->failure.status) {
        job_finish(&m->job, table->failure);
    } else if (!find_wanted(m)) {
        mover_conclude(m, MOVER_FAILED);
    } else if (table->record.state == STATE_CLAIMING && m->options.dry_run) {
        error_format(&m->error, "a proxy is recording its first layout; try again in a few seconds");
        mover_conclude(m, MOVER_FAILED);
    } else if (table->record.state == STATE_CLAIMING) {
        m->resolution.name = m->options.table_name;
        m->resolution.desired = m->options.desired;
        m->resolution.layouts = true;
        m->resolution.settle_ms = m->options.settle_ms;
        table_resolve(&m->job, &m->resolution);
    } else if (m->preparation == PREPARE_DONE) {
        mover_act(m);
    } else {
        mover_prepare(m);
    }
}

static void work(struct mover *m)
{
    uint64_t due_ms = m->sweeping ? MAX(m->sweep.not_before_ms, m->not_before_ms) : m->not_before_ms;
    m->worked = m->job.now_ms >= due_ms;
    if (!m->worked)
        job_pause(&m->job, (unsigned)MIN(due_ms - m->job.now_ms, LOCK_BEAT_MS), mover_end_job, m);
    else if (m->sweeping)
        sweep_step(&m->job, &m->sweep);
    else
        table_fetch(&m->job,
                    &(struct table_request){m->options.table_name, .layouts = true, .needs_schema = true},
                    after_fetch, m);
}

static void after_lock(void *context, enum lock_outcome outcome, struct reply *failure)
{
    struct mover *m = context;
    if (outcome == LOCK_HELD) {
        work(m);
    } else if (outcome == LOCK_WATCHING) {
        m->activity = "waiting to see whether another reshard is still running";
        job_pause(&m->job, LOCK_BEAT_MS / 2, mover_end_job, m);
    } else if (outcome == LOCK_REFUSED) {
        error_format(&m->error, "another `tepid reshard` is running on it");
        mover_conclude(m, MOVER_FAILED);
    } else {
        job_finish(&m->job, record_failure(m->job.arena, m->options.table_name, failure));
    }
}

static void take_failure(struct mover *m, uint64_t now_ms)
{
    struct reply *reply = &m->job.reply;
    bool throttled = reply_is_throttle(m->job.arena, reply);
    m->throttles += throttled;
    m->not_before_ms = now_ms + (uint64_t)FAILURE_PAUSE_MS * ++m->failures;
    if ((!throttled && reply->status < 500) || m->failures > MOST_FAILURES)
        mover_stop(m, reply_explain(m->job.arena, reply));
}

static void take_outcome(struct mover *m, uint64_t now_ms)
{
    if (m->job.reply.status != 200)
        take_failure(m, now_ms);
    else if (m->worked)
        m->failures = 0;
    if (m->sweeping && sweep_is_over(&m->sweep)) {
        m->sweeping = false;
        /* A replica that lags may still lack an item at its new home, or show a mark that was removed. */
        if (m->sweep.action != SWEEP_COUNT && m->quiet_at_ms < now_ms + REPLICA_LAG_MS)
            m->quiet_at_ms = now_ms + REPLICA_LAG_MS;
        m->moved += m->sweep.counts.moved;
        m->repaired += m->sweep.counts.repaired;
        if (m->sweep.repacking == REPACK_WRITE)
            repack_counts_add(&m->repacked, &m->sweep.counts.repacked);
    }
    if (m->job.arena != m->sweep_arena)
        arena_free(m->job.arena);
    m->job.arena = NULL;
}

static void note_progress(struct mover *m)
{
    struct reshard_progress *progress = &m->lock.progress;
    progress->activity = m->activity ? m->activity : "starting";
    progress->read = m->sweep.counts.scanned;
    progress->moved = m->moved + (m->sweeping ? m->sweep.counts.moved : 0);
    progress->unix_time = m->job.unix_time;
}

struct job *mover_next(struct mover *m, uint64_t now_ms)
{
    if (m->job.arena)
        take_outcome(m, now_ms);
    else if (!m->lock.owner)
        m->lock = (struct lock){m->options.table_name, m->options.owner,
                                m->options.settle_ms + 2 * LOCK_BEAT_MS, .held = false};
    if (m->outcome != MOVER_RUNNING && !m->lock.held)
        return NULL;
    note_progress(m);
    m->job = (struct job){.arena = arena_new(), .now_ms = now_ms};
    if (m->outcome != MOVER_RUNNING)
        lock_release(&m->job, &m->lock);
    else if (m->preparation == PREPARE_DONE)
        lock_keep(&m->job, &m->lock, after_lock, m);
    else
        work(m);
    return &m->job;
}

void mover_stop(struct mover *m, const char *reason)
{
    if (m->outcome != MOVER_RUNNING)
        return;
    m->outcome = MOVER_FAILED;
    error_format(&m->error, "%s", reason);
}

void mover_close(struct mover *m)
{
    barrier_close(&m->barrier);
    resolution_close(&m->resolution);
    sweep_close(&m->sweep);
    if (m->job.arena != m->sweep_arena)
        arena_free(m->job.arena);
    arena_free(m->sweep_arena);
}

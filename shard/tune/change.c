#include "shard/tune/change.h"

#include "shard/reshard/preconditions.h"

static void create_if_missing(void *context, struct reply *reply)
{
    struct job *job = context;
    if (reply_is(job->arena, reply, "ResourceNotFoundException"))
        layouts_create(job, job_finish_with, job);
    else
        job_finish(job, *reply);
}

void tuning_prepare(struct job *job)
{
    /* No item has this name. The read only shows whether the table exists. */
    layouts_get(job, STR("#any"), create_if_missing, job);
}

static bool give_way(struct tuning_change *change)
{
    change->is_superseded = true;
    if (!change->mover.rolling_back) /* a rollback keeps the error that caused it */
        error_format(&change->mover.error, "another process changed the table first");
    return false;
}

/* A proxy also refuses the cases in which a command would only warn. */
static bool may_begin(struct mover *m)
{
    if (!check_preconditions(m->job.arena, m->table, &m->wanted, &m->replication, &m->error))
        return false; /* first, since a global table has a stream too */
    if (m->lacks_transactions)
        return FAIL(&m->error, "the endpoint has no transactions, which items written meanwhile would need");
    if (replication_has_consumers(&m->table->schema, &m->replication))
        return FAIL(&m->error,
                    "it has a stream or a Kinesis destination, whose consumers would see the new suffixes");
    return !strstr(m->replication.doubt.message, "AccessDenied") ||
           FAIL(&m->error, "it may have a Kinesis destination; allow the proxy "
                           "dynamodb:DescribeKinesisStreamingDestination");
}

static bool choose_layout(struct mover *m)
{
    struct tuning_change *change = (struct tuning_change *)m;
    const struct table *table = m->table;
    /* A proxy's change is under way. If it is this one, it goes on. Another proxy's is left alone, unless
     * this run is clearing up: then it is finished if items are moving, and otherwise cancelled. */
    if (record_is_tuning(&table->record)) {
        bool is_own = change->has_begun && layout_equal(m->job.arena, table->to, change->target);
        m->wanted = is_own || table_is_moving(table) ? *table->to : *table->from;
        return is_own || !change->target || give_way(change);
    }
    /* If the change begins late, the key's writes have already passed the planned step, and would all have to
     * move. */
    if (!change->target || table->record.state != STATE_READY || table->record.epoch != change->base_epoch ||
        m->job.now_ms > change->begin_by_ms)
        return give_way(change);
    m->wanted = *change->target;
    change->has_begun = m->lock.held;
    return may_begin(m);
}

void tuning_change_open(struct tuning_change *change, struct mover_options options,
                        const struct layout *target, uint64_t base_epoch, uint64_t now_ms)
{
    options.desired = (struct desired_layout){target, true};
    options.choose_layout = choose_layout;
    options.checks_first = target != NULL;
    *change = (struct tuning_change){{options, .may_pack = true},
                                     target,
                                     base_epoch,
                                     .begin_by_ms = now_ms + 2 * (uint64_t)options.settle_ms};
}

struct job *tuning_change_next(struct tuning_change *change, uint64_t now_ms)
{
    struct mover *m = &change->mover;
    const struct sweep_counts *counts = &m->sweep.counts;
    if (change->target && m->sweep.action == SWEEP_COUNT && counts->misplaced > MOST_TUNING_MOVES)
        mover_stop(m, "too many items are stored beyond the place where the key is being written");
    /* Only before the change has begun. After that the mover must go on, in order to roll it back. */
    if (change->target && !change->has_begun && counts->problems)
        mover_stop(m, counts->examples->message);
    return mover_next(m, now_ms);
}

enum change_outcome tuning_change_outcome(const struct tuning_change *change)
{
    const struct mover *m = &change->mover;
    if (m->changed_layout && (change->is_superseded || m->outcome == MOVER_DONE))
        return CHANGE_MADE;
    bool gave_way = m->lock.was_refused || (change->is_superseded && !m->rolling_back);
    return gave_way || m->outcome == MOVER_DONE ? CHANGE_SUPERSEDED : CHANGE_REFUSED;
}

/* A proxy's own change of a layout. It is a reshard like any other, by the same mover, but it always gives
 * way: it begins only from the record that it was planned on, never touches an operator's change, and loses
 * the table's lock to any command that asks for it. */
#ifndef SHARD_TUNE_CHANGE_H
#define SHARD_TUNE_CHANGE_H

#include "shard/reshard/mover.h"

enum { MOST_TUNING_MOVES = 100000 }; /* a change that would move more items is given up */

enum change_outcome {
    CHANGE_MADE,
    CHANGE_SUPERSEDED, /* another process came first, or there was nothing to do */
    CHANGE_REFUSED,    /* `mover.error` says why */
};

struct tuning_change {
    struct mover mover;          /* first, so that its hook can cast it */
    const struct layout *target; /* NULL where it only clears up */
    uint64_t base_epoch, begin_by_ms;
    bool has_begun, is_superseded;
};

/* Whether the record is in the middle of a proxy's change. A new raise shows that, since no command
 * adds one. */
static inline bool record_is_tuning(const struct record *record)
{
    return record_is_resharding(record) && record->next.raises.count > record->layout.raises.count;
}

/* Creates tepid_layouts if there is none, and finishes the job. If the first raise had to wait for that, the
 * key's writes would meanwhile pass the planned step. A failure may be ignored, since the raise tries again
 * and reports it. */
void tuning_prepare(struct job *job);

/* `options` gives the table's name, the times, and an owner that starts with YIELDING_OWNER. It borrows those
 * and `target`. Without a target it clears up after a proxy that stopped: a change that has paused writes is
 * finished, and any other cancelled. Close it with mover_close(). */
void tuning_change_open(struct tuning_change *change, struct mover_options options,
                        const struct layout *target, uint64_t base_epoch, uint64_t now_ms);

/* As mover_next(). */
struct job *tuning_change_next(struct tuning_change *change, uint64_t now_ms);

/* Once there is no next job. */
enum change_outcome tuning_change_outcome(const struct tuning_change *change);

#endif

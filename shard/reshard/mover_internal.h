/* What the mover's files share. mover.c runs the jobs, under the lock. Each job that is not a sweep's reads
 * the table, and goes on in mover_prepare.c or mover_states.c. The helpers that they share are in
 * mover_common.c. */
#ifndef SHARD_RESHARD_MOVER_INTERNAL_H
#define SHARD_RESHARD_MOVER_INTERNAL_H

#include "shard/reshard/mover.h"

/* The steps before the lock is taken. None of them writes. */
void mover_prepare(struct mover *m);

/* Does the next thing that the record's state calls for. */
void mover_act(struct mover *m);

/* Both finish the present job with a success. The second also sets the run's outcome, which may be
 * MOVER_RUNNING to go on. */
void mover_end_job(void *context, struct reply *unused);

void mover_conclude(struct mover *m, enum mover_outcome outcome);

/* Sets up a sweep, which begins with the next job, and ends this job. The sweep borrows this job's table, so
 * it takes over the job's arena. `next` is the layout that the items are audited for, or NULL for the present
 * one. */
void mover_begin_sweep(struct mover *m, enum sweep_action action, const struct layout *next,
                       const char *activity);

/* Whether the table's changes may be read by consumers, and the user has not allowed for that. */
bool mover_needs_streams_ok(const struct mover *m);

/* False, with the error set, if what the last sweep found forbids going on. */
bool mover_judge_sweep(struct mover *m, const char *consequence);

void mover_wait_until(struct mover *m, uint64_t time_ms, const char *activity);

/* Notes in `build` the first of the layout's indexes that cannot be read yet. */
bool mover_is_building(struct mover *m, const struct layout *layout);

void mover_wait_for_build(struct mover *m);

/* The prefix in S3 that the change begins to use, or absent. */
struct str mover_new_prefix(const struct mover *m);

/* Whether the record should be stored again for its history or its raises, though no item's home changes. */
bool mover_is_untidy(const struct mover *m);

/* The `consequence` for mover_judge_sweep() before the pause. It suggests `tepid adopt` where that may
 * help. */
const char *mover_nothing_changed(const struct mover *m);

#endif

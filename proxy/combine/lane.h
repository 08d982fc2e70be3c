/* Private to this folder: the writes of one item, as they wait (combining.c) and while their group is out
 * (run.c). A write is in exactly one of those places until it is answered. */
#ifndef PROXY_COMBINE_LANE_H
#define PROXY_COMBINE_LANE_H

#include <sys/queue.h>

#include "proxy/combine/combining.h"
#include "proxy/sys/timer.h"
#include "shard/combine/group.h"
#include "shard/combine/turns.h"

/* One app's write, from its arrival until it is answered. It is in its call's arena. */
struct lane_caller {
    struct item_write write; /* first, so that a group's writes can be cast to their callers */
    TAILQ_ENTRY(lane_caller) link;
    struct item_lane *lane;
    struct group_run *run; /* NULL while it waits */
    uint64_t arrival;      /* orders the callers */
    uint64_t deadline_ms;  /* from then on it is turned away, unless an older one still waits */
    uint64_t latest_ms;    /* `deadline_ms` is never put off beyond this */
    struct reply setback;  /* the first throttle or conflict that it met, or status 0 */
    struct cancel_token *token;
    caching_answered *answer;
    void *context;
};

/* One item's queue of writes. It is freed when a turn is due and there is no write to send or to answer. */
struct item_lane {
    struct str identity; /* first, for str_compare_at() */
    struct combining *combining;
    struct router *router;
    struct event_base *base;
    TAILQ_HEAD(, lane_caller) waiting; /* by arrival */
    size_t runs;                       /* its groups that are out */
    struct turns turns;
    uint64_t last_cohort;
    struct timer timer;
};

/* It may free the caller, and may submit another write. */
void caller_answer(struct lane_caller *caller, const struct reply *reply);

/* Puts a group's unanswered writes, the ones that are not NULL, back in the lane's queue. */
void lane_end_run(struct item_lane *lane, const struct write_group *group, struct turn_result result);

/* A run sends the group, and answers its callers or gives them back to the lane. It takes the group's arena
 * over, and frees that when it ends. Make all of a turn's runs before starting any, since one may end at
 * once. */
struct group_run *group_run_new(struct item_lane *lane, const struct write_group *group);
void group_run_start(struct group_run *run);

/* One of its callers has left. If the group has not been sent, the others come back to go without it. */
void group_run_withdraw(struct group_run *run);

#endif

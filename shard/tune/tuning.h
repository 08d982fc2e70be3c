/* When a proxy raises a table's counts by itself, and to what. docs/auto-shards.md has the rules. */
#ifndef SHARD_TUNE_TUNING_H
#define SHARD_TUNE_TUNING_H

#include "shard/stats/advice/advice.h"
#include "shard/tune/change.h"

enum {
    TUNING_LOOK_S = 2,     /* between looks at the last SHORT_WINDOW_S */
    TUNING_HOT_LOOKS = 2,  /* hot looks in a row before it raises a key whose sort keys rise steadily */
    TUNING_LAST_LOOK = 5,  /* hot looks in a row before it decides on any other key */
    RAISE_INTERVAL_S = 60, /* the least between two raises of one key */
    REFUSAL_REST_S = 600,  /* before a key is tried again, or the same reason given again */
    MOST_KEYS_AT_ONCE = 16,
};

struct tuning_request {
    const struct report *report;
    struct advised_table given;
    unsigned bound; /* auto_shards */
    unsigned settle_ms, lease_ms;
    int64_t unix_time;
};

/* The keys that were added to it in the last REFUSAL_REST_S. When it is full, the oldest is forgotten. */
struct recent_keys {
    struct recent_key {
        uint64_t id;
        int64_t until;
    } ring[REPORT_SUMMARIES];
    size_t added;
};

/* What one proxy remembers of one table. Starts as zeros. */
struct tuning {
    unsigned hot_looks;
    int64_t rests_until; /* after a refusal */
    /* After a refusal of several keys, it takes one at a time until then, to find which is to blame. */
    int64_t singly_until;
    struct recent_keys refused, explained; /* keys whose change failed; keys reported as passed over */
    int64_t clears_up_at;                  /* when to clear up the change under way; 0 without one */
};

/* A hot key that is left as it is. */
struct passed_key {
    struct str key;
    const char *reason;
};

/* In the arena, and borrows from the request's table. */
struct tuning_plan {
    enum { PLAN_NOTHING, PLAN_RAISE, PLAN_CLEAR_UP } action;
    struct layout target;
    struct raises raises;            /* the new ones */
    uint64_t ids[MOST_KEYS_AT_ONCE]; /* of the keys that called for them */
    size_t key_count;
    struct passed_key *passed;
    size_t passed_count;
};

/* Takes one look. Call it every TUNING_LOOK_S, except while a plan for the table is being carried out. */
struct tuning_plan tuning_look(struct arena *arena, struct tuning *tuning,
                               const struct tuning_request *request);

/* Takes in how a plan's change ended. */
void tuning_learn(struct tuning *tuning, const struct tuning_plan *plan, enum change_outcome outcome,
                  int64_t unix_time);

#endif

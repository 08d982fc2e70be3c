/* The readers that a merge has open, in the order of their next items. They are in the call's arena. */
#ifndef SHARD_QUERY_WINDOW_H
#define SHARD_QUERY_WINDOW_H

#include "shard/query/shard_reader.h"

struct window {
    struct shard_reader *readers;
    size_t count;
    struct heap live; /* those that may still give an item */
};

/* Opens a reader for each leg of the groups, in place of any that the window had. */
void window_open(struct window *window, struct merge_shared *shared, const struct group *groups,
                 size_t group_count);

/* Restores the order. Call it after any reader has changed. */
void window_order(struct window *window);

/* NULL when every reader has ended. */
static inline struct shard_reader *window_first(const struct window *window)
{
    return heap_top(&window->live);
}

/* The first of the group's readers, or NULL if it is not open. */
const struct shard_reader *window_readers_of(const struct window *window, const struct group *group);

/* Moves past the first reader's next buffered item. */
void window_take(struct window *window);

/* Leaves the first reader out, until window_order(). */
void window_drop(struct window *window);

#endif

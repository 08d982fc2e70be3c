/* Carries what a merged page has read and not returned over to the next page of the same Query, through the
 * store in leftovers.h. A page is right without it, since the cursor alone says where every shard resumes. */
#ifndef SHARD_QUERY_READ_AHEAD_H
#define SHARD_QUERY_READ_AHEAD_H

#include "shard/query/window.h"

/* One page's part in it. It starts cleared, and everything is in the call's arena. */
struct read_ahead {
    struct merge_shared *shared;
    struct write_watch *watch;    /* NULL if the page neither uses nor keeps anything */
    struct str query;             /* identifies the Query; absent until it is needed */
    const struct kept_page *kept; /* by the page before, or NULL */
    unsigned streak;              /* the pages in a row, up to this one, that began with kept items */
    uint64_t last_round_ms;       /* when its latest round of reads began, or else the page itself */
    bool has_read;                /* it has begun a round */
};

/* Call it before the page's first read. True if the page before has kept something: then open the first
 * group, and call read_ahead_restore(). */
bool read_ahead_begin(struct read_ahead *ahead, struct merge_shared *shared);

/* Gives the readers the kept items that have not expired. Call window_order() before using the window
 * again. */
void read_ahead_restore(struct read_ahead *ahead, struct window *window);

/* Call it before each round of reads. Gives the number of extra items that the round may read for later
 * pages, if this page has about `page_items` in all. */
size_t read_ahead_spare(struct read_ahead *ahead, size_t page_items);

/* For a page that ends with an item of `group`, and gives the app `cursor`. */
void read_ahead_keep(struct read_ahead *ahead, const struct window *window, const struct group *group,
                     struct str cursor);

#endif

/* What a layout remembers for the sake of a table's stream, whose records outlive a reshard by a day. It
 * remembers whether the writes of a move carry a mark by which readers can drop them, and the former layouts
 * by which older records are decoded. docs/stored-format.md describes both. Times are in seconds since 1970,
 * and 0 where they are unknown. */
#ifndef SHARD_STREAMS_HISTORY_H
#define SHARD_STREAMS_HISTORY_H

#include "shard/table/replication.h"

enum {
    FORMER_KEPT_S = 25 * 3600,
    /* After a layout is replaced, it still applies to records for FORMER_APPLIES_S, and the keys that it
     * makes ambiguous stay refused for FORMER_REFUSES_S. The margins allow for clocks that differ. */
    FORMER_APPLIES_S = 1800,
    FORMER_REFUSES_S = 3600,
};

static inline bool table_marks_moves(const struct table *table)
{
    return table->from->history.marks_moves || table->to->history.marks_moves;
}

/* How many former layouts ended after `time - seconds`. They are the first in the list. */
size_t history_count_within(const struct layout *layout, int64_t time, int64_t seconds);

/* The layout to record as the table's next. It marks moves if items may move and records have both images,
 * which a reader needs in order to see the marks. */
struct layout history_begin_change(struct arena *arena, const struct table *table,
                                   const struct layout *wanted, const struct replication *replication);

/* The layout to record when the table's change is over. */
struct layout history_end_change(struct arena *arena, const struct table *table,
                                 const struct replication *replication, int64_t now);

/* The table's present layout as it should be from now on: without marks if it is plain or nobody reads its
 * changes, and without the former layouts that are older than every record. */
struct layout history_tidy(const struct table *table, const struct replication *replication, int64_t now);

#endif

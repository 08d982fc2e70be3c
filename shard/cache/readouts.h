/* What a consistent read has found, in the form in which the cache would hold it, so that the two can be
 * compared. All of it is in the call's arena. */
#ifndef SHARD_CACHE_READOUTS_H
#define SHARD_CACHE_READOUTS_H

#include "shard/api/reply_items.h"
#include "shard/cache/names.h"

struct readout {
    const struct table_use *use;
    struct read_names names;
    struct str partition, sort; /* as key_bytes; `sort` is absent for a Query */
    struct str found;           /* a reply's body; for a batch the item, which is empty if there is none */
    bool is_item;
};

/* Whether the request, or its entry for one of the tables, asks for a consistent read of that table. */
bool reads_consistently(const struct call *call, size_t use);

struct readouts {
    const struct call *call;
    struct str place;
    struct readout *list;
    size_t count;
    struct visit_progress progress;
};

/* Of a successful GetItem, Query or BatchGetItem; of a batch, only for the keys that were read whole. They
 * are not ready until readouts_finish() says so. */
struct readouts readouts_start(const struct call *call, struct str place, struct str reply_body);

/* Goes through a slice of that reply. True once none is left, and from then on. */
bool readouts_finish(struct readouts *readouts, struct reply *reply);

/* Whether a cached reply says something else. The order of members, and capacity, make no difference. */
bool readout_differs(const struct readout *readout, struct str cached_body);

#endif

/* Splits a BatchGetItem into the keys that the cache may hold and the rest, and puts its reply together
 * again. The cache holds whole items, as GetItem returns them, so a batch's projection is applied here.
 * Everything is in the call's arena, including the replies that are handed in, except for the kept items. */
#ifndef SHARD_CACHE_BATCH_H
#define SHARD_CACHE_BATCH_H

#include "shard/api/reply_items.h"
#include "shard/cache/names.h"
#include "shard/expr/projection.h"

struct batch_table {
    bool cached;
    struct json options; /* its entry in RequestItems */
    struct projection projection;
    double units;
};

struct batch_key {
    const struct access *access;
    struct read_names names;
    struct str item; /* projected; empty if there is no such item, and absent while the key is unprocessed */
};

struct cached_batch {
    const struct call *call;
    struct str place;
    struct batch_table *tables; /* one for each of the call's */
    struct batch_key *keys;     /* those of cached tables */
    size_t key_count;
    struct arena *items; /* NULL until one is kept; batch_reply() frees it */
    size_t items_len;
    bool full;        /* an item was left out, since the reply is as large as DynamoDB's may be */
    struct json rest; /* the reply for the other tables, if it was a success; it may be folded */
    struct json_progress rest_indexed;
    struct reply failure; /* status 0 if nothing failed */
};

/* `wanted` says which of the call's tables are to be cached. False if the cache can do nothing for
 * the call. */
bool batch_plan(struct cached_batch *batch, const struct call *call, struct str place, const bool *wanted);

/* The BatchGetItem for the other tables, or absent. */
struct str batch_rest_request(const struct cached_batch *batch);

/* Takes a slice of its reply. True once none is left. */
bool batch_take_rest(struct cached_batch *batch, struct reply *reply);

/* Whether the key's item has to be indexed in full. */
bool batch_projects(const struct cached_batch *batch, const struct batch_key *key);

/* Keeps what the reply needs of the body of a GetItem's reply. The key stays unprocessed if the batch is
 * full. */
void batch_take_body(struct cached_batch *batch, struct batch_key *key, struct str body);

/* The keys that one BatchGetItem asks for, and what its reply says of each. Fill in the first two members. */
struct loaded_keys {
    struct batch_key **keys;
    size_t count;
    struct str *items; /* whole, in the forms of `batch_key.item`; they point into the reply */
    struct cached_batch *batch;
    struct visit_progress progress;
};

/* A consistent BatchGetItem for some of the keys. */
struct str batch_load_request(const struct cached_batch *batch, struct batch_key *const *keys, size_t count);

/* Takes a slice of its reply. True once `load->items` is complete; none of them is kept yet. */
bool batch_take_load(struct cached_batch *batch, struct loaded_keys *load, struct reply *reply);

/* A GetItem for one key. */
struct str batch_key_request(const struct cached_batch *batch, const struct batch_key *key);

void batch_note_failure(struct cached_batch *batch, struct reply *failure);

/* Call this exactly once for every batch that was planned, since it frees the kept items. */
struct reply batch_reply(struct cached_batch *batch);

#endif

/* Private to this folder: works out which subjects a call loads and by how many capacity units, and adds
 * that to the counters. */
#ifndef SHARD_STATS_CHARGES_H
#define SHARD_STATS_CHARGES_H

#include "shard/stats/compression.h"
#include "shard/stats/meter.h"
#include "shard/stats/resource.h"
#include "shard/stats/sizes.h"
#include "shard/stats/sketch.h"

/* Remembers which placeholder holds the partition key in a key condition, to save parsing it again. */
struct known_condition {
    uint64_t id;
    char placeholder[24];
};

/* What a meter has counted in this second, and what it remembers to make counting cheap. */
struct counters {
    struct sketch *sketches[SUBJECT_KINDS];
    struct measures total; /* added to its sketch once, as the second ends */
    struct sizes sizes;
    struct compression_samples compression;
    struct known_condition conditions[64];
};

/* False for a call that cost nothing, such as an invalid one. */
bool charge_call(struct counters *counters, const struct observation *seen, float times);

/* Whether the reply tells an app that something is wrong. A throttle or a failed condition does not. */
bool is_failure(const struct observation *seen);

/* Counts an app's call for which is_failure() holds. `is_charged` if charge_call() has counted its items. */
void charge_failed_call(struct counters *counters, const struct observation *seen, bool is_charged,
                        float times);

void charge_failure(struct counters *counters, const struct failure *failure, float calls);

/* The rest is shared by charges.c and the charge_*.c files. */

/* One call that is being charged. */
struct billing {
    struct counters *counters;
    const struct observation *seen;
    const struct call *call;
    struct arena *arena;
    float times;        /* how many calls this sampled one stands for */
    unsigned throttled; /* how many times the item or page that is being charged was throttled */
    bool refused;       /* it was throttled in the end, and so not carried out */
    bool unprocessed;   /* a batch left the item, which is already counted as asked and sent */
};

/* One read or write of one resource. */
struct charge {
    struct resource resource;
    struct subject whole, key; /* the resource, and its key, whose text is absent if unknown */
    unsigned shard;            /* from 1; 0 if the key is not sharded, or all its shards are read */
    struct key_rule rule;      /* of the key, where the resource has a spread */
    struct str sort;           /* of an item that is written to the table, as text; else absent */
    enum direction direction;
    float units;
    float saved_units; /* by packing */
    float least_sent;  /* the least that a page costs, since each shard's call is paid for */
    bool consistent, is_page;
};

/* `key` is the resource's partition key as an attribute value, or absent. */
struct charge charge_open(const struct billing *billing, struct resource resource, struct json key);

/* A key's attribute value as text; absent if it is no valid key. */
struct str key_text(struct arena *arena, struct json tagged);

/* Charges the resource and the key, and gives what it charged. */
struct measures charge_close(const struct billing *billing, const struct charge *charge);

/* Charges a part of `owner` that `detail` names: an item, a large attribute or a filter. */
void charge_detail(const struct billing *billing, enum subject_kind kind, const struct subject *owner,
                   struct str detail, const struct measures *measures);

/* The size of the reply's items: measured where it may be parsed, and otherwise guessed from its length. */
double reply_item_bytes(const struct billing *billing, const struct charge *charge);

bool is_projected(struct json options);

/* Charges one item of a call. `read_bytes` is the mean size of those that a batch or a transaction has
 * read. */
void charge_access(const struct billing *billing, const struct access *access, double read_bytes);
void charge_page(const struct billing *billing);

/* These two pass over small items. Now and then they copy a large one's values for a trial of compression. */
void sample_item(const struct billing *billing, const struct charge *charge, const struct item_size *size,
                 struct json item);
void sample_update(const struct billing *billing, const struct charge *charge, const struct item_size *size,
                   struct json options);

/* For a write that changes an existing item: counts it under SUBJECT_LARGE if the item is large. */
void charge_rewrite(const struct billing *billing, const struct charge *charge, const struct item_size *size);

#endif

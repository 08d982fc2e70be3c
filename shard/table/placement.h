/* Where an item is stored, and how its logical key is read back from there. docs/stored-format.md defines
 * both. Results are in the arena, or slices of an argument. */
#ifndef SHARD_TABLE_PLACEMENT_H
#define SHARD_TABLE_PLACEMENT_H

#include "shard/table/table.h"

/* How DynamoDB's messages start for a key, and for an index's key, of the wrong type. */
#define KEY_MISMATCH "The provided key element does not match the schema"
#define INDEX_KEY_MISMATCH INVALID_PARAMETER "Type mismatch for Index Key"

enum { BARE = 0 }; /* the shard of a key that has no suffix */

/* An item's logical primary key. */
struct item_key {
    struct str partition, sort; /* from key_bytes(); `sort` is absent where the table has none */
    uint64_t hash;
};

struct placement {
    struct item_key key;
    unsigned shard;     /* where a write goes */
    unsigned old_shard; /* where the item may still be; differs only while it is being moved */
    bool by_hand;       /* in a takeover: it may also still be under any of the hand-made suffixes */
};

static inline bool placement_moves(const struct placement *placement)
{
    return placement->shard != placement->old_shard || placement->by_hand;
}

/* Turns a key's text into the bytes that are hashed for it. Refuses what is not a valid key of that type. */
bool key_bytes(struct arena *arena, enum value_type type, struct str text, struct str *bytes,
               struct error *error);

/* The same for one attribute of an item. */
bool key_attribute_read(struct arena *arena, struct json item, struct key_attribute attribute,
                        struct str *bytes, struct error *error);

struct item_key item_key_of(struct str partition, struct str sort);

/* From an item or a key. With `stored`, its partition key is decoded first. */
bool item_key_read(struct arena *arena, const struct table *table, struct json item, bool stored,
                   struct item_key *key, struct error *error);

/* From 1 to `shards`. */
unsigned shard_of(uint64_t hash, unsigned shards);

/* Whether the item with that logical key is on that shard under some count of shards. No count is needed,
 * because the jump hash puts an item on shard n only if it would also do so with exactly n shards. */
bool could_be_on_shard(struct str partition, struct str sort, unsigned shard);

/* The shard of a table's key under one spread, or BARE. */
unsigned home_of(struct arena *arena, const struct table *table, const struct spread *spread,
                 const struct item_key *key);

/* Refuses a key that could not be told from another, that has a hand-made suffix, or that has no room for its
 * suffix. */
bool place_key(struct arena *arena, const struct table *table, const struct item_key *key,
               struct placement *placement, struct error *error);

/* Sets the error for an unsharded key that would be read back as a shard of another, and returns false. */
bool refuse_ambiguous(const struct table *table, struct str key, struct error *error);

/* item_key_read() and place_key() for an app's item or key. */
bool place_item(struct arena *arena, const struct table *table, struct json item, struct placement *placement,
                struct error *error);

/* Refuses a key that a query by date would miss. */
bool check_key_format(const struct spread *spread, struct str key, struct error *error);

/* The same for a table's own key, under both its layouts. */
bool check_table_key_format(const struct table *table, struct str key, struct error *error);

struct str stored_key(struct arena *arena, const struct table *table, struct str logical, unsigned shard);

/* Splits a key that ends in the separator and a shard number into `head` and that number, without asking
 * whether a layout shards it. BARE if it does not end so. */
unsigned split_suffix(struct str separator, struct str stored, struct str *head);

/* The logical form of a stored table key, and its shard or hand-made home if `shard` is not NULL. While a
 * reshard only checks, nothing is stored by its layout yet, so a key that looks like a new shard is kept. */
struct str logical_key(const struct table *table, struct str stored, unsigned *shard);

/* The same under a layout that need not be the table's. */
struct str logical_key_under(const struct layout *layout, struct str stored);

/* The hidden attribute's text for an item whose logical index key is `tagged`. Checks that key as DynamoDB
 * would. */
bool place_in_index(struct arena *arena, const struct table *table, const struct hidden_index *index,
                    const struct item_key *key, struct json tagged, struct str *stored, struct error *error);

/* Sets the error for an index key of the wrong type, and returns false. */
bool refuse_index_key_type(const struct hidden_index *index, enum value_type type, struct error *error);

/* place_in_index() for a key that is known to be a string. */
bool place_text_in_index(struct arena *arena, const struct table *table, const struct hidden_index *index,
                         const struct item_key *key, struct str logical, struct str *stored,
                         struct error *error);

#endif

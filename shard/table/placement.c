#include "shard/table/placement.h"

#include "base/digest.h"
#include "base/utf8.h"
#include "shard/item/decimal.h"
#include "shard/table/by_hand.h"

#define NOT_VALID "One or more parameter values are not valid. "
#define EMPTY_KEY "The AttributeValue for a key attribute cannot contain an empty %s value."

bool key_bytes(struct arena *arena, enum value_type type, struct str text, struct str *bytes,
               struct error *error)
{
    struct decimal number;
    if (type == TYPE_N) {
        if (!decimal_parse(text, &number, error))
            return false;
        *bytes = decimal_plain(arena, &number);
        return true;
    }
    *bytes = type == TYPE_B ? base64_decode(arena, text) : text;
    /* An endpoint may replace invalid UTF-8, and would then store the item under a key that hashes to another
     * shard. */
    if (!bytes->data || (type == TYPE_S && !utf8_is_valid(text)))
        return FAIL(error, INVALID_PARAMETER "A key is not valid %s: %.*s",
                    type == TYPE_B ? "base64" : "Unicode", STR_BRIEF(text));
    return bytes->len > 0 || FAIL(error, NOT_VALID EMPTY_KEY, type == TYPE_B ? "binary" : "string");
}

bool key_attribute_read(struct arena *arena, struct json item, struct key_attribute attribute,
                        struct str *bytes, struct error *error)
{
    struct value value = value_of(json_member(item, attribute.name));
    if (value.type != attribute.type)
        return FAIL(error, KEY_MISMATCH ": %.*s must be given, with type %s", STR_BRIEF(attribute.name),
                    type_name(attribute.type));
    return key_bytes(arena, value.type, json_text(arena, value.content), bytes, error) ||
           FAIL(error, "%s Key: %.*s", error->message, STR_BRIEF(attribute.name));
}

struct item_key item_key_of(struct str partition, struct str sort)
{
    struct item_key key = {partition, sort, 0};
    struct str parts[] = {partition, STR("\0"), sort};
    unsigned char digest[SHA256_SIZE];
    sha256(parts, COUNT_OF(parts), digest);
    for (size_t i = 0; i < sizeof key.hash; i++)
        key.hash = key.hash << 8 | digest[i];
    return key;
}

bool item_key_read(struct arena *arena, const struct table *table, struct json item, bool stored,
                   struct item_key *key, struct error *error)
{
    const struct key_schema *keys = &table->schema.keys;
    struct str partition, sort = STR_NONE;
    if (!key_attribute_read(arena, item, keys->partition, &partition, error) ||
        (keys->sort.name.data && !key_attribute_read(arena, item, keys->sort, &sort, error)))
        return false;
    *key = item_key_of(stored ? logical_key(table, partition, NULL) : partition, sort);
    return true;
}

/* Lamping and Veach's jump hash: with more shards, an item stays or goes to one of the new ones. */
unsigned shard_of(uint64_t hash, unsigned shards)
{
    int64_t bucket = -1;
    for (int64_t next = 0; next < shards;) {
        bucket = next;
        hash = hash * 2862933555777941757U + 1;
        next = (int64_t)((double)(bucket + 1) * (0x1p31 / (double)((hash >> 33) + 1)));
    }
    return (unsigned)bucket + 1;
}

bool could_be_on_shard(struct str partition, struct str sort, unsigned shard)
{
    return shard_of(item_key_of(partition, sort).hash, shard) == shard;
}

unsigned home_of(struct arena *arena, const struct table *table, const struct spread *spread,
                 const struct item_key *key)
{
    struct key_rule rule = spread_rule(spread, key->partition);
    unsigned shards = rule.shards;
    if (rule.step_count) {
        enum value_type type = table->schema.keys.sort.type;
        struct str sort = type == TYPE_N ? text_sortable(arena, type, key->sort) : key->sort;
        shards = steps_count_at(arena, rule.steps, rule.step_count, type, sort, rule.below_steps);
    }
    return shards == 1 ? BARE : shard_of(key->hash, shards);
}

static bool check_room(struct str separator, struct str key, unsigned shards, struct error *error)
{
    if (key.len > MAX_PARTITION_KEY_LEN) /* DynamoDB's message lacks the space too */
        return FAIL(error, INVALID_PARAMETER "Size of hashkey has exceeded the maximum size limit of%d bytes",
                    MAX_PARTITION_KEY_LEN);
    size_t suffix = separator.len + 1 + (shards > 9) + (shards > 99) + (shards > 999);
    return key.len + suffix <= MAX_PARTITION_KEY_LEN ||
           FAIL(error,
                INVALID_PARAMETER
                "Size of hashkey has exceeded the maximum size limit of %zu bytes: tepid adds a suffix "
                "of up to %zu to this key",
                MAX_PARTITION_KEY_LEN - suffix, suffix);
}

static bool has_shard(const struct layout *layout, struct str key, unsigned shard)
{
    if (shard == BARE)
        return false;
    unsigned shards = spread_rule(&layout->table, key).shards;
    return shards > 1 && shard <= shards;
}

/* The shard that a key names with one of tepid's own suffixes, and its logical key in `head`. Else BARE. */
static unsigned split_shard(const struct table *table, struct str key, bool next_counts, struct str *head)
{
    unsigned suffix = split_suffix(table->separator, key, head);
    if (has_shard(table->from, *head, suffix) || (next_counts && has_shard(table->to, *head, suffix)))
        return suffix;
    return BARE;
}

/* Whether an unsharded key would be read back as a shard of another. During a reshard the next layout's
 * shards count from the start, so that no such key is written after the check has passed its place. */
static bool is_ambiguous(const struct table *table, struct str key)
{
    struct str head;
    if (split_hand_suffix(table, key, &head) != BARE)
        return false; /* check_not_sharded_by_hand() decides */
    return split_shard(table, key, true, &head) != BARE;
}

bool refuse_ambiguous(const struct table *table, struct str key, struct error *error)
{
    struct str head;
    unsigned shard = split_suffix(table->separator, key, &head);
    return FAIL(error,
                "tepid: the unsharded key '%.*s' of table %.*s could not be told from shard %u of '%.*s'; "
                "use another key, or another separator",
                STR_BRIEF(key), STR_ARG(table->name), shard, STR_BRIEF(head));
}

static bool check_against_formers(const struct table *table, struct str key, struct error *error)
{
    for (size_t i = 0; i < table->refusing_formers; i++) {
        struct str head = logical_key_under(&table->from->history.former[i].layout, key);
        if (head.len != key.len)
            return FAIL(
                error,
                "tepid: in the stream of table %.*s, the unsharded key '%.*s' could not be told from a "
                "shard that '%.*s' had until a reshard; it can be used an hour after that",
                STR_ARG(table->name), STR_BRIEF(key), STR_BRIEF(head));
    }
    return true;
}

static bool check_home(const struct table *table, const struct spread *spread, struct str key, unsigned shard,
                       struct error *error)
{
    if (shard != BARE)
        return check_room(table->separator, key, spread_rule(spread, key).shards, error);
    if (table->sharded && is_ambiguous(table, key))
        return refuse_ambiguous(table, key, error);
    return check_against_formers(table, key, error);
}

bool place_key(struct arena *arena, const struct table *table, const struct item_key *key,
               struct placement *placement, struct error *error)
{
    unsigned old_home = home_of(arena, table, &table->from->table, key);
    *placement = (struct placement){*key, old_home, old_home, may_be_at_hand_homes(table, key->partition)};
    if (!check_not_sharded_by_hand(table, key->partition, error) ||
        !check_home(table, &table->from->table, key->partition, old_home, error))
        return false;
    if (table->to == table->from)
        return true;
    unsigned new_home = home_of(arena, table, &table->to->table, key);
    if (table_is_moving(table))
        placement->shard = new_home;
    return check_home(table, &table->to->table, key->partition, new_home, error);
}

bool place_item(struct arena *arena, const struct table *table, struct json item, struct placement *placement,
                struct error *error)
{
    struct item_key key;
    return item_key_read(arena, table, item, false, &key, error) &&
           place_key(arena, table, &key, placement, error);
}

bool check_key_format(const struct spread *spread, struct str key, struct error *error)
{
    return !key_format_has_year(&spread->format, key) || key_format_fits(&spread->format, key) ||
           FAIL(error,
                "tepid: the key '%.*s' starts like key_format \"%.*s\" but does not fit it, so a query by "
                "date would miss it; write the date in that format, or remove key_format",
                STR_BRIEF(key), STR_ARG(spread->format.source));
}

bool check_table_key_format(const struct table *table, struct str key, struct error *error)
{
    struct str head;
    split_hand_suffix(table, key, &head); /* during a takeover's check, the app still adds its suffixes */
    return check_key_format(&table->from->table, key, error) &&
           check_key_format(&table->to->table, head, error);
}

struct str stored_key(struct arena *arena, const struct table *table, struct str logical, unsigned shard)
{
    if (shard == BARE)
        return logical;
    struct buf out = {.arena = arena};
    buf_add(&out, logical);
    buf_add(&out, table->separator);
    write_suffix(table, shard, &out);
    return buf_str(&out);
}

unsigned split_suffix(struct str separator, struct str stored, struct str *head)
{
    size_t start = stored.len;
    uint64_t shard = 0;
    while (start > 0 && stored.len - start <= MAX_SUFFIX_DIGITS && is_digit(stored.data[start - 1]))
        start--;
    *head = stored;
    if (start <= separator.len || !str_has_suffix(str_slice(stored, 0, start), separator) ||
        !str_to_u64(str_slice(stored, start, stored.len), &shard) || stored.data[start] == '0' ||
        shard > MAX_SHARDS)
        return BARE;
    head->len = start - separator.len;
    return (unsigned)shard;
}

struct str logical_key(const struct table *table, struct str stored, unsigned *shard)
{
    struct str head;
    unsigned home = split_hand_suffix(table, stored, &head);
    if (home == BARE)
        home = split_shard(table, stored, table_is_moving(table), &head);
    else if (!table_is_moving(table) && spread_rule(&table->from->table, head).shards == 1)
        home = BARE;
    if (shard)
        *shard = home;
    return home == BARE ? stored : head;
}

struct str logical_key_under(const struct layout *layout, struct str stored)
{
    struct str head, digits = suffix_digits(layout->separator, stored, &head);
    if (suffix_range_holds(&layout->table.by_hand, digits) && spread_rule(&layout->table, head).shards > 1)
        return head;
    unsigned suffix = split_suffix(layout->separator, stored, &head);
    return has_shard(layout, head, suffix) ? head : stored;
}

bool refuse_index_key_type(const struct hidden_index *index, enum value_type type, struct error *error)
{
    return FAIL(error, INDEX_KEY_MISMATCH " %.*s Expected: S Actual: %s IndexName: %.*s",
                STR_BRIEF(index->key), type_name(type), STR_ARG(index->name));
}

bool place_in_index(struct arena *arena, const struct table *table, const struct hidden_index *index,
                    const struct item_key *key, struct json tagged, struct str *stored, struct error *error)
{
    struct value value = value_of(tagged);
    struct str logical;
    if (value.type != TYPE_S)
        return refuse_index_key_type(index, value.type, error);
    if (json_text_is(value.content, STR("")))
        return FAIL(error,
                    NOT_VALID "A value specified for a secondary index key is not supported. " EMPTY_KEY
                              " IndexName: %.*s, IndexKey: %.*s",
                    "string", STR_ARG(index->name), STR_BRIEF(index->key));
    if (!key_bytes(arena, TYPE_S, json_text(arena, value.content), &logical, error))
        return FAIL(error, "%s IndexName: %.*s, IndexKey: %.*s", error->message, STR_ARG(index->name),
                    STR_BRIEF(index->key));
    if (logical.len > MAX_PARTITION_KEY_LEN)
        return FAIL(error,
                    INVALID_PARAMETER
                    "Size limit exceeded for Index Key %.*s Max Size: %d bytes Actual Size: %zu bytes "
                    "IndexName: %.*s",
                    STR_BRIEF(index->key), MAX_PARTITION_KEY_LEN, logical.len, STR_ARG(index->name));
    return place_text_in_index(arena, table, index, key, logical, stored, error);
}

bool place_text_in_index(struct arena *arena, const struct table *table, const struct hidden_index *index,
                         const struct item_key *key, struct str logical, struct str *stored,
                         struct error *error)
{
    unsigned shards = spread_rule(index->written ? index->written : index->to, logical).shards;
    *stored = stored_key(arena, table, logical, shard_of(key->hash, shards));
    return check_room(table->separator, logical, spread_rule(index->to, logical).shards, error) &&
           check_key_format(index->from, logical, error) && check_key_format(index->to, logical, error);
}

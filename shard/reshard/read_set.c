#include "shard/reshard/read_set.h"

#include <stdlib.h>

#include "shard/item/units.h"
#include "shard/layout/pattern.h"
#include "shard/table/by_hand.h"
#include "shard/table/placement.h"

enum {
    MAX_QUERIES = 100000, /* past this a Scan is the simpler way */
    FEW_KEYS = 100,       /* always queried: the size that DescribeTable gives may be hours old */
};

struct keys {
    struct str *list;
    size_t count;
};

struct read_set read_set_whole_table(struct arena *arena)
{
    return (struct read_set){ARENA_NEW(arena, struct stored_read), 1};
}

static bool has_rule(const struct spread *spread, const struct key_rule *rule)
{
    for (size_t i = 0; i < spread->rule_count; i++) {
        if (str_equal(spread->rules[i].pattern, rule->pattern))
            return rules_agree(spread->rules[i], *rule);
    }
    return false;
}

/* Adds the keys covered by the rules of `spread` that `other` lacks. False if a Scan is needed instead: for a
 * prefix, unless it stands for dates; for too many keys; and for a key so long that a longer suffix might not
 * fit, which concerns even the items that stay. */
static bool add_keys(struct arena *arena, const struct spread *spread, const struct spread *other,
                     struct keys *keys)
{
    for (size_t i = 0; i < spread->rule_count; i++) {
        const struct key_rule *rule = &spread->rules[i];
        struct str stem = pattern_stem(rule->pattern), *found = &stem;
        size_t count = 1;
        if (has_rule(other, rule))
            continue;
        if (stem.len + MAX_SEPARATOR_LEN + MAX_SUFFIX_DIGITS > MAX_PARTITION_KEY_LEN)
            return false;
        if (pattern_is_prefix(rule->pattern) &&
            !(key_format_has_year(&spread->format, stem) &&
              key_format_expand(arena, &spread->format, stem, stem, true, MAX_QUERIES, &found, &count)))
            return false;
        for (size_t k = 0; k < count; k++)
            *ARENA_PUSH(arena, keys->list, keys->count) = found[k];
        if (keys->count > MAX_QUERIES)
            return false;
    }
    return true;
}

static bool loses_items(const struct sort_span *span, unsigned shard)
{
    struct shard_run run = shards_that_lose(span->old, span->new, false);
    return shard >= run.first && shard <= run.last;
}

/* One read for each run of spans in which the stored key loses items. */
static void add_shard_reads(struct arena *arena, struct str stored, unsigned shard,
                            const struct sort_span *spans, size_t count, struct read_set *read_set)
{
    for (size_t i = 0; i < count; i++) {
        if (!loses_items(&spans[i], shard))
            continue;
        struct str from = spans[i].from.text;
        while (i + 1 < count && loses_items(&spans[i + 1], shard))
            i++;
        *ARENA_PUSH(arena, read_set->reads, read_set->count) =
            (struct stored_read){.key = stored, .from = from, .until = spans[i].until.text};
    }
}

static unsigned last_shard(const struct layout *layout, struct str key)
{
    return shards_of_count(spread_rule(&layout->table, key).shards, false).last;
}

static void add_reads_of_sources(struct arena *arena, const struct table *table, struct str key,
                                 struct read_set *read_set)
{
    struct key_rule old = spread_rule(&table->from->table, key), new = spread_rule(&table->to->table, key);
    struct arena *scratch = arena_new();
    struct sort_span *spans;
    size_t count = rule_spans(scratch, table->schema.keys.sort.type, old, new, &spans);
    /* A bare key that is another key's shard holds only that other key's items. */
    unsigned first = logical_key_under(table->from, key).len == key.len ? BARE : 1;
    for (unsigned shard = first, last = last_shard(table->from, key); shard <= last; shard++)
        add_shard_reads(arena, stored_key(arena, table, key, shard), shard, spans, count, read_set);
    arena_free(scratch);
}

static void add_whole_reads(struct arena *arena, const struct table *table, struct str key, unsigned first,
                            unsigned last, struct read_set *read_set)
{
    for (unsigned shard = first; shard <= last; shard++)
        *ARENA_PUSH(arena, read_set->reads, read_set->count) =
            (struct stored_read){.key = stored_key(arena, table, key, shard)};
}

/* Finds the items of the keys that look like one of this key's new shards, and will be refused for that. */
static void add_reads_of_lookalikes(struct arena *arena, const struct table *table, struct str key,
                                    struct read_set *read_set)
{
    unsigned had = last_shard(table->from, key), has = last_shard(table->to, key);
    /* Under a key format, no app can have written a whole date with a suffix. */
    if (key_format_fits(&table->from->table.format, key))
        return;
    add_whole_reads(arena, table, key, had + 1, has, read_set);
    /* Once a key is sharded, a table that was taken over refuses it with any hand-made suffix too, even if
     * that longer key has shards of its own. Where its bare form is a new shard, that was added above. */
    const struct suffix_range *by_hand = table_hand_suffixes(table);
    for (unsigned i = 0; !had && has && i < by_hand->count && read_set->count <= MAX_QUERIES; i++) {
        unsigned home = hand_home_at(by_hand, i);
        struct str longer = stored_key(arena, table, key, home);
        add_whole_reads(arena, table, longer, home > has ? BARE : 1, last_shard(table->from, longer),
                        read_set);
    }
}

static void add_reads(struct arena *arena, const struct table *table, struct str key, bool for_check,
                      struct read_set *read_set)
{
    /* If this key itself comes to look like a shard, all its items are read. That happens to "2024.03.15"
     * when "2024*" shards "2024.03", which is no whole date and so is not among the keys here. */
    if (for_check && logical_key(table, key, NULL).len < logical_key_under(table->from, key).len)
        add_whole_reads(arena, table, key, BARE, last_shard(table->from, key), read_set);
    else
        add_reads_of_sources(arena, table, key, read_set);
    if (for_check)
        add_reads_of_lookalikes(arena, table, key, read_set);
}

/* By key, and then by where they start. A read of a whole key comes before those of its parts. */
static int compare_reads(const void *left, const void *right)
{
    const struct stored_read *a = left, *b = right;
    int order = str_compare(a->key, b->key);
    if (!order)
        order = str_compare(a->from, b->from);
    return order ? order : str_compare(a->until, b->until);
}

/* "a.2" may be read both for its own rule and as a lookalike of "a". Its items must count only once. */
static void drop_repeated_reads(struct read_set *read_set)
{
    struct stored_read *reads = read_set->reads;
    if (read_set->count < 2)
        return;
    qsort(reads, read_set->count, sizeof *reads, compare_reads);
    size_t kept = 1;
    for (size_t i = 1; i < read_set->count; i++) {
        const struct stored_read *last = &reads[kept - 1];
        if (last->from.data || last->until.data || !str_equal(last->key, reads[i].key))
            reads[kept++] = reads[i];
    }
    read_set->count = kept;
}

static bool only_rules_differ(struct arena *arena, const struct table *table)
{
    struct layout from = *table->from, to = *table->to;
    from.table.rule_count = to.table.rule_count = 0;
    return layout_equal(arena, &from, &to);
}

struct read_set read_set_for_change(struct arena *arena, const struct table *table, bool for_check)
{
    struct keys keys = {0};
    struct read_set read_set = {0};
    if (table_is_taking_over(table) || !only_rules_differ(arena, table) ||
        !add_keys(arena, &table->from->table, &table->to->table, &keys) ||
        !add_keys(arena, &table->to->table, &table->from->table, &keys))
        return read_set_whole_table(arena);
    if (keys.count > 1)
        qsort(keys.list, keys.count, sizeof *keys.list, str_compare_at);
    for (size_t i = 0; i < keys.count && read_set.count <= MAX_QUERIES; i++) {
        if (i == 0 || !str_equal(keys.list[i - 1], keys.list[i]))
            add_reads(arena, table, keys.list[i], for_check, &read_set);
    }
    /* A Query costs at least what scanning 4 KB does. */
    double table_bytes = json_number(json_get(table->schema.description, "TableSizeBytes"), 0);
    bool scan_is_cheaper = keys.count > FEW_KEYS && (double)read_set.count * READ_UNIT_BYTES > table_bytes;
    if (read_set.count > MAX_QUERIES || scan_is_cheaper)
        return read_set_whole_table(arena);
    drop_repeated_reads(&read_set);
    return read_set;
}

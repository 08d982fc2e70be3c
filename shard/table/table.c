#include "shard/table/table.h"

#include "shard/streams/history.h"

bool table_is_foreign(const struct table *table, struct str given)
{
    return table_name_in(given).len != given.len && !str_equal(given, table->schema.arn);
}

struct str hidden_attribute(struct arena *arena, struct str index_name)
{
    return arena_printf(arena, HIDDEN_PREFIX "%.*s", STR_ARG(index_name));
}

const struct index_schema *stored_index(struct arena *arena, const struct schema *schema,
                                        const struct index_layout *index)
{
    const struct index_schema *stored =
        schema_index(schema, index->stored_as.data ? index->stored_as : index->name);
    bool fits = stored && !stored->keys.multi_attribute && stored->keys.partition.type == TYPE_S &&
                str_equal(stored->keys.partition.name, hidden_attribute(arena, index->name));
    return fits ? stored : NULL;
}

/* `from` is NULL for an index that a reshard adds, and `to` for one that it drops. */
static void add_hidden(struct arena *arena, struct table *table, const struct index_layout *from,
                       const struct index_layout *to)
{
    const struct index_layout *newest = to ? to : from, *written = table_is_moving(table) ? to : from;
    const struct index_schema *stored = stored_index(arena, &table->schema, newest);
    if (written && written->unfilled && !stored)
        written = NULL; /* the index was deleted */
    /* While DynamoDB builds the sharded index beside the original, it refuses reads; the original serves
     * them. */
    bool awaited = stored && stored->status == INDEX_CREATING && newest->stored_as.data &&
                   schema_index(&table->schema, newest->name);
    *ARENA_PUSH(arena, table->hidden, table->hidden_count) = (struct hidden_index){
        .name = newest->name,
        .key = newest->key,
        .attribute = hidden_attribute(arena, newest->name),
        .stored = stored,
        .from = from ? &from->spread : &newest->spread,
        .to = &newest->spread,
        .written = written ? &written->spread : NULL,
        .readable = from && to && !from->unfilled && !awaited,
    };
}

/* Proxies start to unpack by both layouts in the pause, and to pack by the new one only in the move. So all
 * of them can read the new form before any writes it. */
static void order_packings(struct table *table)
{
    const struct packing *from = &table->from->packing, *to = &table->to->packing;
    enum record_state state = table->record.state;
    table->packs = from->count || to->count;
    table->packings[0] = state == STATE_MOVING ? to : from;
    table->packings[1] = state == STATE_MOVING ? from : state == STATE_PAUSED ? to : NULL;
}

void table_prepare(struct arena *arena, struct table *table)
{
    const struct layout *from = table->from = &table->record.layout;
    const struct layout *to = table->to = record_is_resharding(&table->record) ? &table->record.next : from;
    table->separator = layout_is_sharded(from) ? from->separator : to->separator;
    table->sharded = spread_is_sharded(&from->table) || spread_is_sharded(&to->table);
    table->refusing_formers = history_count_within(from, table->described_at, FORMER_REFUSES_S);
    table->plain =
        layout_is_plain(from) && layout_is_plain(to) && !table_marks_moves(table) && !table->refusing_formers;
    table->as_stored = table->record.state == STATE_CHECKING ? table_with_layout(arena, table, from) : table;
    order_packings(table);
    for (size_t i = 0; i < from->index_count; i++)
        add_hidden(arena, table, &from->indexes[i], layout_index(to, from->indexes[i].name));
    for (size_t i = 0; i < to->index_count; i++) {
        if (!layout_index(from, to->indexes[i].name))
            add_hidden(arena, table, NULL, &to->indexes[i]);
    }
}

static struct table *table_with_record(struct arena *arena, const struct table *table, struct record record)
{
    struct table *result = ARENA_NEW(arena, struct table);
    *result = (struct table){
        .name = table->name, .schema = table->schema, .record = record, .described_at = table->described_at};
    table_prepare(arena, result);
    return result;
}

struct table *table_with_layout(struct arena *arena, const struct table *table, const struct layout *layout)
{
    return table_with_record(arena, table, (struct record){.layout = *layout});
}

struct table *table_moving_to(struct arena *arena, const struct table *table, const struct layout *next)
{
    return table_with_record(arena, table,
                             (struct record){.state = STATE_MOVING, .layout = *table->from, .next = *next});
}

bool table_changes_only_packing(struct arena *scratch, const struct table *table)
{
    struct layout repacked = *table->from;
    repacked.packing = table->to->packing;
    return table_changes_packing(table) && layout_equal(scratch, &repacked, table->to);
}

bool table_has_key(const struct table *table, struct str attribute)
{
    bool found = schema_has_key(&table->schema, attribute);
    for (size_t i = 0; !found && i < table->hidden_count; i++)
        found = str_equal(table->hidden[i].key, attribute);
    return found;
}

bool schema_has_hidden_key(const struct schema *schema)
{
    bool found = false;
    for (size_t i = 0; !found && i < schema->index_count; i++)
        found = str_has_prefix(schema->indexes[i].keys.partition.name, STR(HIDDEN_PREFIX));
    return found;
}

const struct hidden_index *table_hidden_index(const struct table *table, struct str name)
{
    for (size_t i = 0; i < table->hidden_count; i++) {
        if (str_equal(table->hidden[i].name, name))
            return &table->hidden[i];
    }
    return NULL;
}

static bool check_keys(struct arena *arena, const struct spread *spread, const struct key_schema *keys,
                       struct error *error)
{
    bool sharded = spread_is_sharded(spread);
    if ((sharded || spread->format.field_count) && keys->partition.type != TYPE_S)
        return FAIL(error, "shards and key_format need a string partition key, and %.*s is of type %s",
                    STR_BRIEF(keys->partition.name), type_name(keys->partition.type));
    if (sharded && !keys->sort.name.data)
        return FAIL(
            error,
            "sharding needs a sort key: without one a partition key has one item, and nothing to spread");
    for (size_t i = 0; keys->sort.name.data && i < spread->rule_count; i++) {
        const struct key_rule *rule = &spread->rules[i];
        if (!steps_check(arena, rule->steps, rule->step_count, keys->sort.type, error))
            return false;
        if (rule->lists_steps &&
            !steps_check_lengths(arena, rule->steps, rule->step_count, keys->sort.type, error))
            return false;
    }
    return true;
}

/* Tables that one pattern lists must not share a prefix in S3, so each gets a folder under it. */
static bool fit_packing(struct arena *arena, struct desired_layout desired, const struct schema *schema,
                        struct layout *fitted, struct error *error)
{
    const struct packing *wanted = &desired.layout->packing;
    struct packing *packing = &fitted->packing;
    for (size_t i = 0; i < wanted->count; i++) {
        bool is_key = schema_has_key(schema, wanted->attributes[i]) ||
                      schema_has_vectors_in(schema, wanted->attributes[i]);
        for (size_t k = 0; k < fitted->index_count; k++)
            is_key |= str_equal(fitted->indexes[k].key, wanted->attributes[i]);
        if (!is_key)
            *ARENA_PUSH(arena, packing->attributes, packing->count) = wanted->attributes[i];
        else if (desired.named_exactly)
            return FAIL(error,
                        "%.*s is a key of the table or of an index, or is in a vector index, so it cannot be "
                        "under compress",
                        STR_BRIEF(wanted->attributes[i]));
    }
    if (packing->count && wanted->offload_to.data) {
        struct str name = json_text(arena, json_get(schema->description, "TableName"));
        packing->offload_to =
            desired.named_exactly
                ? wanted->offload_to
                : arena_printf(arena, "%.*s%.*s/", STR_ARG(wanted->offload_to), STR_ARG(name));
        packing->offload_above = wanted->offload_above;
    }
    return true;
}

bool desired_layout_fit(struct arena *arena, struct desired_layout desired, const struct schema *schema,
                        struct layout *fitted, struct error *error)
{
    *fitted = plain_layout;
    if (!desired.layout)
        return true;
    fitted->separator = desired.layout->separator;
    if (check_keys(arena, &desired.layout->table, &schema->keys, error))
        fitted->table = desired.layout->table;
    else if (desired.named_exactly)
        return false;
    for (size_t i = 0; i < desired.layout->index_count; i++) {
        if (stored_index(arena, schema, &desired.layout->indexes[i]))
            *ARENA_PUSH(arena, fitted->indexes, fitted->index_count) = desired.layout->indexes[i];
    }
    return fit_packing(arena, desired, schema, fitted, error);
}

bool desired_lacks_index(struct arena *arena, struct desired_layout desired, const struct schema *schema,
                         const struct index_layout *index)
{
    return (desired.named_exactly || schema_index(schema, index->name)) &&
           !stored_index(arena, schema, index);
}

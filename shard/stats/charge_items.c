/* What one item of a single call, a batch or a transaction costs. */
#include <math.h>

#include "shard/expr/update.h"
#include "shard/stats/charges.h"
#include "shard/stats/text_search.h"
#include "shard/table/placement.h"

struct item {
    const struct billing *billing;
    const struct access *access;
    const struct table *table;
    struct str sort; /* as text */
    uint64_t id;
    float factor;         /* 2 in a transaction */
    struct update update; /* parsed only for a table with global indexes */
};

static struct item item_of(const struct billing *billing, const struct access *access,
                           const struct charge *charge)
{
    const struct table *table = charge->resource.table;
    struct str sort = key_text(billing->arena, json_member(access->item, table->schema.keys.sort.name));
    return (struct item){billing,
                         access,
                         table,
                         sort,
                         subject_id(charge->key.id, sort),
                         .factor = call_has_shape(billing->call, SHAPE_TRANSACTION) ? 2 : 1};
}

static unsigned shard_for(const struct item *item, const struct charge *charge)
{
    struct arena *arena = item->billing->arena;
    struct item_key key;
    struct error ignored;
    if (charge->key.shards == 1 || item->billing->unprocessed ||
        !item_key_read(arena, item->table, item->access->item, false, &key, &ignored))
        return 0;
    return charge->resource.hidden ? shard_of(key.hash, charge->key.shards)
                                   : home_of(arena, item->table, charge->resource.spread, &key);
}

/* The whole item, if the reply to a single call has it under that name and may be parsed. */
static struct json returned_item(const struct item *item, const char *member)
{
    const struct billing *billing = item->billing;
    struct reply reply = *billing->seen->reply;
    if (reply.status != 200 || reply.body.len <= WRITE_UNIT_BYTES ||
        !sizes_may_parse(&billing->counters->sizes, reply.body.len))
        return JSON_NONE;
    return json_get(reply_json(billing->arena, &reply), member);
}

/* Remembers a whole item as it is stored. */
static struct item_size learn_item(const struct item *item, const struct charge *charge, struct json whole,
                                   struct packed_size packed)
{
    const struct billing *billing = item->billing;
    struct sizes *sizes = &billing->counters->sizes;
    struct item_size size = packed.saved ? sizes_learn_packed(sizes, item->id, packed)
                                         : sizes_learn(sizes, billing->arena, item->id, whole);
    sample_item(billing, charge, &size, whole);
    return size;
}

static double size_of_get(const struct item *item, const struct charge *charge, double batch_bytes)
{
    const struct billing *billing = item->billing;
    struct sizes *sizes = &billing->counters->sizes;
    size_t reply_len = billing->seen->reply->body.len;
    bool is_single = billing->call->operation == OP_GET_ITEM;
    struct packed_size packed = billing->call->packing.read;
    if (is_single && packed.saved && !is_projected(item->access->options)) {
        sizes_learn_density(sizes, charge->whole.id, packed.stored, reply_len);
        return sizes_learn_packed(sizes, item->id, packed).bytes;
    }
    double shown = !is_single     ? batch_bytes
                   : packed.saved ? (double)packed.stored
                                  : sizes_guess(sizes, charge->whole.id, reply_len);
    if (billing->refused || is_projected(item->access->options)) {
        double known = sizes_recall(sizes, item->id).bytes;
        return fmax(billing->refused ? 0 : shown,
                    known > 0 ? known : resource_mean_item_size(&charge->resource));
    }
    struct json whole = is_single ? returned_item(item, "Item") : JSON_NONE;
    if (!json_exists(whole))
        return shown;
    size_t bytes = learn_item(item, charge, whole, packed).bytes;
    sizes_learn_density(sizes, charge->whole.id, bytes, reply_len);
    return (double)bytes;
}

/* Cache hits come through here too. To keep them cheap, their size is guessed from the reply's length. */
static void charge_read(const struct billing *billing, const struct access *access, struct charge *charge,
                        double batch_bytes)
{
    const struct observation *seen = billing->seen;
    bool in_transaction = billing->call->operation == OP_TRANSACT_GET;
    double bytes = billing->call->operation == OP_GET_ITEM
                       ? sizes_guess(&billing->counters->sizes, charge->whole.id, seen->reply->body.len)
                       : batch_bytes;
    if (seen->sent) {
        struct item item = item_of(billing, access, charge);
        bytes = size_of_get(&item, charge, batch_bytes);
        charge->shard = shard_for(&item, charge);
        charge->consistent = in_transaction || is_json_true(json_get(access->options, "ConsistentRead"));
    }
    double saved = (double)billing->call->packing.read.saved / (double)billing->call->access_count;
    float factor = in_transaction ? 2 : 1;
    bytes = fmin(bytes, MAX_ITEM_SIZE);
    charge->units = read_units(bytes, charge->consistent) * factor;
    if (saved > 0)
        charge->saved_units = read_units(bytes + saved, charge->consistent) * factor - charge->units;
    charge_close(billing, charge);
}

static struct item_size size_of_put(const struct item *item, const struct charge *charge, bool carried_out)
{
    const struct access *access = item->access;
    if (carried_out)
        return learn_item(item, charge, access->item, access->packed);
    return (struct item_size){.bytes = access->packed.saved ? access->packed.stored
                                                            : item_size(item->billing->arena, access->item)};
}

/* A lower bound on the size of an updated item: that of the values in the request. */
static struct item_size size_of_values(const struct item *item)
{
    const struct access *access = item->access;
    if (access->packed.saved)
        return (struct item_size){.bytes = access->packed.stored, .saved_bytes = access->packed.saved};
    struct json values =
        access->kind == ACCESS_UPDATE ? json_get(access->options, "ExpressionAttributeValues") : JSON_NONE;
    return (struct item_size){.bytes = item_size(item->billing->arena, values)};
}

/* A write costs by the larger of the old item and the new. Only a put's request shows the new one, so other
 * sizes are recalled or guessed. `rewrites` tells whether it changes an item that exists. */
static struct item_size size_of_write(const struct item *item, const struct charge *charge, bool *rewrites)
{
    const struct access *access = item->access;
    const struct billing *billing = item->billing;
    struct sizes *sizes = &billing->counters->sizes;
    struct item_size old = sizes_recall(sizes, item->id);
    bool carried_out =
        billing->seen->reply->status == 200 && !json_exists(billing->seen->throttles.partial_reply);
    *rewrites = access->kind == ACCESS_UPDATE || (access->kind == ACCESS_PUT && old.bytes && carried_out);
    if (access->kind == ACCESS_PUT) {
        if (!old.bytes && json_source(access->item).len <= WRITE_UNIT_BYTES)
            return old;
        struct item_size new = size_of_put(item, charge, carried_out);
        return new.bytes >= old.bytes ? new : old;
    }
    if (access->kind == ACCESS_DELETE && old.bytes && carried_out)
        sizes_learn(sizes, billing->arena, item->id, JSON_NONE);
    struct str returns = json_text(billing->arena, json_get(access->options, "ReturnValues"));
    bool shows_item = access->kind == ACCESS_UPDATE && str_has_prefix(returns, STR("ALL_"));
    if (shows_item && billing->call->packing.read.saved)
        return sizes_learn_packed(sizes, item->id, billing->call->packing.read);
    struct json whole = shows_item ? returned_item(item, "Attributes") : JSON_NONE;
    if (json_exists(whole))
        return learn_item(item, charge, whole, (struct packed_size){0});
    struct item_size least = size_of_values(item);
    if (!old.id)
        old.bytes = (uint32_t)resource_mean_item_size(&charge->resource);
    if (least.bytes <= old.bytes && !(least.saved_bytes && billing->call->packing.guard_reads))
        return old;
    if (access->kind == ACCESS_UPDATE && carried_out)
        sample_update(billing, charge, &least, access->options);
    return least;
}

/* An attribute as the write leaves it, where the request shows that. */
static struct json written_value(const struct item *item, struct str name)
{
    for (size_t i = 0; i < item->update.count; i++) {
        const struct action *action = &item->update.actions[i];
        if (action->kind == ACTION_SET && action->term.kind == TERM_VALUE && path_is(&action->path, name))
            return action->term.value;
    }
    struct json legacy = json_member(json_get(item->access->options, "AttributeUpdates"), name);
    return json_exists(legacy) ? json_get(legacy, "Value") : json_member(item->access->item, name);
}

static double projected_size(const struct item *item, const struct index_schema *index, double whole_bytes)
{
    double bytes = 0;
    if (index->projects_all)
        return whole_bytes;
    JSON_EACH_MEMBER (name, item->access->item) {
        struct str text = json_text(item->billing->arena, name);
        bool projected = keys_include(&index->keys, text) || keys_include(&item->table->schema.keys, text);
        JSON_EACH (included, index->included)
            projected |= json_text_is(included, text);
        bytes += projected ? (double)attribute_size(item->billing->arena, name) : 0;
    }
    return fmin(bytes, whole_bytes > 0 ? whole_bytes : bytes); /* packing can make the item smaller */
}

/* Charges a write to its key, and to the item under that key. The item's id goes into the subject's, because
 * in an index several items may share a key and a sort key. */
static void charge_written_item(const struct item *item, const struct charge *charge)
{
    struct measures measures = charge_close(item->billing, charge);
    struct subject owner = charge->key;
    owner.id += item->id;
    if (owner.key.data)
        charge_detail(item->billing, SUBJECT_ITEM, &owner, item->sort, &measures);
}

/* Charges the global indexes that the write reaches, and gives the units that local ones add to the table. */
static float charge_indexes(struct item *item, double bytes)
{
    const struct billing *billing = item->billing;
    const struct schema *schema = &item->table->schema;
    struct scope scope;
    struct error ignored;
    float local_units = 0;
    if (schema->index_count && item->access->kind == ACCESS_UPDATE &&
        !(scope_open(&scope, billing->arena, item->access->options, &ignored) &&
          update_parse(&scope, &item->update, &ignored)))
        item->update.count = 0;
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index_schema *index = &schema->indexes[i];
        struct resource resource = resource_of(item->table, index);
        struct json key = written_value(item, resource.partition.name);
        bool lacks_sort_key =
            index->keys.sort.name.data && !json_exists(written_value(item, index->keys.sort.name));
        bool is_unwritten = resource.hidden && !resource.hidden->written;
        if (!json_exists(key) || is_unwritten ||
            (lacks_sort_key && (item->access->kind == ACCESS_PUT || index->local)))
            continue;
        float units = write_units(projected_size(item, index, bytes));
        if (index->local) {
            local_units += units;
            continue;
        }
        struct charge charge = charge_open(billing, resource, key);
        charge.direction = WRITING;
        charge.units = units;
        charge.shard = shard_for(item, &charge);
        charge_written_item(item, &charge);
    }
    return local_units;
}

static void charge_write(const struct billing *billing, const struct access *access, struct charge *charge)
{
    struct item item = item_of(billing, access, charge);
    bool rewrites;
    struct item_size size = size_of_write(&item, charge, &rewrites);
    /* Without indexes, what the endpoint reports is the item's own cost. */
    if (billing->call->operation == OP_UPDATE_ITEM && !item.table->schema.index_count &&
        !billing->call->packing.guard_reads) {
        double reported = search_for_number(billing->seen->reply->body, STR("\"CapacityUnits\""), 0);
        if (reported >= 1 && reported * WRITE_UNIT_BYTES <= MAX_ITEM_SIZE &&
            reported != write_units(size.bytes))
            size = (struct item_size){.bytes = (uint32_t)reported * WRITE_UNIT_BYTES,
                                      .saved_bytes = size.saved_bytes};
    }
    bool reaches_indexes =
        access->kind != ACCESS_CHECK && (billing->seen->reply->status == 200 || billing->refused);
    charge->direction = WRITING;
    charge->sort = item.sort;
    charge->units =
        write_units(size.bytes) * item.factor + (reaches_indexes ? charge_indexes(&item, size.bytes) : 0);
    charge->saved_units =
        (write_units(size.bytes + size.saved_bytes) - write_units(size.bytes)) * item.factor;
    charge->shard = shard_for(&item, charge);
    charge_written_item(&item, charge);
    if (rewrites && !billing->refused)
        charge_rewrite(billing, charge, &size);
}

void charge_access(const struct billing *billing, const struct access *access, double read_bytes)
{
    struct resource resource = resource_of(billing->call->uses[access->use].table, NULL);
    struct charge charge = charge_open(billing, resource, json_member(access->item, resource.partition.name));
    if (access->kind == ACCESS_GET)
        charge_read(billing, access, &charge, read_bytes);
    else
        charge_write(billing, access, &charge);
}

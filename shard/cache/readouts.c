#include "shard/cache/readouts.h"

#include "shard/table/placement.h"

static bool is_consistent(struct json options)
{
    return is_json_true(json_get(options, "ConsistentRead"));
}

bool reads_consistently(const struct call *call, size_t use)
{
    if (call->operation != OP_BATCH_GET)
        return is_consistent(call->request);
    return is_consistent(json_member(json_get(call->request, "RequestItems"), call->uses[use].given));
}

static void add_key(struct readouts *readouts, const struct access *access, struct json request,
                    struct str found)
{
    struct arena *arena = readouts->call->arena;
    const struct table_use *use = &readouts->call->uses[access->use];
    struct read_names names;
    struct item_key key;
    if (use_is_nameable(use) &&
        name_get_item(arena, readouts->place, use->table, access->item, request, &names) &&
        item_key_read(arena, use->table, access->item, false, &key, &(struct error){0}))
        *ARENA_PUSH(arena, readouts->list, readouts->count) =
            (struct readout){use, names, key.partition, key.sort, found, !json_exists(request)};
}

static void add_query(struct readouts *readouts, struct str body)
{
    const struct call *call = readouts->call;
    struct readout readout = {&call->uses[0], .found = body};
    if (name_query(call, readouts->place, &readout.names) &&
        read_queried_key(call, readout.use->table->schema.keys.partition, &readout.partition))
        *ARENA_PUSH(call->arena, readouts->list, readouts->count) = readout;
}

/* An unprocessed key tells nothing. */
static void take_batch_item(void *context, const struct reply_item *item)
{
    struct readouts *readouts = context;
    if (!item->use || !use_is_nameable(item->use))
        return;
    struct str name = name_item(readouts->call->arena, readouts->place, item->use->table, item->item);
    for (size_t i = 0; i < readouts->count; i++) {
        if (!str_equal(readouts->list[i].names.part, name))
            continue;
        if (item->role == ROLE_READ)
            readouts->list[i].found = json_source(item->item);
        else
            readouts->list[i] = readouts->list[--readouts->count];
        return;
    }
}

static void add_batch(struct readouts *readouts)
{
    const struct call *call = readouts->call;
    for (const struct access *access = call->accesses; access != END_OF(call->accesses, call->access_count);
         access++) {
        if (is_consistent(access->options) &&
            !json_exists(json_get(access->options, "ProjectionExpression")) &&
            !json_exists(json_get(access->options, "AttributesToGet")))
            add_key(readouts, access, JSON_NONE, STR(""));
    }
}

struct readouts readouts_start(const struct call *call, struct str place, struct str reply_body)
{
    struct readouts readouts = {call, .place = place};
    if (call->operation == OP_BATCH_GET)
        add_batch(&readouts);
    else if (call->operation == OP_QUERY)
        add_query(&readouts, reply_body);
    else
        add_key(&readouts, &call->accesses[0], call->request, reply_body);
    return readouts;
}

bool readouts_finish(struct readouts *readouts, struct reply *reply)
{
    const struct call *call = readouts->call;
    return call->operation != OP_BATCH_GET ||
           call_visit_slice(call, reply, ROLE_READ | ROLE_UNPROCESSED, &readouts->progress, take_batch_item,
                            readouts);
}

bool readout_differs(const struct readout *readout, struct str cached_body)
{
    if (str_equal(readout->found, cached_body))
        return false;
    struct arena *scratch = arena_new();
    struct json found = json_parse(scratch, readout->found, &(struct error){0});
    struct json cached = json_parse(scratch, cached_body, &(struct error){0});
    bool differs = !str_equal(
        name_content(scratch, found, !readout->is_item),
        name_content(scratch, readout->is_item ? json_get(cached, "Item") : cached, !readout->is_item));
    arena_free(scratch);
    return differs;
}

/* GetItem, BatchGetItem and TransactGetItems. Where the endpoint cannot apply a projection, since it reaches
 * into a packed value, the whole item is asked for, which costs no more units, and projected here. */
#include "base/json_write.h"
#include "shard/api/reply_items.h"
#include "shard/item/datum.h"
#include "shard/rewrite/partial_batch.h"
#include "shard/rewrite/probe.h"
#include "shard/values/layer.h"

#include <sys/param.h>

enum {
    MAX_BATCH_REPLY = 16 * 1024 * 1024, /* DynamoDB's */
    COPY_COST = 1,                      /* in nanoseconds a byte */
    PROJECTION_COST = 8,
};

struct found_item {
    struct stored_item item;
    const struct projection *projection; /* NULL if the endpoint has applied it */
};

struct packed_gets {
    struct call *call;
    const struct projection **projections; /* for each access, as in struct found_item */
    struct unpacker unpacker;
    struct reply reply;
    struct found_item *found;
    size_t found_count, len;
    struct splice edits;     /* to the reply */
    struct access *withheld; /* a batch's, whose items would make its reply too large */
    size_t withheld_count;
};

/* The endpoint cannot project inside a packed value. In a batch it must not project packed values at all: an
 * item that would take the reply past its limit is given back as unprocessed, which needs its key. */
static bool must_project_here(const struct call *call, const struct table *table,
                              const struct projection *projection)
{
    for (size_t i = 0; i < projection->count; i++) {
        const struct path *path = &projection->paths[i];
        if (table_lists_packed(table, path->steps->name) &&
            (path->count > 1 || call->operation == OP_BATCH_GET))
            return true;
    }
    return false;
}

static bool plan_access(struct packed_gets *g, size_t i, struct splice *edits, struct error *error)
{
    static const char *const members[] = {"ProjectionExpression", "ExpressionAttributeNames",
                                          "AttributesToGet"};
    const struct call *call = g->call;
    const struct table *table = call->uses[call->accesses[i].use].table;
    struct json options = call->accesses[i].options;
    if (i > 0 && options.token == call->accesses[i - 1].options.token) {
        g->projections[i] = g->projections[i - 1];
        return true;
    }
    struct projection *projection = ARENA_NEW(call->arena, struct projection);
    struct scope scope;
    if (!table->packs)
        return true;
    if (!scope_open(&scope, call->arena, options, error) || !projection_parse(&scope, projection, error))
        return false;
    bool mixes_styles =
        json_exists(json_get(options, members[0])) && json_exists(json_get(options, members[2]));
    if (mixes_styles || !must_project_here(call, table, projection))
        return true;
    g->projections[i] = projection;
    for (size_t m = 0; m < COUNT_OF(members); m++)
        splice_remove_member(edits, options, str_of(members[m]));
    return scope_check_all_used(&scope, error);
}

static const struct projection *projection_for(const struct packed_gets *g, const struct reply_item *found)
{
    const struct call *call = g->call;
    size_t access = call->operation == OP_TRANSACT_GET ? found->position : 0;
    while (&call->uses[call->accesses[access].use] != found->use)
        access++;
    return g->projections[access];
}

static bool has_key(struct arena *arena, const struct key_schema *keys, struct json item, struct json key)
{
    struct str names[] = {keys->partition.name, keys->sort.name};
    for (size_t i = 0; i < COUNT_OF(names) && names[i].data; i++) {
        if (!value_equal(arena, value_of(json_member(item, names[i])), value_of(json_member(key, names[i]))))
            return false;
    }
    return true;
}

/* A batch's items come in any order. NULL for one that was not asked for. */
static const struct access *access_that_found(const struct call *call, const struct reply_item *found)
{
    const struct access *match = NULL;
    struct arena *scratch = arena_new();
    for (size_t i = 0; !match && i < call->access_count; i++) {
        const struct access *access = &call->accesses[i];
        if (&call->uses[access->use] == found->use &&
            has_key(scratch, &found->use->table->schema.keys, found->item, access->item))
            match = access;
    }
    arena_free(scratch);
    return match;
}

/* A folded item's index lasts only for the visit, so the item is removed through the reply's outline. */
static void leave_unprocessed(struct packed_gets *g, const struct reply_item *found,
                              const struct access *access)
{
    call_withhold(g->call, (size_t)(access - g->call->accesses));
    *ARENA_PUSH(g->unpacker.arena, g->withheld, g->withheld_count) = *access;
    struct json responses = json_get(g->reply.json, "Responses");
    JSON_EACH_MEMBER (name, responses) {
        struct json element = json_at(json_value_of(name), found->position);
        if (json_source(element).data == json_source(found->item).data)
            splice_remove(&g->edits, element);
    }
}

static void note_item(void *context, const struct reply_item *found)
{
    struct packed_gets *g = context;
    if (!found->use || !found->use->table->packs) {
        g->call->packing.read.stored += json_source(found->item).len;
        return;
    }
    struct stored_item item = unpacker_add(&g->unpacker, found->use->table->packings, found->item);
    const struct projection *projection = projection_for(g, found);
    unpacker_want(&g->unpacker, item, projection);
    unpacker_add_size(&g->unpacker, item, &g->call->packing.read);
    size_t len = unpacker_item_len(&g->unpacker, item, true);
    bool is_too_much =
        g->call->operation == OP_BATCH_GET && item.count && g->len && g->len + len > MAX_BATCH_REPLY;
    const struct access *withheld = is_too_much ? access_that_found(g->call, found) : NULL;
    if (withheld) {
        g->unpacker.count = item.first;
        leave_unprocessed(g, found, withheld);
    } else if (item.count || projection) {
        g->len += len;
        *ARENA_PUSH(g->unpacker.arena, g->found, g->found_count) = (struct found_item){item, projection};
    }
}

static void write_body(void *context)
{
    struct packed_gets *g = context;
    struct arena *scratch = arena_new();
    for (const struct found_item *found = g->found; found != END_OF(g->found, g->found_count); found++) {
        struct buf projected = {.arena = g->unpacker.arena};
        if (!found->projection) {
            unpacker_splice(&g->unpacker, found->item, &g->edits);
            continue;
        }
        projection_write(found->projection, unpacker_item(&g->unpacker, found->item, scratch), &projected);
        splice_replace(&g->edits, found->item.source, buf_str(&projected));
        arena_reset(scratch);
    }
    arena_free(scratch);
    g->reply = reply_with_written_body(&g->reply, splice_copy(&g->edits, g->reply.body));
}

static void finish(void *context, struct reply *failure)
{
    struct packed_gets *g = context;
    job_finish(&g->call->job, failure ? *failure : reply_move(g->call->arena, g->unpacker.arena, g->reply));
    arena_reset(g->unpacker.arena);
}

static void after_unpacking(void *context, struct reply *failure)
{
    struct packed_gets *g = context;
    struct computation writing = {write_body, COPY_COST * g->len, 0};
    for (const struct found_item *found = g->found; found != END_OF(g->found, g->found_count); found++) {
        size_t memory = found->projection ? unpacker_item_memory(&g->unpacker, found->item) : 0;
        writing.cost += PROJECTION_COST * memory;
        writing.memory = MAX(writing.memory, memory);
    }
    writing.memory += g->len;
    if (failure)
        finish(g, failure);
    else
        job_compute(&g->call->job, writing, finish, g);
}

static void list_unprocessed(struct packed_gets *g)
{
    struct buf *keys = unprocessed_keys_of(g->call, g->reply.json);
    for (size_t i = 0; i < g->withheld_count; i++)
        json_write(&keys[g->withheld[i].use], json_source(g->withheld[i].item));
    unprocessed_keys_splice(g->call, keys, g->reply.json, &g->edits);
}

static void after_noting(void *context, struct reply *reply)
{
    struct packed_gets *g = context;
    if (g->call->operation == OP_BATCH_GET && is_json_object(reply->json))
        list_unprocessed(g);
    if (g->found_count || g->edits.count)
        unpacker_run(&g->unpacker, after_unpacking, g);
    else
        job_finish(&g->call->job, *reply);
}

static void after_reply(void *context, struct reply *reply)
{
    struct packed_gets *g = context;
    struct call *call = g->call;
    if (reply->status != 200) {
        job_finish(&call->job, *reply);
        return;
    }
    g->reply = *reply;
    g->unpacker = (struct unpacker){&call->job, .arena = arena_child(call->arena)};
    g->edits.arena = g->unpacker.arena;
    call_visit_in_slices(call, &g->reply, ROLE_READ, note_item, after_noting, g);
}

bool packed_gets_start(struct call *call, layer_entry *below)
{
    struct packed_gets *g = ARENA_NEW(call->arena, struct packed_gets);
    struct splice edits = {.arena = call->arena};
    struct error error;
    *g = (struct packed_gets){
        call, .projections = ARENA_ARRAY(call->arena, const struct projection *, call->access_count)};
    for (size_t i = 0; i < call->access_count; i++) {
        if (!plan_access(g, i, &edits, &error)) {
            call_refuse(call, &error);
            return true;
        }
    }
    call_child(call, call->operation, splice_apply(&edits, call->body), below, after_reply, g);
    return true;
}

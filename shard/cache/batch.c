#include "shard/cache/batch.h"

#include "base/json_write.h"
#include "shard/api/capacity.h"
#include "shard/cache/stored_reply.h"

enum {
    MAX_BATCH_KEYS = 100,
    MAX_BATCH_REPLY_LEN = 16 * 1024 * 1024,
    SMALL_BODY = 16 * 1024, /* its whole index costs no more than a shallow one */
    REPLY_MARGIN = 1024,    /* for punctuation, so that a large reply is not doubled for its last bytes */
};

/* A request with a member that is not known here bypasses the cache, so that the endpoint judges it. */
static bool has_only(struct arena *arena, struct json object, const char *const *names)
{
    JSON_EACH_MEMBER (member, object) {
        if (!str_is_among(json_text(arena, member), names))
            return false;
    }
    return true;
}

static bool reaches_into_key(const struct projection *projection, const struct table *table)
{
    for (const struct path *path = projection->paths; path != END_OF(projection->paths, projection->count);
         path++) {
        if (path->count > 1 && table_has_key(table, path->steps[0].name))
            return true;
    }
    return false;
}

static bool read_options(struct arena *arena, struct batch_table *table)
{
    static const char *const known[] = {
        "Keys", "ConsistentRead", "ProjectionExpression", "AttributesToGet", "ExpressionAttributeNames",
        NULL};
    struct scope scope;
    struct error ignored;
    return has_only(arena, table->options, known) && read_may_be_cached(table->options) &&
           scope_open(&scope, arena, table->options, &ignored) &&
           projection_parse(&scope, &table->projection, &ignored) && scope_check_all_used(&scope, &ignored);
}

static bool add_key(struct cached_batch *batch, const struct access *access)
{
    const struct call *call = batch->call;
    struct batch_key key = {.access = access};
    if (!name_get_item(call->arena, batch->place, call->uses[access->use].table, access->item, JSON_NONE,
                       &key.names))
        return false;
    for (size_t i = 0; i < batch->key_count; i++) {
        if (str_equal(batch->keys[i].names.key, key.names.key))
            return false;
    }
    *ARENA_PUSH(call->arena, batch->keys, batch->key_count) = key;
    return true;
}

bool batch_plan(struct cached_batch *batch, const struct call *call, struct str place, const bool *wanted)
{
    static const char *const known[] = {"RequestItems", "ReturnConsumedCapacity", NULL};
    if (call->access_count > MAX_BATCH_KEYS ||
        json_count(json_get(call->request, "RequestItems")) != call->use_count ||
        !has_only(call->arena, call->request, known) || !read_may_be_cached(call->request))
        return false;
    *batch = (struct cached_batch){call, place,
                                   .tables = ARENA_ARRAY(call->arena, struct batch_table, call->use_count)};
    for (size_t i = 0; i < call->access_count; i++) {
        const struct access *access = &call->accesses[i];
        struct batch_table *table = &batch->tables[access->use];
        if (!json_exists(table->options)) {
            table->options = access->options;
            table->cached = wanted[access->use] && read_options(call->arena, table) &&
                            !reaches_into_key(&table->projection, call->uses[access->use].table);
        }
        if (access->kind != ACCESS_GET || (table->cached && !add_key(batch, access)))
            return false;
    }
    return batch->key_count > 0;
}

static struct buf start_request(const struct cached_batch *batch)
{
    struct buf out = {.arena = batch->call->arena};
    json_write(&out, STR("{"));
    json_write_member(&out, "ReturnConsumedCapacity",
                      json_source(json_get(batch->call->request, "ReturnConsumedCapacity")));
    json_write_member(&out, "RequestItems", STR("{"));
    return out;
}

/* Gives the number of entries. */
static size_t write_other_entries(const struct cached_batch *batch, struct buf *out)
{
    size_t count = 0;
    for (size_t use = 0; use < batch->call->use_count; use++) {
        if (batch->tables[use].cached)
            continue;
        json_write_name(out, batch->call->uses[use].given);
        json_write(out, json_source(batch->tables[use].options));
        count++;
    }
    return count;
}

struct str batch_rest_request(const struct cached_batch *batch)
{
    struct buf out = start_request(batch);
    if (write_other_entries(batch, &out) == 0)
        return STR_NONE;
    buf_add_text(&out, "}}");
    return buf_str(&out);
}

struct str batch_load_request(const struct cached_batch *batch, struct batch_key *const *keys, size_t count)
{
    struct buf out = start_request(batch);
    for (size_t use = 0; use < batch->call->use_count; use++) {
        bool opened = false;
        for (size_t i = 0; i < count; i++) {
            if (keys[i]->access->use != use)
                continue;
            if (!opened) {
                json_write_name(&out, batch->call->uses[use].given);
                json_write(&out, STR("{\"ConsistentRead\":true,\"Keys\":["));
            }
            opened = true;
            json_write(&out, json_source(keys[i]->access->item));
        }
        buf_add_text(&out, opened ? "]}" : "");
    }
    buf_add_text(&out, "}}");
    return buf_str(&out);
}

struct str batch_key_request(const struct cached_batch *batch, const struct batch_key *key)
{
    struct buf out = {.arena = batch->call->arena};
    json_write(&out, STR("{"));
    json_write_string_member(&out, "TableName", batch->call->uses[key->access->use].given);
    json_write_member(&out, "Key", json_source(key->access->item));
    buf_add_char(&out, '}');
    return buf_str(&out);
}

static bool only_leaves_keys(const struct cached_batch *batch, struct reply *failure)
{
    return failure->did_not_fit || reply_is_throttle(batch->call->arena, failure);
}

/* A failure that only leaves keys unprocessed never replaces another. */
void batch_note_failure(struct cached_batch *batch, struct reply *failure)
{
    if (!batch->failure.status || !only_leaves_keys(batch, failure))
        batch->failure = *failure;
}

static struct json success_of(struct cached_batch *batch, struct reply *reply)
{
    struct arena *arena = batch->call->arena;
    struct json body = reply->status == 200 ? reply_outline(arena, reply) : JSON_NONE;
    if (is_json_object(json_get(body, "Responses")))
        return body;
    if (reply->status == 200)
        *reply = reply_fault(arena, FAULT_INTERNAL,
                             "tepid: the endpoint's reply to BatchGetItem has no Responses");
    batch_note_failure(batch, reply);
    return JSON_NONE;
}

bool batch_take_rest(struct cached_batch *batch, struct reply *reply)
{
    if (!reply_outline_slice(batch->call->arena, reply, &batch->rest_indexed))
        return false;
    batch->rest = success_of(batch, reply);
    return true;
}

static void take_item(struct cached_batch *batch, struct batch_key *key, struct json item)
{
    const struct projection *projection = &batch->tables[key->access->use].projection;
    struct buf projected = {.arena = batch->call->arena};
    if (projection->count)
        projection_write(projection, item, &projected);
    struct str kept = projection->count ? buf_str(&projected) : json_source(item);
    batch->full |= batch->items_len + kept.len > MAX_BATCH_REPLY_LEN;
    if (!batch->full) {
        batch->items = batch->items ? batch->items : arena_new();
        batch->items_len += kept.len;
        key->item = arena_copy(batch->items, kept);
    }
    buf_release(&projected);
}

bool batch_projects(const struct cached_batch *batch, const struct batch_key *key)
{
    return batch->tables[key->access->use].projection.count > 0;
}

void batch_take_body(struct cached_batch *batch, struct batch_key *key, struct str body)
{
    if (batch->full)
        return;
    struct error ignored;
    struct json root = batch_projects(batch, key) || body.len <= SMALL_BODY
                           ? json_parse(batch->call->arena, body, &ignored)
                           : json_parse_shallow(batch->call->arena, body, 1, &ignored);
    if (json_exists(json_get(root, "Item")))
        take_item(batch, key, json_get(root, "Item"));
    else
        key->item = STR("");
    json_release(batch->call->arena, root);
}

/* Keys are matched by their names, which include the table's, since a batch may name one table in two ways.
 */
static void take_loaded(void *context, const struct reply_item *found)
{
    struct loaded_keys *load = context;
    struct cached_batch *batch = load->batch;
    if (!found->use)
        return;
    struct str part = name_item(batch->call->arena, batch->place, found->use->table, found->item);
    for (size_t i = 0; i < load->count; i++) {
        if (!str_equal(load->keys[i]->names.part, part))
            continue;
        load->items[i] = found->role == ROLE_READ ? json_source(found->item) : STR_NONE;
        return;
    }
}

static void add_units(struct cached_batch *batch, size_t use, struct json capacities)
{
    const struct table_use *named = &batch->call->uses[use];
    JSON_EACH (element, capacities) {
        struct json capacity = json_unfold(batch->call->arena, element);
        struct json name = json_get(capacity, "TableName");
        if (json_text_is(name, named->given) || json_text_is(name, named->name))
            batch->tables[use].units += json_number(json_get(capacity, "CapacityUnits"), 0);
    }
}

bool batch_take_load(struct cached_batch *batch, struct loaded_keys *load, struct reply *reply)
{
    const struct call *call = batch->call;
    if (!reply_outline_slice(call->arena, reply, &load->progress.indexed))
        return false;
    struct json body = success_of(batch, reply);
    if (!load->items) {
        load->batch = batch;
        load->items = ARENA_ARRAY(call->arena, struct str, load->count);
        for (size_t i = 0; json_exists(body) && i < load->count; i++)
            load->items[i] = STR("");
    }
    if (json_exists(body) &&
        !call_visit_slice(call, reply, ROLE_READ | ROLE_UNPROCESSED, &load->progress, take_loaded, load))
        return false;
    for (size_t use = 0; use < call->use_count; use++) {
        if (batch->tables[use].cached)
            add_units(batch, use, json_get(body, "ConsumedCapacity"));
    }
    return true;
}

static void write_members_but(struct buf *out, struct json object, const char *left_out)
{
    JSON_EACH_MEMBER (name, object) {
        if (left_out && json_text_is(name, str_of(left_out)))
            continue;
        json_write_name(out, json_text(out->arena, name));
        json_write(out, json_source(json_value_of(name)));
    }
}

static void write_items(const struct cached_batch *batch, size_t use, struct buf *out)
{
    json_write_name(out, batch->call->uses[use].given);
    json_write(out, STR("["));
    for (const struct batch_key *key = batch->keys; key != END_OF(batch->keys, batch->key_count); key++) {
        if (key->access->use == use && key->item.len)
            json_write(out, key->item);
    }
    buf_add_char(out, ']');
}

static void write_unprocessed(const struct cached_batch *batch, size_t use, struct buf *out)
{
    bool opened = false;
    for (const struct batch_key *key = batch->keys; key != END_OF(batch->keys, batch->key_count); key++) {
        if (key->access->use != use || key->item.data)
            continue;
        if (!opened) {
            json_write_name(out, batch->call->uses[use].given);
            json_write(out, STR("{"));
            write_members_but(out, batch->tables[use].options, "Keys");
            json_write_member(out, "Keys", STR("["));
        }
        opened = true;
        json_write(out, json_source(key->access->item));
    }
    buf_add_text(out, opened ? "]}" : "");
}

static void write_capacities(const struct cached_batch *batch, struct buf *out)
{
    const struct call *call = batch->call;
    struct json others = json_get(batch->rest, "ConsumedCapacity");
    json_write_member(out, "ConsumedCapacity", STR("["));
    JSON_EACH (capacity, others)
        json_write(out, json_source(capacity));
    for (size_t use = 0; use < call->use_count; use++) {
        double units = batch->tables[use].units;
        if (batch->tables[use].cached)
            capacity_write(out, call->request, call->uses[use].given,
                           (struct consumed){units, .by_table = units});
    }
    buf_add_char(out, ']');
}

/* As in DynamoDB, a throttle fails the batch only if no key at all was read. The same goes for a lack of
 * memory. */
static bool has_failed(struct cached_batch *batch)
{
    struct arena *arena = batch->call->arena;
    bool some_read = json_exists(batch->rest);
    for (size_t i = 0; i < batch->key_count; i++)
        some_read |= batch->keys[i].item.data != NULL;
    if (!some_read && !batch->failure.status)
        batch->failure =
            reply_fault(arena, FAULT_UNAVAILABLE, "tepid: no item of the batch fits in max_buffered now");
    return batch->failure.status && !(some_read && only_leaves_keys(batch, &batch->failure));
}

/* The other tables' items count towards the reply's size too, and they cannot be left out. */
static void make_room_for_rest(struct cached_batch *batch)
{
    for (size_t i = batch->key_count;
         i-- > 0 && batch->items_len + json_source(batch->rest).len > MAX_BATCH_REPLY_LEN;) {
        batch->items_len -= batch->keys[i].item.len;
        batch->keys[i].item = STR_NONE;
    }
}

static struct str write_reply(struct cached_batch *batch)
{
    const struct call *call = batch->call;
    struct buf out = {.arena = call->arena};
    make_room_for_rest(batch);
    buf_reserve(&out, batch->items_len + json_source(batch->rest).len + 2 * call->body.len + REPLY_MARGIN);
    json_write(&out, STR("{\"Responses\":{"));
    write_members_but(&out, json_get(batch->rest, "Responses"), NULL);
    for (size_t use = 0; use < call->use_count; use++) {
        if (batch->tables[use].cached)
            write_items(batch, use, &out);
    }
    buf_add_text(&out, "},\"UnprocessedKeys\":{");
    if (json_exists(batch->rest))
        write_members_but(&out, json_get(batch->rest, "UnprocessedKeys"), NULL);
    else
        write_other_entries(batch, &out);
    for (size_t use = 0; use < call->use_count; use++)
        write_unprocessed(batch, use, &out);
    buf_add_char(&out, '}');
    if (wants_capacity(call->request))
        write_capacities(batch, &out);
    buf_add_char(&out, '}');
    return buf_str(&out);
}

struct reply batch_reply(struct cached_batch *batch)
{
    struct reply reply = has_failed(batch) ? batch->failure : reply_ok(write_reply(batch));
    arena_free(batch->items);
    return reply;
}

/* A heading (see scene.h), a request's body and then the endpoint's replies, a line each, as the cache sees
 * them. A batch's first table is cached, and its others are not. */
#include "shard/cache/batch.h"
#include "shard/cache/readouts.h"
#include "shard/cache/stored_reply.h"
#include "tests/fuzz/scene.h"

#define PLACE STR("place")

static void load_keys(struct cached_batch *batch, struct script *script)
{
    struct arena *arena = batch->call->arena;
    struct loaded_keys load = {ARENA_ARRAY(arena, struct batch_key *, batch->key_count),
                               .count = batch->key_count};
    for (size_t i = 0; i < load.count; i++)
        load.keys[i] = &batch->keys[i];
    struct str request = batch_load_request(batch, load.keys, load.count);
    EXPECT(is_json(request), request);
    struct reply *reply = script_reply(arena, script);
    while (!batch_take_load(batch, &load, reply))
        continue;
    struct buf stored = {.arena = arena};
    for (size_t i = 0; i < load.count; i++) {
        if (!load.items[i].data)
            continue;
        stored_reply_write_item(&stored, load.items[i]);
        batch_take_body(batch, load.keys[i], stored_reply_open(buf_str(&stored)).body);
    }
}

static void answer_batch(const struct call *call, struct script *script)
{
    bool wanted[MAX_CALL_TABLES] = {true};
    struct cached_batch batch;
    if (!batch_plan(&batch, call, PLACE, wanted))
        return;
    load_keys(&batch, script);
    struct str rest = batch_rest_request(&batch);
    struct reply *reply = script_reply(call->arena, script);
    EXPECT(!rest.data || is_json(rest), rest);
    while (rest.data && !batch_take_rest(&batch, reply))
        continue;
    struct str body = batch_reply(&batch).body;
    EXPECT(!is_all_json(script->text) || is_json(body), body);
}

/* A consistent read that finds what the cache holds must not evict it. */
static void store_and_compare(const struct call *call, struct reply *reply)
{
    struct str stored = stored_reply_make(call->arena, reply->body);
    if (reply->status != 200 || !stored.data || !is_json(reply->body))
        return;
    struct str answer = stored_reply_answer(call->arena, call->request, stored).body;
    EXPECT(call->operation == OP_BATCH_GET || is_json(answer), answer);
    struct readouts readouts = readouts_start(call, PLACE, reply->body);
    while (!readouts_finish(&readouts, reply))
        continue;
    struct buf item = {.arena = call->arena};
    for (size_t i = 0; i < readouts.count; i++) {
        const struct readout *readout = &readouts.list[i];
        stored_reply_write_item(&item, readout->found);
        struct str cached = stored_reply_open(readout->is_item ? buf_str(&item) : stored).body;
        EXPECT(!readout_differs(readout, cached), cached);
    }
}

void fuzz(struct arena *arena, struct str input)
{
    struct str heading = take_line(&input), body = take_line(&input);
    struct call call;
    struct change_names *changes;
    if (heading.len == 0 || !scene_parse_call(&call, arena, heading, body) || call.use_count == 0)
        return;
    name_changes(&call, PLACE, &changes);
    if (call.operation == OP_BATCH_GET)
        answer_batch(&call, &(struct script){.text = input});
    if (call.operation == OP_BATCH_GET || call.operation == OP_GET_ITEM || call.operation == OP_QUERY)
        store_and_compare(&call, script_reply(arena, &(struct script){.text = input}));
}

#include "tests/fuzz/scene.h"
#include "shard/dispatch.h"
#include "shard/query/leftovers.h"

enum {
    CALLS_BEFORE_OUTAGE = 48,
    MAX_CALLS = 100000,
    MAX_PAGES = 4,
    MAX_PADDINGS = 3,
    STEP_MS = 500,
    QUERY_STEP_MS = LEFTOVER_MS / 10, /* so that some of what a page reads ahead expires, and some does not */
};

#define KEYS(partition, sort)                                                                 \
    "'KeySchema':[{'AttributeName':'" partition "','KeyType':'HASH'},{'AttributeName':'" sort \
    "','KeyType':'RANGE'}]"
#define INDEX(name, partition, sort, projection) \
    "{'IndexName':'" name "'," KEYS(partition, sort) ",'Projection':{'ProjectionType':'" projection "'}}"
#define DEFINED(name, type) "{'AttributeName':'" name "','AttributeType':'" type "'}"

// clang-format off
static const char description[] =
    "{'TableName':'events','TableId':'id','TableArn':'arn:aws:dynamodb:r:1:table/events'," KEYS("p", "s") ","
    "'AttributeDefinitions':[" DEFINED("p", "S") "," DEFINED("s", "S") "," DEFINED("n", "N") ","
                               DEFINED("b", "B") "," DEFINED("tepid_by_g", "S") "],"
    "'LocalSecondaryIndexes':[" INDEX("local", "p", "b", "KEYS_ONLY") "],"
    "'GlobalSecondaryIndexes':[" INDEX("by_g", "tepid_by_g", "n", "KEYS_ONLY") ","
                                 INDEX("inverted", "s", "p", "ALL") "," INDEX("by_n", "p", "n", "ALL") "]}";
// clang-format on

static const char *const layouts[] = {
    "{'separator':'.','shards':4,'indexes':{'by_g':{'key':'g','shards':3}}}",
    ("{'separator':'.','shards':2,'key_format':'%Y-%m-%d','keys':{'2020-11*':{'shards':3,'from':'m'}},"
     "'indexes':{'by_g':{'key':'g','shards':2,'key_format':'%Y%m'}}}"),
    "{'separator':'.','shards':1}",
    "{'separator':'.','shards':2,'from_suffixes':'00..11','compress':['v','m']}",
    ("{'separator':'.','shards':2,'key_format':'%Y-%m-%d','dates_from':{'2020-11-25':5},'keys':{'a':"
     "{'shards':1,'steps':[{'from':'c','shards':6},{'from':'m','shards':2}]}},'compress':['v']}"),
    ("{'separator':'.','shards':2,'key_format':'%Y-%m-%d','keys':{'a':"
     "{'shards':3,'steps':[{'from':'c','shards':2},{'from':'m','shards':6}]}}}"),
};

/* The layouts that a reshard goes from and to. Those of format 2 are a takeover that turns `compress` on,
 * and two changes in which some counts rise and others fall. */
static const size_t changes[][2] = {{0, 1}, {1, 2}, {2, 0}, {2, 3}, {4, 5}, {5, 4}};

static struct str double_quoted(struct arena *arena, const char *text)
{
    struct buf out = {.arena = arena};
    for (; *text; text++)
        buf_add_char(&out, *text == '\'' ? '"' : *text);
    return buf_str(&out);
}

static void build_table(struct table *table, const size_t change[2], enum record_state state)
{
    static struct arena *arena;
    arena = arena ? arena : arena_new();
    struct error error;
    *table =
        (struct table){.name = STR("events"), .record = {.epoch = 1, .identity = STR("id"), .state = state}};
    schema_read(arena, json_parse(arena, double_quoted(arena, description), &error), &table->schema);
    struct layout *both[] = {&table->record.layout, &table->record.next};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct str text = double_quoted(arena, layouts[change[i]]);
        EXPECT(layout_decode(arena, text, both[i], &error), str_of(error.message));
    }
    table_prepare(arena, table);
}

const struct table *scene_table(unsigned char variant)
{
    static const enum record_state states[] = {STATE_READY, STATE_CHECKING, STATE_PAUSED, STATE_MOVING};
    static struct table tables[COUNT_OF(changes) * COUNT_OF(states)];
    size_t which = variant % COUNT_OF(tables);
    if (!tables[which].name.data)
        build_table(&tables[which], changes[which % COUNT_OF(changes)], states[which / COUNT_OF(changes)]);
    return &tables[which];
}

bool is_json(struct str text)
{
    struct arena *scratch = arena_new();
    bool parsed = json_exists(json_parse(scratch, text, &(struct error){0}));
    arena_free(scratch);
    return parsed;
}

bool is_all_json(struct str lines)
{
    bool all = lines.len > 0;
    while (all && lines.len)
        all = is_json(take_line(&lines));
    return all;
}

struct reply *script_reply(struct arena *arena, struct script *script)
{
    if (script->rest.len == 0)
        script->rest = script->text;
    struct str line = take_line(&script->rest);
    struct buf body = {.arena = arena};
    for (size_t i = 0; i < line.len; i++) {
        if (line.data[i] == '\t' && script->paddings++ < MAX_PADDINGS)
            buf_printf(&body, "%*s", REPLY_SLICE_LEN, "");
        else
            buf_add_char(&body, line.data[i]);
    }
    struct str text = arena_copy(arena, body.len ? buf_str(&body) : STR(""));
    struct reply *reply = ARENA_NEW(arena, struct reply);
    *reply =
        script->replies++ >= CALLS_BEFORE_OUTAGE
            ? reply_fault(arena, FAULT_UNAVAILABLE, "down")
            : (struct reply){str_contains(line, STR("__type")) ? 400 : 200, text, .capacity = text.len + 1};
    return reply;
}

static void run_job(struct job *job, struct script *script, unsigned step_ms)
{
    for (unsigned calls = 0; !job->finished; calls++) {
        struct fetch *fetch = job_take(job);
        EXPECT(fetch && calls < MAX_CALLS, STR("the job never finishes"));
        EXPECT(!fetch->operation || is_json(fetch->body), fetch->body);
        job->now_ms += step_ms;
        fetch->then(fetch->context, fetch->operation ? script_reply(job->arena, script) : NULL);
    }
}

void scene_run_job(struct job *job, struct str script)
{
    run_job(job, &(struct script){.text = script}, STEP_MS);
}

bool scene_parse_call(struct call *call, struct arena *arena, struct str heading, struct str body)
{
    const struct table *table = scene_table((unsigned char)heading.data[0]);
    struct str target = arena_printf(arena, API_PREFIX "%.*s", STR_ARG(str_slice(heading, 1, heading.len)));
    if (!call_parse(call, arena, target, body)) {
        EXPECT(is_json(call->job.reply.body), call->job.reply.body);
        return false;
    }
    for (size_t i = 0; call->needs_tables && i < call->use_count; i++)
        call->uses[i].table = table;
    call->host = STR("localhost");
    call->desired = (struct desired_layout){table->from, true};
    call->layouts = true;
    return is_json(body); /* any other is passed through as it came */
}

/* The same Query from the cursor in its reply, or absent. */
static struct str next_page(struct arena *arena, struct call *call)
{
    if (call->operation != OP_QUERY)
        return STR_NONE;
    struct json cursor = json_get(reply_outline(call->arena, &call->job.reply), "LastEvaluatedKey");
    if (!json_exists(cursor))
        return STR_NONE;
    struct splice edits = {.arena = arena};
    splice_set_member(&edits, call->request, STR("ExclusiveStartKey"), json_source(cursor));
    return arena_copy(arena, splice_apply(&edits, call->body));
}

/* Each page has its own arena, so that ASan sees it if what was read ahead points into the page before. */
void scene_run_call(struct arena *arena, struct str heading, struct str body, struct str script)
{
    struct script replies = {.text = script};
    struct leftovers *leftovers = leftovers_new();
    uint64_t now_ms = 0;
    for (unsigned page = 0; heading.len && body.data && page < MAX_PAGES; page++) {
        struct arena *own = arena_new();
        struct call call;
        bool is_parsed = scene_parse_call(&call, own, heading, arena_copy(own, body));
        body = STR_NONE;
        if (is_parsed) {
            leftovers_trim(leftovers, MAX_LEFTOVER_BYTES, now_ms);
            call.leftovers = leftovers;
            call_start(&call, now_ms);
            run_job(&call.job, &replies, call.operation == OP_QUERY ? QUERY_STEP_MS : STEP_MS);
            now_ms = call.job.now_ms;
            EXPECT(call.held || !is_all_json(script) || is_json(call.job.reply.body), call.job.reply.body);
            body = next_page(arena, &call);
        }
        arena_free(own);
    }
    leftovers_free(leftovers);
}

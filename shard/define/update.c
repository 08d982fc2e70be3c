/* UpdateTable on global indexes.
 *
 * A new sharded index is recorded as unfilled, so that every proxy starts to write its attribute. Once they
 * all do, a short scan looks for items that lack it. If it covers the table and finds none, the index is
 * ready; otherwise `tepid reshard` fills it.
 *
 * A deleted index is recorded as unfilled too. Its attribute is not written while the endpoint lacks the
 * index.
 *
 * The endpoint has changed by the time that the record is written, so the call can no longer fail. If another
 * process has written the record first, as auto_shards may, the change is planned again on the new one. */
#include "shard/define/define.h"
#include "shard/define/settle.h"
#include "shard/rewrite/probe.h"
#include "shard/table/audit.h"
#include "shard/table/replication.h"
#include "shard/table/stored_read.h"
#include "shard/tune/change.h"

enum { MAX_INDEX_UPDATES = 100, SAMPLE_ITEMS = 1000 };
enum { MAX_REREADS = 50, REREAD_MS = 500 }; /* of the record, to wait out a raise by auto_shards */

struct change {
    struct call *call;
    const struct table *table;
    struct record record;
    struct index_layout *added; /* among the record's */
    bool changes_record;
    unsigned rereads;
    struct str body; /* translated */
    struct replication replication;
    struct reply *answer;
};

static void answer(void *context, struct reply *unused)
{
    struct change *c = context;
    (void)unused;
    finish_with_description(c->call, c->answer);
}

static void after_sample(void *context, struct reply *reply)
{
    struct change *c = context;
    struct arena *arena = c->call->arena;
    struct json page = reply_json(arena, reply), items = json_get(page, "Items");
    c->added->unfilled = false;
    const struct table *table = table_with_layout(arena, c->table, &c->record.layout);
    bool filled = is_json_array(items) && !json_exists(json_get(page, "LastEvaluatedKey"));
    JSON_EACH (item, items) {
        struct audit audit;
        struct error ignored;
        filled = filled && audit_item(arena, table, table, item, &audit, &ignored) && !audit.badly_indexed;
    }
    if (filled)
        record_store(&c->call->job, c->table->name, &c->record, answer, c);
    else
        answer(c, NULL);
}

/* If some proxy may not know of the index yet, it stays unfilled until `tepid reshard` has seen to it. */
static void sample(void *context, struct reply *unsettled)
{
    struct change *c = context;
    c->record.lease_ms = LEASE_MS;
    if (unsettled)
        answer(c, NULL);
    else
        stored_read_start(&c->call->job, c->table, &(struct stored_read){.limit = SAMPLE_ITEMS}, after_sample,
                          c);
}

static job_continuation after_reread;

static void reread(void *context, struct reply *unused)
{
    struct change *c = context;
    (void)unused;
    if (c->rereads++ < MAX_REREADS)
        record_fetch(&c->call->job, c->table->name, after_reread, c);
    else
        answer(c, NULL);
}

static void after_store(void *context, struct reply *reply)
{
    struct change *c = context;
    c->record.epoch++;
    if (reply->status == 200 && c->added)
        await_settling(c->call, c->record.epoch, c->call->settle_ms, sample, c);
    else if (reply_is(c->call->arena, reply, "ConditionalCheckFailedException"))
        reread(c, NULL);
    else
        answer(c, NULL);
}

static void after_update(void *context, struct reply *reply)
{
    struct change *c = context;
    c->answer = reply;
    if (reply->status == 200 && c->changes_record)
        record_store(&c->call->job, c->table->name, &c->record, after_store, c);
    else
        answer(c, NULL);
}

static struct index_layout *record_unfilled(struct change *c, const struct index_layout *index)
{
    struct layout *layout = &c->record.layout;
    struct index_layout *indexes = ARENA_ARRAY(c->call->arena, struct index_layout, layout->index_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < layout->index_count; i++) {
        if (str_compare(layout->indexes[i].name, index->name) < 0)
            indexes[count++] = layout->indexes[i];
    }
    struct index_layout *entry = &indexes[count++];
    *entry = *index;
    entry->unfilled = true;
    for (size_t i = 0; i < layout->index_count; i++) {
        if (str_compare(layout->indexes[i].name, index->name) > 0)
            indexes[count++] = layout->indexes[i];
    }
    layout->indexes = indexes;
    layout->index_count = count;
    c->changes_record = true;
    return entry;
}

static bool plan_creation(struct change *c, struct json definition, struct error *error)
{
    struct arena *arena = c->call->arena;
    const struct layout *desired = c->call->desired.layout;
    struct layout *layout = &c->record.layout;
    struct str name = json_text(arena, json_get(definition, "IndexName"));
    const struct index_layout *index = desired ? layout_index(desired, name) : NULL,
                              *recorded = layout_index(layout, name);
    if (!index)
        return true;
    if (record_is_tuning(&c->record))
        return FAIL(error, "tepid: auto_shards is changing table %.*s; add index %.*s in half a minute",
                    STR_ARG(c->table->name), STR_ARG(name));
    if (record_is_resharding(&c->record) || (recorded && !str_equal(recorded->key, index->key)))
        return FAIL(error,
                    "tepid: run `tepid reshard --table %.*s -c FILE` to its end, without index %.*s in the "
                    "file, before you add that index",
                    STR_ARG(c->table->name), STR_ARG(name));
    if (recorded && !recorded->unfilled)
        return true;
    if (layout_is_plain(layout))
        layout->separator = desired->separator;
    c->added = record_unfilled(c, index);
    return true;
}

/* Makes an Update or a Delete name the index by its stored name. */
static bool redirect(struct change *c, struct json action, bool deletes, struct splice *edits,
                     struct error *error)
{
    struct json name = json_get(action, "IndexName");
    const struct hidden_index *hidden = table_hidden_index(c->table, json_text(edits->arena, name));
    if (!hidden || !hidden->stored)
        return true;
    bool has_original =
        !str_equal(hidden->stored->name, hidden->name) && schema_index(&c->table->schema, hidden->name);
    if (deletes && has_original)
        return FAIL(
            error,
            "tepid: index %.*s is stored twice, unsharded and as %.*s; delete the one you mean at the "
            "endpoint itself",
            STR_ARG(hidden->name), STR_ARG(hidden->stored->name));
    const struct index_layout *recorded = layout_index(&c->record.layout, hidden->name);
    if (deletes && recorded && !record_is_resharding(&c->record))
        record_unfilled(c, recorded);
    if (hidden->readable || !has_original)
        splice_string(edits, name, hidden->stored->name);
    return true;
}

static bool plan(struct change *c, struct splice *edits, struct error *error)
{
    struct json updates = json_get(c->call->request, "GlobalSecondaryIndexUpdates"), *created = NULL;
    size_t count = 0;
    if (json_count(updates) > MAX_INDEX_UPDATES)
        return FAIL(error, INVALID_PARAMETER "too many GlobalSecondaryIndexUpdates");
    JSON_EACH (update, updates) {
        struct json creation = json_get(update, "Create");
        if (json_exists(creation))
            *ARENA_PUSH(edits->arena, created, count) = creation;
        if (!plan_creation(c, creation, error) ||
            !redirect(c, json_get(update, "Update"), false, edits, error) ||
            !redirect(c, json_get(update, "Delete"), true, edits, error))
            return false;
    }
    return translate_indexes(c->call, created, count, &c->table->schema, edits, error);
}

/* A raise ends within seconds, so it is waited for. An operator's reshard may take hours; the index then
 * shows as backfilling until the next one. */
static void after_reread(void *context, struct reply *reply)
{
    struct change *c = context;
    struct arena *arena = c->call->arena;
    bool is_ours = record_from_reply(arena, c->table->name, reply, &c->record) &&
                   str_equal(c->record.identity, c->table->schema.identity);
    if (is_ours && record_is_tuning(&c->record)) {
        job_pause(&c->call->job, REREAD_MS, reread, c);
        return;
    }
    c->added = NULL;
    c->changes_record = false;
    if (is_ours && c->record.state == STATE_READY &&
        plan(c, &(struct splice){.arena = arena}, &(struct error){0}))
        after_update(c, c->answer);
    else
        answer(c, NULL);
}

/* A reshard drops a sharded index from the layout only once the endpoint no longer needs its attribute. */
static const char *steps_to_unshard(const struct change *c)
{
    struct buf names = {.arena = c->call->arena};
    for (size_t i = 0; i < c->table->hidden_count; i++) {
        const struct hidden_index *hidden = &c->table->hidden[i];
        if (hidden->stored)
            buf_printf(&names, "%s%.*s", names.len ? ", " : "", STR_ARG(hidden->stored->name));
    }
    if (!names.len)
        return "First give it";
    return arena_printf(names.arena, "First delete its sharded indexes (%.*s). Then give it", STR_ARG(names))
        .data;
}

/* If the call would give a replica to a table that must have none, finishes it with a refusal and returns
 * true. */
static bool refuse_replica(const struct change *c)
{
    struct call *call = c->call;
    struct str name = c->table->name, message;
    if (!call->adds_replica)
        return false;
    if (str_is(name, LAYOUTS_TABLE))
        message = STR("tepid: " LAYOUTS_TABLE " cannot be a global table, as its records describe the tables "
                      "of one region");
    else if (layout_is_sharded(&c->record.layout) || layout_is_sharded(c->table->to))
        message = arena_printf(
            call->arena,
            "tepid: table %.*s is sharded, so it cannot be given a replica: the regions of a global table "
            "could place one item differently. %s `shards: 1` and no `keys`, `indexes`, `compress` or "
            "`offload_to` in the configuration, and run `tepid reshard --table %.*s -c FILE`",
            STR_ARG(name), steps_to_unshard(c), STR_ARG(name));
    else if (c->table->packs)
        message =
            arena_printf(call->arena,
                         "tepid: table %.*s packs values, so it cannot be given a replica: another region "
                         "would show their stored bytes. First take `compress` and `offload_to` out of the "
                         "configuration, and run `tepid reshard --table %.*s -c FILE`",
                         STR_ARG(name), STR_ARG(name));
    else
        return false;
    job_finish(&call->job, reply_fault(call->arena, FAULT_VALIDATION, message.data));
    return true;
}

static void send_update(void *context, struct reply *unused)
{
    struct change *c = context;
    struct error error;
    (void)unused;
    if (!c->replication.global) {
        call_send(c->call, c->body, after_update, c);
        return;
    }
    error_format(
        &error,
        "tepid: table %.*s is a global table, whose other regions would not keep up a sharded index; "
        "take index %.*s out of `indexes` in the configuration",
        STR_ARG(c->table->name), STR_ARG(c->added->name));
    call_refuse(c->call, &error);
}

void update_table_start(struct call *call)
{
    struct change *c = ARENA_NEW(call->arena, struct change);
    struct splice edits = {.arena = call->arena};
    struct error error;
    *c = (struct change){.call = call, .table = call->uses[0].table, .record = call->uses[0].table->record};
    c->record.identity = c->table->schema.identity;
    if (use_is_foreign(&call->uses[0])) {
        call_send(call, call->body, job_finish_with, &call->job);
    } else if (!check_packed_attributes(call, &error) || !plan(c, &edits, &error)) {
        call_refuse(call, &error);
    } else if (!refuse_replica(c)) {
        c->body = splice_apply(&edits, call->body);
        if (c->added)
            replication_ask_global(&call->job, c->table, &c->replication, send_update, c);
        else
            send_update(c, NULL);
    }
}

/* A read of one stored partition, or a Scan, is one call. The endpoint filters and projects it, unless that
 * would show it a stored key in place of a logical one. */
#include "shard/query/read.h"

#include "shard/query/locate.h"
#include "shard/query/merge.h"
#include "shard/query/page.h"
#include "shard/rewrite/probe.h"
#include "shard/rewrite/restore.h"

/* A page that tepid filters and projects itself, a few items at a time. */
struct filtered_page {
    const struct read_request *request;
    struct json body, items;
    struct json next, last; /* the item to add to the page, and the one before it */
    struct page page;
};

/* Fills in reply->json. False if the reply is no page, and the job is then finished. */
static bool index_page(struct call *call, struct reply *reply)
{
    if (reply->status != 200) {
        job_finish(&call->job, restore_error(call, reply));
        return false;
    }
    reply->json = page_parse(call->arena, reply->body, false);
    if (!json_exists(reply->json))
        job_finish(&call->job, reply_fault(call->arena, FAULT_INTERNAL,
                                           "tepid: the endpoint's reply is not a JSON object"));
    return json_exists(reply->json);
}

/* An index may lag behind a reshard, so strays are looked for only in a Scan of the table itself. */
static void note_strays(const struct read_request *request, struct json body)
{
    struct call *call = request->call;
    struct json items = json_get(body, "Items");
    if (call->operation != OP_SCAN || request->view.index)
        return;
    JSON_EACH (item, items)
        strays_note(&call->strays, call->arena, request->view.table, item);
}

static void restore_page(void *context, struct reply *reply)
{
    const struct read_request *request = context;
    if (!index_page(request->call, reply))
        return;
    note_strays(request, reply->json);
    job_finish(&request->call->job, restore_reply(request->call, reply));
}

static void evaluate_items(void *context, struct reply *unused)
{
    struct filtered_page *filtered = context;
    struct call *call = filtered->request->call;
    struct arena *scratch = arena_new();
    (void)unused;
    while (json_exists(filtered->next) && page_add(&filtered->page, scratch, filtered->next)) {
        filtered->last = filtered->next;
        filtered->next = json_next(filtered->items, filtered->next);
        arena_reset(scratch);
    }
    arena_free(scratch);
    bool has_more = json_exists(filtered->next);
    if (has_more && !(json_exists(filtered->last) && page_is_late(&filtered->page))) {
        page_pause(&filtered->page, evaluate_items, filtered);
        return;
    }
    struct json end = has_more ? filtered->last : json_get(filtered->body, "LastEvaluatedKey");
    job_finish(&call->job,
               page_close(&filtered->page, view_cursor(call->arena, &filtered->request->view, end)));
}

static void evaluate_page(void *context, struct reply *reply)
{
    const struct read_request *request = context;
    if (!index_page(request->call, reply))
        return;
    note_strays(request, reply->json);
    struct filtered_page *filtered = ARENA_NEW(request->call->arena, struct filtered_page);
    *filtered = (struct filtered_page){request, reply->json, .items = json_get(reply->json, "Items")};
    filtered->next = json_at(filtered->items, 0);
    page_open(&filtered->page, request);
    page_charge(&filtered->page, filtered->body, reply->request_id);
    evaluate_items(filtered, NULL);
}

static void read_once(struct read_request *request)
{
    struct call *call = request->call;
    const struct table *table = request->view.table;
    const struct cursor *cursor = &request->cursor;
    struct splice edits = {.arena = call->arena};
    bool evaluates =
        request->view.hidden ||
        (table->sharded && condition_mentions(request->filter, table->schema.keys.partition.name));
    if (json_exists(cursor->json))
        splice_replace(&edits, json_source(cursor->json),
                       cursor_stored(call->arena, &request->view, cursor, cursor->shard));
    if (evaluates)
        read_request_ask_whole(request, request->keys_text, &edits);
    call_send(call, splice_apply(&edits, call->body), evaluates ? evaluate_page : restore_page, request);
}

/* A table that is configured for sharding but still served unsharded may get a Query by date prefix, or one
 * on an index that is still being filled. Those get tepid's own refusal; all else is passed on. */
static void read_plain(struct call *call)
{
    const struct table *table = call->uses[0].table;
    struct read_request request;
    struct groups groups;
    struct error error;
    const struct index_schema *index =
        schema_index(&table->schema, json_text(call->arena, json_get(call->request, "IndexName")));
    bool awaits_layout = call->desired.layout && !layout_is_plain(call->desired.layout) &&
                         json_exists(table->schema.description);
    bool inspect = awaits_layout && !(index && index->keys.multi_attribute);
    if (inspect && (!read_request_parse(call, &request, &error) ||
                    (request.keys && !groups_plan(&request, &groups, &error))))
        call_refuse(call, &error);
    else
        call_send(call, call->body, job_finish_with, &call->job);
}

static void read_managed(struct read_request *request)
{
    struct groups *groups = ARENA_NEW(request->call->arena, struct groups);
    struct error error = {0};
    bool may_merge = request->keys && (request->view.from || request->view.inverted);
    if (may_merge && !groups_plan(request, groups, &error))
        call_refuse(request->call, &error);
    else if (may_merge && !groups->as_written)
        merge_start(request, groups);
    else
        read_once(request);
}

void read_start(struct call *call)
{
    if (call->uses[0].table->plain) {
        read_plain(call);
        return;
    }
    struct read_request *request = ARENA_NEW(call->arena, struct read_request);
    struct error error;
    if (read_request_parse(call, request, &error))
        cursor_locate(request, read_managed);
    else
        call_refuse(call, &error);
}

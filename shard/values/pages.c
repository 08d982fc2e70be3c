/* Query and Scan. Whole items are gathered until they would make a megabyte unpacked. The values that the
 * filter looks at are unpacked first, and then those that the projection needs of the items that pass. */
#include <sys/param.h>

#include "base/json_write.h"
#include "shard/api/capacity.h"
#include "shard/api/reply_items.h"
#include "shard/expr/evaluate.h"
#include "shard/item/units.h"
#include "shard/query/request.h"
#include "shard/rewrite/probe.h"
#include "shard/values/layer.h"

enum { COPY_COST = 1, PARSE_COST = 8 }; /* in nanoseconds a byte */

struct gathered_item {
    struct stored_item item;
    bool passes;
};

struct packed_page {
    struct call *call;
    layer_entry *below;
    struct read_request request;
    struct projection filtered; /* the packed attributes that the filter looks at */
    struct json whole_request;  /* for whole items, with no filter */

    struct unpacker unpacker;
    struct gathered_item *items;
    size_t count, unpacked_len;
    size_t asked, received; /* in the last read */
    bool is_cut;            /* it gave more than the page takes */
    struct str cursor;
    struct capacity_sum capacity;
    struct reply last_reply;
};

/* Filtering and projecting */

static void filter_items(void *context)
{
    struct packed_page *p = context;
    struct arena *scratch = arena_new();
    struct datum_pool constants = {.arena = arena_new()};
    struct filter *filter = filter_new(&constants, p->request.filter);
    for (size_t i = 0, work = 0; i < p->count; i++, arena_reset(scratch)) {
        struct datum_pool pool = {.arena = scratch};
        struct value item = {TYPE_M, unpacker_item(&p->unpacker, p->items[i].item, scratch)};
        p->items[i].passes = filter_run(filter, datum_of(&pool, item), SIZE_MAX, &work) == FILTER_HOLDS;
    }
    arena_free(constants.arena);
    arena_free(scratch);
}

static void write_item(const struct packed_page *p, struct stored_item item, struct arena *scratch,
                       struct buf *out)
{
    struct splice edits = {.arena = scratch};
    if (p->request.projection.count) {
        projection_write(&p->request.projection, unpacker_item(&p->unpacker, item, scratch), out);
        return;
    }
    unpacker_splice(&p->unpacker, item, &edits);
    json_write(out, STR("")); /* a comma, if one is due */
    splice_write(&edits, item.source, out);
}

static size_t passing_len(const struct packed_page *p)
{
    size_t len = 0;
    for (size_t i = 0; !p->request.count_only && i < p->count; i++)
        len += p->items[i].passes ? unpacker_item_len(&p->unpacker, p->items[i].item, true) + 1 : 0;
    return len;
}

static void write_body(void *context)
{
    enum { ROOM_FOR_THE_REST = 4096 };
    struct packed_page *p = context;
    struct arena *scratch = arena_new();
    struct buf body = {.arena = p->unpacker.arena};
    bool count_only = p->request.count_only;
    size_t passed = 0;
    buf_reserve(&body, (p->request.projection.count ? 0 : passing_len(p)) + ROOM_FOR_THE_REST);
    buf_add(&body, count_only ? STR("{") : STR("{\"Items\":["));
    for (size_t i = 0; i < p->count; i++, arena_reset(scratch)) {
        passed += p->items[i].passes;
        if (p->items[i].passes && !count_only)
            write_item(p, p->items[i].item, scratch, &body);
    }
    arena_free(scratch);
    buf_printf(&body, "%s\"Count\":%zu,\"ScannedCount\":%zu", count_only ? "" : "],", passed, p->count);
    json_write_member(&body, "LastEvaluatedKey", p->cursor);
    json_write_member(&body, "ConsumedCapacity", capacity_sum_source(&p->capacity, false));
    buf_add_char(&body, '}');
    p->last_reply = reply_with_written_body(&p->last_reply, body);
}

/* What it takes to parse the items that pass, one at a time. */
static struct computation parsing(const struct packed_page *p, void (*work)(void *context))
{
    struct computation computation = {work, 0, 0};
    for (size_t i = 0; i < p->count; i++) {
        size_t memory = p->items[i].passes ? unpacker_item_memory(&p->unpacker, p->items[i].item) : 0;
        computation.cost += PARSE_COST * unpacker_item_len(&p->unpacker, p->items[i].item, true);
        computation.memory = MAX(computation.memory, memory);
    }
    return computation;
}

static void finish(void *context, struct reply *failure)
{
    struct packed_page *p = context;
    job_finish(&p->call->job,
               failure ? *failure : reply_move(p->call->arena, p->unpacker.arena, p->last_reply));
    arena_reset(p->unpacker.arena);
}

static void project(void *context, struct reply *failure)
{
    struct packed_page *p = context;
    size_t len = passing_len(p);
    struct computation writing = p->request.projection.count
                                     ? parsing(p, write_body)
                                     : (struct computation){write_body, COPY_COST * len, 0};
    writing.memory += len;
    if (failure)
        finish(p, failure);
    else
        job_compute(&p->call->job, writing, finish, p);
}

static void unpack_projected(void *context, struct reply *failure)
{
    struct packed_page *p = context;
    for (size_t i = 0; !p->request.count_only && i < p->count; i++) {
        if (p->items[i].passes)
            unpacker_want(&p->unpacker, p->items[i].item, &p->request.projection);
    }
    if (failure)
        finish(p, failure);
    else
        unpacker_run(&p->unpacker, project, p);
}

static bool count_path(const struct path *path, void *count)
{
    (void)path;
    ++*(size_t *)count;
    return false;
}

static void filter(void *context, struct reply *failure)
{
    struct packed_page *p = context;
    size_t paths = 0;
    condition_find(p->request.filter, count_path, &paths);
    struct computation filtering = parsing(p, filter_items);
    filtering.cost += filtering.cost / PARSE_COST * paths;
    if (failure || !p->request.filter)
        unpack_projected(p, failure);
    else
        job_compute(&p->call->job, filtering, unpack_projected, p);
}

/* Gathering */

static struct str cursor_of(const struct packed_page *p, struct str item)
{
    const struct view *view = &p->request.view;
    struct projection keys = {0};
    struct buf out = {.arena = p->unpacker.arena};
    for (size_t i = 0; i < view->cursor_count; i++)
        projection_add(out.arena, &keys, view->cursor[i].name);
    projection_write(&keys, json_parse_shallow(out.arena, item, 2, &(struct error){0}), &out);
    return buf_str(&out);
}

/* Like DynamoDB's, a page ends with the item that fills it. */
static void gather(void *context, const struct reply_item *found)
{
    struct packed_page *p = context;
    p->received++;
    p->is_cut |= p->unpacked_len >= PAGE_BYTES;
    if (p->is_cut) { /* it was paid for all the same; most of its text is base64 */
        p->call->packing.read.stored += json_source(found->item).len / 4 * 3;
        return;
    }
    struct stored_item item = unpacker_add(&p->unpacker, p->request.view.table->packings, found->item);
    if (p->filtered.count)
        unpacker_want(&p->unpacker, item, &p->filtered);
    *ARENA_PUSH(p->unpacker.arena, p->items, p->count) = (struct gathered_item){item, true};
    p->unpacked_len += unpacker_item_len(&p->unpacker, item, false);
    unpacker_add_size(&p->unpacker, item, &p->call->packing.read);
}

static job_continuation after_read;

/* A megabyte of stored items may fill many pages, and all of it would be paid for each time. So it asks for
 * as many as would fill this page if they were like the last that were seen. */
static void read_more(struct packed_page *p)
{
    const size_t *typical = p->call->uses[0].typical_item_len;
    size_t item_len = p->count ? p->unpacked_len / p->count : typical ? *typical : 0;
    size_t filling = item_len ? (PAGE_BYTES - p->unpacked_len) / item_len : SIZE_MAX / 2;
    struct splice edits = {.arena = p->call->arena};
    p->asked = MIN(filling + filling / 8 + 2, p->request.limit - p->count);
    p->received = 0;
    if (p->asked <= INT32_MAX && p->asked != p->request.limit)
        splice_set_member(&edits, p->whole_request, STR("Limit"), arena_printf(edits.arena, "%zu", p->asked));
    if (p->cursor.data)
        splice_set_member(&edits, p->whole_request, STR("ExclusiveStartKey"), p->cursor);
    call_child(p->call, p->call->operation, splice_apply(&edits, json_source(p->whole_request)), p->below,
               after_read, p);
}

static void after_read(void *context, struct reply *reply)
{
    struct packed_page *p = context;
    struct call *call = p->call;
    struct json body = reply->status == 200 ? reply_outline(call->arena, reply) : JSON_NONE;
    if (!json_exists(body)) {
        finish(p, reply);
        return;
    }
    p->last_reply = *reply;
    capacity_sum_add(&p->capacity, body);
    call_visit_outlines(call, body, ROLE_READ, gather, p);
    p->cursor = p->is_cut ? cursor_of(p, p->items[p->count - 1].item.source)
                          : json_source(json_get(body, "LastEvaluatedKey"));
    if (p->count && call->uses[0].typical_item_len)
        *call->uses[0].typical_item_len = p->unpacked_len / p->count;
    if (p->cursor.data && p->received == p->asked && p->count < p->request.limit &&
        p->unpacked_len < PAGE_BYTES)
        read_more(p);
    else
        unpacker_run(&p->unpacker, filter, p);
}

static bool returns_packed(const struct read_request *request)
{
    const struct view *view = &request->view;
    bool is_local = !view->index || view->index->local; /* and so can give any attribute of the table */
    for (const struct packing *const *packing = view->table->packings; !request->count_only && *packing;
         packing++) {
        for (size_t i = 0; i < (*packing)->count; i++) {
            struct str attribute = (*packing)->attributes[i];
            if (projection_reaches(&request->projection, attribute) &&
                (is_local || view_projects(view, attribute)))
                return true;
        }
    }
    return false;
}

bool packed_page_start(struct call *call, layer_entry *below)
{
    struct packed_page *p = ARENA_NEW(call->arena, struct packed_page);
    struct splice edits = {.arena = call->arena};
    struct error error;
    if (!read_request_parse(call, &p->request, &error)) {
        call_refuse(call, &error);
        return true;
    }
    condition_add_packed(call->arena, p->request.view.table, p->request.filter, &p->filtered);
    if (!p->filtered.count && !returns_packed(&p->request))
        return false;
    read_request_ask_whole_logical(&p->request, &edits);
    p->whole_request = json_parse_shallow(call->arena, splice_apply(&edits, call->body), 1, &error);
    p->call = call;
    p->below = below;
    p->unpacker = (struct unpacker){&call->job, .arena = arena_child(call->arena)};
    p->capacity.arena = p->unpacker.arena;
    read_more(p);
    return true;
}

#include "shard/rewrite/restore.h"

#include "shard/api/reply_items.h"
#include "shard/rewrite/reply_move.h"
#include "shard/table/placement.h"

enum { COST_PER_BYTE = 8 }; /* in nanoseconds, to restore a reply of small values */

static void restore_key(const struct table *table, struct json item, struct splice *edits)
{
    struct json key = value_of(json_member(item, table->schema.keys.partition.name)).content;
    struct str stored = json_text(edits->arena, key), logical = logical_key(table, stored, NULL);
    if (logical.len == stored.len)
        return;
    if (stored.data == json_source(key).data + 1) /* written without escapes, so the suffix can just be cut */
        splice_replace(edits, str_slice(stored, logical.len, stored.len), STR(""));
    else
        splice_string(edits, key, logical);
}

size_t restore_item(const struct table *table, struct json item, struct splice *edits)
{
    size_t hidden = 0;
    if (table->sharded)
        restore_key(table, item, edits);
    if (table->plain)
        return 0;
    /* On any other table, marks of moves are hidden even if the record does not mention them, because a copy
     * of a table has the marked items without the original's record. */
    JSON_EACH_MEMBER (name, item) {
        struct str text = json_text(edits->arena, name);
        if (table->hidden_count ? str_has_prefix(text, STR(HIDDEN_PREFIX)) : str_is(text, MOVE_MARK)) {
            splice_remove(edits, name);
            hidden++;
        }
    }
    return hidden;
}

static bool is_name_char(char c)
{
    return is_word_char(c) || c == '-';
}

/* The app's name for what `text` starts with, and that name's stored length. Absent for anything else. */
static struct str logical_name(const struct table *table, struct str text, bool is_index, size_t *len)
{
    struct str logical = STR_NONE;
    *len = 0;
    for (size_t i = 0; i < table->hidden_count; i++) {
        const struct hidden_index *index = &table->hidden[i];
        struct str stored = is_index && index->stored ? index->stored->name : index->attribute;
        if (stored.len > *len && str_has_prefix(text, stored) &&
            (text.len == stored.len || !is_name_char(text.data[stored.len]))) {
            logical = is_index ? index->name : index->key;
            *len = stored.len;
        }
    }
    return logical;
}

static struct str restore_names(struct arena *arena, const struct table *table, struct str message)
{
    struct splice edits = {.arena = arena};
    for (size_t at = 0; table->hidden_count && at < message.len; at++) {
        struct str before = str_slice(message, 0, at);
        if (at > 0 && is_name_char(message.data[at - 1]))
            continue;
        bool is_index = str_has_suffix(before, STR("index ")) || str_has_suffix(before, STR("index: ")) ||
                        str_has_suffix(before, STR("IndexName: "));
        size_t len;
        struct str logical = logical_name(table, str_slice(message, at, message.len), is_index, &len);
        if (logical.data) {
            splice_replace(&edits, str_slice(message, at, at + len), logical);
            at += len - 1;
        }
    }
    return splice_apply(&edits, message);
}

static void restore_message(const struct call *call, struct json message, struct splice *edits)
{
    struct str stored = json_text(call->arena, message), logical = stored;
    for (size_t i = 0; i < call->use_count; i++)
        logical = restore_names(call->arena, call->uses[i].table, logical);
    if (!str_equal(logical, stored))
        splice_string(edits, message, logical);
}

struct reply restore_error(const struct call *call, struct reply *reply)
{
    if (!reply_is(call->arena, reply, "ValidationException") &&
        !reply_is(call->arena, reply, "TransactionCanceledException"))
        return *reply;
    struct splice edits = {.arena = call->arena};
    struct json reasons = json_get(reply->json, "CancellationReasons");
    restore_message(call, reply_message_json(call->arena, reply), &edits);
    JSON_EACH (reason, reasons)
        restore_message(call, json_get(reason, "Message"), &edits);
    return reply_edit(reply, &edits);
}

struct restoration {
    const struct reply *reply;
    struct splice edits;
};

/* An update that returns only tepid's attributes would have returned no Attributes at all. */
static void restore_found(void *context, const struct reply_item *found)
{
    struct restoration *r = context;
    if (!found->use)
        return;
    size_t hidden = restore_item(found->use->table, found->item, &r->edits);
    if (found->role == ROLE_ATTRIBUTES && hidden && hidden == json_count(found->item))
        splice_remove_member(&r->edits, r->reply->json, STR("Attributes"));
}

struct reply restore_reply(const struct call *call, struct reply *reply)
{
    struct restoration r = {reply, {.arena = call->arena}};
    call_visit_outlines(call, reply->json, ROLE_ANY, restore_found, &r);
    struct reply restored = reply_edit(reply, &r.edits);
    return restore_error(call, &restored);
}

struct sliced_restoration {
    struct restoration restoration; /* first */
    struct call *call;
    /* Reserves memory for the edited copy, which other requests could take during the pauses. */
    struct buf room;
};

static void after_slices(void *context, struct reply *reply)
{
    struct sliced_restoration *s = context;
    buf_release(&s->room);
    if (json_exists(call_reply_json(s->call, reply)))
        job_finish(&s->call->job, reply_edit(reply, &s->restoration.edits));
}

void restore_in_slices(struct call *call, struct reply *reply)
{
    struct sliced_restoration *s = ARENA_NEW(call->arena, struct sliced_restoration);
    *s = (struct sliced_restoration){{reply, {.arena = call->arena}}, call, {.arena = call->arena}};
    buf_reserve(&s->room, reply->body.len);
    call_visit_in_slices(call, reply, ROLE_ANY, restore_found, after_slices, s);
}

bool is_large_write_reply(const struct call *call, const struct reply *reply)
{
    return reply->body.len > REPLY_SLICE_LEN && call->effect == EFFECT_WRITE &&
           !call_has_shape(call, SHAPE_ITEM) && says_whether_written(reply);
}

struct threaded_restoration {
    struct call *call;
    struct call copy; /* of the call, with an arena for the worker */
    struct reply reply;
    struct buf room; /* as in struct sliced_restoration */
    job_continuation *then;
    void *context;
};

static void index_only(void *context)
{
    struct threaded_restoration *t = context;
    reply_outline(t->copy.arena, &t->reply);
}

static void restore_and_index(void *context)
{
    struct threaded_restoration *t = context;
    bool is_json = json_exists(reply_outline(t->copy.arena, &t->reply));
    buf_release(&t->room);
    if (!is_json)
        return;
    t->reply = restore_reply(&t->copy, &t->reply);
    reply_outline(t->copy.arena, &t->reply);
}

static void after_thread(void *context, struct reply *unused)
{
    struct threaded_restoration *t = context;
    (void)unused; /* its memory was taken beforehand, so it cannot fail */
    t->reply = reply_move(t->call->arena, t->copy.arena, t->reply);
    t->then(t->context, &t->reply);
}

void restore_on_thread(struct call *call, const struct reply *reply, job_continuation *then, void *context)
{
    struct threaded_restoration *t = ARENA_NEW(call->arena, struct threaded_restoration);
    struct arena *arena = arena_child(call->arena);
    *t = (struct threaded_restoration){call, *call,  reply_move(arena, call->arena, *reply), {.arena = arena},
                                       then, context};
    t->copy.arena = arena;
    bool is_plain = call_tables_are_plain(call);
    if (!is_plain)
        buf_reserve(&t->room, reply->body.len);
    call->job.has_written = reply->status == 200;
    struct computation work = {is_plain ? index_only : restore_and_index, COST_PER_BYTE * reply->body.len, 0};
    job_compute(&call->job, work, after_thread, t);
}

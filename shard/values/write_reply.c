/* Unpacks the items in the reply to a write: returned values, items that failed a condition, and unprocessed
 * puts. */
#include "shard/api/reply_items.h"
#include "shard/values/layer.h"

enum { COPY_COST = 1 }; /* in nanoseconds a byte */

struct write_reply {
    struct call *call;
    struct reply reply;
    struct known_values known;
    struct unpacker unpacker;
    size_t len;
};

static void note_item(void *context, const struct reply_item *found)
{
    struct write_reply *r = context;
    const struct projection *logical = r->known.logical;
    if (!found->use)
        return;
    struct stored_item item = unpacker_add(&r->unpacker, found->use->table->packings, found->item);
    for (size_t i = item.first; i < item.first + item.count; i++) {
        struct packed_slot *slot = &r->unpacker.slots[i];
        slot->wanted = !logical || !logical->count || !projection_reaches(logical, slot->attribute);
    }
    if (r->call->job.has_written)
        unpacker_add_size(&r->unpacker, item, &r->call->packing.read);
    r->len += unpacker_item_len(&r->unpacker, item, true);
}

static void use_known(struct unpacker *unpacker, struct known_values known)
{
    for (size_t i = 0; known.packer && i < known.packer->count; i++) {
        const struct value_to_pack *value = &known.packer->values[i];
        if (value->stored.data)
            unpacker_know(unpacker, packed_source_base64(value->stored), value->text);
    }
    for (size_t i = 0; known.unpacker && i < known.unpacker->count; i++)
        unpacker_know(unpacker, known.unpacker->slots[i].packed.base64, known.unpacker->slots[i].text);
}

static void write_body(void *context)
{
    struct write_reply *r = context;
    struct splice edits = {.arena = r->unpacker.arena};
    unpacker_splice(&r->unpacker, (struct stored_item){.count = r->unpacker.count}, &edits);
    r->reply = reply_with_written_body(&r->reply, splice_copy(&edits, r->reply.body));
    /* The statistics read every error and every batch's reply, and would otherwise index it on the loop. */
    if (r->reply.status != 200 || call_has_shape(r->call, SHAPE_BATCH))
        reply_outline(r->unpacker.arena, &r->reply);
}

/* The error for a write that was made, but whose reply cannot be unpacked. SDKs repeat a write after a 500,
 * so a failure that would recur gets a 422: a 400 would tell the layers above that nothing was written. A
 * batch gets a 500 all the same, since it is safe to repeat and may have left items unprocessed. */
static struct reply lost_reply(struct call *call, struct reply *failure)
{
    enum { UNPROCESSABLE = 422 };
    bool may_recur = call_has_shape(call, SHAPE_ITEM) && (failure->status == 400 || failure->did_not_fit);
    struct str message = arena_printf(call->arena, "tepid: the write was made, but its reply is lost. %.*s",
                                      STR_ARG(reply_message(call->arena, failure)));
    struct reply reply =
        reply_fault(call->arena, may_recur ? FAULT_VALIDATION : FAULT_INTERNAL, message.data);
    reply.status = may_recur ? UNPROCESSABLE : reply.status;
    return reply;
}

static void finish(void *context, struct reply *failure)
{
    struct write_reply *r = context;
    struct call *call = r->call;
    if (failure)
        job_finish(&call->job, call->job.has_written ? lost_reply(call, failure) : *failure);
    else
        job_finish(&call->job, reply_move(call->arena, r->unpacker.arena, r->reply));
    arena_reset(r->unpacker.arena);
}

static void after_unpacking(void *context, struct reply *failure)
{
    struct write_reply *r = context;
    if (failure)
        finish(r, failure);
    else
        job_compute(&r->call->job, (struct computation){write_body, COPY_COST * r->len, r->len}, finish, r);
}

static void after_noting(void *context, struct reply *reply)
{
    struct write_reply *r = context;
    if (r->unpacker.count == 0) {
        job_finish(&r->call->job, *reply);
        return;
    }
    /* The index is freed before waiting for room to unpack. A write that has landed cannot be cancelled to
     * free its memory, so many of them could otherwise fill the budget and wait for each other. */
    json_release(r->call->arena, reply->json);
    reply->json = JSON_NONE;
    use_known(&r->unpacker, r->known);
    unpacker_run(&r->unpacker, after_unpacking, r);
}

void finish_packed_write(struct call *call, struct reply *reply, struct known_values known)
{
    if (!says_whether_written(reply)) {
        job_finish(&call->job, *reply);
        return;
    }
    struct write_reply *r = ARENA_NEW(call->arena, struct write_reply);
    *r = (struct write_reply){call, *reply, known,
                              .unpacker = {&call->job, .arena = arena_child(call->arena)}};
    call->job.has_written = reply->status == 200;
    call_visit_in_slices(call, &r->reply, ROLE_ATTRIBUTES | ROLE_FAILED_CONDITION | ROLE_UNPROCESSED,
                         note_item, after_noting, r);
}

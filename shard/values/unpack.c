#include "shard/values/unpack.h"

#include <sys/param.h>

#include "shard/item/value.h"
#include "shard/s3/call.h"

enum {
    COST_PER_BYTE = 4, /* in nanoseconds, to inflate */
    MAX_INDEX_PER_BYTE = 8,
};

static bool any_lists(const struct packing *const *packings, struct str attribute)
{
    while (*packings && !packing_lists(*packings, attribute))
        packings++;
    return *packings != NULL;
}

struct stored_item unpacker_add(struct unpacker *u, const struct packing *const *packings, struct json item)
{
    struct stored_item added = {json_source(item), u->count, 0};
    JSON_EACH_MEMBER (name, item) {
        struct str attribute = json_text(u->arena, name);
        struct json tagged = json_value_of(name);
        if (!any_lists(packings, attribute) || !value_is_marked(u->arena, tagged))
            continue;
        struct packed_slot *slot = ARENA_PUSH(u->arena, u->slots, u->count);
        *slot = (struct packed_slot){u, packings, attribute, .source = json_source(tagged)};
        if (!packed_read(u->arena, tagged, &slot->packed, &u->error))
            slot->damage = arena_copy(u->arena, str_of(u->error.message)).data;
        added.count++;
    }
    return added;
}

void unpacker_want(struct unpacker *u, struct stored_item item, const struct projection *projection)
{
    for (size_t i = item.first; i < item.first + item.count; i++)
        u->slots[i].wanted |= !projection || projection_reaches(projection, u->slots[i].attribute);
}

void unpacker_know(struct unpacker *u, struct str stored_base64, struct str text)
{
    for (size_t i = 0; text.data && i < u->count; i++) {
        if (u->slots[i].wanted && str_equal(u->slots[i].packed.base64, stored_base64))
            u->slots[i].text = text;
    }
}

size_t unpacker_item_len(const struct unpacker *u, struct stored_item item, bool only_wanted)
{
    size_t len = item.source.len;
    for (size_t i = item.first; i < item.first + item.count; i++) {
        if (u->slots[i].wanted || !only_wanted)
            len = len - u->slots[i].source.len + u->slots[i].packed.unpacked_len;
    }
    return len;
}

/* An item counts as its text, less what base64 adds. Parsing it for its exact size would hold up the loop. */
void unpacker_add_size(const struct unpacker *u, struct stored_item item, struct packed_size *sum)
{
    sum->stored += item.source.len;
    for (size_t i = item.first; i < item.first + item.count; i++) {
        const struct packed *packed = &u->slots[i].packed;
        sum->stored -= packed->base64.len / 4;
        sum->saved += packed->unpacked_len - MIN(packed->unpacked_len, packed->base64.len / 4 * 3);
    }
}

/* Its text, its index, and about as much again for what is worked out about its values. */
size_t unpacker_item_memory(const struct unpacker *u, struct stored_item item)
{
    size_t index_size = MAX_INDEX_PER_BYTE * item.source.len;
    for (size_t i = item.first; i < item.first + item.count; i++)
        index_size += u->slots[i].index_size;
    return unpacker_item_len(u, item, true) + 2 * index_size;
}

void unpacker_splice(const struct unpacker *u, struct stored_item item, struct splice *edits)
{
    for (size_t i = item.first; i < item.first + item.count; i++) {
        if (u->slots[i].text.data)
            splice_replace(edits, u->slots[i].source, u->slots[i].text);
    }
}

struct json unpacker_item(const struct unpacker *u, struct stored_item item, struct arena *scratch)
{
    struct splice edits = {.arena = scratch};
    unpacker_splice(u, item, &edits);
    return json_parse(scratch, splice_apply(&edits, item.source), &(struct error){0});
}

static bool is_due(const struct packed_slot *slot)
{
    return slot->wanted && !slot->text.data;
}

static struct reply *failure_of(struct unpacker *u, enum fault fault, struct str message)
{
    struct reply *failure = ARENA_NEW(u->job->arena, struct reply);
    *failure = reply_fault(u->job->arena, fault, message.data);
    return failure;
}

static struct reply *damage_of(const struct packed_slot *slot)
{
    struct unpacker *u = slot->unpacker;
    u->is_damaged = true;
    u->job->damage = arena_printf(u->job->arena, "tepid cannot unpack a stored value of %.*s: %s",
                                  STR_BRIEF(slot->attribute), slot->damage)
                         .data;
    return failure_of(u, FAULT_VALIDATION, str_of(u->job->damage));
}

/* Inflating */

static struct str object_url(struct arena *arena, const struct packed_slot *slot, size_t packing)
{
    return s3_location_url(arena, object_location(arena, slot->packings[packing]->offload_to,
                                                  str_of(slot->packed.pointer.name)));
}

static const char *alteration(const struct packed_slot *slot)
{
    struct arena *arena = slot->unpacker->arena;
    return arena_printf(arena, "its object %s has been altered",
                        object_url(arena, slot, slot->packings_tried - 1).data)
        .data;
}

static bool is_unaltered(const struct packed_slot *slot)
{
    unsigned char digest[SHA256_SIZE];
    sha256(&slot->object->body, 1, digest);
    return memcmp(digest, slot->packed.pointer.sha256, sizeof digest) == 0;
}

static void inflate_slot(struct packed_slot *slot, struct arena *scratch)
{
    struct error error = {"it is not base64"};
    struct str payload = slot->object ? slot->object->body : base64_decode(scratch, slot->packed.base64);
    if (payload.data && !slot->object)
        payload = str_slice(payload, PACKED_HEAD_LEN, payload.len);
    if (slot->object && !is_unaltered(slot)) {
        slot->damage = alteration(slot);
    } else if (payload.data && gunzip_payload(payload, slot->buffer, slot->packed.unpacked_len, &error)) {
        slot->text = (struct str){slot->buffer, slot->packed.unpacked_len};
        slot->index_size = json_index_size(slot->text);
    } else {
        slot->damage = arena_copy(slot->unpacker->arena, str_of(error.message)).data;
    }
}

static void inflate_all(void *context)
{
    struct unpacker *u = context;
    struct arena *scratch = arena_new();
    for (size_t i = 0; i < u->count; i++) {
        if (is_due(&u->slots[i]))
            inflate_slot(&u->slots[i], scratch);
        arena_reset(scratch);
    }
    arena_free(scratch);
}

static void conclude(void *context, struct reply *failure)
{
    struct unpacker *u = context;
    for (size_t i = 0; i < u->count; i++) {
        struct packed_slot *slot = &u->slots[i];
        if (slot->object)
            reply_release(u->job->arena, slot->object);
        slot->object = NULL;
        if (!failure && is_due(slot) && slot->damage)
            failure = damage_of(slot);
    }
    u->then(u->context, failure);
}

static size_t due_len(const struct unpacker *u)
{
    size_t len = 0;
    for (size_t i = 0; i < u->count; i++)
        len += is_due(&u->slots[i]) ? u->slots[i].packed.unpacked_len : 0;
    return len;
}

/* Fetching */

static void end_fetch(struct unpacker *u)
{
    if (--u->fetches_out > 0)
        return;
    bool has_failed = u->failure != NULL;
    for (size_t i = 0; i < u->count; i++)
        has_failed |= is_due(&u->slots[i]) && u->slots[i].damage;
    if (has_failed)
        conclude(u, u->failure);
    else
        job_compute(u->job, (struct computation){inflate_all, COST_PER_BYTE * due_len(u), 0}, conclude, u);
}

static job_continuation after_fetch;

/* False if there is no other prefix to look under. */
static bool fetch_from_next(struct packed_slot *slot)
{
    struct job *job = slot->unpacker->job;
    size_t next = slot->packings_tried;
    while (slot->packings[next] && !slot->packings[next]->offload_to.data)
        next++;
    if (!slot->packings[next])
        return false;
    struct s3_request get = {
        S3_GET,
        object_location(job->arena, slot->packings[next]->offload_to, str_of(slot->packed.pointer.name)),
        .max_size = slot->packed.pointer.size};
    slot->packings_tried = next + 1;
    s3_call(job, get, RETRY_PATIENTLY, after_fetch, slot);
    return true;
}

static void after_fetch(void *context, struct reply *reply)
{
    struct packed_slot *slot = context;
    struct unpacker *u = slot->unpacker;
    struct arena *arena = u->job->arena;
    bool is_missing = reply_is(arena, reply, S3_NO_SUCH_KEY);
    if (is_missing && fetch_from_next(slot))
        return;
    const char *url = reply->status == 200 ? NULL : object_url(arena, slot, slot->packings_tried - 1).data;
    if (!url)
        slot->object = reply;
    else if (is_missing)
        slot->damage = arena_printf(u->arena, "its object %s is missing", url).data;
    else if (reply_is(arena, reply, S3_TOO_LARGE))
        slot->damage = alteration(slot);
    else
        u->failure =
            failure_of(u, FAULT_UNAVAILABLE,
                       arena_printf(arena, "tepid could not fetch %s: %s", url, reply_explain(arena, reply)));
    end_fetch(u);
}

/* The texts' memory is taken at once, so that requests which come later wait for this one's to be freed. */
static void fetch_all(void *context, struct reply *failure)
{
    struct unpacker *u = context;
    u->failure = failure;
    u->fetches_out = 1; /* for the end_fetch() below, which goes on even if nothing is fetched */
    for (struct packed_slot *slot = u->slots; !failure && slot != END_OF(u->slots, u->count); slot++) {
        if (!is_due(slot) || slot->damage)
            continue;
        slot->buffer = arena_alloc(u->arena, slot->packed.unpacked_len);
        if (slot->packed.kind == PACKED_POINTER && fetch_from_next(slot))
            u->fetches_out++;
        else if (slot->packed.kind == PACKED_POINTER)
            slot->damage = "it is kept in S3, and the table's layout has no offload_to";
    }
    end_fetch(u);
}

/* It waits for room for the texts, and for the larger of the objects and the reply, since the objects are
 * freed before the reply is made. */
void unpacker_run(struct unpacker *u, job_continuation *then, void *context)
{
    size_t len = due_len(u), objects = 0;
    bool any_due = false;
    for (size_t i = 0; i < u->count; i++) {
        any_due |= is_due(&u->slots[i]);
        objects += is_due(&u->slots[i]) ? u->slots[i].packed.pointer.size : 0;
    }
    u->then = then;
    u->context = context;
    if (!any_due)
        then(context, NULL);
    else if (len > MAX_UNPACKED_LEN)
        then(context,
             failure_of(u, FAULT_VALIDATION,
                        STR("tepid: the values asked for take more than 32 MB together; ask for fewer "
                            "items or attributes at a time")));
    else
        job_compute(u->job, (struct computation){.memory = len + MAX(objects, len)}, fetch_all, u);
}

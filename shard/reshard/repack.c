#include "shard/reshard/repack.h"

#include "base/json_write.h"
#include "shard/item/datum.h"
#include "shard/item/units.h"
#include "shard/reshard/move.h"
#include "shard/reshard/objects.h"
#include "shard/reshard/sweep.h"
#include "shard/reshard/unchanged.h"
#include "shard/table/stored_read.h"
#include "shard/values/pack.h"
#include "shard/values/unpack.h"

enum {
    MOST_ATTEMPTS = 8,    /* at one item in one step */
    ITEM_OVERHEAD = 4096, /* about what work on an item holds, besides its values */
};

/* A value that may be stored in another form. */
struct candidate {
    struct str attribute;
    struct json present;
    const struct packed_slot *slot; /* NULL unless it is packed */
    struct str wanted;              /* as JSON; absent if it stays as it is */
};

/* One attempt at one item. The packer's values are the candidates', in the same order. */
struct repack {
    struct sweep_step *step;
    struct json item;
    unsigned attempts;
    bool leaves_documents;

    struct arena *arena; /* for the values, so that their memory is given back when the item is done */
    struct candidate *candidates;
    size_t count;
    struct unpacker unpacker;
    struct packer packer;
    struct repack_counts outcome;
};

void repack_counts_add(struct repack_counts *sum, const struct repack_counts *more)
{
    sum->items += more->items;
    sum->bytes_before += more->bytes_before;
    sum->bytes_after += more->bytes_after;
    sum->units_before += more->units_before;
    sum->units_after += more->units_after;
    sum->objects += more->objects;
    sum->object_bytes += more->object_bytes;
    sum->copies += more->copies;
    sum->copy_bytes += more->copy_bytes;
    sum->left += more->left;
}

/* `problem` may be NULL. */
static void end_item(struct repack *r, const char *problem)
{
    if (problem)
        sweep_note_problem(r->step, r->item, problem);
    arena_reset(r->arena);
    sweep_end_work(r->step);
}

static void end_with_outcome(struct repack *r)
{
    r->outcome.items = 1;
    r->outcome.units_before = (uint64_t)write_units((double)r->outcome.bytes_before);
    r->outcome.units_after = (uint64_t)write_units((double)r->outcome.bytes_after);
    repack_counts_add(&r->step->sweep->counts.repacked, &r->outcome);
    end_item(r, NULL);
}

/* A value that is refused would be refused again, so that is noted as a problem of the item. A 5xx may be
 * temporary, so it fails the step, which is then repeated. */
static void end_with_failure(struct repack *r, struct reply *failure)
{
    struct job *job = r->step->job;
    if (failure->status >= 500)
        job_finish(job, *failure);
    else
        end_item(r, arena_copy(job->arena, reply_message(job->arena, failure)).data);
}

static bool is_document(struct json tagged)
{
    return value_of(tagged).type == TYPE_M || value_of(tagged).type == TYPE_L;
}

/* Writing */

static void attempt(struct repack *r);

/* After a write has failed its condition: 0 if one of the compared values has changed. If none has, the
 * number of maps and lists among them, which some emulators never find equal. */
static size_t incomparable_documents(const struct repack *r, struct json fresh)
{
    size_t documents = 0;
    for (const struct candidate *c = r->candidates; c != END_OF(r->candidates, r->count); c++) {
        if (!c->wanted.data)
            continue;
        if (!value_equal(r->arena, value_of(c->present), value_of(json_member(fresh, c->attribute))))
            return 0;
        documents += is_document(c->present);
    }
    return documents;
}

/* The guarded write failed its condition. An app that changed one of the values has stored it in its new
 * form, but the others may still be in the old, so the item is tried again. */
static void after_reread(void *context, struct reply *reply)
{
    struct repack *r = context;
    struct job *job = r->step->job;
    struct json fresh = json_get(reply_json(job->arena, reply), "Item");
    if (reply->status != 200) {
        job_finish(job, *reply);
    } else if (r->attempts == MOST_ATTEMPTS) {
        job_finish(job,
                   reply_fault(job->arena, FAULT_UNAVAILABLE, "an item keeps changing as it is rewritten"));
    } else {
        size_t left = incomparable_documents(r, fresh);
        r->step->sweep->counts.repacked.left += left;
        r->step->read_units += read_units((double)item_size(r->arena, fresh), true);
        arena_reset(r->arena);
        *r = (struct repack){r->step, fresh, r->attempts, r->leaves_documents || left > 0, .arena = r->arena};
        attempt(r);
    }
}

static void after_write(void *context, enum move_outcome outcome, struct reply *reply)
{
    struct repack *r = context;
    struct job *job = r->step->job;
    if (outcome == MOVE_DONE)
        end_with_outcome(r);
    else if (outcome == MOVE_NEEDLESS)
        stored_get_start(job, r->step->sweep->wanted, r->item, STR_NONE, after_reread, r);
    else if (outcome == MOVE_REFUSED)
        end_item(r, refusal_problem(job->arena, reply));
    else
        job_finish(job, *reply);
}

/* `base` is the item or its key. Gives that with the values that change, in their present or wanted form. */
static struct json with_changes(const struct repack *r, struct json base, bool as_wanted)
{
    struct splice edits = {.arena = r->arena};
    for (const struct candidate *c = r->candidates; c != END_OF(r->candidates, r->count); c++) {
        if (c->wanted.data)
            splice_set_member(&edits, base, c->attribute, as_wanted ? c->wanted : json_source(c->present));
    }
    return json_parse(r->arena, splice_apply(&edits, json_source(base)), &(struct error){0});
}

/* The guard covers only the values that change, so an app's writes to other attributes do not fail it. */
static void write_changes(struct repack *r)
{
    struct job *job = r->step->job;
    const struct table *table = r->step->sweep->wanted;
    struct json key =
        json_parse(r->arena, key_source(r->arena, table, r->item, STR_NONE), &(struct error){0});
    move_write(
        job, "UpdateItem",
        update_if_unchanged(job->arena, table, with_changes(r, key, false), with_changes(r, key, true)),
        after_write, r);
}

/* Working out the new forms */

static size_t take_packed_forms(struct repack *r)
{
    size_t changes = 0;
    for (size_t i = 0; i < r->count; i++) {
        struct candidate *c = &r->candidates[i];
        const struct value_to_pack *v = &r->packer.values[i];
        c->wanted = v->stored.data || !c->slot ? v->stored : c->slot->text;
        changes += c->wanted.data != NULL;
        r->outcome.objects += v->object.data != NULL;
        r->outcome.object_bytes += v->object.len;
    }
    return changes;
}

static bool check_storable(struct repack *r, size_t changes, struct error *error)
{
    const struct sweep *sweep = r->step->sweep;
    struct json changed = with_changes(r, r->item, true);
    r->outcome.bytes_before = item_size(r->arena, r->item);
    r->outcome.bytes_after = item_size(r->arena, changed);
    if (changes > MOST_COMPARED)
        return FAIL(error, "over %d of its values would change at once; change `compress` in two steps",
                    MOST_COMPARED);
    if (r->outcome.bytes_after > MAX_ITEM_SIZE)
        return FAIL(error, "it would take %llu bytes, and an item has 400 KB; make it smaller, or delete it",
                    (unsigned long long)r->outcome.bytes_after);
    /* It must also have room for its new suffix and index keys. */
    return audit_item(r->arena, sweep->stored, sweep->wanted, changed, &(struct audit){0}, error);
}

static void after_packing(void *context, struct reply *failure)
{
    struct repack *r = context;
    struct sweep *sweep = r->step->sweep;
    struct error error;
    size_t changes = failure ? 0 : take_packed_forms(r);
    if (failure) {
        end_with_failure(r, failure);
    } else if (changes == 0 || !check_storable(r, changes, &error)) {
        end_item(r, changes ? error.message : NULL);
    } else {
        /* DynamoDB charges an update by the larger of the item's two sizes. */
        double units = write_units(fmax((double)r->outcome.bytes_before, (double)r->outcome.bytes_after));
        sweep->counts.write_units += units;
        if (sweep->repacking == REPACK_COUNT) {
            end_with_outcome(r);
            return;
        }
        r->step->write_units += units;
        write_changes(r);
    }
}

static void after_unpacking(void *context, struct reply *failure)
{
    struct repack *r = context;
    const struct sweep *sweep = r->step->sweep;
    if (failure) {
        end_with_failure(r, failure);
        return;
    }
    r->packer = (struct packer){r->step->job, r->arena, .uploads_nothing = sweep->repacking != REPACK_WRITE};
    for (const struct candidate *c = r->candidates; c != END_OF(r->candidates, r->count); c++) {
        struct json value = c->slot ? json_parse(r->arena, c->slot->text, &(struct error){0}) : c->present;
        if (value_is_marked(r->arena, value) && table_changes_packing_of(sweep->wanted, c->attribute)) {
            end_item(r, arena_printf(r->arena,
                                     "its %.*s is the app's own binary, but starts like a packed "
                                     "value; change it, or keep that attribute under compress",
                                     STR_BRIEF(c->attribute))
                            .data);
            return;
        }
        packer_add(&r->packer, sweep->wanted, c->attribute, value);
    }
    packer_run(&r->packer, after_packing, r);
}

/* Choosing the values */

static bool keeps_form(const struct packing *packing, const struct packed_slot *slot, struct json present,
                       struct arena *scratch)
{
    bool is_in_s3 = slot->packed.kind == PACKED_POINTER;
    size_t size =
        is_in_s3 ? PACKED_HEAD_LEN + slot->packed.pointer.size : value_size(scratch, value_of(present));
    return packing_lists(packing, slot->attribute) && is_in_s3 == packing_offloads(packing, size);
}

static void add_candidate(struct repack *r, struct str attribute, const struct packed_slot *slot)
{
    struct json present = json_member(r->item, attribute);
    *ARENA_PUSH(r->arena, r->candidates, r->count) = (struct candidate){attribute, present, .slot = slot};
    r->step->value_bytes += slot ? 0 : json_source(present).len;
}

static void take_packed(struct repack *r, struct packed_slot *slot)
{
    const struct sweep *sweep = r->step->sweep;
    bool changes =
        sweep->repacking != REPACK_VERIFY &&
        !keeps_form(&sweep->wanted->to->packing, slot, json_member(r->item, slot->attribute), r->arena);
    bool is_inline = slot->packed.kind != PACKED_POINTER;
    slot->wanted = changes || slot->damage || (is_inline && sweep->repacking != REPACK_WRITE);
    r->step->value_bytes += slot->wanted ? slot->packed.unpacked_len : 0;
    if (changes)
        add_candidate(r, slot->attribute, slot);
    else if (!slot->wanted && !is_inline)
        object_keep(r->step, r->item, &slot->packed.pointer);
}

static void take_unpacked(struct repack *r)
{
    const struct packing *packing = &r->step->sweep->wanted->to->packing;
    for (size_t i = 0; i < packing->count; i++) {
        struct json present = json_member(r->item, packing->attributes[i]);
        if (json_source(present).len > SMALL_VALUE && !value_is_marked(r->arena, present) &&
            !(r->leaves_documents && is_document(present)))
            add_candidate(r, packing->attributes[i], NULL);
    }
}

/* The problem with a value that looks packed though no proxy can have packed it, or NULL. That is so before
 * the pause, for an attribute that is only about to be listed under `compress`. */
static const char *foreign_mark(const struct repack *r, const struct packed_slot *slot)
{
    const struct table *stored = r->step->sweep->stored;
    if (table_lists_packed(stored, slot->attribute))
        return NULL;
    return arena_printf(r->arena,
                        "its %.*s looks packed already. If this is a copy of a table with `compress`, run "
                        "`tepid adopt --table %.*s -c FILE`; if it is the app's own binary, change it",
                        STR_BRIEF(slot->attribute), STR_ARG(stored->name))
        .data;
}

static void attempt(struct repack *r)
{
    const struct sweep *sweep = r->step->sweep;
    r->attempts++;
    r->unpacker = (struct unpacker){r->step->job, .arena = r->arena};
    unpacker_add(&r->unpacker, sweep->wanted->packings, r->item);
    for (size_t i = 0; i < r->unpacker.count; i++) {
        const char *problem = foreign_mark(r, &r->unpacker.slots[i]);
        if (problem) {
            end_item(r, problem);
            return;
        }
        take_packed(r, &r->unpacker.slots[i]);
    }
    if (sweep->repacking != REPACK_VERIFY)
        take_unpacked(r);
    unpacker_run(&r->unpacker, after_unpacking, r);
}

static bool may_need_work(struct arena *arena, const struct table *table, struct json item)
{
    JSON_EACH_MEMBER (name, item) {
        struct json tagged = json_value_of(name);
        if ((json_source(tagged).len > SMALL_VALUE || value_is_marked(arena, tagged)) &&
            table_lists_packed(table, json_text(arena, name)))
            return true;
    }
    return false;
}

void repack_item(struct sweep_step *step, struct json item)
{
    struct arena *arena = step->job->arena;
    if (!may_need_work(arena, step->sweep->wanted, item))
        return;
    struct repack *r = ARENA_NEW(arena, struct repack);
    *r = (struct repack){step, item, .arena = arena_child(arena)};
    step->value_bytes += ITEM_OVERHEAD;
    sweep_begin_work(step);
    attempt(r);
}

#include "shard/table/resolve.h"

#include "shard/lease/lease.h"
#include "shard/table/stored_read.h"
#include "shard/values/owner.h"

#include <sys/param.h>

enum { CLAIM_POLL_MS = 250 };

uint64_t sighting_settles_at(struct sighting *sighting, const struct record *record, unsigned settle_ms,
                             uint64_t now_ms)
{
    if (sighting->epoch != record->epoch)
        *sighting = (struct sighting){record->epoch, now_ms};
    if (record->arming_ms)
        return sighting->since_ms + record->arming_ms;
    return sighting->since_ms + MAX(record->wait_ms, settle_ms);
}

static table_continuation after_fetch;

static void fetch(void *context, struct reply *unused)
{
    struct resolution *r = context;
    struct table_request request = {r->name, r->layouts,
                                    r->desired.layout && !layout_is_plain(r->desired.layout),
                                    r->redefined ? NULL : r->known};
    (void)unused;
    table_fetch(r->job, &request, after_fetch, r);
}

static void finish(struct resolution *r)
{
    job_finish(r->job, reply_ok(STR("")));
}

static void fail(struct resolution *r, struct reply failure)
{
    r->table->failure = failure;
    finish(r);
}

/* If the condition failed, another process wrote first. Either way, the stored record says what is next. */
static void after_store(void *context, struct reply *reply)
{
    struct resolution *r = context;
    if (reply->status == 200 || reply_is(r->job->arena, reply, "ConditionalCheckFailedException"))
        fetch(r, NULL);
    else if (r->table->record.state == STATE_PAUSED)
        finish(r); /* a proxy that may not write the record keeps treating the table as paused */
    else
        fail(r, record_failure(r->job->arena, r->name, reply));
}

static void store(struct resolution *r, enum record_state state, struct str identity,
                  const struct layout *layout)
{
    bool has_waited = r->table->record.state == STATE_CLAIMING && !r->barrier.denied;
    struct record record = {r->table->record.epoch,
                            identity,
                            state,
                            *layout,
                            .wait_ms = r->settle_ms,
                            .lease_ms = has_waited ? LEASE_MS : 0};
    record_store(r->job, r->name, &record, after_store, r);
}

static void begin_claim(void *context, struct reply *prefix_failure)
{
    struct resolution *r = context;
    if (prefix_failure)
        fail(r, *prefix_failure);
    else
        store(r, STATE_CLAIMING, r->table->schema.identity, &r->decision->wanted);
}

static void after_decision(void *context, struct reply *unused)
{
    struct resolution *r = context;
    const struct decision *decision = r->decision;
    struct arena *arena = r->job->arena;
    (void)unused;
    if (decision->is_outdated) {
        fetch(r, NULL);
    } else if (decision->treatment == TREATMENT_UNKNOWN) {
        fail(r, decision->failure);
    } else if (decision->treatment == TREATMENT_REFUSED) {
        fail(r, reply_fault(arena, FAULT_VALIDATION,
                            arena_printf(arena, "tepid: %s", decision->error.message).data));
    } else if (decision->treatment == TREATMENT_CLAIMED) {
        prefix_own(r->job, OWNERSHIP_FORESEE, decision->wanted.packing.offload_to, r->table->schema.arn,
                   begin_claim, r);
    } else if (decision->surveyed) {
        r->unsharded_identity = r->table->schema.identity;
        r->seems_sharded_by_hand = decision->sample.key.data && !decision->sample.is_too_wide;
        fetch(r, NULL); /* the survey took time, so start a fresh lease */
    } else {
        finish(r);
    }
}

static void resolve_unrecorded(struct resolution *r)
{
    struct table *table = r->table;
    table->surveyed = r->unsharded_identity.data && str_equal(r->unsharded_identity, table->schema.identity);
    r->decision = ARENA_NEW(r->job->arena, struct decision);
    *r->decision = (struct decision){table, r->desired, .known_unsharded = table->surveyed || !r->layouts};
    decide_unrecorded(r->job, r->decision, after_decision, r);
}

/* While S3 fails, the claim stands. It is given up if another table has taken the prefix. */
static void end_claim(void *context, struct reply *prefix_failure)
{
    struct resolution *r = context;
    if (!prefix_failure)
        store(r, STATE_READY, r->table->schema.identity, &r->table->record.layout);
    else if (prefix_failure->status >= 500)
        fail(r, *prefix_failure);
    else
        store(r, STATE_READY, STR_NONE, &plain_layout);
}

static void after_claim_scan(void *context, struct reply *reply)
{
    struct resolution *r = context;
    struct arena *arena = r->job->arena;
    struct json items = stored_read_items(arena, reply);
    const struct layout *claimed = &r->table->record.layout;
    struct layout fitted;
    struct error ignored;
    if (!json_exists(items)) {
        fail(r, *reply);
        return;
    }
    /* The claim may be left from a CreateTable that failed, and this may be a different table of that name,
     * which the claimed layout need not fit. */
    bool fits = desired_layout_fit(arena, (struct desired_layout){claimed, true}, &r->table->schema, &fitted,
                                   &ignored) &&
                layout_equal(arena, claimed, &fitted) &&
                (r->table->record.identity.len || !schema_is_global(&r->table->schema));
    if (fits && !json_count(items) && !json_exists(json_get(reply->json, "LastEvaluatedKey")))
        prefix_own(r->job, OWNERSHIP_CLAIM, claimed->packing.offload_to, r->table->schema.arn, end_claim, r);
    else
        store(r, STATE_READY, STR_NONE, &plain_layout);
}

static void after_claim_wait(void *context, struct reply *failure)
{
    struct resolution *r = context;
    if (failure)
        fail(r, record_failure(r->job->arena, r->name, failure));
    else if (barrier_is_passed(&r->barrier, r->job->now_ms))
        stored_read_start(r->job, r->table, &(struct stored_read){.limit = 1}, after_claim_scan, r);
    else
        job_pause(r->job, CLAIM_POLL_MS, fetch, r);
}

static void refuse_lost(struct resolution *r)
{
    const struct record *known = &r->known->record, *found = &r->table->record;
    struct arena *arena = r->job->arena;
    struct str state = found->epoch
                           ? arena_printf(arena, "was replaced by another (epoch %llu, after %llu)",
                                          (unsigned long long)found->epoch, (unsigned long long)known->epoch)
                           : STR("is gone");
    struct str message =
        arena_printf(arena,
                     "tepid: the layout record of table %.*s in " LAYOUTS_TABLE
                     " %.*s, so its items might not be found. Put the record back; or, with the table's "
                     "layout in the configuration file, run `tepid adopt --table %.*s -c FILE`",
                     STR_ARG(r->name), STR_ARG(state), STR_ARG(r->name));
    fail(r, reply_fault(arena, FAULT_VALIDATION, message.data));
}

static void after_fetch(void *context, struct table *table)
{
    struct resolution *r = context;
    const struct record *record = &table->record;
    r->table = table;
    if (table->failure.status) {
        finish(r);
        return;
    }
    uint64_t settles_at_ms = sighting_settles_at(&r->sighting, record, r->settle_ms, r->job->now_ms);
    r->is_lost = r->known && record_is_lost(r->job->arena, r->known, table, r->is_lost);
    if (r->is_lost) {
        refuse_lost(r);
    } else if (record->state == STATE_CLAIMING) {
        barrier_aim(&r->barrier,
                    (struct barrier_goal){r->name, record->epoch, MAX_LEASE_MS, settles_at_ms, 0});
        barrier_await(r->job, &r->barrier, 0, 0, after_claim_wait, r);
    } else if (record->state == STATE_PAUSED && r->job->now_ms > settles_at_ms) {
        struct record next = record_after_pause(record);
        record_store(r->job, r->name, &next, after_store, r);
    } else if (record->identity.len) {
        finish(r);
    } else {
        resolve_unrecorded(r);
    }
}

void table_resolve(struct job *job, struct resolution *resolution)
{
    const struct table *known = resolution->known;
    resolution->job = job;
    resolution->unsharded_identity =
        known && known->surveyed && !resolution->redefined ? known->schema.identity : STR_NONE;
    fetch(resolution, NULL);
}

void resolution_close(struct resolution *resolution)
{
    barrier_close(&resolution->barrier);
}

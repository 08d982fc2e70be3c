#include "shard/streams/follower.h"

#include <sys/param.h>

#include "base/tree.h"
#include "shard/streams/record.h"

enum {
    PAGE_RECORDS = 1000,    /* DynamoDB's most */
    FULL_PAGE = 512 * 1024, /* a page ends at 1 MB, and the next record may take half of that */
    MAX_LOOKUPS = 8,        /* after these, discovery is left to find a shard's children */
};

struct stream_poll {
    struct follower *follower;
    struct job *job;
    uint64_t started_ms;
    size_t calls_out; /* follower_poll() holds one itself, so that a poll with no calls ends too */
    struct reply outcome;
};

struct shard_poll {
    struct stream_poll *poll;
    struct stream_shard *shard;
};

static void end_call(struct stream_poll *poll)
{
    if (--poll->calls_out == 0)
        job_finish(poll->job, poll->outcome);
}

static void ask(struct shard_poll *part, const char *target, json_t *request, job_continuation *then)
{
    struct job *job = part->poll->job;
    part->poll->calls_out++;
    job_call(job, target, tree_write(job->arena, request, 0), RETRY_IF_LOST, then, part);
}

/* The gap is reported only once the new iterator has come, because records are missed until then. */
static void skip_to_end(struct stream_shard *shard)
{
    shard_set_text(&shard->sequence, STR_NONE);
    shard_set_text(&shard->iterator, STR_NONE);
    shard->from_latest = true;
}

static void note_failure(const struct shard_poll *part, struct reply *reply)
{
    struct arena *arena = part->poll->job->arena;
    bool is_busy = reply->status >= 500 || reply_is_throttle(arena, reply) ||
                   reply_is(arena, reply, "LimitExceededException");
    if (reply_is(arena, reply, "TrimmedDataAccessException") ||
        (!part->shard->iterator && reply_is(arena, reply, "ValidationException")))
        skip_to_end(part->shard);
    else if (!is_busy)
        shard_set_text(&part->shard->iterator, STR_NONE);
    if (reply_is(arena, reply, "ResourceNotFoundException"))
        part->poll->follower->knows_shards = false;
    if (!reply_is(arena, reply, "ExpiredIteratorException"))
        part->poll->outcome = *reply;
}

/* False if there is nothing more to do with the reply. */
static bool is_usable(const struct shard_poll *part, struct reply *reply)
{
    if (part->shard->state != SHARD_DROPPED && reply->status != 200)
        note_failure(part, reply);
    return part->shard->state != SHARD_DROPPED && reply->status == 200;
}

/* An endpoint that does not know ShardFilter may list other shards, or refuse the call. Discovery then finds
 * the children. */
static void after_children(void *context, struct reply *reply)
{
    struct shard_poll *part = context;
    struct follower *follower = part->poll->follower;
    struct job *job = part->poll->job;
    struct json children = json_get(json_get(reply_json(job->arena, reply), "StreamDescription"), "Shards");
    size_t count = follower->position.count;
    JSON_EACH (child, children) {
        if (part->shard->state != SHARD_DROPPED)
            position_take_shard(&follower->position, job->arena, child, job->now_ms);
    }
    follower->is_behind |= follower->position.count > count;
    follower->knows_shards &= part->shard->state != SHARD_ENDED;
    end_call(part->poll);
}

static void look_for_children(struct shard_poll *part)
{
    part->shard->lookups++;
    ask(part, STREAMS_PREFIX "DescribeStream",
        json_pack("{s:o, s:{s:s, s:o}}", "StreamArn", tree_string(str_of(part->poll->follower->position.arn)),
                  "ShardFilter", "Type", "CHILD_SHARDS", "ShardId", tree_string(part->shard->id)),
        after_children);
}

/* False at the end of the shard. */
static bool take_iterator(struct shard_poll *part, struct json iterator)
{
    shard_set_text(&part->shard->iterator, json_text(part->poll->job->arena, iterator));
    if (part->shard->iterator)
        return true;
    part->shard->state = SHARD_ENDED;
    look_for_children(part);
    return false;
}

/* Gives the age of the last one in seconds, or 0 if that is not known. */
static int64_t take_records(const struct shard_poll *part, struct json records)
{
    const struct follower *follower = part->poll->follower;
    struct arena *scratch = arena_new();
    int64_t made_at = 0, now = part->poll->job->unix_time;
    JSON_EACH (folded, records) {
        struct json record = json_unfold(scratch, folded);
        struct str sequence = json_text(scratch, json_get(json_get(record, "dynamodb"), "SequenceNumber"));
        follower->visit(follower->context, scratch, record);
        if (sequence.len)
            shard_set_text(&part->shard->sequence, sequence);
        made_at = stream_record_time(scratch, record);
        arena_reset(scratch);
    }
    arena_free(scratch);
    return made_at && now > made_at ? now - made_at : 0;
}

static void take_page(struct shard_poll *part, struct reply *reply)
{
    struct stream_poll *poll = part->poll;
    struct json page = reply_outline(poll->job->arena, reply), records = json_get(page, "Records");
    if (!is_json_array(records)) {
        poll->outcome =
            reply_fault(poll->job->arena, FAULT_UNAVAILABLE, "GetRecords gave no list of records");
        return;
    }
    uint64_t age_ms = 1000 * (uint64_t)take_records(part, records);
    part->shard->current_ms = poll->started_ms - MIN(age_ms, poll->started_ms - 1);
    poll->follower->is_behind |= json_count(records) >= PAGE_RECORDS || reply->body.len >= FULL_PAGE;
    if (take_iterator(part, json_get(page, "NextShardIterator")) && age_ms / 1000 > MAX_STREAM_LAG_S)
        skip_to_end(part->shard);
    reply_release(poll->job->arena, reply);
}

static void after_page(void *context, struct reply *reply)
{
    struct shard_poll *part = context;
    if (is_usable(part, reply))
        take_page(part, reply);
    end_call(part->poll);
}

static void read_page(struct shard_poll *part)
{
    ask(part, STREAMS_PREFIX "GetRecords",
        json_pack("{s:o, s:i}", "ShardIterator", tree_string(str_of(part->shard->iterator)), "Limit",
                  PAGE_RECORDS),
        after_page);
}

static void after_iterator(void *context, struct reply *reply)
{
    struct shard_poll *part = context;
    if (is_usable(part, reply)) {
        part->poll->follower->has_gap |= !part->shard->sequence && part->shard->from_latest;
        if (take_iterator(part, json_get(reply_json(part->poll->job->arena, reply), "ShardIterator")))
            read_page(part);
    }
    end_call(part->poll);
}

static void get_iterator(struct shard_poll *part)
{
    const struct stream_shard *shard = part->shard;
    const char *type = shard->sequence      ? "AFTER_SEQUENCE_NUMBER"
                       : shard->from_latest ? "LATEST"
                                            : "TRIM_HORIZON";
    ask(part, STREAMS_PREFIX "GetShardIterator",
        json_pack("{s:o, s:o, s:s, s:o*}", "StreamArn",
                  tree_string(str_of(part->poll->follower->position.arn)), "ShardId", tree_string(shard->id),
                  "ShardIteratorType", type, "SequenceNumber", tree_string(str_of(shard->sequence))),
        after_iterator);
}

void follower_poll(struct follower *follower, struct job *job)
{
    struct stream_poll *poll = ARENA_NEW(job->arena, struct stream_poll);
    *poll = (struct stream_poll){follower, job, job->now_ms, 1, reply_ok(STR(""))};
    follower->is_behind = false;
    position_free_dropped(&follower->position);
    for (struct stream_shard *shard = LIST_FIRST(&follower->position.shards); shard;
         shard = LIST_NEXT(shard, link)) {
        if (shard->state == SHARD_ENDED && shard->lookups >= MAX_LOOKUPS)
            shard->state = SHARD_FINISHED;
        if (shard->state == SHARD_FINISHED)
            continue;
        struct shard_poll *part = ARENA_NEW(job->arena, struct shard_poll);
        *part = (struct shard_poll){poll, shard};
        if (shard->state == SHARD_ENDED)
            look_for_children(part);
        else if (shard->iterator)
            read_page(part);
        else
            get_iterator(part);
    }
    end_call(poll);
}

uint64_t follower_current_ms(const struct follower *follower)
{
    uint64_t current_ms = 0;
    for (const struct stream_shard *shard = LIST_FIRST(&follower->position.shards); shard;
         shard = LIST_NEXT(shard, link)) {
        if (shard->state < SHARD_FINISHED && (!current_ms || shard->current_ms < current_ms))
            current_ms = shard->current_ms;
    }
    return current_ms;
}

#include "shard/values/owner.h"

#include "base/tree.h"
#include "shard/table/schema.h"
#include "shard/values/format.h"

enum { MAX_OWNER_SIZE = 4096 };

struct inquiry {
    struct job *job;
    enum ownership how;
    struct str offload_to, table;
    struct s3_location location;
    job_continuation *then;
    void *context;
};

static void fail(const struct inquiry *q, enum fault fault, struct str message)
{
    struct reply *failure = ARENA_NEW(q->job->arena, struct reply);
    *failure = reply_fault(q->job->arena, fault, message.data);
    q->then(q->context, failure);
}

static void fail_for_s3(const struct inquiry *q, struct reply *reply)
{
    struct arena *arena = q->job->arena;
    fail(q, FAULT_UNAVAILABLE,
         arena_printf(arena, "tepid could not use %s, which says whose prefix that is: %s%s",
                      s3_location_url(arena, q->location).data, reply_explain(arena, reply),
                      reply_is(arena, reply, "AccessDenied")
                          ? ". Allow s3:GetObject and s3:PutObject there, and s3:ListBucket on the bucket"
                          : ""));
}

static void compare(const struct inquiry *q, struct str body)
{
    struct arena *arena = q->job->arena;
    struct str owner = tree_text_at(tree_parse(arena, body, &(struct error){0}), "table");
    struct str name = table_name_in(q->table);
    if (owner.len && (str_equal(owner, q->table) || str_equal(table_name_in(owner), q->table)))
        q->then(q->context, NULL);
    else
        fail(q, FAULT_VALIDATION,
             arena_printf(
                 arena,
                 "tepid: %.*s belongs to %.*s, as its " OWNER_OBJECT " says, and sweeping either table "
                 "would delete the other's values. Give table %.*s an `offload_to` of its own",
                 STR_ARG(q->offload_to), STR_ARG(owner.len ? owner : STR("something else")), STR_ARG(name)));
}

static job_continuation after_read;

static void read_owner(struct inquiry *q)
{
    s3_call(q->job, (struct s3_request){S3_GET, q->location, .max_size = MAX_OWNER_SIZE}, RETRY_PATIENTLY,
            after_read, q);
}

/* If an owner was recorded meanwhile, it may still be this table, through another proxy or an earlier
 * attempt. So the owner is read again. */
static void after_write(void *context, struct reply *reply)
{
    struct inquiry *q = context;
    if (reply->status == 200)
        q->then(q->context, NULL);
    else if (reply_is(q->job->arena, reply, S3_PRECONDITION_FAILED))
        read_owner(q);
    else
        fail_for_s3(q, reply);
}

struct s3_request prefix_claim_request(struct arena *arena, struct str offload_to, struct str arn)
{
    struct str body = tree_write(arena, json_pack("{s:o*}", "table", tree_string(arn)), 0);
    return (struct s3_request){S3_PUT, prefix_location(arena, offload_to, STR(OWNER_OBJECT)), .body = body,
                               .if_absent = true};
}

static void after_read(void *context, struct reply *reply)
{
    struct inquiry *q = context;
    struct arena *arena = q->job->arena;
    if (reply->status == 200 || reply_is(arena, reply, S3_TOO_LARGE))
        compare(q, reply->body);
    else if (!reply_is(arena, reply, S3_NO_SUCH_KEY))
        fail_for_s3(q, reply);
    else if (q->how == OWNERSHIP_CLAIM)
        s3_call(q->job, prefix_claim_request(arena, q->offload_to, q->table), RETRY_PATIENTLY, after_write,
                q);
    else if (q->how == OWNERSHIP_FORESEE)
        q->then(q->context, NULL);
    else
        fail(q, FAULT_VALIDATION,
             arena_printf(arena,
                          "tepid: %s is missing. If no other table uses that prefix, run `tepid adopt "
                          "--table %.*s -c FILE`",
                          s3_location_url(arena, q->location).data, STR_ARG(table_name_in(q->table))));
}

void prefix_own(struct job *job, enum ownership how, struct str offload_to, struct str table,
                job_continuation *then, void *context)
{
    if (!offload_to.data) {
        then(context, NULL);
        return;
    }
    struct inquiry *q = ARENA_NEW(job->arena, struct inquiry);
    *q = (struct inquiry){
        job,  how,    offload_to, table, prefix_location(job->arena, offload_to, STR(OWNER_OBJECT)),
        then, context};
    read_owner(q);
}

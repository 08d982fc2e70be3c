/* What `tepid check` says of a table's `offload_to`. */
#include <stdio.h>

#include "proxy/aws/runner.h"
#include "proxy/cli/checkup.h"
#include "shard/values/format.h"
#include "shard/values/owner.h"

struct trial {
    struct job job; /* first, so that after_put() can cast it */
    const struct table *table;
    struct str prefix;
    bool is_recorded;
};

static void after_put(void *job, struct reply *reply)
{
    struct arena *arena = ((struct job *)job)->arena;
    job_finish(job, reply_is(arena, reply, S3_PRECONDITION_FAILED) ? reply_ok(STR("")) : *reply);
}

/* Tests the right to write and changes nothing: owner.json exists, so a put with If-None-Match fails. */
static void after_listing(void *context, struct reply *reply)
{
    struct trial *t = context;
    if (reply->status == 200 && t->is_recorded)
        s3_call(&t->job, prefix_claim_request(t->job.arena, t->prefix, t->table->schema.arn), RETRY_PATIENTLY,
                after_put, t);
    else
        job_finish(&t->job, *reply);
}

static void after_owner(void *context, struct reply *failure)
{
    struct trial *t = context;
    struct s3_location objects = prefix_location(t->job.arena, t->prefix, STR(OBJECTS_FOLDER));
    if (failure)
        job_finish(&t->job, *failure);
    else
        s3_call(&t->job, (struct s3_request){S3_LIST, objects, .max_keys = 1}, RETRY_PATIENTLY, after_listing,
                t);
}

static void try_prefix(struct checkup *checkup, struct arena *arena, const struct table *table,
                       struct str prefix, bool is_recorded)
{
    struct trial t = {{.arena = arena}, table, prefix, is_recorded};
    prefix_own(&t.job, t.is_recorded ? OWNERSHIP_VERIFY : OWNERSHIP_FORESEE, prefix, table->schema.arn,
               after_owner, &t);
    job_run_blocking(checkup->session.upstream, &t.job, checkup->session.config->read_timeout_ms);
    if (t.job.reply.status != 200)
        checkup_find(checkup, "%.*s: %.*s: %s", STR_ARG(table->name), STR_ARG(prefix),
                     reply_explain(arena, &t.job.reply));
    else
        printf("%.*s: %.*s: reached, and %s\n", STR_ARG(table->name), STR_ARG(prefix),
               t.is_recorded ? "its own" : "no other table's");
}

static void try_prefixes(struct checkup *checkup, struct arena *arena, const struct table *table,
                         struct desired_layout desired)
{
    struct str recorded = table->from->packing.offload_to;
    struct layout wanted;
    if (recorded.data)
        try_prefix(checkup, arena, table, recorded, true);
    if (desired_layout_fit(arena, desired, &table->schema, &wanted, &(struct error){0}) &&
        wanted.packing.offload_to.data && str_compare(wanted.packing.offload_to, recorded) != 0)
        try_prefix(checkup, arena, table, wanted.packing.offload_to, false);
}

void checkup_prefixes(struct checkup *checkup, struct str given)
{
    struct desired_layout desired = config_desired_layout(checkup->session.config, table_name_in(given));
    if (!desired.layout || !desired.layout->packing.offload_to.data)
        return;
    struct arena *arena = arena_new();
    const struct table *table = session_read_table(&checkup->session, arena, given);
    if (!table->failure.status) /* else checkup_table() has explained it */
        try_prefixes(checkup, arena, table, desired);
    arena_free(arena);
}

/* How a table with no record is served, by what the survey finds in it. */
#include "shard/table/resolve.h"
#include "tests/unit/support/tables.h"

enum { SETTLE_MS = 3000 };

static struct world *world_with_table(void)
{
    struct world *world = world_new(test_arena);
    endpoint_ask(&world->endpoint, "CreateTable", definition_of("t", "N", "", ""));
    return world;
}

static void fill(struct world *world, const char *layout, const char *partition, unsigned count)
{
    const struct table *table = table_of(definition_of("t", "N", "", ""), layout);
    for (unsigned i = 0; i < count; i++) {
        const char *key = text_of(with_all_replaced(str_of(partition), "@", TEXT("%u", 1 + i % 8)));
        world_call(world, test_arena, table, "PutItem",
                   TEXT("{'TableName':'t','Item':{'pk':{'S':'%s'},'sk':{'N':'%u'}}}", key, i));
    }
}

/* "plain", "sharded" or the error. */
static const char *resolve(struct world *world, const char *desired)
{
    struct job job = {.arena = test_arena, .now_ms = world->endpoint.now_ms};
    struct resolution resolution = {
        STR("t"), {desired ? layout_of(desired) : NULL, true}, true, .settle_ms = SETTLE_MS};
    table_resolve(&job, &resolution);
    world_finish(world, &job);
    if (resolution.table->failure.status)
        return reply_explain(test_arena, &resolution.table->failure);
    return resolution.table->plain ? "plain" : "sharded";
}

TEST(an_empty_table_gets_the_layout_after_a_wait_and_keeps_it)
{
    struct world *world = world_with_table();
    uint64_t began_ms = world->endpoint.now_ms;
    assert_string_equal(resolve(world, "'shards':8"), "sharded");
    assert_in_range(world->endpoint.now_ms - began_ms, SETTLE_MS, SETTLE_MS + 1000);
    assert_string_equal(resolve(world, NULL), "sharded");
}

static void write_unsharded(void *world)
{
    endpoint_ask(world, "PutItem", "{'TableName':'t','Item':{'pk':{'S':'a'},'sk':{'N':'1'}}}");
}

TEST(a_late_write_cancels_the_claim)
{
    struct world *world = world_with_table();
    world_after(world, SETTLE_MS - 1, write_unsharded, world);
    assert_string_equal(resolve(world, "'shards':8"), "plain");
}

TEST(stored_keys_are_told_from_other_data)
{
    static const struct {
        const char *stored, *partition, *desired, *outcome;
        unsigned count;
    } cases[] = {
        {"'shards':8", "a", "'shards':8", "tepid adopt", 1},
        {"'shards':8", "a@", "'shards':8", "tepid adopt", 300},
        {"'shards':3", "a@", "'shards':8", "tepid adopt", 300},
        {"'shards':64", "a@", "'shards':8", "tepid adopt", 300},
        {"'keys':{'a3':{'shards':8}}", "a@", "'keys':{'a3':{'shards':8}}", "tepid adopt", 300},
        {"'keys':{'a':{'shards':8,'from':'290'}}", "a", "'keys':{'a':{'shards':8,'from':'290'}}",
         "tepid adopt", 300},
        {"", "a@", "'shards':8", "plain", 300},
        {"", "v@.1", "'shards':8", "plain", 300},
        {"", "10.0.@.1", "'shards':2", "plain", 200},
        {"'shards':2", "a@", "'shards':16", "tepid adopt", 300},
        {"", "v1.@", "'shards':8", "plain", 300},
        {"", "v.1", "'shards':2", "plain", 300},
        {"", "v.1", "'shards':200", "plain", 300},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world *world = world_with_table();
        fill(world, cases[i].stored, cases[i].partition, cases[i].count);
        if (!strstr(resolve(world, cases[i].desired), cases[i].outcome))
            fail_msg("%s stored as {%s}: %s", cases[i].partition, cases[i].stored,
                     resolve(world, cases[i].desired));
    }
}

TEST(a_named_key_beyond_the_sample_is_found_however_many_other_rules_there_are)
{
    struct buf rules = {.arena = test_arena};
    for (unsigned i = 0; i < 60; i++)
        buf_printf(&rules, "'b%u*':{'shards':4},'c%u':{'shards':1},", i, i);
    const char *layout = TEXT("'keys':{%s'zed':{'shards':8}}", text_of(buf_str(&rules)));
    struct world *world = world_with_table();
    fill(world, "", "first", 9200); /* a Scan meets this key before the others */
    fill(world, layout, "zed", 200);
    assert_string_equal(resolve(world, "'keys':{'zed*':{'shards':8}}"), "plain");
    assert_mentions(resolve(world, layout), "tepid adopt");
}

TEST(a_table_made_again_does_not_inherit_the_record)
{
    struct world *world = world_with_table();
    assert_string_equal(resolve(world, "'shards':8"), "sharded");
    endpoint_ask(&world->endpoint, "DeleteTable", "{'TableName':'t'}");
    assert_mentions(resolve(world, NULL), "ResourceNotFoundException");
    endpoint_ask(&world->endpoint, "CreateTable", definition_of("t", "N", "", ""));
    assert_string_equal(resolve(world, NULL), "plain");
    fill(world, "'shards':8", "a", 20);
    assert_mentions(resolve(world, NULL), "tepid adopt");
}

TEST(a_layout_that_does_not_fit_the_keys_is_refused)
{
    assert_mentions(resolve(world_with_table(), "'keys':{'a':{'shards':2,'from':'x'}}"), "is not a number");
}

/* Resolves an empty table, where the `nth` call of that operation is answered with a 200 and that body. */
static struct reply failure_after(const char *operation, unsigned nth, const char *body)
{
    struct endpoint *endpoint = &world_with_table()->endpoint;
    struct job job = {.arena = test_arena, .now_ms = endpoint->now_ms};
    struct resolution resolution = {STR("t"), {layout_of("'shards':8"), true}, true, .settle_ms = SETTLE_MS};
    table_resolve(&job, &resolution);
    while (!job.finished) {
        struct fetch *fetch = job_take(&job);
        struct reply *reply = fetch->operation ? ARENA_NEW(test_arena, struct reply) : NULL;
        if (reply && strcmp(fetch->operation, operation) == 0 &&
            !str_contains(fetch->body, STR(REGISTRATION_PREFIX)) && nth-- == 1)
            *reply = reply_ok(str_of(body));
        else if (reply)
            *reply = endpoint_call(endpoint, test_arena, fetch->operation, fetch->body);
        job.now_ms = endpoint->now_ms += fetch->pause_ms + 1;
        fetch->then(fetch->context, reply);
    }
    return resolution.table->failure;
}

/* A table's failure is the answer to its requests, so a 200 would acknowledge a write that was never sent. */
TEST(a_success_that_cannot_be_read_becomes_an_error)
{
    enum { SURVEY = 1, CLAIM = 2 };
    assert_int_equal(failure_after("GetItem", 1, "<html>").status, 503);
    assert_int_equal(failure_after("Scan", SURVEY, "{}").status, 503);
    assert_int_equal(failure_after("Scan", CLAIM, "<html>").status, 503);
    assert_int_equal(failure_after("Scan", CLAIM, "{}").status, 503);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT(an_empty_table_gets_the_layout_after_a_wait_and_keeps_it),
        UNIT(a_late_write_cancels_the_claim),
        UNIT(stored_keys_are_told_from_other_data),
        UNIT(a_named_key_beyond_the_sample_is_found_however_many_other_rules_there_are),
        UNIT(a_table_made_again_does_not_inherit_the_record),
        UNIT(a_layout_that_does_not_fit_the_keys_is_refused),
        UNIT(a_success_that_cannot_be_read_becomes_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

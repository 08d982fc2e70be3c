/* The decisions, on the real meter. Items are of 10 KB, so that few calls make a heavy load. */
#include "shard/table/copy.h"
#include "shard/table/drift.h"
#include "shard/tune/tuning.h"
#include "tests/unit/support/traffic.h"

#define HOT_RANGE throttled_for("TableWriteKeyRangeThroughputExceeded", "")
#define DAILY "'key_format':'%Y-%m-%d'"

enum { NOON_2020_11_25 = 1606305600, ENOUGH_S = 14 };

struct load {
    const char *key;
    unsigned writes, throttled; /* a second */
    enum { RISING, FALLING, ONE_ITEM } order;
    const char *error;       /* NULL for a hot partition's */
    unsigned jump, jumps_at; /* added to the sort keys from that second on */
    const char *twin;        /* another key with the same load, or NULL */
};

static struct tuning tuning;
static struct tuning_request request;

static void start(const char *stored, const char *file)
{
    traffic_table("", stored);
    tuning = (struct tuning){0};
    request = (struct tuning_request){
        .given = {.desired = {layout_of(file), true}}, 16, 7000, 60000, NOON_2020_11_25};
}

static struct tuning_plan look(void)
{
    struct report *report = ARENA_NEW(test_arena, struct report);
    *report = meter_report(traffic.meter, test_arena, SHORT_WINDOW_S, false, traffic.now_ms);
    request.report = report;
    request.given.table = traffic.table;
    return tuning_look(test_arena, &tuning, &request);
}

static void write_for_a_second(struct load load, const char *key, unsigned second)
{
    const char *filler = attribute_of_length("filler", 10000);
    for (unsigned i = 0; i < load.writes; i++) {
        unsigned place = (unsigned)traffic.now_ms + i + (second >= load.jumps_at ? load.jump : 0);
        unsigned sort = load.order == RISING ? place : load.order == FALLING ? 999999 - place : 0;
        send_times(1, "PutItem",
                   TEXT("{'TableName':'events','Item':{'pk':{'%s':'%s'},'sk':{'S':'%06u'}%s}}",
                        type_name(traffic.table->schema.keys.partition.type), key, sort, filler),
                   i >= load.throttled ? "{}"
                   : load.error        ? load.error
                                       : HOT_RANGE);
    }
}

/* The first plan that does or explains anything, or an empty one. */
static struct tuning_plan under(struct load load)
{
    struct tuning_plan plan = {0};
    for (unsigned second = 1; second <= ENOUGH_S && !plan.action && !plan.passed_count; second++) {
        write_for_a_second(load, load.key, second);
        if (load.twin)
            write_for_a_second(load, load.twin, second);
        traffic.now_ms += 1000;
        request.unix_time++;
        if (second % TUNING_LOOK_S == 0)
            plan = look();
    }
    return plan;
}

static void assert_passed_over(struct tuning_plan plan, const char *reason)
{
    assert_int_equal(plan.action, PLAN_NOTHING);
    assert_int_equal(plan.passed_count, 1);
    assert_non_null(strstr(plan.passed->reason, reason));
}

static const struct load overload = {"a", .writes = 40, .throttled = 30};

TEST(a_throttled_key_gets_a_step_ahead_of_its_writes_which_is_no_drift)
{
    start("'keys':{'a*':{'shards':2}}", "'keys':{'a*':{'shards':2}}");
    struct tuning_plan plan = under(overload);
    struct key_rule rule = spread_rule(&plan.target.table, STR("a"));
    assert_int_equal(plan.action, PLAN_RAISE);
    assert_int_equal(rule.below_steps, 2);
    assert_int_equal(rule_last_count(rule), 16);
    assert_str(rule.steps->from, "019040"); /* 16 s past the newest, at the second look */
    assert_int_equal(plan.raises.list->throttled_percent, 75);

    struct layout stored;
    struct str text = layout_encode(test_arena, &plan.target);
    assert_true(layout_check_members(test_arena, text, &test_error));
    assert_true(layout_decode(test_arena, text, &stored, &test_error));
    traffic.table = table_copy(test_arena, table_with_layout(test_arena, traffic.table, &stored));
    assert_false(table_has_drifted(traffic.table, request.given.desired));
    assert_true(table_has_drifted(traffic.table,
                                  (struct desired_layout){layout_of("'keys':{'a':{'shards':2}}"), true}));
}

TEST(load_past_70_percent_is_enough_and_one_step_keeps_format_1)
{
    start("", "");
    assert_int_equal(under((struct load){"b", .writes = 65}).action, PLAN_NOTHING);
    struct tuning_plan plan = under((struct load){"b", .writes = 80});
    assert_int_equal(spread_rule(&plan.target.table, STR("b")).shards, 2);
    assert_false(layout_needs_format_2(&plan.target));
}

TEST(a_key_that_is_throttled_at_all_gets_at_least_8)
{
    start("", "");
    struct tuning_plan plan = under((struct load){"b", .writes = 40, .throttled = 8});
    assert_int_equal(spread_rule(&plan.target.table, STR("b")).shards, 8);
}

TEST(a_backfill_just_before_the_load_neither_hides_the_rise_nor_sets_the_pace)
{
    start("", "");
    for (unsigned i = 0; i < 300; i++)
        send_times(1, "PutItem", put_request("a", TEXT("%06u", i), ""), "{}");
    traffic.now_ms += 1000;
    unsigned first_ms = (unsigned)traffic.now_ms;
    struct tuning_plan plan = under((struct load){"a", 40, 30, .jump = 500000});
    assert_int_equal(plan.action, PLAN_RAISE);
    assert_int_equal(traffic.now_ms - first_ms, 4000);
    assert_str(plan.raises.list->step.from, TEXT("%06u", 500000 + first_ms + 3040 + 16000));
}

TEST(after_a_jump_it_waits_until_the_pace_is_known)
{
    start("", "");
    unsigned first_ms = (unsigned)traffic.now_ms;
    assert_int_equal(under((struct load){"a", 40, 30, .jump = 500000, .jumps_at = 3}).action, PLAN_RAISE);
    assert_int_equal(traffic.now_ms - first_ms, 6000);
}

TEST(the_layouts_table_is_made_ahead_of_the_first_raise_and_only_once)
{
    struct world *world = world_new(test_arena);
    for (unsigned calls = 2; calls; calls--) {
        struct job job = {.arena = test_arena};
        tuning_prepare(&job);
        world_finish(world, &job);
        assert_non_null(endpoint_store(&world->endpoint, STR(LAYOUTS_TABLE)));
        assert_int_equal(job.calls, calls);
    }
}

TEST(the_next_date_gets_the_count_and_hands_it_on)
{
    start(DAILY, DAILY);
    struct tuning_plan plan = under((struct load){"2020-11-25", .writes = 40, .throttled = 30});
    assert_int_equal(rule_first_count(spread_rule(&plan.target.table, STR("2020-11-26"))), 8);
    traffic.table = table_with_layout(test_arena, traffic.table, &plan.target);
    traffic.now_ms += 100000;
    request.unix_time += 86400;
    plan = under((struct load){"2020-11-26", .writes = 120});
    assert_int_equal(plan.raises.count, 1);
    assert_int_equal(spread_rule(&plan.target.table, STR("2020-11-27")).shards, 4);
}

TEST(what_shards_cannot_cure_is_left_alone)
{
    start("", "");
    assert_int_equal(
        under(
            (struct load){"a", 40, 30, .error = throttled_for("TableWriteProvisionedThroughputExceeded", "")})
            .action,
        PLAN_NOTHING);
    assert_int_equal(under((struct load){"b", 40, 30, .order = ONE_ITEM}).action, PLAN_NOTHING);
    assert_passed_over(under((struct load){"c", 40, 30, .order = FALLING}), "not seen to rise");
    assert_int_equal(under((struct load){"c", 40, 30, .order = FALLING}).passed_count, 0);
}

TEST(a_key_that_cannot_be_sharded_or_named_gets_a_reason)
{
    start("", "");
    assert_passed_over(under((struct load){"a*", 40, .throttled = 30}), "no rule can name it");
    assert_passed_over(under((struct load){TEXT("%300s", "b"), 40, .throttled = 30}), "no rule can name it");
    struct str definition = str_of(definition_of("events", "S", "", ""));
    traffic.table =
        table_of(text_of(with_all_replaced(definition, ATTRIBUTE("pk", "S"), ATTRIBUTE("pk", "N"))), "");
    assert_passed_over(under((struct load){"7", 40, .throttled = 30}), "only string keys");
}

TEST(the_file_the_bound_and_older_proxies_are_respected)
{
    start("'keys':{'a':{'shards':2}}", "'keys':{'a':{'shards':2}}");
    assert_passed_over(under(overload), "outranks");
    start("'shards':16", "'shards':16");
    assert_passed_over(under(overload), "all the shards");
    start("'shards':2", "'shards':2");
    request.lease_ms = LEASE_MS;
    assert_passed_over(under(overload), "format 2");
}

static void store_raises(size_t count)
{
    struct layout layout = plain_layout;
    struct raises raises = {0};
    while (raises.count < count) {
        struct str key = str_of(raises.count ? TEXT("key-%zu", raises.count) : "a");
        *ARENA_PUSH(test_arena, raises.list, raises.count) =
            (struct raise){key, {STR("0"), 2}, .at = NOON_2020_11_25};
    }
    layout_apply_raises(test_arena, &layout, raises, TYPE_S);
    traffic.table = table_with_layout(test_arena, traffic.table, &layout);
}

TEST(raises_are_rare_and_their_number_is_bounded)
{
    start("", "");
    store_raises(1);
    assert_int_equal(under(overload).action, PLAN_NOTHING);
    request.unix_time += RAISE_INTERVAL_S;
    struct tuning_plan plan = under(overload);
    assert_int_equal(spread_rule(&plan.target.table, STR("a")).step_count, 2);
    store_raises(MAX_RAISES);
    assert_passed_over(under(overload), "--drop-auto");
}

TEST(after_a_refusal_of_several_keys_it_takes_them_singly_for_a_while)
{
    const struct load both = {"a", 40, 30, .twin = "b"};
    start("", "");
    struct tuning_plan plan = under(both);
    assert_int_equal(plan.key_count, 2);
    tuning_learn(&tuning, &plan, CHANGE_REFUSED, request.unix_time);
    request.unix_time += RAISE_INTERVAL_S;
    assert_int_equal(under(both).key_count, 1);
    request.unix_time += REFUSAL_REST_S;
    assert_int_equal(under(both).key_count, 2);
}

TEST(the_key_that_is_refused_alone_rests_and_the_others_go_together_again)
{
    start("", "");
    struct tuning_plan plan = under((struct load){"a", 40, 30, .twin = "b"});
    tuning_learn(&tuning, &plan, CHANGE_REFUSED, request.unix_time);
    request.unix_time += RAISE_INTERVAL_S;
    traffic.now_ms += 1000 * (uint64_t)RAISE_INTERVAL_S;
    plan = under(overload);
    tuning_learn(&tuning, &plan, CHANGE_REFUSED, request.unix_time);
    request.unix_time += RAISE_INTERVAL_S;
    assert_int_equal(under(overload).action, PLAN_NOTHING);
    assert_int_equal(under((struct load){"c", 40, 30, .twin = "d"}).key_count, 2);
}

TEST(a_step_that_writes_do_not_reach_is_brought_forward)
{
    static const struct count_step far[] = {{{"900000", 6}, 16}, {{"950000", 6}, 32}};
    struct raise raises[] = {{STR("a"), far[0], .at = 1}, {STR("a"), far[1], .at = 2}};
    start("", "");
    struct layout layout = *traffic.table->from;
    layout_apply_raises(test_arena, &layout, (struct raises){raises, COUNT_OF(raises)}, TYPE_S);
    traffic.table = table_with_layout(test_arena, traffic.table, &layout);
    struct tuning_plan plan = under((struct load){"a", .writes = 800, .throttled = 700});
    struct key_rule rule = spread_rule(&plan.target.table, STR("a"));
    assert_int_equal(rule.step_count, 2);
    assert_true(str_compare(rule.steps[0].from, STR("030000")) < 0 && rule.steps[0].shards == 16);
    assert_str(rule.steps[1].from, "950000");

    struct layout kept = plain_layout; /* as `tepid reshard` puts them on top of the file's */
    layout_apply_raises(test_arena, &kept, plan.target.raises, TYPE_S);
    assert_true(layout_equal(test_arena, &kept, &plan.target));
}

TEST(only_a_proxys_change_is_cleared_up_and_only_when_overdue)
{
    start("", "");
    const struct table *plain = traffic.table;
    traffic.table = table_resharding(plain, STATE_MOVING, "'shards':2");
    for (unsigned i = 0; i < 3; i++, request.unix_time += 60)
        assert_int_equal(look().action, PLAN_NOTHING);
    traffic.table = table_resharding(plain, STATE_MOVING,
                                     "'keys':{'a':{'shards':2,'from':'1'}},'auto':[{'key':'a','from':'1','"
                                     "shards':2,'at':1,'wcu':1,'throttled':0}]");
    assert_int_equal(look().action, PLAN_NOTHING);
    request.unix_time += 21;
    assert_int_equal(look().action, PLAN_CLEAR_UP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRAFFIC(a_throttled_key_gets_a_step_ahead_of_its_writes_which_is_no_drift),
        TRAFFIC(load_past_70_percent_is_enough_and_one_step_keeps_format_1),
        TRAFFIC(a_key_that_is_throttled_at_all_gets_at_least_8),
        TRAFFIC(a_backfill_just_before_the_load_neither_hides_the_rise_nor_sets_the_pace),
        TRAFFIC(after_a_jump_it_waits_until_the_pace_is_known),
        UNIT(the_layouts_table_is_made_ahead_of_the_first_raise_and_only_once),
        TRAFFIC(the_next_date_gets_the_count_and_hands_it_on),
        TRAFFIC(what_shards_cannot_cure_is_left_alone),
        TRAFFIC(a_key_that_cannot_be_sharded_or_named_gets_a_reason),
        TRAFFIC(the_file_the_bound_and_older_proxies_are_respected),
        TRAFFIC(raises_are_rare_and_their_number_is_bounded),
        TRAFFIC(after_a_refusal_of_several_keys_it_takes_them_singly_for_a_while),
        TRAFFIC(the_key_that_is_refused_alone_rests_and_the_others_go_together_again),
        TRAFFIC(a_step_that_writes_do_not_reach_is_brought_forward),
        TRAFFIC(only_a_proxys_change_is_cleared_up_and_only_when_overdue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

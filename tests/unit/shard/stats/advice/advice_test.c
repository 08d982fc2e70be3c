/* Most tests count within one second, so that rates are counts. */
#include "shard/stats/advice/advice.h"
#include "tests/unit/support/traffic.h"

#define HOT_RANGE throttled_for("TableWriteKeyRangeThroughputExceeded", "")
#define PROVISIONED(reads, writes) \
    ",'ProvisionedThroughput':{'ReadCapacityUnits':" #reads ",'WriteCapacityUnits':" #writes "}"

enum { NOON_2020_11_25 = 1606305600 };

static const struct invocation invocation = {"tepid", "/etc/t.yaml", " -c /etc/t.yaml", " --region r", "", 7};
static struct json advice, finding;
static enum shard_option option; /* for the next expect() */

static const char *text_in(struct json object, const char *member)
{
    return text_of(json_text(test_arena, json_get(object, member)));
}

/* `kinds` are those of all findings, each followed by a space. */
static void expect_for(struct advised_table table, bool hash_keys, const char *kinds)
{
    struct report report = traffic_report(LONG_WINDOW_S);
    struct buf found = {.arena = test_arena};
    report_settle(test_arena, &report, hash_keys);
    struct advice_request request = {&report, &table, 1, &invocation, option, NOON_2020_11_25, hash_keys};
    advice =
        json_parse(test_arena, report_tree_write(test_arena, advice_tree(test_arena, &request)), &test_error);
    option = OPTION_NEW;
    struct json findings = json_get(advice, "findings");
    assert_true(is_json_array(findings));
    JSON_EACH (each, findings)
        buf_printf(&found, "%s ", text_in(each, "kind"));
    assert_str(buf_str(&found), kinds);
    finding = json_at(findings, 0);
}

#define expect_with(ttl_ms, hash_keys, kinds) \
    expect_for((struct advised_table){traffic.table, .cache_ttl_ms = (ttl_ms)}, hash_keys, kinds)
#define expect(kinds) expect_with(0, false, kinds)
#define assert_yaml(expected) assert_string_equal(text_in(advice, "yaml"), quoted(expected).data)
#define assert_number(object, member, expected) \
    assert_float_equal(json_number(json_get(object, member), -1), expected, 1e-3)

static void put_items(unsigned count, const char *key, const char *attributes, const char *reply)
{
    static unsigned number;
    for (; count; count--, number++)
        send_times(1, "PutItem",
                   put_request(key ? key : TEXT("key-%u", number), TEXT("%u", number), attributes), reply);
}

/* For three seconds, with sort keys that rise by 100 in each. */
static void throttle_rising_key(const char *key, unsigned first)
{
    for (unsigned number = 0; number < 300; number++) {
        traffic.now_ms += number && number % 100 == 0 ? 1000 : 0;
        send_times(1, "PutItem", put_request(key, TEXT("%05u", first + number), ""),
                   number % 4 ? HOT_RANGE : "{}");
    }
}

static const char *each_of(struct json list, const char *member)
{
    struct buf all = {.arena = test_arena};
    JSON_EACH (each, list)
        buf_printf(&all, "%s; ", text_in(each, member));
    return text_of(buf_str(&all));
}

static void throttle_key(const char *key)
{
    put_items(25, key, "", "{}");
    put_items(75, key, "", HOT_RANGE);
}

TEST(a_quiet_table_needs_nothing)
{
    put_items(200, "a", "", "{}");
    send_times(50, "GetItem", key_request("a", "1", ""), "{}");
    expect("");
    assert_yaml("");
}

TEST(a_key_near_the_limit_gets_shards_before_it_is_throttled)
{
    put_items(90, "a", attribute_of_length("b", 10000), "{}");
    send_times(10, "Query", query_request("a", ""), "{'Count':0}");
    expect("hot_key ");
    assert_false(is_json_true(json_get(finding, "urgent")));
    assert_mentions(text_in(finding, "remedy"),
                    "2 requests instead of 1, which adds up to 0.5 RCU: 5 a second");
    assert_yaml("tables:\n  'events':\n    keys:\n      'a': 2\n");
}

TEST(a_throttled_key_gets_shards_by_what_one_has_shown_it_takes)
{
    throttle_key("device-7");
    put_items(2, "bystander", "", HOT_RANGE);
    expect("hot_key ");
    assert_number(finding, "shards", 8);
    assert_mentions(text_in(finding, "evidence"),
                    "75% of what it sends is throttled (TableWriteKeyRangeThroughputExceeded)");
}

TEST(the_yaml_keeps_all_that_the_table_has)
{
    traffic_table("", "'separator':'#','shards':2,'keys':{'device-*':{'shards':4,'from':'0'}}");
    throttle_key("device-7");
    struct table_setting settings[] = {{STR("cache_ttl"), STR("1500ms")}};
    expect_for((struct advised_table){traffic.table, .settings = settings, .setting_count = 1}, false,
               "hot_key ");
    assert_yaml("tables:\n  'events':\n    separator: '#'\n    shards: 2\n    keys:\n"
                "      'device-*': {shards: 4, from: '0'}\n      'device-7': {shards: 32, from: '0'}\n"
                "    cache_ttl: 1500ms\n");
}

TEST(a_date_shards_the_days_to_come_and_a_star_ends_a_name)
{
    throttle_key("orders#2020-11-25");
    put_items(10, "a*b", "", "{}");
    put_items(90, "a*b", "", HOT_RANGE);
    option = OPTION_ALL;
    expect("hot_key hot_key ");
    assert_yaml("tables:\n  'events':\n    keys:\n      'a*': 20\n      'orders#*': 8\n");
}

TEST(only_a_real_date_widens_the_rule)
{
    static const char *const cases[][2] = {
        {"2026-12-25", "shards: 8"},
        {"20261225T10", "shards: 8"},
        {"log/2026122523", "\"log/*\": 8"},
        {"day#202612#eu", "\"day#*\": 8"},
        {"8f14e45f-2010-11ec-a2010-12", "-12\": 8"},
        {"user-20101299", "99\": 8"},
        {"2026-19", "19\": 8"},
        {"sku201012", "12\": 8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        meter_free(traffic.meter);
        traffic.meter = meter_new(1);
        throttle_key(cases[i][0]);
        option = OPTION_ALL;
        expect("hot_key ");
        assert_mentions(text_in(advice, "yaml"), cases[i][1]);
    }
}

TEST(a_hidden_key_with_a_rule_is_not_given_the_tables_count)
{
    traffic_table("", "'keys':{'secret':{'shards':4}}");
    throttle_key("secret");
    expect_with(0, true, "hot_key ");
    assert_mentions(text_in(finding, "remedy"), "raise its entry");
    assert_yaml("");
}

TEST(a_file_that_is_not_applied_yet_is_pointed_out)
{
    struct layout desired = {plain_layout.separator, .table.shards = 64};
    traffic_table("", "'shards':2");
    struct advised_table table = {traffic.table, .desired = {.layout = &desired, .named_exactly = true}};
    throttle_key("a");
    expect_for(table, false, "hot_key ");
    assert_mentions(text_in(finding, "remedy"), "already gives it 64");
    assert_string_equal(each_of(json_get(advice, "commands"), "kind"), "reshard; ");
    assert_yaml("");
    desired.table.shards = 3;
    expect_for(table, false, "hot_key ");
    assert_mentions(text_in(advice, "yaml"), "drops the file's changes");
    assert_mentions(text_in(finding, "remedy"), "The file has other changes");
}

TEST(the_step_and_the_date_that_move_nothing_come_first)
{
    traffic_table("", "'shards':2,'key_format':'%Y-%m-%d'");
    struct advised_table table = {traffic.table, .desired = {traffic.table->to, .named_exactly = true}};
    throttle_rising_key("2020-11-25", 0);
    expect_for(table, false, "hot_key ");
    assert_string_equal(each_of(json_get(finding, "options"), "name"), "new; key; all; ");
    assert_mentions(each_of(json_get(finding, "options"), "cost"), "about 6000 write units for each minute");
    assert_str(quoted("tables:\n  'events':\n    dates_from:\n      '2020-11-26': 16\n    keys:\n"
                      "      '2020-11-25': {shards: 2, steps: [{from: '06300', shards: 16}]}\n"),
               text_in(advice, "changes"));
    assert_string_equal(each_of(json_get(advice, "commands"), "command"),
                        "tepid advise -c /etc/t.yaml --apply; kill -HUP 7; "
                        "tepid reshard -c /etc/t.yaml --region r --table events; ");
    option = OPTION_KEY;
    expect_for(table, false, "hot_key ");
    assert_mentions(text_in(advice, "changes"), "\"2020-11-25\": 16\n");
    assert_mentions(each_of(json_get(advice, "commands"), "command"), "--apply --option key; ");
}

TEST(a_stream_is_warned_of_whichever_option_is_chosen)
{
    traffic_table(",'StreamSpecification':{'StreamEnabled':true}", "");
    throttle_rising_key("2020-11-25", 0);
    for (enum shard_option each = 0; each < SHARD_OPTIONS; each++) {
        option = each;
        expect("hot_key ");
        struct json reshard = json_at(json_get(advice, "commands"), 2);
        assert_mentions(text_in(reshard, "purpose"), "consumers read through tepid or decode");
        assert_mentions(text_in(reshard, "command"), "--table events --streams-ok");
    }
}

TEST(the_first_empty_date_follows_both_the_key_and_the_clock)
{
    static const char *const cases[][3] = {{"%Y-%m-%d", "2019-01-01", "2020-11-26"},
                                           {"%Y-%m-%d", "2020-12-31", "2021-01-01"},
                                           {"m#%Y%m", "m#202011", "m#202012"},
                                           {"%Y-%m-%dT%H", "2020-11-25T12", "2020-11-25T13"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        meter_free(traffic.meter);
        traffic.meter = meter_new(1);
        traffic_table("", TEXT("'key_format':'%s'", cases[i][0]));
        throttle_key(cases[i][1]);
        expect("hot_key ");
        assert_mentions(text_in(advice, "changes"), TEXT("dates_from:\n      \"%s\": 8\n", cases[i][2]));
        assert_mentions(each_of(json_get(finding, "options"), "cost"), "this key stays as it is");
    }
}

TEST(a_key_has_the_count_of_the_step_that_it_is_written_in)
{
    traffic_table("", "'keys':{'a':{'shards':8,'from':'01000'}}");
    throttle_rising_key("a", 0);
    expect("hot_key ");
    assert_mentions(text_in(finding, "evidence"), "to 1 stored key;");
    assert_mentions(text_in(finding, "remedy"), "already has a step to 8");
    assert_yaml("");
    send_times(1, "PutItem", put_request("a", "01000", ""), "{}");
    traffic.now_ms += 1000;
    send_times(1, "PutItem", put_request("a", "01001", ""), "{}");
    expect("");
}

TEST(a_step_keeps_a_later_one_that_has_more_shards)
{
    traffic_table("", "'keys':{'a':{'shards':64,'from':'90000'}}");
    throttle_rising_key("a", 0);
    expect("hot_key ");
    assert_mentions(text_in(advice, "changes"),
                    "[{from: \"06300\", shards: 8}, {from: \"90000\", shards: 64}]");
    traffic.table = table_with_layout(
        test_arena, traffic.table,
        layout_of(
            "'keys':{'a':{'shards':1,'steps':[{'from':'06300','shards':8},{'from':'90000','shards':64}]}}"));
    expect("hot_key ");
    assert_mentions(text_in(finding, "remedy"), "already has a step to 8");
}

TEST(a_reshard_that_has_not_moved_anything_yet_is_not_taken_for_done)
{
    traffic.table = table_resharding(traffic.table, STATE_CHECKING, "'shards':8");
    throttle_key("a");
    expect("hot_key ");
    assert_number(finding, "shards", 8);
    assert_mentions(text_in(finding, "remedy"), "A reshard of the table has begun");
    assert_yaml("");
}

TEST(one_hot_item_gets_no_shards_in_an_index_either)
{
    const char *reply = throttled_for("IndexWriteKeyRangeThroughputExceeded", "/index/by_status");
    traffic_table(STATUS_INDEX("ALL"), "");
    send_times(100, "PutItem", put_request("a", "count", ",'status':{'S':'OPEN'}"), reply);
    for (unsigned i = 0; i < 50; i++)
        send_times(1, "PutItem", put_request(TEXT("%u", i), "profile", ",'status':{'S':'NEW'}"), reply);
    expect("hot_item hot_index_key ");
    assert_mentions(text_in(finding, "title"), "\"OPEN\" in index by_status");
}

TEST(a_hot_key_does_not_decide_which_capacity_is_lacking)
{
    traffic_table(PROVISIONED(5, 2500), "");
    throttle_key("a");
    send_times(20, "GetItem", key_request("b", "1", ""),
               throttled_for("TableReadProvisionedThroughputExceeded", ""));
    expect("hot_key under_provisioned ");
    assert_mentions(text_in(json_at(json_get(advice, "findings"), 1), "title"), "Too little read capacity");
}

TEST(reads_and_writes_may_both_lack_capacity)
{
    traffic_table(PROVISIONED(5, 5), "");
    put_items(75, "a", "", throttled_for("TableWriteProvisionedThroughputExceeded", ""));
    send_times(20, "GetItem", key_request("b", "1", ""),
               throttled_for("TableReadProvisionedThroughputExceeded", ""));
    expect("under_provisioned under_provisioned ");
    assert_mentions(text_in(finding, "evidence"), "20 requests a second");
}

TEST(throttled_queries_weigh_as_much_as_those_that_got_through)
{
    send_times(10, "Query", query_request("a", ""),
               TEXT("{'Count':1,'Items':[{'a':{'BOOL':true}%s}]}", attribute_of_length("b", 100 * 4096 - 3)));
    send_times(5, "Query", query_request("a", ""), throttled_for("TableReadKeyRangeThroughputExceeded", ""));
    expect("read_hot_key ");
    assert_mentions(text_in(finding, "evidence"), "750 read units");
    assert_mentions(text_in(finding, "evidence"), "33% of what it sends");
}

TEST(burst_does_not_lift_a_key_past_a_partition)
{
    traffic_table(PROVISIONED(3000, 5000) ",'TableSizeBytes':1000", "");
    put_items(120, "a", attribute_of_length("b", 10000), "{}");
    expect("hot_key ");
    struct json estimate = json_at(json_get(advice, "estimates"), 0);
    assert_false(json_exists(json_get(estimate, "partition_write_burst_s")));
    assert_mentions(text_in(estimate, "text"), "for under 0.1 GB");
    assert_mentions(text_in(estimate, "text"), "No burst takes its hottest key past");
}

TEST(hidden_keys_stay_out_of_the_advice)
{
    traffic_table("", "'keys':{'secret-too':{'shards':4}}");
    throttle_rising_key("secret", 77700);
    expect_with(0, true, "hot_key ");
    assert_false(str_contains(json_source(advice), STR("from")));
    assert_false(str_contains(json_source(advice), STR("secret")));
    assert_mentions(text_in(advice, "yaml"), "    shards: 8\n    keys: PUT THE PRESENT LIST");
}

TEST(one_hot_item_gets_a_warning_and_no_shards)
{
    send_times(25, "UpdateItem", key_request("a", "count", ""), "{}");
    send_times(75, "UpdateItem", key_request("a", "count", ""), HOT_RANGE);
    expect("hot_item ");
    assert_mentions(text_in(finding, "evidence"), "whose sort key is \"count\"");
    assert_yaml("tables:\n  'events':\n    combine_writes: true\n");
    expect_for((struct advised_table){traffic.table, .combine_writes = true}, false, "hot_item ");
    assert_mentions(text_in(finding, "remedy"), "items in the app");
    assert_yaml("");
}

TEST(combining_is_seen_to_work_when_its_retries_outnumber_the_apps_writes)
{
    const char *request = key_request("a", "count", "");
    hit_times(40, "UpdateItem", request, "{}");
    send_groups(10, request, "{}");
    send_groups(35, request, HOT_RANGE);
    expect_for((struct advised_table){traffic.table, .combine_writes = true}, false, "hot_item ");
    assert_mentions(text_in(finding, "remedy"), "sends its 40 writes a second as 10,");
    assert_str(json_source(json_get(finding, "urgent")), "false");
}

TEST(a_hot_index_is_told_from_the_table_that_it_holds_back)
{
    traffic_table(STATUS_INDEX("ALL"), "");
    put_items(50, "a", ",'status':{'S':'OPEN'}", "{}");
    put_items(50, "a", ",'status':{'S':'OPEN'}",
              throttled_for("IndexWriteKeyRangeThroughputExceeded", "/index/by_status"));
    expect("hot_index_key ");
    assert_yaml("tables:\n  'events':\n    indexes:\n      'by_status':\n        key: 'status'\n"
                "        stored_as: 'by_status_sharded'\n        keys:\n          'OPEN': 4\n");
}

TEST(too_little_capacity_is_not_put_down_to_a_key)
{
    traffic_table(PROVISIONED(10, 25), "");
    put_items(25, "a", "", "{}");
    put_items(75, "a", "", throttled_for("TableWriteProvisionedThroughputExceeded", ""));
    expect("under_provisioned ");
    assert_mentions(text_in(finding, "evidence"), "100 write units a second, and has 25");
    assert_yaml("");
}

TEST(without_a_reason_the_description_decides)
{
    traffic_table(PROVISIONED(10, 25), "");
    put_items(100, "a", "", "{'__type':'x#ThrottlingException'}");
    expect("under_provisioned ");
    traffic_table(PROVISIONED(10, 2500), "");
    expect("hot_key ");
    assert_mentions(text_in(finding, "evidence"), "no reason given");
}

TEST(a_hot_range_without_a_hot_key_is_said_to_be_one)
{
    put_items(100, NULL, "", HOT_RANGE);
    expect("unexplained_throttles ");
}

TEST(a_read_hot_key_gets_a_ttl)
{
    send_times(200, "GetItem", key_request("a", "1", ""), "{}");
    expect("read_hot_key ");
    assert_number(finding, "saves_rcu_per_s", 100);
    assert_yaml("tables:\n  'events':\n    cache_ttl: 5s\n");
    expect_with(5000, false, "");
}

TEST(consistent_reads_get_no_ttl)
{
    send_times(200, "GetItem", key_request("a", "1", ",'ConsistentRead':true"),
               throttled_for("TableReadKeyRangeThroughputExceeded", ""));
    expect("read_hot_key ");
    assert_mentions(text_in(finding, "remedy"), "Drop ConsistentRead");
    assert_yaml("");
}

TEST(partitions_and_burst_are_estimated)
{
    traffic_table(PROVISIONED(3000, 50) ",'TableSizeBytes':48000000000", "");
    put_items(200, "a", "", "{}");
    expect("");
    struct json estimate = json_at(json_get(advice, "estimates"), 0);
    assert_number(estimate, "partitions", 5);
    assert_number(estimate, "rcu_each", 600);
    assert_number(estimate, "write_burst_s", 300.0 * 50 / 150);
    assert_number(estimate, "partition_write_burst_s", 300.0 * 10 / 190);
    assert_false(json_exists(json_get(estimate, "read_burst_s")));
    traffic_table(PROVISIONED(4500, 1600), "");
    expect("");
    assert_number(json_at(json_get(advice, "estimates"), 0), "partitions", 4);
}

TEST(large_items_that_are_updated_are_found_by_their_big_attribute)
{
    for (unsigned i = 0; i < 4; i++) {
        send_times(
            1, "PutItem",
            put_request(TEXT("%u", i), "s",
                        TEXT("%s%s", attribute_of_length("bio", 1500), attribute_of_length("photo", 38000))),
            "{}");
        send_times(2, "UpdateItem", key_request(TEXT("%u", i), "s", ""), "{}");
    }
    expect("large_items ");
    assert_number(finding, "saves_wcu_per_s", 8 * 38);
    assert_mentions(text_in(finding, "evidence"), "\"photo\" is 96%");
    assert_mentions(text_in(finding, "remedy"), "S3, which saves 296; or compress it, which saves 144");
}

TEST(what_is_compressed_already_is_not_advised_to_be)
{
    traffic_table("", "'compress':['photo']");
    send_times(1, "PutItem", put_request("a", "s", attribute_of_length("photo", 38000)), "{}");
    send_times(8, "UpdateItem", key_request("a", "s", ""), "{}");
    expect("large_items ");
    assert_mentions(text_in(finding, "remedy"), "that large with compress: [\"photo\"]");
}

TEST(a_filter_that_keeps_little_is_found)
{
    const char *filter = ",'FilterExpression':'#s = :k','ExpressionAttributeNames':{'#s':'status'}";
    const char *items = TEXT("[{'a':{'BOOL':true}%s}]", attribute_of_length("b", 2045));
    send_times(2, "Query", query_request("a", filter),
               TEXT("{'Count':1,'Items':%s,'ScannedCount':100}", items));
    send_times(50, "Query", query_request("a", ",'FilterExpression':'b = :k'"),
               TEXT("{'Count':1,'Items':%s,'ScannedCount':1}", items));
    expect("wasteful_filter ");
    assert_mentions(text_in(finding, "evidence"), "\"Query: status = :k\" keeps 1% of 200 items");
    assert_number(finding, "saves_rcu_per_s", 50 - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRAFFIC(a_quiet_table_needs_nothing),
        TRAFFIC(a_key_near_the_limit_gets_shards_before_it_is_throttled),
        TRAFFIC(a_throttled_key_gets_shards_by_what_one_has_shown_it_takes),
        TRAFFIC(the_yaml_keeps_all_that_the_table_has),
        TRAFFIC(a_date_shards_the_days_to_come_and_a_star_ends_a_name),
        TRAFFIC(only_a_real_date_widens_the_rule),
        TRAFFIC(a_hidden_key_with_a_rule_is_not_given_the_tables_count),
        TRAFFIC(a_file_that_is_not_applied_yet_is_pointed_out),
        TRAFFIC(the_step_and_the_date_that_move_nothing_come_first),
        TRAFFIC(a_stream_is_warned_of_whichever_option_is_chosen),
        TRAFFIC(the_first_empty_date_follows_both_the_key_and_the_clock),
        TRAFFIC(a_key_has_the_count_of_the_step_that_it_is_written_in),
        TRAFFIC(a_step_keeps_a_later_one_that_has_more_shards),
        TRAFFIC(a_reshard_that_has_not_moved_anything_yet_is_not_taken_for_done),
        TRAFFIC(one_hot_item_gets_no_shards_in_an_index_either),
        TRAFFIC(a_hot_key_does_not_decide_which_capacity_is_lacking),
        TRAFFIC(reads_and_writes_may_both_lack_capacity),
        TRAFFIC(throttled_queries_weigh_as_much_as_those_that_got_through),
        TRAFFIC(burst_does_not_lift_a_key_past_a_partition),
        TRAFFIC(hidden_keys_stay_out_of_the_advice),
        TRAFFIC(one_hot_item_gets_a_warning_and_no_shards),
        TRAFFIC(combining_is_seen_to_work_when_its_retries_outnumber_the_apps_writes),
        TRAFFIC(a_hot_index_is_told_from_the_table_that_it_holds_back),
        TRAFFIC(too_little_capacity_is_not_put_down_to_a_key),
        TRAFFIC(without_a_reason_the_description_decides),
        TRAFFIC(a_hot_range_without_a_hot_key_is_said_to_be_one),
        TRAFFIC(a_read_hot_key_gets_a_ttl),
        TRAFFIC(consistent_reads_get_no_ttl),
        TRAFFIC(partitions_and_burst_are_estimated),
        TRAFFIC(large_items_that_are_updated_are_found_by_their_big_attribute),
        TRAFFIC(what_is_compressed_already_is_not_advised_to_be),
        TRAFFIC(a_filter_that_keeps_little_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A day of shifting hot keys, second by second. The decisions are the shipped ones; the partitions, the
 * meter's window and the time that a change takes are the model that docs/savings.md describes. */
#include <math.h>
#include <sys/param.h>

#include "shard/stats/sort_trend.h"
#include "shard/tune/tuning.h"
#include "tests/unit/support/tables.h"

enum { HOUR_S = 3600, HOURS = 24, KEYS = 200, QUIET_WCU = 5, CLIMB_S = 600, SETTLE_S = 7, CHANGE_S = 15 };

/* The key of one hour. */
struct hot {
    struct str key;
    struct sort_trend trend;
    struct measures seconds[SHORT_WINDOW_S];
    unsigned known_s, shards, first_throttle_s;
};

struct day {
    const struct table *table;
    struct tuning tuning;
    struct layout target;
    unsigned changes_at_s; /* 0 unless a change is under way */
    double sent, throttled, read_units;
    unsigned slowest_cure_s, throttled_climbs;
};

static bool climbs(unsigned second)
{
    return second / HOUR_S % 2;
}

static double demand_at(unsigned second)
{
    static const double peaks[] = {1500, 2500, 4000, 6000, 900};
    double peak = peaks[second / HOUR_S % COUNT_OF(peaks)];
    return climbs(second) ? fmax(QUIET_WCU, peak * fmin(1, (double)(second % HOUR_S) / CLIMB_S)) : peak;
}

static void write_for_a_second(struct arena *arena, struct day *day, struct hot *hot, unsigned second)
{
    struct str sort = arena_printf(arena, "%08u", 1000 * second);
    struct key_rule rule = spread_rule(&day->table->from->table, hot->key);
    unsigned shards =
        steps_count_at(arena, rule.steps, rule.step_count, TYPE_S, sort, rule_first_count(rule));
    float sent = (float)demand_at(second), refused = fmaxf(0, sent - (float)(shards * PARTITION_WCU));
    struct written_keys written = {0};
    written_keys_add(&written, sort, false, shards);
    bool rises = sort_trend_take(&hot->trend, &written, second);
    hot->known_s = shards == hot->shards ? hot->known_s + 1 : 1;
    hot->shards = shards;
    hot->seconds[second % SHORT_WINDOW_S] = (struct measures){{[ASKED_WRITES] = sent,
                                                               [ASKED_WCU] = sent,
                                                               [SENT_WCU] = sent,
                                                               [RISING_WRITES] = rises ? sent : 0,
                                                               [THROTTLED_WRITES] = refused,
                                                               [REFUSED_WCU] = refused,
                                                               [BLAMED_WCU] = refused}};
    day->sent += sent + (KEYS - 1) * QUIET_WCU;
    day->throttled += refused;
    if (refused > 0 && !hot->first_throttle_s) {
        hot->first_throttle_s = second;
        day->throttled_climbs += climbs(second);
    }
    if (refused > 0)
        day->slowest_cure_s = MAX(day->slowest_cure_s, second + 1 - hot->first_throttle_s);
}

/* A Query of a whole key asks each of its stored keys, for half a unit. */
static double query_units(const struct spread *spread)
{
    double stored_keys = (double)(KEYS - spread->rule_count) * spread->shards;
    for (size_t i = 0; i < spread->rule_count; i++)
        stored_keys += spread->rules[i].shards + rule_has_bare_key(spread->rules[i]);
    return stored_keys / 2;
}

static void look(struct arena *arena, struct day *day, const struct hot *hot, unsigned second)
{
    struct summary whole = {.subject = {.table = STR("events"), .shards = 1}};
    for (unsigned back = 0; back < MIN(hot->known_s, SHORT_WINDOW_S); back++)
        measures_add(&whole.rates, &hot->seconds[(second - back) % SHORT_WINDOW_S], 1.0F / SHORT_WINDOW_S);
    struct summary key = whole;
    key.subject = (struct subject){second / HOUR_S + 1, STR("events"), .key = hot->key,
                                   sort_trend_ahead(arena, &hot->trend, STEP_LEAD_S), .shards = hot->shards};
    key.trend = &hot->trend;
    struct report report = {.of = {[SUBJECT_RESOURCE] = {&whole, 1}, [SUBJECT_KEY] = {&key, 1}}};
    struct tuning_request request = {&report, {.table = day->table}, 64, 1000 * SETTLE_S, 60000, second};
    struct tuning_plan plan = tuning_look(arena, &day->tuning, &request);
    if (plan.action != PLAN_RAISE)
        return;
    assert_true(
        layout_decode(test_arena, layout_encode(test_arena, &plan.target), &day->target, &test_error));
    day->changes_at_s = second + CHANGE_S;
}

static struct day live_a_day(const char *name, const char *layout, bool tunes)
{
    struct day day = {.table = table_of(definition_of("events", "S", "", ""), layout)};
    struct arena *scratch = arena_new();
    struct hot hot = {0};
    for (unsigned second = 1; second < HOURS * HOUR_S; second++) {
        arena_reset(scratch);
        if (second == 1 || second % HOUR_S == 0)
            hot = (struct hot){.key = str_of(TEXT("device-%u", second / HOUR_S))};
        if (second == day.changes_at_s) {
            day.table = table_with_layout(test_arena, day.table, &day.target);
            day.changes_at_s = hot.known_s = 0;
        }
        write_for_a_second(scratch, &day, &hot, second);
        day.read_units += query_units(&day.table->from->table);
        if (tunes && !day.changes_at_s && second % TUNING_LOOK_S == 0)
            look(scratch, &day, &hot, second);
    }
    arena_free(scratch);
    print_message("%-16s %9.0f of %.0f writes throttled (%.2f%%), for at most %u s; %.1f million read units; "
                  "%zu raises\n",
                  name, day.throttled, day.sent, 100 * day.throttled / day.sent, day.slowest_cure_s,
                  day.read_units / 1e6, day.table->from->raises.count);
    return day;
}

TEST(tuning_ends_throttles_in_21_s_for_a_fraction_of_a_fixed_counts_reads)
{
    struct day none = live_a_day("no shards", "", false),
               fixed = live_a_day("shards: 8", "'shards':8", false),
               tuned = live_a_day("auto_shards: 64", "", true);
    assert_true(tuned.throttled < none.throttled / 100);
    assert_true(tuned.read_units < fixed.read_units / 4);
    assert_in_range(tuned.slowest_cure_s, 1, 21);
    print_message("keys that climbed and were throttled: %u, and %u with no shards\n", tuned.throttled_climbs,
                  none.throttled_climbs);
    assert_true(none.throttled_climbs > 0);
    assert_int_equal(tuned.throttled_climbs, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT(tuning_ends_throttles_in_21_s_for_a_fraction_of_a_fixed_counts_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "shard/tune/tuning.h"

#include <math.h>
#include <sys/param.h>

#include "shard/stats/advice/dates.h"
#include "shard/stats/sort_trend.h"

enum {
    LEAD_MARGIN_S = 2, /* for the calls of a change, beyond its two waits */
    TABLE_REST_S = 20, /* after any refusal */
    LEAST_IF_THROTTLED = 8,
};

struct tuning_look {
    struct arena *arena;
    struct tuning *tuning;
    const struct tuning_request *request;
    const struct table *table;
    bool acts;    /* else it only finds out whether there is anything to do */
    bool is_last; /* it decides on the evidence that it has */
    bool found;
    bool waits; /* for more evidence about some key */
    struct tuning_plan plan;
};

static void add_recent(struct recent_keys *keys, uint64_t id, int64_t unix_time)
{
    keys->ring[keys->added++ % COUNT_OF(keys->ring)] = (struct recent_key){id, unix_time + REFUSAL_REST_S};
}

static bool is_recent(const struct recent_keys *keys, uint64_t id, int64_t unix_time)
{
    for (size_t i = 0; i < COUNT_OF(keys->ring); i++) {
        if (keys->ring[i].id == id && unix_time < keys->ring[i].until)
            return true;
    }
    return false;
}

/* The time of a raise is in the record, so the interval holds for the whole fleet. */
static bool was_just_raised(const struct tuning_look *look, struct str key)
{
    const struct raise *last = raises_find(&look->table->from->raises, key);
    return last && (uint64_t)look->request->unix_time < last->at + RAISE_INTERVAL_S;
}

static bool is_resting(const struct tuning_look *look, const struct subject *key)
{
    return was_just_raised(look, key->key) ||
           is_recent(&look->tuning->refused, key->id, look->request->unix_time);
}

static void pass_over(struct tuning_look *look, const struct subject *key, const char *reason)
{
    if (is_recent(&look->tuning->explained, key->id, look->request->unix_time))
        return;
    look->found = true;
    if (!look->acts)
        return;
    *ARENA_PUSH(look->arena, look->plan.passed, look->plan.passed_count) =
        (struct passed_key){key->key, reason};
    add_recent(&look->tuning->explained, key->id, look->request->unix_time);
}

static const char *out_of_rules(const struct tuning_look *look)
{
    struct stream_caveat caveat = stream_caveat(look->table);
    const char *flags = arena_printf(look->arena, "-c FILE --table %.*s", STR_ARG(look->table->name)).data;
    return arena_printf(
               look->arena,
               "the table has all the rules that auto_shards may make; put those that `tepid check %s` "
               "lists in the file and run `tepid reshard %s%s`, or drop them with `tepid reshard %s "
               "--drop-auto%s`%s",
               flags, flags, caveat.flag, flags, caveat.flag, caveat.sentence)
        .data;
}

/* NULL if the raise was added to the plan; else why not. */
static const char *add_raise(struct tuning_look *look, const struct summary *evidence, struct str key,
                             struct count_step step)
{
    const struct measures *rates = &evidence->rates;
    struct raise raise = {key, step, (uint64_t)look->request->unix_time,
                          (uint64_t)lround(rates->of[SENT_WCU]),
                          (uint64_t)lround(100 * rates->of[BLAMED_WCU] / fmax(rates->of[SENT_WCU], 1))};
    const struct layout *file = look->request->given.desired.layout;
    struct layout raised = look->plan.target;
    layout_apply_raises(look->arena, &raised, (struct raises){&raise, 1}, look->table->schema.keys.sort.type);
    if (file && str_equal(spread_rule(&file->table, key).pattern, key))
        return "the file has a rule for it, which outranks auto_shards";
    if (raised.raises.count == look->plan.target.raises.count)
        return "it has a stored rule that leaves no place for a step";
    if (raised.raises.count > MAX_RAISES || layout_encode(look->arena, &raised).len > MAX_LAYOUT_LEN)
        return out_of_rules(look);
    if (look->request->lease_ms <= LEASE_MS && layout_needs_format_2(&raised) &&
        !layout_needs_format_2(look->table->from))
        return "its step needs stored format 2, and `lease: 2s` says that older proxies may share the table";
    look->plan.target = raised;
    *ARENA_PUSH(look->arena, look->plan.raises.list, look->plan.raises.count) = raise;
    return NULL;
}

/* The date gets a rule of its own under `keys`. An entry under `dates_from` would cover all later dates too,
 * so that change would need a Scan. */
static bool raise_next_date(struct tuning_look *look, const struct summary *summary, unsigned shards)
{
    const struct spread *spread = &look->plan.target.table;
    if (!spread->format.source.data || !key_format_fits(&spread->format, summary->subject.key))
        return false;
    struct str date =
        date_after(look->arena, &spread->format, summary->subject.key, look->request->unix_time);
    return !was_just_raised(look, date) &&
           !add_raise(look, summary, date, (struct count_step){STR_NONE, shards});
}

static void note_key(struct tuning_look *look, const struct summary *summary)
{
    look->found = true;
    look->plan.ids[look->plan.key_count++] = summary->subject.id;
}

static bool has_room(const struct tuning_look *look)
{
    bool goes_singly = look->request->unix_time < look->tuning->singly_until;
    return look->plan.key_count < (goes_singly ? 1 : MOST_KEYS_AT_ONCE);
}

/* A power of two, so that a key whose load creeps up takes few steps. */
static unsigned count_for(unsigned needed, unsigned bound)
{
    unsigned count = 2;
    while (count < needed)
        count *= 2;
    return MIN(count, bound);
}

/* The figures of a key that has just been throttled understate its need: they average in the quieter seconds
 * before, and apps back off. Too few shards would leave it throttled until the next raise is allowed. */
static unsigned shards_needed(const struct hot_key *hot)
{
    const struct measures *rates = &hot->summary->rates;
    bool is_throttled = rates->of[BLAMED_WCU] > rates->of[SENT_WCU] / 100;
    return is_throttled ? MAX(hot->shards, LEAST_IF_THROTTLED) : hot->shards;
}

static const char *add_step(struct tuning_look *look, const struct hot_key *hot, unsigned shards)
{
    const struct summary *summary = hot->summary;
    unsigned lead_s = 2 * look->request->settle_ms / 1000 + LEAD_MARGIN_S;
    struct str from = hot->rises ? sort_trend_ahead(look->arena, summary->trend, lead_s) : STR_NONE;
    return from.len ? add_raise(look, summary, summary->subject.key, (struct count_step){from, shards})
                    : "its sort keys are not seen to rise, so more shards would move its items";
}

/* In the first seconds of a surge it is not known whether the sort keys rise, or how fast. A step that is
 * placed too low makes items move, and a reason that is given too soon may be wrong. */
static bool needs_more_evidence(const struct tuning_look *look, const struct hot_key *hot)
{
    if (look->is_last)
        return false;
    return hot->rises
               ? !sort_trend_is_steady(hot->summary->trend)
               : !is_recent(&look->tuning->explained, hot->summary->subject.id, look->request->unix_time);
}

static void consider(struct tuning_look *look, const struct hot_key *hot)
{
    const struct summary *summary = hot->summary;
    const struct subject *key = &summary->subject;
    unsigned shards = count_for(shards_needed(hot), look->request->bound);
    /* A key that rises without a trend here is written only by other proxies, which will raise it. */
    if (is_resting(look, key) || !has_room(look) || (hot->rises && !summary->trend))
        return;
    if (hot->obstacle) {
        pass_over(look, key, hot->obstacle);
    } else if (!key_can_be_named(summary)) {
        pass_over(look, key, "no rule can name it: it is hidden by hash_keys, is very long, or holds a *");
    } else if (shards <= key->shards) {
        pass_over(look, key, "it has all the shards that auto_shards allows");
    } else if (needs_more_evidence(look, hot)) {
        look->waits = true;
    } else {
        const char *reason = add_step(look, hot, shards);
        if (raise_next_date(look, summary, shards) || !reason)
            note_key(look, summary);
        if (reason)
            pass_over(look, key, reason);
    }
}

/* A date that was raised is no longer hot, but the next one will be unless it gets the count too. */
static void carry_to_next_date(struct tuning_look *look, const struct summary *summary)
{
    const struct subject *key = &summary->subject;
    const struct spread *spread = &look->plan.target.table;
    if (!str_equal(key->table, look->table->name) || key->index.len || !has_room(look) ||
        !spread->format.source.data || !raises_find(&look->table->from->raises, key->key) ||
        is_resting(look, key))
        return;
    double load = load_of(0, summary->rates.of[SENT_WCU]);
    struct str date = date_after(look->arena, &spread->format, key->key, look->request->unix_time);
    unsigned present = spread_rule(spread, date).shards;
    unsigned shards = count_for((unsigned)ceil(HEADROOM * load), look->request->bound);
    if (load < NEAR_LIMIT * present || shards <= present || was_just_raised(look, date))
        return;
    if (!look->is_last) /* there is no hurry, and a date that has just begun does not fill the window yet */
        look->waits = true;
    else if (raise_next_date(look, summary, shards))
        note_key(look, summary);
}

static void find_raises(struct tuning_look *look)
{
    const struct tuning_request *request = look->request;
    const struct summaries *keys = &request->report->of[SUBJECT_KEY];
    struct hot_key *hot;
    size_t count = advice_hot_keys(
        look->arena,
        &(struct advice_request){request->report, &request->given, 1, .unix_time = request->unix_time}, &hot);
    look->plan.target = *look->table->from;
    if (request->given.desired.layout && !layout_is_sharded(look->table->from))
        look->plan.target.separator = request->given.desired.layout->separator;
    for (size_t i = 0; i < count; i++)
        consider(look, &hot[i]);
    for (size_t i = 0; i < keys->count; i++)
        carry_to_next_date(look, &keys->list[i]);
}

/* Whether a proxy's change has gone on for longer than is usual. If that proxy is still alive, its lock will
 * refuse the clearing up. */
static bool is_overdue(struct tuning *tuning, const struct tuning_request *request)
{
    if (!record_is_tuning(&request->given.table->record)) {
        tuning->clears_up_at = 0;
        return false;
    }
    bool is_due = tuning->clears_up_at && request->unix_time >= tuning->clears_up_at;
    if (is_due || !tuning->clears_up_at)
        tuning->clears_up_at = request->unix_time + 3 * request->settle_ms / 1000;
    return is_due;
}

struct tuning_plan tuning_look(struct arena *arena, struct tuning *tuning,
                               const struct tuning_request *request)
{
    const struct table *table = request->given.table;
    struct tuning_look look = {arena,
                               tuning,
                               request,
                               table,
                               .acts = tuning->hot_looks + 1 >= TUNING_HOT_LOOKS,
                               .is_last = tuning->hot_looks + 1 >= TUNING_LAST_LOOK};
    if (is_overdue(tuning, request))
        return (struct tuning_plan){.action = PLAN_CLEAR_UP};
    if (table->record.state == STATE_READY && request->unix_time >= tuning->rests_until)
        find_raises(&look);
    look.plan.action = look.acts && look.plan.key_count ? PLAN_RAISE : PLAN_NOTHING;
    bool is_undecided = look.plan.action == PLAN_NOTHING && (look.waits || (look.found && !look.acts));
    tuning->hot_looks = is_undecided ? tuning->hot_looks + 1 : 0;
    return look.plan;
}

void tuning_learn(struct tuning *tuning, const struct tuning_plan *plan, enum change_outcome outcome,
                  int64_t unix_time)
{
    if (plan->action != PLAN_RAISE || outcome != CHANGE_REFUSED)
        return;
    tuning->rests_until = unix_time + TABLE_REST_S;
    tuning->clears_up_at = unix_time; /* the record may still hold the refused change */
    tuning->singly_until = plan->key_count > 1 ? unix_time + REFUSAL_REST_S : 0;
    if (plan->key_count == 1)
        add_recent(&tuning->refused, plan->ids[0], unix_time);
}

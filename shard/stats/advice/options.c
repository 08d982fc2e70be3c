/* The ways to give a hot key more shards, and what each of them costs. */
#include <math.h>
#include <sys/param.h>

#include "shard/layout/pattern.h"
#include "shard/reshard/move.h"
#include "shard/stats/advice/adviser.h"
#include "shard/stats/sort_trend.h"
#include "shard/table/drift.h"

/* The advised count of shards has headroom, so a key that has this share of it needs no change. */
#define ENOUGH 0.75

static const char *const names[SHARD_OPTIONS] = {"new", "key", "all"};

const char *option_name(enum shard_option option)
{
    return names[option];
}

enum shard_option option_named(struct str name)
{
    enum shard_option option = 0;
    while (option < SHARD_OPTIONS && !str_is(name, names[option]))
        option++;
    return option;
}

/* What can be done for one key. */
struct offer {
    const struct topic *topic;
    struct arena *arena;
    const struct spread *spread; /* that it has */
    struct str key;
    unsigned shards;
    bool has[SHARD_OPTIONS];
    struct str step;    /* the sort key at which a step could begin, or absent */
    struct str date;    /* the first date that is still empty, if it needs more shards; or absent */
    struct str pattern; /* that covers all keys like this one; absent for the whole spread */
};

static struct str step_ahead(const struct offer *offer)
{
    const struct summary *summary = offer->topic->summary;
    bool rises = summary->rates.of[RISING_WRITES] >= summary->rates.of[ASKED_WRITES] / 2;
    bool has_room = spread_rule(offer->spread, offer->key).step_count < MAX_STEPS;
    return rises && has_room && summary->subject.detail.len && key_can_be_named(summary)
               ? summary->subject.detail
               : STR_NONE;
}

/* The first date that nobody writes yet, if it needs more shards; or absent. Apps may write to dates that are
 * still to come, so those in the report are passed over too. */
static struct str empty_date(const struct offer *offer)
{
    const struct adviser *adviser = offer->topic->adviser;
    const struct subject *own = &offer->topic->summary->subject;
    const struct summaries *keys = &adviser->report->of[SUBJECT_KEY];
    const struct key_format *format = &offer->spread->format;
    struct str latest = offer->key;
    if (!format->source.data || !key_format_fits(format, latest))
        return STR_NONE;
    for (const struct summary *other = keys->list; other != END_OF(keys->list, keys->count); other++) {
        if (str_equal(other->subject.table, own->table) && str_equal(other->subject.index, own->index) &&
            other->rates.of[ASKED_WRITES] > 0 && key_format_fits(format, other->subject.key) &&
            str_compare(other->subject.key, latest) > 0)
            latest = other->subject.key;
    }
    struct str date = date_after(offer->arena, format, latest, adviser->request->unix_time);
    struct key_rule rule = spread_rule(offer->spread, date);
    return !rule.pattern.data && rule.shards < ENOUGH * offer->shards ? date : STR_NONE;
}

/* A pattern under `keys` for all keys like this one: its text up to the first date or *, and then a *. If the
 * key's present rule is at least as narrow, it is that rule's pattern. Absent if the key is hashed, or if no
 * text is left. */
static struct str pattern_for(const struct offer *offer)
{
    struct str key = offer->key, rule = spread_rule(offer->spread, key).pattern;
    const char *star = memchr(key.data, '*', key.len);
    size_t len = MIN(find_date(key), star ? (size_t)(star - key.data) : key.len);
    if (offer->topic->summary->hashed)
        return STR_NONE;
    if (rule.data && pattern_stem(rule).len >= len)
        return rule;
    struct buf pattern = {.arena = offer->arena};
    buf_add(&pattern, str_slice(key, 0, len));
    buf_add_char(&pattern, '*');
    return len ? buf_str(&pattern) : STR_NONE;
}

static struct offer offer_open(const struct topic *topic, unsigned shards)
{
    static const struct spread unsharded = {.shards = 1};
    const struct summary *summary = topic->summary;
    struct offer offer = {topic, topic->adviser->arena,
                          topic->resource.spread ? topic->resource.spread : &unsharded, summary->subject.key,
                          .shards = shards};
    offer.step = step_ahead(&offer);
    offer.date = empty_date(&offer);
    offer.pattern = pattern_for(&offer);
    offer.has[OPTION_NEW] = offer.step.data || offer.date.data;
    offer.has[OPTION_KEY] = key_can_be_named(summary);
    offer.has[OPTION_ALL] =
        !key_can_be_named(summary) || (find_date(offer.key) < offer.key.len &&
                                       !str_equal(offer.pattern, offer.key) && !offer.spread->date_count);
    return offer;
}

static void describe_dates(const struct offer *offer, struct buf *change, struct buf *cost)
{
    if (offer->date.data)
        buf_printf(change, "%s the dates from %s on", change->len ? ", and" : "Shard",
                   quote_text(offer->arena, offer->date));
    else if (!offer->spread->format.source.data && find_date(offer->key) < offer->key.len)
        buf_add_text(cost,
                     " The next date will be as hot: with a `key_format`, tepid can shard it ahead of time.");
}

static void describe_new(const struct offer *offer, struct buf *change, struct buf *cost)
{
    if (offer->step.data)
        buf_printf(change, "Shard its items from sort key %s on", quote_text(offer->arena, offer->step));
    if (!offer->step.data)
        buf_add_text(cost, "Moves nothing, but this key stays as it is: its sort keys are not seen to rise.");
    else if (str_has_suffix(offer->step, STR(JUST_ABOVE)))
        buf_add_text(cost,
                     "Moves no history, only what is written from a second ago until the reshard has run.");
    else
        buf_printf(cost,
                   "Moves nothing if the reshard has run when its writes reach that sort key, in about %d s.",
                   STEP_LEAD_S);
    describe_dates(offer, change, cost);
}

/* To two significant digits. */
static double roughly(double number)
{
    double unit = number >= 100 ? pow(10, floor(log10(number)) - 1) : 1;
    return round(number / unit) * unit;
}

static void describe_key(const struct offer *offer, struct buf *change, struct buf *cost)
{
    const struct topic *topic = offer->topic;
    const struct measures *rates = &topic->summary->rates;
    buf_printf(change, "Shard all of this key's items%s",
               spread_rule(offer->spread, offer->key).step_count ? " since its last step" : "");
    if (topic->resource.hidden)
        buf_add_text(cost, "Scans the table, and rewrites each item that has this key in the index.");
    else
        buf_printf(
            cost,
            "Moves them, in transactions: about %s write units for each minute that it has been this busy.",
            figure(topic, roughly(60 * MOVE_COST * measures_spent(rates, WRITING))));
    describe_dates(offer, change, cost);
}

static void describe_all(const struct offer *offer, struct buf *change, struct buf *cost)
{
    const struct resource *resource = &offer->topic->resource;
    double size = resource_mean_item_size(resource), items = size > 0 ? resource_size(resource) / size : 0;
    if (offer->pattern.data)
        buf_printf(change, "Shard every key like %s", quote_text(offer->arena, offer->pattern));
    else
        buf_add_text(change, "Shard every key that has no entry under `keys`");
    buf_printf(cost, "Scans the table and %s all their history", resource->hidden ? "rewrites" : "moves");
    if (items >= 1)
        buf_printf(cost, ": about %.0f items and %.0f write units at most", roughly(items),
                   roughly(items * write_units(size) * (resource->hidden ? 1 : MOVE_COST)));
    buf_add_text(cost, ". Each of those keys' queries costs more.");
    if (offer->topic->summary->hashed)
        buf_add_text(cost, " Keys are hidden; to spare the others, name this one under `keys` instead.");
    else if (!key_can_be_named(offer->topic->summary))
        buf_add_text(cost, " The file cannot name this key alone.");
}

static json_t *option_tree(const struct offer *offer, enum shard_option option, bool is_chosen)
{
    static void (*const describe[SHARD_OPTIONS])(const struct offer *, struct buf *,
                                                 struct buf *) = {describe_new, describe_key, describe_all};
    struct buf change = {.arena = offer->arena}, cost = {.arena = offer->arena};
    describe[option](offer, &change, &cost);
    buf_add_char(&change, '.');
    struct str price = offer->topic->resource.spread
                           ? buf_str(&cost)
                           : STR("Builds a second index, and rewrites every item that is in it.");
    return json_pack("{ss sb so so}", "name", names[option], "chosen", is_chosen, "change",
                     tree_string(buf_str(&change)), "cost", tree_string(price));
}

static void propose(const struct offer *offer, enum shard_option option)
{
    const struct topic *topic = offer->topic;
    struct spread *spread = proposal_spread(offer->arena, topic->proposal, &topic->resource);
    if (option != OPTION_NEW)
        propose_shards(offer->arena, spread, option == OPTION_KEY ? offer->key : offer->pattern,
                       offer->shards);
    else if (offer->step.data)
        propose_step(offer->arena, spread, offer->key, topic->resource.table->schema.keys.sort.type,
                     (struct count_step){offer->step, offer->shards});
    if (option != OPTION_ALL && offer->date.data)
        propose_date(offer->arena, spread, (struct count_step){offer->date, offer->shards});
    topic->proposal->changed = topic->proposal->needs_reshard = true;
}

/* A step of the key that has enough shards, but that its writes have yet to reach; or NULL. A step does not
 * count if it is further ahead than a new one would be. */
static const struct count_step *awaited_step(const struct offer *offer)
{
    const struct summary *summary = offer->topic->summary;
    struct key_rule rule = spread_rule(offer->spread, offer->key);
    enum value_type type = offer->topic->resource.table->schema.keys.sort.type;
    size_t count = summary->hashed ? 0 : rule.step_count;
    while (count && offer->step.data &&
           str_compare(text_sortable(offer->arena, type, rule.steps[count - 1].from),
                       text_sortable(offer->arena, type, offer->step)) > 0)
        count--;
    const struct count_step *step = count ? &rule.steps[count - 1] : NULL;
    return step && step->shards >= ENOUGH * offer->shards && step->shards != summary->subject.shards ? step
                                                                                                     : NULL;
}

/* The count that the file gives the key's newest items, if that is not the stored one; else 0. */
static unsigned pending_shards(const struct offer *offer)
{
    const struct spread *desired = proposal_desired(offer->topic->proposal, &offer->topic->resource);
    if (!desired || (offer->topic->summary->hashed && desired->rule_count))
        return 0;
    struct key_rule rule = spread_rule(desired, offer->key);
    return rules_agree(rule, spread_rule(offer->spread, offer->key)) ? 0 : rule_last_count(rule);
}

bool describe_cure_under_way(const struct topic *topic, unsigned shards, struct buf *remedy)
{
    struct offer offer = offer_open(topic, shards);
    const struct count_step *awaited = awaited_step(&offer);
    if (record_is_resharding(&topic->resource.table->record)) {
        buf_add_text(remedy, "A reshard of the table has begun: see it to its end, and ask again.");
    } else if (pending_shards(&offer) >= ENOUGH * shards) {
        buf_printf(remedy, "The file already gives it %u shards, so only the reshard is left.",
                   pending_shards(&offer));
        topic->proposal->needs_reshard = true;
    } else if (awaited) {
        buf_printf(remedy,
                   "It already has a step to %u shards, which helps once its writes reach the sort key %s.",
                   awaited->shards, quote_text(offer.arena, awaited->from));
    } else {
        return false;
    }
    return true;
}

void offer_shards(const struct topic *topic, struct finding *finding, unsigned shards)
{
    struct offer offer = offer_open(topic, shards);
    const struct advised_table *given = &topic->proposal->given;
    if (topic->summary->hashed && offer.spread->shards != topic->summary->subject.shards) {
        buf_add_text(&finding->remedy,
                     " Keys are hidden, so raise its entry under `keys` or `dates_from` by hand.");
        return;
    }
    enum shard_option chosen = topic->adviser->request->option;
    for (enum shard_option option = 0; !offer.has[chosen]; option++)
        chosen = option;
    finding->rises = offer.step.data != NULL;
    finding->options = tree_keep(offer.arena, json_array());
    for (enum shard_option option = 0; option < SHARD_OPTIONS; option++) {
        if (offer.has[option])
            json_array_append_new(finding->options, option_tree(&offer, option, option == chosen));
    }
    propose(&offer, chosen);
    if (!topic->resource.spread)
        buf_add_text(
            &finding->remedy,
            " An index's key cannot change, so it needs a sibling, which you create before the reshard.");
    if ((given->desired.named_exactly || given->table->plain) &&
        table_has_drifted(given->table, given->desired))
        buf_add_text(&finding->remedy, " The file has other changes for this table, which the reshard "
                                       "carries out too, at their own cost.");
}

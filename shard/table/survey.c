/* A key such as "v1.2" can look sharded by chance. But a key that ends in N by chance also hashes to shard N
 * only one time in N, whereas a sharded key always does. So each key whose hash fits its suffix adds log2(N)
 * bits of evidence that the table is sharded, and each that does not fit speaks against it. */
#include "shard/table/survey.h"

#include <math.h>

#include "shard/layout/pattern.h"
#include "shard/table/placement.h"
#include "shard/table/stored_read.h"
#include "shard/values/format.h"

enum {
    FIRST_PAGE_ITEMS = 100,
    PAGE_ITEMS = 1000,
    MOST_PAGES = 10,
    MOST_PROBES = 50,
    CONVINCING_BITS = 10,
    CONVINCING_UNSHARDED = 50,
};

struct survey {
    struct job *job;
    const struct table *table;
    const struct layout *layouts[2];
    size_t layout_count, pages;
    size_t next_rule, probes;
    size_t items;
    size_t fitting, misfitting; /* keys with a suffix that their hash agrees with, and that it does not */
    size_t bare;                /* keys with no suffix, where the layout would have added one */
    size_t in_first;            /* keys that end in the suffix 1 */
    size_t only_with_fewer;     /* of those, keys that fit only a smaller shard count */
    double bits;
    bool expects_packed, has_packed;
    struct hand_sample *sample;
    survey_continuation *then;
    void *context;
};

static void weigh_key(struct survey *survey, const struct layout *layout, const struct item_key *stored)
{
    struct arena *arena = survey->job->arena;
    struct str head;
    unsigned suffix = split_suffix(layout->separator, stored->partition, &head);
    unsigned shards = spread_rule(&layout->table, head).shards;
    if (suffix == BARE || shards == 1) {
        survey->bare += home_of(arena, survey->table, &layout->table, stored) != BARE;
        return;
    }
    struct item_key key = item_key_of(head, stored->sort);
    survey->in_first += suffix == 1;
    if (shard_of(key.hash, suffix) != suffix) {
        survey->misfitting++;
    } else if (suffix > 1 || shard_of(key.hash, shards) == 1 ||
               home_of(arena, survey->table, &layout->table, &key) == 1) {
        /* It need not be at its home under this layout, since it may have been stored with another count. */
        survey->fitting++;
        survey->bits += log2(suffix > 1 ? suffix : shards);
    } else {
        survey->only_with_fewer++;
    }
}

static void weigh_item(struct survey *survey, struct json item)
{
    struct arena *arena = survey->job->arena;
    struct item_key stored;
    struct error ignored;
    struct packed packed;
    survey->items++;
    JSON_EACH_MEMBER (name, item)
        survey->has_packed |= value_is_packed(arena, json_value_of(name), &packed);
    if (!item_key_read(arena, survey->table, item, false, &stored, &ignored))
        return;
    hand_sample_add(arena, survey->sample, survey->layouts[0], stored.partition);
    for (size_t i = 0; i < survey->layout_count; i++)
        weigh_key(survey, survey->layouts[i], &stored);
    for (size_t i = 0; i < survey->table->schema.index_count; i++) {
        struct str key = survey->table->schema.indexes[i].keys.partition.name;
        if (str_has_prefix(key, STR(HIDDEN_PREFIX)) && json_exists(json_member(item, key))) {
            survey->fitting++;
            survey->bits += CONVINCING_BITS;
        }
    }
}

static bool looks_sharded(const struct survey *survey)
{
    /* Any key that ends in 1 could have been stored with some smaller shard count. So if there are such keys,
     * a fair share of the others must be in higher shards, as they would be in a sharded table. */
    size_t in_others = survey->fitting + survey->only_with_fewer - survey->in_first;
    bool spread = survey->only_with_fewer == 0 || 4 * in_others >= survey->in_first;
    return spread && survey->fitting > 9 * survey->misfitting &&
           (survey->bits >= CONVINCING_BITS || survey->bare == 0);
}

/* False if the survey has failed. */
static bool weigh_page(struct survey *survey, struct reply *reply)
{
    struct json items = stored_read_items(survey->job->arena, reply);
    if (!json_exists(items)) {
        survey->then(survey->context, VERDICT_FAILED, reply);
        return false;
    }
    JSON_EACH (item, items)
        weigh_item(survey, item);
    return true;
}

static bool is_restored(const struct table *table)
{
    return json_exists(json_get(table->schema.description, "RestoreSummary"));
}

/* Packed values may be too rare for any sample, so a restore of a table that packs is taken to hold some. */
static bool seems_packed(const struct survey *survey)
{
    return survey->has_packed || (survey->items && survey->expects_packed && is_restored(survey->table));
}

static void after_probe(void *context, struct reply *reply);

/* The scan proved nothing, as happens when the rules shard only a few keys. So query shard 2 of the keys that
 * the rules name exactly, up to MOST_PROBES of them. */
static void probe(struct survey *survey)
{
    const struct layout *layout = survey->layouts[0];
    while (survey->next_rule < layout->table.rule_count && survey->probes < MOST_PROBES &&
           !looks_sharded(survey)) {
        const struct key_rule *rule = &layout->table.rules[survey->next_rule++];
        if (rule->shards == 1 || pattern_is_prefix(rule->pattern))
            continue;
        survey->probes++;
        struct arena *arena = survey->job->arena;
        struct str stored =
            stored_key(arena, table_with_layout(arena, survey->table, layout), rule->pattern, 2);
        stored_read_start(survey->job, survey->table,
                          &(struct stored_read){stored, .limit = 2 * CONVINCING_BITS}, after_probe, survey);
        return;
    }
    /* A restore is taken to be sharded unless some key speaks against that. */
    bool doubtful =
        is_restored(survey->table) && !layout_is_plain(layout) && survey->bare + survey->misfitting == 0;
    survey->then(survey->context, looks_sharded(survey) || doubtful ? VERDICT_SHARDED : VERDICT_OTHER_DATA,
                 NULL);
}

static void after_probe(void *context, struct reply *reply)
{
    if (weigh_page(context, reply))
        probe(context);
}

static void after_page(void *context, struct reply *reply)
{
    struct survey *survey = context;
    struct arena *arena = survey->job->arena;
    if (!weigh_page(survey, reply))
        return;
    struct str cursor = arena_copy(arena, json_source(json_get(reply->json, "LastEvaluatedKey")));
    reply_release(arena, reply);
    if (seems_packed(survey))
        survey->then(survey->context, VERDICT_PACKED, NULL);
    else if (looks_sharded(survey))
        survey->then(survey->context, VERDICT_SHARDED, NULL);
    else if (!cursor.data ||
             (!survey->expects_packed && survey->bare + survey->misfitting >= CONVINCING_UNSHARDED))
        survey->then(survey->context, survey->items ? VERDICT_OTHER_DATA : VERDICT_EMPTY, NULL);
    else if (++survey->pages < MOST_PAGES)
        stored_read_start(survey->job, survey->table,
                          &(struct stored_read){.cursor = cursor, .limit = PAGE_ITEMS}, after_page, survey);
    else
        probe(survey);
}

void survey_table(struct job *job, const struct table *table, const struct layout *wanted,
                  struct hand_sample *sample, survey_continuation *then, void *context)
{
    struct survey *survey = ARENA_NEW(job->arena, struct survey);
    *survey = (struct survey){.job = job, .table = table, .sample = sample, .then = then, .context = context};
    survey->layouts[survey->layout_count++] =
        table->former && layout_is_plain(wanted) ? table->former : wanted;
    if (table->former && !layout_equal(job->arena, table->former, survey->layouts[0]))
        survey->layouts[survey->layout_count++] = table->former;
    survey->expects_packed = wanted->packing.count || (table->former && table->former->packing.count);
    stored_read_start(job, table, &(struct stored_read){.limit = FIRST_PAGE_ITEMS}, after_page, survey);
}

struct suffix_survey {
    struct job *job;
    const struct table *table;
    struct hand_sample *sample;
    job_continuation *then;
    void *context;
};

static void complete_sample(void *context, enum verdict verdict, struct reply *failure)
{
    const struct suffix_survey *s = context;
    if (verdict == VERDICT_FAILED)
        s->then(s->context, failure);
    else
        hand_sample_complete(s->job, s->table, s->sample, s->then, s->context);
}

void survey_hand_suffixes(struct job *job, const struct table *table, const struct layout *wanted,
                          struct hand_sample *sample, job_continuation *then, void *context)
{
    struct suffix_survey *s = ARENA_NEW(job->arena, struct suffix_survey);
    *s = (struct suffix_survey){job, table, sample, then, context};
    survey_table(job, table, wanted, sample, complete_sample, s);
}

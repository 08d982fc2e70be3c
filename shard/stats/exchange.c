/* Reports between proxies: a JSON list for each kind of subject, of summaries that are lists in the order of
 * `enum summary_field`. Rates are whole thousandths, in the order of `enum measure`. Versions run side by
 * side, so fields and measures are only added at the end.
 *
 * tepid 0.1 reads only reports of exactly LISTED_KINDS lists, and passes over a summary that is too short. So
 * the lists of the other kinds travel together as a last element of the last list, where that release takes
 * them for one short summary.
 *
 * jansson is of no use here: a subject's id is an unsigned 64-bit number, and jansson's integers are signed.
 */
#include <search.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "shard/layout/layout.h"
#include "shard/stats/report.h"

enum summary_field {
    ID,
    EPOCH,
    SHARDS,
    CUT,
    HASHED,
    TABLE,
    INDEX,
    KEY,
    DETAIL,
    RATES,
    HISTORY,
    BINS,
    FIELDS
};

enum { LISTED_KINDS = SUBJECT_TOTAL, NESTED_KINDS = SUBJECT_KINDS - LISTED_KINDS };

#define RATE_SCALE 1e3
#define LOAD_SCALE 1e5

static void write_scaled(struct buf *out, const float *numbers, size_t count, double scale)
{
    while (count && numbers[count - 1] == 0)
        count--;
    json_write(out, STR("["));
    for (size_t i = 0; i < count; i++)
        json_write_u64(out, (uint64_t)(numbers[i] * scale + 0.5));
    buf_add_char(out, ']');
}

static void write_summary(struct buf *out, const struct summary *summary, bool with_history)
{
    const struct subject *subject = &summary->subject;
    uint64_t numbers[] = {subject->id, subject->epoch, subject->shards, subject->cut, summary->hashed};
    struct str texts[] = {subject->table, subject->index, subject->key, subject->detail};
    json_write(out, STR("["));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_write_u64(out, numbers[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_write_string(out, texts[i]);
    write_scaled(out, summary->rates.of, MEASURES, RATE_SCALE);
    write_scaled(out, summary->history, with_history ? HISTORY_POINTS : 0, LOAD_SCALE);
    write_scaled(out, summary->bins, SHARD_BINS, LOAD_SCALE);
    buf_add_char(out, ']');
}

/* Leaves the last list open. */
static void write_kinds(struct buf *out, const struct report *report, enum subject_kind first, size_t count)
{
    json_write(out, STR("["));
    for (enum subject_kind kind = first; kind < first + count; kind++) {
        buf_add_text(out, kind > first ? "],[" : "[");
        for (size_t i = 0; i < report->of[kind].count; i++)
            write_summary(out, &report->of[kind].list[i], kind == SUBJECT_KEY && i < REPORT_HISTORIES);
    }
}

struct str report_encode(struct arena *arena, const struct report *report)
{
    struct buf out = {.arena = arena};
    write_kinds(&out, report, 0, LISTED_KINDS);
    write_kinds(&out, report, SUBJECT_TOTAL, NESTED_KINDS);
    buf_add_text(&out, "]]]]");
    return buf_str(&out);
}

static uint64_t whole_number(struct json value)
{
    uint64_t number;
    return str_to_u64(json_source(value), &number) ? number : 0;
}

static void add_scaled(float *sums, size_t count, struct json list, double scale)
{
    size_t i = 0;
    JSON_EACH (number, list) {
        if (i < count)
            sums[i++] += (float)((double)whole_number(number) / scale);
    }
}

/* The summaries of one kind, with a way to find them by id. */
struct sum {
    struct arena *arena;
    enum subject_kind kind;
    struct summaries *summaries;
    void *by_id;
};

struct place {
    uint64_t id;
    size_t position;
};

static int compare_ids(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Finds or adds it. A new summary is all zeros, so the caller can tell one by its `shards` being 0. */
static struct summary *summary_with_id(struct sum *sum, uint64_t id)
{
    struct place *place = ARENA_NEW(sum->arena, struct place);
    *place = (struct place){id, sum->summaries->count};
    struct place **found = tsearch(place, &sum->by_id, compare_ids);
    if (!found)
        abort();
    return *found == place ? ARENA_PUSH(sum->arena, sum->summaries->list, sum->summaries->count)
                           : &sum->summaries->list[(*found)->position];
}

/* tepid 0.1 does not count the writes that it sends, and sends each that is asked. */
static struct measures read_rates(struct json list, bool is_from_0_1)
{
    struct measures rates = {0};
    add_scaled(rates.of, MEASURES, list, RATE_SCALE);
    if (is_from_0_1)
        rates.of[SENT_WRITES] = rates.of[ASKED_WRITES];
    return rates;
}

/* Each proxy samples a table's large items by itself, so they may disagree on which attributes to compress,
 * and some may have no sample yet. The longest list is kept. */
static void keep_fullest_sample(struct subject *subject, struct str attributes)
{
    if (attributes.len > subject->key.len)
        subject->key = attributes;
}

static void add_summary(struct sum *sum, struct json encoded, bool is_from_0_1)
{
    struct json fields[FIELDS] = {0};
    size_t count = 0;
    JSON_EACH (field, encoded) {
        if (count < FIELDS)
            fields[count++] = field;
    }
    uint64_t id = whole_number(fields[ID]), epoch = whole_number(fields[EPOCH]);
    uint64_t shards = whole_number(fields[SHARDS]);
    if (count < FIELDS || shards < 1 || shards > MAX_SHARDS || !is_json_string(fields[TABLE]))
        return;
    struct summary *summary = summary_with_id(sum, id);
    if (!summary->subject.shards || epoch > summary->subject.epoch) {
        struct arena *arena = sum->arena;
        *summary = (struct summary){{id, json_text(arena, fields[TABLE]), json_text(arena, fields[INDEX]),
                                     json_text(arena, fields[KEY]), json_text(arena, fields[DETAIL]),
                                     whole_number(fields[CUT]), epoch, (unsigned)shards},
                                    .hashed = whole_number(fields[HASHED])};
    }
    if (epoch < summary->subject.epoch)
        return;
    if (sum->kind == SUBJECT_LARGE)
        keep_fullest_sample(&summary->subject, json_text(sum->arena, fields[KEY]));
    struct measures rates = read_rates(fields[RATES], is_from_0_1);
    measures_add(&summary->rates, &rates, 1);
    add_scaled(summary->history, HISTORY_POINTS, fields[HISTORY], LOAD_SCALE);
    add_scaled(summary->bins, SHARD_BINS, fields[BINS], LOAD_SCALE);
}

static void add_kinds(struct sum *sums, struct json kinds, bool is_from_0_1)
{
    JSON_EACH (summaries, kinds) {
        JSON_EACH (summary, summaries)
            add_summary(sums, summary, is_from_0_1);
        sums++;
    }
}

/* For a report of tepid 0.1, which has no total. */
static void add_up_resources(struct sum *totals, struct json resources)
{
    struct summary *total = summary_with_id(totals, TOTAL_SUBJECT.id);
    total->subject = TOTAL_SUBJECT;
    JSON_EACH (resource, resources) {
        struct measures rates = read_rates(json_at(resource, RATES), true);
        measures_add_to_total(&total->rates, rates, json_text(totals->arena, json_at(resource, INDEX)).len,
                              1);
    }
}

static void add_report(struct sum *sums, struct json kinds)
{
    struct json last = json_at(kinds, LISTED_KINDS - 1), nested = json_at(last, json_count(last) - 1);
    bool is_from_0_1 = json_count(nested) != NESTED_KINDS;
    add_kinds(sums, kinds, is_from_0_1);
    if (is_from_0_1)
        add_up_resources(&sums[SUBJECT_TOTAL], json_at(kinds, SUBJECT_RESOURCE));
    else
        add_kinds(sums + LISTED_KINDS, nested, false);
}

/* tdestroy() needs a function to free each node with. */
static void leave_to_arena(void *place)
{
    (void)place;
}

void report_add(struct arena *arena, struct report *report, const struct str *encoded, size_t count)
{
    struct sum sums[SUBJECT_KINDS];
    for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++) {
        struct summaries own = report->of[kind];
        report->of[kind] = (struct summaries){0};
        sums[kind] = (struct sum){arena, kind, &report->of[kind], NULL};
        for (size_t i = 0; i < own.count; i++)
            *summary_with_id(&sums[kind], own.list[i].subject.id) = own.list[i];
    }
    for (size_t i = 0; i < count; i++) {
        struct error ignored;
        struct json kinds = json_parse(arena, encoded[i], &ignored);
        if (!is_json_array(kinds) || json_count(kinds) != LISTED_KINDS)
            continue;
        add_report(sums, kinds);
        json_release(arena, kinds);
        report->proxies++;
    }
    for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++)
        tdestroy(sums[kind].by_id, leave_to_arena);
}

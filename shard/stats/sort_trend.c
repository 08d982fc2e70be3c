#include "shard/stats/sort_trend.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>
#include <time.h>

#include "base/utf8.h"

enum {
    LULL_S = 10,         /* a longer time without a rise shows no pace, and starts the trend anew */
    RECENT_RISES = 3,    /* a faster pace counts once it has held for this many */
    MAX_PACE_CHANGE = 8, /* a rise that is this many times as fast as one of those is a jump */
    MAX_LONE_LEAD = 2,   /* and so is one that is this many times as fast as all others */
    LAG_RISES = 5,       /* a write may lag this far behind the highest key, and still count as rising */
    FORGET_S = 30,       /* a highest key that has stood for longer is taken for an outlier */
    MAX_DIGITS = 19,     /* of a counter, that are read */
    CARRY_DIGITS = 6,    /* in a longer counter, the digits read before the first that changes */
    LONG_COUNTER = 8,    /* digits; a shorter run with a letter after it is part of an ID */
};

/* written_keys_add() lets no invalid number in. */
static struct decimal number_of(const struct sort_key *key)
{
    struct decimal number = {0};
    struct error ignored;
    decimal_parse(str_of(key->text), &number, &ignored);
    return number;
}

static bool is_above(const struct sort_key *a, const struct sort_key *b)
{
    if (!a->shards || !b->shards)
        return a->shards;
    if (!a->is_number)
        return strcmp(a->text, b->text) > 0;
    struct decimal first = number_of(a), second = number_of(b);
    return decimal_compare(&first, &second) > 0;
}

void written_keys_add(struct written_keys *written, struct str text, bool is_number, unsigned shards)
{
    struct decimal number = {0};
    struct error ignored;
    if (is_number && (text.len > SORT_KEY_LEN || !decimal_parse(text, &number, &ignored)))
        return;
    text = utf8_cut(text, SORT_KEY_LEN);
    written->last = (struct sort_key){.is_number = is_number, .shards = shards};
    memcpy(written->last.text, text.data, text.len);
    bool is_highest = is_number && written->highest.shards
                          ? decimal_compare(&number, &written->highest_number) > 0
                          : is_above(&written->last, &written->highest);
    if (is_highest) {
        written->highest = written->last;
        written->highest_number = number;
    }
}

bool sort_trend_take(struct sort_trend *trend, const struct written_keys *written, uint64_t second)
{
    struct sighted_key *newest = trend->seen;
    /* A highest key that has stood for too long is forgotten, unless the new keys have another count of
     * shards. The tracker must see that change, from which it learns that the writes have reached a step. */
    if (second - newest->second > FORGET_S && written->highest.shards == newest->key.shards)
        *trend = (struct sort_trend){0};
    if (!is_above(&written->highest, &newest->key))
        return false;
    bool rises = trend->count && is_above(&written->last, &trend->seen[MIN(trend->count, LAG_RISES) - 1].key);
    size_t kept = second - newest->second > LULL_S ? 0 : MIN(trend->count, TREND_SIGHTINGS - 1);
    memmove(newest + 1, newest, kept * sizeof *newest);
    *newest = (struct sighted_key){written->highest, second};
    trend->count = kept + 1;
    return rises;
}

/* A shape has a # for each digit of a time, down to its seconds. A time of day is put on 2000-01-01. */
static bool read_time(const char *text, const char *shape, time_t *seconds)
{
    char digits[] = "20000101000000";
    struct tm fields = {0};
    if (strlen(text) < strlen(shape))
        return false;
    for (size_t at = strlen(shape), left = strlen(digits); at--;) {
        if (shape[at] == '#' ? !is_digit(text[at]) : text[at] != shape[at])
            return false;
        if (shape[at] == '#')
            digits[--left] = text[at];
    }
    const char *end = strptime(digits, "%Y%m%d%H%M%S", &fields);
    *seconds = timegm(&fields);
    return end && !*end && str_has_prefix(str_of(digits), STR("20"));
}

static struct str write_time(struct arena *arena, struct str prefix, const char *shape, time_t seconds)
{
    char digits[sizeof "20000101000000"],
        *text = (char *)arena_printf(arena, "%.*s%s", STR_ARG(prefix), shape).data;
    size_t left = strftime(digits, sizeof digits, "%Y%m%d%H%M%S", gmtime_r(&seconds, &(struct tm){0}));
    for (size_t at = strlen(shape); at-- && left;) {
        if (shape[at] == '#')
            text[prefix.len + at] = digits[--left];
    }
    return str_of(text);
}

/* The newest sightings of a trend, each read as a number: the whole key, or a time or a counter in it. */
struct series {
    const struct sighted_key *seen;
    size_t count;
    size_t start, len; /* of the time or the counter */
    const char *shape; /* NULL unless it is a time */
    int last_place;    /* of a number: the power of ten that its values count in */
    long double values[TREND_SIGHTINGS], seconds[TREND_SIGHTINGS];
};

static bool read_times(struct series *series, const char *shape, size_t start)
{
    for (size_t i = 0; i < series->count; i++) {
        time_t seconds;
        if (!read_time(series->seen[i].key.text + start, shape, &seconds))
            return false;
        series->values[i] = seconds;
    }
    series->shape = shape;
    series->start = start;
    return true;
}

/* The counter is the run of digits that all the keys have around the place where they differ. */
static bool read_counters(struct series *series, size_t differs_at)
{
    size_t start = differs_at, end = SORT_KEY_LEN;
    while (start && is_digit(series->seen->key.text[start - 1]))
        start--;
    for (size_t i = 0; i < series->count; i++)
        end = MIN(end, start + strspn(series->seen[i].key.text + start, "0123456789"));
    if (end <= differs_at)
        return false;
    if (end - start > MAX_DIGITS && differs_at > start + CARRY_DIGITS)
        start = MIN(differs_at - CARRY_DIGITS, end - MAX_DIGITS);
    series->start = start;
    series->len = MIN(end - start, MAX_DIGITS);
    for (size_t i = 0; i < series->count; i++) {
        const char *digits = series->seen[i].key.text + start;
        uint64_t counter;
        if ((series->len < LONG_COUNTER && isalpha((unsigned char)digits[series->len])) ||
            !str_to_u64((struct str){digits, series->len}, &counter))
            return false;
        series->values[i] = counter;
    }
    return true;
}

static long double roughly(const struct decimal *number)
{
    long double digits = 0;
    for (size_t i = 0; i < number->count; i++)
        digits = 10 * digits + (number->digits[i] - '0');
    return number->sign * digits * powl(10, number->exponent + 1 - (int)number->count);
}

/* Each is read as its distance from the newest, since a long double has too few digits for the key itself. */
static void read_numbers(struct series *series)
{
    const struct sort_key *newest = &series->seen->key;
    struct decimal origin = decimal_negated(number_of(newest));
    for (size_t i = 0; i < series->count; i++) {
        const struct sort_key *key = &series->seen[i].key;
        struct decimal number = number_of(key), distance;
        if (number.sign)
            series->last_place = MIN(series->last_place, number.exponent + 1 - (int)number.count);
        series->values[i] = decimal_add(&number, &origin, &distance, &(struct error){0})
                                ? roughly(&distance)
                                : roughly(&number) + roughly(&origin);
    }
    series->last_place = MAX(series->last_place, origin.exponent + 1 - DECIMAL_MAX_DIGITS);
    for (size_t i = 0; i < series->count; i++)
        series->values[i] = roundl(series->values[i] / powl(10, series->last_place));
}

/* The keys are in order, so all of them share what the oldest and the newest have in common. */
static bool read_values(struct series *series)
{
    static const char *const shapes[] = {"####-##-##T##:##:##", "####-##-## ##:##:##", "########T######",
                                         "##############", "##:##:##"};
    if (series->seen->key.is_number) {
        read_numbers(series);
        return true;
    }
    const char *newest = series->seen->key.text, *oldest = series->seen[series->count - 1].key.text;
    size_t differs_at = 0;
    while (oldest[differs_at] && oldest[differs_at] == newest[differs_at])
        differs_at++;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (size_t start = 0; start <= differs_at; start++) {
            if (start + strlen(shapes[i]) > differs_at && read_times(series, shapes[i], start))
                return true;
        }
    }
    return read_counters(series, differs_at);
}

/* A key can rise while the time in it stays the same. Only the first sighting of each value is kept. */
static void drop_repeats(struct series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (i + 1 < series->count && series->values[i] == series->values[i + 1])
            continue;
        series->values[kept] = series->values[i];
        series->seconds[kept++] = series->seen[i].second;
    }
    series->count = kept;
}

/* Reads the whole trend, or else its newer half, in case the keys have changed their form. False unless that
 * shows a rise. */
static bool series_read(const struct sort_trend *trend, struct series *series)
{
    *series = (struct series){trend->seen, .count = trend->count};
    if (!read_values(series)) {
        series->count = trend->count / 2 + 1;
        if (!read_values(series))
            return false;
    }
    drop_repeats(series);
    return series->count > 1;
}

static long double seconds_of(const struct series *series, size_t rise)
{
    return series->seconds[rise] - series->seconds[rise + 1];
}

/* Rise 0 is the newest. */
static long double pace_of(const struct series *series, size_t rise)
{
    return (series->values[rise] - series->values[rise + 1]) / seconds_of(series, rise);
}

struct pace_range {
    long double slowest, second_fastest, fastest;
};

/* Of that many of the newest rises, or of all if there are fewer. */
static struct pace_range paces_of(const struct series *series, size_t rises)
{
    struct pace_range range = {.slowest = INFINITY};
    for (size_t rise = 0; rise < rises && rise + 1 < series->count; rise++) {
        long double pace = pace_of(series, rise);
        range =
            (struct pace_range){MIN(range.slowest, pace), MAX(range.second_fastest, MIN(range.fastest, pace)),
                                MAX(range.fastest, pace)};
    }
    return range;
}

/* One jump in the sort keys, as when live writes follow a backfill, would put a step years ahead. So this is
 * the mean pace without the jumps, and 0 if there is only one rise to go by. The mean lags behind a lasting
 * change, so it is then brought into the range of the newest rises. */
static long double lasting_pace(const struct series *series)
{
    struct pace_range recent = paces_of(series, RECENT_RISES);
    long double limit = MIN(MAX_PACE_CHANGE * recent.slowest,
                            MAX_LONE_LEAD * paces_of(series, TREND_SIGHTINGS).second_fastest);
    long double risen = 0, seconds = 0;
    for (size_t rise = 0; rise + 1 < series->count; rise++) {
        if (pace_of(series, rise) <= limit) {
            risen += series->values[rise] - series->values[rise + 1];
            seconds += seconds_of(series, rise);
        }
    }
    long double mean = seconds > 0 ? risen / seconds : 0;
    /* The oldest of the recent rises may span the start of a surge, and so be too slow. */
    long double least = paces_of(series, RECENT_RISES - 1).slowest;
    long double pace = MIN(least <= limit ? MAX(mean, least) : mean, recent.fastest);
    return MAX(pace, 0); /* rounding can turn the rises before a huge jump into falls */
}

/* The newest key itself if DynamoDB has no number that far ahead. */
static struct str number_after(struct arena *arena, const struct series *series, long double distance)
{
    struct decimal newest = number_of(&series->seen->key), added, sum;
    struct error ignored;
    bool fits =
        decimal_parse(arena_printf(arena, "%.0Lfe%d", distance, series->last_place), &added, &ignored) &&
        decimal_add(&newest, &added, &sum, &ignored);
    return decimal_plain(arena, fits ? &sum : &newest);
}

/* Absent if the key's form has no room for the result. Also for digits that rise by less than one a second:
 * they may be the hours or minutes of a time in an unknown format. */
static struct str projected(struct arena *arena, const struct series *series, unsigned lead_s)
{
    const struct sort_key *newest = &series->seen->key;
    struct str prefix = {newest->text, series->start};
    long double pace = lasting_pace(series), value = floorl(series->values[0] + pace * lead_s) + 1;
    if (newest->is_number)
        return number_after(arena, series, value);
    if (series->shape) {
        struct str time = write_time(arena, prefix, series->shape, (time_t)value);
        return pace > 0 && strcmp(time.data, newest->text) > 0 ? time : STR_NONE; /* it may wrap round */
    }
    struct str counter = arena_printf(arena, "%.*s%0*.0Lf", STR_ARG(prefix), (int)series->len, value);
    return pace >= 1 && counter.len == prefix.len + series->len ? counter : STR_NONE;
}

struct str sort_trend_ahead(struct arena *arena, const struct sort_trend *trend, unsigned lead_s)
{
    struct series series;
    if (trend->count < 2)
        return STR("");
    struct str ahead = series_read(trend, &series) ? projected(arena, &series, lead_s) : STR_NONE;
    if (!ahead.data && trend->seen->key.is_number) /* the rise is too small to measure */
        return number_after(arena, &series, 0);
    return ahead.data ? ahead : arena_printf(arena, "%s" JUST_ABOVE, trend->seen->key.text);
}

bool sort_trend_is_steady(const struct sort_trend *trend)
{
    struct series series;
    if (trend->count <= RECENT_RISES)
        return false;
    if (!series_read(trend, &series))
        return true; /* such keys have no pace to wait for */
    struct pace_range recent = paces_of(&series, RECENT_RISES);
    return series.count > RECENT_RISES && recent.fastest <= MAX_PACE_CHANGE * recent.slowest;
}

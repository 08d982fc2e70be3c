/* Keys hash evenly, so of the next R items each of N shards holds about R/N, with a standard deviation of the
 * square root of that. The factors are tuned by the cost tests in tests/unit/shard/query. */
#include "shard/query/read_sizes.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static struct shard_reader *live_reader(const struct window *window, size_t place)
{
    return (struct shard_reader *)window->live.nodes[place];
}

static size_t share_of(double items, size_t shards, double margin, size_t most)
{
    double mean = items / (double)shards;
    size_t share = (size_t)ceil(mean + margin * sqrt(mean));
    return share < 1 ? 1 : MIN(share, most);
}

/* On an index, a tie in one shard may fill the whole page and waste what the others sent, so first reads are
 * smaller there. A shard whose tie the last page cut short comes next however long that tie is, so it is
 * asked for a whole page. */
static void plan_first_reads(struct window *window, size_t wanted)
{
    const struct shard_reader *last = &window->readers[window->count - 1];
    double groups = (double)(last->group - window->readers->group + 1);
    for (size_t i = 0; i < window->live.count; i++) {
        struct shard_reader *reader = live_reader(window, i);
        size_t shards = group_size(reader->group);
        bool may_tie = reader->shared->request->view.index && shards > 1;
        reader->read_size =
            share_of((double)wanted / groups * (may_tie ? 0.9 : 1), shards, may_tie ? 0 : 1, wanted);
        if (may_tie && reader->in_cursor_tie) {
            reader->ties_only = wanted > shards;
            reader->read_size = wanted;
        }
    }
}

/* Estimates the length of a tie. Short ties end first and would bias the mean, so it is trusted only once
 * many have ended, or if no tie is much longer. Until then the estimate is a multiple of the longest. */
static double typical_tie(const struct window *window)
{
    const struct tie_tally *ties = &window->readers->shared->ties;
    double mean = ties->runs ? (double)ties->items / (double)ties->runs : 0;
    if (2 * ties->runs >= window->live.count || (double)ties->longest < 1.2 * mean)
        return mean;
    return (double)ties->longest * (ties->runs ? 1.3 : 2);
}

/* For long ties, which are returned one shard after another. Each shard in turn is asked for its tie, until
 * the shards so far will probably fill the page. */
static void plan_ties(struct window *window, size_t wanted, double typical)
{
    double left = (double)wanted, least = typical - 0.5 * sqrt(typical);
    size_t place = 0;
    for (struct shard_reader *reader; left > 0 && (reader = window_first(window));) {
        if (shard_reader_has_item(reader)) {
            window_take(window);
            left--;
            continue;
        }
        /* The page reaches the Nth shard only if the ties before it were short, about wanted/N items each.
         * This one is likely to be as short, so ask for that, or for a typical tie and a margin. */
        double most = fmax((double)wanted / (double)++place, typical + 2 * sqrt(typical));
        reader->read_size = share_of(fmin(most, left), 1, 0, wanted);
        reader->ties_only = reader->floor.bytes.data && !reader->past_floor;
        left -= fmax(least - (double)reader->tie_run, 1);
        window_drop(window);
    }
}

/* For shards whose items all tie, so that each is returned whole before the next. The first is asked for the
 * whole page. Each shard that has ended lets two more be read at once. */
static void plan_shards_in_turn(struct window *window, size_t wanted)
{
    const struct merge_shared *shared = window->readers->shared;
    size_t left = wanted, allowed = 2 * shared->ties.runs + 1;
    size_t typical = shared->ties.runs ? shared->ties.items / shared->ties.runs : 0;
    for (struct shard_reader *reader; left && allowed && (reader = window_first(window));) {
        if (shard_reader_has_item(reader)) {
            window_take(window);
            left--;
            continue;
        }
        size_t expected = typical > reader->tie_run ? typical - reader->tie_run : 0;
        reader->read_size = left;
        left -= MIN(expected, left);
        allowed--;
        window_drop(window);
    }
}

/* Simulates the merge over the buffered items, and plans a read for each reader that would run out before the
 * page is full. */
static void plan_top_ups(struct window *window, size_t wanted, double typical)
{
    const struct group *group = window_first(window)->group;
    size_t shards = 0, dry = 0;
    for (size_t i = 0; i < window->live.count; i++)
        shards += live_reader(window, i)->group == group;
    double left = (double)wanted;
    for (struct shard_reader *reader;
         left > 0 && (reader = window_first(window)) && reader->group == group;) {
        if (shard_reader_has_item(reader)) {
            window_take(window);
            left -= (double)shards / (double)(shards - dry); /* readers that ran out hold unread items too */
            continue;
        }
        double lumps = 0.7 * (typical - 0.5) * (double)shards; /* items come a whole tie at a time */
        reader->read_size = share_of(left + lumps, shards, 2, wanted);
        /* A reader that keeps holding up the merge doubles its reads: on an index, the bare key may hold far
         * more than its share. On an inverted index, items that were skipped are allowed for as well. */
        if (reader->reads > 2 && dry == 0 && reader->read_size < 2 * reader->last_read)
            reader->read_size = MIN(2 * reader->last_read, wanted);
        reader->read_size += reader->skipped;
        dry++;
        window_drop(window);
    }
}

/* For reading ahead: brings each reader that might run out in this page up to `level` buffered items. */
static void plan_refills(struct window *window, size_t wanted, size_t level)
{
    size_t enough = share_of((double)wanted, window->live.count, 3, SIZE_MAX) + 1;
    for (size_t i = 0; i < window->live.count; i++) {
        struct shard_reader *reader = live_reader(window, i);
        size_t buffered = reader->count - reader->next;
        if (!reader->exhausted && buffered < enough && buffered < level)
            reader->read_size = level - buffered;
    }
}

void read_sizes_plan(struct window *window, size_t wanted, size_t spare)
{
    struct shard_reader *first = window_first(window);
    double typical = fmax(typical_tie(window), 1);
    size_t *positions = must_calloc(window->count, sizeof *positions);
    size_t level = (wanted + spare) / window->live.count;
    bool any_read = false;
    for (size_t i = 0; i < window->count; i++) {
        positions[i] = window->readers[i].next;
        any_read |= window->readers[i].reads > 0;
    }
    if (merge_is_all_ties(first->shared))
        plan_shards_in_turn(window, wanted + spare);
    else if (!any_read)
        plan_first_reads(window, wanted);
    else if (typical > 2 && typical * (double)group_size(first->group) > 1.5 * (double)wanted)
        plan_ties(window, wanted + spare, typical);
    else if (spare && level > share_of((double)wanted, window->live.count, 2, SIZE_MAX))
        plan_refills(window, wanted, level);
    else
        plan_top_ups(window, wanted, typical);
    first->essential = true;
    for (size_t i = 0; i < window->count; i++)
        window->readers[i].next = positions[i];
    free(positions);
}

#include "shard/query/read_ahead.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "shard/cache/names.h"
#include "shard/query/leftovers.h"

enum {
    MAX_REQUEST_LEN = 64 * 1024, /* name_of_query() takes several times the request's size */
    MOST_PAGES_RISKED = 4,
};

/* If nothing is kept, a page of P items over N shards wastes about this times sqrt(P * N) items. */
static const double WASTE_FACTOR = 1.25;

struct kept_page {
    struct kept_shard *shards; /* by rising number, as readers are */
    size_t shard_count;
    size_t items, bytes; /* of all shards */
    struct tie_tally ties;
    uint64_t last_round_ms;
    unsigned streak;
};

/* Like the cache, it takes only eventually consistent reads. An inverted index is left out: each of its
 * shards is read once for each range, and a leftover does not say for which. */
static bool may_read_ahead(const struct merge_shared *shared)
{
    const struct read_request *request = shared->request;
    const struct call *call = request->call;
    return call->leftovers && read_may_be_cached(call->request) && call->body.len <= MAX_REQUEST_LEN &&
           !record_is_resharding(&request->view.table->record) && !request->view.inverted &&
           shared->groups->count > 0;
}

/* The text that identifies a Query holds all of its request except the Limit and the cursor. A page may be
 * answered from kept items without any call, so its request must be one that the endpoint has already
 * accepted. */
static struct str name_of_query(const struct call *call)
{
    const struct table_use *use = &call->uses[0];
    struct splice edits = {.arena = call->arena};
    struct buf name = {.arena = call->arena};
    struct error ignored;
    splice_remove_member(&edits, call->request, STR("Limit"));
    splice_remove_member(&edits, call->request, STR("ExclusiveStartKey"));
    struct json rest = json_parse(call->arena, splice_apply(&edits, json_source(call->request)), &ignored);
    buf_printf(&name, "%.*s %" PRIu64 " %" PRIu64 " ", STR_ARG(use->table->schema.identity),
               use->table->record.epoch, use->lease.generation);
    buf_add(&name, name_content(call->arena, rest, false));
    return buf_str(&name);
}

static struct leftover_id id_at(struct read_ahead *ahead, struct json cursor)
{
    const struct call *call = ahead->shared->request->call;
    if (!ahead->query.data)
        ahead->query = name_of_query(call);
    struct str position = name_content(call->arena, cursor, false);
    struct str parts[] = {arena_printf(call->arena, "%zu ", position.len), position, ahead->query};
    struct leftover_id id = {0};
    sha256(parts, COUNT_OF(parts), id.digest);
    return id;
}

bool read_ahead_begin(struct read_ahead *ahead, struct merge_shared *shared)
{
    const struct read_request *request = shared->request;
    struct call *call = request->call;
    ahead->shared = shared;
    ahead->last_round_ms = shared->opened_ms;
    if (!may_read_ahead(shared))
        return false;
    /* A write does not show which key of a sharded index its item had before. */
    struct str partition = request->view.hidden ? STR_NONE : shared->groups->list->key.bytes;
    ahead->watch = leftovers_watch(call->leftovers, call, partition);
    if (ahead->watch && json_exists(request->cursor.json))
        ahead->kept = leftovers_take(ahead->watch, id_at(ahead, request->cursor.json), call->arena);
    return ahead->kept != NULL;
}

/* A shard's items were read in order, so its first is its oldest. */
static bool is_fresh(const struct kept_shard *kept, uint64_t now_ms)
{
    return (kept->count ? kept->items->read_ms : kept->exhausted_ms) + LEFTOVER_MS > now_ms;
}

void read_ahead_restore(struct read_ahead *ahead, struct window *window)
{
    struct merge_shared *shared = ahead->shared;
    const struct kept_shard *kept = ahead->kept->shards, *end = kept + ahead->kept->shard_count;
    for (struct shard_reader *reader = window->readers; reader != END_OF(window->readers, window->count);
         reader++) {
        while (kept < end && kept->shard < reader->shard)
            kept++;
        if (kept == end || kept->shard != reader->shard || !is_fresh(kept, shared->opened_ms))
            continue;
        shard_reader_restore(reader, kept);
        ahead->streak = ahead->kept->streak + 1;
    }
    if (ahead->streak == 0)
        return;
    shared->ties = ahead->kept->ties;
    shared->bytes_held += ahead->kept->bytes;
    shared->request->call->used_leftovers = true;
}

/* Spare items are wasted if the app stops paging, is slow, or writes. So no more are risked than read-ahead
 * has saved so far: one page's usual waste for each page in a row, up to MOST_PAGES_RISKED. Nor are any read
 * for pages that would come after the items have expired. */
size_t read_ahead_spare(struct read_ahead *ahead, size_t page_items)
{
    const struct merge_shared *shared = ahead->shared;
    const struct kept_page *kept = ahead->kept;
    bool had_read = ahead->has_read;
    ahead->has_read = true;
    ahead->last_round_ms = shared->request->call->job.now_ms;
    if (had_read || ahead->streak == 0 || kept->items == 0 || write_watch_has_ended(ahead->watch))
        return 0;
    /* The time since the last page's last round is what a page will take: one round, and the app's pause. */
    uint64_t pages_in_time = LEFTOVER_MS / (shared->opened_ms - kept->last_round_ms + 1);
    double pages = (double)MIN(MIN(ahead->streak + 1, MOST_PAGES_RISKED), pages_in_time);
    double waste = WASTE_FACTOR * sqrt((double)page_items * (double)group_size(shared->groups->list));
    size_t fitting = leftovers_room(shared->request->call->leftovers) / 2 / (kept->bytes / kept->items);
    return MIN((size_t)(pages * waste), fitting);
}

static size_t bytes_to_keep(const struct buffered_item *buffered)
{
    return sizeof *buffered + buffered->key.len + json_clone_size(buffered->item);
}

/* How many items to keep of each reader: as many as fit, and at least 1. The room is shared evenly, since the
 * next page cannot begin until it has an item of every shard. */
static size_t depth_to_keep(const struct shard_reader *readers, size_t count, size_t room)
{
    for (size_t depth = 0, bytes = 0;; depth++) {
        size_t before = bytes;
        for (const struct shard_reader *reader = readers; reader != END_OF(readers, count); reader++) {
            if (reader->next + depth < reader->count)
                bytes += bytes_to_keep(&reader->buffered[reader->next + depth]);
        }
        if (bytes == before || bytes > room)
            return MAX(depth, 1);
    }
}

static void keep_shard(struct kept_page *page, struct arena *arena, const struct shard_reader *reader,
                       size_t depth, size_t room)
{
    size_t end = reader->next, most = MIN(reader->count, reader->next + depth);
    for (; end < most && page->bytes + bytes_to_keep(&reader->buffered[end]) <= room; end++)
        page->bytes += bytes_to_keep(&reader->buffered[end]);
    bool is_whole = end == reader->count;
    struct kept_shard kept = {.shard = reader->shard,
                              .count = end - reader->next,
                              .exhausted = is_whole && reader->exhausted,
                              .exhausted_ms = reader->exhausted_ms,
                              .tie_run = reader->tie_run,
                              .in_cursor_tie = reader->in_cursor_tie};
    if (kept.count == 0 && !kept.exhausted)
        return;
    kept.items = ARENA_ARRAY(arena, struct buffered_item, kept.count);
    for (size_t i = 0; i < kept.count; i++) {
        kept.items[i] = reader->buffered[reader->next + i];
        kept.items[i].item = json_clone(arena, kept.items[i].item);
        kept.items[i].key = arena_copy(arena, kept.items[i].key);
    }
    page->items += kept.count;
    *ARENA_PUSH(arena, page->shards, page->shard_count) = kept;
}

void read_ahead_keep(struct read_ahead *ahead, const struct window *window, const struct group *group,
                     struct str cursor)
{
    const struct merge_shared *shared = ahead->shared;
    const struct call *call = shared->request->call;
    struct error ignored;
    /* Of a Query over dates, only the date that the page began with is watched. */
    if (!ahead->watch || write_watch_has_ended(ahead->watch) || group_size(group) < 2 ||
        !str_equal(group->key.bytes, shared->groups->list->key.bytes))
        return;
    const struct shard_reader *readers = window_readers_of(window, group);
    if (!readers)
        return;
    size_t room = leftovers_room(call->leftovers), depth = depth_to_keep(readers, group_size(group), room);
    struct arena *arena = arena_new();
    struct kept_page *page = ARENA_NEW(arena, struct kept_page);
    *page = (struct kept_page){
        .ties = shared->ties, .last_round_ms = ahead->last_round_ms, .streak = ahead->streak};
    for (size_t i = 0; i < group_size(group); i++)
        keep_shard(page, arena, &readers[i], depth, room);
    if (page->shard_count == 0)
        arena_free(arena);
    else
        leftovers_keep(ahead->watch, id_at(ahead, json_parse(call->arena, cursor, &ignored)), arena, page,
                       call->job.now_ms);
}

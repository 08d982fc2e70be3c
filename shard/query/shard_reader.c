#include "shard/query/shard_reader.h"

#include "base/json_write.h"

#include <sys/param.h>

/* The app's request without what differs between reads, and without its closing brace. */
static struct str opening_of(struct merge_shared *shared, bool with_sort)
{
    static const char *const per_read[] = {"KeyConditionExpression", "KeyConditions", "ExclusiveStartKey",
                                           "Limit"};
    struct read_request *request = shared->request;
    struct json json = request->call->request;
    struct splice edits = {.arena = shared->arena};
    read_request_ask_whole(
        request,
        arena_printf(shared->arena, "%s %s", shared->partition_name, with_sort ? shared->sort_name : ""),
        &edits);
    for (size_t i = 0; i < COUNT_OF(per_read); i++)
        splice_remove_member(&edits, json, str_of(per_read[i]));
    if (table_is_moving(request->view.table) && (!request->view.index || request->view.index->local))
        splice_set_member(&edits, json, STR("ConsistentRead"), STR("true"));
    struct str whole = splice_apply(&edits, json_source(json));
    return str_slice(whole, 0, whole.len - 1);
}

void merge_shared_open(struct merge_shared *shared, struct read_request *request, const struct groups *groups)
{
    *shared = (struct merge_shared){.arena = request->call->arena, .request = request, .groups = groups};
    shared->opened_ms = request->call->job.now_ms;
    shared->partition_name = scope_add_name(&request->scope, request->view.stored_partition).data;
    if (request->view.sort.name.data)
        shared->sort_name = scope_add_name(&request->scope, request->view.sort.name).data;
}

bool merge_is_all_ties(const struct merge_shared *shared)
{
    const struct view *view = &shared->request->view;
    const struct range *sort = &shared->groups->sort;
    return view->index &&
           (!view->sort.name.data || (sort->limited && sort->test == TEST_EQUAL && !view->inverted));
}

static struct bound sort_key_of(const struct merge_shared *shared, struct json stored)
{
    struct str name = shared->request->view.sort.name;
    struct json tagged = json_member(stored, name);
    return name.data ? (struct bound){value_sortable(shared->arena, value_of(tagged)), json_source(tagged)}
                     : (struct bound){STR(""), STR("")};
}

static void pass_floor(struct shard_reader *reader)
{
    reader->resume = STR_NONE;
    reader->past_floor = true;
    reader->exhausted = merge_is_all_ties(reader->shared);
}

/* On a table, nothing follows the last key that a range can hold, and DynamoDB refuses to resume from it. */
static bool is_at_far_end(const struct shard_reader *reader)
{
    const struct read_request *request = reader->shared->request;
    return !request->view.index && reader->floor.bytes.data &&
           (!request->view.sort.name.data ||
            range_ends_at(reader->group->range, reader->floor.bytes, request->backward));
}

/* On an index, items with equal sort keys are returned in the order of their shards. So the cursor's own
 * shard resumes from the cursor, earlier shards resume after its sort key, and later shards at its sort key.
 * A table has no equal sort keys. */
void shard_reader_open(struct shard_reader *reader, struct merge_shared *shared, const struct group *group,
                       struct leg leg)
{
    const struct read_request *request = shared->request;
    const struct cursor *cursor = &request->cursor;
    struct error ignored;
    unsigned shard = leg.shard;
    *reader =
        (struct shard_reader){.shared = shared, .group = group, .shard = shard, .is_source = leg.is_source};
    reader->exhausted_ms = shared->opened_ms;
    if (merge_is_all_ties(shared))
        reader->floor =
            shared->groups->sort.limited ? shared->groups->sort.first : sort_key_of(shared, JSON_NONE);
    if (!json_exists(cursor->json) || group != shared->groups->list)
        return;
    bool resumes = !request->view.index || shard == cursor->shard;
    struct json position = cursor->json;
    if (resumes || request->view.inverted) {
        struct str stored = cursor_stored(shared->arena, &request->view, cursor, shard);
        reader->resume = resumes ? stored : STR_NONE;
        position = request->view.inverted ? json_parse(shared->arena, stored, &ignored) : position;
    }
    reader->floor = sort_key_of(shared, position);
    reader->in_cursor_tie = resumes;
    reader->exhausted = is_at_far_end(reader);
    if (!resumes && (shard < cursor->shard) != request->backward)
        pass_floor(reader);
}

static void buffer_item(struct shard_reader *reader, struct buffered_item buffered)
{
    struct merge_shared *shared = reader->shared;
    *ARENA_PUSH(shared->arena, reader->buffered, reader->count) = buffered;
    shared->items_seen++;
    shared->bytes_seen += buffered.size;
}

/* Reading resumes just after the last kept item, even if the earlier page had read past it. Otherwise the gap
 * before the next new item would have been read earlier than that item's `read_ms` says, and could be trusted
 * for longer than LEFTOVER_MS. */
void shard_reader_restore(struct shard_reader *reader, const struct kept_shard *kept)
{
    struct merge_shared *shared = reader->shared;
    for (size_t i = 0; i < kept->count; i++)
        buffer_item(reader, kept->items[i]);
    if (kept->count) {
        struct json last = json_unfold(shared->arena, kept->items[kept->count - 1].item);
        reader->resume = view_stored_cursor(shared->arena, &shared->request->view, last);
        reader->floor = sort_key_of(shared, last);
    }
    reader->past_floor = false;
    reader->exhausted = kept->exhausted || is_at_far_end(reader);
    if (kept->exhausted)
        reader->exhausted_ms = kept->exhausted_ms;
    reader->reads = 1;
    reader->tie_run = kept->tie_run;
    reader->in_cursor_tie = kept->in_cursor_tie;
}

/* A Query takes only one sort condition. Where that is spent on starting at the floor, the endpoint may read
 * past the end of the app's range, and shard_reader_take() drops those items. */
static struct range range_to_send(const struct shard_reader *reader)
{
    static const enum test onward[2][2] = {{TEST_AT_LEAST, TEST_GREATER}, {TEST_AT_MOST, TEST_LESS}};
    if (merge_is_all_ties(reader->shared) || !reader->floor.source.data ||
        (reader->resume.data && !reader->ties_only))
        return *reader->group->range;
    enum test test =
        reader->ties_only ? TEST_EQUAL : onward[reader->shared->request->backward][reader->past_floor];
    return (struct range){.limited = true, .test = test, .first = reader->floor};
}

struct str shard_reader_request(struct shard_reader *reader)
{
    struct merge_shared *shared = reader->shared;
    const struct group *group = reader->group;
    struct range range = range_to_send(reader);
    struct str *opening = &shared->openings[range.limited];
    if (!opening->data)
        *opening = opening_of(shared, range.limited);

    struct buf out = {.arena = shared->arena};
    buf_reserve(&out, opening->len + reader->resume.len + group->key.bytes.len + 256);
    buf_add(&out, *opening);
    buf_printf(&out, ",\"Limit\":%zu,\"KeyConditionExpression\":\"%s = :p%s", reader->read_size,
               shared->partition_name, range.limited ? " AND " : "");
    if (range.limited)
        range_write(&range, shared->sort_name, &out);
    buf_add_text(&out, "\",\"ExpressionAttributeValues\":{\":p\":");
    if (shared->request->view.from)
        value_write(&out, TYPE_S,
                    stored_key(shared->arena, shared->request->view.table, group->key.bytes, reader->shard));
    else
        buf_add(&out, group->key.source);
    json_write_member(&out, ":a", range.limited ? range.first.source : STR_NONE);
    json_write_member(&out, ":b",
                      range.limited && range.test == TEST_BETWEEN ? range.second.source : STR_NONE);
    buf_add_char(&out, '}');
    json_write_member(&out, "ExclusiveStartKey", reader->resume);
    buf_add_char(&out, '}');
    reader->request = out;
    return buf_str(&out);
}

/* Counts the tie that has just ended, to predict the length of others. One that began on an earlier page is
 * left out, since only part of it was seen. */
static void end_tie(struct shard_reader *reader)
{
    struct tie_tally *ties = &reader->shared->ties;
    if ((reader->tie_run || merge_is_all_ties(reader->shared)) && !reader->in_cursor_tie) {
        ties->runs++;
        ties->items += reader->tie_run;
    }
    reader->tie_run = 0;
    reader->in_cursor_tie = false;
}

static bool is_at_floor(const struct shard_reader *reader, struct bound key)
{
    return reader->floor.bytes.data && str_equal(key.bytes, reader->floor.bytes);
}

/* False if the key is beyond the reader's range. */
static bool raise_floor(struct shard_reader *reader, struct bound key)
{
    if (!is_at_floor(reader, key))
        end_tie(reader);
    reader->floor = key;
    reader->past_floor = false;
    return range_holds(reader->group->range, key.bytes);
}

static void take_item(struct shard_reader *reader, struct buffered_item buffered)
{
    struct merge_shared *shared = reader->shared;
    const struct view *view = &shared->request->view;
    size_t tie = ++reader->tie_run;
    shared->ties.longest = MAX(shared->ties.longest, tie);
    if (view->inverted && !range_holds(&shared->groups->sort, logical_key(view->table, buffered.key, NULL))) {
        reader->skipped++;
        return;
    }
    buffer_item(reader, buffered);
}

static void keep_position_only(struct shard_reader *reader, struct reply *reply)
{
    struct arena *arena = reader->shared->arena;
    reader->resume = arena_copy(arena, reader->resume);
    reader->floor =
        (struct bound){arena_copy(arena, reader->floor.bytes), arena_copy(arena, reader->floor.source)};
    reply_release(arena, reply);
}

/* For a reply that there is no room for: notes its first key, so that the merge knows when to read it
 * again. */
static void put_off(struct shard_reader *reader, struct bound first)
{
    if (!is_at_floor(reader, first))
        reader->resume = STR_NONE;
    reader->exhausted = !raise_floor(reader, first);
}

/* LastEvaluatedKey may lie beyond the reply's last item, so it raises the floor too. False if the reply is
 * malformed. */
static bool take_page(struct shard_reader *reader, struct arena *scratch, struct json items,
                      struct json cursor)
{
    struct bound end = sort_key_of(reader->shared, cursor);
    bool in_range = true;
    JSON_EACH (item, items) {
        struct json whole = json_unfold(scratch, item);
        struct bound key = sort_key_of(reader->shared, whole);
        if (!is_json_object(item) || !key.bytes.data)
            return false;
        in_range = raise_floor(reader, key);
        if (in_range)
            take_item(reader, (struct buffered_item){item, key.bytes, item_size(scratch, whole),
                                                     reader->shared->opened_ms});
        arena_reset(scratch);
    }
    if (json_exists(cursor) && (!is_json_object(cursor) || !end.bytes.data))
        return false;
    reader->last_read = json_count(items);
    reader->resume = json_source(cursor);
    reader->exhausted = !in_range || !json_exists(cursor) || !raise_floor(reader, end);
    if (reader->exhausted)
        end_tie(reader);
    if (reader->exhausted && reader->ties_only && in_range)
        pass_floor(reader);
    return true;
}

bool shard_reader_take(struct shard_reader *reader, struct reply *reply)
{
    struct merge_shared *shared = reader->shared;
    struct json items = json_get(reply->json, "Items");
    struct arena *scratch = arena_new();
    size_t had = reader->count, size_before = arena_size(shared->arena);
    struct bound first = {0};
    bool is_page = is_json_array(items);
    reader->reads++;
    if (shared->bytes_held > MAX_HELD_BYTES && !reader->essential && json_count(items))
        first = sort_key_of(shared, json_unfold(scratch, json_at(items, 0)));
    if (first.bytes.data)
        put_off(reader, first);
    else
        is_page = is_page && take_page(reader, scratch, items, json_get(reply->json, "LastEvaluatedKey"));
    arena_free(scratch);
    if (is_page && reader->count == had)
        keep_position_only(reader, reply);
    else
        shared->bytes_held +=
            reply->body.len + json_held(reply->json) + arena_size(shared->arena) - size_before;
    return is_page;
}

bool shard_reader_precedes(const void *left_reader, const void *right_reader)
{
    const struct shard_reader *a = left_reader, *b = right_reader;
    if (a->group != b->group)
        return a->group < b->group;
    struct str left = shard_reader_has_item(a) ? a->buffered[a->next].key : a->floor.bytes;
    struct str right = shard_reader_has_item(b) ? b->buffered[b->next].key : b->floor.bytes;
    int direction = a->shared->request->backward ? -1 : 1;
    int order = left.data && right.data ? direction * str_compare(left, right) : !!left.data - !!right.data;
    if (order == 0)
        order = (!shard_reader_has_item(a) && a->past_floor) - (!shard_reader_has_item(b) && b->past_floor);
    return (order ? order : direction * ((a->shard > b->shard) - (a->shard < b->shard))) < 0;
}

#include "shard/query/groups.h"

#include "shard/table/by_hand.h"

struct planner {
    struct arena *arena;
    const struct read_request *request;
    const struct view *view;
    struct groups *groups;
    struct range *ranges;
    size_t range_count, partitions;
    struct error *error;
    struct arena *scratch; /* for one partition key */
};

static bool too_wide(struct error *error)
{
    return FAIL(error,
                "tepid: this Query spans more than %d stored partition keys (dates times shards); ask for a "
                "shorter span",
                MAX_QUERY_PARTITIONS);
}

static bool add_group(struct planner *p, struct bound key, const struct wanted_items *wanted)
{
    struct group group = {.key = key};
    struct leg *legs;
    group.leg_count = legs_plan(p->arena, wanted, &legs);
    group.legs = legs;
    for (size_t i = 0; i < group.leg_count; i++)
        group.moving |= legs[i].is_source;
    for (size_t i = 0; group.leg_count && i < p->range_count; i++) {
        group.range = &p->ranges[i];
        *ARENA_PUSH(p->arena, p->groups->list, p->groups->count) = group;
        p->partitions += group.leg_count;
    }
    return p->partitions <= MAX_QUERY_PARTITIONS || too_wide(p->error);
}

static struct str key_in(struct arena *arena, const struct cursor *cursor, struct key_attribute attribute)
{
    return value_sortable(arena, value_of(json_member(cursor->json, attribute.name)));
}

static bool touches(const struct range *range, const struct sort_span *span)
{
    return (!span->from.sortable.data || range_reaches(range, span->from.sortable)) &&
           (!span->until.sortable.data || range_reaches_below(range, span->until.sortable));
}

/* Leaves out the spans that lie outside the Query's range, or behind its cursor. */
static void narrow(struct planner *p, struct bound key, struct wanted_items *wanted)
{
    const struct cursor *cursor = &p->request->cursor;
    const struct sort_span *spans = wanted->spans;
    size_t count = wanted->span_count;
    struct range ahead = {.test = p->request->backward ? TEST_AT_MOST : TEST_AT_LEAST};
    ahead.limited = json_exists(cursor->json) && str_equal(cursor->placement.key.partition, key.bytes);
    ahead.first.bytes = key_in(p->scratch, cursor, p->view->sort);
    wanted->span_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (touches(&p->groups->sort, &spans[i]) && touches(&ahead, &spans[i]) && wanted->span_count++ == 0)
            wanted->spans = &spans[i];
    }
}

/* The item that a condition on one sort key names, or NULL for any other condition. */
static const struct item_key *only_item(struct planner *p, struct bound key)
{
    const struct range *sort = &p->groups->sort;
    struct error ignored;
    struct str bytes;
    if (!sort->limited || sort->test != TEST_EQUAL)
        return NULL;
    struct value value = value_of(json_parse(p->scratch, sort->first.source, &ignored));
    if (!key_bytes(p->scratch, p->view->sort.type, json_text(p->scratch, value.content), &bytes, &ignored))
        return NULL;
    struct item_key *item = ARENA_NEW(p->scratch, struct item_key);
    *item = item_key_of(key.bytes, bytes);
    return item;
}

/* Whether the bare key holds the first span, and nothing else under either layout. */
static bool is_bare_only_at_first(const struct wanted_items *wanted)
{
    bool is_so = !wanted->by_hand && wanted->spans->old == 1 && wanted->spans->new == 1;
    for (size_t i = 1; is_so && i < wanted->span_count; i++)
        is_so = wanted->spans[i].old > 1 && wanted->spans[i].new > 1;
    return is_so;
}

/* A rule's steps are on the table's sort key, which is also this Query's order. So if only the first span is
 * under the bare key, its items all sort before those in the shards. The two are then separate groups, and a
 * page that ends in one never reads the other. */
static bool add_table_key(struct planner *p, struct bound key, struct wanted_items wanted)
{
    const struct sort_span *bare = is_bare_only_at_first(&wanted) ? wanted.spans : NULL;
    narrow(p, key, &wanted);
    wanted.only = only_item(p, key);
    if (wanted.spans != bare || wanted.span_count < 2)
        return add_group(p, key, &wanted);
    struct wanted_items sharded = wanted;
    sharded.spans++;
    sharded.span_count--;
    wanted.span_count = 1;
    return add_group(p, key, &wanted) && add_group(p, key, &sharded);
}

static bool add_key(struct planner *p, struct bound key)
{
    const struct view *view = p->view;
    struct key_rule old = {.shards = 1}, new = old;
    struct wanted_items wanted = {.always_suffixed = view->hidden != NULL};
    struct sort_span *spans;
    if (view->from) {
        old = spread_rule(view->from, key.bytes);
        new = spread_rule(view->to, key.bytes);
    }
    if (view->from && !view->hidden) {
        if (!check_not_sharded_by_hand(view->table->as_stored, key.bytes, p->error))
            return false;
        wanted.skips_bare = logical_key(view->table, key.bytes, NULL).len != key.bytes.len;
        wanted.by_hand =
            may_be_at_hand_homes(view->table, key.bytes) ? table_hand_suffixes(view->table) : NULL;
    }
    if (wanted.skips_bare && (old.shards == 1 || new.shards == 1))
        return refuse_ambiguous(view->table, key.bytes, p->error);
    arena_reset(p->scratch);
    wanted.span_count = rule_spans(p->scratch, view->table->schema.keys.sort.type, old, new, &spans);
    wanted.spans = spans;
    return view->index ? add_group(p, key, &wanted) : add_table_key(p, key, wanted);
}

static bool add_dates(struct planner *p, const struct range *partition)
{
    const struct key_format *format = p->view->from ? &p->view->from->format : NULL;
    bool is_prefix = partition->test == TEST_BEGINS_WITH;
    if (!is_prefix && partition->test != TEST_BETWEEN)
        return FAIL(p->error, "Query key condition not supported");
    if (!format || format->field_count == 0)
        return FAIL(p->error,
                    "Query key condition not supported. DynamoDB takes only = on a partition key; tepid also "
                    "takes begins_with and BETWEEN where the keys are dates. Set key_format for it in the "
                    "configuration, and run `tepid reshard` if the table has items");
    struct str low = partition->first.bytes, high = is_prefix ? low : partition->second.bytes;
    struct str separator = p->view->table->separator, *keys;
    size_t count;
    if (is_prefix && str_has_suffix(low, separator) &&
        key_format_fits(format, str_slice(low, 0, low.len - separator.len)))
        low.len = high.len = low.len - separator.len;
    if (!key_format_has_year(format, low) || !key_format_has_year(format, high))
        return FAIL(p->error,
                    "tepid: a prefix or a bound on the partition key must start like key_format \"%.*s\", at "
                    "least through the year",
                    STR_ARG(format->source));
    if (!key_format_expand(p->arena, format, low, high, is_prefix, MAX_QUERY_PARTITIONS, &keys, &count))
        return too_wide(p->error);
    for (size_t i = 0; i < count; i++) {
        if (!add_key(p, (struct bound){.bytes = keys[i]}))
            return false;
    }
    return true;
}

static void reverse(struct groups *groups)
{
    for (size_t i = 0; i < groups->count / 2; i++) {
        struct group other = groups->list[groups->count - 1 - i];
        groups->list[groups->count - 1 - i] = groups->list[i];
        groups->list[i] = other;
    }
}

static bool has_shard(const struct group *group, unsigned shard)
{
    bool found = false;
    for (size_t i = 0; !found && i < group->leg_count; i++)
        found = group->legs[i].shard == shard;
    return found;
}

bool group_holds_cursor(const struct read_request *request, const struct group *group,
                        const struct cursor *cursor)
{
    const struct view *view = &request->view;
    struct arena *scratch = arena_new();
    struct str sort = key_in(scratch, cursor, view->sort);
    if (view->inverted)
        sort = stored_key(scratch, view->table, sort, cursor->placement.shard);
    bool holds = str_equal(group->key.bytes, key_in(scratch, cursor, view->partition)) &&
                 has_shard(group, cursor->shard) && range_holds(group->range, sort);
    arena_free(scratch);
    return holds;
}

static bool skip_to_cursor(struct planner *p)
{
    const struct cursor *cursor = &p->request->cursor;
    struct groups *groups = p->groups;
    struct str key = key_in(p->arena, cursor, p->view->partition);
    if (!range_holds(&groups->sort, key_in(p->arena, cursor, p->view->sort)))
        return FAIL(p->error, "The provided starting key does not match the range key predicate");
    for (; groups->count; groups->list++, groups->count--) {
        if (str_equal(groups->list->key.bytes, key) && group_holds_cursor(p->request, groups->list, cursor))
            return true;
    }
    return FAIL(p->error,
                "The provided starting key is outside query boundaries based on provided conditions");
}

bool groups_plan(const struct read_request *request, struct groups *groups, struct error *error)
{
    *groups = (struct groups){0};
    struct planner p = {request->call->arena, request, &request->view, groups,
                        &groups->sort,        1,       .error = error};
    struct range partition;
    if (!ranges_from_request(request, &partition, &groups->sort, error))
        return false;
    if (request->view.inverted)
        p.range_count = range_widen(p.arena, &groups->sort, request->view.table->separator, &p.ranges);
    bool by_date = groups->by_date = partition.test != TEST_EQUAL;
    p.scratch = arena_new();
    bool is_planned = by_date ? add_dates(&p, &partition) : add_key(&p, partition.first);
    arena_free(p.scratch);
    if (!is_planned)
        return false;
    groups->as_written = !by_date && !request->view.inverted && groups->count == 1 &&
                         groups->list->leg_count == 1 && groups->list->legs->shard == BARE;
    if (request->backward)
        reverse(groups);
    return !json_exists(request->cursor.json) || skip_to_cursor(&p);
}

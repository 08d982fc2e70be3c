#include "shard/api/reply_items.h"

#define IN(operation) (1u << (operation))
#define IN_WRITES (IN(OP_PUT_ITEM) | IN(OP_UPDATE_ITEM) | IN(OP_DELETE_ITEM))
#define IN_PAGES (IN(OP_QUERY) | IN(OP_SCAN) | IN(OP_EXECUTE_STATEMENT))

_Static_assert(OPERATION_COUNT <= 32, "a bit for each operation");

enum { OUTLINE_DEPTH = 2 }; /* an item's attributes, and the tag and scalar of each */

/* What a member of a reply holds. */
enum arrangement {
    ONE,       /* one element, of the call's only table */
    LIST,      /* a list of elements, of the call's only table */
    BY_ACTION, /* a list with an element for each action or statement of the request */
    BY_TABLE,  /* a map from a table's name to a list of elements */
};

/* Every place where a reply may hold items. */
static const struct item_place {
    unsigned operations;
    enum item_role role;
    const char *member;
    enum arrangement arrangement;
    const char *path[2]; /* from an element to its item */
    const char *list;    /* from a table's entry to its list */
    enum access_kind kind;
} places[] = {
    {IN(OP_GET_ITEM), ROLE_READ, "Item", .arrangement = ONE},
    {IN_PAGES, ROLE_READ, "Items", .arrangement = LIST},
    {IN_PAGES, ROLE_LAST_KEY, "LastEvaluatedKey", .arrangement = ONE},
    {IN_WRITES, ROLE_ATTRIBUTES, "Attributes", .arrangement = ONE},
    {IN_WRITES, ROLE_COLLECTION_KEY, "ItemCollectionMetrics", ONE, .path = {"ItemCollectionKey"}},
    {IN_WRITES | IN(OP_EXECUTE_STATEMENT), ROLE_FAILED_CONDITION, "Item", .arrangement = ONE},
    {IN(OP_BATCH_GET), ROLE_READ, "Responses", .arrangement = BY_TABLE},
    {IN(OP_BATCH_GET), ROLE_UNPROCESSED, "UnprocessedKeys", BY_TABLE, .list = "Keys", .kind = ACCESS_GET},
    {IN(OP_BATCH_WRITE),
     ROLE_UNPROCESSED,
     "UnprocessedItems",
     BY_TABLE,
     {"PutRequest", "Item"},
     .kind = ACCESS_PUT},
    {IN(OP_BATCH_WRITE),
     ROLE_UNPROCESSED,
     "UnprocessedItems",
     BY_TABLE,
     {"DeleteRequest", "Key"},
     .kind = ACCESS_DELETE},
    {IN(OP_BATCH_WRITE) | IN(OP_TRANSACT_WRITE), ROLE_COLLECTION_KEY, "ItemCollectionMetrics", BY_TABLE,
     .path = {"ItemCollectionKey"}},
    {IN(OP_TRANSACT_GET) | IN(OP_EXECUTE_TRANSACTION) | IN(OP_BATCH_EXECUTE), ROLE_READ, "Responses",
     BY_ACTION, .path = {"Item"}},
    {IN(OP_TRANSACT_GET) | IN(OP_TRANSACT_WRITE) | IN(OP_EXECUTE_TRANSACTION), ROLE_FAILED_CONDITION,
     "CancellationReasons", BY_ACTION, .path = {"Item"}},
    {IN(OP_BATCH_EXECUTE), ROLE_FAILED_CONDITION, "Responses", BY_ACTION, .path = {"Error", "Item"}},
};

/* Which elements a walk visits: it skips the first `skipped`, and ends once it has covered `most_len`
 * bytes. */
struct walk_range {
    size_t skipped, most_len;
    size_t met, len; /* so far: elements, skipped or visited; and the bytes of those visited */
    bool is_cut;
};

struct item_walk {
    const struct call *call;
    const struct item_place *place;
    item_visitor *visit;
    void *context;
    struct reply_item found;
    int item_depth;           /* how far a folded item is indexed */
    struct walk_range *range; /* or NULL for all */
    struct arena *scratch;    /* NULL until an element has to be unfolded */
};

/* A reply may give a table's name where the request gave its ARN, or the other way round. */
static const struct table_use *use_named(const struct call *call, struct json name)
{
    const struct table_use *alias = NULL;
    for (size_t i = 0; i < call->use_count; i++) {
        const struct table_use *use = &call->uses[i];
        if (json_text_is(name, use->given))
            return use;
        if (json_text_is(name, use->name) || (use->table && json_text_is(name, use->table->schema.arn)))
            alias = use;
    }
    return alias;
}

static const struct table_use *only_use(const struct call *call)
{
    return call->use_count == 1 ? call->uses : NULL;
}

static const struct table_use *use_of_action(const struct call *call, size_t position, struct json element)
{
    if (!call_has_shape(call, SHAPE_STATEMENT))
        return position < call->access_count ? &call->uses[call->accesses[position].use] : NULL;
    struct json name = json_get(element, "TableName");
    return json_exists(name) ? use_named(call, name) : only_use(call);
}

static struct json descend(struct json value, const char *member)
{
    return member ? json_get(value, member) : value;
}

/* `steps` is how far below the value its item lies. */
static struct json unfold(struct item_walk *walk, struct json value, int steps)
{
    if (!is_json_folded(value))
        return value;
    walk->scratch = walk->scratch ? walk->scratch : arena_new();
    return json_parse_shallow(walk->scratch, json_source(value), steps + walk->item_depth,
                              &(struct error){0});
}

static bool is_in_range(struct walk_range *range, struct json element)
{
    range->is_cut = range->len >= range->most_len;
    if (range->is_cut || range->met++ < range->skipped)
        return false;
    range->len += json_source(element).len;
    return true;
}

static void visit_element(struct item_walk *walk, struct json element)
{
    const char *const *path = walk->place->path;
    if (walk->range && !is_in_range(walk->range, element))
        return;
    element = unfold(walk, element, (path[0] != NULL) + (path[1] != NULL));
    if (walk->place->arrangement == BY_ACTION)
        walk->found.use = use_of_action(walk->call, walk->found.position, element);
    walk->found.item = unfold(walk, descend(descend(element, path[0]), path[1]), 0);
    if (is_json_object(walk->found.item))
        walk->visit(walk->context, &walk->found);
    if (walk->scratch)
        arena_reset(walk->scratch);
}

static void visit_list(struct item_walk *walk, struct json list)
{
    walk->found.position = 0;
    JSON_EACH (element, list) {
        visit_element(walk, element);
        walk->found.position++;
    }
}

static void visit_tables(struct item_walk *walk, struct json map)
{
    JSON_EACH_MEMBER (name, map) {
        walk->found.use = use_named(walk->call, name);
        walk->found.options = walk->place->list ? json_value_of(name) : JSON_NONE;
        visit_list(walk, descend(json_value_of(name), walk->place->list));
    }
}

static void visit_places(const struct call *call, struct json body, unsigned roles, int item_depth,
                         struct walk_range *range, item_visitor *visit, void *context)
{
    for (const struct item_place *place = places; place < places + COUNT_OF(places); place++) {
        if (!(place->operations & IN(call->operation)) || !(place->role & roles))
            continue;
        struct json value = json_get(body, place->member);
        struct item_walk walk = {.call = call,
                                 .place = place,
                                 .visit = visit,
                                 .context = context,
                                 .found = {place->role, .use = only_use(call), .kind = place->kind},
                                 .item_depth = item_depth,
                                 .range = range};
        if (place->arrangement == ONE)
            visit_element(&walk, value);
        else if (place->arrangement == BY_TABLE)
            visit_tables(&walk, value);
        else
            visit_list(&walk, value);
        arena_free(walk.scratch);
    }
}

void call_visit_items(const struct call *call, struct json body, unsigned roles, item_visitor *visit,
                      void *context)
{
    visit_places(call, body, roles, JSON_MAX_DEPTH, NULL, visit, context);
}

void call_visit_outlines(const struct call *call, struct json body, unsigned roles, item_visitor *visit,
                         void *context)
{
    visit_places(call, body, roles, OUTLINE_DEPTH, NULL, visit, context);
}

bool call_visit_slice(const struct call *call, struct reply *reply, unsigned roles,
                      struct visit_progress *progress, item_visitor *visit, void *context)
{
    if (!reply_outline_slice(call->arena, reply, &progress->indexed))
        return false;
    struct walk_range range = {.skipped = progress->visited, .most_len = REPLY_SLICE_LEN};
    visit_places(call, reply_outline(call->arena, reply), roles, OUTLINE_DEPTH, &range, visit, context);
    progress->visited = range.met;
    return !range.is_cut;
}

struct sliced_visit {
    struct call *call;
    struct reply *reply;
    unsigned roles;
    item_visitor *visit;
    job_continuation *then;
    void *context;
    struct visit_progress progress;
};

static void visit_next_slice(void *context, struct reply *unused)
{
    struct sliced_visit *s = context;
    (void)unused;
    if (call_visit_slice(s->call, s->reply, s->roles, &s->progress, s->visit, s->context))
        s->then(s->context, s->reply);
    else
        job_pause(&s->call->job, 0, visit_next_slice, s);
}

void call_visit_in_slices(struct call *call, struct reply *reply, unsigned roles, item_visitor *visit,
                          job_continuation *then, void *context)
{
    /* Slices of one item would keep a token for each element of its lists, outside the budget. */
    if (call_has_shape(call, SHAPE_ITEM)) {
        call_visit_outlines(call, reply_outline(call->arena, reply), roles, visit, context);
        then(context, reply);
        return;
    }
    struct sliced_visit *s = ARENA_NEW(call->arena, struct sliced_visit);
    *s = (struct sliced_visit){call, reply, roles, visit, then, .context = context};
    visit_next_slice(s, NULL);
}

void operation_visit_items(enum operation operation, struct json body, unsigned roles, item_visitor *visit,
                           void *context)
{
    call_visit_items(&(struct call){.operation = operation}, body, roles, visit, context);
}

size_t count_unprocessed_writes(struct json body)
{
    struct json tables = json_get(body, operations[OP_BATCH_WRITE].unprocessed_member);
    size_t count = 0;
    JSON_EACH_MEMBER (name, tables)
        count += json_count(json_value_of(name));
    return count;
}

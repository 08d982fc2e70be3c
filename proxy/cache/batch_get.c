/* BatchGetItem, key by key. The keys that the cache asks this request to load in one turn of the loop go out
 * as one batch. That batch is sent without waiting for the keys that other requests are loading, since two
 * requests could otherwise wait for each other.
 *
 * Callbacks only note what has come. take_turn() does the rest, a slice at a time, and alone ends the flow.
 */
#include "proxy/cache/reads.h"

#include "proxy/sys/budget.h"
#include "proxy/sys/timer.h"
#include "shard/cache/batch.h"
#include "shard/cache/stored_reply.h"

enum {
    TURN_BYTES = 256 * 1024, /* of values, after which a batch gives other requests a turn */
    QUEUE_MARGIN = 8,        /* a value waits for its turn only while there is room for this many */
    ROOM_POLL_MS = 20,       /* how often a large batch that waits checks that there is still room */
};

/* All of these are in the call's arena. */
struct flow {
    struct caching *caching;
    struct arena *arena;
    struct cached_batch batch;
    struct lifetime *lifetimes; /* one for each of the call's tables */
    struct key_read *reads;     /* one for each of the batch's keys */
    size_t asked;               /* how many keys have been looked up */
    STAILQ_HEAD(, key_read) arrived;
    struct batch_load *gathering;
    SLIST_HEAD(, batch_load) loads;
    struct reply rest; /* for the part of the batch that is not cached */
    bool rest_has_slices_left;
    struct cancel_token *token; /* the app's, or NULL */
    struct cancel_token rest_token;
    struct timer timer;
    bool is_turn_due;
    bool has_stopped; /* it asks for nothing more, and answers with what it has */
    size_t awaited;   /* keys that are asked for and not dealt with, plus one while `rest` is awaited */
    size_t turn_bytes, largest_value;
    enum source source;
    caching_answered *answer;
    void *context;
};

struct key_read {
    struct cache_read read;
    struct flow *flow;
    struct batch_key *key;
    bool is_at_cache;
    /* In the flow's `arrived` queue, its result is either `item`, in `load`'s reply, or a copy in `value`. */
    STAILQ_ENTRY(key_read) link;
    struct batch_load *load;
    struct str item;
    struct buf value;
};

struct batch_load {
    SLIST_ENTRY(batch_load) link;
    struct flow *flow;
    struct loaded_keys asked;
    struct cancel_token token;
    struct reply reply;   /* status 0 until it has come */
    bool has_slices_left; /* of that reply */
    size_t untaken;       /* of its items */
};

static void ask_for_turn(void *context)
{
    struct flow *flow = context;
    if (!flow->is_turn_due)
        timer_after(&flow->timer, 0);
    flow->is_turn_due = true;
}

static bool has_client_left(const struct flow *flow)
{
    return flow->token && flow->token->cancelled;
}

static size_t held_by(const struct flow *flow)
{
    return arena_size(flow->arena) + flow->batch.items_len;
}

static struct key_read *read_of(const struct flow *flow, const struct batch_key *key)
{
    return &flow->reads[key - flow->batch.keys];
}

/* A value that there is no room for stays unprocessed, and the app asks for it again. */
static void take_value(struct flow *flow, struct batch_key *key, struct str stored)
{
    struct str body = stored_reply_open(stored).body;
    size_t held = held_by(flow);
    flow->turn_bytes += body.len;
    flow->largest_value = body.len > flow->largest_value ? body.len : flow->largest_value;
    if (has_client_left(flow) || flow->batch.full)
        return;
    if (budget_allows(held, body.len) &&
        (!batch_projects(&flow->batch, key) || budget_allows_parsing(held, body)) &&
        budget_allows_output(held + body.len, flow->batch.items_len + body.len))
        batch_take_body(&flow->batch, key, body);
    else
        flow->has_stopped |= flow->batch.items_len > 0;
}

/* Loading */

static void take_rest_slice(struct flow *flow)
{
    flow->rest_has_slices_left = !batch_take_rest(&flow->batch, &flow->rest);
    flow->awaited -= !flow->rest_has_slices_left;
    ask_for_turn(flow);
}

static void after_rest(void *context, const struct reply *reply, struct str header_lines)
{
    struct flow *flow = context;
    (void)header_lines;
    flow->rest = *reply;
    flow->source = SOURCE_MISS;
    take_rest_slice(flow);
}

static void take_load_slice(struct batch_load *load)
{
    struct flow *flow = load->flow;
    struct reply *reply = &load->reply;
    ask_for_turn(flow);
    load->has_slices_left = !batch_take_load(&flow->batch, &load->asked, reply);
    if (load->has_slices_left)
        return;
    const struct str *items = load->asked.items;
    /* Other requests may be waiting for these keys. They get the error only if it is the endpoint's trouble,
     * since any other may be about another key of the batch, or about this request alone. */
    bool concerns_all =
        !load->token.cancelled && (reply->status >= 500 || reply_is_throttle(flow->arena, reply));
    for (size_t i = 0; i < load->asked.count; i++) {
        struct key_read *read = read_of(flow, load->asked.keys[i]);
        if (items[i].data) {
            read->load = load;
            read->item = items[i];
            load->untaken++;
            STAILQ_INSERT_TAIL(&flow->arrived, read, link);
        } else {
            cache_fail(&read->read, concerns_all ? reply : NULL);
            flow->awaited--;
        }
    }
}

static void after_load(void *context, const struct reply *borrowed, struct str header_lines)
{
    struct batch_load *load = context;
    (void)header_lines;
    load->reply = *borrowed;
    load->flow->source = SOURCE_MISS;
    take_load_slice(load);
}

static void take_slices(struct flow *flow)
{
    if (flow->rest_has_slices_left)
        take_rest_slice(flow);
    for (struct batch_load *load = SLIST_FIRST(&flow->loads); load; load = SLIST_NEXT(load, link)) {
        if (load->has_slices_left)
            take_load_slice(load);
    }
}

static void send_load(struct flow *flow)
{
    struct batch_load *load = flow->gathering;
    flow->gathering = NULL;
    if (!flow->has_stopped) {
        SLIST_INSERT_HEAD(&flow->loads, load, link);
        caching_load(flow->caching, flow->arena, OP_BATCH_GET,
                     batch_load_request(&flow->batch, load->asked.keys, load->asked.count), &load->token,
                     after_load, load);
        return;
    }
    for (size_t i = 0; i < load->asked.count; i++)
        cache_fail(&read_of(flow, load->asked.keys[i])->read, NULL);
    flow->awaited -= load->asked.count;
}

static void gather(struct flow *flow, struct batch_key *key)
{
    if (!flow->gathering) {
        flow->gathering = ARENA_NEW(flow->arena, struct batch_load);
        flow->gathering->flow = flow;
        flow->gathering->asked.keys = ARENA_ARRAY(flow->arena, struct batch_key *, flow->batch.key_count);
    }
    flow->gathering->asked.keys[flow->gathering->asked.count++] = key;
}

static bool is_shared(const struct batch_load *load)
{
    for (size_t i = 0; i < load->asked.count; i++) {
        if (cache_load_is_shared(&read_of(load->flow, load->asked.keys[i])->read))
            return true;
    }
    return false;
}

static void cancel_loads(struct flow *flow)
{
    cancel_token_cancel(&flow->rest_token);
    for (struct batch_load *load = SLIST_FIRST(&flow->loads); load; load = SLIST_NEXT(load, link)) {
        if (!load->reply.status && !is_shared(load))
            cancel_token_cancel(&load->token);
    }
}

/* Asking the cache */

static void on_answer(void *context, const struct cache_answer *answer)
{
    struct key_read *read = context;
    struct flow *flow = read->flow;
    read->is_at_cache = false;
    ask_for_turn(flow);
    if (answer->outcome == CACHE_LOAD) {
        gather(flow, read->key);
        return;
    }
    if ((enum source)answer->tier > flow->source)
        flow->source = (enum source)answer->tier;
    if (answer->outcome == CACHE_FAILED) {
        struct reply failure = reply_copy(flow->arena, answer->failure);
        flow->source = SOURCE_MISS;
        batch_note_failure(&flow->batch, &failure);
    } else if (flow->turn_bytes >= TURN_BYTES && !flow->batch.full &&
               budget_allows(held_by(flow), QUEUE_MARGIN * answer->value.len)) {
        buf_add(&read->value, answer->value);
        STAILQ_INSERT_TAIL(&flow->arrived, read, link);
        return;
    } else {
        take_value(flow, read->key, answer->value);
    }
    flow->awaited--;
}

static void ask_for_key(struct flow *flow, struct batch_key *key)
{
    struct caching *caching = flow->caching;
    struct lifetime lifetime = flow->lifetimes[key->access->use];
    struct cache_hit hit;
    if (cache_hit(caching->cache, cache_id_of(key->names.key), lifetime, &hit)) {
        take_value(flow, key, hit.value);
        if (hit.refresh)
            refresh_later(caching, OP_GET_ITEM, batch_key_request(&flow->batch, key), &key->names, lifetime);
        return;
    }
    struct key_read *read = read_of(flow, key);
    *read = (struct key_read){caching_read_of(&key->names, lifetime), flow, key, .is_at_cache = true,
                              .value.arena = flow->arena};
    read->read.then = on_answer;
    read->read.context = read;
    flow->awaited++;
    cache_read(caching->cache, &read->read);
}

static void withdraw_reads(struct flow *flow)
{
    for (struct key_read *read = flow->reads; read != END_OF(flow->reads, flow->asked); read++) {
        if (read->is_at_cache && cache_withdraw(&read->read)) {
            read->is_at_cache = false;
            flow->awaited--;
        }
    }
}

/* Turns */

static void take_arrival(struct flow *flow)
{
    struct key_read *read = STAILQ_FIRST(&flow->arrived);
    STAILQ_REMOVE_HEAD(&flow->arrived, link);
    if (read->load) {
        stored_reply_write_item(&read->value, read->item);
        if (--read->load->untaken == 0)
            reply_release(flow->arena, &read->load->reply);
        cache_fill(&read->read, buf_str(&read->value));
    }
    take_value(flow, read->key, buf_str(&read->value));
    buf_release(&read->value);
    flow->awaited--;
}

static bool has_keys_to_ask(const struct flow *flow)
{
    return flow->asked < flow->batch.key_count && !flow->has_stopped && !flow->batch.full;
}

/* A large batch stops waiting when memory is short. Otherwise it would hold the very memory that its
 * remaining values need. */
static bool is_short_of_room(const struct flow *flow)
{
    return flow->batch.items_len >= TURN_BYTES && !budget_allows(held_by(flow), 2 * flow->largest_value);
}

static void finish(struct flow *flow)
{
    timer_stop(&flow->timer);
    if (flow->token)
        cancel_token_watch(flow->token, NULL, NULL);
    bool has_large_rest = flow->rest.status == 200 && flow->rest.body.len >= TURN_BYTES;
    if (has_large_rest && !budget_allows(held_by(flow), flow->rest.body.len))
        flow->batch.rest = JSON_NONE; /* its keys stay unprocessed */
    struct reply reply = batch_reply(&flow->batch);
    if (has_large_rest)
        reply_release(flow->arena, &flow->rest);
    flow->answer(flow->context, &reply, flow->source);
}

static void take_turn(void *context)
{
    struct flow *flow = context;
    flow->is_turn_due = false;
    flow->turn_bytes = 0;
    take_slices(flow);
    while (flow->turn_bytes < TURN_BYTES && !STAILQ_EMPTY(&flow->arrived))
        take_arrival(flow);
    while (flow->turn_bytes < TURN_BYTES && has_keys_to_ask(flow))
        ask_for_key(flow, &flow->batch.keys[flow->asked++]);
    flow->has_stopped |= flow->batch.full || has_client_left(flow) || is_short_of_room(flow);
    if (flow->has_stopped)
        withdraw_reads(flow);
    if (has_client_left(flow))
        cancel_loads(flow);
    if (flow->gathering && !has_keys_to_ask(flow))
        send_load(flow);

    if (has_keys_to_ask(flow) || !STAILQ_EMPTY(&flow->arrived))
        ask_for_turn(flow);
    else if (flow->awaited == 0)
        finish(flow);
    else if (!flow->is_turn_due && flow->batch.items_len >= TURN_BYTES && !flow->has_stopped)
        timer_after(&flow->timer, ROOM_POLL_MS);
}

bool answer_batch(struct caching *caching, const struct call *call, struct cancel_token *token,
                  caching_answered *answer, void *context)
{
    struct flow *flow = ARENA_NEW(call->arena, struct flow);
    *flow = (struct flow){caching, call->arena, .token = token, .answer = answer, .context = context};
    flow->lifetimes = ARENA_ARRAY(call->arena, struct lifetime, call->use_count);
    bool *wanted = ARENA_ARRAY(call->arena, bool, call->use_count);
    for (size_t use = 0; use < call->use_count; use++) {
        flow->lifetimes[use].ttl_ms = caching_lifetime(caching, &call->uses[use]).ttl_ms;
        wanted[use] = flow->lifetimes[use].ttl_ms > 0;
    }
    if (!batch_plan(&flow->batch, call, caching->place, wanted))
        return false;

    STAILQ_INIT(&flow->arrived);
    timer_init(&flow->timer, caching->base, take_turn, flow);
    flow->reads = ARENA_ARRAY(call->arena, struct key_read, flow->batch.key_count);
    if (token)
        cancel_token_watch(token, ask_for_turn, flow);
    struct str rest = batch_rest_request(&flow->batch);
    if (rest.data) {
        flow->awaited++;
        caching_load(caching, call->arena, OP_BATCH_GET, rest, &flow->rest_token, after_rest, flow);
    }
    take_turn(flow);
    return true;
}

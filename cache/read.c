/* A read that memory cannot answer joins a flight: one attempt, for all who want the key, to get its value.
 *
 *     look in the shared tier --> claim the fill --> load from the source --> store in both tiers
 *        ^                          | another proxy has it
 *        +--------- pause <---------+
 *
 * Any read may join until the load begins, since the value is checked or loaded after that read arrived. From
 * then on a flight is like an entry in memory: it is joined only while its value could still be served. */

#include <stdlib.h>

#include "base/arena.h"
#include "cache/state.h"

enum {
    PAUSE_MS = 5,
    CLAIM_MS = 500,       /* the longest that one proxy waits for another's load */
    REFRESH_PERCENT = 80, /* of a value's life */
    HOT_USES = 3,
    MAX_EARLY_SIZE = 4 * 1024 * 1024,
};

struct flight {
    struct id_node node;
    LIST_ENTRY(flight) link;
    struct cache *cache;
    struct read_queue reads;
    struct validity validity;
    int64_t started;
    bool refresh, never_loads, loading;

    size_t unanswered;          /* of the calls that look_up() sent */
    bool cut_off;               /* one of those calls was lost with the link */
    struct shared_answer early; /* the entry, if it came before the versions */
    struct arena *early_arena;  /* for its value, so that the process's budget counts it */
    bool get_again;             /* the entry came early, and there was no room for it */
    struct stamp stamp;
    uint64_t claim, born; /* `born` is 0 without a claim */
};

static bool is_near_expiry(const struct cache *cache, const struct validity *validity, int64_t now)
{
    return (now - validity->read_at) * 100 >= (int64_t)validity_ms(&cache->tags, validity) * REFRESH_PERCENT;
}

/* An entry that was kept under other settings is passed over. */
static struct entry *find_in_memory(struct cache *cache, struct cache_id key, struct lifetime lifetime,
                                    int64_t now)
{
    struct entry *entry = memory_get(cache->memory, key, now);
    return entry && memcmp(&entry->validity.lifetime, &lifetime, sizeof lifetime) == 0 ? entry : NULL;
}

bool cache_hit(struct cache *cache, struct cache_id key, struct lifetime lifetime, struct cache_hit *hit)
{
    int64_t now = cache_now(cache);
    struct entry *entry = lease_use(cache, now) ? find_in_memory(cache, key, lifetime, now) : NULL;
    if (!entry)
        return false;
    cache->counts.memory_hits++;
    hit->value = (struct str){entry->value, entry->len};
    hit->refresh =
        !entry->refresh_asked && entry->uses >= HOT_USES && is_near_expiry(cache, &entry->validity, now);
    entry->refresh_asked |= hit->refresh;
    return true;
}

/* The caller frees the arena, which may be NULL. */
static struct arena *take_early_arena(struct flight *flight)
{
    struct arena *arena = flight->early_arena;
    flight->cache->early_size -= arena ? arena_size(arena) : 0;
    flight->early_arena = NULL;
    return arena;
}

static void flight_free(struct flight *flight)
{
    struct cache *cache = flight->cache;
    if (id_table_find(&cache->joinable, flight->node.id) == flight)
        id_table_remove(&cache->joinable, &flight->node);
    LIST_REMOVE(flight, link);
    validity_release(&cache->tags, &flight->validity);
    arena_free(take_early_arena(flight));
    free(flight);
}

void reads_free(struct cache *cache)
{
    for (struct flight *flight = LIST_FIRST(&cache->flights), *next; flight; flight = next) {
        next = LIST_NEXT(flight, link);
        flight_free(flight);
    }
    id_table_free(&cache->joinable);
}

/* Frees the flight before it answers the reads, so that their callbacks may start another for the key. With a
 * NULL `answer` the reads start over. */
static void finish_flight(struct flight *flight, const struct cache_answer *answer)
{
    struct cache *cache = flight->cache;
    struct cache_read *read = STAILQ_FIRST(&flight->reads);
    flight_free(flight);
    for (struct cache_read *next; read; read = next) {
        next = STAILQ_NEXT(read, link);
        read->flight = NULL;
        if (answer && answer->outcome == CACHE_FOUND && !read->refresh && !read->never_loads)
            ++*(answer->tier == TIER_SHARED ? &cache->counts.shared_hits : &cache->counts.joined);
        if (answer)
            read->then(read->context, answer);
        else
            cache_read(cache, read);
    }
}

static void end_claim(const struct flight *flight, struct str value);

/* Has the flight's oldest read load the value from the source. The others wait for its cache_fill() or
 * cache_fail(). */
static void load(struct flight *flight)
{
    struct cache_read *leader = STAILQ_FIRST(&flight->reads);
    if (!leader) { /* all were withdrawn */
        end_claim(flight, STR_NONE);
        flight_free(flight);
        return;
    }
    if (flight->never_loads) {
        finish_flight(flight, &(struct cache_answer){.outcome = CACHE_ABSENT});
        return;
    }
    STAILQ_REMOVE_HEAD(&flight->reads, link);
    flight->loading = true;
    flight->cache->counts.loads++;
    leader->then(leader->context, &(struct cache_answer){.outcome = CACHE_LOAD});
}

static void look_up(void *context);

static void on_claim(void *context, const struct shared_answer *answer)
{
    struct flight *flight = context;
    flight->born = answer ? answer->born : 0;
    if (flight->born || cache_now(flight->cache) - flight->started > CLAIM_MS)
        load(flight);
    else
        cache_after(flight->cache, PAUSE_MS, look_up, flight);
}

static void claim(struct flight *flight, uint64_t born_seen)
{
    flight->claim = cache_token(flight->cache);
    struct shared_call call = {SHARED_CLAIM,      flight->node.id, flight->claim,
                               .born = born_seen, .ms = CLAIM_MS,  .stamp = flight->stamp};
    if (flight->validity.lifetime.max_stale_ms) /* wait for any load, even one from before a write */
        call.stamp.versions[LEVEL_PART] = VERSION_UNSETTLED;
    cache_send(flight->cache, call, on_claim, flight);
}

/* A shared entry's age and stamp, in terms of this proxy's clock and tags. It borrows the flight's tags. */
static struct validity validity_of_entry(const struct flight *flight, const struct shared_answer *entry)
{
    struct validity validity = flight->validity;
    validity.read_at -= entry->age_ms;
    for (size_t level = 0; level < LEVELS; level++) {
        if (entry->stamp.versions[level] != flight->stamp.versions[level])
            validity.versions[level] = VERSION_UNSETTLED;
    }
    return validity;
}

static bool is_usable(const struct flight *flight, const struct validity *validity, int64_t now)
{
    const struct cache *cache = flight->cache;
    /* An entry from before the last outage ended is not trusted. Another proxy may have written during the
     * outage, and died before it could tell the shared tier. */
    if (validity->read_at < cache->relinked_at)
        return false;
    return flight->refresh ? !is_near_expiry(cache, validity, now)
                           : validity_holds(&cache->tags, validity, now);
}

static void use_or_load(struct flight *flight, const struct shared_answer *answer)
{
    struct cache *cache = flight->cache;
    if (flight->cut_off) {
        look_up(flight);
        return;
    }
    int64_t now = cache_now(cache);
    struct validity validity = validity_of_entry(flight, answer);
    if (answer->born && is_usable(flight, &validity, now)) {
        memory_put(cache->memory, flight->node.id, &validity, answer->value, now);
        finish_flight(flight, &(struct cache_answer){CACHE_FOUND, TIER_SHARED, .value = answer->value});
    } else if (validity_ms(&cache->tags, &flight->validity) > 0 && !flight->never_loads) {
        claim(flight, answer->born);
    } else {
        load(flight);
    }
}

/* Keeps an entry until its tags' versions have come. In a cluster, many can arrive from other nodes while the
 * one with the table's tag is slow, so past a limit the value is dropped and asked for again. */
static void keep_early(struct flight *flight, const struct shared_answer *entry)
{
    struct cache *cache = flight->cache;
    flight->early = *entry;
    flight->get_again = entry->value.len && cache->early_size + entry->value.len > MAX_EARLY_SIZE;
    if (flight->get_again || !entry->value.len) {
        flight->early.value = STR("");
        return;
    }
    flight->early_arena = arena_new();
    flight->early.value = arena_copy(flight->early_arena, entry->value);
    cache->early_size += arena_size(flight->early_arena);
}

static void on_entry(void *context, const struct shared_answer *answer)
{
    struct flight *flight = context;
    flight->cut_off |= !answer;
    if (--flight->unanswered == 0)
        use_or_load(flight, answer);
    else if (answer)
        keep_early(flight, answer);
}

static void get_entry(struct flight *flight)
{
    flight->unanswered++;
    cache_send(flight->cache, (struct shared_call){SHARED_GET, .id = flight->node.id}, on_entry, flight);
}

/* Versions from different servers must never match, so the server's id is mixed in. A server that is
 * importing the slot may still hold versions from an earlier migration that was called off. Its version is
 * mixed with a fresh token instead, so that it matches no stamp. */
static uint64_t version_for_stamp(struct cache *cache, const struct shared_answer *answer)
{
    return answer->version ^ (answer->importing ? cache_token(cache) : answer->server);
}

static void take_version(struct flight *flight, enum level level, const struct shared_answer *answer)
{
    flight->cut_off |= !answer;
    if (answer && answer->version != VERSION_UNSETTLED) {
        flight->stamp.versions[level] = version_for_stamp(flight->cache, answer);
    } else {
        flight->stamp.versions[level] = VERSION_UNSETTLED;
        flight->validity.versions[level] = VERSION_UNSETTLED;
    }
    if (--flight->unanswered > 0)
        return;
    if (flight->get_again && !flight->cut_off) {
        get_entry(flight);
        return;
    }
    struct shared_answer entry = flight->early; /* a copy, since the next step may free the flight */
    struct arena *arena = take_early_arena(flight);
    use_or_load(flight, &entry);
    arena_free(arena);
}

static void on_table_version(void *flight, const struct shared_answer *answer)
{
    take_version(flight, LEVEL_TABLE, answer);
}

static void on_part_version(void *flight, const struct shared_answer *answer)
{
    take_version(flight, LEVEL_PART, answer);
}

static void look_up(void *context)
{
    struct flight *flight = context;
    struct cache *cache = flight->cache;
    struct validity *validity = &flight->validity;
    validity_start(&cache->tags, validity, cache_now(cache));
    if (cache->link != LINK_UP || validity_ms(&cache->tags, validity) == 0) {
        load(flight);
        return;
    }
    flight->unanswered = LEVELS;
    flight->cut_off = flight->get_again = false;
    for (size_t level = 0; level < LEVELS; level++) {
        struct shared_call call = {SHARED_VERSION, validity->tags[level]->node.id, cache_token(cache),
                                   .ms = validity->lifetime.ttl_ms};
        cache_send(cache, call, level == LEVEL_TABLE ? on_table_version : on_part_version, flight);
    }
    get_entry(flight);
}

static void join(struct flight *flight, struct cache_read *read)
{
    read->flight = flight;
    STAILQ_INSERT_TAIL(&flight->reads, read, link);
}

bool cache_withdraw(struct cache_read *read)
{
    if (read->flight)
        STAILQ_REMOVE(&read->flight->reads, read, cache_read, link);
    return read->flight != NULL;
}

static struct flight *flight_new(struct cache *cache, struct cache_read *read, int64_t now)
{
    struct flight *flight = must_malloc(sizeof *flight);
    *flight = (struct flight){.node.id = read->key,
                              .cache = cache,
                              .validity = validity_new(&cache->tags, read->tags, read->lifetime),
                              .started = now,
                              .refresh = read->refresh,
                              .never_loads = read->never_loads};
    STAILQ_INIT(&flight->reads);
    join(flight, read);
    LIST_INSERT_HEAD(&cache->flights, flight, link);
    if (!flight->never_loads)
        id_table_add(&cache->joinable, &flight->node);
    return flight;
}

void read_dispatch(struct cache *cache, struct cache_read *read)
{
    int64_t now = cache_now(cache);
    const struct entry *entry = read->refresh ? NULL : find_in_memory(cache, read->key, read->lifetime, now);
    if (entry) {
        cache->counts.memory_hits += !read->never_loads;
        read->then(read->context,
                   &(struct cache_answer){CACHE_FOUND, TIER_MEMORY, .value = {entry->value, entry->len}});
        return;
    }
    struct flight *ahead = read->never_loads ? NULL : id_table_find(&cache->joinable, read->key);
    if (!ahead) {
        look_up(flight_new(cache, read, now));
    } else if (!ahead->loading || validity_holds(&cache->tags, &ahead->validity, now)) {
        join(ahead, read);
    } else {
        /* A write has outdated the load ahead. The pause lets more readers join the next one, so a key that
         * is always being written still costs the source only one read in each pause. */
        id_table_remove(&cache->joinable, &ahead->node);
        cache_after(cache, PAUSE_MS, look_up, flight_new(cache, read, now));
    }
}

/* Gives up the flight's claim, if it has one, and stores `value` in the shared tier unless that is absent. */
static void end_claim(const struct flight *flight, struct str value)
{
    struct cache *cache = flight->cache;
    if (!flight->born || cache->link != LINK_UP)
        return;
    struct shared_call call = {SHARED_STORE,
                               flight->node.id,
                               flight->claim,
                               .born = flight->born,
                               .ms = validity_ms(&cache->tags, &flight->validity),
                               .stamp = flight->stamp,
                               .value = value};
    cache_send(cache, call, NULL, NULL);
}

void cache_fill(struct cache_read *read, struct str value)
{
    struct flight *flight = read->flight;
    struct cache *cache = flight->cache;
    int64_t now = cache_now(cache);
    bool keep = validity_holds(&cache->tags, &flight->validity, now);
    if (keep)
        memory_put(cache->memory, read->key, &flight->validity, value, now);
    end_claim(flight, keep ? value : STR_NONE);
    finish_flight(flight, &(struct cache_answer){CACHE_FOUND, TIER_OTHERS_LOAD, .value = value});
}

bool cache_load_is_shared(const struct cache_read *read)
{
    return !STAILQ_EMPTY(&read->flight->reads);
}

void cache_fail(struct cache_read *read, const void *failure)
{
    end_claim(read->flight, STR_NONE);
    finish_flight(read->flight, failure ? &(struct cache_answer){CACHE_FAILED, .failure = failure} : NULL);
}

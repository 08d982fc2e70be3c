#include "shard/query/leftovers.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "shard/table/placement.h"

enum {
    BUCKETS = 256,
    PAGE_SHARE_DIVISOR = 4, /* one page may take at most the store's limit divided by this */
};

/* Which writes matter, as checksums. Two scopes that collide only lose their leftovers more often. */
struct write_scope {
    uint32_t table, partition;
};

/* A write in its scope ends it. Each page that is reading has one, and so has each leftover. */
struct write_watch {
    LIST_ENTRY(write_watch) link;
    struct leftovers *store; /* NULL once it has ended */
    struct write_scope scope;
    struct leftover *leftover; /* NULL for a page's */
};

/* It is allocated in `arena`, like its content, and is freed with that. */
struct leftover {
    struct write_watch watch;
    TAILQ_ENTRY(leftover) by_age;
    struct leftover_id id;
    struct arena *arena;
    void *content;
    uint64_t expires_ms;
};

struct watch_bucket {
    LIST_HEAD(, write_watch) watches;
    uint64_t may_land_until_ms;
};

struct leftovers {
    struct watch_bucket buckets[BUCKETS];
    TAILQ_HEAD(, leftover) by_age; /* the oldest first */
    size_t watch_count, count, size, limit;
};

/* Without a partition key, it is the scope of pages that any write to the table may change. */
static struct write_scope scope_of(const struct table_use *use, struct str partition)
{
    return (struct write_scope){checksum_of(use->name), partition.data ? checksum_of(partition) : 0};
}

static struct watch_bucket *bucket_of(struct leftovers *store, struct write_scope scope)
{
    return &store->buckets[(scope.table ^ scope.partition) % BUCKETS];
}

static void begin_watch(struct write_watch *watch, struct leftovers *store, struct write_scope scope)
{
    watch->store = store;
    watch->scope = scope;
    LIST_INSERT_HEAD(&bucket_of(store, scope)->watches, watch, link);
    store->watch_count++;
}

/* A leftover is then out of the store, but is not freed. */
static void end_watch(void *context)
{
    struct write_watch *watch = context;
    struct leftovers *store = watch->store;
    if (!store)
        return;
    LIST_REMOVE(watch, link);
    watch->store = NULL;
    store->watch_count--;
    if (!watch->leftover)
        return;
    TAILQ_REMOVE(&store->by_age, watch->leftover, by_age);
    store->count--;
    store->size -= arena_size(watch->leftover->arena);
}

static void drop(struct write_watch *watch)
{
    end_watch(watch);
    if (watch->leftover)
        arena_free(watch->leftover->arena);
}

struct leftovers *leftovers_new(void)
{
    struct leftovers *store = must_calloc(1, sizeof *store);
    TAILQ_INIT(&store->by_age);
    return store;
}

void leftovers_free(struct leftovers *store)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        while (!LIST_EMPTY(&store->buckets[i].watches))
            drop(LIST_FIRST(&store->buckets[i].watches));
    }
    free(store);
}

uint64_t leftovers_trim(struct leftovers *store, size_t limit, uint64_t now_ms)
{
    store->limit = limit;
    for (struct leftover *oldest; (oldest = TAILQ_FIRST(&store->by_age)); drop(&oldest->watch)) {
        if (oldest->expires_ms > now_ms && store->size <= limit && store->count <= MAX_LEFTOVERS)
            return oldest->expires_ms;
    }
    return 0;
}

size_t leftovers_size(const struct leftovers *store)
{
    return store->size;
}

size_t leftovers_room(const struct leftovers *store)
{
    return MIN(MAX_LEFTOVER_BYTES, store->limit / PAGE_SHARE_DIVISOR);
}

/* Writes */

static void outdate_bucket(struct watch_bucket *bucket, struct write_scope scope, bool in_any_partition,
                           uint64_t may_land_until_ms)
{
    bucket->may_land_until_ms = MAX(bucket->may_land_until_ms, may_land_until_ms);
    for (struct write_watch *watch = LIST_FIRST(&bucket->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        if (watch->scope.table == scope.table &&
            (in_any_partition || watch->scope.partition == scope.partition))
            drop(watch);
    }
}

static void outdate_table(struct leftovers *store, const struct table_use *use, uint64_t may_land_until_ms)
{
    struct write_scope scope = scope_of(use, STR_NONE);
    for (size_t i = 0; i < BUCKETS; i++)
        outdate_bucket(&store->buckets[i], scope, true, may_land_until_ms);
}

/* No Query of a plain table is merged, so such a table has no leftovers. */
static bool is_plain(const struct table_use *use)
{
    return use->table && use->table->plain;
}

static void outdate_item(struct leftovers *store, const struct call *call, const struct access *access,
                         uint64_t may_land_until_ms)
{
    const struct table_use *use = &call->uses[access->use];
    struct str partition;
    struct error ignored;
    if (is_plain(use))
        return;
    /* A sharded table refuses a write whose key cannot be read, so that one changes no partition. */
    if (!key_attribute_read(call->arena, access->item, use->table->schema.keys.partition, &partition,
                            &ignored))
        partition = STR_NONE;
    struct write_scope of_key = scope_of(use, partition), of_table = {of_key.table, 0};
    outdate_bucket(bucket_of(store, of_key), of_key, false, may_land_until_ms);
    outdate_bucket(bucket_of(store, of_table), of_table, false, may_land_until_ms);
}

void leftovers_outdate(struct leftovers *store, const struct call *call, uint64_t may_land_until_ms)
{
    if (store->watch_count == 0 && !may_land_until_ms)
        return;
    for (size_t i = 0; i < call->access_count; i++)
        outdate_item(store, call, &call->accesses[i], may_land_until_ms);
    for (size_t i = 0; call->access_count == 0 && i < call->use_count; i++) {
        if (!is_plain(&call->uses[i]))
            outdate_table(store, &call->uses[i], may_land_until_ms);
    }
}

/* Pages */

struct write_watch *leftovers_watch(struct leftovers *store, const struct call *call, struct str partition)
{
    struct write_scope scope = scope_of(&call->uses[0], partition);
    if (call->job.now_ms < bucket_of(store, scope)->may_land_until_ms)
        return NULL;
    struct write_watch *watch = ARENA_NEW(call->arena, struct write_watch);
    begin_watch(watch, store, scope);
    arena_defer(call->arena, end_watch, watch);
    return watch;
}

bool write_watch_has_ended(const struct write_watch *watch)
{
    return !watch->store;
}

void leftovers_keep(struct write_watch *watch, struct leftover_id id, struct arena *arena, void *content,
                    uint64_t now_ms)
{
    struct leftovers *store = watch->store;
    struct leftover *leftover = ARENA_NEW(arena, struct leftover);
    *leftover = (struct leftover){.watch.leftover = leftover,
                                  .id = id,
                                  .arena = arena,
                                  .content = content,
                                  .expires_ms = now_ms + LEFTOVER_MS};
    begin_watch(&leftover->watch, store, watch->scope);
    TAILQ_INSERT_TAIL(&store->by_age, leftover, by_age);
    store->count++;
    store->size += arena_size(arena);
    leftovers_trim(store, store->limit, now_ms);
}

static void free_arena(void *arena)
{
    arena_free(arena);
}

void *leftovers_take(struct write_watch *watch, struct leftover_id id, struct arena *owner)
{
    struct write_watch *other;
    LIST_FOREACH (other, &bucket_of(watch->store, watch->scope)->watches, link) {
        struct leftover *leftover = other->leftover;
        if (leftover && memcmp(&leftover->id, &id, sizeof id) == 0) {
            end_watch(other);
            arena_defer(owner, free_arena, leftover->arena);
            return leftover->content;
        }
    }
    return NULL;
}

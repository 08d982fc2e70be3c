/* The catalog's entries, one for each table, and the snapshots that they hold. */
#include "proxy/lease/entry.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

#include "proxy/sys/budget.h"
#include "proxy/sys/log.h"

enum { BUDGET_FRACTION = 4 }; /* of max_buffered, for all the tables that are kept */

struct snapshot *snapshot_new(struct arena *arena, const struct table *table, struct desired_layout desired,
                              struct config_hold *hold)
{
    struct snapshot *snapshot = ARENA_NEW(arena, struct snapshot);
    *snapshot = (struct snapshot){table, desired, hold, arena, .size = arena_size(arena), .references = 1};
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->references)
        return;
    config_release(snapshot->hold);
    arena_free(snapshot->arena);
}

struct table_lease snapshot_lease(const struct snapshot *snapshot)
{
    const struct lease *lease = snapshot->entry ? &snapshot->entry->lease : &(struct lease){0};
    return (struct table_lease){snapshot->generation, lease->ends_ms, lease->armed_until_ms};
}

/* Bounds the memory that a name takes. A name that is too long is still too long after clipping, so the
 * endpoint still refuses it. */
static struct str clipped(struct str name)
{
    return name.len > MAX_TABLE_NAME_LEN ? str_slice(name, 0, MAX_TABLE_NAME_LEN + 1) : name;
}

struct catalog_entry *catalog_find(struct catalog *catalog, struct str name)
{
    name = clipped(name);
    struct catalog_entry **found = tfind(&name, &catalog->by_name, str_compare_at);
    return found ? *found : NULL;
}

struct catalog_entry *catalog_add(struct catalog *catalog, struct str name)
{
    name = clipped(name);
    struct catalog_entry *entry = must_calloc(1, sizeof *entry + name.len);
    entry->name = (struct str){memcpy(entry + 1, name.data, name.len), name.len};
    entry->catalog = catalog;
    entry->used_ms = clock_now_ms();
    TAILQ_INIT(&entry->waiters);
    TAILQ_INIT(&entry->writes);
    reading_init(entry);
    if (TAILQ_EMPTY(&catalog->entries))
        timer_after(&catalog->housekeeper, HOUSEKEEPING_MS);
    TAILQ_INSERT_TAIL(&catalog->entries, entry, link);
    if (!tsearch(entry, &catalog->by_name, str_compare_at))
        abort();
    return entry;
}

void entry_drop(struct catalog_entry *entry)
{
    struct catalog *catalog = entry->catalog;
    catalog->lists_dropped_table |= entry->listed || entry->in_registration;
    tdelete(entry, &catalog->by_name, str_compare_at);
    TAILQ_REMOVE(&catalog->entries, entry, link);
    timer_stop(&entry->reading.starter);
    resolution_close(&entry->reading.resolution);
    entry_set_current(entry, NULL);
    snapshot_release(entry->refusal);
    free(entry);
}

/* A table is kept while a write to it can land, since the registration must go on listing it. It is also kept
 * while its record is lost, so that it stays refused. */
bool entry_may_drop(const struct catalog_entry *entry, uint64_t now_ms)
{
    return !entry->reading.wanted && !entry->refusal && TAILQ_EMPTY(&entry->waiters) &&
           lease_is_settled(&entry->lease, now_ms);
}

/* A table that is dropped costs its next request a reading, and nothing else. */
static void make_room(struct catalog *catalog, const struct catalog_entry *newest)
{
    for (uint64_t now_ms = clock_now_ms(); catalog->size > budget_limit() / BUDGET_FRACTION;) {
        struct catalog_entry *entry, *least_used = NULL;
        TAILQ_FOREACH (entry, &catalog->entries, link) {
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see that entry_drop() unlinks */
            if (entry != newest && entry_may_drop(entry, now_ms) &&
                (!least_used || entry->used_ms < least_used->used_ms))
                least_used = entry;
        }
        if (!least_used)
            return;
        entry_drop(least_used);
    }
}

bool entry_is_watched(const struct catalog_entry *entry)
{
    return entry->is_watchable && entry->catalog->watching != WATCH_DENIED;
}

uint64_t entry_listed_until(const struct catalog_entry *entry)
{
    const struct catalog *catalog = entry->catalog;
    if (!catalog->config->layouts && catalog->config->lease_ms > LEASE_MS)
        return UINT64_MAX; /* without layouts no record can change */
    /* A change does not wait for a proxy whose registration says that it refuses the table, so such a
     * registration gives no long lease. */
    bool refuses = entry->stored_epoch == EPOCH_REFUSED || entry->sent_epoch == EPOCH_REFUSED;
    return entry->listed && !refuses ? catalog->registered_ms + catalog->config->lease_ms : 0;
}

static void report_overrun(struct catalog_entry *entry)
{
    entry->catalog->counts.overruns++;
    log_error(
        "table %.*s was changed by a release of tepid that does not wait for registered proxies, while this "
        "one could not see its record and went on writing. Some items may not be at their home: run `tepid "
        "reshard --repair --table %.*s -c FILE`",
        STR_ARG(entry->name), STR_ARG(entry->name));
}

void entry_set_current(struct catalog_entry *entry, struct snapshot *snapshot)
{
    struct catalog *catalog = entry->catalog;
    struct snapshot *old = entry->current;
    if (snapshot) {
        const struct table *table = snapshot->table;
        struct arena *scratch = arena_new();
        bool is_same = old && old->table->record.epoch == table->record.epoch &&
                       schemas_agree(&old->table->schema, &table->schema);
        if (old && lease_was_overrun(scratch, &entry->lease, old->table, table))
            report_overrun(entry);
        arena_free(scratch);
        snapshot->generation = is_same ? old->generation : ++catalog->generations;
        snapshot->entry = entry;
        catalog->size += snapshot->size;
        lease_see(&entry->lease, table->record.epoch, clock_now_ms());
    }
    if (old) {
        old->entry = NULL;
        catalog->size -= old->size;
        snapshot_release(old);
    }
    entry->current = snapshot;
    if (snapshot)
        make_room(catalog, entry);
}

static void restart_outdated_writes(struct catalog_entry *entry)
{
    for (struct catalog_write *write;
         (write = TAILQ_FIRST(&entry->writes)) && write->term != entry->lease.term;) {
        struct cancel_token *token = write->token;
        TAILQ_REMOVE(&entry->writes, write, link);
        assert(TAILQ_FIRST(&entry->writes) != write); /* which the static analyzer cannot see */
        write->token = NULL;
        cancel_token_cancel(token);
    }
}

void entry_announce(struct catalog_entry *entry, struct snapshot *answer)
{
    size_t count = 0; /* a waiter that is resumed may queue up again */
    struct catalog_waiter *waiter;
    TAILQ_FOREACH (waiter, &entry->waiters, link)
        count += answer != NULL;
    while (count-- && (waiter = TAILQ_FIRST(&entry->waiters))) {
        catalog_cancel(waiter);
        answer->references++;
        waiter->resume(waiter, answer);
    }
    restart_outdated_writes(entry);
}

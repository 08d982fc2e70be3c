/* Private to this folder. Three things run side by side, each with at most one job under way:
 *
 *     reading     describes one table and resolves its record: at first use, and now and then
 *     watcher     reads the epochs of all tables, and renews their leases
 *     registrar   stores which tables this process uses, and which epochs it has acknowledged */
#ifndef PROXY_LEASE_ENTRY_H
#define PROXY_LEASE_ENTRY_H

#include "proxy/aws/runner.h"
#include "proxy/lease/catalog.h"
#include "proxy/sys/timer.h"
#include "shard/lease/lease.h"
#include "shard/lease/watch.h"
#include "shard/table/resolve.h"

enum { HOUSEKEEPING_MS = 1000 };

struct table_reading {
    bool wanted; /* it is about to start, or under way */
    struct timer starter;
    struct job job; /* its arena is NULL between readings */
    struct cancel_token token;
    struct resolution resolution;
    struct snapshot *known; /* a reference to the one that was current at its start, or NULL */
    struct config_hold *hold;
    uint64_t started_ms, listed_until_ms;
};

struct catalog_entry {
    struct str name; /* first, for str_compare_at() */
    struct catalog *catalog;
    TAILQ_ENTRY(catalog_entry) link;
    struct snapshot *current; /* NULL until a reading succeeds, and once the table is gone */
    struct lease lease;
    bool needs_reading; /* `current` may be wrong, so no watch can renew its lease */
    bool redefined;     /* since the last reading began */
    bool preloading;
    struct snapshot *refusal; /* while its record is lost */
    uint64_t used_ms, described_ms, watched_ms;
    const struct config_hold *read_under; /* the last reading's; not held, so only compared */
    TAILQ_HEAD(, catalog_waiter) waiters;
    TAILQ_HEAD(, catalog_write) writes; /* the oldest first */
    struct table_reading reading;

    bool is_watchable;                 /* it has been read, and can have a record */
    uint64_t watch_listed_until_ms;    /* entry_listed_until() as the watch under way began */
    bool in_watch, in_registration;    /* in the watch, or the registration, that is under way */
    bool listed;                       /* in the last registration that was stored */
    uint64_t sent_epoch, stored_epoch; /* as the registration under way has it, and the last one stored */
};

/* A job that runs again and again. */
struct routine {
    struct timer timer;
    struct job job; /* its arena is NULL between runs */
    struct cancel_token token;
    uint64_t started_ms, not_before_ms;
    unsigned failures, timeout_ms;
};

struct catalog {
    struct upstream *upstream;
    const struct config *config;
    void *by_name;
    TAILQ_HEAD(, catalog_entry) entries;
    size_t size; /* of their current snapshots */
    uint64_t generations, preloading_until_ms;
    struct timer housekeeper;
    struct catalog_counts counts;
    bool closing;

    struct routine watcher;
    struct watch watch;
    /* WATCH_DENIED follows any error that is not an outage, not only AccessDeniedException. */
    enum { WATCH_UNTRIED, WATCH_WORKS, WATCH_NO_TABLE, WATCH_DENIED } watching;
    struct snapshot *outage; /* the answer for tables whose lease has run out, while watches fail */
    bool has_logged_expiry;

    struct routine registrar;
    char key[48], host[64];
    uint64_t beat;            /* counts the registrations that were sent */
    uint64_t registered_ms;   /* when the last registration that is known to be stored was sent, or 0 */
    bool lists_dropped_table; /* the registration names a dropped table, so it is due again */
    bool has_logged_denial;
};

/* entry.c */

struct catalog_entry *catalog_find(struct catalog *catalog, struct str name);
/* The catalog owns the new entry, until entry_drop() frees it. */
struct catalog_entry *catalog_add(struct catalog *catalog, struct str name);
bool entry_may_drop(const struct catalog_entry *entry, uint64_t now_ms);
void entry_drop(struct catalog_entry *entry);

/* Whether watches renew its lease. Otherwise it is read in full every second while it is in use. */
bool entry_is_watched(const struct catalog_entry *entry);

/* The `listed_until_ms` to give lease_grant() for a read of the record that is sent now. */
uint64_t entry_listed_until(const struct catalog_entry *entry);

/* Takes over the arena and the hold. The caller gets the one reference. */
struct snapshot *snapshot_new(struct arena *arena, const struct table *table, struct desired_layout desired,
                              struct config_hold *hold);

/* Takes over a reference, and lets the lease see the record. `snapshot` may be NULL. */
void entry_set_current(struct catalog_entry *entry, struct snapshot *snapshot);

/* Once an entry has changed: restarts the writes that are outdated, and gives waiters `answer` unless that is
 * NULL. */
void entry_announce(struct catalog_entry *entry, struct snapshot *answer);

/* reading.c */

void reading_init(struct catalog_entry *entry);
void reading_want(struct catalog_entry *entry);
void log_record(const struct catalog_entry *entry, const struct snapshot *fresh);

/* routine.c */

void routine_begin(struct routine *routine);
void routine_run(struct routine *routine, struct catalog *catalog, job_done *done);

/* Frees the job. After a failure, the next run waits for a backoff of up to `longest_backoff_ms`. */
void routine_end(struct routine *routine, const struct config *config, bool failed,
                 unsigned longest_backoff_ms);

/* `due_ms` is UINT64_MAX for never. */
void routine_plan(struct routine *routine, const struct catalog *catalog, uint64_t due_ms);

/* watcher.c and registrar.c. Plan again whenever an entry has changed. */

void watcher_init(struct catalog *catalog);
void watcher_plan(struct catalog *catalog);

void registrar_init(struct catalog *catalog);
void registrar_plan(struct catalog *catalog);
void registrar_forget(struct catalog *catalog); /* the registration may have been lost */
void registrar_leave(struct catalog *catalog);  /* runs the loop */

#endif

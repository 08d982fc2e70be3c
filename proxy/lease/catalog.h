/* The tables that this process has met, each under its lease; docs/leases.md explains those. A table is read
 * in full at its first use, and from then on its record is watched in the background. Together they take at
 * most a quarter of max_buffered; past that the least used are dropped. */
#ifndef PROXY_LEASE_CATALOG_H
#define PROXY_LEASE_CATALOG_H

#include <sys/queue.h>

#include "proxy/aws/upstream.h"
#include "proxy/sys/cancel.h"
#include "shard/api/call.h"

struct catalog;

/* A table under one record, or the failure to read it. It is reference-counted: whoever is given one must
 * release it. */
struct snapshot {
    const struct table *table;
    struct desired_layout desired;
    struct config_hold *hold; /* on the configuration that it was read under */
    struct arena *arena;
    struct catalog_entry *entry; /* while it is the table's current one; else NULL */
    uint64_t generation;         /* as in struct table_lease */
    size_t size;                 /* of the arena */
    unsigned references;
    size_t typical_item_len; /* as in struct table_use */
};

void snapshot_release(struct snapshot *snapshot); /* NULL is allowed */

/* The lease has ended if the snapshot is no longer the table's current one. */
struct table_lease snapshot_lease(const struct snapshot *snapshot);

/* To embed in whoever waits. `resume` is given a reference to the snapshot. */
struct catalog_waiter {
    void (*resume)(struct catalog_waiter *waiter, struct snapshot *snapshot);
    TAILQ_ENTRY(catalog_waiter) link;
    struct catalog_entry *entry; /* NULL while it is not waiting */
};

/* Borrows both. */
struct catalog *catalog_new(struct upstream *upstream, const struct config *config);

/* Nobody may be waiting. Runs the loop until its own calls have ended, and its registration is removed. */
void catalog_free(struct catalog *catalog);

/* Starts to read the tables that the file names exactly and shards, so that an empty one is claimed before an
 * app asks for it. */
void catalog_preload(struct catalog *catalog);

/* A snapshot that is under lease or has a `failure`; or NULL, and the waiter is resumed later from the loop.
 * What a waiter gets may be past its lease if the endpoint is slow. Read `now_ms` in the same callback of the
 * loop, so that no time which the catalog has noted is later. */
struct snapshot *catalog_get(struct catalog *catalog, struct str name, uint64_t now_ms,
                             struct catalog_waiter *waiter);
void catalog_cancel(struct catalog_waiter *waiter);

/* For commands: runs the loop. Like any request, this may record the file's layout for an empty table. */
struct snapshot *catalog_get_blocking(struct catalog *catalog, struct str name);

/* For a table whose schema may have changed: asks for it to be described again, unless that was done within
 * LEASE_MS or tepid_layouts is out of reach. True if it will be described; `waiter`, which may be NULL, is
 * then resumed as by catalog_get(). */
bool catalog_doubt(struct catalog *catalog, struct str name, struct catalog_waiter *waiter);

/* Ends the table's lease. A reading that is under way is discarded and made again. */
void catalog_forget(struct catalog *catalog, struct str name);

/* To embed in whoever runs a write, for each of its tables. */
struct catalog_write {
    TAILQ_ENTRY(catalog_write) link;
    struct catalog_entry *entry; /* NULL unless it has begun */
    struct cancel_token *token;  /* NULL once that has been cancelled */
    uint64_t term;
};

/* Until the write has ended and can no longer land, no later record of the table is acknowledged. When a
 * later record comes, the token is cancelled, so that a write that has not been sent yet is admitted again
 * under it. If the snapshot is not current, this does nothing. */
void catalog_begin_write(struct catalog_write *write, const struct snapshot *snapshot,
                         struct cancel_token *token);
void catalog_end_write(struct catalog_write *write, uint64_t may_land_until_ms);

struct catalog_counts {
    bool is_starting; /* it is still preloading */
    bool is_out_of_reach, is_registered;
    unsigned expired;     /* tables whose lease has run out while tepid_layouts is out of reach */
    unsigned refused;     /* tables whose record is lost */
    uint64_t turned_away; /* requests on expired tables */
    uint64_t overruns;    /* changes of layout that this proxy missed while it went on writing */
};

struct catalog_counts catalog_counts(const struct catalog *catalog);

/* Visits each table that is known, as it was last read. The visitor must not use the catalog. */
void catalog_visit(const struct catalog *catalog, void (*visit)(void *context, const struct table *table),
                   void *context);

struct desired_layout config_desired_layout(const struct config *config, struct str table_name);

/* How long a request can run under an old record without a registration: the short lease plus a write's
 * deadline. */
unsigned config_settle_ms(const struct config *config);

/* How long a request may wait for its tables, or for a reshard's pause to end. */
unsigned config_longest_hold_ms(const struct config *config);

#endif

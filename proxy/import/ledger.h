/* Accounts for every row: read = written + deleted + superseded + skipped + rejected + those that remain. */
#ifndef PROXY_IMPORT_LEDGER_H
#define PROXY_IMPORT_LEDGER_H

#include "proxy/import/checkpoint.h"
#include "proxy/import/inputs.h"
#include "proxy/sys/progress.h"
#include "shard/import/schedule.h"

#include <stdio.h>

/* Start with `{.inputs = inputs}`, which it borrows. ledger_close() closes the checkpoint and the rejects. */
struct ledger {
    const struct inputs *inputs;
    uint64_t read, written, deleted, superseded, skipped, rejected; /* with those of earlier runs */
    uint64_t throttles;
    struct import_checkpoint checkpoint;
    struct progress progress;
    const char *rejects_path;
    FILE *rejects;
    int rejects_failure; /* an errno */
};

uint64_t ledger_remaining(const struct ledger *ledger);

/* Empties the file: a resumed import finds all its rejects again. */
bool ledger_open_rejects(struct ledger *ledger, const char *path, struct error *error);

/* False if a reject could not be written. */
bool ledger_flush_rejects(struct ledger *ledger, struct error *error);
void ledger_close(struct ledger *ledger);

/* The first few are also shown on stderr. */
void ledger_reject(struct ledger *ledger, const struct row_label *label, struct str text, const char *reason);

/* Counts a row that was written, deleted or skipped, and marks it in the checkpoint. */
void ledger_settle(struct ledger *ledger, const struct row_label *label, enum row_state state);

/* Progress: ledger_show() tells that `done` of the stage's `total` rows are done, and prints that now and
 * then. */
void ledger_begin_stage(struct ledger *ledger, const char *label, uint64_t total);
void ledger_show(struct ledger *ledger, uint64_t done);

/* The same for a count that rises by one, too fast to look at the clock each time. */
void ledger_count(struct ledger *ledger, uint64_t done);

#endif

/* What has become of each row of the input, in a file that is mapped into memory, so that it is up to date
 * whenever the process dies. docs/import-formats.md has the format. */
#ifndef PROXY_IMPORT_CHECKPOINT_H
#define PROXY_IMPORT_CHECKPOINT_H

#include "base/digest.h"
#include "base/error.h"

enum row_state { ROW_PENDING, ROW_WRITTEN, ROW_SKIPPED };

/* Identifies an import, so that no other resumes from its checkpoint. */
struct fingerprint {
    uint64_t rows;
    unsigned char input[SHA256_SIZE], table[SHA256_SIZE], options[SHA256_SIZE];
};

/* A stretch of the input that an earlier release counted differently. This release finds `rows` rows there,
 * numbered from `first`. The earlier one found `former_rows`, and wrote none of them to the table. */
struct renumbering {
    uint64_t first, rows, former_rows;
};

/* How an earlier release saw the same import. */
struct former_numbering {
    uint64_t rows;
    unsigned char input[SHA256_SIZE];
    struct renumbering *changes; /* in the order of the input */
    size_t change_count;
};

/* A zeroed one has no file, and all its rows are pending. */
struct import_checkpoint {
    const char *path;
    int descriptor;
    unsigned char *map;
    size_t len;
};

/* With `resume` it continues the file that is there, and fails if that has another fingerprint. Without
 * `resume` or without a file, it starts anew. It also continues a file that fits `former`, which may be NULL,
 * and renumbers it. It never replaces a file that is not a checkpoint, or that another import holds. Borrows
 * `path`. */
bool checkpoint_open(struct import_checkpoint *checkpoint, const char *path,
                     const struct fingerprint *fingerprint, const struct former_numbering *former,
                     bool resume, struct error *error);

/* Removes the file if the import is `finished`. */
void checkpoint_close(struct import_checkpoint *checkpoint, bool finished);

enum row_state checkpoint_state(const struct import_checkpoint *checkpoint, uint64_t row);
void checkpoint_mark(struct import_checkpoint *checkpoint, uint64_t row, enum row_state state);

#endif

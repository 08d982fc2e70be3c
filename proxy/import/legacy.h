/* The input as tepid 0.1 saw it, so that a checkpoint of that release can be resumed. It left out Ion files
 * in directories and the files that a manifest lists, and it took a manifest or a NoSQL Workbench model for
 * bad rows. It wrote none of these, but they change the input's digest and the other rows' numbers. */
#ifndef PROXY_IMPORT_LEGACY_H
#define PROXY_IMPORT_LEGACY_H

#include "proxy/import/checkpoint.h"
#include "proxy/import/inputs.h"
#include "proxy/import/reader.h"

struct legacy_input {
    const struct inputs *inputs;
    struct sha256_stream *digest;  /* NULL if that release read the same files */
    size_t manifests_read;         /* of those that the command line names */
    struct former_numbering found; /* so far */
};

struct legacy_input legacy_start(const struct inputs *inputs);

/* Before the reader starts on a file. Gives what the file's bytes are to be added to, or NULL. */
struct sha256_stream *legacy_start_file(struct legacy_input *legacy, size_t file,
                                        const struct reader *reader);

/* Notes that tepid 0.1 counted `legacy_rows` rows in place of the `rows` rows before `number`. */
void legacy_renumber(struct legacy_input *legacy, uint64_t number, uint64_t rows, uint64_t legacy_rows);

/* After the last file. `digest` is that of all files. The result is in the arena of the inputs. */
struct former_numbering legacy_end(struct legacy_input *legacy, const struct reader *reader,
                                   const unsigned char digest[SHA256_SIZE]);

#endif

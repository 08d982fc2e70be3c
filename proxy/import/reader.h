/* The readers turn a file into rows. A bad row is passed on with its fault. Where a reader cannot tell where
 * the next row starts, it fails the whole file. */
#ifndef PROXY_IMPORT_READER_H
#define PROXY_IMPORT_READER_H

#include "proxy/import/infile.h"
#include "shard/import/infer.h"
#include "shard/import/json_row.h"

/* Valid until the handler returns. */
struct input_row {
    uint64_t line;
    struct str text;
    struct row_content content;
    const char *fault; /* for a bad row */
};

struct csv_options {
    char delimiter;    /* 0: the header tells */
    char decimal_mark; /* 0: not given */
    bool trim;
    bool any_key;     /* take keys that look like mistakes, such as rounded numbers */
    bool no_quotes;   /* a quote is text like any other */
    bool infer_types; /* columns without a type take that of their inference, after survey_cells() */
};

/* Borrows all that it points to. */
struct reader {
    struct infile *infile;
    const struct columns *columns;
    struct csv_options csv;
    struct arena *arena; /* reset after each row */
    void (*on_row)(void *context, const struct input_row *row);
    void *context;
    struct str table;              /* its name, to choose among a model's tables */
    struct inferences *inferences; /* what the cells of CSV's columns without a type look like */
    uint64_t numbered;             /* rows so far, and table definitions, which a checkpoint numbers too */
    bool surveying;                /* inside survey_cells() */
    bool has_next_page;            /* another file continues this one's scan */
    /* Optional. Tells that tepid 0.1 counted `legacy_rows` rows in place of the `rows` just read; see
     * proxy/import/legacy.h. */
    void (*on_renumbered)(void *context, uint64_t rows, uint64_t legacy_rows);
};

/* Chooses a reader by the file's name, or else by how it starts. False if the file has failed. */
bool read_rows(struct reader *reader);

/* Shows a CSV file's cells to the inferences, and passes on no row. Other formats are not read. */
bool survey_cells(struct reader *reader);

void read_csv(struct reader *reader);
void read_json(struct reader *reader);
void read_ion(struct reader *reader);

bool is_workbench_model(const struct columns *columns, struct json value);

/* The model is the first `len` bytes of the window. */
void read_workbench_model(struct reader *reader, size_t len);

enum format { FORMAT_UNKNOWN, FORMAT_CSV, FORMAT_JSON, FORMAT_ION };

/* By the ending of a file's name. */
enum format format_named(const char *path);

/* For the readers: passes on the first `len` bytes of the window as a row, and skips them. The item may be
 * absent, and `fault` then says why. A row past MAX_ROW_LEN is refused, and ends with its line. */
void reader_emit(struct reader *reader, size_t len, struct row_content content, const struct error *fault);

/* For the readers: calls `on_renumbered`, if there is one. */
void reader_renumber(const struct reader *reader, uint64_t rows, uint64_t legacy_rows);

#endif

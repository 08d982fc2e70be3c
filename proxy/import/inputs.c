#include "proxy/import/inputs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proxy/import/reader.h"
#include "proxy/sys/log.h"

#define STARTED_MARKER "_started"
#define PIPELINE_DONE_MARKER "_SUCCESS"

enum { MAX_DEPTH = 16 };

/* Where a search through directories is. */
struct descent {
    unsigned depth;
    bool has_pipeline_manifest;
    struct paths listed; /* by that manifest, sorted with compare_texts() */
};

static bool is_bookkeeping(struct str name)
{
    return str_has_prefix(name, STR(".")) || str_has_prefix(name, STR("manifest-summary.")) ||
           str_has_prefix(name, STR("manifest-files.")) || str_is(name, STARTED_MARKER);
}

static void add_input(struct inputs *inputs, const char *path, bool legacy_ignored)
{
    *ARENA_PUSH(inputs->arena, inputs->files, inputs->count) =
        (struct input){path, legacy_ignored && !is_s3_url(path)};
}

static void add_listed(struct inputs *inputs, const struct paths *files)
{
    for (size_t i = 0; i < files->count; i++)
        add_input(inputs, files->list[i], true);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_part_of_pipeline_export(const struct descent *descent, const char *path)
{
    const struct paths *listed = &descent->listed;
    if (str_is(path_name(path), PIPELINE_MANIFEST) || str_is(path_name(path), PIPELINE_DONE_MARKER))
        return descent->has_pipeline_manifest;
    return listed->count && bsearch((const void *)&path, (const void *)listed->list, listed->count,
                                    sizeof *listed->list, compare_texts);
}

static bool add_directory(struct inputs *inputs, const char *path, unsigned depth, struct error *error);

static bool add_child(struct inputs *inputs, const char *path, struct descent descent, struct error *error)
{
    bool is_directory;
    if (is_bookkeeping(path_name(path)))
        return true;
    if (!files_find(inputs->s3, path, &is_directory, error))
        return false;
    if (is_directory)
        return add_directory(inputs, path, descent.depth + 1, error);
    if (format_named(path) != FORMAT_UNKNOWN)
        add_input(inputs, path, format_named(path) == FORMAT_ION);
    else if (!is_part_of_pipeline_export(&descent, path))
        log_warn("%s is left out: its name does not end in .json, .jsonl, .ndjson, .ion, .csv or .tsv", path);
    return true;
}

/* `path` is the data directory that incremental exports share, of whose files their manifests list `listed`.
 * The others may belong to an unfinished export, so they are left out with a warning. */
static bool check_shared_data(const struct inputs *inputs, const char *path, size_t listed,
                              struct descent descent, struct error *error)
{
    struct inputs found = {inputs->arena, .s3 = inputs->s3};
    if (!add_child(&found, path, descent, error))
        return false;
    if (found.count > listed)
        log_warn("%s has files that no manifest lists; those %zu are left out", path, found.count - listed);
    return true;
}

/* Counts the files that the incremental exports among `children` list, and sets `found` if there is one. */
static bool count_shared_files(struct s3_files *s3, const struct paths *children, bool *found, size_t *listed,
                               struct error *error)
{
    for (size_t i = 0; i < children->count; i++) {
        const char *child = children->list[i];
        struct export_summary summary;
        struct paths files = {0};
        if (is_bookkeeping(path_name(child)) || !has_export_summary(s3, child))
            continue;
        if (!export_summary_read(s3, child, &summary, error) ||
            (summary.period.incremental && !export_files_read(s3, child, true, &files, error)))
            return false;
        *found = *found || summary.period.incremental;
        *listed += files.count;
    }
    return true;
}

static bool add_children(struct inputs *inputs, const char *path, struct descent descent, struct error *error)
{
    struct paths children = {0};
    bool added = files_list(inputs->s3, path, &children, error);
    for (size_t i = 0; added && i < children.count; i++) {
        const char *child = children.list[i];
        bool is_shared = false;
        size_t listed = 0;
        added = (!str_is(path_name(child), "data") ||
                 count_shared_files(inputs->s3, &children, &is_shared, &listed, error)) &&
                (is_shared ? check_shared_data(inputs, child, listed, descent, error)
                           : add_child(inputs, child, descent, error));
    }
    return added;
}

/* An incremental export's own directory holds only its manifests and their markers. */
static bool check_beside_manifests(const struct inputs *inputs, const char *directory, struct error *error)
{
    struct paths children = {0};
    if (!files_list(inputs->s3, directory, &children, error))
        return false;
    for (size_t i = 0; i < children.count; i++)
        if (!is_bookkeeping(path_name(children.list[i])))
            log_warn("%s is left out: it is no part of the export in that directory", children.list[i]);
    return true;
}

static bool has_export(const struct inputs *inputs, const char *summary_path)
{
    for (size_t i = 0; i < inputs->export_count; i++)
        if (strcmp(inputs->exports[i].summary.path, summary_path) == 0)
            return true;
    return false;
}

/* A full export's directory is taken in the order of its names, on which checkpoints depend. With
 * `only_listed`, other files that lie beside the manifest are left alone, and so is an export that its other
 * manifest has already added. */
static bool add_s3_export(struct inputs *inputs, const char *directory, bool only_listed, unsigned depth,
                          struct error *error)
{
    struct s3_export export = {.first = inputs->count};
    struct paths files = {0};
    if (!export_summary_read(inputs->s3, directory, &export.summary, error))
        return false;
    if (only_listed && has_export(inputs, export.summary.path))
        return true;
    bool incremental = export.summary.period.incremental;
    if (incremental && !only_listed && !check_beside_manifests(inputs, directory, error))
        return false;
    if (!(only_listed || incremental
              ? export_files_read(inputs->s3, directory, incremental, &files, error)
              : add_children(inputs, directory, (struct descent){.depth = depth}, error)))
        return false;
    add_listed(inputs, &files);
    export.end = inputs->count;
    inputs->has_changes = inputs->has_changes || incremental;
    *ARENA_PUSH(inputs->arena, inputs->exports, inputs->export_count) = export;
    return true;
}

/* Whether the directory has files to import, but none of those that its manifest lists. tepid 0.1 read only
 * files with known endings, so its users had to rename them. */
static bool has_renamed_parts(struct s3_files *s3, const char *directory, const struct paths *listed)
{
    for (size_t i = 0; i < listed->count; i++)
        if (files_exist(s3, listed->list[i]))
            return false;
    struct paths children = {0};
    if (listed->count == 0 || !files_list(s3, directory, &children, &(struct error){0}))
        return false;
    for (size_t i = 0; i < children.count; i++)
        if (format_named(children.list[i]) != FORMAT_UNKNOWN && !is_bookkeeping(path_name(children.list[i])))
            return true;
    return false;
}

static bool add_directory(struct inputs *inputs, const char *path, unsigned depth, struct error *error)
{
    struct descent descent = {.depth = depth};
    struct paths *listed = &descent.listed;
    if (depth > MAX_DEPTH)
        return FAIL(error, "%s is more than %d directories deep", path, MAX_DEPTH);
    if (has_export_summary(inputs->s3, path))
        return add_s3_export(inputs, path, false, depth, error);
    if (files_exist(inputs->s3, path_join(inputs->arena, path, STARTED_MARKER)))
        log_warn("%s is an export without its " SUMMARY_MANIFEST ", so it may be unfinished", path);
    if (!pipeline_files_read(inputs->s3, path, &descent.has_pipeline_manifest, listed, error))
        return false;
    const char *manifest = path_join(inputs->arena, path, PIPELINE_MANIFEST);
    if (has_renamed_parts(inputs->s3, path, listed)) {
        log_warn("none of the %zu files that %s lists is there; the files beside it are imported instead, so "
                 "check that they hold the whole export",
                 listed->count, manifest);
        listed->count = 0;
    }
    if (!listed_files_check(inputs->s3, manifest, listed, error))
        return false;
    for (size_t i = 0; i < listed->count; i++) {
        const char *file = listed->list[i];
        if (format_named(file) == FORMAT_UNKNOWN || is_bookkeeping(path_name(file)))
            add_input(inputs, file, true); /* the others are found like any file */
    }
    if (listed->count)
        qsort((void *)listed->list, listed->count, sizeof *listed->list, compare_texts);
    return add_children(inputs, path, descent, error);
}

static bool add_file(struct inputs *inputs, const char *path, struct error *error)
{
    struct str name = path_name(path);
    const char *directory = path_directory(inputs->arena, path);
    struct paths listed = {0};
    bool is_export = str_is(name, SUMMARY_MANIFEST) || str_is(name, FILES_MANIFEST), is_pipeline = false;
    if (str_is(name, PIPELINE_MANIFEST) &&
        (!pipeline_files_read(inputs->s3, directory, &is_pipeline, &listed, error) ||
         !listed_files_check(inputs->s3, path, &listed, error)))
        return false;
    if (!is_export && !is_pipeline)
        add_input(inputs, path, false);
    else if (!is_s3_url(path))
        *ARENA_PUSH(inputs->arena, inputs->manifests, inputs->manifest_count) =
            (struct named_manifest){path, inputs->count};
    add_listed(inputs, &listed);
    return !is_export || add_s3_export(inputs, directory, true, 0, error);
}

static bool add_operand(struct inputs *inputs, const char *path, struct error *error)
{
    size_t files = inputs->count, exports = inputs->export_count;
    bool is_directory;
    if (!files_find(inputs->s3, path, &is_directory, error))
        return false;
    if (!is_directory)
        return add_file(inputs, path, error);
    return add_directory(inputs, path, 0, error) &&
           (inputs->count > files || inputs->export_count > exports ||
            FAIL(error, "%s holds no JSON, Ion, CSV or TSV file", path));
}

static bool has_operand(const struct inputs *inputs, const char *path)
{
    for (size_t i = 0; i < inputs->operands.count; i++) {
        if (strcmp(inputs->operands.list[i], path) == 0)
            return true;
    }
    return false;
}

/* Fails if any call to S3 has failed, since a file that could not be looked up would otherwise be left out
 * silently. */
bool inputs_add(struct inputs *inputs, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0 && has_operand(inputs, path))
        return FAIL(error, "standard input can be read only once");
    *ARENA_PUSH(inputs->arena, inputs->operands.list, inputs->operands.count) = path;
    bool added = add_operand(inputs, path, error);
    return inputs->s3->failed ? FAIL(error, "%s", inputs->s3->failure.message) : added;
}

bool inputs_check_periods(const struct inputs *inputs, struct error *error)
{
    struct export_period *periods =
        ARENA_ARRAY(inputs->arena, struct export_period, inputs->export_count + 1);
    for (size_t i = 0; i < inputs->export_count; i++)
        periods[i] = inputs->exports[i].summary.period;
    struct period_doubts doubts;
    if (!periods_check(periods, inputs->export_count, &doubts, error))
        return false;
    if (doubts.tables > 1)
        log_warn("the exports are from %zu different tables, and all go into this one; to import only some, "
                 "name their " SUMMARY_MANIFEST " files",
                 doubts.tables);
    if (doubts.overlap.data)
        log_warn("one export ends at %.*s, inside another's period, so an item that was created and deleted "
                 "within that period may be loaded; start each incremental export exactly where the one "
                 "before it ends",
                 STR_BRIEF(doubts.overlap));
    return true;
}

static bool page_number(const char *path, struct str *directory, uint64_t *number)
{
    struct str name = path_name(path);
    *directory = (struct str){path, (size_t)(name.data - path)};
    return str_has_suffix(name, STR(".json")) &&
           str_to_u64(str_slice(name, 0, name.len - strlen(".json")), number);
}

bool inputs_have_next_page(const struct inputs *inputs, size_t file)
{
    struct str directory, next_directory;
    uint64_t number, next;
    return file + 1 < inputs->count && page_number(inputs->files[file].path, &directory, &number) &&
           page_number(inputs->files[file + 1].path, &next_directory, &next) &&
           str_equal(directory, next_directory) && next == number + 1;
}

const char *inputs_find_stream(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        struct stat status;
        const char *path = inputs->files[i].path;
        if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
            return path;
    }
    return NULL;
}

static int stat_input(const char *path, struct stat *status)
{
    return strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, status) : stat(path, status);
}

bool inputs_include(const struct inputs *inputs, const char *path)
{
    struct stat wanted, input;
    if (stat(path, &wanted) != 0 || !S_ISREG(wanted.st_mode))
        return false;
    for (size_t i = 0; i < inputs->count; i++)
        if (stat_input(inputs->files[i].path, &input) == 0 && input.st_dev == wanted.st_dev &&
            input.st_ino == wanted.st_ino)
            return true;
    return false;
}

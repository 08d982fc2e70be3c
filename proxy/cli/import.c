#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "conf/setting.h"
#include "proxy/cli/command.h"
#include "proxy/import/destination.h"
#include "proxy/import/resume.h"
#include "proxy/import/sender.h"
#include "proxy/import/summary.h"
#include "proxy/sys/clock.h"
#include "proxy/sys/log.h"

enum { DEFAULT_CONCURRENCY = 32, MAX_CONCURRENCY = 1000, MAX_RATE = 1000000000 };

struct import {
    const struct arguments *arguments;
    struct session session;
    struct s3_files s3;
    struct inputs inputs;
    struct destination destination;
    struct ledger ledger;
    struct plan plan;
    struct send_options sending;
    uint64_t started_ms;
    struct error error;
};

static bool read_order(const char *text, enum send_order *order, struct error *error)
{
    static const char *const names[] = {
        [ORDER_INTERLEAVED] = "interleaved", [ORDER_SORT_KEY] = "sort-key", [ORDER_FILE] = "file"};
    for (*order = ORDER_INTERLEAVED; *order < COUNT_OF(names); ++*order)
        if (!text || strcmp(text, names[*order]) == 0)
            return true;
    return FAIL(error, "--order takes interleaved, sort-key or file, not \"%s\"", text);
}

/* Gives half of --memory, since two sorts can be under way at once. */
static bool read_memory(const struct arguments *arguments, size_t *memory, struct error *error)
{
    static const struct setting setting = {"--memory", read_size, .example = "256MB",
                                           .least = UINT64_C(1) << 20, .most = UINT64_C(64) << 30};
    if (!flag_setting(arguments, &setting, memory, error))
        return false;
    *memory /= 2;
    return true;
}

static bool read_csv_options(const struct arguments *arguments, struct csv_options *csv, struct error *error)
{
    struct str delimiter = str_of(flag_value(arguments, "delimiter"));
    struct str mark = str_of(flag_value(arguments, "decimal-mark"));
    if (str_is(delimiter, "tab") || str_is(delimiter, "\\t"))
        delimiter = STR("\t");
    if (delimiter.data &&
        (delimiter.len != 1 || (unsigned char)*delimiter.data > '~' || strchr("\"\r\n", *delimiter.data)))
        return FAIL(error,
                    "--delimiter takes \"tab\" or one ASCII character, other than a quote or a line break");
    if (mark.data && !str_is(mark, ".") && !str_is(mark, ","))
        return FAIL(error, "--decimal-mark takes a point or a comma");
    *csv =
        (struct csv_options){*(delimiter.data ? delimiter.data : ""), *(mark.data ? mark.data : ""),
                             flag_given(arguments, "trim"),           flag_given(arguments, "any-key"),
                             flag_given(arguments, "no-quotes"),      flag_given(arguments, "infer-types")};
    return true;
}

/* Not /tmp, which is often memory, and is emptied by a restart. */
static const char *tmp_dir_of(const struct arguments *arguments)
{
    const char *given = flag_value(arguments, "tmp-dir"), *usual = getenv("TMPDIR");
    return given ? given : usual && *usual ? usual : "/var/tmp";
}

static bool read_flags(struct import *import)
{
    const struct arguments *arguments = import->arguments;
    struct error *error = &import->error;
    struct plan *plan = &import->plan;
    uint64_t rate = 0, concurrency = DEFAULT_CONCURRENCY;
    *plan = (struct plan){.ledger = &import->ledger,
                          .rules = {.columns = &import->destination.columns,
                                    .date_format = flag_value(arguments, "date-format"),
                                    .any_key = flag_given(arguments, "any-key"),
                                    .stored_keys = flag_given(arguments, "stored-keys")},
                          .encoding = flag_value(arguments, "encoding"),
                          .tmp_dir = tmp_dir_of(arguments),
                          .from_suffixes = flag_value(arguments, "from-suffixes"),
                          .if_absent = flag_given(arguments, "if-absent")};
    if (!flag_number(arguments, "rate", 1, MAX_RATE, &rate, error) ||
        !flag_number(arguments, "concurrency", 1, MAX_CONCURRENCY, &concurrency, error) ||
        !read_order(flag_value(arguments, "order"), &import->sending.order, error) ||
        !read_memory(arguments, &plan->memory, error) || !read_csv_options(arguments, &plan->csv, error))
        return false;
    import->sending.rate = (double)rate;
    import->sending.concurrency = concurrency;
    if (plan->from_suffixes &&
        !suffix_range_parse(str_of(plan->from_suffixes), &plan->rules.from_suffixes, error))
        return false;
    if (access(arena_printf(arguments->arena, "%s/.", plan->tmp_dir).data, W_OK) != 0)
        return FAIL(error, "cannot keep files in %s: %s; --tmp-dir names another directory", plan->tmp_dir,
                    strerror(errno));
    if (plan->encoding && !encoding_is_known(plan->encoding))
        return FAIL(error, "--encoding: \"%s\" is not among those that `iconv -l` lists", plan->encoding);
    return !(flag_given(arguments, "dry-run") && flag_given(arguments, "resume")) ||
           FAIL(error, "--dry-run looks at the whole input, so it takes no --resume");
}

static bool find_inputs(struct import *import)
{
    const struct arguments *arguments = import->arguments;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!inputs_add(&import->inputs, arguments->operands[i], &import->error))
            return false;
    }
    const char *stream = import->plan.csv.infer_types ? inputs_find_stream(&import->inputs) : NULL;
    if (stream)
        return FAIL(&import->error, "--infer-types reads the input twice, so save %s to a file first",
                    infile_name(stream));
    const char *rejects = flag_value(arguments, "rejects");
    if (rejects && strcmp(rejects, "-") == 0)
        return FAIL(&import->error, "--rejects takes a file, since the summary goes to standard output");
    return !rejects || !inputs_include(&import->inputs, rejects) ||
           FAIL(&import->error, "--rejects would overwrite %s, which is an input", rejects);
}

/* The flags that can be judged only once the table is known. */
static bool fit_flags(struct import *import)
{
    const struct arguments *arguments = import->arguments;
    const char *choice;
    import->plan.rules.table = import->destination.table;
    const struct table_config *listed = config_table(import->session.config, import->destination.table->name);
    import->plan.rules.is_tuned = listed && listed->auto_shards;
    for (size_t i = 0; (choice = flag_value_at(arguments, "type", i)); i++)
        if (!columns_choose(arguments->arena, &import->destination.columns, str_of(choice), &import->error))
            return false;
    for (size_t i = 0; (choice = flag_value_at(arguments, "skip-column", i)); i++)
        if (!columns_skip(arguments->arena, &import->destination.columns, str_of(choice), &import->error))
            return false;
    if (import->sending.rate == 0 && import->destination.default_rate > 0) {
        import->sending.rate = import->destination.default_rate;
        log_info("the table is provisioned, so the import takes %d%% of its capacity, %g write units a "
                 "second; --rate changes that",
                 PROVISIONED_PERCENT, import->sending.rate);
    }
    return row_rules_check(&import->plan.rules, &import->error);
}

static void print_summary(const struct import *import)
{
    summary_print(&(struct import_summary){
        &import->plan, import->sending.rate, (double)(clock_now_ms() - import->started_ms) / 1000,
        flag_given(import->arguments, "dry-run"), flag_given(import->arguments, "json")});
}

static bool dry_run(struct import *import)
{
    if (!plan_survey(&import->plan, &import->error) || !plan_survey_indexes(&import->plan, &import->error))
        return false;
    print_summary(import);
    return true;
}

static bool open_checkpoint(struct import *import)
{
    const struct arguments *arguments = import->arguments;
    struct fingerprint fingerprint = fingerprint_of(arguments->arena, &import->plan);
    const char *path = flag_value(arguments, "checkpoint");
    if (!path)
        path = default_checkpoint_path(arguments->arena, &import->plan,
                                       upstream_endpoint(import->session.upstream));
    return checkpoint_open(&import->ledger.checkpoint, path, &fingerprint, &import->plan.legacy,
                           flag_given(arguments, "resume"), &import->error);
}

static bool load(struct import *import)
{
    struct error *error = &import->error;
    if (!open_checkpoint(import) || !plan_survey(&import->plan, error) ||
        !plan_order(&import->plan, import->sending.order, error) ||
        !destination_claim(&import->session, import->arguments->arena, &import->destination, error))
        return false;
    bool sent = send_plan(&import->session, &import->plan, &import->sending, error);
    print_summary(import);
    return sent || FAIL(error, "%s\nThe same command with --resume continues from here (checkpoint: %s).",
                        error->message, import->ledger.checkpoint.path);
}

static bool open_session(struct import *import, const struct config *config)
{
    bool is_open = import->session.upstream || session_open(&import->session, config, &import->error);
    import->s3.upstream = import->session.upstream;
    return is_open;
}

static bool names_s3(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (is_s3_url(arguments->operands[i]))
            return true;
    return false;
}

/* Mistakes in the command are shown before credentials are looked for, unless an input is in S3. */
static int carry_out(struct import *import, const struct config *config)
{
    const struct arguments *arguments = import->arguments;
    const char *rejects = flag_value(arguments, "rejects");
    struct error *error = &import->error;
    if (names_s3(arguments) && !open_session(import, config))
        return command_failed(arguments, error);
    if (!find_inputs(import))
        return (import->s3.failed ? command_failed : usage_error)(arguments, error);
    if (!open_session(import, config) ||
        !destination_load(&import->session, arguments->arena, str_of(flag_value(arguments, "table")),
                          &import->destination, error))
        return command_failed(arguments, error);
    if (!fit_flags(import))
        return usage_error(arguments, error);
    if (rejects && !ledger_open_rejects(&import->ledger, rejects, error))
        return command_failed(arguments, error);
    if (!plan_read(&import->plan, error)) {
        error_format(error, "%s\nNothing was written.", error->message);
        return command_failed(arguments, error);
    }
    if (!(flag_given(arguments, "dry-run") ? dry_run(import) : load(import)))
        return command_failed(arguments, error);
    return import->ledger.rejected ? EXIT_FAILED : EXIT_DONE;
}

static int run(const struct arguments *arguments, const struct config *config)
{
    struct import *import = ARENA_NEW(arguments->arena, struct import);
    import->arguments = arguments;
    import->s3.arena = arguments->arena;
    import->inputs = (struct inputs){arguments->arena, .s3 = &import->s3};
    import->ledger.inputs = &import->inputs;
    import->started_ms = clock_now_ms();
    if (!read_flags(import))
        return usage_error(arguments, &import->error);
    int status = carry_out(import, config);
    plan_release(&import->plan);
    ledger_close(&import->ledger);
    session_close(&import->session);
    return status;
}

static const struct flag flags[] = {
    {.name = "table", .value = "T", .help = "The table to load, by name or ARN.", .required = true},
    {.name = "dry-run",
     .help = "Check every row, and print what the import would cost and how long it must take."},
    {.name = "rejects",
     .value = "FILE",
     .help = "Write each rejected row here, with its line and the reason."},
    {.name = "if-absent", .help = "Skip rows whose item exists. This takes a request for each row."},
    {.name = "resume", .help = "Continue the same import after it was interrupted."},
    {.name = "json", .help = "Print the summary as JSON."},
    {.name = "rate",
     .value = "UNITS",
     .help = "Write units a second. Default: half of a provisioned table's capacity, else no limit."},
    {.name = "concurrency", .value = "N", .help = "Requests at once. Default: 32."},
    {.name = "order",
     .value = "ORDER",
     .help = "interleaved (the default), or to compare, sort-key or file."},
    {.name = "type",
     .value = "NAME=TYPE",
     .help = "A column's type: S, N, B, BOOL, SS, NS, BS, L or M. Repeatable.",
     .repeatable = true},
    {.name = "infer-types", .help = "Give each other CSV column the type that fits all of its cells."},
    {.name = "skip-column",
     .value = "NAME",
     .help = "Leave a column or attribute out. Repeatable.",
     .repeatable = true},
    {.name = "delimiter",
     .value = "CHAR",
     .help = "CSV's delimiter. Default: the header's comma, semicolon, tab or bar."},
    {.name = "decimal-mark", .value = "CHAR", .help = "The point or comma in CSV's numbers."},
    {.name = "trim", .help = "Remove the white space around CSV's cells."},
    {.name = "no-quotes", .help = "Read CSV's quotes as text, as in TSV from a database."},
    {.name = "encoding",
     .value = "NAME",
     .help = "The files' encoding, such as UTF-16 or windows-1252. Default: UTF-8."},
    {.name = "date-format",
     .value = "FORMAT",
     .help = "How to read keys that a key_format governs, such as %m/%d/%Y."},
    {.name = "any-key",
     .help = "Take keys that do not fit the key_format, or look stored, padded or rounded."},
    {.name = "stored-keys",
     .help = "The input is an export of a table of tepid's: remove suffixes, and unpack values."},
    {.name = "from-suffixes",
     .value = "RANGE",
     .help = "With --stored-keys: the suffixes of a table sharded by hand, as in 0..9 or 00..09."},
    {.name = "memory", .value = "SIZE", .help = "Memory for sorting. Default: 256MB."},
    {.name = "tmp-dir", .value = "DIR", .help = "Where the sort spills. Default: $TMPDIR, else /var/tmp."},
    {.name = "checkpoint", .value = "FILE", .help = "Where progress is kept. Default: a file in --tmp-dir."},
    {0},
};

const struct command import_command = {
    .name = "import",
    .summary = "Load JSON, CSV or an S3 export, in an order that keeps every partition busy",
    .usage = "--table T [options] FILE|DIRECTORY|s3://BUCKET/KEY|-...",
    .example = "tepid import -c tepid.yaml --table events --type price=N --dry-run orders.csv\n"
               "tepid import -c tepid.yaml --table events --rejects rejects.jsonl s3://exports/AWSDynamoDB/",
    .flags = flags,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .run = run,
};

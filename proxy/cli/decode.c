#include "proxy/aws/runner.h"
#include "proxy/cli/command.h"
#include "proxy/import/inputs.h"
#include "proxy/route/session.h"
#include "proxy/streams/decoder.h"
#include "proxy/sys/clock.h"

struct decode_run {
    struct session session;
    struct str name;
    struct arena *arena; /* the table's */
    const struct table *table;
};

/* With `current`, reads the table again if it was read over LEASE_MS ago. That is often enough: a reshard
 * waits for longer before it stores anything that the earlier layout record cannot decode. */
static const struct table *find_table(void *context, bool current, struct error *error)
{
    struct decode_run *run = context;
    if (!run->table || (current && clock_now_ms() - run->table->read_at_ms > LEASE_MS)) {
        arena_reset(run->arena);
        run->table = session_load_table(&run->session, run->arena, run->name, error);
    }
    return run->table;
}

static void run_job(void *context, struct job *job)
{
    struct decode_run *run = context;
    if (!job->finished)
        job_run_blocking(run->session.upstream, job, run->session.config->read_timeout_ms);
}

static void warn_if_unrecorded(const struct decode_run *run)
{
    const struct table *table = run->table;
    const struct layout *desired = config_desired_layout(run->session.config, table->name).layout;
    if (!table->record.identity.len && desired && !layout_is_plain(desired))
        (void)fprintf(stderr,
                      "warning: table %.*s has no layout record, so nothing is changed; if it is a copy, run "
                      "`tepid adopt` on it first\n",
                      STR_ARG(table->name));
}

static bool decode_files(struct decode_run *run, const struct arguments *arguments, struct error *error)
{
    struct infile infile;
    struct decoder decoder = {&infile, stdout, find_table, run_job, .context = run};
    struct s3_files s3 = {arguments->arena, .upstream = run->session.upstream};
    struct inputs inputs = {arguments->arena, .s3 = &s3};
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (!inputs_add(&inputs, arguments->operands[i], error))
            return false;
    }
    warn_if_unrecorded(run);
    for (size_t i = 0; i < inputs.count; i++) {
        bool is_read = infile_open(&infile, inputs.files[i].path, &(struct infile_options){.s3 = &s3}) &&
                       decoder_run(&decoder);
        *error = infile.error;
        infile_close(&infile);
        if (!is_read)
            return false;
    }
    if (decoder.foreign)
        (void)fprintf(stderr, "warning: records of other tables were left as they are: %llu\n",
                      (unsigned long long)decoder.foreign);
    return true;
}

static int run(const struct arguments *arguments, const struct config *config)
{
    struct decode_run run = {.name = str_of(flag_value(arguments, "table")), .arena = arena_new()};
    struct error error;
    bool done = session_open(&run.session, config, &error) && find_table(&run, true, &error) &&
                decode_files(&run, arguments, &error);
    session_close(&run.session);
    arena_free(run.arena);
    return done ? EXIT_DONE : command_failed(arguments, &error);
}

static const struct flag flags[] = {
    {"table", "T", "the table that the data is of", .required = true},
    {0},
};

const struct command decode_command = {
    .name = "decode",
    .summary = "Print a stream's records or an export's lines as the app would see them",
    .usage = "--table T FILE|DIRECTORY|s3://BUCKET/KEY|-...",
    .example = "tepid decode -c tepid.yaml --table events event.json\n"
               "tepid decode -c tepid.yaml --table events s3://exports/AWSDynamoDB/01700000000000-1a2b3c4d/ "
               "| jq .Item",
    .flags = flags,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .run = run,
};

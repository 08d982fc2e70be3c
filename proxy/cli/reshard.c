#include <openssl/rand.h>
#include <unistd.h>

#include "proxy/aws/runner.h"
#include "proxy/cli/command.h"
#include "proxy/cli/packing_plan.h"
#include "proxy/cli/plan.h"
#include "proxy/cli/repair.h"
#include "proxy/cli/summary.h"
#include "proxy/route/session.h"
#include "proxy/sys/clock.h"
#include "proxy/sys/interrupt.h"
#include "shard/reshard/mover.h"

enum { BUILD_LINE_MS = 30000 };

struct display {
    struct progress progress;
    const char *activity;
    uint64_t sweeps, expected;
    unsigned answer_ms; /* by when a healthy proxy has acknowledged a step */
    struct index_build build;
    uint64_t build_began_ms, build_shown_ms;
    bool has_shown_doubt, has_shown_global_doubt, has_shown_resumption;
    uint64_t estimate_at_ms; /* when an unfinished dry run prints an estimate; 0 once it has */
};

/* DescribeTable gives an index's phase, but not how far it has come. */
static void show_build(struct display *display, const struct index_build *build, struct arena *arena)
{
    uint64_t now_ms = clock_now_ms();
    bool is_new = strcmp(build->name, display->build.name) != 0;
    bool is_due = is_new || build->backfilling != display->build.backfilling ||
                  now_ms - display->build_shown_ms >= BUILD_LINE_MS;
    display->build = *build;
    if (!build->name[0] || !is_due)
        return;
    if (is_new)
        display->build_began_ms = now_ms;
    display->build_shown_ms = now_ms;
    (void)fprintf(stderr, "  index %s is %s; %s so far\n", build->name,
                  build->backfilling ? "backfilling" : "being prepared",
                  duration_text(arena, (double)(now_ms - display->build_began_ms) / 1000));
}

/* Healthy proxies answer within their watch_interval, and are not worth a line. */
static void name_silent_proxies(struct display *display, struct mover *mover)
{
    const struct barrier *barrier = &mover->barrier;
    uint64_t now_ms = clock_now_ms();
    for (size_t i = 0; barrier->counted_ms && i < barrier->proxy_count; i++) {
        struct barrier_proxy *proxy = &barrier->proxies[i];
        uint64_t until_ms = barrier_waits_until(barrier, proxy);
        bool is_silent = now_ms <= until_ms && now_ms - barrier->counted_ms >= display->answer_ms;
        if (is_silent && !proxy->named) {
            progress_clear(&display->progress);
            (void)fprintf(
                stderr, "  proxy %s on %s has not answered; waiting up to %s for its lease to end\n",
                proxy->key, proxy->host, duration_text(mover->job.arena, (double)(until_ms - now_ms) / 1000));
        }
        proxy->named = is_silent;
    }
}

static void show_sweeping(struct display *display, const struct mover *mover)
{
    const struct checkpoint *checkpoint = &mover->sweep.checkpoint;
    if (checkpoint->resumes && checkpoint->skippable && !display->has_shown_resumption) {
        (void)fprintf(stderr, "  going on after the %s items that an earlier run read\n",
                      count_text(mover->job.arena, checkpoint->skippable));
        display->has_shown_resumption = true;
        display->progress = (struct progress){0};
    }
    if (mover->options.dry_run && display->estimate_at_ms && clock_now_ms() >= display->estimate_at_ms) {
        progress_clear(&display->progress);
        if (print_early_estimate(mover->job.arena, mover))
            display->estimate_at_ms = 0;
    }
    show_sweep(&display->progress, &mover->sweep, mover->activity, display->expected);
}

static void show(struct display *display, const struct mover *mover)
{
    if (mover->sweeps != display->sweeps) {
        display->expected = display->sweeps ? display->progress.done : 0;
        progress_clear(&display->progress);
        display->progress = (struct progress){0};
        display->sweeps = mover->sweeps;
    }
    if (mover->activity != display->activity) {
        progress_clear(&display->progress);
        (void)fprintf(stderr, "%s\n", mover->activity);
        display->activity = mover->activity;
    }
    if (mover->replication.doubt.message[0] && !display->has_shown_doubt && !mover->options.streams_ok) {
        (void)fprintf(
            stderr,
            "warning: cannot tell whether the table has a Kinesis destination, which would show the "
            "moves; that takes dynamodb:DescribeKinesisStreamingDestination (%s)\n",
            mover->replication.doubt.message);
        display->has_shown_doubt = true;
    }
    if (mover->replication.global_doubt.message[0] && !display->has_shown_global_doubt) {
        print_global_doubt(mover->options.table_name, &mover->replication);
        display->has_shown_global_doubt = true;
    }
    if (!mover->options.dry_run)
        show_build(display, &mover->build, mover->job.arena);
    display->progress.throttles = mover->throttles;
    display->progress.done = mover->sweep.counts.scanned;
    if (mover->sweeping)
        show_sweeping(display, mover);
}

static void drive(struct session *session, struct mover *mover)
{
    struct display display = {.answer_ms = session->config->watch_ms + LEASE_MS / 2,
                              .estimate_at_ms = clock_now_ms() + mover->options.settle_ms};
    interrupt_catch();
    for (struct job *job; (job = mover_next(mover, clock_now_ms()));) {
        show(&display, mover);
        name_silent_proxies(&display, mover);
        job_run_blocking(session->upstream, job, mover->options.settle_ms);
        if (interrupt_has_come())
            mover_stop(mover,
                       "interrupted; the table works as it is, and running this again finishes the job");
    }
    progress_clear(&display.progress);
}

static void print_result(struct arena *arena, const struct mover *mover)
{
    struct str name = mover->options.table_name;
    if (mover->sweeps == 0)
        printf("%.*s is stored as the file says; %s\n", STR_ARG(name),
               mover->cancelled ? "the change is cancelled" : "nothing to do");
    else if (mover->options.dry_run)
        print_plan(arena, mover);
    else
        printf("%.*s: %s. Moved %s items, and set or removed the index attributes of %s more.\n",
               STR_ARG(name), layout_summary(arena, mover->sweep.wanted->to), count_text(arena, mover->moved),
               count_text(arena, mover->repaired));
    if (mover->changed_packing)
        print_packing_result(arena, &mover->repacked);
}

static void print_route(struct arena *arena, const struct table *table, const struct layout *wanted)
{
    if (!record_is_resharding(&table->record) && layout_equal(arena, table->from, wanted))
        return;
    printf("from:     %s\n", layout_summary(arena, table->from));
    if (record_is_resharding(&table->record) && !layout_equal(arena, table->to, wanted))
        printf(table_is_moving(table)
                   ? "by way of %s, since that move has begun; a dry run counts only as far as that\n"
                   : "cancels   the change to %s, which has moved nothing yet\n",
               layout_summary(arena, table->to));
    printf("to:       %s\n", layout_summary(arena, wanted));
    (void)fflush(stdout);
}

/* Prints the change, after refusing mistakes in the file that the mover would not notice. */
static bool announce(struct session *session, struct arena *arena, struct str given,
                     const struct mover_options *options, struct error *error)
{
    struct desired_layout desired = options->desired;
    const struct table *table = session_load_table(session, arena, given, error);
    struct layout wanted;
    if (!table || !desired_layout_fit(arena, desired, &table->schema, &wanted, error))
        return false;
    if (!desired.layout && !table->plain)
        return FAIL(
            error,
            "the file does not list table %.*s; to take it back to no shards, list it with `shards: 1`",
            STR_ARG(table->name));
    for (size_t i = 0; desired.layout && i < desired.layout->index_count; i++) {
        const struct index_layout *index = &desired.layout->indexes[i];
        if (desired_lacks_index(arena, desired, &table->schema, index) &&
            !table_hidden_index(table, index->name))
            return FAIL(error,
                        "table %.*s has no index keyed by " HIDDEN_PREFIX
                        "%.*s; `tepid check` prints the one to create",
                        STR_ARG(table->name), STR_ARG(index->name));
    }
    if (!options->drops_raises)
        keep_raises(arena, table, &wanted);
    print_route(arena, table, &wanted);
    return true;
}

static bool read_suffixes(const struct arguments *arguments, struct suffix_range *range, struct error *error)
{
    if (!flag_given(arguments, "from-suffixes"))
        return true;
    if (flag_given(arguments, "repair") || flag_given(arguments, "keep-suffixes"))
        return FAIL(error, "--from-suffixes goes with neither --repair nor --keep-suffixes");
    return suffix_range_parse(str_of(flag_value(arguments, "from-suffixes")), range, error);
}

static bool read_options(const struct arguments *arguments, const struct config *config,
                         struct mover_options *options, struct error *error)
{
    struct str name = table_name_in(str_of(flag_value(arguments, "table")));
    uint64_t rate = 0, read_rate = 0;
    unsigned long long token = 0;
    if (!flag_number(arguments, "rate", 1, MOST_RATE, &rate, error) ||
        !flag_number(arguments, "read-rate", 1, MOST_RATE, &read_rate, error))
        return false;
    if (!config->path || !config->layouts)
        return FAIL(
            error, "it needs the configuration file that has the layout (-c FILE), without `layouts: false`");
    if (RAND_bytes((unsigned char *)&token, sizeof token) != 1)
        return FAIL(error, "no random numbers are to be had");
    *options =
        (struct mover_options){name,
                               config_desired_layout(config, name),
                               arena_printf(arguments->arena, "%ld-%016llx", (long)getpid(), token).data,
                               config_settle_ms(config),
                               (double)rate,
                               flag_given(arguments, "dry-run"),
                               flag_given(arguments, "streams-ok"),
                               config->lease_ms,
                               (double)read_rate,
                               .keeps_suffixes = flag_given(arguments, "keep-suffixes"),
                               .drops_raises = flag_given(arguments, "drop-auto")};
    return read_suffixes(arguments, &options->from_suffixes, error);
}

static bool reshard(struct session *session, const struct arguments *arguments, struct mover *mover,
                    struct error *error)
{
    struct arena *arena = arguments->arena;
    if (!announce(session, arena, str_of(flag_value(arguments, "table")), &mover->options, error))
        return false;
    drive(session, mover);
    print_problems(&mover->sweep.counts);
    if (mover->outcome == MOVER_FAILED)
        return FAIL(error, "table %.*s: %s", STR_ARG(mover->options.table_name), mover->error.message);
    print_result(arena, mover);
    return true;
}

static int run(const struct arguments *arguments, const struct config *config)
{
    struct mover *mover = ARENA_NEW(arguments->arena, struct mover);
    struct session session;
    struct error error;
    if (!read_options(arguments, config, &mover->options, &error))
        return usage_error(arguments, &error);
    if (flag_given(arguments, "repair") || flag_given(arguments, "on-conflict"))
        return repair_run(arguments, config, mover->options.owner,
                          (struct throughput){mover->options.read_rate, mover->options.rate});
    if (flag_given(arguments, "resume"))
        return usage_error(arguments,
                           &(struct error){"--resume needs --repair; a reshard resumes by itself"});
    bool done = session_open(&session, config, &error) && reshard(&session, arguments, mover, &error);
    mover_close(mover);
    session_close(&session);
    return done ? EXIT_DONE : command_failed(arguments, &error);
}

static const struct flag flags[] = {
    {"table", "T", "the table", .required = true},
    {"dry-run", NULL, .help = "print the plan and its cost, and change nothing"},
    {"rate", "N", .help = "write units a second (default: a quarter of those provisioned, or 500)"},
    {"read-rate", "N", .help = READ_RATE_HELP},
    {"streams-ok", NULL, .help = "go on though the table's stream will show the moves"},
    {"from-suffixes", "0..9", .help = "take over keys that the app sharded by hand (00..09 if padded)"},
    {"keep-suffixes", NULL,
     .help = "go on though the keys look sharded by hand, and leave their numbers in them"},
    {"drop-auto", NULL, .help = "drop the rules that auto_shards made, which moves their items back"},
    {"repair", NULL, .help = "keep the layout, and bring home the items that were written around tepid"},
    {"on-conflict", "WHICH",
     .help = "with --repair, where two copies differ: stop (the default), or keep home or stray"},
    {"resume", NULL, .help = "with --repair, " RESUME_HELP},
    {0},
};

const struct command reshard_command = {
    .name = "reshard",
    .summary = "Move stored items to the layout in the file, while apps keep running",
    .usage = "-c FILE --table T [options]",
    .example =
        "tepid reshard -c tepid.yaml --table events --dry-run\ntepid reshard -c tepid.yaml --table events",
    .flags = flags,
    .run = run,
};

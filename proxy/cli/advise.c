#include "proxy/admin/client.h"
#include "proxy/cli/apply.h"
#include "proxy/cli/hints.h"
#include "shard/stats/advice/advice.h"

enum { TEXT_WIDTH = 78, INDENT = 3 };

static void print_wrapped(struct str text, size_t indent)
{
    while (text.len) {
        size_t len = text.len;
        if (len > TEXT_WIDTH - indent) {
            const char *space = memrchr(text.data, ' ', TEXT_WIDTH - indent + 1);
            space = space ? space : memchr(text.data, ' ', text.len);
            len = space ? (size_t)(space - text.data) : len;
        }
        printf("%*s%.*s\n", (int)indent, "", (int)len, text.data);
        text = str_slice(text, len + (len < text.len), text.len);
    }
}

static void print_paragraph(struct str text)
{
    print_wrapped(text, INDENT);
}

static void print_options(struct arena *arena, const json_t *options)
{
    for (size_t i = 0; i < json_array_size(options); i++) {
        const json_t *option = json_array_get(options, i);
        printf("\n%*s--option %.*s%s\n", INDENT, "", STR_ARG(tree_text_at(option, "name")),
               json_is_true(json_object_get(option, "chosen")) ? " (chosen)" : "");
        print_wrapped(arena_printf(arena, "%.*s %.*s", STR_ARG(tree_text_at(option, "change")),
                                   STR_ARG(tree_text_at(option, "cost"))),
                      2 * (size_t)INDENT);
    }
}

static void print_findings(struct arena *arena, const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        printf("\n%zu. %.*s%s\n", i + 1, STR_ARG(tree_text_at(finding, "title")),
               json_is_true(json_object_get(finding, "urgent")) ? " [throttled]" : "");
        print_paragraph(tree_text_at(finding, "evidence"));
        putchar('\n');
        print_paragraph(tree_text_at(finding, "remedy"));
        print_options(arena, json_object_get(finding, "options"));
    }
}

static void print_notices(const json_t *notices)
{
    for (size_t i = 0; i < json_array_size(notices); i++) {
        const json_t *notice = json_array_get(notices, i);
        printf("! %.*s\n", STR_ARG(tree_text_at(notice, "title")));
        print_paragraph(tree_text_at(notice, "text"));
        if (json_object_get(notice, "command"))
            printf("%*s$ %.*s\n", INDENT, "", STR_ARG(tree_text_at(notice, "command")));
        putchar('\n');
    }
}

/* Each text is printed once, under the names of all that it holds for. */
static void print_estimates(struct arena *arena, const json_t *estimates)
{
    json_t *by_text = tree_keep(arena, json_object()), *names;
    const char *text;
    puts("\nEstimates (DynamoDB does not show its partitions, and never merges them):");
    for (size_t i = 0; i < json_array_size(estimates); i++) {
        const json_t *estimate = json_array_get(estimates, i);
        struct str index = tree_text_at(estimate, "index");
        text = tree_text_at(estimate, "text").data;
        struct str others = tree_text_at(by_text, text ? text : "");
        json_object_set_new(by_text, text,
                            json_sprintf("%.*s%s%.*s%s%.*s", STR_ARG(others), others.len ? ", " : "",
                                         STR_ARG(tree_text_at(estimate, "table")), index.len ? "/" : "",
                                         STR_ARG(index)));
    }
    json_object_foreach (by_text, text, names) {
        putchar('\n');
        print_wrapped(tree_text(names), 0);
        print_paragraph(str_of(text));
    }
}

/* Absent if the proxy has none. */
static struct str proxy_file(const json_t *advice)
{
    return tree_text_at(json_object_get(advice, "proxy"), "config_file");
}

/* With `is_applied`, leaves out the commands that create or edit the file, since that is done. */
static void print_commands(const json_t *advice, bool is_applied)
{
    const json_t *commands = json_object_get(advice, "commands");
    for (size_t i = 0, printed = 0; i < json_array_size(commands); i++) {
        const json_t *command = json_array_get(commands, i);
        if (is_applied && (str_is(tree_text_at(command, "kind"), "create") ||
                           str_is(tree_text_at(command, "kind"), "apply")))
            continue;
        printf("%s\n# %.*s\n%.*s\n", printed++ ? "" : "\nWhat to run, where the proxy runs:\n",
               STR_ARG(tree_text_at(command, "purpose")), STR_ARG(tree_text_at(command, "command")));
    }
}

static void print_advice(struct arena *arena, const json_t *advice)
{
    const json_t *findings = json_object_get(advice, "findings"),
                 *estimates = json_object_get(advice, "estimates");
    struct str changes = tree_text_at(advice, "changes"), file = proxy_file(advice);
    const char *coverage = admin_coverage(arena, advice);
    print_notices(json_object_get(advice, "notices"));
    if (!json_array_size(findings) && admin_reports_trouble(advice)) {
        printf("There is no other finding in %s.\n", coverage);
        return;
    }
    if (!json_array_size(estimates)) {
        printf("No table was used in %s, or a reshard has just reset the figures. Run this while the app is "
               "busy.\n",
               coverage);
        return;
    }
    printf("%s in %s.\n", json_array_size(findings) ? "Findings" : "Nothing calls for a change", coverage);
    print_findings(arena, findings);
    print_estimates(arena, estimates);
    if (changes.len)
        printf("\nThe change%s%.*s, to be merged into any `tables` that are there:\n\n%.*s",
               file.len ? " to " : "", STR_ARG(file), STR_ARG(changes));
    print_commands(advice, false);
}

static int apply(const struct arguments *arguments, const struct config *config, const json_t *advice)
{
    struct arena *arena = arguments->arena;
    struct str changes = tree_text_at(advice, "changes"), file = proxy_file(advice);
    bool dry_run = flag_given(arguments, "dry-run");
    struct error error;
    if (!changes.data)
        return command_failed(arguments,
                              &(struct error){"the proxy is too old for --apply; use --yaml, and paste"});
    if (!changes.len) {
        print_advice(arena, advice);
        printf("\nThere is nothing to change in %s.\n", config->path);
        return EXIT_DONE;
    }
    print_findings(arena, json_object_get(advice, "findings"));
    putchar('\n');
    if (!apply_advice(arena, advice, config, dry_run, &error)) {
        printf("%s is as it was. To make the change by hand, merge this into its `tables`:\n\n%.*s\n",
               config->path, STR_ARG(changes));
        return command_failed(arguments, &error);
    }
    if (!dry_run && file.len && !str_is(file, invocation_of(arguments, config).file))
        printf("The proxy reads %.*s, so see that the change gets there.\n", STR_ARG(file));
    if (!dry_run)
        print_commands(advice, true);
    return EXIT_DONE;
}

static bool check_flags(const struct arguments *arguments, const struct config *config, struct error *error)
{
    const char *option = flag_value(arguments, "option");
    bool applies = flag_given(arguments, "apply");
    if (flag_given(arguments, "json") + flag_given(arguments, "yaml") + applies > 1)
        return FAIL(error, "give only one of --json, --yaml and --apply");
    if (applies && !config->path)
        return FAIL(error, "--apply needs the file to edit: -c FILE");
    if (flag_given(arguments, "dry-run") && !applies)
        return FAIL(error, "--dry-run goes with --apply");
    return !option || option_named(str_of(option)) < SHARD_OPTIONS ||
           FAIL(error, "--option takes " OPTION_NAMES ", not \"%s\"", option);
}

static int run(const struct arguments *arguments, const struct config *config)
{
    struct arena *arena = arguments->arena;
    const char *option = flag_value(arguments, "option");
    struct error error;
    if (!check_flags(arguments, config, &error))
        return usage_error(arguments, &error);
    json_t *advice = admin_get(arena, config->admin,
                               option ? arena_printf(arena, "/advice?option=%s", option).data : "/advice",
                               ADMIN_TIMEOUT_MS, &error);
    if (!advice)
        return command_failed(arguments, &error);
    if (flag_given(arguments, "apply"))
        return apply(arguments, config, advice);
    if (flag_given(arguments, "json"))
        printf("%s", report_tree_write(arena, json_incref(advice)).data);
    else if (flag_given(arguments, "yaml"))
        printf("%.*s", STR_ARG(tree_text_at(advice, "yaml")));
    else
        print_advice(arena, advice);
    return EXIT_DONE;
}

static const struct flag flags[] = {
    {"admin", "ADDR", "the proxy's admin address (default 127.0.0.1:7801)", .config_key = "admin"},
    {"apply", NULL, .help = "show the change, and make it in the file that -c names, keeping its comments"},
    {"dry-run", NULL, .help = "with --apply, only show it"},
    {"option", "WHICH",
     .help = "which items get more shards: new ones (the default, where it can be done), all of the hot key, "
             "or all of the keys like it: " OPTION_NAMES},
    {"yaml", NULL, .help = "print only the changed tables' whole entries"},
    {"json", NULL, .help = "print everything as JSON"},
    {0},
};

const struct command advise_command = {
    .name = "advise",
    .summary = "Say what to change, from a running proxy's last minute",
    .usage = "[options]",
    .example = "tepid advise\ntepid advise -c tepid.yaml --apply",
    .flags = flags,
    .run = run,
};

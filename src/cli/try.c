#include <grapnel/api/simulation.h>
#include <grapnel/json/document.h>

#include "cli.h"

#include <unistd.h>

enum {
    CONTEXT = 2,
    LOOKAHEAD = 200
};

static const struct flag flags[] = {
    {"resources", 0, TEXTS, "PATH", .help = "objects that stand in for the cluster in lookups; may repeat"},
    {"namespace", 'n', TEXT, "NAME", "default", .help = "for objects that name none"},
    {"as", 0, TEXT, "USER", "user", .help = "who makes the request"},
    {"output", 'o', TEXT, "yaml|json", .help = "print the results as data", .choices = GR_STRINGS("yaml", "json")},
    {0},
};

static void print_line(char mark, const char *text)
{
    bool coloured = mark != ' ' && isatty(STDOUT_FILENO) && gr_is_empty(getenv("NO_COLOR"));
    printf("    %s%c %s%s\n", !coloured ? "" : (mark == '+' ? "\033[32m" : "\033[31m"),
           mark, text, coloured ? "\033[0m" : "");
}

static json_t *lines_new(const json_t *value)
{
    gr_auto_buf text = {0};
    gr_error ignored;
    json_t *lines = json_array();
    if (value && gr_yaml_write(&text, value, &ignored))
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest;)
            json_array_append_new(lines, gr_string_new(line));
    return lines;
}

/* The fewest lines to pass on both sides before they agree again. */
static void find_agreement(const json_t *a, size_t i, const json_t *b, size_t j, size_t *removed, size_t *added)
{
    for (size_t sum = 1; sum < LOOKAHEAD; sum++)
        for (*removed = 0; *removed <= sum; ++*removed) {
            *added = sum - *removed;
            if (i + *removed < json_array_size(a) &&
                gr_json_equal(json_array_get(a, i + *removed), json_array_get(b, j + *added)))
                return;
        }
    *removed = json_array_size(a) - i;
    *added = json_array_size(b) - j;
}

static void print_diff(const json_t *before, const json_t *after)
{
    json_auto_t *a = lines_new(before), *b = lines_new(after);
    for (size_t i = 0, j = 0, same = 0, removed, added; i < json_array_size(a) || j < json_array_size(b);) {
        if (gr_json_equal(json_array_get(a, i), json_array_get(b, j))) {
            i++, j++, same++;
            continue;
        }
        for (same = same < CONTEXT ? same : CONTEXT; same; same--)
            print_line(' ', json_string_value(json_array_get(a, i - same)));
        find_agreement(a, i, b, j, &removed, &added);
        while (removed--)
            print_line('-', json_string_value(json_array_get(a, i++)));
        while (added--)
            print_line('+', json_string_value(json_array_get(b, j++)));
    }
}

static void print_steps(const json_t *steps, const char *prefix)
{
    gr_each(step, steps) {
        const char *what = gr_or(gr_get_str(step, "finding"), "changes it");
        cli_print_line(stdout, "  %s%s: %s", prefix, gr_get_text(step, "by"), what);
        print_diff(gr_get(step, "before"), gr_get(step, "after"));
    }
}

static void print_result(const json_t *result)
{
    cli_print_line(stdout, "%s: %s", gr_get_text(result, "name"),
                   gr_get_bool(result, "allowed") ? "allowed" : "DENIED");
    print_steps(gr_get(result, "steps"), "");
    print_steps(gr_get(result, "secondRun"), "on a second run, ");
    if (gr_get(result, "secondRun"))
        puts("  note: " CLI_SECOND_RUN_ADVICE);
    gr_each(effect, gr_get(result, "effects")) {
        cli_print_line(stdout, "  %s: would %s", gr_get_text(effect, "by"), gr_describe_action(effect).text);
        print_diff(NULL, gr_get(effect, "patch"));
    }
    gr_each_text(key, "note", "error")
        if (gr_get(result, *key))
            printf("  %s: %s\n", *key, gr_get_text(result, *key));
}

static int run(struct cli *cli)
{
    gr_error err;
    json_auto_t *manifests = json_array(), *resources = json_array(), *results = json_array();
    json_auto_t *user = json_pack("{s:s, s:[s]}", "username", cli_text(cli, "as"), "groups", "system:authenticated");
    if (!cli_read_objects(cli->operands, manifests, &err) ||
        !cli_read_objects(gr_get(cli->values, "resources"), resources, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load(cli))
        return EXIT_USAGE;
    int status = EXIT_OK;
    gr_each(manifest, manifests) {
        struct gr_simulation what = {manifest, .user = user, .namespace = cli_text(cli, "namespace")};
        json_t *result = gr_simulate_new(cli->setup, resources, what, &err);
        if (json_array_append_new(results, result) != 0)
            return cli_fail(EXIT_FAILED, &err);
        if (gr_get_bool(result, "allowed")) /* later manifests can look it up */
            json_array_append(resources, gr_edit(result, "object"));
        status = !gr_get_bool(result, "allowed") || gr_get(result, "error") ? EXIT_FAILED : status;
        if (!cli_text(cli, "output"))
            print_result(result);
    }
    if (gr_streq(cli_text(cli, "output"), "json"))
        cli_print_json(results);
    if (gr_streq(cli_text(cli, "output"), "yaml") && !cli_print_yaml(results, &err))
        return cli_fail(EXIT_FAILED, &err);
    return status;
}

const struct command try_command = {
    .name = "try",
    .operands = "MANIFEST...",
    .summary = "show what would happen to manifests",
    .details = "Shows the changes, the verdict and the effects for each object in the files or\n"
               "folders (- is stdin), as if it were created. It needs no cluster.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = FLAG_GROUPS(config_flags, flags, bound_flags),
    .run = run,
};

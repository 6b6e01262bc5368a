/* grapnel try: shows what would happen to the objects in some files, with no cluster. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>
#include <grapnel/config/files.h>
#include <grapnel/json/document.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"resources", 0, TEXTS, "PATH", .help = "objects that stand in for the cluster in lookups; may repeat"},
    {"namespace", 'n', TEXT, "NAME", "default", .help = "for objects that name none"},
    {"as", 0, TEXT, "USER", "user", .help = "who makes the request"},
    {"delete", 0, SWITCH, .help = "as if the objects existed and were deleted"},
    {"now", 0, TEXT, "TIME", .help = "the time that effects go by, such as 2026-01-31T12:00:00Z"},
    {"output", 'o', TEXT, "yaml|json", .help = "print the results as data", .choices = GR_STRINGS("yaml", "json")},
    {0},
};

/* An object's own kind may end in List too, as AccessList does, but only an object has a name. */
static bool is_list(const json_t *document)
{
    if (gr_is_of_kind(document, "", "List"))
        return true;
    bool is_named = *gr_name_of(document) || gr_get(document, "metadata", "generateName");
    return gr_ends_with(gr_kind_of(document), "List") && !is_named;
}

/* A List stands for its items. */
static bool add_objects(const json_t *documents, const char *file, json_t *objects, gr_error *err)
{
    gr_each(document, documents) {
        if (!*gr_api_version_of(document) || !*gr_kind_of(document))
            return gr_fail(err, GR_INVALID, "%s: document %zu has no apiVersion or kind", file, gr_index(document) + 1);

        const json_t *items = gr_get(document, "items");
        if (!is_list(document) || !items)
            json_array_append(objects, document);
        else if (!add_objects(items, file, objects, err))
            return false;
    }
    return true;
}

/* Appends the objects in files and folders. */
static bool read_objects(const char *const paths[], json_t *objects, gr_error *err)
{
    for (const char *const *path = paths; *path; path++) {
        json_auto_t *files = gr_config_files_new(*path, GR_RECURSIVE, err);
        if (!files)
            return false;

        gr_each(file, files) {
            json_auto_t *documents = gr_documents_load_new(json_string_value(file), err);
            if (!documents || !add_objects(documents, json_string_value(file), objects, err))
                return false;
        }
    }
    return true;
}

static void print_steps(const json_t *steps, const char *prefix)
{
    gr_each(step, steps) {
        const char *what = gr_or(gr_get_str(step, "finding"), "changes it");
        cli_print_line(stdout, "  %s%s: %s", prefix, gr_get_text(step, "by"), what);
        cli_print_diff(gr_get(step, "before"), gr_get(step, "after"));
    }
}

static void print_result(const json_t *result)
{
    const char *verdict = gr_get_bool(result, "allowed") ? "allowed" : "DENIED";
    cli_print_line(stdout, "%s: %s", gr_get_text(result, "name"), verdict);
    print_steps(gr_get(result, "steps"), "");

    if (gr_get(result, "secondRun")) {
        print_steps(gr_get(result, "secondRun"), "on a second run, ");
        puts("  note: " CLI_SECOND_RUN_ADVICE);
    }

    gr_each(effect, gr_get(result, "effects")) {
        cli_print_line(stdout, "  %s: would %s", gr_get_text(effect, "by"), gr_describe_action(effect).text);
        cli_print_diff(NULL, gr_get(effect, "patch"));
    }
    gr_each_text(key, "note", "error")
        if (gr_get(result, *key))
            printf("  %s: %s\n", *key, gr_get_text(result, *key));
    gr_each(explanation, gr_get(result, "explanations"))
        cli_print_line(stdout, "  %s: %s", gr_get_text(explanation, "by"), gr_get_text(explanation, "text"));
}

/* Creates each manifest in turn. One that is allowed joins the resources, where later ones can look it up. */
static bool simulate_all(const struct cli *cli, int64_t now_ms, const json_t *manifests, json_t *resources,
                         json_t *results, gr_error *err)
{
    json_auto_t *user = json_pack("{s:s, s:[s]}", "username", cli_text(cli, "as"), "groups", "system:authenticated");
    gr_each(manifest, manifests) {
        struct gr_simulation what = {
            .user = user,
            .namespace = cli_text(cli, "namespace"),
            .now_ms = now_ms,
            .explains = cli_switch(cli, "explain"),
        };
        if (cli_switch(cli, "delete"))
            what.old_object = manifest;
        else
            what.object = manifest;

        json_auto_t *result = gr_simulate_new(cli->setup, resources, what, err);
        if (!result)
            return false;

        json_array_append(results, result);
        if (gr_get_bool(result, "allowed"))
            json_array_append(resources, gr_edit(result, "object"));
        if (!cli_text(cli, "output"))
            print_result(result);
    }
    return true;
}

static int run(struct cli *cli)
{
    gr_error err;
    int64_t now_ms = 0;
    if (cli_text(cli, "now") && !gr_parse_time_ms(cli_text(cli, "now"), &now_ms)) {
        gr_fail(&err, GR_INVALID, "--now takes a time such as 2026-01-31T12:00:00Z");
        return cli_fail(EXIT_USAGE, &err);
    }

    json_auto_t *manifests = json_array();
    if (!read_objects(cli_operands(cli), manifests, &err))
        return cli_fail(EXIT_USAGE, &err);
    json_auto_t *resources = json_array();
    if (!read_objects(cli_texts(cli, "resources"), resources, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load(cli))
        return EXIT_USAGE;

    json_auto_t *results = json_array();
    if (!simulate_all(cli, now_ms, manifests, resources, results, &err))
        return cli_fail(EXIT_FAILED, &err);

    const char *format = cli_text(cli, "output");
    if (gr_streq(format, "json"))
        cli_print_json(results);
    if (gr_streq(format, "yaml") && !cli_print_yaml(results, &err))
        return cli_fail(EXIT_FAILED, &err);

    gr_each(result, results)
        if (!gr_get_bool(result, "allowed") || gr_get(result, "error"))
            return EXIT_FAILED;
    return EXIT_OK;
}

const struct command try_command = {
    .name = "try",
    .operands = "MANIFEST...",
    .summary = "show what would happen to manifests",
    .details = "Shows the changes, the verdict and the effects for each object in the files or\n"
               "folders (- is stdin), as if it were created. It needs no cluster.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = FLAG_GROUPS(config_flags, flags, explain_flags, bound_flags),
    .run = run,
};

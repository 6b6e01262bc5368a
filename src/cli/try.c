/* grapnel try: shows what would happen to the objects in some files, with no cluster. */
#include <grapnel/api/simulation.h>
#include <grapnel/api/users.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/recycle.h>
#include <grapnel/handlers/load.h>
#include <grapnel/kube/offline.h>

#include "commands.h"
#include "inputs.h"
#include "output.h"
#include "prepare.h"
#include "schemas.h"
#include "verdicts.h"

static const struct flag flags[] = {
    {"resources", 0, TEXTS, "PATH", .help = "objects that stand in for the cluster in lookups; may repeat"},
    {"namespace", 'n', TEXT, "NAME", "default", .help = "for objects that name none"},
    {"as", 0, TEXT, "USER", "user", .help = "who makes the request"},
    {"as-group", 0, TEXTS, "GROUP", .help = "a group of that user; may repeat"},
    {"delete", 0, SWITCH, .help = "as if the objects existed and were deleted"},
    {"now", 0, TEXT, "TIME", .help = "the time that effects go by, such as 2026-01-31T12:00:00Z"},
    {"output", 'o', TEXT, "yaml|json|sarif|junit|policyreport", .help = "print the results as data",
     .choices = GR_STRINGS("yaml", "json", REPORT_FORMATS)},
    {"enforce", 0, SWITCH, .help = "take the actions Warn and Audit for Deny"},
    {"quiet", 'q', SWITCH, .help = "print only the objects that violate a rule"},
    {0},
};

/* One run of the command. */
struct trial {
    struct cli *cli;
    json_t *manifests;
    json_t *resources;
    struct gr_schemas schemas;
    struct gr_cluster *cluster;
    struct gr_coverage coverage;
    struct gr_simulation common; /* all but the object */

    json_t *coming_namespaces; /* for each Namespace whose turn has not come, its position among the manifests */
    json_t **early_results;    /* by position, for those that were tried before their turn */

    /* Only for a report. Both have an item for each manifest. */
    struct places places;
    struct gr_checks *checks;
};

static void end_trial(struct trial *trial)
{
    gr_each_of(result, trial->early_results, json_array_size(trial->manifests))
        json_decref(*result);
    free(trial->early_results);
    gr_each_of(checks, trial->checks, json_array_size(trial->manifests))
        gr_checks_free(checks);
    free(trial->checks);
    cli_places_free(&trial->places);
    json_decref(trial->coming_namespaces);
    gr_coverage_free(&trial->coverage);
    gr_cluster_release(trial->cluster);
    gr_schemas_free(&trial->schemas);
    json_decref(trial->resources);
    json_decref(trial->manifests);
    gr_recycle_free_kept();
}

static const struct report_format *get_report_format(const struct trial *trial)
{
    return cli_find_report_format(cli_text(trial->cli, "output"));
}

static bool read_inputs(struct trial *trial, gr_error *err)
{
    const struct cli *cli = trial->cli;
    if (cli_text(cli, "now") && !gr_parse_time_ms(cli_text(cli, "now"), &trial->common.now_ms))
        return gr_fail(err, GR_INVALID, "--now takes a time such as 2026-01-31T12:00:00Z");

    struct places *places = get_report_format(trial) ? &trial->places : NULL;
    if (!cli_read_placed_manifests(cli_operands(cli), trial->manifests, places, err))
        return false;
    if (json_array_size(trial->manifests) == 0)
        return gr_fail(err, GR_INVALID, "there are no objects to try");
    return cli_read_manifests(cli_texts(cli, "resources"), trial->resources, err);
}

/* As cli_load, but it keeps the configuration's CRDs. */
static bool load_configuration(struct trial *trial)
{
    struct cli *cli = trial->cli;
    const char *const *paths = cli_texts(cli, "config");
    gr_auto_report report = {.skips_unsupported = cli_switch(cli, "skip-unsupported")};
    gr_memory_begin();
    json_auto_t *documents = gr_config_read_new(paths, cli_reach(cli), &report);
    cli_gather_crds(documents, &trial->schemas);

    cli->setup = gr_setup_parse_new(documents, paths[0], &report);
    fputs(gr_buf_text(&report.text), stderr);
    return cli->setup != NULL;
}

static bool add_other_crds(struct trial *trial, gr_error *err)
{
    if (!cli_read_crds(trial->cli, &trial->schemas, err))
        return false;
    gr_each(resource, trial->resources)
        gr_schemas_add(&trial->schemas, resource);
    gr_each(manifest, trial->manifests)
        gr_schemas_add(&trial->schemas, manifest);
    return true;
}

static bool build_cluster(struct trial *trial, gr_error *err)
{
    trial->cluster = gr_cluster_offline_new(&trial->schemas, NULL);
    trial->early_results = gr_alloc_zeroed(json_array_size(trial->manifests), sizeof(json_t *));
    trial->coming_namespaces = json_object();
    if (get_report_format(trial))
        trial->checks = gr_alloc_zeroed(json_array_size(trial->manifests), sizeof *trial->checks);
    if (gr_memory_failed())
        return gr_fail_memory(err);

    gr_each(resource, trial->resources) {
        gr_memory_begin();
        gr_simulate_existing(trial->cluster, resource);
        if (gr_memory_failed())
            return gr_fail_memory(err);
    }
    gr_each(manifest, trial->manifests)
        if (gr_is_of_kind(manifest, "", "Namespace"))
            gr_put_default(trial->coming_namespaces, json_integer((json_int_t)gr_index(manifest)),
                           gr_name_of(manifest));
    return true;
}

/* An object that is allowed joins the cluster, where later ones can look it up. */
static json_t *simulate_new(struct trial *trial, size_t position, gr_error *err)
{
    const json_t *manifest = json_array_get(trial->manifests, position);
    struct gr_simulation what = trial->common;
    if (cli_switch(trial->cli, "delete"))
        what.old_object = manifest;
    else
        what.object = manifest;
    if (trial->checks)
        what.checks = &trial->checks[position];

    json_t *result = gr_simulate_new(trial->cli->setup, trial->cluster, what, err);
    if (!result) {
        gr_error_wrap(err, "%s", gr_describe(gr_ref_of(manifest)).text);
        return NULL;
    }

    bool is_namespace = gr_is_of_kind(manifest, "", "Namespace");
    if (is_namespace)
        gr_remove(trial->coming_namespaces, gr_name_of(manifest));
    if (what.object && gr_get_bool(result, "allowed"))
        gr_offline_add(trial->cluster, gr_get(result, "object"));
    else if (what.old_object && is_namespace) /* it outlasts what is in it */
        gr_simulate_existing(trial->cluster, manifest);
    return result;
}

/* A Namespace must exist before what is in it, whatever the order of the files. */
static bool try_namespace_first(struct trial *trial, const json_t *manifest, gr_error *err)
{
    if (gr_is_of_kind(manifest, "", "Namespace"))
        return true;
    const char *namespace = gr_or(gr_namespace_of(manifest), trial->common.namespace);
    const json_t *coming = gr_get(trial->coming_namespaces, namespace);
    if (!coming)
        return true;

    size_t position = (size_t)json_integer_value(coming);
    trial->early_results[position] = simulate_new(trial, position, err);
    return trial->early_results[position] != NULL;
}

static bool print_result(struct trial *trial, size_t position, const json_t *result, struct verdicts *verdicts,
                         gr_error *err)
{
    if (!trial->checks)
        return cli_verdicts_add(verdicts, result, (struct report_entry){0}, err);

    struct report_entry entry = {.checks = &trial->checks[position], .place = &trial->places.items[position]};
    bool is_printed = cli_verdicts_add(verdicts, result, entry, err);
    gr_checks_free(&trial->checks[position]);
    return is_printed;
}

static bool try_all(struct trial *trial, struct verdicts *verdicts, gr_error *err)
{
    gr_recycle_on_this_thread();
    cli_verdicts_begin(verdicts);
    gr_each(manifest, trial->manifests) {
        gr_memory_begin(); /* as the server does for each review */
        if (!try_namespace_first(trial, manifest, err))
            return false;

        json_auto_t *result = gr_steal(trial->early_results[gr_index(manifest)]);
        if (!result)
            result = simulate_new(trial, gr_index(manifest), err);
        if (!result || !print_result(trial, gr_index(manifest), result, verdicts, err))
            return false;
    }
    return true;
}

static int run(struct cli *cli)
{
    json_auto_t *user = gr_user_info_new(cli_text(cli, "as"), cli_texts(cli, "as-group"));
    gr_cleanup(end_trial) struct trial trial = {.cli = cli, .manifests = json_array(), .resources = json_array()};
    trial.common = (struct gr_simulation){
        .user = user,
        .namespace = cli_text(cli, "namespace"),
        .own_namespace = cli_text(cli, "own-namespace"),
        .coverage = &trial.coverage,
        .explains = cli_switch(cli, "explain"),
        .enforces = cli_switch(cli, "enforce"),
    };

    gr_error err;
    if (!read_inputs(&trial, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!load_configuration(&trial))
        return EXIT_USAGE;
    if (!add_other_crds(&trial, &err))
        return cli_fail(EXIT_USAGE, &err);
    gr_each_of(unit, cli->setup->units, cli->setup->unit_count)
        if (!(*unit)->converts)
            gr_coverage_expect(&trial.coverage, *unit);

    struct verdicts verdicts = {.format = cli_text(cli, "output"), .only_violations = cli_switch(cli, "quiet")};
    verdicts.report = (struct report){
        .format = get_report_format(&trial),
        .setup = cli->setup,
        .unix_s = trial.common.now_ms ? trial.common.now_ms / GR_SECOND : gr_unix_now(),
        .only_violations = verdicts.only_violations,
    };
    if (!build_cluster(&trial, &err) || !try_all(&trial, &verdicts, &err))
        return cli_fail(EXIT_FAILED, &err);

    cli_verdicts_finish(&verdicts, &trial.coverage);
    return verdicts.denied || verdicts.failed ? EXIT_FAILED : EXIT_OK;
}

const struct command try_command = {
    .name = "try",
    .operands = "MANIFEST...",
    .summary = "show what would happen to manifests",
    .details = "Shows the changes, the verdict and the effects for each object in the files, or in\n"
               "the folders and their subfolders (- is stdin), as if it were created. It needs no\n"
               "cluster. Exits 1 if an object is denied, and 2 if there is none.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = FLAG_GROUPS(config_flags, flags, schema_flags, exemption_flags, explain_flags, bound_flags),
    .run = run,
};

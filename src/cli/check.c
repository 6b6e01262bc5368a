/* grapnel check: reports the mistakes in a configuration, and with --cluster, what the cluster lacks for it. */
#include <grapnel/api/users.h>
#include <grapnel/handlers/load.h>
#include <grapnel/handlers/table.h>
#include <grapnel/install/cluster.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"
#include "schemas.h"

static const struct flag flags[] = {
    {"strict", 0, SWITCH, .help = "fail if there is a warning"},
    {"cluster", 0, SWITCH, .help = "also report what the cluster lacks, and what cannot work in it"},
    {"as", 0, TEXT, "USER", .help = "whose rights to check; else the install's service account"},
    {"cgi", 0, SWITCH, .help = "the server is a CGI script, which observes nothing"},
    {"audit", 0, SWITCH, .help = "the server audits; a Deployment's arguments show that by themselves"},
    {0},
};

static void print_missing(const struct gr_missing *missing, const char *user)
{
    gr_each_of(sentence, missing->registrations.sentences, missing->registrations.count)
        printf("%s; apply the manifests\n", *sentence);
    gr_each_of(sentence, missing->rights.sentences, missing->rights.count)
        printf("%s %s; apply the manifests\n", user, *sentence);
    gr_each_of(sentence, missing->crds.sentences, missing->crds.count)
        printf("%s; install its CRD, or mend its name\n", *sentence);
}

static int check_cluster(struct cli *cli)
{
    gr_error err;
    struct gr_install install;
    if (!cli_install(cli, &install, &err))
        return cli_fail(EXIT_USAGE, &err);

    gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
    struct gr_kube kube = {.cluster = cli->cluster, .session = &session};
    const char *user = cli_text(cli, "as");
    if (gr_is_empty(user))
        user = gr_kube_format(&kube, GR_ACCOUNT_PREFIX "%s:%s", install.namespace, install.name);

    gr_cleanup(gr_missing_free) struct gr_missing missing = {0};
    if (!gr_install_find_missing(&kube, cli->setup, &install, user, &missing, &err))
        return cli_fail(EXIT_FAILED, &err);
    print_missing(&missing, user);

    gr_cleanup(gr_findings_free) struct gr_findings obstacles = {0};
    if (!gr_install_find_obstacles(&kube, cli->setup, gr_handlers, &obstacles, &err))
        return cli_fail(EXIT_FAILED, &err);
    gr_each_of(sentence, obstacles.sentences, obstacles.count)
        cli_print_line(stdout, "%s", *sentence);

    if (gr_missing_count(&missing) || obstacles.count)
        return EXIT_FAILED;
    return EXIT_OK;
}

static size_t count_of_other_engines(const struct gr_setup *setup)
{
    size_t count = 0;
    gr_each_of(unit, setup->units, setup->unit_count)
        if (*(*unit)->origin.engine)
            count++;
    return count;
}

/* In a folder that was written for another engine, what runs is not plain to see. */
static void print_what_runs(const struct gr_setup *setup)
{
    gr_each_of(unit, setup->units, setup->unit_count) {
        const char *limit = (*unit)->only_advises ? " (it denies nothing)" : "";
        if ((*unit)->skips_admission)
            limit = " (not at admission)";
        cli_print_line(stdout, "runs: %s%s", gr_unit_title(*unit).text, limit);
    }
    fflush(stdout);
}

static void print_summary(const struct gr_setup *setup)
{
    size_t handlers = 0;
    gr_each_of(unit, setup->units, setup->unit_count)
        if (!(*unit)->handler->runs_policies)
            handlers++;

    size_t conversions = 0;
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->converts)
            conversions++;

    size_t others = count_of_other_engines(setup);
    size_t rules = setup->unit_count - handlers - conversions - others;
    printf("ok: %zu handler%s, %zu rule%s", handlers, cli_plural(handlers), rules, cli_plural(rules));
    if (conversions)
        printf(", %zu conversion%s", conversions, cli_plural(conversions));
    if (others)
        printf(", %zu %s of other engines", others, others == 1 ? "policy" : "policies");
    putchar('\n');
}

/* Only a loaded configuration says which kinds it uses, so it is loaded once just for that. */
static int fetch_crds(struct cli *cli, const json_t *documents, struct gr_schemas *schemas)
{
    gr_auto_report unheard = {.skips_unsupported = true};
    gr_auto_setup *setup = gr_setup_parse_new(documents, "", &unheard);
    if (!setup)
        return EXIT_OK; /* the load that follows reports it */
    if (!cli_connect(cli, true))
        return EXIT_USAGE;

    gr_error err;
    gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
    struct gr_kube kube = {.cluster = cli->cluster, .session = &session};
    if (!cli_fetch_crds(&kube, setup, schemas, &err))
        return cli_fail(EXIT_FAILED, &err);
    return EXIT_OK;
}

static int load_with_types(struct cli *cli, size_t *warnings)
{
    gr_auto_schemas schemas = {0};
    gr_auto_report report = {.schemas = &schemas, .skips_unsupported = true};
    const char *const *paths = cli_texts(cli, "config");
    json_auto_t *documents = gr_config_read_new(paths, cli_reach(cli), &report);
    cli_gather_crds(documents, &schemas);

    gr_error err;
    if (!cli_read_crds(cli, &schemas, &err))
        return cli_fail(EXIT_USAGE, &err);
    int status = EXIT_OK;
    if (cli_switch(cli, "cluster") && !report.mistakes)
        status = fetch_crds(cli, documents, &schemas);

    cli->setup = gr_setup_parse_new(documents, paths[0], &report);
    if (cli->setup && (report.refusals || count_of_other_engines(cli->setup)))
        print_what_runs(cli->setup);
    if (!cli_switch(cli, "skip-unsupported"))
        gr_report_refusals(&report);

    fputs(gr_buf_text(&report.text), stderr);
    *warnings = report.warnings;
    return cli->setup && !report.mistakes ? status : EXIT_USAGE;
}

static int run(struct cli *cli)
{
    size_t warnings = 0;
    int status = load_with_types(cli, &warnings);
    if (status == EXIT_OK && cli_switch(cli, "cluster"))
        status = check_cluster(cli);
    if (status != EXIT_OK)
        return status;

    if (warnings && cli_switch(cli, "strict")) {
        gr_error err;
        gr_fail(&err, GR_INVALID, "%zu warning%s, and --strict allows none", warnings, cli_plural(warnings));
        return cli_fail(EXIT_FAILED, &err);
    }
    print_summary(cli->setup);
    return EXIT_OK;
}

const struct command check_command = {
    .name = "check",
    .summary = "report every mistake in a configuration",
    .details = "Reports every mistake in the configuration as file:line, with how to mend it. It also\n"
               "warns of fields, types and resources that do not fit the kinds' schemas.",
    .groups = FLAG_GROUPS(config_flags, flags, schema_flags, name_flags, install_flags, cluster_flags, bound_flags),
    .run = run,
};

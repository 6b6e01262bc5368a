/* grapnel check: reports the mistakes in a configuration, and with --cluster, what the cluster lacks for it. */
#include <grapnel/handlers/table.h>
#include <grapnel/install/cluster.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"cluster", 0, SWITCH, .help = "also report what the cluster lacks, and what cannot work in it"},
    {"as", 0, TEXT, "USER", .help = "whose rights to check; else the install's service account"},
    {"cgi", 0, SWITCH, .help = "the server is a CGI script, which observes nothing"},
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
    if (!cli_connect(cli, true))
        return EXIT_USAGE;

    gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
    struct gr_kube kube = {.cluster = cli->cluster, .session = &session};
    const char *user = cli_text(cli, "as");
    if (gr_is_empty(user))
        user = gr_kube_format(&kube, "system:serviceaccount:%s:%s", install.namespace, install.name);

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

static const char *plural_ending(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_summary(const struct gr_setup *setup)
{
    size_t rules = 0;
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->handler->runs_policies)
            rules++;

    size_t handlers = setup->unit_count - rules;
    printf("ok: %zu handler%s, %zu rule%s\n", handlers, plural_ending(handlers), rules, plural_ending(rules));
}

static int run(struct cli *cli)
{
    if (!cli_load(cli))
        return EXIT_USAGE;

    if (cli_switch(cli, "cluster")) {
        int status = check_cluster(cli);
        if (status != EXIT_OK)
            return status;
    }
    print_summary(cli->setup);
    return EXIT_OK;
}

const struct command check_command = {
    .name = "check",
    .summary = "report every mistake in a configuration",
    .details = "Reports every mistake in the configuration as file:line, with how to mend it.",
    .groups = FLAG_GROUPS(config_flags, flags, name_flags, install_flags, cluster_flags, bound_flags),
    .run = run,
};

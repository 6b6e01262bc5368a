#include <grapnel/handlers/table.h>
#include <grapnel/install/cluster.h>

#include "cli.h"

static const struct flag flags[] = {
    {"cluster", 0, SWITCH, .help = "also report what the cluster lacks, and what cannot work in it"},
    {"as", 0, TEXT, "USER", .help = "whose rights to check; else the install's service account"},
    {"cgi", 0, SWITCH, .help = "the server is a CGI script, which observes nothing"},
    {0},
};

static int check_cluster(struct cli *cli)
{
    gr_error err;
    struct gr_install install;
    if (!cli_install(cli, &install, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_connect(cli, true))
        return EXIT_USAGE;
    gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
    struct gr_kube kube = {cli->cluster, .session = &session};
    const char *user =
        gr_or(cli_text(cli, "as"), gr_kube_format(&kube, "system:serviceaccount:%s:%s", install.namespace,
                                                  install.name));
    json_auto_t *gaps = gr_install_missing_new(&kube, cli->setup, &install, user, &err);
    if (!gaps)
        return cli_fail(EXIT_FAILED, &err);
    gr_each(gap, gr_get(gaps, "registration"))
        printf("%s; apply the manifests\n", json_string_value(gap));
    gr_each(gap, gr_get(gaps, "right"))
        printf("%s %s; apply the manifests\n", user, json_string_value(gap));
    gr_each(gap, gr_get(gaps, "crd"))
        printf("%s; install its CRD, or mend its name\n", json_string_value(gap));

    json_auto_t *obstacles = gr_install_obstacles_new(&kube, cli->setup, gr_handlers, &err);
    if (!obstacles)
        return cli_fail(EXIT_FAILED, &err);
    gr_each(obstacle, obstacles)
        cli_print_line(stdout, "%s", json_string_value(obstacle));

    gr_each_field(kind, gaps)
        if (json_array_size(kind.value))
            return EXIT_FAILED;
    return json_array_size(obstacles) ? EXIT_FAILED : EXIT_OK;
}

static int run(struct cli *cli)
{
    if (!cli_load(cli))
        return EXIT_USAGE;
    int status = cli_switch(cli, "cluster") ? check_cluster(cli) : EXIT_OK;
    if (status != EXIT_OK)
        return status;
    size_t rules = 0, count = cli->setup->unit_count;
    for (size_t i = 0; i < count; i++)
        rules += cli->setup->units[i]->handler->runs_policies;
    printf("ok: %zu handler%s, %zu rule%s\n", count - rules, count - rules == 1 ? "" : "s", rules,
           rules == 1 ? "" : "s");
    return EXIT_OK;
}

const struct command check_command = {
    .name = "check",
    .summary = "report every mistake in a configuration",
    .details = "Reports every mistake in the configuration as file:line, with how to mend it.",
    .groups = FLAG_GROUPS(config_flags, flags, name_flags, install_flags, cluster_flags, bound_flags),
    .run = run,
};

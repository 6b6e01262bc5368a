#include <grapnel/base/clock.h>
#include <grapnel/install/cluster.h>

#include "cli.h"

static const struct flag flags[] = {
    {"timeout", 0, DURATION, "TIME", "5m", .help = "for all of it, the wait for Pods to stop included"},
    {"force", 0, SWITCH, .help = "remove the finalizers even if the install itself is gone"},
    {0},
};

static int run(struct cli *cli)
{
    gr_error err;
    struct gr_install install;
    if (!cli_install(cli, &install, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load(cli) || !cli_connect(cli, true))
        return EXIT_USAGE;
    json_auto_t *actions = json_array();
    gr_auto_session session = {
        .deadline = gr_now_ms() + cli_number(cli, "timeout"),
        .call_timeout_ms = cli_number(cli, "request-timeout"),
        .dry_run = cli_switch(cli, "dry-run"),
        .actions = json_incref(actions),
    };
    bool ok = gr_uninstall(&(struct gr_kube){cli->cluster, .session = &session}, cli->setup, &install,
                           cli_switch(cli, "force"), &err);
    gr_each(action, actions)
        printf("%s%s\n", gr_describe_action(action).text, session.dry_run ? " (dry run)" : "");
    if (!ok)
        return cli_fail(EXIT_FAILED, &err);
    printf("kept: Namespace %s, and the objects that grapnel made\n", install.namespace);
    return EXIT_OK;
}

const struct command uninstall_command = {
    .name = "uninstall",
    .summary = "remove an install, and leave no object stuck",
    .details = "Removes the registrations, then the Deployment, then the finalizers of the\n"
               "configuration's handlers, then the rest of what manifests printed. Stop a\n"
               "server outside the cluster first. It is safe to run again.",
    .groups = FLAG_GROUPS(config_flags, name_flags, install_flags, dry_run_flags, flags, cluster_flags, log_flags,
                          bound_flags),
    .run = run,
};

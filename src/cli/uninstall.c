/* grapnel uninstall: removes an install, or only the finalizers of one handler or rule. */
#include <grapnel/base/clock.h>
#include <grapnel/handlers/table.h>
#include <grapnel/install/cluster.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"timeout", 0, DURATION, "TIME", "5m", .help = "for all of it, the wait for Pods to stop included"},
    {"force", 0, SWITCH, .help = "remove the finalizers even if the install itself is gone"},
    {"only", 0, TEXT, "NAME", .help = "just remove the finalizers of this handler or rule, and leave the install"},
    {0},
};

/* A handler need not be in the configuration any more. A rule must, since only its text names its finalizers. */
static bool find_finalizers(struct cli *cli, const char *name, struct gr_resource_set *finalizers)
{
    for (const struct gr_handler *const *handler = gr_handlers; *handler; handler++)
        if (!(*handler)->runs_policies && gr_streq((*handler)->name, name)) {
            gr_handler_list_finalizers(*handler, finalizers);
            return true;
        }

    if (!cli_load(cli))
        return false;
    gr_each_of(unit, cli->setup->units, cli->setup->unit_count)
        if (gr_streq((*unit)->name, name)) {
            gr_resource_set_merge(finalizers, &(*unit)->needs.marked);
            return true;
        }

    gr_error err;
    gr_fail(&err, GR_INVALID, "--only %s: no handler has that name, and no rule in the configuration", name);
    cli_fail(EXIT_USAGE, &err);
    return false;
}

static int run(struct cli *cli)
{
    gr_error err;
    struct gr_install install;
    if (!cli_install(cli, &install, &err))
        return cli_fail(EXIT_USAGE, &err);

    const char *only = cli_text(cli, "only");
    gr_cleanup(gr_resource_set_free) struct gr_resource_set finalizers = {0};
    bool is_loaded;
    if (only)
        is_loaded = find_finalizers(cli, only, &finalizers);
    else
        is_loaded = cli_load(cli);
    if (!is_loaded || !cli_connect(cli, true))
        return EXIT_USAGE;

    json_auto_t *actions = json_array();
    gr_auto_session session = {
        .deadline = gr_now_ms() + cli_number(cli, "timeout"),
        .call_timeout_ms = cli_number(cli, "request-timeout"),
        .dry_run = cli_switch(cli, "dry-run"),
        .actions = json_incref(actions),
    };
    struct gr_kube kube = {.cluster = cli->cluster, .session = &session};
    bool ok;
    if (only)
        ok = gr_release_objects(&kube, &finalizers, &err);
    else
        ok = gr_uninstall(&kube, cli->setup, &install, cli_switch(cli, "force"), &err);

    gr_each(action, actions)
        printf("%s%s\n", gr_describe_action(action).text, session.dry_run ? " (dry run)" : "");
    if (!ok)
        return cli_fail(EXIT_FAILED, &err);
    if (only)
        printf("kept: the install, and the objects that %s made; while it is on, it adds its finalizers again\n", only);
    else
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

/* grapnel uninstall: removes an install, or only the finalizers of one handler or rule. */
#include <grapnel/base/clock.h>
#include <grapnel/handlers/table.h>
#include <grapnel/install/cluster.h>
#include <grapnel/policy/load.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"config", 'c', TEXTS, "PATH", .help = "a YAML or JSON file, or a folder of them; --only may not need it"},
    RECURSIVE_FLAG,
    SKIP_UNSUPPORTED_FLAG,
    {"timeout", 0, DURATION, "TIME", "5m", .help = "for all of it, the wait for Pods to stop included"},
    {"force", 0, SWITCH, .help = "remove the finalizers even if the install itself is gone"},
    {"only", 0, TEXT, "NAME", .help = "just remove the finalizers of this handler or rule, and leave the install"},
    {"from", 0, TEXTS, "RESOURCE.GROUP", .help = "with --only, for a rule that is gone: what it held; may repeat"},
    {0},
};

static void add_held_by_name(const char *rule, const char *const resources[], struct gr_resource_set *finalizers)
{
    gr_autofree char *finalizer = gr_format_new(GR_RULE_FINALIZER_PREFIX "%s", rule);
    for (const char *const *resource = resources; *resource; resource++) {
        const char *dot = strchrnul(*resource, '.');
        gr_autofree char *plural = gr_format_new("%.*s", (int)(dot - *resource), *resource);
        struct gr_name api_version = gr_join_api_version(*dot ? dot + 1 : "", *dot ? "*" : "v1");
        gr_resource_set_add(finalizers, api_version.text, gr_or(plural, ""), finalizer);
    }
}

/* A handler need not be in the configuration any more. A rule must, unless --from says where its finalizer is. */
static bool find_finalizers(struct cli *cli, const char *name, struct gr_resource_set *finalizers)
{
    if (cli_text(cli, "from")) {
        add_held_by_name(name, cli_texts(cli, "from"), finalizers);
        return true;
    }

    for (const struct gr_handler *const *handler = gr_handlers; *handler; handler++)
        if (!(*handler)->runs_policies && gr_streq((*handler)->name, name)) {
            gr_handler_list_finalizers(*handler, finalizers);
            return true;
        }

    gr_error err;
    if (!cli_text(cli, "config")) {
        gr_fail(&err, GR_INVALID, "--only %s: no handler has that name; for a rule, give --config or --from", name);
        cli_fail(EXIT_USAGE, &err);
        return false;
    }

    if (!cli_load(cli))
        return false;
    gr_each_of(unit, cli->setup->units, cli->setup->unit_count)
        if (!(*unit)->converts && gr_streq((*unit)->name, name)) {
            gr_resource_set_merge(finalizers, &(*unit)->needs.marked);
            gr_resource_set_merge(finalizers, &(*unit)->needs.held);
            return true;
        }

    gr_fail(&err, GR_INVALID, "--only %s: no handler has that name, and no rule in the configuration; see --from",
            name);
    cli_fail(EXIT_USAGE, &err);
    return false;
}

/* Otherwise a misspelt resource would pass for one whose objects are all released. */
static bool check_are_served(struct gr_kube *kube, const struct gr_resource_set *resources, gr_error *err)
{
    gr_each_of(resource, resources->items, resources->count) {
        struct gr_ref type = {.api_version = resource->api_version, .kind = resource->plural};
        struct gr_resource unused;
        if (!gr_kube_discover(kube, type, &unused, err))
            return gr_wrap(err, "--from");
    }
    return true;
}

static bool check_flags(const struct cli *cli, gr_error *err)
{
    if (cli_text(cli, "from") && !cli_text(cli, "only"))
        return gr_fail(err, GR_INVALID, "--from goes with --only");
    if (!cli_text(cli, "only") && !cli_text(cli, "config"))
        return gr_fail(err, GR_INVALID, "--config PATH is required");
    return true;
}

static int run(struct cli *cli)
{
    gr_error err;
    struct gr_install install;
    if (!check_flags(cli, &err) || !cli_install(cli, &install, &err))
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
    if (cli_text(cli, "from") && !check_are_served(&kube, &finalizers, &err))
        return cli_fail(err.kind == GR_NO_KIND ? EXIT_USAGE : EXIT_FAILED, &err);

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
               "configuration's handlers and rules, then the rest of what manifests printed.\n"
               "Stop a server outside the cluster first. It is safe to run again.",
    .groups = FLAG_GROUPS(flags, name_flags, install_flags, dry_run_flags, cluster_flags, log_flags, bound_flags),
    .run = run,
};

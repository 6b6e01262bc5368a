#include <grapnel/api/registration.h>
#include <grapnel/base/file.h>
#include <grapnel/base/pki.h>

#include "cli.h"

#define RBAC "rbac.authorization.k8s.io"

static const struct flag flags[] = {
    {"url", 0, TEXT, "URL", .help = "where the API server reaches grapnel", .required = true},
    {"ca", 0, TEXT, "FILE", .help = "the CA of its certificate; else the API server's own roots"},
    {"calls", 0, SWITCH, .help = "include the rights to check callers, even if nothing is reconciled"},
    {"name", 0, TEXT, "NAME", "grapnel", .help = "of the objects, to tell several installs apart"},
    {"namespace", 'n', TEXT, "NAME", "grapnel-system", .help = "grapnel's own, which is exempt from its webhooks"},
    {0},
};

static void add_rbac(json_t *objects, const struct gr_install *install, const json_t *rights)
{
    json_t *role = gr_object_new((struct gr_ref){RBAC "/v1", "ClusterRole", .name = install->name});
    json_t *binding = gr_object_new((struct gr_ref){RBAC "/v1", "ClusterRoleBinding", .name = install->name});
    gr_put(role, gr_policy_rules_new(rights), "rules");
    gr_put(binding, json_pack("{s:s, s:s, s:s}", "apiGroup", RBAC, "kind", "ClusterRole", "name", install->name),
           "roleRef");
    gr_put(binding,
           json_pack("[{s:s, s:s, s:s}]", "kind", "ServiceAccount", "name", install->name, "namespace",
                     install->namespace),
           "subjects");
    json_array_append_new(objects, gr_object_new((struct gr_ref){"v1", "Namespace", .name = install->namespace}));
    json_array_append_new(objects,
                          gr_object_new((struct gr_ref){"v1", "ServiceAccount", install->namespace, install->name}));
    json_array_append_new(objects, role);
    json_array_append_new(objects, binding);
}

/* Only certificates are passed on, should the file also hold a key. */
static bool read_ca(const char *path, struct gr_buf *bundle, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!path || !gr_read_file(path, &text, err))
        return !path;
    gr_pki_add_unexpired(bundle, text.data);
    return bundle->len || gr_fail(err, GR_INVALID, "%s holds no PEM certificate that is still valid", path);
}

static bool check_install(const struct gr_install *install, gr_error *err)
{
    if (!gr_starts_with(install->url, "https://") || strpbrk(install->url, "?#@ "))
        return gr_fail(err, GR_INVALID, "--url must start with https:// and have no user, query or fragment");
    return (gr_is_dns_label(install->name) && gr_is_dns_label(install->namespace)) ||
           gr_fail(err, GR_INVALID, "--name and --namespace take at most 63 lower-case letters, digits and -");
}

static int run(struct cli *cli)
{
    gr_error err;
    gr_auto_buf ca = {0};
    struct gr_install install = {cli_text(cli, "name"), cli_text(cli, "namespace"), .url = cli_text(cli, "url")};
    if (!check_install(&install, &err) || !read_ca(cli_text(cli, "ca"), &ca, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load(cli))
        return EXIT_USAGE;
    install.ca_bundle = ca.data;
    json_auto_t *objects = json_array(), *registrations = gr_registrations_new(cli->setup, &install);
    json_auto_t *rights = gr_rights_new(cli->setup, cli_switch(cli, "calls"));
    add_rbac(objects, &install, rights);
    json_array_extend(objects, registrations);
    return cli_print_yaml(objects, &err) ? EXIT_OK : cli_fail(EXIT_FAILED, &err);
}

const struct command manifests_command = {
    .name = "manifests",
    .summary = "print the webhook registrations and RBAC that a configuration needs",
    .details = "Prints a service account with the least rights that the configuration needs,\n"
               "and the webhook registrations, for kubectl apply -f -.",
    .groups = FLAG_GROUPS(config_flags, flags),
    .run = run,
};

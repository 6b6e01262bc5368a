/* grapnel manifests: checks that an install could work, and prints its objects or writes them as a chart. */
#include <grapnel/api/audit.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/engine/exemptions.h>
#include <grapnel/install/chart.h>
#include <grapnel/install/crd_patch.h>
#include <grapnel/json/text.h>
#include <grapnel/policy/conversion.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

enum {
    MAX_DRAIN_DELAY_S = 20,
    MAX_PORT = 65535,
    MAX_ANNOTATION_BYTES = 255 << 10 /* of Kubernetes' 256 KiB, which must hold the key too */
};

static const struct flag flags[] = {
    {"image", 0, TEXT, "IMAGE", "grapnel:" PACKAGE_VERSION, .help = "of the Deployment"},
    {"port", 0, NUMBER, "N", SHOWN(GR_DEFAULT_PORT), .help = "on which its Pods listen; 10250 for private GKE"},
    {"arg", 0, TEXTS, "FLAG", .help = "one more argument for its grapnel serve; may repeat"},
    {"mount-secret", 0, TEXTS, "NAME", .help = "a Secret to mount in /run/grapnel/secrets; may repeat"},
    {"cert-manager", 0, SWITCH, .help = "have cert-manager make the certificates"},
    {"url", 0, TEXT, "URL", .help = "of a server outside the cluster, in place of a Deployment"},
    {"ca", 0, TEXT, "FILE", .help = "with --url: the CA of its certificate; else the API server's own roots"},
    {"cgi", 0, SWITCH, .help = "with --url: the server is a CGI script, which observes nothing"},
    {"extension-version", 0, TEXT, "v1beta2|v1alpha1", "v1beta2",
     .help = "of the ExtensionConfig; v1alpha1 before Cluster API 1.11", .choices = GR_STRINGS("v1beta2", "v1alpha1")},
    {"calls", 0, SWITCH, .help = "include the rights to check callers, even if nothing is reconciled"},
    {"audit", 0, SWITCH, .help = "include the rights to list what is validated, and audit that every 10 minutes"},
    {"crd", 0, TEXT, "NAME", .help = "instead, print the merge patch that has the install convert for this CRD"},
    {"helm", 0, TEXT, "DIR", .help = "instead, write the install into this folder as a Helm chart"},
    {0},
};

/* Only certificates are passed on, should the file also hold a key. */
static bool read_ca(const char *path, struct gr_buf *bundle, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!gr_read_file(path, &text, err))
        return false;

    gr_pki_add_unexpired(bundle, text.data);
    if (bundle->len == 0)
        return gr_fail(err, GR_INVALID, "%s holds no PEM certificate that is still valid", path);
    return true;
}

static bool check_deployment_flags(const struct cli *cli, const struct gr_install *install, gr_error *err)
{
    if (install->name[0] < 'a')
        return gr_fail(err, GR_INVALID, "--name must start with a letter, as a Service's name does");
    if (install->cgi || cli_text(cli, "ca"))
        return gr_fail(err, GR_INVALID, "--ca and --cgi need --url");
    if (gr_is_empty(install->image))
        return gr_fail(err, GR_INVALID, "--image needs the name of an image");
    if (install->port > MAX_PORT)
        return gr_fail(err, GR_INVALID, "--port takes a number from 1 to %d", MAX_PORT);
    if (install->port == GR_PROBE_PORT)
        return gr_fail(err, GR_INVALID, "--port cannot be %d, which is for health and metrics", GR_PROBE_PORT);
    return true;
}

static bool check_url_flags(const struct gr_install *install, gr_error *err)
{
    if (install->cert_manager || install->extra_arguments[0] || install->mounted_secrets[0])
        return gr_fail(err, GR_INVALID, "--cert-manager, --arg and --mount-secret are for a Deployment; drop --url");
    if (install->port != GR_DEFAULT_PORT)
        return gr_fail(err, GR_INVALID, "--port is for a Deployment; with --url, the port is part of the URL");
    if (!gr_starts_with(install->url, "https://") || strpbrk(install->url, "?#@ "))
        return gr_fail(err, GR_INVALID, "--url must start with https:// and have no user, query or fragment");
    return true;
}

static bool check_helm_flags(const struct cli *cli, const struct gr_install *install, gr_error *err)
{
    if (gr_is_empty(cli_text(cli, "helm")))
        return gr_fail(err, GR_INVALID, "--helm needs the name of a folder");
    if (install->url || cli_text(cli, "crd"))
        return gr_fail(err, GR_INVALID, "--helm writes a chart, and goes with neither --url nor --crd");
    for (const char *const *path = cli_texts(cli, "config"); *path; path++)
        if (gr_is_same_file(*path, cli_text(cli, "helm")))
            return gr_fail(err, GR_INVALID, "%s holds the configuration; give the chart a folder of its own", *path);
    return true;
}

static bool check_flags(const struct cli *cli, const struct gr_install *install, gr_error *err)
{
    if (cli_text(cli, "helm") && !check_helm_flags(cli, install, err))
        return false;
    for (const char *const *secret = install->mounted_secrets; *secret; secret++)
        if (!gr_is_dns_name(*secret))
            return gr_fail(err, GR_INVALID, "--mount-secret takes a Secret's name, not \"%s\"", *secret);

    if (install->url)
        return check_url_flags(install, err);
    return check_deployment_flags(cli, install, err);
}

/* Parses the Deployment's arguments as its Pods will. */
static bool parse_command_line(struct cli *serve, const struct gr_install *install, gr_error *err)
{
    json_auto_t *arguments = gr_serve_arguments_new(install);
    gr_autofree const char **argv = gr_string_list_new(arguments);
    if (!argv || !argv[0])
        return gr_fail_memory(err);

    *serve = (struct cli){.command = &serve_command, .ignores_environment = true};
    if (!cli_parse(serve, argv + 1, err))
        return false;
    if (serve->wants_help)
        return gr_fail(err, GR_INVALID, "with --help it would only print that");
    return cli_check_serve_flags(serve, err);
}

static bool have_same_values(const struct cli *a, const struct cli *b, const char *flag)
{
    json_auto_t *a_values = gr_strings_new(cli_texts(a, flag));
    json_auto_t *b_values = gr_strings_new(cli_texts(b, flag));
    return gr_json_equal(a_values, b_values);
}

/* Pods that cannot serve would leave the webhooks failing every write. */
static bool check_command_line(const struct gr_setup *setup, const struct gr_install *install, gr_error *err)
{
    struct gr_install without_extras = *install;
    without_extras.extra_arguments = NULL;

    gr_cleanup(cli_free) struct cli plain = {0};
    gr_cleanup(cli_free) struct cli serve = {0};
    if (!parse_command_line(&plain, &without_extras, err) || !parse_command_line(&serve, install, err) ||
        !gr_api_check_exposure(setup, cli_texts(&serve, "admission-client-name"), err))
        return gr_wrap(err, "the Deployment would not start (see --arg)");

    gr_each_text(flag, "config", "config-map", "name", "own-namespace", "listen", "probe-listen", "tls-secret",
                 "tls-dir")
        if (!have_same_values(&plain, &serve, *flag))
            return gr_fail(err, GR_INVALID, "--arg cannot change --%s, which the rest of the install relies on", *flag);

    if (cli_number(&serve, "audit-interval") && !install->with_audit)
        return gr_fail(err, GR_INVALID, "--audit-interval needs the rights that --audit grants; add that");
    if (cli_number(&serve, "drain-delay") > MAX_DRAIN_DELAY_S * GR_SECOND)
        return gr_fail(err, GR_INVALID, "the Pods' grace period leaves %d s for --drain-delay", MAX_DRAIN_DELAY_S);
    return true;
}

static void note_missing_audit_rights(const struct gr_setup *setup)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if (gr_audit_lacks_rights_for(*unit))
            cli_print_line(stderr,
                           "note: %s matches every resource, and a right to list all would take in Secrets; to audit "
                           "a custom group, give its CRD with --config, or grant list on it yourself",
                           gr_unit_title(*unit).text);
}

/* A plain kubectl apply copies each object into an annotation. */
static void warn_if_too_large_to_apply(const json_t *objects)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, gr_get_item(objects, "kind", "ConfigMap"));
    if (text.len > MAX_ANNOTATION_BYTES)
        fputs("grapnel: the ConfigMap is too large for a plain kubectl apply; add --server-side\n", stderr);
}

static int print_crd_patch(const struct gr_setup *setup, const struct gr_install *install, const char *name)
{
    gr_error err;
    if (!gr_setup_get_unit(setup, &gr_conversion_handler, name)) {
        gr_fail(&err, GR_INVALID, "--crd %s: the configuration has no Conversion of that name", name);
        return cli_fail(EXIT_USAGE, &err);
    }

    json_auto_t *documents = json_pack("[o]", gr_crd_patch_new(install));
    if (gr_memory_failed()) {
        gr_fail_memory(&err);
        return cli_fail(EXIT_FAILED, &err);
    }
    if (!cli_print_yaml(documents, &err))
        return cli_fail(EXIT_FAILED, &err);
    return EXIT_OK;
}

static void note_crds_to_patch(const struct gr_setup *setup)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->converts)
            cli_print_line(stderr,
                           "note: once grapnel is ready, point the CRD at it: run this again with --crd %s, and pipe "
                           "that to kubectl patch crd %s --type merge --patch-file /dev/stdin",
                           (*unit)->name, (*unit)->name);
}

static void print_notes(const struct gr_setup *setup, const struct gr_install *install)
{
    if (install->with_audit)
        note_missing_audit_rights(setup);
    note_crds_to_patch(setup);
}

static int write_chart(const struct gr_setup *setup, const struct gr_install *install, const char *folder)
{
    gr_error err;
    json_auto_t *chart = gr_chart_new(setup, install, &err);
    if (!chart)
        return cli_fail(EXIT_USAGE, &err);
    if (!gr_chart_write(chart, folder, &err))
        return cli_fail(EXIT_FAILED, &err);

    print_notes(setup, install);
    if (!gr_streq(install->namespace, GR_DEFAULT_OWN_NAMESPACE))
        cli_print_line(stderr, "note: a chart goes into its release's namespace; give Helm --namespace %s",
                       install->namespace);
    return EXIT_OK;
}

static int run(struct cli *cli)
{
    gr_error err;
    struct gr_install install;
    if (!cli_install(cli, &install, &err))
        return cli_fail(EXIT_USAGE, &err);
    install.port = (int)cli_number(cli, "port");
    if (!check_flags(cli, &install, &err))
        return cli_fail(EXIT_USAGE, &err);

    gr_auto_buf ca = {0};
    if (cli_text(cli, "ca") && !read_ca(cli_text(cli, "ca"), &ca, &err))
        return cli_fail(EXIT_USAGE, &err);
    install.ca_bundle = ca.data;
    install.extension_version = cli_text(cli, "extension-version");

    if (!cli_load(cli))
        return EXIT_USAGE;
    if (!install.url && !check_command_line(cli->setup, &install, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (cli_text(cli, "crd"))
        return print_crd_patch(cli->setup, &install, cli_text(cli, "crd"));
    if (cli_text(cli, "helm"))
        return write_chart(cli->setup, &install, cli_text(cli, "helm"));

    json_auto_t *objects = gr_manifests_new(cli->setup, &install, &err);
    if (!objects)
        return cli_fail(EXIT_USAGE, &err);
    print_notes(cli->setup, &install);
    warn_if_too_large_to_apply(objects);
    if (!cli_print_yaml(objects, &err))
        return cli_fail(EXIT_FAILED, &err);
    return EXIT_OK;
}

const struct command manifests_command = {
    .name = "manifests",
    .summary = "print the install for a configuration",
    .details = "Prints all that a cluster needs to run the configuration, for kubectl apply -f -.\n"
               "With --helm, writes the same as a chart, whose values start from these flags.\n"
               "With --url, only a service account with the least rights, and the registrations.",
    .groups = FLAG_GROUPS(config_flags, name_flags, install_flags, flags, bound_flags),
    .run = run,
};

#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>

#include "cli.h"

enum {
    MAX_DRAIN_DELAY_S = 20
};

static const struct flag flags[] = {
    {"image", 0, TEXT, "IMAGE", "grapnel:" PACKAGE_VERSION, .help = "of the Deployment"},
    {"arg", 0, TEXTS, "FLAG", .help = "one more argument for its grapnel serve; may repeat"},
    {"mount-secret", 0, TEXTS, "NAME", .help = "a Secret to mount in /run/grapnel/secrets; may repeat"},
    {"cert-manager", 0, SWITCH, .help = "have cert-manager make the certificates"},
    {"url", 0, TEXT, "URL", .help = "of a server outside the cluster, in place of a Deployment"},
    {"ca", 0, TEXT, "FILE", .help = "with --url: the CA of its certificate; else the API server's own roots"},
    {"cgi", 0, SWITCH, .help = "with --url: the server is a CGI script, which observes nothing"},
    {"calls", 0, SWITCH, .help = "include the rights to check callers, even if nothing is reconciled"},
    {0},
};

/* Only certificates are passed on, should the file also hold a key. */
static bool read_ca(const char *path, struct gr_buf *bundle, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!path || !gr_read_file(path, &text, err))
        return !path;
    gr_pki_add_unexpired(bundle, text.data);
    return bundle->len || gr_fail(err, GR_INVALID, "%s holds no PEM certificate that is still valid", path);
}

static bool check_flags(const struct cli *cli, const struct gr_install *install, gr_error *err)
{
    gr_each(secret, install->secrets)
        if (!gr_is_dns_name(json_string_value(secret)))
            return gr_fail(err, GR_INVALID, "--mount-secret takes a Secret's name, not \"%s\"",
                           json_string_value(secret));
    if (!install->url && *install->name < 'a')
        return gr_fail(err, GR_INVALID, "--name must start with a letter, as a Service's name does");
    if (!install->url)
        return (!install->cgi && !cli_text(cli, "ca")) || gr_fail(err, GR_INVALID, "--ca and --cgi need --url");
    if (install->cert_manager || install->arguments || install->secrets)
        return gr_fail(err, GR_INVALID, "--cert-manager, --arg and --mount-secret are for a Deployment; drop --url");
    return (gr_starts_with(install->url, "https://") && !strpbrk(install->url, "?#@ ")) ||
           gr_fail(err, GR_INVALID, "--url must start with https:// and have no user, query or fragment");
}

static bool parse_command_line(struct cli *serve, const struct gr_install *install, gr_error *err)
{
    json_auto_t *arguments = gr_serve_arguments_new(install);
    gr_autofree const char **argv = gr_or_no_memory(gr_string_list_new(arguments), err);
    *serve = (struct cli){&serve_command, .ignores_environment = true};
    return argv && cli_parse(serve, (char **)argv + 1, err) && cli_check_serve_flags(serve, err);
}

/* Pods that cannot serve would leave the webhooks failing every write. */
static bool check_command_line(const struct gr_setup *setup, const struct gr_install *install, gr_error *err)
{
    gr_cleanup(cli_free) struct cli plain = {0}, serve = {0};
    struct gr_install without = *install;
    without.arguments = NULL;
    if (!parse_command_line(&plain, &without, err) || !parse_command_line(&serve, install, err) ||
        !cli_check_exposure(&serve, setup, err))
        return gr_wrap(err, "the Deployment would not start (see --arg)");
    gr_each_text(flag, "config", "config-map", "name", "own-namespace", "listen", "probe-listen", "tls-secret",
                 "tls-dir")
        if (!gr_json_equal(gr_get(plain.values, *flag), gr_get(serve.values, *flag)))
            return gr_fail(err, GR_INVALID, "--arg cannot change --%s, which the rest of the install relies on", *flag);
    return cli_number(&serve, "drain-delay") <= MAX_DRAIN_DELAY_S * GR_SECOND ||
           gr_fail(err, GR_INVALID, "the Pods' grace period leaves %d s for --drain-delay", MAX_DRAIN_DELAY_S);
}

static int run(struct cli *cli)
{
    gr_error err;
    gr_auto_buf ca = {0};
    struct gr_install install;
    if (!cli_install(cli, &install, &err) || !check_flags(cli, &install, &err) ||
        !read_ca(cli_text(cli, "ca"), &ca, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load(cli))
        return EXIT_USAGE;
    install.ca_bundle = ca.data;
    bool can_start = install.url || check_command_line(cli->setup, &install, &err);
    json_auto_t *objects = can_start ? gr_manifests_new(cli->setup, &install, &err) : NULL;
    if (!objects)
        return cli_fail(EXIT_USAGE, &err);
    return cli_print_yaml(objects, &err) ? EXIT_OK : cli_fail(EXIT_FAILED, &err);
}

const struct command manifests_command = {
    .name = "manifests",
    .summary = "print the install for a configuration",
    .details = "Prints all that a cluster needs to run the configuration, for kubectl apply -f -.\n"
               "With --url, only a service account with the least rights, and the registrations.",
    .groups = FLAG_GROUPS(config_flags, name_flags, install_flags, flags, bound_flags),
    .run = run,
};

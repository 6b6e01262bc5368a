/* The program as a CGI script. It starts no thread, and reads credentials only if the request needs them. */
#include <grapnel/handlers/load.h>

#include "cli.h"

/* Warnings would fill the web server's log, one set for each request. */
static bool load_quietly(struct cli *cli)
{
    gr_auto_report report = {0};
    gr_autofree const char **paths = cli_texts_new(cli, "config");
    gr_error err;
    if (paths && gr_index_of("-", paths) >= 0) {
        fputs("grapnel: under CGI, stdin is the request, and cannot be the configuration\n", stderr);
        return false;
    }
    cli->setup = paths ? gr_setup_load_new(paths, &report) : NULL;
    fputs(cli->setup ? "" : gr_buf_text(&report.text), stderr);
    return cli->setup && (cli_check_exposure(cli, cli->setup, &err) || cli_fail(false, &err));
}

static int run(struct cli *cli)
{
    bool loaded = load_quietly(cli);
    cli->cluster = gr_cluster_new(cli_text(cli, "kubeconfig"), cli_text(cli, "context"));
    gr_auto_engine *engine =
        loaded && cli->cluster ? gr_engine_new(cli->setup, cli->cluster, cli_engine_options(cli)) : NULL;
    gr_autofree const char **reviewers = cli_texts_new(cli, "admission-client-name");
    struct gr_api *api = engine && reviewers ? cli_api_new(cli, engine, reviewers) : NULL;
    int status = api ? EXIT_OK : EXIT_USAGE;
    gr_cgi_answer(api, cli_limits(cli));
    fflush(stdout);
    gr_api_free(api);
    return status;
}

const struct command cgi_command = {
    .name = "CGI",
    .groups = FLAG_GROUPS(config_flags, request_flags, pass_flags, cluster_flags, log_flags, bound_flags),
    .run = run,
};

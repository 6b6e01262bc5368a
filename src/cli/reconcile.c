#include <grapnel/api/reconcile.h>
#include <grapnel/base/clock.h>

#include "cli.h"

static const struct flag flags[] = {
    {"namespace", 'n', TEXT, "NAME", .help = "the object's; else the kubeconfig context's"},
    {0},
};

static int run(struct cli *cli)
{
    if (!cli_load_with_cluster(cli))
        return EXIT_USAGE;
    gr_error err;
    struct gr_engine_options options = cli_engine_options(cli);
    gr_auto_engine *engine = gr_or_no_memory(gr_engine_new(cli->setup, cli->cluster, options), &err);
    if (!engine)
        return cli_fail(EXIT_FAILED, &err);

    gr_auto_session session = {0};
    struct gr_kube kube = gr_engine_open(engine, &session);
    const char *kind = cli_operand(cli, 0), *dot = strchrnul(kind, '.');
    struct gr_ref ref = {
        .api_version = *dot ? gr_kube_format(&kube, "%s/*", dot + 1) : NULL,
        .kind = gr_kube_format(&kube, "%.*s", (int)(dot - kind), kind),
        .namespace = gr_or(cli_text(cli, "namespace"), gr_cluster_get_namespace(cli->cluster)),
        .name = cli_operand(cli, 1),
    };
    struct gr_key key;
    if (!gr_reconcile_key(engine, &kube, ref, &key, &err))
        return cli_fail(err.kind == GR_NO_KIND ? EXIT_USAGE : EXIT_FAILED, &err);

    gr_auto_outcome outcome = {0};
    int code;
    gr_engine_reconcile(engine, key, options.dry_run, gr_now_ms() + options.pass_timeout_ms, &outcome);
    json_auto_t *answer = gr_reconcile_answer_new(key, &outcome, &code);
    cli_print_json(answer);
    return code == 200 ? EXIT_OK : EXIT_FAILED;
}

const struct command reconcile_command = {
    .name = "reconcile",
    .operands = "KIND NAME",
    .summary = "run one pass over one object",
    .details = "Runs one pass over one stored object, and prints its writes as JSON.\n"
               "KIND is a kind, a plural or a short name, optionally followed by .GROUP.",
    .min_operands = 2,
    .max_operands = 2,
    .groups = FLAG_GROUPS(config_flags, flags, dry_run_flags, pass_flags, cluster_flags, log_flags, bound_flags),
    .run = run,
};

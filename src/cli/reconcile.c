/* grapnel reconcile: runs one pass over one object. */
#include <grapnel/api/reconcile.h>
#include <grapnel/base/clock.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"namespace", 'n', TEXT, "NAME", .help = "the object's; else the kubeconfig context's"},
    {0},
};

/* The operands are KIND or KIND.GROUP, and a name. */
static struct gr_ref parse_operands(const struct cli *cli, struct gr_kube *kube)
{
    const char *kind = cli_operand(cli, 0);
    const char *dot = strchrnul(kind, '.');
    struct gr_ref ref = {
        .kind = gr_kube_format(kube, "%.*s", (int)(dot - kind), kind),
        .namespace = gr_or(cli_text(cli, "namespace"), gr_cluster_get_namespace(cli->cluster)),
        .name = cli_operand(cli, 1),
    };
    if (*dot)
        ref.api_version = gr_kube_format(kube, "%s/*", dot + 1);
    return ref;
}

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
    struct gr_key key;
    if (!gr_reconcile_key(engine, &kube, parse_operands(cli, &kube), &key, &err))
        return cli_fail(err.kind == GR_NO_KIND ? EXIT_USAGE : EXIT_FAILED, &err);

    gr_auto_outcome outcome = {0};
    gr_engine_reconcile(engine, key, options.dry_run, gr_now_ms() + options.pass_timeout_ms, &outcome);

    int code;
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
    .groups = FLAG_GROUPS(config_flags, flags, dry_run_flags, explain_flags, pass_flags, cluster_flags, log_flags,
                          bound_flags),
    .run = run,
};

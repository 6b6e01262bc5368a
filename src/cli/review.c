#include <grapnel/api/admission.h>
#include <grapnel/base/file.h>

#include "cli.h"

static int run(struct cli *cli)
{
    gr_error err;
    const char *file = cli_operand(cli, 1);
    int phase = gr_index_of(cli_operand(cli, 0), GR_STRINGS("mutate", "validate"));
    gr_auto_buf text = {0}, answer = {0};
    if ((phase < 0 && !gr_fail(&err, GR_INVALID, "expected mutate or validate, not \"%s\"", cli_operand(cli, 0))) ||
        !gr_read_file(file, &text, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load(cli) || !cli_connect(cli, false))
        return EXIT_USAGE;

    gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
    struct gr_kube kube = {cli->cluster, .session = &session};
    struct gr_admission admission = {cli->setup, &kube, .webhook.role = phase ? GR_VALIDATES : GR_MUTATES};
    if (!gr_admit(&admission, gr_buf_text(&text), text.len, &answer, &err)) {
        gr_wrap(&err, "%s", file);
        return cli_fail(err.kind == GR_INVALID ? EXIT_USAGE : EXIT_FAILED, &err);
    }
    fputs(gr_buf_text(&answer), stdout);
    return admission.allowed ? EXIT_OK : EXIT_FAILED;
}

const struct command review_command = {
    .name = "review",
    .operands = "mutate|validate FILE",
    .summary = "answer one AdmissionReview as the server would",
    .details = "Prints the server's answer to the AdmissionReview in FILE (- is stdin).\n"
               "Exits 0 if it is allowed, else 1. A cluster is needed only for lookups.",
    .min_operands = 2,
    .max_operands = 2,
    .groups = FLAG_GROUPS(config_flags, cluster_flags, log_flags, bound_flags),
    .run = run,
};

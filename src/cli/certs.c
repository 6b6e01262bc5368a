/* grapnel certs: makes or renews a CA and a serving certificate in a folder. */
#include <grapnel/base/clock.h>
#include <grapnel/tls/authority.h>

#include "commands.h"
#include "output.h"

static const struct flag flags[] = {
    {"dir", 0, TEXT, "DIR", .help = "where the four files go", .required = true},
    {"host", 0, TEXTS, "NAME", .help = "a DNS name or IP address to serve; may repeat", .required = true},
    {"lifetime", 0, DURATION, "TIME", "8760h", .help = "of the serving certificate"},
    {0},
};

static int run(struct cli *cli)
{
    /* Hosts may follow the flag as operands: --host a b. */
    json_auto_t *host_names = gr_strings_new(cli_texts(cli, "host"));
    json_auto_t *more_names = gr_strings_new(cli_operands(cli));
    json_array_extend(host_names, more_names);

    gr_error err;
    gr_autofree const char **hosts = gr_or_no_memory(gr_string_list_new(host_names), &err);
    if (!hosts)
        return cli_fail(EXIT_FAILED, &err);

    gr_auto_buf report = {0};
    int64_t life_s = cli_number(cli, "lifetime") / GR_SECOND;
    if (!gr_authority_ensure_folder(cli_text(cli, "dir"), hosts, life_s, &report, &err))
        return cli_fail(err.kind == GR_INVALID ? EXIT_USAGE : EXIT_FAILED, &err);

    fputs(gr_buf_text(&report), stdout);
    return EXIT_OK;
}

const struct command certs_command = {
    .name = "certs",
    .operands = "[MORE HOSTS...]",
    .summary = "make or renew a CA and a serving certificate",
    .details = "Makes ca.crt, ca.key, tls.crt and tls.key. Run it again at any time: it renews\n"
               "only what lacks a host or has under a third of its life left.",
    .max_operands = SIZE_MAX,
    .groups = FLAG_GROUPS(flags),
    .run = run,
};

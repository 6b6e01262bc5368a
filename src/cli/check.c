#include "cli.h"

static int run(struct cli *cli)
{
    if (!cli_load(cli))
        return EXIT_USAGE;
    size_t rules = 0, count = cli->setup->unit_count;
    for (size_t i = 0; i < count; i++)
        rules += cli->setup->units[i]->handler->document_kind != NULL;
    printf("ok: %zu handler%s, %zu rule%s\n", count - rules, count - rules == 1 ? "" : "s", rules,
           rules == 1 ? "" : "s");
    return EXIT_OK;
}

const struct command check_command = {
    .name = "check",
    .summary = "report every mistake in a configuration",
    .details = "Reports every mistake in the configuration as file:line, with how to mend it.",
    .groups = FLAG_GROUPS(config_flags),
    .run = run,
};

#include <grapnel/base/thread.h>

#include "cli.h"

#include <unistd.h>

static const struct flag flags[] = {
    {"audit", 0, SWITCH, .help = "instead, list the stored objects that fail a validation"},
    {"output", 'o', TEXT, "json", .help = "with --audit: JSON in place of a table", .choices = GR_STRINGS("json")},
    {"workers", 0, NUMBER, "N", "4", .help = "passes that run at once"},
    {0},
};

struct progress {
    pthread_mutex_t lock;
    bool on_terminal, dry_run;
    size_t objects, writes, failures;
};

static void print_totals(FILE *out, const struct progress *p)
{
    fprintf(out, "%zu objects, %zu writes%s, %zu failed", p->objects, p->writes, p->dry_run ? " (dry run)" : "",
            p->failures);
}

static void report(struct gr_key key, const struct gr_outcome *outcome, void *context)
{
    struct progress *p = context;
    gr_hold(&p->lock);
    p->objects++;
    p->writes += json_array_size(outcome->actions);
    p->failures += outcome->error.kind != GR_OK;
    fputs(p->on_terminal ? "\r\033[K" : "", stderr);
    gr_each(action, outcome->actions)
        cli_print_line(stdout, "%s: %s", gr_describe_key(key).text, gr_describe_action(action).text);
    fflush(stdout);
    if (outcome->error.kind)
        cli_print_line(stderr, "%s: %s", gr_describe_key(key).text, outcome->error.text);
    if (p->on_terminal)
        print_totals(stderr, p);
}

static int run(struct cli *cli)
{
    if (cli_switch(cli, "audit"))
        return cli_load(cli) && cli_connect(cli, true) ? cli_audit(cli) : EXIT_USAGE;
    if (!cli_load_with_cluster(cli))
        return EXIT_USAGE;
    gr_error err;
    struct gr_engine_options options = cli_engine_options(cli);
    struct progress progress = {PTHREAD_MUTEX_INITIALIZER, isatty(STDERR_FILENO), .dry_run = options.dry_run};
    options.report = report;
    options.context = &progress;
    gr_auto_engine *engine = gr_or_no_memory(gr_engine_new(cli->setup, cli->cluster, options), &err);
    bool ok = engine && gr_engine_start(engine, &err) && gr_engine_sweep(engine, true, &err);
    fputs(progress.on_terminal ? "\r\033[K" : "", stderr);
    print_totals(stdout, &progress);
    putchar('\n');
    if (!ok)
        return cli_fail(EXIT_FAILED, &err);
    return progress.failures ? EXIT_FAILED : EXIT_OK;
}

const struct command sweep_command = {
    .name = "sweep",
    .summary = "run one pass over every object that a configuration concerns",
    .details = "Runs one pass over every object that the configuration reconciles, and prints\n"
               "a line for each write. Exits 1 if any pass failed.",
    .groups = FLAG_GROUPS(config_flags, dry_run_flags, flags, pass_flags, cluster_flags, log_flags, bound_flags),
    .run = run,
};

#include <grapnel/base/log.h>
#include <grapnel/net/http.h>

#include "cli.h"

#include <signal.h>

extern const struct command check_command, review_command, try_command, test_command, eval_command, patch_command,
    reconcile_command, sweep_command, certs_command, manifests_command, uninstall_command;

const struct command *const commands[] = {
    &serve_command, &check_command, &review_command, &try_command, &test_command, &eval_command, &patch_command,
    &reconcile_command, &sweep_command, &certs_command, &manifests_command, &uninstall_command, NULL};

static const struct command *find_command(const char *name)
{
    const char *names[GR_COUNT(commands)] = {0};
    for (size_t i = 0; commands[i]; i++)
        names[i] = commands[i]->name;
    int index = gr_index_of(name, names);
    if (index >= 0)
        return commands[index];
    fprintf(stderr, "grapnel: unknown command \"%s\"%s\n", name,
            gr_or(gr_suggest("", name, names).text, "; see grapnel --help"));
    return NULL;
}

static int run_command(const struct command *command, char **argv)
{
    gr_cleanup(cli_free) struct cli cli = {.command = command};
    gr_error err;
    if (!cli_parse(&cli, argv, &err) || (!cli.wants_help && !cli_set_bounds(&cli, &err))) {
        if (command == &cgi_command) {
            fprintf(stderr, "grapnel: %s; under CGI, --some-flag is the variable GRAPNEL_SOME_FLAG\n", err.text);
            gr_cgi_answer(NULL, (struct gr_limits){0});
        } else {
            fprintf(stderr, "grapnel %s: %s\nSee grapnel %s --help.\n", command->name, err.text, command->name);
        }
        return EXIT_USAGE;
    }
    if (cli.wants_help) {
        cli_print_help(command);
        return EXIT_OK;
    }
    gr_log_configure((enum gr_log_level)gr_index_of(gr_or(cli_text(&cli, "log-level"), "info"), gr_log_levels),
                     gr_streq(cli_text(&cli, "log-format"), "json"));
    int status = command->run(&cli);
    /* What it printed may be incomplete. A server has said so in its answers. */
    bool serves = command == &serve_command || command == &cgi_command;
    if (status == EXIT_OK && !serves && gr_memory_failed() && !gr_fail_memory(&err))
        return cli_fail(EXIT_FAILED, &err);
    return status;
}

static int run(char **argv)
{
    if (!gr_is_empty(getenv("GATEWAY_INTERFACE"))) /* a web server makes arguments of a client's query */
        return run_command(&cgi_command, (char *[]){NULL});
    if (gr_streq(argv[0], "--man")) {
        cli_print_manual();
        return EXIT_OK;
    }
    if (gr_is_one_of(argv[0], "--version", "version")) {
        puts("grapnel " PACKAGE_VERSION);
        return EXIT_OK;
    }
    bool help = gr_is_one_of(argv[0], "--help", "-h", "help");
    if (!argv[0] || (help && !argv[1])) {
        cli_print_usage(help ? stdout : stderr);
        return help ? EXIT_OK : EXIT_USAGE;
    }
    const struct command *command = find_command(argv[help]);
    return command ? run_command(command, help ? (char *[]){"--help", NULL} : argv + 1) : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    gr_json_start();
    int status = run(argv + (argc > 0));
    gr_http_close();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("grapnel: write the output");
        return EXIT_FAILED;
    }
    return status;
}

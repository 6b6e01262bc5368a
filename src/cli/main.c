/* Picks the command, parses its flags, and runs it. */
#include <grapnel/base/log.h>
#include <grapnel/cel/libpcre2.h>
#include <grapnel/net/http.h>
#include <grapnel/net/libcrypto.h>
#include <grapnel/net/libcurl.h>
#include <grapnel/tls/libgnutls.h>
#include <grapnel/transport/libmicrohttpd.h>

#include "commands.h"
#include "help.h"
#include "output.h"
#include "prepare.h"

#include <signal.h>

static int fail_usage(const struct command *command, const gr_error *err)
{
    if (command == &cgi_command) {
        fprintf(stderr, "grapnel: %s; under CGI, --some-flag is the variable GRAPNEL_SOME_FLAG\n", err->text);
        gr_cgi_answer(NULL, (struct gr_limits){0});
    } else {
        fprintf(stderr, "grapnel %s: %s\nSee grapnel %s --help.\n", command->name, err->text, command->name);
    }
    return EXIT_USAGE;
}

static void configure_log(const struct cli *cli)
{
    int level = gr_index_of(gr_or(cli_text(cli, "log-level"), "info"), gr_log_levels);
    bool as_json = gr_streq(cli_text(cli, "log-format"), "json");
    gr_log_configure((enum gr_log_level)level, as_json);
}

/* Other commands open a library when they need it. A server must not learn during a request that one is missing. */
static void open_libraries(void)
{
    libcrypto();
    libcurl();
    libgnutls();
    libmicrohttpd();
    libpcre2();
}

static int run_command(const struct command *command, const char *const arguments[])
{
    gr_cleanup(cli_free) struct cli cli = {.command = command, .commands = commands};
    gr_error err;
    if (!cli_parse(&cli, arguments, &err))
        return fail_usage(command, &err);
    if (cli.wants_help) {
        cli_print_help(command);
        return EXIT_OK;
    }
    if (!cli_set_bounds(&cli, &err))
        return fail_usage(command, &err);
    configure_log(&cli);
    if (command == &serve_command)
        open_libraries();

    int status = command->run(&cli);

    /* After a failed allocation, what the command printed may be incomplete. */
    if (status == EXIT_OK && !command->is_server && gr_memory_failed()) {
        gr_fail_memory(&err);
        return cli_fail(EXIT_FAILED, &err);
    }
    return status;
}

static int run_named_command(const char *name, const char *const arguments[])
{
    gr_error err;
    const struct command *command = cli_find_command(name, &err);
    if (!command)
        return cli_fail(EXIT_USAGE, &err);
    return run_command(command, arguments);
}

static int run(const char *const arguments[])
{
    /* A web server makes arguments out of a client's query, so a CGI script must ignore them. */
    if (!gr_is_empty(getenv("GATEWAY_INTERFACE")))
        return run_command(&cgi_command, (const char *const[]){NULL});

    const char *first = arguments[0];
    if (!first) {
        cli_print_usage(stderr);
        return EXIT_USAGE;
    }

    bool asks_for_help = gr_is_one_of(first, "--help", "-h", "help");
    if (asks_for_help && arguments[1])
        return run_named_command(arguments[1], GR_STRINGS("--help"));

    if (asks_for_help)
        cli_print_usage(stdout);
    else if (gr_streq(first, "--man"))
        cli_print_manual();
    else if (gr_is_one_of(first, "--version", "version"))
        puts("grapnel " PACKAGE_VERSION);
    else
        return run_named_command(first, arguments + 1);
    return EXIT_OK;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if a parent had it ignored, a credential plugin's exit status would be lost */
    gr_json_start();

    char **arguments = argc > 0 ? argv + 1 : argv;
    int status = run((const char *const *)arguments);
    gr_http_close();

    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("grapnel: write the output");
        return EXIT_FAILED;
    }
    return status;
}

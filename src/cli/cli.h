/* What the commands share: their table, their flags, and a way to set up and to fail. */
#pragma once

#include <grapnel/install/install.h>
#include <grapnel/transport/server.h>

enum {
    EXIT_OK,
    EXIT_FAILED,
    EXIT_USAGE
};

#define CLI_SECOND_RUN_ADVICE \
    "the API server may run mutations twice; make these safe to repeat, or set reinvocationPolicy: Never"

enum flag_type {
    SWITCH,
    TEXT,
    TEXTS,
    NUMBER,
    LARGE_NUMBER,
    SIZE,
    DURATION
};

struct flag {
    const char *name;
    char letter;
    enum flag_type type;
    const char *value_name, *fallback, *help;
    const char *const *choices;
    bool required;
};

struct cli;
struct command {
    const char *name, *operands, *summary, *details;
    size_t min_operands, max_operands;
    const struct flag *const *groups; /* NULL-terminated; each group ends with a zeroed row */
    int (*run)(struct cli *cli);
};
#define FLAG_GROUPS(...) ((const struct flag *const[]){__VA_ARGS__, NULL})

extern const struct command *const commands[];
extern const struct command serve_command, cgi_command;
extern const struct flag config_flags[], cluster_flags[], log_flags[], pass_flags[], dry_run_flags[], name_flags[],
    install_flags[], request_flags[], bound_flags[];

/* A parsed and checked command line. */
struct cli {
    const struct command *command;
    json_t *values; /* {flag: [text]} */
    json_t *operands;
    bool wants_help;
    bool ignores_environment; /* set before parsing */

    /* Made on demand, and freed with the rest. */
    struct gr_setup *setup;
    struct gr_cluster *cluster;
};

/* Flags come from argv, then from GRAPNEL_<FLAG>, then from their fallbacks. The command must be set. */
bool cli_parse(struct cli *cli, char **argv, gr_error *err);
void cli_free(struct cli *cli);

const char *cli_operand(const struct cli *cli, size_t index);
const char *cli_text(const struct cli *cli, const char *flag); /* NULL if unset */
const char **cli_texts_new(const struct cli *cli, const char *flag);
bool cli_switch(const struct cli *cli, const char *flag);
int64_t cli_number(const struct cli *cli, const char *flag); /* also bytes, or milliseconds */

void cli_print_usage(FILE *out);
void cli_print_help(const struct command *command);
void cli_print_manual(void);
struct gr_name cli_flag_remarks(const struct flag *flag); /* what follows its help: the default and so on */

/* Prints the error, and returns status. */
int cli_fail(int status, const gr_error *err);

/* One line, whatever the text from objects in it holds. */
void cli_print_line(FILE *out, const char *fmt, ...) GR_PRINTF(2, 3);
void cli_print_json(const json_t *value);
bool cli_print_yaml(const json_t *documents, gr_error *err);

/* Appends the objects in an array of files and folders. A List stands for its items. */
bool cli_read_objects(const json_t *paths, json_t *objects, gr_error *err);

int cli_audit(struct cli *cli);

/* Whether serve's flags go together. */
bool cli_check_serve_flags(const struct cli *cli, gr_error *err);

/* Fails if the setup would show Secrets to anyone who can reach the admission routes. */
bool cli_check_exposure(const struct cli *cli, const struct gr_setup *setup, gr_error *err);

/* Puts the bound_flags in force, if the command has them. */
bool cli_set_bounds(const struct cli *cli, gr_error *err);

/* Reads the configuration, printing its mistakes and warnings. */
bool cli_load(struct cli *cli);

/* Makes cli->cluster, and finds its credentials now if they are needed or were named. */
bool cli_connect(struct cli *cli, bool needed);

/* Both, with credentials needed if the configuration needs any right. */
bool cli_load_with_cluster(struct cli *cli);

struct gr_engine_options cli_engine_options(const struct cli *cli);
struct gr_limits cli_limits(const struct cli *cli);

/* reviewers must outlive it. */
struct gr_api *cli_api_new(const struct cli *cli, struct gr_engine *engine, const char *const *reviewers);

/* The install that the flags name. It borrows from cli. */
bool cli_install(const struct cli *cli, struct gr_install *install, gr_error *err);

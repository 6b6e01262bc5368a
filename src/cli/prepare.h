/* The flags that several commands share, and what is made from them. */
#pragma once

#include <grapnel/config/files.h>
#include <grapnel/install/install.h>
#include <grapnel/transport/server.h>

#include "cli.h"

/* Rows for the tables that lead to a configuration. */
#define RECURSIVE_FLAG \
    { \
        "recursive", 'R', SWITCH, .help = "also read the subfolders of a configuration's folders" \
    }
#define SKIP_UNSUPPORTED_FLAG \
    { \
        "skip-unsupported", 0, SWITCH, .help = "go on without the policies that grapnel does not run" \
    }

extern const struct flag config_flags[];
extern const struct flag cluster_flags[];
extern const struct flag log_flags[];
extern const struct flag exemption_flags[];
extern const struct flag pass_flags[];
extern const struct flag dry_run_flags[];
extern const struct flag explain_flags[];
extern const struct flag name_flags[];
extern const struct flag install_flags[];
extern const struct flag request_flags[];
extern const struct flag bound_flags[];

/* Puts the bound_flags in force, if the command has them. */
bool cli_set_bounds(const struct cli *cli, gr_error *err);

/* How far into a configuration's folders to read. */
enum gr_reach cli_reach(const struct cli *cli);

/* These three print their own errors. The first sets cli->setup. The second sets cli->cluster, and finds its
 * credentials now if they are needed or were named. The third does both, and needs credentials if the configuration
 * needs any right. */
bool cli_load(struct cli *cli);
bool cli_connect(struct cli *cli, bool needs_credentials);
bool cli_load_with_cluster(struct cli *cli);

/* These borrow from cli. */
struct gr_engine_options cli_engine_options(const struct cli *cli);
struct gr_api_options cli_api_options(const struct cli *cli);
struct gr_limits cli_limits(const struct cli *cli);
bool cli_install(const struct cli *cli, struct gr_install *install, gr_error *err);

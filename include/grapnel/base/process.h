/* Running another program. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

/* Runs argv, found on PATH, and collects its stdout. It gets this process's stderr, and this process's
 * environment with extra_env ("NAME=value") laid over it. Both lists end in NULL.
 * Fails unless the program exits with 0. If it still runs at deadline (see clock.h), it is killed. */
bool gr_run_program(const char *const argv[], const char *const extra_env[], int64_t deadline,
                    struct gr_buf *output, gr_error *err);

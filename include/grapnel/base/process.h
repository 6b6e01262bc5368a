/* Running another program. */
#pragma once

#include <grapnel/base/text.h>

/* Runs argv, found on PATH, with this process's stderr and environment, overridden
 * by extra_env ("NAME=value"), and collects its stdout. Both lists end in NULL.
 * Fails unless it exits 0 by deadline (see clock.h), when it is killed. */
bool gr_run_program(const char *const argv[], const char *const extra_env[], int64_t deadline,
                    struct gr_buf *output, gr_error *err);

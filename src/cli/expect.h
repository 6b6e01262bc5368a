/* The `expect` of a test case. */
#pragma once

#include <grapnel/config/node.h>
#include <grapnel/schema/kinds.h>

extern const struct gr_option cli_expect_fields[];

/* Appends a line for each way in which a simulation's result (see api/simulation.h) is not as a case
 * expects. */
void cli_check_expectations(struct gr_buf *failures, const json_t *test, const json_t *result,
                            const struct gr_schemas *schemas);

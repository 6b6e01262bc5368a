/* What commands print. Results go to stdout, and errors to stderr. */
#pragma once

#include <grapnel/json/value.h>

#define CLI_SECOND_RUN_ADVICE \
    "the API server may run mutations twice; make these safe to repeat, or set reinvocationPolicy: Never"

/* The ending of a noun, after that count. */
static inline const char *cli_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Prints the error, and returns status. */
int cli_fail(int status, const gr_error *err);

/* Prints one line, whatever control characters the text from objects brings in. */
void cli_print_line(FILE *out, const char *fmt, ...) GR_PRINTF(2, 3);

void cli_print_json(const json_t *value);

/* Prints an array whose items come one at a time. count is how many there were. */
void cli_print_json_item(const json_t *item, bool is_first);
void cli_end_json_items(size_t count);

bool cli_print_yaml(const json_t *documents, gr_error *err);

/* Prints the lines that differ between two values as YAML. Either may be NULL. */
void cli_print_diff(const json_t *before, const json_t *after);

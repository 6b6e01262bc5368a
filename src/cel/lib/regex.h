/* Compiled regular expressions, for the parser, which compiles a constant pattern once. */
#pragma once

#include "library.h"

/* Whether the function's second argument is a pattern. */
bool gr_cel_takes_pattern(const struct function *function);

/* Many threads may match with the result at once. */
void *gr_cel_regex_new(value pattern, gr_error *err);
void gr_cel_regex_free(void *regex);

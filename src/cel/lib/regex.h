/* Compiled regular expressions, for the parser, which compiles a constant pattern once. */
#pragma once

#include "library.h"
#include "matcher.h"

/* Whether the function's second argument is a pattern. */
bool gr_cel_takes_pattern(const struct function *function);

/* The pattern as that function needs it. The result is freed with gr_matcher_free. */
struct matcher *gr_cel_regex_new(const struct function *function, value written, gr_error *err);

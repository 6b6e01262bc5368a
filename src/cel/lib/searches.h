/* What the parser needs of the functions on regular expressions, to compile a constant pattern once. */
#pragma once

#include "regex.h"

/* Whether the function's second argument is a pattern. */
bool gr_cel_takes_pattern(const struct function *function);

/* Whether it looks at the pattern's groups. */
bool gr_cel_needs_groups(const struct function *function);

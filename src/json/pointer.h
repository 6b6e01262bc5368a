/* What the files that follow JSON Pointers share. */
#pragma once

#include <grapnel/json/value.h>

/* Whether a pointer's token is an array index: digits, with no leading zero. */
bool gr_pointer_index(const json_t *token, size_t *index);

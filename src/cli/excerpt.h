/* Cuts a value down to what a diff can print of it. Writing YAML is most of a diff's work, and a mutation leaves most
 * of an object alone. */
#pragma once

#include <grapnel/json/value.h>

enum {
    CONTEXT_LINES = 2 /* that a diff prints before each change */
};

/* The parts of value that differ from other, with enough of what comes before each. The excerpts of two values against
 * each other leave out the same parts. Either may be NULL. */
json_t *cli_excerpt_new(const json_t *value, const json_t *other);

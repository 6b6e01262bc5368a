#pragma once

#include <grapnel/json/value.h>

/* The value of an unquoted YAML scalar. NULL for infinity and NaN, which JSON lacks. */
json_t *gr_yaml_scalar_new(const char *text);

/* Scalars, typed as they reach the API server from kubectl. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* The value of an unquoted YAML scalar. NULL for infinity and NaN, which JSON lacks. */
json_t *gr_yaml_scalar_new(const char *text);

/* kubectl sends 1.0 as 1, so a whole number becomes an integer. */
json_t *gr_number_as_sent_new(double value);

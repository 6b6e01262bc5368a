/* Kubernetes quantities, such as 500m or 4Gi, by value. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* In billionths, rounded away from zero as Kubernetes rounds. Exact up to 10^28 units,
 * far past the 2^63 that Kubernetes promises; larger ones count as that. */
__extension__ typedef __int128 gr_quantity;
#define GR_QUANTITY_ONE ((gr_quantity)1000000000)
#define GR_QUANTITY_MAX (GR_QUANTITY_ONE * GR_QUANTITY_ONE * GR_QUANTITY_ONE * GR_QUANTITY_ONE * 10)

bool gr_quantity_parse(const char *text, gr_quantity *out);

/* A quantity, given as a string or a number, as the API server writes it: 0.5 is "500m", and "1024Mi" is "1Gi". It is
 * first rounded away from zero to a multiple of step. NULL if the value is no quantity, or is too large to be exact. */
json_t *gr_quantity_canonical_new(const json_t *value, gr_quantity step);

/* Whether both are quantities, as strings or numbers, of the same value. */
bool gr_quantity_equal(const json_t *a, const json_t *b);

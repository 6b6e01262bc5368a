/* Kubernetes quantities, such as 500m or 4Gi, by value. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* In billionths, rounded away from zero as Kubernetes rounds. Exact up to 10^28 units,
 * far past the 2^63 that Kubernetes promises; larger ones count as that. */
__extension__ typedef __int128 gr_quantity;
#define GR_QUANTITY_ONE ((gr_quantity)1000000000)
#define GR_QUANTITY_MAX (GR_QUANTITY_ONE * GR_QUANTITY_ONE * GR_QUANTITY_ONE * GR_QUANTITY_ONE * 10)

bool gr_quantity_parse(const char *text, gr_quantity *out);

/* Whether both are quantities, as strings or numbers, of the same value. */
bool gr_quantity_equal(const json_t *a, const json_t *b);

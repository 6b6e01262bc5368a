/* The table of routes, and the search in it. Any thread may call. */
#pragma once

#include "exchange.h"

extern const struct route gr_routes[];
extern const size_t gr_route_count;

/* Sets the exchange's route and name by its request's path, and leaves the route zeroed if there is none.
 * Returns the route's row, or NULL if there is none or it is that of a handler's operation. */
const struct route *gr_find_route(struct exchange *exchange);

/* What the metrics call a route. */
struct gr_name gr_route_label(const struct route *route);

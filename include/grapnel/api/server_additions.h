/* Tells what a simulated API server added to an object's lists from what a manifest or a rule put there. */
#pragma once

#include <grapnel/json/value.h>

/* Whether an item is one that the admission plugins add to any object of its kind, such as a Pod's token volume. */
bool gr_is_server_addition(const json_t *item);

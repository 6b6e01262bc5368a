/* The bounds on input that are in force. They start at their defaults, and flags may change them. */
#include <grapnel/base/bounds.h>

struct gr_bounds gr_bounds = {
    .depth = GR_MAX_DEPTH,
    .cost = GR_MAX_COST,
    .aliases = GR_MAX_ALIASES,
    .reply_bytes = (size_t)GR_MAX_REPLY_MIB << 20,
    .memory_bytes = (size_t)GR_MAX_MEMORY_MIB << 20,
    .children = GR_MAX_CHILDREN,
};

/* How far input may go, in the whole process. Set them before threads start; then any
 * thread may read. Each refusal names its flag. */
#pragma once

#include <stddef.h>

/* The defaults, which the flags show as text. */
#define GR_MAX_DEPTH 10016 /* the API server's own is 10,000, and a review or list wraps the object */
#define GR_MAX_COST 5000000
#define GR_MAX_ALIASES 200000
#define GR_MAX_REPLY_MIB 64
#define GR_MAX_MEMORY_MIB 256

struct gr_bounds {
    int depth;           /* of JSON; never above its default, which the stacks are sized for */
    size_t cost;         /* of the expressions in one run of a rule */
    size_t aliases;      /* the values that they may add to a YAML text */
    size_t reply_bytes;  /* from another server */
    size_t memory_bytes; /* see memory.h */
};
extern struct gr_bounds gr_bounds;

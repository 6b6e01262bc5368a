/* The bounds on input, for the whole process. Set them before threads start; then any thread may
 * read them. An error that refuses input for passing a bound names the flag that sets it. */
#pragma once

#include <stddef.h>

/* The defaults, which the flags show as text. */
#define GR_MAX_DEPTH 10016 /* the API server's own is 10,000, and a review or list wraps the object */
#define GR_MAX_COST 5000000
#define GR_MAX_ALIASES 200000
#define GR_MAX_REPLY_MIB 64
#define GR_MAX_MEMORY_MIB 256
#define GR_MAX_CHILDREN 1000
#define GR_LOOKUP_CACHE_MIB 8

struct gr_bounds {
    int depth;           /* how deep JSON may nest; never above its default, which the stacks are sized for */
    size_t cost;         /* what the expressions in one run of a rule may cost */
    size_t aliases;      /* how many values aliases may add to a YAML text */
    size_t reply_bytes;  /* how large a reply from another server may be */
    size_t memory_bytes; /* how much all work in progress may hold; see memory.h */
    size_t children;     /* how many one rule may want for one trigger */
};
extern struct gr_bounds gr_bounds;

/* A run's budget and memory. All work and all memory are charged to the budget, so an expression from a user can
 * hold neither a thread nor the heap for long. A unit of cost is about one step, or 16 bytes. */
#pragma once

#include <grapnel/cel/cel.h>

enum {
    BYTES_PER_COST = 16,
    BYTES_PER_COST_OF_KEY = 32
};

/* Private: stops the run if its budget or its time is used up. */
void gr_cel_checkpoint(struct gr_cel_run *run);

/* False once the run must end. It is then `stopped`, and its `fatal` error says why. Code that goes on regardless
 * does no harm as long as it ends soon, because the result of a stopped run is discarded. */
static inline bool gr_cel_charge(struct gr_cel_run *run, size_t cost)
{
    run->cost += cost;
    if (run->cost > run->next_checkpoint)
        gr_cel_checkpoint(run);
    return !run->stopped;
}

/* Memory that lasts as long as the run, with at least one spare byte at its end. NULL stops the run. */
void *gr_cel_alloc(struct gr_cel_run *run, size_t count, size_t size);

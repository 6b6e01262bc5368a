/* The budget, and an arena that is freed all at once. */
#include <grapnel/base/bounds.h>

#include "run.h"

#include <stdalign.h>

enum {
    COST_BETWEEN_CHECKPOINTS = 20000, /* about a millisecond */
    ALIGNMENT = 16,
    BLOCK_SIZE = 960 /* so that malloc serves a block from its cache for each thread */
};

struct gr_cel_block {
    struct gr_cel_block *next;
    alignas(ALIGNMENT) char data[];
};

/* A checkpoint that fails stays due, so every later expression of the run fails in the same way. */
static bool pass_checkpoint(struct gr_cel_run *run)
{
    if (run->cost > gr_bounds.cost)
        return gr_fail(run->fatal, GR_INVALID, "the expression is over its cost budget of %zu (--max-cost)",
                       gr_bounds.cost);

    bool is_first = run->next_checkpoint == 0;
    if (!is_first && run->may_go_on && !run->may_go_on(run, run->fatal))
        return false;

    run->next_checkpoint = MIN(run->cost + COST_BETWEEN_CHECKPOINTS, gr_bounds.cost);
    return true;
}

void gr_cel_checkpoint(struct gr_cel_run *run)
{
    if (!run->stopped)
        run->stopped = !pass_checkpoint(run);
}

static bool add_block(struct gr_cel_run *run, size_t room)
{
    struct gr_cel_block *block = gr_alloc(sizeof *block + room);
    if (!block) {
        run->stopped = true;
        return gr_fail_memory(run->fatal);
    }

    block->next = run->blocks;
    run->blocks = block;
    run->room = room;
    return true;
}

void *gr_cel_alloc(struct gr_cel_run *run, size_t count, size_t size)
{
    /* A count that could overflow gets a size that no budget allows. */
    size_t bytes = SIZE_MAX / 2;
    if (count <= UINT32_MAX)
        bytes = (count * size / ALIGNMENT + 1) * ALIGNMENT;

    if (!gr_cel_charge(run, bytes / BYTES_PER_COST))
        return NULL;
    if (bytes > run->room && !add_block(run, MAX(bytes, BLOCK_SIZE)))
        return NULL;

    /* A block is used from its end. */
    run->room -= bytes;
    return run->blocks->data + run->room;
}

void gr_cel_end(struct gr_cel_run *run)
{
    while (run->blocks) {
        struct gr_cel_block *block = run->blocks;
        run->blocks = block->next;
        free(block);
    }
    run->room = 0;
    json_decref(gr_steal(run->kept));
}

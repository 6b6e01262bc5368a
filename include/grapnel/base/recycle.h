/* An allocator for the many small blocks that a review makes and frees at once, which are
 * more than malloc keeps at hand. Blocks are malloc's own, so any thread may free one. */
#pragma once

#include <grapnel/base/memory.h>

/* From now on the calling thread keeps some of what it frees: 256 KB at most, until it ends. */
void gr_recycle_on_this_thread(void);

/* Frees what the calling thread has kept so far. */
void gr_recycle_free_kept(void);

void *gr_recycled_alloc(size_t size); /* as gr_alloc_counted */
void gr_recycled_free(void *block);

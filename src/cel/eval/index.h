/* A hash table from a large map's keys to their positions, in the run's memory. It only narrows a search: its user
 * compares the keys at the positions that it offers. */
#pragma once

#include "value.h"

/* Values that gr_cel_equal takes for equal have the same hash. The run is charged for all that a value holds. */
uint32_t gr_cel_hash(struct gr_cel_run *run, value any);

/* An empty one, with room for that many keys. NULL stops the run. */
struct gr_cel_index *gr_cel_index(struct gr_cel_run *run, size_t key_count);
void gr_cel_index_add(struct gr_cel_index *index, uint32_t hash, size_t position);

/* each_candidate(at, index, hash) declares at, which holds in turn each position that was added with that hash. */
struct candidate {
    size_t position;

    const struct gr_cel_index *index; /* private, as are the rest */
    uint32_t hash;
    size_t slots_tried;
};
bool gr_cel_next_candidate(struct candidate *at);
#define each_candidate(at, in, with) \
    for (struct candidate at = {.index = (in), .hash = (with)}; gr_cel_next_candidate(&(at));)

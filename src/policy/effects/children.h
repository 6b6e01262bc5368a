/* Writes and removes the children of a pass's trigger. One thread. */
#pragma once

#include "evaluate.h"
#include "workload.h"

/* children.c. The placer that keeps children in step with their templates. It borrows clusters. */
struct placer gr_writing_placer(struct clusters *clusters);

/* Whether the pass may take the index's word for which children of that resource there are. */
bool gr_can_go_by_index(const struct gr_pass *pass, bool in_workload, struct gr_key resource);

/* prune.c. Removes the children that run does not want, kind by kind from the bottom up. With no run, it wants none,
 * and workload clusters are left alone. A kind that fails does not hold the others back. */
bool gr_prune_children(struct clusters *clusters, const struct evaluation *run, gr_error *err);

/* Removes all children in the same order, but starts on a kind only when a live list shows the one before to be gone.
 * *awaited is a child that is still there, lent by the session, or NULL if none is left. */
bool gr_remove_children_in_order(struct clusters *clusters, const json_t **awaited, gr_error *err);

/* One pass on request, with its answer. Any thread may call; it blocks. */
#pragma once

#include <grapnel/engine/engine.h>

/* Which reconciled object ref names. The key is lent by kube's session.
 * GR_NO_KIND if the setup reconciles no such kind. */
bool gr_reconcile_key(struct gr_engine *engine, struct gr_kube *kube, struct gr_ref ref, struct gr_key *key,
                      gr_error *err);

/* {actions, requeueAfterSeconds, message} with *code 200, or a Status that also has
 * the first two, since a pass that fails may have written. */
json_t *gr_reconcile_answer_new(struct gr_key key, const struct gr_outcome *outcome, int *code);

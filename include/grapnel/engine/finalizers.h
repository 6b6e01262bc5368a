/* Keeps a unit's finalizers on the objects that it holds, and lets go of an object that moves to another cluster.
 *
 * A finalizer is lost by accident in two ways. Server-side apply removes the whole list when its last managed entry
 * goes, and what a webhook adds has no manager. And a client that sends a whole manifest, as `kubectl replace` does,
 * leaves the list out. So each finalizer gets a field manager, and admission puts back one that is merely left out. */
#pragma once

#include <grapnel/engine/pass.h>
#include <grapnel/engine/review.h>

/* Names grapnel in managedFields as a manager of the finalizer, if the object has it. No I/O. */
void gr_manage_finalizer(json_t *object, const char *finalizer);

/* Whether a client other than grapnel wrote the finalizer, as one does that restores an object. No I/O. */
bool gr_others_wrote_finalizer(const json_t *object, const char *finalizer);

/* A mutating hook for UPDATE. It puts back the unit's finalizers that a write leaves out, unless the object is being
 * deleted or the write does nothing but remove finalizers. A unit that does not reconcile has none. */
bool gr_review_keep_finalizers(struct gr_review *review, gr_error *err);

/* A mutating hook for CREATE and UPDATE, which also gives a new object the unit's finalizers. The API server can
 * miss a finalizer that is added while it handles a DELETE, but not one that was always there. */
bool gr_review_add_finalizers(struct gr_review *review, gr_error *err);

/* What both hooks read. */
void gr_project_for_finalizers(const struct gr_unit *unit, struct gr_projection *request);

/* Gives a manager to those of the unit's finalizers that were stored without one. It adds no finalizer. */
bool gr_pass_manage_finalizers(struct gr_pass *pass, gr_error *err);

/* Whether the object is marked as `clusterctl move` marks one that it has copied and is about to delete. */
bool gr_is_moving_away(const json_t *object);

/* Ends a pass over such an object. What it stood for is now its copy's, so it is released with no clean-up. */
bool gr_pass_let_move(struct gr_pass *pass, gr_error *err);

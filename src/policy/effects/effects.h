/* A policy's effects: what should follow from a stored object, which is called the trigger. From the bottom up:
 *
 *   rights.c, parse.c      say what they need of the cluster, and check and compile them
 *   managed_fields.c       reads who wrote which field
 *   ownership.c, drift.c   whether a stored object is a child, and whether it is as wanted
 *   foreign_fields.c       which of other writers' fields must go
 *   template.c             from a filled template to the object that the server would store
 *   conditions.c           the trigger's conditions
 *   evaluate.c             runs the effects in their order, and says which children they want
 *   workload.c             the client for the cluster that a child is in
 *   children.c, prune.c    write those children, and remove the others
 *   trigger.c              writes the trigger
 *   finalizer.c            the clean-up before a trigger goes
 *   reconcile.c            a pass, from all of those
 *   driven.c               the same for Metacontroller, which does the writing itself
 *
 * This header is what the rest of the layer needs. */
#pragma once

#include <grapnel/engine/pass.h>

#include "policy/binding.h"

/* Each node may be absent. The finalizer must be parsed first. */
void gr_finalizer_parse(struct policy *policy, struct gr_node node, struct compiler *compiler);
void gr_effects_parse(struct policy *policy, struct gr_node list, struct compiler *compiler);

static inline bool gr_policy_has_passes(const struct policy *policy)
{
    return policy->effect_count > 0 || policy->finalizer_use != FINALIZER_UNKNOWN;
}

/* The hooks: a pass over a trigger, and what follows a write to a child that no watch reports. */
bool gr_policy_reconcile(struct gr_pass *pass, gr_error *err);
bool gr_wake_trigger_of_child(struct gr_pass *pass, gr_error *err);

/* An item of effects, and a finalizer that is a map. */
extern const struct gr_form gr_effect_form;
extern const struct gr_form gr_finalizer_form;

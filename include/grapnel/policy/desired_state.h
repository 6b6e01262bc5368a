/* What a policy's effects want for one object, which is called their trigger.
 * Working that out may look objects up, but writes nothing. A state belongs to one thread. */
#pragma once

#include <grapnel/engine/handler.h>

/* An object that should exist because the trigger does. */
struct gr_desired_child {
    json_t *object;
    bool is_created_once; /* once it exists, its content is left to the user */
};

/* Starts zeroed, which means that no child is wanted. */
struct gr_desired_state {
    json_t *trigger; /* as it should be, with its mutations and conditions */
    struct gr_desired_child *children;
    size_t child_count;
    const char *missing_owner; /* why an ownerReference could not be set yet, or NULL; lent by the session */
};
void gr_desired_state_free(struct gr_desired_state *state);
#define gr_auto_desired_state gr_cleanup(gr_desired_state_free) struct gr_desired_state

/* For a policy that Metacontroller drives, which chooses the triggers and applies the result.
 * The state must be freed even after a failure. */
bool gr_policy_describe(const struct gr_unit *unit, struct gr_kube *kube, const json_t *trigger,
                        struct gr_desired_state *state, gr_error *err);

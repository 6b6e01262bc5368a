/* The values of a policy's names during one run of it, for a review or for a pass.
 * A variable or a lookup is worked out at its first use, and then kept. One thread. */
#pragma once

#include <grapnel/engine/pass.h>
#include <grapnel/engine/review.h>

#include "compiler.h"

/* The list item that a forEach has reached. */
struct loop_item {
    size_t name;             /* its number */
    json_t **value;          /* mutations may replace it */
    const json_t *list_path; /* the keys that lead to its list, from the outer item or the object */
    struct loop_item *outer;
};

/* Fill in the first group of fields, zero the rest, and call begin. It must not move after that. */
struct scope {
    struct gr_kube *kube;
    const struct gr_unit *unit;
    struct gr_review *review; /* NULL outside admission */
    json_t **object;          /* with the mutations so far */
    const char *namespace;    /* the object's; "" if it is cluster-scoped */
    bool only_reads;          /* the object will not change, so variables need no copies of its parts */

    /* These are for the dialects that have them. */
    const json_t *params;         /* NULL stands for null */
    const json_t *allowed_images; /* NULL stands for an empty list, here and in the next */
    const json_t *allowed_values;

    const gr_cel_value *constants; /* the binding's, if it has any for these definitions (see constants.h) */

    /* These are for effects, and may be NULL. */
    const struct gr_pass *pass; /* which is told what was looked up */
    json_t *looked_up;          /* keeps the results, so that a second run sees the same */
    const json_t *children;     /* an item for each named effect that has run */

    bool has_changed;          /* out: a mutation reported that it changed its target */
    const char *missing_owner; /* out, outside admission: why an ownerReference could not be set */
    struct gr_cel_run run;
    struct loop_item *innermost_item;
    const struct definitions *definitions;
    gr_cel_value *values; /* by the numbers of their names */
};

/* That first group, for a review. */
struct scope gr_scope_for(struct gr_review *review);

void gr_scope_begin(struct scope *scope, const struct definitions *definitions);
void gr_scope_end(struct scope *scope);
#define gr_auto_scope gr_cleanup(gr_scope_end) struct scope

/* So that each variable is worked out again at its next use. */
void gr_scope_forget_variables(struct scope *scope);

/* Where a lookup or a child is when it names no namespace: beside the object, or inside it if it is a Namespace. */
const char *gr_scope_default_namespace(const struct scope *scope);

/* *holds is true if there is no condition. */
bool gr_scope_test(struct scope *scope, const struct gr_cel_program *condition, bool *holds, gr_error *err);

/* Whether those fields of a filled template are absent or plain text. Cut at a NUL, or taken
 * for absent, a computed name would lead to another object than the one that a rule checked. */
bool gr_check_names(const json_t *filled, const char *const keys[], gr_error *err);

/* The policy model: what every file format loads into, and all that the rest of this layer sees.
 * A format fills one in on one thread. After that it does not change, and any thread may use it.
 *
 * A policy says what to do. It is in force through one or more bindings (see binding.h).
 *
 * Its strings and JSON are borrowed from the document, which the setup keeps. A field named source says
 * where a part was written, for mistakes and warnings; only its value may be used once loading has ended. */
#pragma once

#include <grapnel/policy/runtime_handler.h>

#include "policy/mutations/mutation.h"

struct match_condition {
    const char *name; /* may be NULL */
    struct gr_cel_program *expression;
    const char *text; /* of the expression */
    unsigned inputs;  /* what it reads; see enum input */
};

struct validation {
    struct gr_cel_program *expression;
    const char *text; /* of the expression */
    unsigned inputs;

    /* The first of these that gives any text words a violation. Either may be NULL. */
    struct gr_cel_program *message_expression;
    const char *message;
    int status_code;
};

struct audit_annotation {
    const char *key;
    struct gr_cel_program *value;
    const char *text; /* of that expression */
};

enum effect_type {
    EFFECT_CREATE,    /* keeps a child object in being */
    EFFECT_MUTATE,    /* changes the stored trigger */
    EFFECT_CONDITION, /* sets a condition in the trigger's status */
    EFFECT_DELETE,    /* deletes the trigger */
};

/* How far a child is kept in step with its template. */
enum sync {
    SYNC_ALWAYS, /* what the template sets is put right */
    SYNC_ONCE,   /* once it exists, its content is left to the user */
    SYNC_EXACT,  /* what others add is removed too */
};

/* An expression that gives a bool, or the time from which it counts as true. */
struct wait_for {
    struct gr_cel_program *expression; /* NULL to wait for nothing */
    const char *text;
};

/* The list that a create goes through. It has one of the two, or neither if there is no forEach. */
struct effect_loop {
    json_t *paths; /* of one, as an array of keys */
    struct gr_template *expression;
    size_t item_slot; /* the number of the item's name */
};

struct effect {
    enum effect_type type;
    char *title;                 /* "effect 2", or "effect NAME" */
    struct gr_cel_program *when; /* NULL for always */
    const char *when_text;
    struct wait_for wait_for;
    uint64_t children_used; /* a bit for each named effect whose children it mentions */

    struct gr_template *template; /* of the child or the condition */
    struct gr_template *identity; /* of only the child's name and namespace, or the condition's type */
    struct mutations mutations;

    /* The rest is for a create. */
    struct gr_ref child;           /* as written, so its name and namespace may hold expressions */
    struct gr_name child_resource; /* the plural of its kind */
    size_t kind;                   /* its place among the policy's child_kinds */
    char *children_name;           /* "children.NAME", or NULL if it has no name */
    size_t children_slot;          /* its number among the named effects */
    struct effect_loop loop;
    enum sync sync;
    bool recreates;
    bool adopts;
    bool keeps;
    bool is_in_workload;

    struct gr_node source; /* of the child, the mutations or the condition */
};

static inline bool gr_effect_has_loop(const struct effect *effect)
{
    return effect->loop.paths || effect->loop.expression;
}

/* One kind in one cluster, of which effects create children. */
struct child_kind {
    struct gr_ref type;
    size_t last_effect;
    bool is_in_workload;
    bool may_be_anywhere; /* a template names a namespace */
    bool is_ever_removed; /* not every effect keeps its children */
};

enum finalizer_use {
    FINALIZER_UNKNOWN, /* it is neither added nor removed */
    FINALIZER_HOLDS,
    FINALIZER_RELEASES,
};

struct policy {
    struct gr_node source; /* the whole document */
    const struct dialect *dialect;
    size_t references;
    bool is_refused; /* grapnel cannot run it, and has said so */

    /* What it concerns. */
    struct gr_match *match; /* NULL if it is driven, or if only its bindings say */
    bool sees_pod_templates;
    struct gr_runtime_handler runtime_handler; /* zeroed unless Cluster API calls it */
    struct match_condition *conditions;
    size_t condition_count;

    /* What it does. */
    struct definitions definitions;
    struct mutations mutations;
    struct validation *validations;
    size_t validation_count;
    struct audit_annotation *audit_annotations;
    size_t audit_annotation_count;
    struct effect *effects;
    size_t effect_count;
    struct child_kind *child_kinds;
    size_t child_kind_count;

    enum finalizer_use finalizer_use;
    struct gr_name finalizer;
    struct wait_for clean_up_wait;

    /* Copies that were rewritten for workloads, each with a match of its own. */
    struct policy **copies;
    size_t copy_count;
    json_t *generated; /* what it borrows from, beside its document; or NULL */

    bool allows_existing_violations;

    /* These become the unit's fields of the same names. */
    bool ignores_failure;
    bool mutates_once;
    bool mutates_twice;
    bool is_driven;
    bool reveals_secrets;
    struct gr_requirements needs;

    struct gr_projection *touched;      /* by a Rule's mutations */
    bool reports_change;                /* as gr_mutations_report_change says of those */
    bool effects_touch_secrets;         /* so their errors are not for whoever can read a trigger */
    struct gr_projection *trigger_used; /* what passes read of a trigger, and so which changes need one */
};

/* An empty one, with one reference. NULL if memory failed. */
struct policy *gr_policy_new(struct gr_node document, const struct dialect *dialect);
struct policy *gr_policy_retain(struct policy *policy);

/* Accepts NULL, and a policy that is partly filled in. */
void gr_policy_release(struct policy *policy);

/* The copy that is meant for the target, or else the policy itself. */
const struct policy *gr_policy_for_target(const struct policy *policy, const struct gr_target *target);

/* Whether the match conditions hold. As in Kubernetes, one that is false outweighs an error in another. */
bool gr_policy_applies(const struct policy *policy, struct scope *scope, bool *applies, gr_error *err);

/* Marks what a hook reads of a request: by the policy's match conditions and audit annotations, by whatever
 * project_rest marks, and by the variables and lookups that those use. project_rest may be NULL.
 * subject is the request's key for what expressions call object. */
void gr_policy_project(const struct policy *policy, struct gr_projection *request, const char *subject,
                       void (*project_rest)(const struct policy *policy, struct gr_projection *roots[]));

/* The hooks by which the engine runs a policy at admission. */
extern const struct gr_hook gr_policy_mutates;
extern const struct gr_hook gr_policy_validates;
extern const struct gr_hook gr_policy_validates_templates;
extern const struct gr_hook gr_policy_adds_finalizer;

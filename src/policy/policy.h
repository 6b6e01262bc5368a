/* The policy model: what every file format loads into, and all that the rest of this layer sees.
 * A format fills one in on one thread. After that it does not change, and any thread may use it.
 *
 * Its strings and JSON are borrowed from the document, which the policy's unit keeps. A field named source says
 * where a part was written, for mistakes and warnings; only its value may be used once loading has ended. */
#pragma once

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

enum effect_type {
    EFFECT_CREATE,    /* keeps a child object in being */
    EFFECT_MUTATE,    /* changes the stored trigger */
    EFFECT_CONDITION, /* sets a condition in the trigger's status */
};

struct effect {
    enum effect_type type;
    struct gr_cel_program *when; /* NULL for always */
    const char *when_text;
    struct gr_template *template; /* of the child or the condition */
    struct mutations mutations;

    struct gr_ref child;           /* as written, so its name and namespace may hold expressions */
    struct gr_name child_resource; /* the plural of its kind */
    bool is_created_once;

    struct gr_node source; /* of the child, the mutations or the condition */
};

struct policy {
    struct gr_node source; /* the whole document */

    /* What it concerns. */
    struct gr_match *match; /* NULL if it is driven */
    struct match_condition *conditions;
    size_t condition_count;

    /* What it does. */
    struct definitions definitions;
    struct mutations mutations;
    struct validation *validations;
    size_t validation_count;
    struct effect *effects;
    size_t effect_count;

    /* What a violation leads to. */
    bool denies;
    bool warns;
    bool audits;
    bool allows_existing_violations;

    /* These become the unit's fields of the same names. */
    bool ignores_failure;
    bool mutates_once;
    bool is_driven;
    bool reveals_secrets;
    struct gr_requirements needs;

    bool mutates_metadata;
    bool reads_status; /* so a change to a trigger's status needs a pass too */
};

/* Accepts NULL, and a policy that is partly filled in. */
void gr_policy_free(struct policy *policy);

/* Whether the match conditions hold. As in Kubernetes, one that is false outweighs an error in another. */
bool gr_policy_applies(const struct policy *policy, struct scope *scope, bool *applies, gr_error *err);

/* Fills in roots, and marks what the match conditions, variables and lookups read of a request.
 * subject is the request's key for what expressions call object. */
void gr_policy_project_shared(const struct policy *policy, struct gr_projection *request, const char *subject,
                              struct gr_projection *roots[]);

/* The hooks by which the engine runs a policy at admission. */
extern const struct gr_hook gr_policy_mutates;
extern const struct gr_hook gr_policy_validates;

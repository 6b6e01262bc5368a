/* A Rule document, loaded. It does not change afterwards; any thread may use it. */
#pragma once

#include <grapnel/engine/pass.h>
#include <grapnel/json/text.h>

#include "policy/mutations/mutation.h"

/* On every object that an effect creates. */
#define RULE_LABEL "grapnel/rule"
#define TRIGGER_LABEL "grapnel/trigger"         /* its uid */
#define TRIGGER_KEY_LABEL "grapnel/trigger-key" /* a hash of its name, which outlives the uid */
#define TRIGGER_NOTE "grapnel/trigger"          /* group/resource/namespace/name */
#define LINEAGE_NOTE "grapnel/lineage"          /* the rules that led to it, each followed by a comma */
#define CHILD_NOTE "grapnel/child"              /* its own group/kind/namespace/name */
#define HASH_NOTE "grapnel/hash"                /* of what was applied */

#define FIELD_MANAGER "grapnel-rules"

/* A match condition or a validation. */
struct test {
    struct gr_cel_program *expression, *message;
    const json_t *source;
    unsigned needs; /* of the expression */
};

struct tests {
    struct test *items;
    size_t count;
};

struct effect {
    enum {
        CREATE,
        MUTATE,
        CONDITION
    } type;
    const json_t *source;
    struct gr_cel_program *when;
    struct gr_template *template;
    struct mutations mutations;
};

struct rule {
    struct gr_match *match; /* NULL if Metacontroller drives it, and it has no constraints */
    struct definitions definitions;
    struct tests conditions, validations;
    bool denies, warns, audits, writes_metadata;
    bool allows_existing_violations;
    struct mutations mutations;
    struct effect *effects;
    size_t effect_count;
};

#define each_effect(e, rule) gr_each_of(e, (rule)->effects, (rule)->effect_count)

extern const struct gr_hook gr_rule_mutates, gr_rule_validates;

/* Whether the match conditions hold. One that is false outweighs an error in another. */
bool gr_rule_applies(const struct rule *rule, struct scope *scope, bool *applies, gr_error *err);

/* A part of a built-in kind that cannot change once it is stored, or hardly. */
struct fixed_part {
    const char *group, *resource;
    const char *const *path;
    const char *description;                   /* for messages */
    bool (*is_fixed_in)(const json_t *stored); /* NULL if it is so in every object of the kind */
};
extern const struct fixed_part gr_fixed_parts[]; /* it ends with a zeroed row */

/* A mutation there would make the server refuse every update to an object that is older than the rule.
 * This puts back, in the review's object, whatever of those parts the update itself leaves alone. */
void gr_confine_mutations(struct gr_review *review);
void gr_project_fixed_parts(const struct rule *rule, struct gr_projection *request);

/* Sets the roots, and marks what its conditions, variables and lookups read.
 * subject is the request's key for what expressions call object. */
void gr_rule_project_common(const struct rule *rule, struct gr_projection *request, const char *subject,
                            struct gr_projection *roots[]);

/* What the effects want for one stored object. */
struct wishes {
    json_t *object;       /* with its mutations and conditions */
    json_t *children;     /* [{object, once}] */
    const char *obstacle; /* see scope */
};
void gr_wishes_free(struct wishes *wishes);

/* With a target, only if the object matches it; otherwise the wishes are to have nothing. */
bool gr_rule_wishes(const struct gr_unit *unit, struct gr_kube *kube, const struct gr_target *target,
                    const json_t *object, struct wishes *out, gr_error *err);
json_t *gr_rule_describe_new(const struct gr_unit *unit, struct gr_kube *kube, const json_t *object, gr_error *err);

bool gr_rule_reconcile(struct gr_pass *pass, gr_error *err);

/* Creates or updates the wanted children of the pass's object; and removes the others. */
bool gr_children_ensure(struct gr_pass *pass, const json_t *children, gr_error *err);
bool gr_children_prune(struct gr_pass *pass, const json_t *children, gr_error *err);
bool gr_is_among_children(const json_t *stored, const json_t *children);
bool gr_child_changed(struct gr_pass *pass, gr_error *err);

/* Fails if two of them name one object, since each would undo the other on every pass. */
bool gr_children_check_distinct(const json_t *children, gr_error *err);

/* Puts on a child all that shows it to be this rule's, for the pass's object. */
void gr_mark_child(const struct gr_pass *pass, json_t *child);

/* Only the marks that change when a trigger is made anew, or that release 0.1.0 did not write. */
void gr_claim_child(const struct gr_pass *pass, json_t *child);

/* Where to look for the children of the pass's object. It also finds copies of them. */
json_t *gr_children_selector_new(const struct gr_pass *pass);

/* For an object that has a name which the rule wants. */
bool gr_is_child(const struct gr_pass *pass, const json_t *stored);

/* For any other object, where a mistake would delete someone's data, so more proof is needed. */
bool gr_may_remove_child(const struct gr_pass *pass, const json_t *stored);

/* The FieldsV1 of what rules have applied to it, or NULL. */
const json_t *gr_get_applied_fields(const json_t *stored);

/* Adds warnings to spec's report. The unit's rule must have a match. */
void gr_rule_advise(const struct gr_unit *unit, struct gr_node spec);
bool gr_mentions(const json_t *value, const char *word);

/* Fills in the unit's added_finalizers and conditioned. Its rule must have a match. */
void gr_note_writes(struct gr_unit *unit, struct gr_node spec);

/* If the child is a binding with a literal roleRef, grants the right to bind that one role. */
void gr_grant_bind(struct gr_unit *unit, const json_t *child);
bool gr_is_role_binding(const json_t *object);

/* "roles" or "clusterroles", or NULL if the binding's roleRef is computed. */
const char *gr_get_bound_resource(const json_t *binding);

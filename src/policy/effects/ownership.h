/* Which objects are a policy's children, and the marks that show it. Users' clusters hold these marks,
 * so their keys and formats cannot change. In each function, the pass is over the trigger. No I/O. */
#pragma once

#include <grapnel/engine/pass.h>

#define RULE_LABEL "grapnel/rule"
#define TRIGGER_LABEL "grapnel/trigger"         /* its uid */
#define TRIGGER_KEY_LABEL "grapnel/trigger-key" /* a hash of its name, which outlives the uid */
#define TRIGGER_ANNOTATION "grapnel/trigger"    /* group/resource/namespace/name */
#define LINEAGE_ANNOTATION "grapnel/lineage"    /* the rules that led to the child, each followed by a comma */
#define CHILD_ANNOTATION "grapnel/child"        /* the child's own group/kind/namespace/name */
#define HASH_ANNOTATION "grapnel/hash"          /* of what was applied, so that a dropped field shows as a change */

#define FIELD_MANAGER "grapnel-rules"

/* Puts all the marks on a child, and makes the trigger its owner if it can be. */
void gr_mark_child(const struct gr_pass *pass, json_t *child);

/* Only the owner, and the marks that change when a trigger is made anew or that release 0.1.0 did not write. */
void gr_claim_child(const struct gr_pass *pass, json_t *child);

/* Where to look for the trigger's children. It also finds copies of them. */
json_t *gr_children_selector_new(const struct gr_pass *pass);

/* For an object that has a name which the policy wants. */
bool gr_is_child(const struct gr_pass *pass, const json_t *stored);

/* For any other object, where a mistake would delete someone's data, so more proof is needed. */
bool gr_may_remove_child(const struct gr_pass *pass, const json_t *stored);

/* Whether the policy created the trigger itself, directly or through other policies. */
bool gr_policy_created_trigger(const struct gr_pass *pass);

/* The FieldsV1 of what policies have applied to an object, or NULL. */
const json_t *gr_get_applied_fields(const json_t *stored);

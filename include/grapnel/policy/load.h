/* Loads policies. A policy is what a user's own document, such as a Rule, asks of grapnel: mutations, validations
 * and effects. Every file format loads into one model, in three steps:
 *
 *   1. parse each document on its own;
 *   2. link the results, which is the first step that sees them all;
 *   3. bind each policy to the resources that it matches, as a unit of a setup.
 *
 * Mistakes go to each document's report. The documents must outlive the set. One thread. */
#pragma once

#include <grapnel/engine/setup.h>

/* Starts zeroed. */
struct gr_policy_set {
    struct policy **items;
    size_t count;
};
void gr_policy_set_free(struct gr_policy_set *set);
#define gr_auto_policy_set gr_cleanup(gr_policy_set_free) struct gr_policy_set

/* Whether one of the formats reads documents of this kind. */
bool gr_is_policy_document(const json_t *document);

void gr_policy_parse(struct gr_policy_set *set, struct gr_node document);
void gr_policy_link(struct gr_policy_set *set);

/* Moves the policies from the set to the setup. Call it only if the earlier steps found no mistake. */
void gr_policy_bind(struct gr_policy_set *set, struct gr_setup *setup);

/* A rule with a finalizer holds its triggers by this, followed by its name. */
#define GR_RULE_FINALIZER_PREFIX "rules.grapnel/"

/* The handler of all those units. */
extern const struct gr_handler gr_policy_handler;

/* What a cluster must hold for a setup to work: webhook registrations and RBAC. */
#pragma once

#include <grapnel/engine/setup.h>

struct gr_install {
    const char *name, *namespace;
    const char *url;       /* where the API server reaches grapnel */
    const char *ca_bundle; /* PEM; may be NULL */
};

/* The Mutating and ValidatingWebhookConfiguration, with one webhook for each phase and
 * failure policy in use. Both are always there, so that applying them drops what is
 * no longer needed. */
json_t *gr_registrations_new(const struct gr_setup *setup, const struct gr_install *install);

/* All that a setup needs, in the form of gr_unit's rights. That includes checking callers
 * if it has anything to call, or if with_calls is set. */
json_t *gr_rights_new(const struct gr_setup *setup, bool with_calls);

/* Rights, as gr_unit has them, as the rules of a role. */
json_t *gr_policy_rules_new(const json_t *rights);

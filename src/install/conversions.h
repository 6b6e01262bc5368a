/* The CRDs that an install converts for. The checks block, on one session's thread. */
#pragma once

#include <grapnel/install/cluster.h>

struct gr_ref gr_crd_ref(const char *name);

/* Appends the rule that a server needs for them, if there are any. */
void gr_add_crd_rule(json_t *rules, const struct gr_setup *setup, const struct gr_install *install);

/* Finds those that do not point at the install, or do not trust it. bundle is the install's own CA, or NULL. */
bool gr_check_crd_registrations(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                                const json_t *bundle, struct gr_missing *missing, gr_error *err);

/* Finds those whose versions and schemas their Conversion does not fit. */
bool gr_check_crd_schemas(struct gr_kube *kube, const struct gr_setup *setup, struct gr_findings *obstacles,
                          gr_error *err);

/* Fails with GR_CONFLICT if a CRD points at the install, even one that the setup no longer has a Conversion for. */
bool gr_check_no_crd_points_here(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                                 gr_error *err);

/* Reports a CRD that still points at the install although its Conversion is gone. */
bool gr_check_for_abandoned_crds(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                                 struct gr_findings *findings, gr_error *err);

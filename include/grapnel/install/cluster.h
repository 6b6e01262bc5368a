/* An install as it stands in a cluster. Every function blocks, on one session's thread. */
#pragma once

#include <grapnel/install/install.h>

/* What the setup needs and the cluster lacks: {registration, right, crd}, each an array of
 * sentences. The rights are those of user, or if that is NULL, of the client itself. */
json_t *gr_install_missing_new(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                               const char *user, gr_error *err);

/* What would go wrong however the manifests were applied, as an array of sentences: a condition with no place
 * to be stored, and objects that are held by the finalizer of a handler that is off. handlers ends in NULL. */
json_t *gr_install_obstacles_new(struct gr_kube *kube, const struct gr_setup *setup,
                                 const struct gr_handler *const handlers[], gr_error *err);

/* Removes the registrations, then the workload, then the setup's finalizers, and then all
 * else but the namespace. Safe to repeat. It waits until the session's deadline at most.
 * Unless forced, it does nothing and fails with GR_NOT_FOUND if there is no such install. */
bool gr_uninstall(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install, bool force,
                  gr_error *err);

/* Removes the set's finalizers from every object, and touches nothing else. */
bool gr_release_objects(struct gr_kube *kube, const struct gr_resource_set *held, gr_error *err);

/* KubeKey's KKMachine: it claims a host of its KKCluster by creating a KKInstance, then
 * mirrors that instance's state. */
#pragma once

#include <grapnel/capi/cluster.h>
#include <grapnel/capi/conditions.h>
#include <grapnel/engine/finalizers.h>

#define KK_API GR_CAPI_INFRASTRUCTURE "/v1beta1"
#define KK_FINALIZER "kkmachine." GR_CAPI_INFRASTRUCTURE
#define KK_CLUSTER_LABEL "kkcluster." GR_CAPI_INFRASTRUCTURE "/cluster-name"
#define KK_INTENT "grapnel/kk-host"  /* the host that is about to be claimed */
#define KK_MARK "grapnel/kk-machine" /* on a KKInstance: whose it is */
#define INSTANCE_READY "InstanceReady"

/* One pass's view. Objects are lent by the session, and NULL where missing. */
struct kk_scope {
    struct gr_pass *pass;
    struct gr_kube *kube;
    const json_t *machine;
    const json_t *cluster;
    const json_t *kk_cluster;
    const json_t *own_instances; /* an array, as they were when the pass began */
    json_t *draft;               /* the KKMachine, as it is to be saved */
};

/* With a NULL name, all the KKInstances of the machine's namespace. */
static inline struct gr_ref gr_kk_instance_ref(const struct kk_scope *scope, const char *name)
{
    return (struct gr_ref){KK_API, "KKInstance", .namespace = scope->pass->key.namespace, .name = name};
}

/* claim.c */

/* Finds or creates this machine's KKInstance, and stores its provider ID. Saves the
 * draft first. GR_CONFLICT: another pass was quicker, and nothing failed. */
const json_t *gr_kk_claim(struct kk_scope *scope, gr_error *err);

/* Makes the KKCluster an owner of the instance that the provider ID names, as KubeKey does. */
bool gr_kk_add_cluster_owner(struct kk_scope *scope, const json_t *instance, gr_error *err);

/* Deletes any other of its own, which a pass that lost a race may have left. */
bool gr_kk_give_back_others(struct kk_scope *scope, const json_t *kept, gr_error *err);

/* ownership.c */

/* The host in a KKMachine's provider ID, or NULL. */
const char *gr_kk_get_host(const json_t *machine);

/* The KKMachines of the namespace, as an array. */
const json_t *gr_kk_list_machines(struct kk_scope *scope, gr_error *err);

/* Whether an instance is this machine's, also after a restore. If it is not, the second says why. */
bool gr_kk_is_own(struct kk_scope *scope, const json_t *instance, bool *is_own, gr_error *err);
bool gr_kk_fail_as_not_own(const json_t *instance, gr_error *err);

/* This machine's KKInstances, as an array: of those given, and of the namespace. */
const json_t *gr_kk_keep_own(struct kk_scope *scope, const json_t *instances, gr_error *err);
const json_t *gr_kk_list_own(struct kk_scope *scope, gr_error *err);

/* Marks an instance, and makes this machine its controller. No I/O. */
void gr_kk_make_own(const struct kk_scope *scope, json_t *instance);

/* Fills in own_instances, and stores the mark and the controller on each that lacks them. */
bool gr_kk_recover_instances(struct kk_scope *scope, gr_error *err);

/* save.c: derives Ready, and saves the draft. */
bool gr_kk_save(struct kk_scope *scope, gr_error *err);

/* reconcile.c */
bool gr_kk_reconcile(struct gr_pass *pass, gr_error *err);

/* admit.c */
bool gr_kk_default_machine(struct gr_review *review, gr_error *err);
bool gr_kk_validate_machine(struct gr_review *review, gr_error *err);
bool gr_kk_default_cluster(struct gr_review *review, gr_error *err);
bool gr_kk_validate_cluster(struct gr_review *review, gr_error *err);

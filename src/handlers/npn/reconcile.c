/* One pass over an OCIMachine. Once its instance runs, its network is created in the workload cluster. Owner
 * references do not reach across clusters, so a finalizer makes sure that the network is deleted too. */
#include <grapnel/base/clock.h>
#include <grapnel/engine/fence.h>
#include <grapnel/engine/finalizers.h>

#include "npn.h"

#define PROVIDER_FINALIZER "ocimachine.infrastructure.cluster.x-k8s.io"
#define RETRY_CONNECT GR_MINUTE
#define RETRY_CREATE (2 * GR_MINUTE)
#define RETRY_DELETE GR_MINUTE

static const struct gr_ref NPN_DEFINITION = {
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", .name = "nativepodnetworks.oci.oraclecloud.com"};

/* Ends a pass on an error that the machine's owner should see. A delay of 0 is final. */
static bool report(struct gr_pass *pass, const char *reason, int64_t retry_ms, const gr_error *err)
{
    gr_kube_event(pass->kube, pass->object, GR_WARNING, reason, err->text);
    if (retry_ms == 0)
        return gr_pass_give_up(pass);
    return gr_pass_retry_in(pass, retry_ms);
}

static bool create(struct gr_pass *pass, struct gr_kube *workload, const json_t *wanted, gr_error *err)
{
    if (!gr_fence_raise(pass, NPN_FENCE, err))
        return false;
    if (gr_kube_create(workload, wanted, err))
        gr_kube_event(pass->kube, pass->object, GR_NORMAL, "NativePodNetworkCreated",
                      gr_kube_format(pass->kube, "Created NativePodNetwork %s", gr_name_of(wanted)));
    else if (err->kind != GR_CONFLICT)
        return report(pass, "NativePodNetworkFailed", RETRY_CREATE, err);
    return gr_fence_lower(pass, NPN_FENCE, err);
}

static bool get_or_create(struct gr_pass *pass, struct gr_kube *workload, const json_t *wanted, gr_error *err)
{
    const json_t *existing;
    if (!gr_kube_find(workload, gr_ref_of(wanted), &existing, err))
        return report(pass, "NativePodNetworkFailed", RETRY_CREATE, err);

    if (!existing) {
        if (gr_fence_holds_back(pass, NPN_FENCE))
            return true;
        if (!create(pass, workload, wanted, err))
            return false;
    }
    return gr_pass_wait(pass, 0, "NativePodNetwork %s is in place", gr_name_of(wanted));
}

static bool ensure_network(struct gr_pass *pass, const json_t *cluster, gr_error *err)
{
    json_auto_t *wanted = gr_npn_new(pass->object, err);
    if (!wanted)
        return report(pass, "InvalidNativePodNetwork", 0, err);
    if (!gr_kube_add_finalizer(pass->kube, &pass->object, NPN_FINALIZER, err))
        return false;

    struct gr_kube workload;
    if (!gr_capi_reach(pass->kube, cluster, &workload, err))
        return report(pass, "WorkloadClusterUnreachable", RETRY_CONNECT, err);
    if (!gr_kube_get_metadata(&workload, NPN_DEFINITION, err)) {
        if (err->kind == GR_NOT_FOUND)
            return gr_pass_wait(pass, RETRY_CONNECT, "the workload cluster has no NativePodNetwork CRD");
        gr_wrap(err, "ask the workload cluster for its CRD");
        return report(pass, "WorkloadClusterUnreachable", RETRY_CONNECT, err);
    }
    return get_or_create(pass, &workload, wanted, err);
}

struct sharing {
    const char *instance_id;
    bool is_shared;
};

static bool note_sharing(const json_t *machine, void *context, GR_UNUSED gr_error *err)
{
    struct sharing *sharing = context;
    if (gr_is_deleting(machine) || !gr_has_finalizer(machine, NPN_FINALIZER))
        return true;
    if (gr_streq(gr_get_str(machine, "spec", "instanceId"), sharing->instance_id))
        sharing->is_shared = true;
    return true;
}

/* A copy of a machine, in any namespace, has the same instance and so the same network. The last to go deletes it. */
static bool is_network_shared(struct gr_pass *pass, bool *is_shared, gr_error *err)
{
    struct sharing sharing = {.instance_id = gr_get_str(pass->object, "spec", "instanceId")};
    struct gr_list machines = {
        .of = {.api_version = gr_api_version_of(pass->object), .kind = "OCIMachine"},
        .visit = note_sharing,
        .context = &sharing,
    };
    if (!gr_kube_visit(pass->kube, &machines, err))
        return false;
    *is_shared = sharing.is_shared;
    return true;
}

static bool delete_network(struct gr_pass *pass, const json_t *cluster, gr_error *err)
{
    /* It goes with its cluster, or it was never made. */
    struct gr_ref network;
    if (!cluster || gr_is_deleting(cluster) || !gr_npn_locate(pass->object, &network, err))
        return true;

    bool is_shared;
    if (!is_network_shared(pass, &is_shared, err))
        return false;
    if (is_shared)
        return true;

    /* With no kubeconfig there is no workload cluster any more. */
    struct gr_kube workload;
    if (!gr_capi_reach(pass->kube, cluster, &workload, err))
        return err->kind == GR_NOT_FOUND;
    if (!gr_kube_delete(&workload, network, NULL, err))
        return err->kind == GR_NOT_FOUND || err->kind == GR_NO_KIND;
    return true;
}

static bool finalize(struct gr_pass *pass, const json_t *cluster, gr_error *err)
{
    if (!gr_has_finalizer(pass->object, NPN_FINALIZER))
        return true;
    if (gr_has_finalizer(pass->object, PROVIDER_FINALIZER))
        return gr_pass_wait(pass, 0, "waiting for the instance to be terminated");
    if (gr_fence_holds_back(pass, NPN_FENCE))
        return true;
    if (!delete_network(pass, cluster, err))
        return report(pass, "NativePodNetworkFailed", RETRY_DELETE, err);
    return gr_kube_remove_finalizer(pass->kube, &pass->object, NPN_FINALIZER, err);
}

static bool check_infrastructure_kind(const json_t *cluster, gr_error *err)
{
    if (gr_capi_has_infrastructure(cluster, "OCICluster") || gr_capi_has_infrastructure(cluster, "OCIManagedCluster"))
        return true;

    const json_t *reference = gr_get(cluster, "spec", "infrastructureRef");
    return gr_fail(err, GR_INVALID,
                   "the infrastructureRef of Cluster %s is of kind \"%s\" in \"%s\", not OCICluster or "
                   "OCIManagedCluster in " GR_CAPI_INFRASTRUCTURE,
                   gr_name_of(cluster), gr_kind_of(reference),
                   gr_or(gr_get_str(reference, "apiGroup"), gr_api_version_of(reference)));
}

static bool follow_infrastructure(struct gr_pass *pass, const json_t *cluster, gr_error *err)
{
    if (!check_infrastructure_kind(cluster, err))
        return report(pass, "InvalidNativePodNetwork", 0, err);

    struct gr_ref ref;
    if (!gr_capi_resolve(pass->kube, cluster, gr_get(cluster, "spec", "infrastructureRef"), &ref, err))
        return false;
    const json_t *infrastructure = gr_kube_get(pass->kube, ref, err);
    if (!infrastructure)
        return false;

    bool enabled;
    if (!gr_npn_is_enabled(infrastructure, &enabled, err))
        return report(pass, "InvalidNativePodNetwork", 0, err);
    if (!enabled)
        return gr_pass_wait(pass, 0, "the cluster does not use VCN-native pod networking");
    if (!gr_get_bool(pass->object, "status", "ready") || !*gr_get_text(pass->object, "spec", "instanceId"))
        return gr_pass_wait(pass, 0, "waiting for the instance to run");
    return ensure_network(pass, cluster, err);
}

bool gr_npn_reconcile(struct gr_pass *pass, gr_error *err)
{
    if (!gr_pass_manage_finalizers(pass, err))
        return false;

    const json_t *cluster;
    if (!gr_capi_find_cluster(pass->kube, pass->object, &cluster, err))
        return false;
    if (gr_capi_is_paused(cluster, pass->object))
        return gr_pass_wait(pass, 0, "paused");
    if (gr_is_moving_away(pass->object))
        return gr_pass_let_move(pass, err);
    if (gr_is_deleting(pass->object))
        return finalize(pass, cluster, err);

    const json_t *owner;
    if (!gr_capi_find_owner(pass->kube, pass->object, "Machine", &owner, err))
        return false;
    if (!owner || !cluster)
        return gr_pass_wait(pass, 0, "waiting for its %s", owner ? "Cluster" : "owner Machine");
    return follow_infrastructure(pass, cluster, err);
}

/* The hand-over: telling the bootstrap provider that etcd exists, and where. Until then, every new Machine
 * starts an empty etcd cluster of its own. EKS Anywhere's fork of Cluster API does this itself. */
#include "etcd.h"

#define MANAGED_ETCD_INITIALIZED "ManagedEtcdInitialized"

static void set_initialized(json_t *cluster, const void *status)
{
    bool done = gr_streq(status, "True");
    struct gr_condition condition = {
        .type = MANAGED_ETCD_INITIALIZED,
        .status = status,
        .reason = done ? "Initialized" : "WaitingForEtcdadmInit",
        .severity = "Info",
    };
    gr_capi_set(cluster, condition);
    if (!gr_ends_with(gr_api_version_of(cluster), "/v1beta1"))
        gr_capi_set_standard(cluster, condition);
}

bool gr_etcd_tell_cluster(struct etcd *etcd, bool initialized, gr_error *err)
{
    if (!etcd->options->hands_over || !etcd->cluster)
        return true;
    if (gr_capi_is(etcd->cluster, MANAGED_ETCD_INITIALIZED, "True") == initialized)
        return true;

    struct gr_edit edit = {
        .apply = set_initialized,
        .argument = initialized ? "True" : "False",
        .subresource = "status",
    };
    return gr_kube_edit(etcd->kube, &etcd->cluster, edit, err);
}

bool gr_etcd_is_handed_over(const struct etcd *etcd)
{
    if (!gr_get_bool(etcd->draft, "status", "initialized"))
        return false;
    /* A v1beta2 Cluster has two lists of conditions. */
    return gr_capi_is(etcd->cluster, MANAGED_ETCD_INITIALIZED, "True") ||
           gr_condition_is(gr_get(etcd->cluster, "status", "conditions"), MANAGED_ETCD_INITIALIZED, "True");
}

/* Also between two complete states, or a replacement might be sent to the member that it replaces. */
bool gr_etcd_publish_members(struct etcd *etcd, gr_error *err)
{
    json_auto_t *urls = gr_etcd_endpoints_new(etcd);
    gr_autofree char *first = gr_url_host_new(json_string_value(json_array_get(urls, 0)));
    if (!first || !gr_get_bool(etcd->draft, "status", "creationComplete"))
        return true;
    return gr_etcd_publish(etcd, first, gr_etcd_join_endpoints(etcd), err);
}

/* The host at which a new member can join, or NULL if there is none yet. */
static const char *get_join_address(const struct etcd *etcd)
{
    const struct member *seed = gr_etcd_get_oldest(etcd, HEALTHY, DELETING);
    if (!seed && !gr_etcd_holds_data(etcd)) /* the first member, still starting */
        seed = gr_etcd_get_oldest(etcd, 0, DELETING);
    if (!seed)
        return NULL;
    return gr_etcd_get_address(seed->machine);
}

/* No member was ever made, or the first was deleted before any other came. The next must start etcd. */
static bool take_back(struct etcd *etcd, gr_error *err)
{
    if (!gr_etcd_tell_cluster(etcd, false, err))
        return false;
    if (gr_get_bool(etcd->draft, "status", "initialized")) {
        gr_put(etcd->draft, json_false(), "status", "initialized");
        gr_remove(etcd->draft, "status", "initMachineAddress");
    }
    return true;
}

bool gr_etcd_hand_over(struct etcd *etcd, gr_error *err)
{
    if (!etcd->options->hands_over)
        return true;
    bool was_complete = gr_get_bool(etcd->draft, "status", "creationComplete");
    if (!etcd->member_count && !was_complete)
        return take_back(etcd, err);

    const char *address = get_join_address(etcd);
    bool initialized = gr_get_bool(etcd->draft, "status", "initialized");
    if (address && !was_complete && !gr_etcd_publish(etcd, address, NULL, err))
        return false;
    if (!initialized && !gr_etcd_publish_members(etcd, err))
        return false;

    /* On every pass: were the Cluster to lose its condition, the next member would start empty. */
    if (!address && !initialized && !gr_etcd_holds_data(etcd))
        return true;
    if (!gr_etcd_tell_cluster(etcd, true, err))
        return false;

    if (address && !initialized) {
        gr_put(etcd->draft, json_true(), "status", "initialized");
        gr_set_text(etcd->draft, gr_kube_format(etcd->kube, "%s-etcd-init", etcd->cluster_name), "status",
                    "initMachineAddress");
    }
    return true;
}

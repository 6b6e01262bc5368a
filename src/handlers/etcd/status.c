/* The EtcdadmCluster's status and conditions. */
#include <grapnel/capi/save.h>

#include "etcd.h"

#define SUMMARIZED UP_TO_DATE, CERTIFICATES, MACHINES_READY, RESIZED, INITIALIZED, NO_RETIRED, ENDPOINTS

static void describe_machines(struct etcd *etcd)
{
    json_auto_t *owned = json_array();
    each_member(member, etcd)
        if (has_traits(member, OWNED, 0))
            json_array_append_new(owned, gr_share_new(member->machine));
    gr_capi_aggregate(etcd->draft, owned, (struct gr_aggregate){.type = MACHINES_READY, .name_source = true});

    /* This condition first appears when a member is retired. */
    size_t retired = gr_etcd_count(etcd, 0, OWNED);
    bool says_retired = gr_capi_is(etcd->draft, NO_RETIRED, "False");
    if (retired && !says_retired)
        gr_capi_mark_false(etcd->draft, NO_RETIRED, "EtcdClusterHasOutdatedMachines", "Info",
                           "%zu etcd members have outdated spec", retired);
    if (!retired && says_retired)
        gr_capi_mark_true(etcd->draft, NO_RETIRED);
}

static void describe_start(struct etcd *etcd)
{
    if (gr_get_bool(etcd->draft, "status", "initialized"))
        gr_capi_mark_true(etcd->draft, INITIALIZED);
    else
        gr_capi_mark_false(etcd->draft, INITIALIZED, "WaitingForEtcdadmInit", "Info", "%s", "");

    if (!etcd->member_count || !gr_get_condition(gr_capi_get_conditions(etcd->draft), ENDPOINTS))
        gr_capi_mark_false(etcd->draft, ENDPOINTS, "WaitingForEtcdadmEndpointsToPassHealthcheck", "Info", "%s", "");
}

/* Clients get new endpoints only from a complete cluster, and never a list from the middle of a change. */
static void describe_complete(struct etcd *etcd)
{
    gr_capi_mark_true(etcd->draft, RESIZED);
    gr_capi_mark_true(etcd->draft, ENDPOINTS);
    gr_put(etcd->draft, json_true(), "status", "creationComplete");
    gr_set_text(etcd->draft, gr_etcd_join_endpoints(etcd), "status", "endpoints");
}

static void describe_resizing(struct etcd *etcd, size_t healthy)
{
    if (healthy < etcd->replicas)
        gr_capi_mark_false(etcd->draft, RESIZED, "ScalingUp", "Warning",
                           "Scaling up etcd cluster to %zu replicas (actual %zu)", etcd->replicas, healthy);
    if (healthy > etcd->replicas)
        gr_capi_mark_false(etcd->draft, RESIZED, "ScalingDown", "Warning",
                           "Scaling down etcd cluster to %zu replicas (actual %zu)", etcd->replicas, healthy);
}

/* With enough healthy members and one more on its way out, `ready` stays as it was. */
static void update_ready(struct etcd *etcd, size_t healthy, bool is_complete)
{
    const json_t *up_to_date = gr_get_condition(gr_capi_get_conditions(etcd->draft), UP_TO_DATE);
    bool is_rolling = gr_streq(gr_get_str(up_to_date, "reason"), ROLLING);
    if (healthy != etcd->replicas || is_rolling || gr_etcd_count(etcd, OWNED | DEAD, DELETING))
        gr_put(etcd->draft, json_false(), "status", "ready");
    else if (is_complete)
        gr_put(etcd->draft, json_true(), "status", "ready");
}

bool gr_etcd_update_status(struct etcd *etcd, gr_error *err)
{
    describe_machines(etcd);
    describe_start(etcd);

    size_t healthy = gr_etcd_count(etcd, OWNED | HEALTHY, DELETING);
    const char *selector = gr_kube_format(etcd->kube, GR_CLUSTER_NAME_LABEL "=%s," ETCD_LABEL "=%s",
                                          etcd->cluster_name, gr_name_of(etcd->as_read));
    gr_put(etcd->draft, json_integer((json_int_t)healthy), "status", "replicas");
    gr_set_text(etcd->draft, selector, "status", "selector");

    bool is_complete = healthy == etcd->replicas && healthy == gr_etcd_count(etcd, OWNED, DELETING);
    if (is_complete)
        describe_complete(etcd);
    else
        describe_resizing(etcd, healthy);
    update_ready(etcd, healthy, is_complete);
    return gr_etcd_publish_members(etcd, err);
}

bool gr_etcd_save(struct etcd *etcd, gr_error *err)
{
    gr_put(etcd->draft, gr_share_new(gr_get(etcd->as_read, "metadata", "generation")), "status", "observedGeneration");
    gr_capi_summarize(etcd->draft, GR_STRINGS(SUMMARIZED), false);
    const json_t *saved = etcd->as_read;
    bool ok = gr_capi_save(etcd->kube, &saved, &etcd->draft, GR_STRINGS("Ready", UNBLOCKED, SUMMARIZED), err);
    if (saved != etcd->as_read)
        etcd->pass->object = saved;
    return ok;
}

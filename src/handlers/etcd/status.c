/* The EtcdadmCluster's status and conditions. */
#include <grapnel/capi/save.h>

#include "etcd.h"

#define SUMMARIZED UP_TO_DATE, CERTIFICATES, MACHINES_READY, RESIZED, INITIALIZED, NO_RETIRED, ENDPOINTS

static void describe_machines(struct etcd *e)
{
    json_auto_t *owned = json_array();
    each_member(m, e)
        if (is(m, OWNED, 0))
            json_array_append_new(owned, gr_share_new(m->machine));
    gr_capi_aggregate(e->draft, owned, (struct gr_aggregate){MACHINES_READY, .name_source = true});

    size_t retired = gr_etcd_count(e, 0, OWNED);
    if (retired && !gr_capi_is(e->draft, NO_RETIRED, "False"))
        gr_capi_mark_false(e->draft, NO_RETIRED, "EtcdClusterHasOutdatedMachines", "Info",
                           "%zu etcd members have outdated spec", retired);
    if (!retired && gr_capi_is(e->draft, NO_RETIRED, "False"))
        gr_capi_mark_true(e->draft, NO_RETIRED);
    if (gr_get_bool(e->draft, "status", "initialized"))
        gr_capi_mark_true(e->draft, INITIALIZED);
    else
        gr_capi_mark_false(e->draft, INITIALIZED, "WaitingForEtcdadmInit", "Info", "%s", "");
    if (!e->member_count || !gr_get_condition(gr_capi_get_conditions(e->draft), ENDPOINTS))
        gr_capi_mark_false(e->draft, ENDPOINTS, "WaitingForEtcdadmEndpointsToPassHealthcheck", "Info", "%s", "");
}

bool gr_etcd_update_status(struct etcd *e, gr_error *err)
{
    size_t healthy = gr_etcd_count(e, OWNED | HEALTHY, DELETING);
    bool complete = healthy == e->replicas && healthy == gr_etcd_count(e, OWNED, DELETING);
    describe_machines(e);
    gr_put(e->draft, json_integer((json_int_t)healthy), "status", "replicas");
    const char *selector = gr_kube_format(e->kube, GR_CLUSTER_NAME_LABEL "=%s," ETCD_LABEL "=%s", e->cluster_name,
                                          gr_name_of(e->as_read));
    gr_set_text(e->draft, selector, "status", "selector");
    if (complete) {
        gr_capi_mark_true(e->draft, RESIZED);
        gr_capi_mark_true(e->draft, ENDPOINTS);
        gr_put(e->draft, json_true(), "status", "creationComplete");
        gr_set_text(e->draft, gr_etcd_join_endpoints(e), "status", "endpoints");
    } else if (healthy != e->replicas) {
        bool up = healthy < e->replicas;
        gr_capi_mark_false(e->draft, RESIZED, up ? "ScalingUp" : "ScalingDown", "Warning",
                           "Scaling %s etcd cluster to %zu replicas (actual %zu)", up ? "up" : "down",
                           e->replicas, healthy);
    }
    const json_t *up_to_date = gr_get_condition(gr_capi_get_conditions(e->draft), UP_TO_DATE);
    if (healthy != e->replicas || gr_streq(gr_get_str(up_to_date, "reason"), ROLLING) ||
        gr_etcd_count(e, OWNED | DEAD, DELETING))
        gr_put(e->draft, json_false(), "status", "ready");
    else if (complete)
        gr_put(e->draft, json_true(), "status", "ready");
    return gr_etcd_publish_members(e, err);
}

bool gr_etcd_save(struct etcd *e, gr_error *err)
{
    gr_put(e->draft, gr_share_new(gr_get(e->as_read, "metadata", "generation")), "status", "observedGeneration");
    gr_capi_summarize(e->draft, GR_STRINGS(SUMMARIZED), false);
    const json_t *saved = e->as_read;
    bool ok = gr_capi_save(e->kube, &saved, &e->draft, GR_STRINGS("Ready", UNBLOCKED, SUMMARIZED), err);
    if (saved != e->as_read)
        e->pass->object = saved;
    return ok;
}

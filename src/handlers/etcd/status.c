/* Status and conditions, and the first member's hand-over. */
#include <grapnel/capi/save.h>

#include "etcd.h"

#define MANAGED_ETCD_INITIALIZED "ManagedEtcdInitialized"
#define SUMMARIZED UP_TO_DATE, CERTIFICATES, MACHINES_READY, RESIZED, INITIALIZED, NO_RETIRED, ENDPOINTS

static void set_initialized(json_t *cluster, const void *status)
{
    bool done = gr_streq(status, "True");
    struct gr_condition condition = {
        MANAGED_ETCD_INITIALIZED, status, done ? "Initialized" : "WaitingForEtcdadmInit", NULL, "Info"};
    gr_capi_set(cluster, condition);
    if (!gr_ends_with(gr_api_version_of(cluster), "/v1beta1"))
        gr_capi_set_standard(cluster, condition);
}

bool gr_etcd_tell_cluster(struct etcd *e, bool initialized, gr_error *err)
{
    if (!e->options->hands_over || !e->cluster ||
        gr_capi_is(e->cluster, MANAGED_ETCD_INITIALIZED, "True") == initialized)
        return true;
    return gr_kube_edit(e->kube, &e->cluster,
                        (struct gr_edit){set_initialized, initialized ? "True" : "False", "status"}, err);
}

bool gr_etcd_hand_over(struct etcd *e, gr_error *err)
{
    if (!e->options->hands_over)
        return true;
    const struct member *first = gr_etcd_get_oldest(e, 0, DELETING);
    const char *address = first ? gr_etcd_get_address(first->machine) : NULL;
    bool initialized = gr_get_bool(e->draft, "status", "initialized");
    /* On every pass: were the Cluster to lose its condition, the next member would start empty. */
    if (initialized && (e->member_count || gr_get_bool(e->draft, "status", "creationComplete")))
        return gr_etcd_tell_cluster(e, true, err);
    if (!initialized && !address)
        return true;
    /* Either the first member is there, or it was deleted before any other came. */
    if ((address && !gr_etcd_publish(e, address, NULL, err)) || !gr_etcd_tell_cluster(e, address != NULL, err))
        return false;
    gr_put(e->draft, json_boolean(address), "status", "initialized");
    gr_put_text(e->draft, address ? gr_keep_format(e->kube, "%s-etcd-init", e->cluster_name) : NULL, "status",
                "initMachineAddress");
    return true;
}

static void describe_machines(struct etcd *e)
{
    json_auto_t *owned = json_array();
    each_member(m, e)
        if (is(m, OWNED, 0))
            json_array_append_new(owned, gr_share(m->machine));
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

static bool publish_endpoints(struct etcd *e, bool complete, gr_error *err)
{
    json_auto_t *urls = gr_etcd_endpoints_new(e);
    gr_auto_buf joined = {0};
    gr_each(url, urls)
        gr_buf_printf(&joined, "%s%s", gr_index(url) ? "," : "", json_string_value(url));
    if (complete)
        gr_put_text(e->draft, joined.data, "status", "endpoints");
    /* Also in between, or a replacement might be sent to the member that it replaces. */
    gr_autofree char *first = gr_url_host_new(json_string_value(json_array_get(urls, 0)));
    return !first || !gr_get_bool(e->draft, "status", "creationComplete") ||
           gr_etcd_publish(e, first, joined.data, err);
}

bool gr_etcd_update_status(struct etcd *e, gr_error *err)
{
    size_t healthy = gr_etcd_count(e, OWNED | HEALTHY, DELETING);
    bool complete = healthy == e->replicas && healthy == gr_etcd_count(e, OWNED, DELETING);
    describe_machines(e);
    gr_put(e->draft, json_integer((json_int_t)healthy), "status", "replicas");
    const char *selector = gr_keep_format(e->kube, GR_CLUSTER_NAME_LABEL "=%s," ETCD_LABEL "=%s", e->cluster_name,
                                          gr_name_of(e->as_read));
    gr_put_text(e->draft, selector, "status", "selector");
    if (complete) {
        gr_capi_mark_true(e->draft, RESIZED);
        gr_capi_mark_true(e->draft, ENDPOINTS);
        gr_put(e->draft, json_true(), "status", "creationComplete");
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
    return publish_endpoints(e, complete, err);
}

bool gr_etcd_save(struct etcd *e, gr_error *err)
{
    gr_put(e->draft, gr_share(gr_get(e->as_read, "metadata", "generation")), "status", "observedGeneration");
    gr_capi_summarize(e->draft, GR_STRINGS(SUMMARIZED), false);
    const json_t *saved = e->as_read;
    bool ok = gr_capi_save(e->kube, &saved, &e->draft, GR_STRINGS("Ready", UNBLOCKED, SUMMARIZED), err);
    if (saved != e->as_read)
        e->pass->object = saved;
    return ok;
}

/* Finds a trigger's Cluster, and connects to its API server. */
#include <grapnel/capi/cluster.h>

#include "workload.h"

bool gr_find_cluster_of(struct gr_pass *pass, const json_t **cluster, gr_error *err)
{
    *cluster = NULL;
    if (gr_streq(pass->key.group, GR_CAPI_GROUP) && gr_streq(pass->key.resource, "clusters")) {
        *cluster = pass->object;
        return true;
    }
    if (!*pass->key.namespace || gr_capi_find_cluster(pass->kube, pass->object, cluster, err))
        return true;
    return err->kind == GR_NO_KIND; /* most clusters have no Cluster API */
}

static bool connect_to_workload(struct clusters *clusters, gr_error *err)
{
    struct gr_pass *pass = clusters->pass;

    /* With no cluster to ask, the given objects stand for both. */
    if (gr_cluster_is_offline(pass->kube->cluster)) {
        clusters->workload = *pass->kube;
        clusters->workload.name = gr_or(gr_get_label(pass->object, GR_CLUSTER_NAME_LABEL), pass->key.name);
        return true;
    }

    if (!gr_find_cluster_of(pass, &clusters->cluster, err))
        return false;
    if (!clusters->cluster)
        return gr_fail(err, GR_NOT_FOUND, "its label " GR_CLUSTER_NAME_LABEL " names no Cluster that exists");
    return gr_capi_reach(pass->kube, clusters->cluster, &clusters->workload, err);
}

struct gr_kube *gr_get_client(struct clusters *clusters, bool in_workload, gr_error *err)
{
    if (!in_workload)
        return clusters->pass->kube;

    if (!clusters->has_tried && connect_to_workload(clusters, &clusters->failure))
        clusters->failure.kind = GR_OK;
    clusters->has_tried = true;
    if (clusters->failure.kind == GR_OK)
        return &clusters->workload;

    *err = clusters->failure;
    return NULL;
}

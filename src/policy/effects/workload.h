/* The cluster that a child is in: grapnel's own, or the workload cluster of the trigger's Cluster API Cluster. */
#pragma once

#include <grapnel/engine/pass.h>

#define FENCE_ANNOTATION "grapnel/creating-until" /* on the trigger; see engine/fence.h */

/* Set pass, and zero the rest. It connects at most once. */
struct clusters {
    struct gr_pass *pass;
    struct gr_kube workload;
    const json_t *cluster; /* the Cluster, once it is found */
    gr_error failure;
    bool has_tried;
};

/* GR_NOT_FOUND: the Cluster or its kubeconfig does not exist. */
struct gr_kube *gr_get_client(struct clusters *clusters, bool in_workload, gr_error *err);

/* The trigger itself if it is a Cluster, or else the one that its label names. NULL if there is none. */
bool gr_find_cluster_of(struct gr_pass *pass, const json_t **cluster, gr_error *err);

/* A cluster that is only a set of objects, for trying rules without one. Use it in dry runs. It copies the objects
 * that it is given. Of several with one name, the last counts. One thread at a time may use it. */
#pragma once

#include <grapnel/kube/cluster.h>
#include <grapnel/kube/object.h>
#include <grapnel/schema/kinds.h>

/* schemas is borrowed, and must not change. It may be NULL, as may the array of objects. */
struct gr_cluster *gr_cluster_offline_new(const struct gr_schemas *schemas, const json_t *objects);
const struct gr_schemas *gr_offline_get_schemas(const struct gr_cluster *cluster);

/* What the cluster's schemas say of a kind in one version. */
struct gr_served_kind {
    bool is_described; /* if not, the rest is zeroed */
    bool has_status;   /* as a subresource */
    struct gr_kind kind;
};
struct gr_served_kind gr_served_kind_of(const struct gr_cluster *cluster, const json_t *object);

void gr_offline_add(struct gr_cluster *cluster, const json_t *object);

/* How many objects have been added, and a way back to an earlier such number. */
size_t gr_offline_count(const struct gr_cluster *cluster);
void gr_offline_truncate(struct gr_cluster *cluster, size_t count);

/* A read finds every Namespace. This tells whether it was given, and so has its real labels. */
bool gr_offline_has_namespace(const struct gr_cluster *cluster, const char *name);

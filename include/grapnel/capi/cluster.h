/* Cluster API's conventions, in both v1beta1 and v1beta2. Objects are lent by the
 * session. A `find` succeeds with NULL where there is nothing to find (yet). */
#pragma once

#include <grapnel/kube/client.h>

#define GR_CAPI_GROUP "cluster.x-k8s.io"
#define GR_CAPI GR_CAPI_GROUP "/*"
#define GR_CAPI_INFRASTRUCTURE "infrastructure.cluster.x-k8s.io"
#define GR_CLUSTER_NAME_LABEL "cluster.x-k8s.io/cluster-name"

/* The Machine or Cluster (kind) among an object's owners. */
bool gr_capi_find_owner(struct gr_kube *kube, const json_t *object, const char *kind, const json_t **out,
                        gr_error *err);

/* The Cluster that an object's label names. */
bool gr_capi_find_cluster(struct gr_kube *kube, const json_t *object, const json_t **out, gr_error *err);

/* Turns a reference inside holder into one that can be read. A v1beta2 reference has
 * only a group: its version is the best that the CRD's contract label lists, or
 * without the label, the best that is served. */
bool gr_capi_resolve(struct gr_kube *kube, const json_t *holder, const json_t *reference, struct gr_ref *out,
                     gr_error *err);

/* A reference to object, in the form that that version of Cluster API has. */
json_t *gr_capi_reference_new(const char *capi_version, const json_t *object);

/* The highest of versions joined by "_": GA above beta above alpha, then by number. */
struct gr_name gr_capi_best_version(const char *versions);

/* The Cluster that owns an object, or else that its label names; NULL if neither. */
const char *gr_capi_get_cluster_name(const json_t *object);

/* Whether a reference, in the form of either version, is to that kind. Any group can have a kind of the same name. */
bool gr_capi_refers_to(const json_t *reference, const char *group, const char *kind);

/* Whether a Cluster's or Machine's infrastructureRef is to that kind in GR_CAPI_INFRASTRUCTURE. */
bool gr_capi_has_infrastructure(const json_t *object, const char *kind);

/* The name in that reference, or NULL unless it is to that kind. */
const char *gr_capi_get_infrastructure_name(const json_t *object, const char *kind);

bool gr_capi_is_infrastructure_ready(const json_t *cluster_or_machine);

/* For a hook's status_condition on Clusters, whose status changes often for other reasons. */
#define GR_CAPI_BECAME_READY \
    "object.?status.?infrastructureReady != oldObject.?status.?infrastructureReady || " \
    "object.?status.?initialization != oldObject.?status.?initialization"

/* What follows the last / of a provider ID such as kk:///a/b, or NULL if it is malformed. */
const char *gr_capi_get_instance_id(const char *provider_id);

/* cluster may be NULL. */
bool gr_capi_is_paused(const json_t *cluster, const json_t *object);

/* A client for a Cluster's own API server, in the same session, from the kubeconfig in
 * the Secret NAME-kubeconfig. Clients are kept across passes, and replaced when the
 * Secret changes. GR_NOT_FOUND: the Secret is absent. */
bool gr_capi_connect(struct gr_kube *kube, const json_t *cluster, const char *name, struct gr_kube *workload,
                     gr_error *err);

/* The same by the Cluster's name, or failing that by its infrastructure's, which some providers use. */
bool gr_capi_reach(struct gr_kube *kube, const json_t *cluster, struct gr_kube *workload, gr_error *err);

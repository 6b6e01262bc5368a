/* What the API server does to a new object on the way to storage, after the mutations and before the validations. */
#include <grapnel/json/quantity.h>

#include "defaults.h"
#include "service.h"

static bool is_positive(const json_t *quantity)
{
    gr_quantity amount;
    return gr_quantity_parse(json_string_value(quantity), &amount) && amount > 0;
}

static const char *get_qos_class(const json_t *spec)
{
    /* The resources of the Pod as a whole, where it has some, stand in for its containers'. */
    bool has_own = !gr_is_blank(gr_get(spec, "resources"));
    json_auto_t *holders = has_own ? json_pack("[O]", spec) : gr_containers_new(spec);

    bool asks_for_some = false;
    bool is_guaranteed = true;
    gr_each(holder, holders) {
        gr_each_text(resource, "cpu", "memory") {
            const json_t *request = gr_get(holder, "resources", "requests", *resource);
            const json_t *limit = gr_get(holder, "resources", "limits", *resource);
            if (is_positive(request) || is_positive(limit))
                asks_for_some = true;
            if (!is_positive(limit) || (request && !gr_quantity_equal(request, limit)))
                is_guaranteed = false;
        }
    }
    if (!asks_for_some)
        return "BestEffort";
    return is_guaranteed ? "Guaranteed" : "Burstable";
}

static void prepare_pod(json_t *pod)
{
    gr_set_text(pod, "Pending", "status", "phase");
    gr_set_text(pod, get_qos_class(gr_get(pod, "spec")), "status", "qosClass");
}

static void prepare_namespace(json_t *namespace)
{
    gr_list_add_once(gr_edit_list(namespace, "spec", "finalizers"), "kubernetes");
}

static void prepare_daemon_set(json_t *set)
{
    if (gr_streq(gr_get_annotation(set, TEMPLATE_GENERATION_ANNOTATION), "0"))
        gr_set_text(set, "1", "metadata", "annotations", TEMPLATE_GENERATION_ANNOTATION);
}

static bool is_claim_or_snapshot(const json_t *source)
{
    const char *group = gr_get_text(source, "apiGroup");
    if (gr_streq(gr_kind_of(source), "VolumeSnapshot"))
        return gr_streq(group, "snapshot.storage.k8s.io");
    return gr_streq(gr_kind_of(source), "PersistentVolumeClaim") && !*group;
}

/* The two fields mirror each other, but only the newer one can bring in a source of any kind. */
static void prepare_claim(json_t *claim)
{
    json_t *spec = gr_edit(claim, "spec");
    if (!gr_get(spec, "dataSourceRef") && !is_claim_or_snapshot(gr_get(spec, "dataSource")))
        gr_remove(spec, "dataSource");
    gr_fill(spec, gr_json_copy(gr_get(spec, "dataSource")), "dataSourceRef");
    if (!gr_get(spec, "dataSourceRef", "namespace"))
        gr_fill(spec, gr_json_copy(gr_get(spec, "dataSourceRef")), "dataSource");
}

static void prepare_service_account(json_t *account)
{
    gr_each(secret, gr_get(account, "secrets"))
        gr_each_field(field, secret)
            if (!gr_streq(field.key, "name"))
                gr_remove(secret, field.key);
}

/* The kinds that count their generations, as all custom ones do, and those that need more. */
static const struct creation {
    const char *group;
    const char *kind;
    bool has_generation;
    bool keeps_status;
    void (*prepare)(json_t *object);
} creations[] = {
    {"", "Namespace", .prepare = prepare_namespace},
    {"", "Node", .keeps_status = true},
    {"", "PersistentVolumeClaim", .prepare = prepare_claim},
    {"", "Pod", .has_generation = true, .prepare = prepare_pod},
    {"", "PodTemplate", .has_generation = true},
    {"", "ReplicationController", .has_generation = true},
    {"", "Service", .prepare = gr_prepare_new_service},
    {"", "ServiceAccount", .prepare = prepare_service_account},
    {GR_CRD_GROUP, GR_CRD_KIND, .has_generation = true},
    {"apps", "DaemonSet", .has_generation = true, .prepare = prepare_daemon_set},
    {"apps", "Deployment", .has_generation = true},
    {"apps", "ReplicaSet", .has_generation = true},
    {"apps", "StatefulSet", .has_generation = true},
    {"batch", "CronJob", .has_generation = true},
    {"batch", "Job", .has_generation = true},
    {"discovery.k8s.io", "EndpointSlice", .has_generation = true},
    {"flowcontrol.apiserver.k8s.io", "FlowSchema", .has_generation = true},
    {"flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration", .has_generation = true},
    {"networking.k8s.io", "Ingress", .has_generation = true},
    {"networking.k8s.io", "IngressClass", .has_generation = true},
    {"networking.k8s.io", "NetworkPolicy", .has_generation = true},
    {"policy", "PodDisruptionBudget", .has_generation = true},
    {"resource.k8s.io", "DeviceClass", .has_generation = true},
    {"scheduling.k8s.io", "PriorityClass", .has_generation = true},
};

static struct creation creation_of(const struct gr_served_kind *served)
{
    gr_each_of(row, creations, GR_COUNT(creations))
        if (gr_is_built_in(served, row->group, row->kind))
            return *row;
    return (struct creation){.has_generation = served->is_described && !served->kind.is_built_in};
}

/* Whatever the manifest says, a request is in the name of whoever makes it. */
static void name_requester(json_t *request, const json_t *user)
{
    gr_each_text(key, "username", "uid", "groups", "extra") {
        const json_t *value = gr_get(user, *key);
        gr_put(request, gr_is_blank(value) ? NULL : gr_json_copy(value), "spec", *key);
    }
}

static void drop_repeated_owners(json_t *object)
{
    const json_t *owners = gr_get(object, "metadata", "ownerReferences");
    if (json_array_size(owners) < 2)
        return;

    json_auto_t *first_by_uid = gr_list_index_new(owners, "uid");
    json_t *kept = json_array();
    gr_each(owner, owners) {
        const json_t *first = gr_get(first_by_uid, gr_get_str(owner, "uid"));
        if (owner == first || !gr_json_equal(owner, first))
            json_array_append(kept, owner);
    }
    gr_put(object, kept, "metadata", "ownerReferences");
}

void gr_prepare_creation(const struct gr_served_kind *served, json_t *object, const json_t *user)
{
    struct creation creation = creation_of(served);
    if (served->has_status && !creation.keeps_status)
        gr_reset_status(served, object);

    drop_repeated_owners(object);
    if (creation.has_generation)
        gr_put(object, json_integer(1), "metadata", "generation");
    if (creation.prepare)
        creation.prepare(object);
    if (gr_is_built_in(served, "certificates.k8s.io", "CertificateSigningRequest"))
        name_requester(object, user);
}

void gr_forget_server_metadata(json_t *object)
{
    gr_each_text(key, "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink")
        gr_remove(object, "metadata", *key);
}

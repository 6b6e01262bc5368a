/* What the API server does to an object on the way to storage, after the mutations and before the validations. */
#include <grapnel/base/clock.h>
#include <grapnel/json/quantity.h>

#include "defaults.h"

enum {
    FIRST_NODE_PORT = 30000,
    MAX_NAME_PREFIX = 58
};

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

/* The two fields mirror each other. */
static void prepare_claim(json_t *claim)
{
    json_t *spec = gr_edit(claim, "spec");
    gr_fill(spec, gr_json_copy(gr_get(spec, "dataSource")), "dataSourceRef");
    if (!gr_get(spec, "dataSourceRef", "namespace"))
        gr_fill(spec, gr_json_copy(gr_get(spec, "dataSourceRef")), "dataSource");
}

static void prepare_service(json_t *service)
{
    json_t *spec = gr_edit(service, "spec");
    if (has_type(spec, "ExternalName"))
        return;

    const char *address = gr_get_str(spec, "clusterIP");
    if (address)
        gr_fill(spec, json_pack("[s]", address), "clusterIPs");
    bool has_any_family = gr_streq(address, "None") && !gr_get(spec, "selector");
    gr_fill(spec, gr_string_new(has_any_family ? "RequireDualStack" : "SingleStack"), "ipFamilyPolicy");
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
    {"", "Service", .prepare = prepare_service},
    {GR_CRD_GROUP, GR_CRD_KIND, .has_generation = true},
    {"apps", "DaemonSet", .has_generation = true, .prepare = prepare_daemon_set},
    {"apps", "Deployment", .has_generation = true},
    {"apps", "ReplicaSet", .has_generation = true},
    {"apps", "StatefulSet", .has_generation = true},
    {"batch", "CronJob", .has_generation = true},
    {"batch", "Job", .has_generation = true},
    {"discovery.k8s.io", "EndpointSlice", .has_generation = true},
    {"networking.k8s.io", "Ingress", .has_generation = true},
    {"networking.k8s.io", "IngressClass", .has_generation = true},
    {"networking.k8s.io", "NetworkPolicy", .has_generation = true},
    {"policy", "PodDisruptionBudget", .has_generation = true},
    {"scheduling.k8s.io", "PriorityClass", .has_generation = true},
};

static struct creation creation_of(const struct gr_served_kind *served)
{
    gr_each_of(row, creations, GR_COUNT(creations))
        if (gr_is_built_in(served, row->group, row->kind))
            return *row;
    return (struct creation){.has_generation = served->is_described && !served->kind.is_built_in};
}

static void prepare_creation(const struct gr_served_kind *served, json_t *object)
{
    struct creation creation = creation_of(served);
    if (served->has_status && !creation.keeps_status)
        gr_reset_status(served, object);

    if (creation.has_generation)
        gr_put(object, json_integer(1), "metadata", "generation");
    if (creation.prepare)
        creation.prepare(object);
}

static void prepare_update(const struct gr_served_kind *served, json_t *object, const json_t *old_object)
{
    if (served->has_status)
        gr_put(object, gr_json_copy(gr_get(old_object, "status")), "status");
    gr_each_text(key, "uid", "creationTimestamp", "deletionTimestamp")
        gr_fill(object, gr_share_new(gr_get(old_object, "metadata", *key)), "metadata", *key);

    int64_t generation = gr_get_int(old_object, "metadata", "generation");
    if (generation <= 0 || generation == INT64_MAX)
        return;
    if (!gr_json_equal(gr_get(object, "spec"), gr_get(old_object, "spec")))
        generation++;
    gr_fill(object, json_integer(generation), "metadata", "generation");
}

void gr_prepare_for_storage(const struct gr_served_kind *served, json_t *object, const json_t *old_object)
{
    if (gr_is_set(old_object))
        prepare_update(served, object, old_object);
    else
        prepare_creation(served, object);
}

void gr_forget_server_metadata(json_t *object)
{
    gr_each_text(key, "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink")
        gr_remove(object, "metadata", *key);
}

void gr_add_placeholder_name(json_t *object)
{
    const char *prefix = gr_get_text(object, "metadata", "generateName");
    gr_put_default(object, gr_string_format_new("%.*s" RANDOM_SUFFIX, MAX_NAME_PREFIX, prefix), "metadata", "name");
}

static void allocate_for_service(json_t *spec)
{
    if (has_type(spec, "ExternalName"))
        return;

    gr_fill(spec, gr_string_new("192.0.2.1"), "clusterIP");
    gr_fill(spec, json_pack("[O]", gr_get(spec, "clusterIP")), "clusterIPs");
    gr_fill(spec, json_pack("[s]", "IPv4"), "ipFamilies");
    if (!has_type(spec, "NodePort") && !gr_get_bool(spec, "allocateLoadBalancerNodePorts"))
        return;
    gr_each(port, gr_get(spec, "ports"))
        gr_fill(port, json_integer(FIRST_NODE_PORT + (json_int_t)gr_index(port)), "nodePort");
}

static void select_pods_of_job(json_t *job)
{
    if (gr_get_bool(job, "spec", "manualSelector"))
        return;

    json_auto_t *labels = json_pack("{s:s, s:s, s:s, s:s}",
                                    "batch.kubernetes.io/controller-uid", gr_uid_of(job),
                                    "batch.kubernetes.io/job-name", gr_name_of(job),
                                    "controller-uid", gr_uid_of(job),
                                    "job-name", gr_name_of(job));

    /* A Job with no labels of its own shares its template's. */
    if (gr_json_equal(gr_get(job, "metadata", "labels"), gr_get(job, "spec", "template", "metadata", "labels")))
        gr_fill_fields(job, labels, "metadata", "labels");
    gr_fill_fields(job, labels, "spec", "template", "metadata", "labels");
    gr_fill(job, gr_string_new(gr_uid_of(job)), "spec", "selector", "matchLabels",
            "batch.kubernetes.io/controller-uid");
}

static json_t *edit_own_copy(json_t *object, const char *key)
{
    gr_put(object, gr_json_copy(gr_get(object, key)), key);
    return gr_edit(object, key);
}

json_t *gr_with_placeholders_new(const struct gr_served_kind *served, const json_t *object, int64_t now_ms)
{
    json_t *copy = json_copy((json_t *)object);
    if (gr_get(edit_own_copy(copy, "metadata"), "generateName"))
        gr_add_placeholder_name(copy);
    gr_put(copy, gr_string_format_new("uid-of-%s", gr_name_of(copy)), "metadata", "uid");
    gr_set_text(copy, gr_format_time(now_ms / GR_SECOND).text, "metadata", "creationTimestamp");

    if (gr_is_built_in(served, "", "Service"))
        allocate_for_service(edit_own_copy(copy, "spec"));
    if (gr_is_built_in(served, "batch", "Job") && edit_own_copy(copy, "spec"))
        select_pods_of_job(copy);
    return copy;
}

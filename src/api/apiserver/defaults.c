/* The defaults that depend on other fields, with a function for each kind that has some. */
#include <grapnel/kube/secret.h>

#include "defaults.h"
#include "service.h"

#include <ctype.h>

enum {
    DEFAULT_BACKOFF_LIMIT = 6,
    SESSION_AFFINITY_S = 3 * 60 * 60,
    SCALING_PERIOD_S = 15
};

static void default_template(json_t *workload)
{
    gr_default_pod_spec(gr_edit(workload, "spec", "template", "spec"));
}

static void default_pod_template(json_t *template)
{
    gr_default_pod_spec(gr_edit(template, "template", "spec"));
}

static void default_deployment(json_t *deployment)
{
    default_template(deployment);
    json_t *strategy = gr_edit(deployment, "spec", "strategy");
    if (!has_type(strategy, "RollingUpdate"))
        return;
    gr_fill(strategy, gr_string_new("25%"), "rollingUpdate", "maxUnavailable");
    gr_fill(strategy, gr_string_new("25%"), "rollingUpdate", "maxSurge");
}

static void default_daemon_set(json_t *set)
{
    default_template(set);
    gr_fill(set, gr_string_new("0"), "metadata", "annotations", TEMPLATE_GENERATION_ANNOTATION);

    json_t *strategy = gr_edit(set, "spec", "updateStrategy");
    if (!has_type(strategy, "RollingUpdate"))
        return;
    gr_fill(strategy, json_integer(1), "rollingUpdate", "maxUnavailable");
    gr_fill(strategy, json_integer(0), "rollingUpdate", "maxSurge");
}

static void default_stateful_set(json_t *set)
{
    default_template(set);

    /* A strategy that names its type gets a partition only if it also has a rollingUpdate. */
    json_t *strategy = gr_edit(set, "spec", "updateStrategy");
    if (!gr_get(strategy, "type")) {
        gr_set_text(strategy, "RollingUpdate", "type");
        gr_fill(strategy, json_object(), "rollingUpdate");
    }
    if (has_type(strategy, "RollingUpdate"))
        gr_fill(gr_edit(strategy, "rollingUpdate"), json_integer(0), "partition");
}

static void take_template_labels(json_t *workload)
{
    gr_fill(workload, gr_json_copy(gr_get(workload, "spec", "template", "metadata", "labels")), "metadata", "labels");
}

static void default_replication_controller(json_t *controller)
{
    default_template(controller);
    take_template_labels(controller);
    json_t *spec = gr_edit(controller, "spec");
    gr_fill(spec, gr_json_copy(gr_get(spec, "template", "metadata", "labels")), "selector");
}

static void default_job(json_t *job)
{
    default_template(job);
    take_template_labels(job);

    json_t *spec = gr_edit(job, "spec");
    if (!gr_get(spec, "parallelism"))
        gr_fill(spec, json_integer(1), "completions");
    gr_fill(spec, json_integer(1), "parallelism");
    gr_fill(spec, json_integer(gr_get(spec, "backoffLimitPerIndex") ? INT32_MAX : DEFAULT_BACKOFF_LIMIT),
            "backoffLimit");
    gr_fill(spec, gr_string_new("NonIndexed"), "completionMode");
    gr_fill(spec, json_false(), "suspend");
    gr_fill(spec, json_false(), "manualSelector");

    const json_t *failure_policy = gr_get(spec, "podFailurePolicy");
    gr_fill(spec, gr_string_new(failure_policy ? "Failed" : "TerminatingOrFailed"), "podReplacementPolicy");
}

static void default_cron_job(json_t *cron_job)
{
    default_template(gr_edit(cron_job, "spec", "jobTemplate"));
}

static void default_service_port(json_t *port)
{
    const json_t *target = gr_get(port, "targetPort");
    if (gr_is_blank(target) || (json_is_integer(target) && json_integer_value(target) == 0))
        gr_put(port, gr_share_new(gr_get(port, "port")), "targetPort");
}

static void default_service(json_t *service)
{
    json_t *spec = gr_edit(service, "spec");
    gr_each(port, gr_get(spec, "ports"))
        default_service_port(port);

    if (gr_streq(gr_get_str(spec, "sessionAffinity"), "ClientIP"))
        gr_fill(spec, json_integer(SESSION_AFFINITY_S), "sessionAffinityConfig", "clientIP", "timeoutSeconds");
    else
        gr_remove(spec, "sessionAffinityConfig");

    if (gr_service_is_external(spec))
        gr_fill(spec, gr_string_new("Cluster"), "externalTrafficPolicy");
    if (!has_type(spec, "ExternalName"))
        gr_fill(spec, gr_string_new("Cluster"), "internalTrafficPolicy");
    if (has_type(spec, "LoadBalancer"))
        gr_fill(spec, json_true(), "allocateLoadBalancerNodePorts");
}

static void default_secret(json_t *secret)
{
    gr_each_field(entry, gr_get(secret, "stringData"))
        gr_secret_set_string(secret, entry.key, entry.value);
    gr_remove(secret, "stringData");
}

static void default_namespace(json_t *namespace)
{
    if (*gr_name_of(namespace))
        gr_set_text(namespace, gr_name_of(namespace), "metadata", "labels", GR_NAMESPACE_NAME_LABEL);
}

static void default_node(json_t *node)
{
    gr_fill(node, gr_json_copy(gr_get(node, "status", "capacity")), "status", "allocatable");

    /* The older field is the first item of the newer. */
    json_t *spec = gr_edit(node, "spec");
    const json_t *first = json_array_get(gr_get(spec, "podCIDRs"), 0);
    gr_fill(spec, gr_share_new(first), "podCIDR");
    if (!gr_json_equal(gr_get(spec, "podCIDR"), first))
        gr_put(spec, json_pack("[O]", gr_get(spec, "podCIDR")), "podCIDRs");
}

static void default_volume(json_t *volume)
{
    gr_fill(volume, gr_string_new("Retain"), "spec", "persistentVolumeReclaimPolicy");
    gr_fill(volume, gr_string_new("Filesystem"), "spec", "volumeMode");
}

static void default_limit_range(json_t *range)
{
    gr_each(limit, gr_get(range, "spec", "limits")) {
        if (!has_type(limit, "Container"))
            continue;
        gr_fill_fields(limit, gr_get(limit, "max"), "default");
        gr_fill_fields(limit, gr_get(limit, "default"), "defaultRequest");
        gr_fill_fields(limit, gr_get(limit, "min"), "defaultRequest");
    }
}

static void default_network_policy(json_t *policy)
{
    json_t *spec = gr_edit(policy, "spec");
    if (gr_get(spec, "policyTypes"))
        return;

    gr_list_add_once(gr_edit_list(spec, "policyTypes"), "Ingress");
    if (gr_get(spec, "egress"))
        gr_list_add_once(gr_edit_list(spec, "policyTypes"), "Egress");
}

static void default_binding(json_t *binding)
{
    gr_each(subject, gr_get(binding, "subjects"))
        if (gr_is_one_of(gr_kind_of(subject), "User", "Group"))
            gr_fill(subject, gr_string_new(GR_RBAC_GROUP), "apiGroup");
}

static json_t *scaling_policy_new(const char *type, int value)
{
    return json_pack("{s:s, s:i, s:i}", "type", type, "value", value, "periodSeconds", SCALING_PERIOD_S);
}

static void default_autoscaler(json_t *autoscaler)
{
    json_t *behavior = gr_edit(autoscaler, "spec", "behavior");
    json_t *up = json_pack("[o, o]", scaling_policy_new("Pods", 4), scaling_policy_new("Percent", 100));
    gr_fill(behavior, up, "scaleUp", "policies");
    gr_fill(behavior, json_integer(0), "scaleUp", "stabilizationWindowSeconds");
    gr_fill(behavior, json_pack("[o]", scaling_policy_new("Percent", 100)), "scaleDown", "policies");
    gr_each_text(direction, "scaleUp", "scaleDown")
        gr_fill(behavior, gr_string_new("Max"), *direction, "selectPolicy");
}

static void default_crd(json_t *crd)
{
    json_t *names = gr_edit(crd, "spec", "names");
    struct gr_name singular;
    gr_print(singular.text, sizeof singular.text, "%s", gr_kind_of(names));
    for (char *letter = singular.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    gr_fill(names, gr_string_new(singular.text), "singular");
    gr_fill(names, gr_string_format_new("%sList", gr_kind_of(names)), "listKind");
    gr_put_default(crd, gr_string_new("None"), "spec", "conversion", "strategy");

    gr_each(version, gr_get(crd, "spec", "versions"))
        if (gr_get_bool(version, "storage"))
            gr_fill(crd, json_pack("[s]", gr_get_text(version, "name")), "status", "storedVersions");
}

static const struct {
    const char *group;
    const char *kind;
    void (*set_defaults)(json_t *object);
} kinds[] = {
    {"", "LimitRange", default_limit_range},
    {"", "Namespace", default_namespace},
    {"", "Node", default_node},
    {"", "PersistentVolume", default_volume},
    {"", "Pod", gr_default_pod},
    {"", "PodTemplate", default_pod_template},
    {"", "ReplicationController", default_replication_controller},
    {"", "Secret", default_secret},
    {"", "Service", default_service},
    {GR_CRD_GROUP, GR_CRD_KIND, default_crd},
    {"apps", "DaemonSet", default_daemon_set},
    {"apps", "Deployment", default_deployment},
    {"apps", "ReplicaSet", default_template},
    {"apps", "StatefulSet", default_stateful_set},
    {"autoscaling", "HorizontalPodAutoscaler", default_autoscaler},
    {"batch", "CronJob", default_cron_job},
    {"batch", "Job", default_job},
    {"networking.k8s.io", "NetworkPolicy", default_network_policy},
    {GR_RBAC_GROUP, "ClusterRoleBinding", default_binding},
    {GR_RBAC_GROUP, "RoleBinding", default_binding},
};

/* This default is fixed, but default_stateful_set has to see whether it was needed. */
bool gr_default_is_dependent(struct gr_type object, const char *property)
{
    return gr_streq(property, "type") && gr_streq(gr_type_get_own_name(object), "StatefulSetUpdateStrategy");
}

void gr_set_dependent_defaults(const struct gr_served_kind *served, json_t *object)
{
    gr_each_of(row, kinds, GR_COUNT(kinds))
        if (gr_is_built_in(served, row->group, row->kind))
            row->set_defaults(object);
}

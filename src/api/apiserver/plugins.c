/* The mutating admission plugins that are on by default. An object that one of them needs, and that the offline
 * cluster lacks, is taken to change nothing. */
#include <grapnel/api/server_additions.h>

#include "defaults.h"
#include "tolerations.h"

#define TOKEN_VOLUME_PREFIX "kube-api-access-"
#define TOKEN_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define NOT_READY_TAINT "node.kubernetes.io/not-ready"
#define UNREACHABLE_TAINT "node.kubernetes.io/unreachable"
#define CLAIM_FINALIZER "kubernetes.io/pvc-protection"
#define VOLUME_FINALIZER "kubernetes.io/pv-protection"
#define ATTRIBUTES_FINALIZER "kubernetes.io/vac-protection"

enum {
    TOKEN_LIFE_S = 3607,
    TOKEN_MODE = 0644,
    TOLERATION_S = 300,
    CLUSTER_CRITICAL_PRIORITY = 2000000000,
    NODE_CRITICAL_PRIORITY = 2000001000
};

/* These two give NULL for what is not there. The namespace is the object's. */
static const json_t *get_named(struct gr_kube *kube, const json_t *object, const char *api_version, const char *kind,
                               const char *name)
{
    struct gr_ref ref = {.api_version = api_version, .kind = kind, .namespace = gr_namespace_of(object), .name = name};
    gr_error ignored;
    if (gr_is_empty(name))
        return NULL;
    return gr_kube_get(kube, ref, &ignored);
}

static const json_t *get_all(struct gr_kube *kube, const json_t *object, const char *api_version, const char *kind)
{
    struct gr_ref ref = {.api_version = api_version, .kind = kind, .namespace = gr_namespace_of(object)};
    gr_error ignored;
    return gr_kube_list(kube, ref, NULL, &ignored);
}

/* Fills in a container's limits or requests, and adds to the list of what was set. */
static void limit_container(json_t *container, const char *role, const char *field, const json_t *defaults,
                            struct gr_buf *changes)
{
    json_auto_t *missing = json_array();
    gr_each_field(resource, defaults)
        if (!gr_get(container, "resources", field, resource.key))
            gr_list_add_once(missing, resource.key);
    if (json_array_size(missing) == 0)
        return;
    gr_fill_fields(container, defaults, "resources", field);

    gr_list_sort(missing, gr_compare_strings);
    gr_buf_separate(changes, "; ");
    gr_each(name, missing)
        gr_buf_printf(changes, "%s%s", gr_index(name) ? ", " : "", json_string_value(name));
    gr_buf_printf(changes, " %s for %s %s", gr_streq(field, "limits") ? "limit" : "request", role,
                  gr_get_text(container, "name"));
}

static void apply_limit_range(json_t *pod, const json_t *range)
{
    json_auto_t *limits = json_object();
    json_auto_t *requests = json_object();
    gr_each(item, gr_get(range, "spec", "limits")) {
        if (!gr_streq(gr_get_str(item, "type"), "Container"))
            continue;
        gr_set_fields(limits, gr_get(item, "default"));
        gr_set_fields(requests, gr_get(item, "defaultRequest"));
    }

    gr_auto_buf changes = {0};
    gr_each_text(list, "containers", "initContainers") {
        const char *role = gr_streq(*list, "containers") ? "container" : "init container";
        gr_each(container, gr_get(pod, "spec", *list)) {
            limit_container(container, role, "requests", requests, &changes);
            limit_container(container, role, "limits", limits, &changes);
        }
    }
    if (changes.len)
        gr_put(pod, gr_string_format_new("LimitRanger plugin set: %s", changes.data), "metadata", "annotations",
               "kubernetes.io/limit-ranger");
}

static void run_limit_ranger(struct gr_kube *kube, json_t *pod)
{
    gr_each(range, get_all(kube, pod, "v1", "LimitRange"))
        apply_limit_range(pod, range);
}

static json_t *token_volume_new(const char *name)
{
    json_t *token = json_pack("{s:{s:i, s:s}}", "serviceAccountToken", "expirationSeconds", TOKEN_LIFE_S,
                              "path", "token");
    json_t *authority = json_pack("{s:{s:s, s:[{s:s, s:s}]}}", "configMap", "name", "kube-root-ca.crt",
                                  "items", "key", "ca.crt", "path", "ca.crt");
    json_t *namespace = json_pack("{s:{s:[{s:s, s:{s:s, s:s}}]}}", "downwardAPI", "items", "path", "namespace",
                                  "fieldRef", "apiVersion", "v1", "fieldPath", "metadata.namespace");
    return json_pack("{s:s, s:{s:[o, o, o], s:i}}", "name", name,
                     "projected", "sources", token, authority, namespace, "defaultMode", TOKEN_MODE);
}

static const char *get_token_volume_name(const json_t *spec)
{
    gr_each(volume, gr_get(spec, "volumes"))
        if (gr_starts_with(gr_get_str(volume, "name"), TOKEN_VOLUME_PREFIX))
            return gr_get_str(volume, "name");
    return NULL;
}

static void mount_token(json_t *spec)
{
    const char *existing = get_token_volume_name(spec);
    const char *name = gr_or(existing, TOKEN_VOLUME_PREFIX RANDOM_SUFFIX);

    bool has_mounted = false;
    json_auto_t *containers = gr_containers_new(spec);
    gr_each(container, containers) {
        if (gr_get_item(gr_get(container, "volumeMounts"), "mountPath", TOKEN_FOLDER))
            continue;
        json_t *mount = json_pack("{s:s, s:b, s:s}", "name", name, "readOnly", true, "mountPath", TOKEN_FOLDER);
        json_array_append_new(gr_edit_list(container, "volumeMounts"), mount);
        has_mounted = true;
    }
    if (has_mounted && !existing)
        json_array_append_new(gr_edit_list(spec, "volumes"), token_volume_new(name));
}

static void run_service_account(struct gr_kube *kube, json_t *pod)
{
    bool is_mirror = gr_get_annotation(pod, "kubernetes.io/config.mirror") != NULL;
    if (is_mirror)
        return;

    json_t *spec = gr_edit(pod, "spec");
    gr_each_text(key, "serviceAccountName", "serviceAccount")
        gr_fill(spec, gr_string_new("default"), *key);
    const json_t *account = get_named(kube, pod, "v1", "ServiceAccount", gr_get_str(spec, "serviceAccountName"));

    const json_t *wants_token = gr_get(spec, "automountServiceAccountToken");
    if (!wants_token)
        wants_token = gr_get(account, "automountServiceAccountToken");
    if (!json_is_false(wants_token))
        mount_token(spec);
    gr_fill(spec, gr_json_copy(gr_get(account, "imagePullSecrets")), "imagePullSecrets");
}

/* Of several defaults, the lowest counts. */
static const json_t *get_default_priority_class(struct gr_kube *kube, const json_t *pod)
{
    const json_t *lowest = NULL;
    gr_each(class, get_all(kube, pod, "scheduling.k8s.io/v1", "PriorityClass")) {
        if (!gr_get_bool(class, "globalDefault"))
            continue;
        if (!lowest || gr_get_int(class, "value") < gr_get_int(lowest, "value"))
            lowest = class;
    }
    return lowest;
}

static void run_priority(struct gr_kube *kube, json_t *pod)
{
    json_t *spec = gr_edit(pod, "spec");
    const char *name = gr_get_str(spec, "priorityClassName");
    const json_t *class;
    if (name)
        class = get_named(kube, pod, "scheduling.k8s.io/v1", "PriorityClass", name);
    else
        class = get_default_priority_class(kube, pod);

    int64_t priority = gr_get_int(class, "value");
    if (gr_streq(name, "system-cluster-critical"))
        priority = CLUSTER_CRITICAL_PRIORITY;
    else if (gr_streq(name, "system-node-critical"))
        priority = NODE_CRITICAL_PRIORITY;

    gr_fill(spec, gr_text_or_absent_new(gr_name_of(class)), "priorityClassName");
    gr_fill(spec, json_integer(priority), "priority");
    gr_fill(spec, gr_string_new(gr_or(gr_get_str(class, "preemptionPolicy"), "PreemptLowerPriority")),
            "preemptionPolicy");
}

static json_t *default_toleration_new(const char *taint)
{
    return json_pack("{s:s, s:s, s:s, s:i}", "key", taint, "operator", "Exists", "effect", "NoExecute",
                     "tolerationSeconds", TOLERATION_S);
}

static bool mentions_taint(const json_t *tolerations, const char *taint)
{
    gr_each(toleration, tolerations)
        if (gr_is_one_of(gr_get_text(toleration, "key"), "", taint) &&
            gr_is_one_of(gr_get_text(toleration, "effect"), "", "NoExecute"))
            return true;
    return false;
}

static void tolerate_by_default(json_t *pod, const char *taint)
{
    if (!mentions_taint(gr_get(pod, "spec", "tolerations"), taint))
        json_array_append_new(gr_edit_list(pod, "spec", "tolerations"), default_toleration_new(taint));
}

static void run_default_tolerations(GR_UNUSED struct gr_kube *kube, json_t *pod)
{
    gr_each_text(taint, NOT_READY_TAINT, UNREACHABLE_TAINT)
        tolerate_by_default(pod, *taint);
}

static void run_runtime_class(struct gr_kube *kube, json_t *pod)
{
    json_t *spec = gr_edit(pod, "spec");
    const json_t *class = get_named(kube, pod, "node.k8s.io/v1", "RuntimeClass", gr_get_str(spec, "runtimeClassName"));
    gr_fill(spec, gr_json_copy(gr_get(class, "overhead", "podFixed")), "overhead");
    gr_fill_fields(spec, gr_get(class, "scheduling", "nodeSelector"), "nodeSelector");
    if (gr_get(class, "scheduling"))
        gr_merge_tolerations(spec, gr_get(class, "scheduling", "tolerations"));
}

static json_t *not_ready_taint_new(void)
{
    return json_pack("{s:s, s:s}", "key", NOT_READY_TAINT, "effect", "NoSchedule");
}

static void run_node_taint(GR_UNUSED struct gr_kube *kube, json_t *node)
{
    gr_each(taint, gr_get(node, "spec", "taints"))
        if (gr_streq(gr_get_str(taint, "key"), NOT_READY_TAINT) && gr_streq(gr_get_str(taint, "effect"), "NoSchedule"))
            return;
    json_array_append_new(gr_edit_list(node, "spec", "taints"), not_ready_taint_new());
}

static bool is_marked(const json_t *class, const char *const marks[])
{
    for (; *marks; marks++)
        if (gr_streq(gr_get_annotation(class, *marks), "true"))
            return true;
    return false;
}

/* A class with no time of creation has yet to be created, in the order in which it is listed. */
static bool supersedes(const json_t *class, const json_t *listed_before)
{
    const char *time = gr_get_str(class, "metadata", "creationTimestamp");
    const char *other_time = gr_get_str(listed_before, "metadata", "creationTimestamp");
    if (!time || !other_time)
        return !time;
    if (gr_streq(time, other_time))
        return strcmp(gr_name_of(class), gr_name_of(listed_before)) < 0;
    return strcmp(time, other_time) > 0; /* the server writes every time in UTC */
}

/* Of several defaults the newest counts. */
static json_t *default_class_name_new(const json_t *classes, const char *const marks[])
{
    const json_t *newest = NULL;
    gr_each(class, classes)
        if (is_marked(class, marks) && (!newest || supersedes(class, newest)))
            newest = class;
    return gr_text_or_absent_new(gr_name_of(newest));
}

static void run_default_storage_class(struct gr_kube *kube, json_t *claim)
{
    if (gr_get_annotation(claim, "volume.beta.kubernetes.io/storage-class"))
        return;
    const json_t *classes = get_all(kube, claim, "storage.k8s.io/v1", "StorageClass");
    const char *const *marks =
        GR_STRINGS("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class");
    gr_fill(claim, default_class_name_new(classes, marks), "spec", "storageClassName");
}

static void run_default_ingress_class(struct gr_kube *kube, json_t *ingress)
{
    if (gr_get_annotation(ingress, "kubernetes.io/ingress.class"))
        return;
    const json_t *classes = get_all(kube, ingress, "networking.k8s.io/v1", "IngressClass");
    const char *const *marks = GR_STRINGS("ingressclass.kubernetes.io/is-default-class");
    gr_fill(ingress, default_class_name_new(classes, marks), "spec", "ingressClassName");
}

static void protect_claim(GR_UNUSED struct gr_kube *kube, json_t *claim)
{
    gr_add_finalizer(claim, CLAIM_FINALIZER);
}

static void protect_volume(GR_UNUSED struct gr_kube *kube, json_t *volume)
{
    gr_add_finalizer(volume, VOLUME_FINALIZER);
}

static void protect_attributes(GR_UNUSED struct gr_kube *kube, json_t *class)
{
    gr_add_finalizer(class, ATTRIBUTES_FINALIZER);
}

/* In the order in which the API server runs them. */
static const struct {
    const char *group;
    const char *kind;
    void (*run)(struct gr_kube *kube, json_t *object);
} plugins[] = {
    {"", "Pod", run_limit_ranger},
    {"", "Pod", run_service_account},
    {"", "Node", run_node_taint},
    {"", "Pod", run_priority},
    {"", "Pod", run_default_tolerations},
    {"", "PersistentVolumeClaim", run_default_storage_class},
    {"", "PersistentVolumeClaim", protect_claim},
    {"", "PersistentVolume", protect_volume},
    {"storage.k8s.io", "VolumeAttributesClass", protect_attributes},
    {"", "Pod", run_runtime_class},
    {"networking.k8s.io", "Ingress", run_default_ingress_class},
};

void gr_run_plugins(struct gr_kube *kube, const struct gr_served_kind *served, json_t *object)
{
    gr_each_of(plugin, plugins, GR_COUNT(plugins))
        if (gr_is_built_in(served, plugin->group, plugin->kind))
            plugin->run(kube, object);
}

void gr_run_plugins_on_update(const struct gr_served_kind *served, json_t *object, const json_t *old_object)
{
    if (!gr_is_built_in(served, "", "Pod"))
        return;

    gr_each_text(key, "priority", "preemptionPolicy")
        gr_fill(object, gr_share_new(gr_get(old_object, "spec", *key)), "spec", *key);
    gr_each_text(taint, NOT_READY_TAINT, UNREACHABLE_TAINT)
        if (mentions_taint(gr_get(old_object, "spec", "tolerations"), *taint))
            tolerate_by_default(object, *taint);
}

void gr_note_missing_classes(struct gr_kube *kube, const struct gr_served_kind *served, const json_t *object,
                             json_t *notes)
{
    if (!gr_is_built_in(served, "", "Pod"))
        return;

    const char *priority = gr_get_str(object, "spec", "priorityClassName");
    bool is_built_in = gr_is_one_of(priority, "system-cluster-critical", "system-node-critical");
    if (priority && !is_built_in && !get_named(kube, object, "scheduling.k8s.io/v1", "PriorityClass", priority))
        gr_add_note(notes, "the PriorityClass %s is taken to have the value 0; add it to the resources", priority);

    const char *runtime = gr_get_str(object, "spec", "runtimeClassName");
    if (runtime && !get_named(kube, object, "node.k8s.io/v1", "RuntimeClass", runtime))
        gr_add_note(notes, "the RuntimeClass %s is taken to add nothing; add it to the resources", runtime);
}

bool gr_plugins_may_act_again(const struct gr_served_kind *served, const json_t *before, const json_t *after)
{
    /* Those for a Pod go by its spec. */
    if (gr_is_built_in(served, "", "Pod"))
        return !gr_json_equal(gr_get(before, "spec"), gr_get(after, "spec"));
    return true;
}

bool gr_is_server_addition(const json_t *item)
{
    if (gr_streq(gr_get_str(item, "name"), TOKEN_VOLUME_PREFIX RANDOM_SUFFIX))
        return true;
    if (gr_is_one_of(json_string_value(item), CLAIM_FINALIZER, VOLUME_FINALIZER, ATTRIBUTES_FINALIZER))
        return true;

    json_auto_t *others = json_pack("[o, o, o]", default_toleration_new(NOT_READY_TAINT),
                                    default_toleration_new(UNREACHABLE_TAINT), not_ready_taint_new());
    return gr_list_holds(others, item);
}

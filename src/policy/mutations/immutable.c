/* Keeps mutations away from the fields of a stored object that cannot change. */
#include <grapnel/json/text.h>

#include "immutable.h"

enum {
    MAX_DEPTH = 16 /* a Pod's spec has fewer levels, and each level compares all that is below it */
};

static bool is_marked_immutable(const json_t *stored)
{
    return gr_get_bool(stored, "immutable");
}

static bool is_not_indexed(const json_t *job)
{
    return !gr_streq(gr_get_str(job, "spec", "completionMode"), "Indexed");
}

/* What those two tests read. */
static void project_tests(struct gr_projection *stored)
{
    gr_project_all(stored, "immutable");
    gr_project_all(stored, "spec", "completionMode");
}

const struct immutable_field gr_immutable_fields[] = {
    {"", "configmaps", "ConfigMap", GR_STRINGS("binaryData"), is_marked_immutable},
    {"", "configmaps", "ConfigMap", GR_STRINGS("data"), is_marked_immutable},
    {"", "persistentvolumeclaims", "PersistentVolumeClaim", GR_STRINGS("spec", "accessModes"), NULL},
    {"", "persistentvolumeclaims", "PersistentVolumeClaim", GR_STRINGS("spec", "dataSource"), NULL},
    {"", "persistentvolumeclaims", "PersistentVolumeClaim", GR_STRINGS("spec", "dataSourceRef"), NULL},
    {"", "persistentvolumeclaims", "PersistentVolumeClaim", GR_STRINGS("spec", "selector"), NULL},
    {"", "persistentvolumeclaims", "PersistentVolumeClaim", GR_STRINGS("spec", "storageClassName"), NULL},
    {"", "persistentvolumeclaims", "PersistentVolumeClaim", GR_STRINGS("spec", "volumeMode"), NULL},
    {"", "persistentvolumes", "PersistentVolume", GR_STRINGS("spec", "volumeMode"), NULL},
    {"", "pods", "Pod", GR_STRINGS("spec"), NULL},
    {"", "secrets", "Secret", GR_STRINGS("data"), is_marked_immutable},
    {"", "secrets", "Secret", GR_STRINGS("stringData"), is_marked_immutable},
    {"", "secrets", "Secret", GR_STRINGS("type"), NULL},
    {"apps", "daemonsets", "DaemonSet", GR_STRINGS("spec", "selector"), NULL},
    {"apps", "deployments", "Deployment", GR_STRINGS("spec", "selector"), NULL},
    {"apps", "replicasets", "ReplicaSet", GR_STRINGS("spec", "selector"), NULL},
    {"apps", "statefulsets", "StatefulSet", GR_STRINGS("spec", "podManagementPolicy"), NULL},
    {"apps", "statefulsets", "StatefulSet", GR_STRINGS("spec", "selector"), NULL},
    {"apps", "statefulsets", "StatefulSet", GR_STRINGS("spec", "serviceName"), NULL},
    {"apps", "statefulsets", "StatefulSet", GR_STRINGS("spec", "volumeClaimTemplates"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "backoffLimitPerIndex"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "completionMode"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "completions"), is_not_indexed},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "managedBy"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "podFailurePolicy"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "selector"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "successPolicy"), NULL},
    {"batch", "jobs", "Job", GR_STRINGS("spec", "template"), NULL},
    {GR_RBAC_GROUP, "clusterrolebindings", "ClusterRoleBinding", GR_STRINGS("roleRef"), NULL},
    {GR_RBAC_GROUP, "rolebindings", "RoleBinding", GR_STRINGS("roleRef"), NULL},
    {"storage.k8s.io", "storageclasses", "StorageClass", GR_STRINGS("parameters"), NULL},
    {"storage.k8s.io", "storageclasses", "StorageClass", GR_STRINGS("provisioner"), NULL},
    {"storage.k8s.io", "storageclasses", "StorageClass", GR_STRINGS("reclaimPolicy"), NULL},
    {"storage.k8s.io", "storageclasses", "StorageClass", GR_STRINGS("volumeBindingMode"), NULL},
    {0},
};

/* One value in its three states. Any of them may be absent. */
struct versions {
    const json_t *stored;    /* before the update */
    const json_t *submitted; /* as the client sent it */
    const json_t *mutated;   /* after the mutations */
};

static json_t *restored_new(struct versions value, int depth);

/* The item of list that stands for one of submitted's: by name, or else by position. */
static const json_t *get_counterpart(const json_t *list, const json_t *by_name, const json_t *submitted, size_t index)
{
    const char *name = gr_get_str(json_array_get(submitted, index), "name");
    if (name)
        return gr_get(by_name, name);
    if (json_array_size(list) != json_array_size(submitted))
        return NULL;
    return json_array_get(list, index);
}

static const char *serialize(const json_t *item, struct gr_buf *text)
{
    gr_buf_truncate(text, 0);
    gr_json_write(text, item);
    return gr_buf_text(text);
}

/* Only the update adds or removes items. The lists are indexed, since a tenant chooses their length. */
static json_t *restored_list_new(struct versions list, int depth)
{
    json_auto_t *mutated_by_name = gr_list_index_new(list.mutated, "name");
    json_auto_t *stored_by_name = gr_list_index_new(list.stored, "name");
    json_auto_t *stored_texts = json_object();
    gr_auto_buf text = {0};
    gr_each(stored, list.stored)
        gr_put(stored_texts, json_true(), serialize(stored, &text));

    json_t *result = json_array();
    gr_each(submitted, list.submitted) {
        struct versions item = {
            .stored = get_counterpart(list.stored, stored_by_name, list.submitted, gr_index(submitted)),
            .submitted = submitted,
            .mutated = get_counterpart(list.mutated, mutated_by_name, list.submitted, gr_index(submitted)),
        };
        if (gr_get(stored_texts, serialize(submitted, &text))) /* unchanged, though it may have moved */
            item.stored = submitted;
        if (!item.mutated)
            item.mutated = submitted;
        json_array_append_new(result, restored_new(item, depth + 1));
    }
    return result;
}

static json_t *restored_map_new(struct versions map, int depth)
{
    json_auto_t *all_keys = json_copy((json_t *)map.submitted);
    json_object_update(all_keys, (json_t *)map.mutated);

    json_t *result = json_object();
    gr_each_field(key, all_keys) {
        struct versions value = {
            .stored = gr_get_same(map.stored, &key),
            .submitted = gr_get_same(map.submitted, &key),
            .mutated = gr_get_same(map.mutated, &key),
        };
        gr_put_same(result, &key, restored_new(value, depth + 1));
    }
    return result;
}

/* What the update left alone stays as it was submitted. What it changed, such as an image, keeps its mutations. */
static json_t *restored_new(struct versions value, int depth)
{
    if (depth == MAX_DEPTH || gr_json_equal(value.submitted, value.stored))
        return gr_json_copy(value.submitted);

    if (json_is_array(value.stored) && !value.submitted)
        return NULL;
    if (json_is_array(value.stored) && json_is_array(value.submitted))
        return restored_list_new(value, depth);
    if (json_is_object(value.stored) && json_is_object(value.submitted) && json_is_object(value.mutated))
        return restored_map_new(value, depth);
    return gr_json_copy(value.mutated);
}

static bool applies_to(const struct immutable_field *field, const struct gr_review *review)
{
    const struct gr_target *target = &review->target;
    if (!gr_streq(target->resource, field->resource) || !gr_streq(target->group, field->group))
        return false;
    if (!gr_is_one_of(target->subresource, "", "ephemeralcontainers", "resize"))
        return false;
    return !field->is_immutable_in || field->is_immutable_in(review->old_object);
}

bool gr_updates_immutable_kind(const struct gr_review *review)
{
    if (review->target.operations != GR_UPDATE)
        return false;

    for (const struct immutable_field *field = gr_immutable_fields; field->resource; field++)
        if (applies_to(field, review))
            return true;
    return false;
}

void gr_restore_immutable_fields(struct gr_review *review)
{
    if (review->target.operations != GR_UPDATE)
        return;

    for (const struct immutable_field *field = gr_immutable_fields; field->resource; field++) {
        if (!applies_to(field, review))
            continue;

        struct gr_path path = gr_path_of(field->path);
        struct versions value = {
            .stored = gr_get_at(review->old_object, path),
            .submitted = gr_get_at(gr_get(review->request, "object"), path),
            .mutated = gr_get_at(review->object, path),
        };
        if (gr_json_equal(value.mutated, value.submitted))
            continue;

        /* Applying the original manifest again needs the mutations to bring back what is stored. */
        if (gr_json_equal(value.mutated, value.stored))
            continue;

        gr_put_at(review->object, restored_new(value, 0), path);
    }
}

static bool may_update(const struct gr_match *match, const struct immutable_field *field)
{
    gr_each_of(rule, match->rules, match->rule_count)
        if ((rule->operations & GR_UPDATE) && gr_rule_could_concern(rule, field->group, field->resource))
            return true;
    return false;
}

void gr_project_immutable_fields(const struct policy *policy, struct gr_projection *request)
{
    for (const struct immutable_field *field = gr_immutable_fields; field->resource; field++) {
        if (!may_update(policy->match, field) || !gr_mutations_may_write(&policy->mutations, field->path[0]))
            continue;

        gr_project_whole(gr_project_at(gr_project(request, "object"), field->path));
        gr_project_whole(gr_project_at(gr_project(request, "oldObject"), field->path));
        if (field->is_immutable_in)
            project_tests(gr_project(request, "oldObject"));
    }
}

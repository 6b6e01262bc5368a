/* Keeps mutations away from the parts of a stored object that cannot change. */
#include <grapnel/json/text.h>

#include "policy/policy.h"

enum {
    MAX_LEVELS = 16 /* a Pod's spec has fewer, and each level compares all that is below it */
};

static bool is_immutable(const json_t *stored)
{
    return gr_get_bool(stored, "immutable");
}

static bool is_not_indexed(const json_t *job)
{
    return !gr_streq(gr_get_str(job, "spec", "completionMode"), "Indexed");
}

/* What those tests read. */
static void project_tests(struct gr_projection *stored)
{
    gr_project_all(stored, "immutable");
    gr_project_all(stored, "spec", "completionMode");
}

const struct fixed_part gr_fixed_parts[] = {
    {"", "configmaps", GR_STRINGS("binaryData"), .description = "ConfigMap's binaryData", .is_fixed_in = is_immutable},
    {"", "configmaps", GR_STRINGS("data"), .description = "ConfigMap's data", .is_fixed_in = is_immutable},
    {"", "persistentvolumeclaims", GR_STRINGS("spec", "accessModes"),
     .description = "PersistentVolumeClaim's accessModes"},
    {"", "persistentvolumeclaims", GR_STRINGS("spec", "dataSource"),
     .description = "PersistentVolumeClaim's dataSource"},
    {"", "persistentvolumeclaims", GR_STRINGS("spec", "dataSourceRef"),
     .description = "PersistentVolumeClaim's dataSourceRef"},
    {"", "persistentvolumeclaims", GR_STRINGS("spec", "selector"), .description = "PersistentVolumeClaim's selector"},
    {"", "persistentvolumeclaims", GR_STRINGS("spec", "storageClassName"),
     .description = "PersistentVolumeClaim's storageClassName"},
    {"", "persistentvolumeclaims", GR_STRINGS("spec", "volumeMode"),
     .description = "PersistentVolumeClaim's volumeMode"},
    {"", "persistentvolumes", GR_STRINGS("spec", "volumeMode"), .description = "PersistentVolume's volumeMode"},
    {"", "pods", GR_STRINGS("spec"), .description = "Pod's spec"},
    {"", "secrets", GR_STRINGS("data"), .description = "Secret's data", .is_fixed_in = is_immutable},
    {"", "secrets", GR_STRINGS("stringData"), .description = "Secret's stringData", .is_fixed_in = is_immutable},
    {"", "secrets", GR_STRINGS("type"), .description = "Secret's type"},
    {"apps", "daemonsets", GR_STRINGS("spec", "selector"), .description = "DaemonSet's selector"},
    {"apps", "deployments", GR_STRINGS("spec", "selector"), .description = "Deployment's selector"},
    {"apps", "replicasets", GR_STRINGS("spec", "selector"), .description = "ReplicaSet's selector"},
    {"apps", "statefulsets", GR_STRINGS("spec", "podManagementPolicy"),
     .description = "StatefulSet's podManagementPolicy"},
    {"apps", "statefulsets", GR_STRINGS("spec", "selector"), .description = "StatefulSet's selector"},
    {"apps", "statefulsets", GR_STRINGS("spec", "serviceName"), .description = "StatefulSet's serviceName"},
    {"apps", "statefulsets", GR_STRINGS("spec", "volumeClaimTemplates"),
     .description = "StatefulSet's volumeClaimTemplates"},
    {"batch", "jobs", GR_STRINGS("spec", "backoffLimitPerIndex"), .description = "Job's backoffLimitPerIndex"},
    {"batch", "jobs", GR_STRINGS("spec", "completionMode"), .description = "Job's completionMode"},
    {"batch", "jobs", GR_STRINGS("spec", "completions"),
     .description = "Job's completions", .is_fixed_in = is_not_indexed},
    {"batch", "jobs", GR_STRINGS("spec", "managedBy"), .description = "Job's managedBy"},
    {"batch", "jobs", GR_STRINGS("spec", "podFailurePolicy"), .description = "Job's podFailurePolicy"},
    {"batch", "jobs", GR_STRINGS("spec", "selector"), .description = "Job's selector"},
    {"batch", "jobs", GR_STRINGS("spec", "successPolicy"), .description = "Job's successPolicy"},
    {"batch", "jobs", GR_STRINGS("spec", "template"), .description = "Job's template"},
    {"rbac.authorization.k8s.io", "clusterrolebindings", GR_STRINGS("roleRef"),
     .description = "ClusterRoleBinding's roleRef"},
    {"rbac.authorization.k8s.io", "rolebindings", GR_STRINGS("roleRef"), .description = "RoleBinding's roleRef"},
    {"storage.k8s.io", "storageclasses", GR_STRINGS("parameters"), .description = "StorageClass's parameters"},
    {"storage.k8s.io", "storageclasses", GR_STRINGS("provisioner"), .description = "StorageClass's provisioner"},
    {"storage.k8s.io", "storageclasses", GR_STRINGS("reclaimPolicy"), .description = "StorageClass's reclaimPolicy"},
    {"storage.k8s.io", "storageclasses", GR_STRINGS("volumeBindingMode"),
     .description = "StorageClass's volumeBindingMode"},
    {0},
};

static json_t *confined_new(const json_t *mutated, const json_t *submitted, const json_t *stored, int level);

/* The item of list that stands for one of submitted's: by name, or else by position. */
static const json_t *get_counterpart(const json_t *list, const json_t *by_name, const json_t *submitted, size_t index)
{
    const char *name = gr_get_str(json_array_get(submitted, index), "name");
    if (name)
        return gr_get(by_name, name);
    return json_array_size(list) == json_array_size(submitted) ? json_array_get(list, index) : NULL;
}

static const char *get_text(const json_t *item, struct gr_buf *text)
{
    gr_buf_truncate(text, 0);
    gr_json_write(text, item);
    return gr_buf_text(text);
}

/* Only the update adds or removes items. The lists are indexed, since a tenant chooses their length. */
static json_t *confined_list_new(const json_t *mutated, const json_t *submitted, const json_t *stored, int level)
{
    json_auto_t *mutated_by_name = gr_list_index_new(mutated, "name");
    json_auto_t *stored_by_name = gr_list_index_new(stored, "name"), *stored_texts = json_object();
    gr_auto_buf text = {0};
    gr_each(item, stored)
        gr_put(stored_texts, json_true(), get_text(item, &text));
    json_t *result = json_array();
    gr_each(item, submitted) {
        const json_t *changed = get_counterpart(mutated, mutated_by_name, submitted, gr_index(item));
        const json_t *before = gr_get(stored_texts, get_text(item, &text))
                                   ? item
                                   : get_counterpart(stored, stored_by_name, submitted, gr_index(item));
        json_array_append_new(result, confined_new(changed ? changed : item, item, before, level + 1));
    }
    return result;
}

static json_t *confined_new(const json_t *mutated, const json_t *submitted, const json_t *stored, int level)
{
    if (level == MAX_LEVELS || gr_json_equal(submitted, stored))
        return gr_json_copy(submitted);
    if (json_is_array(stored) && !submitted)
        return NULL;
    if (json_is_array(stored) && json_is_array(submitted))
        return confined_list_new(mutated, submitted, stored, level);
    if (!json_is_object(mutated) || !json_is_object(submitted) || !json_is_object(stored))
        return gr_json_copy(mutated);
    json_auto_t *keys = json_copy((json_t *)submitted);
    json_t *result = json_object();
    json_object_update(keys, (json_t *)mutated);
    gr_each_field(key, keys)
        gr_put_same(result, &key,
                    confined_new(gr_get_same(mutated, &key), gr_get_same(submitted, &key), gr_get_same(stored, &key),
                                 level + 1));
    return result;
}

static bool is_update_of(const struct fixed_part *part, const struct gr_target *target)
{
    return gr_streq(target->resource, part->resource) && gr_streq(target->group, part->group) &&
           gr_is_one_of(target->subresource, "", "ephemeralcontainers", "resize");
}

void gr_confine_mutations(struct gr_review *review)
{
    if (review->target.operations != GR_UPDATE)
        return;

    for (const struct fixed_part *part = gr_fixed_parts; part->resource; part++) {
        if (!is_update_of(part, &review->target))
            continue;
        if (part->is_fixed_in && !part->is_fixed_in(review->old_object))
            continue;

        const json_t *submitted = gr_get_at(gr_get(review->request, "object"), gr_path_of(part->path));
        const json_t *mutated = gr_get_at(review->object, gr_path_of(part->path));
        const json_t *stored = gr_get_at(review->old_object, gr_path_of(part->path));

        /* Applying the original manifest again needs the mutations to bring back what is stored. */
        if (!gr_json_equal(mutated, submitted) && !gr_json_equal(mutated, stored))
            gr_put_at(review->object, confined_new(mutated, submitted, stored, 0), gr_path_of(part->path));
    }
}

static bool may_update(const struct gr_match *match, const struct fixed_part *part)
{
    gr_each_of(rule, match->rules, match->rule_count)
        if (rule->operations & GR_UPDATE && gr_rule_could_concern(rule, part->group, part->resource))
            return true;
    return false;
}

void gr_project_fixed_parts(const struct rule *rule, struct gr_projection *request)
{
    for (const struct fixed_part *part = gr_fixed_parts; part->resource; part++) {
        if (!may_update(rule->match, part) || !gr_mutations_may_write(&rule->mutations, part->path[0]))
            continue;
        gr_project_whole(gr_project_at(gr_project(request, "object"), part->path));
        gr_project_whole(gr_project_at(gr_project(request, "oldObject"), part->path));
        if (part->is_fixed_in)
            project_tests(gr_project(request, "oldObject"));
    }
}

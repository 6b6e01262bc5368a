/* Warns of effects that the API server refuses, or that a controller undoes. */
#include "advice.h"

struct resource_set {
    const char *group;
    const char *const *resources;
};

/* These have a status, but the API server drops any conditions in it. */
static const struct resource_set without_conditions[] = {
    {"", GR_STRINGS("persistentvolumes", "resourcequotas")},
    {"batch", GR_STRINGS("cronjobs")},
    {"networking.k8s.io", GR_STRINGS("ingresses")},
    {"storage.k8s.io", GR_STRINGS("volumeattachments")},
};

static const struct resource_set without_status[] = {
    {"", GR_STRINGS("configmaps", "endpoints", "events", "limitranges", "podtemplates", "secrets", "serviceaccounts")},
    {"coordination.k8s.io", GR_STRINGS("leases")},
    {"discovery.k8s.io", GR_STRINGS("endpointslices")},
    {"networking.k8s.io", GR_STRINGS("ingressclasses", "networkpolicies")},
    {"node.k8s.io", GR_STRINGS("runtimeclasses")},
    {GR_RBAC_GROUP, GR_STRINGS("clusterrolebindings", "clusterroles", "rolebindings", "roles")},
    {"scheduling.k8s.io", GR_STRINGS("priorityclasses")},
    {"storage.k8s.io", GR_STRINGS("csidrivers", "csinodes", "storageclasses")},
};

/* RBAC lets no one hand out a right that they neither hold nor may hand out. */
static void advise_on_rights(struct gr_node object)
{
    struct gr_node rules = gr_node_field(object, "rules");
    bool is_role = gr_is_of_kind(object.value, GR_RBAC_GROUP, "Role");
    bool is_cluster_role = gr_is_of_kind(object.value, GR_RBAC_GROUP, "ClusterRole");
    bool aggregates = is_cluster_role && gr_is_set(gr_get(object.value, "aggregationRule"));
    if (aggregates && gr_is_set(rules.value))
        gr_caution(rules, "the controller manager writes the rules of a ClusterRole that has an aggregationRule, and "
                          "grapnel would keep undoing that; leave rules out");
    if (aggregates || ((is_role || is_cluster_role) && !gr_is_blank(rules.value)))
        gr_caution(object, "grapnel may create this only if it holds every right in it; grant it those, or the verb "
                           "escalate on %s, since manifests grants neither",
                   is_role ? "roles" : "clusterroles");

    if (gr_is_role_binding(object.value) && !gr_get_bound_resource(object.value))
        gr_caution(gr_node_field(object, "roleRef"),
                   "manifests grants bind only for a literal roleRef; grant grapnel the verb bind on the roles or "
                   "clusterroles that this may name");
}

static void advise_on_child(struct gr_node object)
{
    struct gr_node ttl = gr_node_field(gr_node_field(object, "spec"), "ttlSecondsAfterFinished");
    if (gr_is_of_kind(object.value, "batch", "Job") && gr_is_set(ttl.value))
        gr_caution(ttl, "a missing child is made again, even with sync: Once, so this Job would run for ever; "
                        "remove ttlSecondsAfterFinished");
    advise_on_rights(object);
}

static void advise_on_duplicates(struct gr_node effects)
{
    json_auto_t *seen = json_object();
    gr_each_node(effect, effects) {
        struct gr_node object = gr_node_field(effect, "create");
        if (!object.value || gr_is_set(gr_get(effect.value, "when")))
            continue;

        struct gr_ref ref = gr_ref_of(object.value);
        struct gr_group_version type = gr_split_api_version(ref.api_version);
        if (gr_get(seen, type.group, ref.kind, ref.namespace, ref.name))
            gr_caution(object, "an earlier effect creates this %s too, so every pass will fail; merge the two",
                       ref.kind);
        gr_put(seen, json_true(), type.group, ref.kind, ref.namespace, ref.name);
    }
}

static void advise_on_condition(const struct gr_match *match, struct gr_node condition)
{
    gr_each_of(row, without_status, GR_COUNT(without_status))
        for (const char *const *resource = row->resources; *resource; resource++)
            if (gr_match_names(match, row->group, *resource, GR_ANY_OPERATION))
                gr_caution(condition, "%s have no status, so this cannot be set; use an annotation", *resource);

    gr_each_of(row, without_conditions, GR_COUNT(without_conditions))
        for (const char *const *resource = row->resources; *resource; resource++)
            if (gr_match_names(match, row->group, *resource, GR_ANY_OPERATION))
                gr_caution(condition, "%s have no conditions in their status; use an annotation", *resource);
}

static void advise_on_mutate(const struct gr_match *match, struct gr_node mutate)
{
    gr_each_text(resource, "clusterrolebindings", "clusterroles", "rolebindings", "roles")
        if (gr_match_names(match, GR_RBAC_GROUP, *resource, GR_ANY_OPERATION))
            gr_caution(mutate, "grapnel may change %s only if it holds every right that they give; grant it the verb "
                               "%s, or make this a mutation at admission",
                       *resource, gr_ends_with(*resource, "bindings") ? "bind on their roles" : "escalate on them");
}

void gr_advise_on_effects(const struct gr_unit *unit, struct gr_node spec)
{
    const struct rule *rule = unit->state;
    struct gr_node effects = gr_node_field(spec, "effects");
    advise_on_duplicates(effects);
    gr_each_node(effect, effects) {
        if (gr_is_set(gr_get(effect.value, "create")))
            advise_on_child(gr_node_field(effect, "create"));
        if (gr_is_set(gr_get(effect.value, "condition")))
            advise_on_condition(rule->match, gr_node_field(effect, "condition"));
        if (gr_is_set(gr_get(effect.value, "mutate")))
            advise_on_mutate(rule->match, gr_node_field(effect, "mutate"));
    }
}

/* The subresources that change an object, and what each can change. */
#include "subresources.h"

static const struct subresource {
    const char *group;
    const char *resource;
    const char *name;
    const char *const *path; /* of what it changes. A subresource that changes several things has several rows */
} subresources[] = {
    {"", "pods", "binding", GR_STRINGS("spec", "nodeName")},
    {"", "pods", "resize", GR_STRINGS("spec", "containers")},
    {"", "pods", "resize", GR_STRINGS("spec", "initContainers")},
    {"", "pods", "resize", GR_STRINGS("spec", "resources")},
    {"", "pods", "ephemeralcontainers", GR_STRINGS("spec", "ephemeralContainers")},
    {"certificates.k8s.io", "certificatesigningrequests", "approval", GR_STRINGS("status", "conditions")},
};

/* Of the built-in kinds, these are the ones that people write rules on, and whose status others write often. */
static bool status_can_relabel(const struct gr_match *match)
{
    gr_each_text(resource, "nodes", "pods", "namespaces", "persistentvolumes", "persistentvolumeclaims", "services")
        if (gr_match_could_concern(match, "", *resource))
            return true;
    gr_each_text(resource, "deployments", "replicasets", "statefulsets", "daemonsets")
        if (gr_match_could_concern(match, "apps", *resource))
            return true;
    return gr_match_could_concern(match, "batch", "jobs") || gr_match_could_concern(match, "batch", "cronjobs") ||
           gr_match_could_concern(match, "networking.k8s.io", "ingresses");
}

/* What effects' mutations write counts as much as what is read, since they must put it back. */
static bool depends_on(const struct policy *policy, const char *const path[])
{
    if (gr_projection_reaches_at(policy->trigger_used, path))
        return true;

    gr_each_of(effect, policy->effects, policy->effect_count) {
        gr_auto_projection *written = gr_mutations_touched_new(&effect->mutations);
        if (gr_projection_reaches_at(written, path))
            return true;
    }
    return false;
}

/* A status that is only written is left out, or each of those writes would cost another pass. */
enum status_interest gr_status_interest(const struct policy *policy)
{
    if (gr_projection_reaches(policy->trigger_used, "status"))
        return ALL_STATUS;

    bool minds_labels = policy->match->object_selector || depends_on(policy, GR_STRINGS("metadata", "labels")) ||
                        depends_on(policy, GR_STRINGS("metadata", "annotations"));
    if (minds_labels && status_can_relabel(policy->match))
        return STATUS_THAT_RELABELS;
    return NO_STATUS;
}

/* A standard condition says which generation it is about, and a scale makes another. */
static bool follows_generation(const struct policy *policy)
{
    gr_each_of(effect, policy->effects, policy->effect_count)
        if (effect->type == EFFECT_CONDITION)
            return true;
    return depends_on(policy, GR_STRINGS("metadata", "generation"));
}

static void add_rule(json_t *rules, const char *group, const char *resource, const char *subresource)
{
    struct gr_name path;
    gr_print(path.text, sizeof path.text, "%s/%s", resource, subresource);
    struct gr_name api_version = gr_join_api_version(group, "*");
    json_auto_t *constraints = gr_constraints_new(api_version.text, path.text, GR_CREATE | GR_UPDATE);
    json_t *rule = json_array_get(gr_get(constraints, "resourceRules"), 0);
    if (!gr_list_holds(rules, rule))
        json_array_append(rules, rule);
}

static bool follows_scale(const struct policy *policy, const char *group, const char *resource)
{
    struct gr_kind kind;
    if (gr_find_resource(NULL, group, NULL, resource, &kind))
        return gr_has_subresource(NULL, &kind, "scale") && depends_on(policy, GR_STRINGS("spec", "replicas"));

    /* A CRD can have its replicas anywhere in its spec. Where it has no scale, the rule is never used. */
    return depends_on(policy, GR_STRINGS("spec")) || follows_generation(policy);
}

static void add_rules_for(json_t *rules, const struct policy *policy, const char *group, const char *resource)
{
    if (follows_scale(policy, group, resource))
        add_rule(rules, group, resource, "scale");

    gr_each_of(row, subresources, GR_COUNT(subresources))
        if (gr_streq(row->group, group) && gr_streq(row->resource, resource) && depends_on(policy, row->path))
            add_rule(rules, group, resource, row->name);

    /* An eviction deletes its Pod without a DELETE review. */
    bool cleans_up = policy->finalizer_use == FINALIZER_HOLDS || policy->child_kind_count > 0;
    if (cleans_up && !*group && gr_streq(resource, "pods"))
        add_rule(rules, group, resource, "eviction");
}

json_t *gr_subresource_constraints_new(const struct policy *policy)
{
    json_auto_t *rules = json_array();
    gr_each_of(rule, policy->match->rules, policy->match->rule_count) {
        if (rule->excludes)
            continue;
        gr_each(group, rule->groups)
            gr_each(resource, rule->resources)
                add_rules_for(rules, policy, json_string_value(group), json_string_value(resource));
    }
    if (json_array_size(rules) == 0)
        return NULL;
    return json_pack("{s:O, s:O*}", "resourceRules", rules, "namespaceSelector", policy->match->namespace_selector);
}

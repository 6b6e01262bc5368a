/* Works out the resources that a constraint's kinds stand for. */
#include "constraint_match.h"
#include "fields.h"

static const struct gr_option match_fields[] = {
    {"kinds", .shape = GR_LIST},
    {"scope", GR_TEXT, .choices = GR_STRINGS("Cluster", "Namespaced", "*", "")},
    {"name", .shape = GR_TEXT},
    {"namespaces", .shape = GR_TEXTS},
    {"excludedNamespaces", .shape = GR_TEXTS},
    {"labelSelector", .shape = GR_MAP},
    {"namespaceSelector", .shape = GR_MAP},
    {"source", GR_TEXT, .choices = GR_STRINGS("All", "Original", "Generated")},
    {0},
};

static const struct gr_option entry_fields[] = {
    {"apiGroups", .shape = GR_TEXTS},
    {"kinds", .shape = GR_TEXTS},
    {0},
};

/* The subresources that a stock Gatekeeper is sent, and what a request to each carries. */
static const struct subresource {
    const char *group;
    const char *resource;
    const char *carried_group;
    const char *carried_kind;
    unsigned operations;
} subresources[] = {
    {"", "pods/ephemeralcontainers", "", "Pod", GR_UPDATE},
    {"", "pods/resize", "", "Pod", GR_UPDATE},
    {"", "pods/binding", "", "Binding", GR_CREATE},
    {"", "pods/eviction", "policy", "Eviction", GR_CREATE},
    {"", "services/status", "", "Service", GR_UPDATE},
    {"", "replicationcontrollers/scale", "autoscaling", "Scale", GR_UPDATE},
    {"apps", "deployments/scale", "autoscaling", "Scale", GR_UPDATE},
    {"apps", "replicasets/scale", "autoscaling", "Scale", GR_UPDATE},
    {"apps", "statefulsets/scale", "autoscaling", "Scale", GR_UPDATE},
    {"", "pods/attach", "", "PodAttachOptions", GR_CONNECT},
    {"", "pods/exec", "", "PodExecOptions", GR_CONNECT},
    {"", "pods/portforward", "", "PodPortForwardOptions", GR_CONNECT},
    {"", "pods/proxy", "", "PodProxyOptions", GR_CONNECT},
    {"", "services/proxy", "", "ServiceProxyOptions", GR_CONNECT},
    {"", "nodes/proxy", "", "NodeProxyOptions", GR_CONNECT},
};

/* The resourceRules of one constraint, under construction. */
struct resource_rules {
    struct gr_policy_set *set;
    json_t *rules;
    unsigned operations;
    const char *scope;
};

/* Takes groups. */
static void add_rule(const struct resource_rules *out, json_t *groups, const char *resource, unsigned operations)
{
    json_auto_t *rule = json_pack("{s:o, s:[s], s:[s], s:o, s:s}",
                                  "apiGroups", groups,
                                  "apiVersions", "*",
                                  "resources", resource,
                                  "operations", gr_operation_names_new(operations),
                                  "scope", out->scope);
    if (!gr_list_holds(out->rules, rule))
        json_array_append(out->rules, rule);
}

static json_t *one_new(const char *text)
{
    return gr_strings_new(GR_STRINGS(text));
}

static json_t *groups_new(const json_t *entry)
{
    const json_t *groups = gr_get(entry, "apiGroups");
    return gr_list_is_all(groups) ? one_new("*") : gr_share_new(groups);
}

static bool is_carried_by_subresource(const json_t *entry, const char *kind)
{
    gr_each_of(subresource, subresources, GR_COUNT(subresources))
        if (gr_streq(subresource->carried_kind, kind) && gr_kinds_entry_fits(entry, subresource->carried_group, kind))
            return true;
    return false;
}

/* A kind that is known in one of an entry's groups is taken to have the same plural in the others, if it is there. */
static bool add_known_kind(const struct resource_rules *out, const json_t *entry, const char *name)
{
    bool is_known = false;
    gr_each_kind_called(kind, out->set->schemas, name) {
        if (*kind.subresource || !gr_streq(kind.kind, name) || !gr_kinds_entry_fits(entry, kind.group, name))
            continue;
        struct gr_kind preferred;
        gr_set_find_kind(out->set, kind.group, name, &preferred);
        add_rule(out, groups_new(entry), kind.plural, out->operations);
        is_known = true;
    }
    return is_known;
}

/* Kubernetes has no custom kinds in a group without a dot. That includes the retired group extensions. */
static bool may_have_custom_kinds(const char *group)
{
    return *group == '*' || (strchr(group, '.') && !gr_is_built_in_group(group));
}

/* A guessed plural that is wrong would let every such object through, so the whole group is registered instead. */
static void add_kind(const struct resource_rules *out, const json_t *entry, struct gr_node item)
{
    const char *name = json_string_value(item.value);
    if (add_known_kind(out, entry, name) || is_carried_by_subresource(entry, name))
        return;

    bool is_covered = false;
    json_auto_t *groups = groups_new(entry);
    gr_each(group_item, groups) {
        const char *group = json_string_value(group_item);
        if (!may_have_custom_kinds(group))
            continue;
        add_rule(out, one_new(group), "*", out->operations);
        gr_caution(item, "the resource of %s in %s is not known here, so manifests registers all of that group; put "
                         "its CRD beside the constraint",
                   name, group);
        is_covered = true;
    }
    if (is_covered)
        return;

    struct gr_name plural = gr_guess_plural(name);
    gr_caution(item, "Kubernetes %s has no %s in these groups, so the resource %s is guessed", gr_built_in_release(),
               name, plural.text);
    if (gr_is_dns_label(plural.text))
        add_rule(out, gr_steal(groups), plural.text, out->operations);
}

static void add_entry(const struct resource_rules *out, struct gr_node entry)
{
    struct gr_node kinds = gr_node_field(entry, "kinds");
    if (gr_list_is_all(kinds.value)) {
        add_rule(out, groups_new(entry.value), "*", out->operations);
    } else {
        gr_each_node(item, kinds)
            add_kind(out, entry.value, item);
    }

    gr_each_of(subresource, subresources, GR_COUNT(subresources)) {
        unsigned operations = subresource->operations & out->operations;
        if (operations && gr_kinds_entry_fits(entry.value, subresource->carried_group, subresource->carried_kind))
            add_rule(out, one_new(subresource->group), subresource->resource, operations);
    }
}

/* Names without a wildcard can go into the registration, so that other namespaces do not depend on grapnel. */
static void narrow_by_names(json_t *constraints, const json_t *patterns, const char *operator)
{
    json_auto_t *names = json_array();
    gr_each(pattern, patterns) {
        if (gr_is_dns_label(json_string_value(pattern)))
            json_array_append(names, pattern);
        else if (gr_streq(operator, "In"))
            return;
    }
    if (json_array_size(names) == 0)
        return;

    json_auto_t *selector = json_pack("{s:[{s:s, s:s, s:O}]}", "matchExpressions", "key", GR_NAMESPACE_NAME_LABEL,
                                      "operator", operator, "values", names);
    gr_narrow_namespaces(constraints, selector);
}

static bool check_match(struct gr_node match)
{
    if (!gr_node_check(match, match_fields, NULL))
        return false;

    bool is_valid = true;
    gr_each_node(entry, gr_node_field(match, "kinds"))
        is_valid &= gr_node_check(entry, entry_fields, NULL);
    gr_each_text(key, "labelSelector", "namespaceSelector")
        is_valid &= gr_node_check_selector(gr_node_field(match, *key));
    return is_valid;
}

void gr_parse_constraint_match(struct gr_policy_set *set, struct binding *binding, struct gr_node match,
                               unsigned operations)
{
    if (!check_match(match))
        return;
    binding->filter = (struct filter){
        .kinds = gr_get(match.value, "kinds"),
        .namespaces = gr_get(match.value, "namespaces"),
        .excluded_namespaces = gr_get(match.value, "excludedNamespaces"),
        .name = gr_get_str(match.value, "name"),
    };

    binding->constraints = json_object();
    struct resource_rules out = {
        .set = set,
        .rules = gr_edit_list(binding->constraints, "resourceRules"),
        .operations = operations,
        .scope = gr_or(gr_get_str(match.value, "scope"), "*"),
    };
    struct gr_node entries = gr_node_field(match, "kinds");
    if (json_array_size(entries.value) == 0)
        add_entry(&out, gr_node_item(entries, 0)); /* which is absent, and so takes everything */
    gr_each_node(entry, entries)
        add_entry(&out, entry);

    gr_put(binding->constraints, gr_share_new(gr_get(match.value, "labelSelector")), "objectSelector");
    gr_narrow_namespaces(binding->constraints, gr_get(match.value, "namespaceSelector"));
    narrow_by_names(binding->constraints, binding->filter.namespaces, "In");
    narrow_by_names(binding->constraints, binding->filter.excluded_namespaces, "NotIn");
}

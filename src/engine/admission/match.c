#include <grapnel/engine/match.h>

#define NAME_LABEL "kubernetes.io/metadata.name"

const char *const gr_operation_names[] = {"CREATE", "UPDATE", "DELETE", "CONNECT", "*", NULL};
const char *const gr_review_groups[] = {"authentication.k8s.io", "authorization.k8s.io", NULL};
const char *const gr_system_namespaces[] = {"kube-system", "kube-node-lease", NULL};

unsigned gr_operation_named(const char *name)
{
    int bit = gr_index_of(name, gr_operation_names);
    return bit < 0 ? 0 : (*name == '*' ? GR_ANY_OPERATION : 1U << bit);
}

json_t *gr_operation_names_new(unsigned operations)
{
    json_t *names = json_array();
    for (unsigned bit = 0; 1U << bit <= GR_CONNECT; bit++)
        if (operations & 1U << bit)
            gr_list_add_once(names, gr_operation_names[bit]);
    return names;
}

static bool check_resource_name(struct gr_node item)
{
    struct gr_name copy;
    const char *text = json_string_value(item.value);
    char *subresource = gr_print(copy.text, sizeof copy.text, "%s", text), *resource = strsep(&subresource, "/");
    if ((gr_streq(resource, "*") || gr_is_dns_label(resource)) &&
        (!subresource || gr_streq(subresource, "*") || gr_is_dns_label(subresource)))
        return true;
    return gr_mistake(item, "\"%s\" is not a resource; use a lower-case plural, such as pods or pods/status", text);
}

static bool check_resource_rule(struct gr_node rule)
{
    const struct gr_option fields[] = {
        {"apiGroups", GR_TEXTS, .required = true},
        {"apiVersions", GR_TEXTS, .required = true},
        {"resources", GR_TEXTS, .required = true},
        {"operations", GR_TEXTS, true, gr_operation_names},
        {"resourceNames", .shape = GR_TEXTS},
        {"scope", GR_TEXT, false, GR_STRINGS("Cluster", "Namespaced", "*")},
        {0},
    };
    if (!gr_node_check(rule, fields, NULL))
        return false;
    bool ok = true;
    gr_each_node(item, gr_node_field(rule, "resources"))
        ok &= check_resource_name(item);
    gr_each_node(item, gr_node_field(rule, "apiGroups")) {
        const char *group = json_string_value(item.value);
        if (gr_is_one_of(group, "v1", "core") || (!gr_is_one_of(group, "", "*") && !gr_is_dns_name(group)))
            ok = gr_mistake(item, "\"%s\" is not an API group; leave the version out, and write \"\" for core", group);
    }
    gr_each_node(item, gr_node_field(rule, "apiVersions")) {
        const char *version = json_string_value(item.value);
        if (!gr_streq(version, "*") && !gr_is_dns_label(version))
            ok = gr_mistake(item, "\"%s\" is not a version; write it without its group, such as v1", version);
    }
    return ok;
}

bool gr_match_check(struct gr_node constraints)
{
    const struct gr_option fields[] = {
        {"resourceRules", GR_LIST, .required = true},
        {"excludeResourceRules", .shape = GR_LIST},
        {"namespaceSelector", .shape = GR_ANYTHING},
        {"objectSelector", .shape = GR_ANYTHING},
        {"matchPolicy", GR_TEXT, false, GR_STRINGS("Equivalent", "Exact")},
        {0},
    };
    bool ok = gr_node_check(constraints, fields, NULL);
    gr_each_node(rule, gr_node_field(constraints, "resourceRules"))
        ok &= check_resource_rule(rule);
    gr_each_node(rule, gr_node_field(constraints, "excludeResourceRules"))
        ok &= check_resource_rule(rule);
    ok &= gr_node_check_selector(gr_node_field(constraints, "namespaceSelector"));
    return gr_node_check_selector(gr_node_field(constraints, "objectSelector")) && ok;
}

static void add_rules(struct gr_match *match, const json_t *sources, bool excludes)
{
    gr_each(source, sources) {
        struct gr_resource_rule *rule = gr_append(match->rules, match->rule_count);
        if (!rule)
            return;
        *rule = (struct gr_resource_rule){
            .groups = gr_get(source, "apiGroups"),
            .versions = gr_get(source, "apiVersions"),
            .resources = gr_get(source, "resources"),
            .names = gr_get(source, "resourceNames"),
            .scope = gr_or(gr_get_str(source, "scope"), "*"),
            .excludes = excludes,
        };
        gr_each(operation, gr_get(source, "operations"))
            rule->operations |= gr_operation_named(json_string_value(operation));
        if (!match->exact)
            rule->view = gr_rule_view_new(rule);
    }
}

static const json_t *unless_empty(const json_t *selector)
{
    return gr_selector_is_empty(selector) ? NULL : selector;
}

struct gr_match *gr_match_new(json_t *constraints)
{
    struct gr_match *match = gr_new(struct gr_match);
    if (!match) {
        json_decref(constraints);
        return NULL;
    }
    match->constraints = constraints;
    match->exact = gr_streq(gr_get_str(constraints, "matchPolicy"), "Exact");
    add_rules(match, gr_get(constraints, "excludeResourceRules"), true);
    add_rules(match, gr_get(constraints, "resourceRules"), false);
    match->object_selector = unless_empty(gr_get(constraints, "objectSelector"));
    match->namespace_selector = unless_empty(gr_get(constraints, "namespaceSelector"));
    gr_each_field(label, gr_get(match->namespace_selector, "matchLabels"))
        match->reads_namespace |= !gr_streq(label.key, NAME_LABEL);
    gr_each(term, gr_get(match->namespace_selector, "matchExpressions"))
        match->reads_namespace |= !gr_streq(gr_get_str(term, "key"), NAME_LABEL);
    return match;
}

void gr_match_free(struct gr_match *match)
{
    if (!match)
        return;
    json_decref(match->constraints);
    gr_each_of(rule, match->rules, match->rule_count)
        free(rule->view);
    free(match->rules);
    free(match);
}

bool gr_target_is_namespace(const struct gr_target *target)
{
    return !*target->group && gr_streq(target->resource, "namespaces");
}

static bool has_group(const json_t *groups, const char *group)
{
    return gr_list_has(groups, group) || (gr_list_has(groups, "*") && gr_index_of(group, gr_review_groups) < 0);
}

/* A NULL subresource stands for any. */
static bool has_resource(const json_t *resources, const char *resource, const char *subresource)
{
    gr_each(item, resources) {
        const char *text = json_string_value(item), *slash = strchrnul(text, '/');
        size_t len = (size_t)(slash - text);
        const char *sub = *slash ? slash + 1 : "";
        if ((*text == '*' || (strncmp(text, resource, len) == 0 && !resource[len])) &&
            (!subresource || *sub == '*' || gr_streq(sub, subresource)))
            return true;
    }
    return false;
}

static bool rule_matches(const struct gr_resource_rule *rule, const struct gr_target *target)
{
    /* An exclusion of some operations does not keep an object from passes, which have none. */
    bool by_operation = rule->excludes ? (rule->operations & target->operations) == target->operations
                                       : rule->operations & target->operations;
    return by_operation && has_resource(rule->resources, target->resource, target->subresource) &&
           has_group(rule->groups, target->group) &&
           (gr_list_has(rule->versions, target->version) || gr_list_has(rule->versions, "*")) &&
           (!json_array_size(rule->names) || gr_list_has(rule->names, target->name)) &&
           (*rule->scope == '*' || (*rule->scope == 'N') == (*target->namespace && !gr_target_is_namespace(target)));
}

static const struct gr_resource_rule *get_matching_rule(const struct gr_match *match, const struct gr_target *target)
{
    if (match->exact && target->converted)
        return NULL;
    gr_each_of(rule, match->rules, match->rule_count) /* exclusions come first */
        if (rule_matches(rule, target))
            return rule->excludes ? NULL : rule;
    return NULL;
}

bool gr_match_target(const struct gr_match *match, const struct gr_target *target)
{
    return get_matching_rule(match, target) != NULL;
}

const char *gr_match_get_view(const struct gr_match *match, const struct gr_target *target)
{
    const struct gr_resource_rule *rule = get_matching_rule(match, target);
    return rule ? rule->view : NULL;
}

bool gr_rule_could_concern(const struct gr_resource_rule *rule, const char *group, const char *resource)
{
    return !rule->excludes && has_resource(rule->resources, resource, NULL) && has_group(rule->groups, group);
}

bool gr_match_could_concern(const struct gr_match *match, const char *group, const char *resource)
{
    for (size_t i = 0; i < match->rule_count; i++)
        if (gr_rule_could_concern(&match->rules[i], group, resource))
            return true;
    return false;
}

static bool object_matches(const json_t *selector, const json_t *object)
{
    const json_t *metadata = gr_get(object, "metadata");
    return metadata && gr_selector_matches(selector, gr_get(metadata, "labels"));
}

static bool match_namespace(const struct gr_match *match, const char *name, struct gr_kube *kube, bool *matches,
                            gr_error *err)
{
    if (!match->reads_namespace) {
        json_auto_t *labels = json_pack("{s:s}", NAME_LABEL, name);
        *matches = gr_selector_matches(match->namespace_selector, labels);
        return true;
    }
    const json_t *namespace = gr_kube_lookup(kube, (struct gr_ref){"v1", "Namespace", .name = name}, NULL, err);
    if (!namespace)
        return false;
    *matches = object_matches(match->namespace_selector, namespace);
    return gr_is_set(namespace) || gr_fail(err, GR_NOT_FOUND, "namespace %s does not exist", name);
}

bool gr_match_selectors(const struct gr_match *match, const struct gr_target *target, const json_t *object,
                        const json_t *old_object, struct gr_kube *kube, bool *matches, gr_error *err)
{
    *matches = !match->object_selector || object_matches(match->object_selector, object) ||
               object_matches(match->object_selector, old_object);
    if (!*matches || !match->namespace_selector)
        return true;
    if (gr_target_is_namespace(target))
        *matches = object_matches(match->namespace_selector, object ? object : old_object);
    else if (*target->namespace)
        return match_namespace(match, target->namespace, kube, matches, err);
    return true;
}

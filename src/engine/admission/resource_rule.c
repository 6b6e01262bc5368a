/* Whether one entry of resourceRules names a request: by operation, resource, group, version, name and scope. */
#include "resource_rule.h"

const char *const gr_operation_names[] = {"CREATE", "UPDATE", "DELETE", "CONNECT", "*", NULL};
const char *const gr_review_groups[] = {"authentication.k8s.io", "authorization.k8s.io", NULL};

unsigned gr_operation_named(const char *name)
{
    int bit = gr_index_of(name, gr_operation_names);
    if (bit < 0)
        return 0;
    if (*name == '*')
        return GR_ANY_OPERATION;
    return 1U << bit;
}

json_t *gr_operation_names_new(unsigned operations)
{
    json_t *names = json_array();
    for (unsigned bit = 0; (1U << bit) <= GR_CONNECT; bit++)
        if (operations & (1U << bit))
            gr_list_add_once(names, gr_operation_names[bit]);
    return names;
}

bool gr_target_is_namespace(const struct gr_target *target)
{
    return !*target->group && gr_streq(target->resource, "namespaces");
}

static bool names_operation(const struct gr_resource_rule *rule, unsigned operations)
{
    /* A pass stands for every operation at once, so to exclude only some does not keep an object from passes. */
    unsigned common = rule->operations & operations;
    if (rule->excludes)
        return common == operations;
    return common != 0;
}

/* pattern is RESOURCE or RESOURCE/SUBRESOURCE, and either part may be a star. A NULL subresource stands for any. */
static bool pattern_matches(const char *pattern, const char *resource, const char *subresource)
{
    const char *slash = strchrnul(pattern, '/');
    size_t len = (size_t)(slash - pattern);
    bool is_same_resource = strncmp(pattern, resource, len) == 0 && resource[len] == '\0';
    if (!is_same_resource && *pattern != '*')
        return false;

    if (!subresource)
        return true;
    if (*slash != '/')
        return *subresource == '\0';

    const char *subresource_pattern = slash + 1;
    return *subresource_pattern == '*' || gr_streq(subresource_pattern, subresource);
}

static bool names_resource(const struct gr_resource_rule *rule, const char *resource, const char *subresource)
{
    gr_each(pattern, rule->resources)
        if (pattern_matches(json_string_value(pattern), resource, subresource))
            return true;
    return false;
}

static bool names_group(const struct gr_resource_rule *rule, const char *group)
{
    if (gr_list_has(rule->groups, group))
        return true;
    return gr_list_has(rule->groups, "*") && gr_index_of(group, gr_review_groups) < 0;
}

static bool names_version(const struct gr_resource_rule *rule, const char *version)
{
    return gr_list_has(rule->versions, version) || gr_list_has(rule->versions, "*");
}

static bool names_object(const struct gr_resource_rule *rule, const char *name)
{
    return json_array_size(rule->names) == 0 || gr_list_has(rule->names, name);
}

static bool names_scope(const struct gr_resource_rule *rule, const struct gr_target *target)
{
    if (*rule->scope == '*')
        return true;

    /* A Namespace is cluster-scoped, although a request about one may name it as its namespace. */
    bool is_namespaced = *target->namespace && !gr_target_is_namespace(target);
    return is_namespaced == gr_streq(rule->scope, "Namespaced");
}

bool gr_rule_names_target(const struct gr_resource_rule *rule, const struct gr_target *target)
{
    return names_operation(rule, target->operations) &&
           names_resource(rule, target->resource, target->subresource) &&
           names_group(rule, target->group) &&
           names_version(rule, target->version) &&
           names_object(rule, target->name) &&
           names_scope(rule, target);
}

bool gr_rule_could_concern(const struct gr_resource_rule *rule, const char *group, const char *resource)
{
    return !rule->excludes && names_resource(rule, resource, NULL) && names_group(rule, group);
}

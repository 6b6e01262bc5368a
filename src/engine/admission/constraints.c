/* Checks matchConstraints as a user wrote them. Every check runs, so that all mistakes are reported at once. */
#include <grapnel/engine/match.h>

static bool is_name_or_wildcard(const char *text)
{
    return gr_streq(text, "*") || gr_is_dns_label(text);
}

static bool is_resource_pattern(const char *text)
{
    struct gr_name copy;
    char *rest = gr_print(copy.text, sizeof copy.text, "%s", text);
    const char *resource = strsep(&rest, "/");
    const char *subresource = rest;
    if (!is_name_or_wildcard(resource))
        return false;
    return !subresource || is_name_or_wildcard(subresource);
}

static bool check_resource(struct gr_node item)
{
    const char *text = json_string_value(item.value);
    if (is_resource_pattern(text))
        return true;
    return gr_mistake(item, "\"%s\" is not a resource; use a lower-case plural, such as pods or pods/status", text);
}

static bool is_group_pattern(const char *text)
{
    /* These are well-formed names, but whoever writes one means the core group. */
    if (gr_is_one_of(text, "v1", "core"))
        return false;
    return gr_is_one_of(text, "", "*") || gr_is_dns_name(text);
}

static bool check_group(struct gr_node item)
{
    const char *group = json_string_value(item.value);
    if (is_group_pattern(group))
        return true;
    return gr_mistake(item, "\"%s\" is not an API group; leave the version out, and write \"\" for core", group);
}

static bool check_version(struct gr_node item)
{
    const char *version = json_string_value(item.value);
    if (is_name_or_wildcard(version))
        return true;
    return gr_mistake(item, "\"%s\" is not a version; write it without its group, such as v1", version);
}

static bool check_items(struct gr_node parent, const char *key, bool (*check)(struct gr_node item))
{
    bool is_valid = true;
    gr_each_node(item, gr_node_field(parent, key))
        if (!check(item))
            is_valid = false;
    return is_valid;
}

static bool check_resource_rule(struct gr_node rule)
{
    const struct gr_option fields[] = {
        {"apiGroups", GR_TEXTS, .required = true},
        {"apiVersions", GR_TEXTS, .required = true},
        {"resources", GR_TEXTS, .required = true},
        {"operations", GR_TEXTS, .required = true, .choices = gr_operation_names},
        {"resourceNames", .shape = GR_TEXTS},
        {"scope", GR_TEXT, .choices = GR_STRINGS("Cluster", "Namespaced", "*")},
        {0},
    };
    if (!gr_node_check(rule, fields, NULL))
        return false;

    bool resources_are_valid = check_items(rule, "resources", check_resource);
    bool groups_are_valid = check_items(rule, "apiGroups", check_group);
    bool versions_are_valid = check_items(rule, "apiVersions", check_version);
    return resources_are_valid && groups_are_valid && versions_are_valid;
}

bool gr_match_check(struct gr_node constraints)
{
    const struct gr_option fields[] = {
        {"resourceRules", GR_LIST, .required = true},
        {"excludeResourceRules", .shape = GR_LIST},
        {"namespaceSelector", .shape = GR_ANYTHING},
        {"objectSelector", .shape = GR_ANYTHING},
        {"matchPolicy", GR_TEXT, .choices = GR_STRINGS("Equivalent", "Exact")},
        {0},
    };
    bool is_valid = gr_node_check(constraints, fields, NULL);

    gr_each_text(key, "resourceRules", "excludeResourceRules")
        if (!check_items(constraints, *key, check_resource_rule))
            is_valid = false;

    gr_each_text(key, "namespaceSelector", "objectSelector")
        if (!gr_node_check_selector(gr_node_field(constraints, *key)))
            is_valid = false;
    return is_valid;
}

/* The resources that matchConstraints name. One entry stands for every pairing of its groups and its resources, and
 * people rely on that: [apps, batch] with [deployments, jobs]. So a name is wrong only if it pairs with nothing. */
#include "cures.h"
#include "typing.h"

#include <strings.h>

/* Kubernetes has dropped these, but policies go on naming them for the sake of old clusters. */
#define FORMER_GROUP "extensions"
#define FORMER_RESOURCE "podsecuritypolicies"

static bool is_listed(const json_t *rule, const char *key, const char *name)
{
    return gr_list_has(gr_get(rule, key), name) || gr_list_has(gr_get(rule, key), "*");
}

static bool is_wildcard(const char *resource)
{
    return *resource == '*';
}

static bool has_custom_group(const json_t *rule)
{
    gr_each(group, gr_get(rule, "apiGroups"))
        if (gr_streq(json_string_value(group), "*") || !gr_is_group_complete(json_string_value(group)))
            return true;
    return false;
}

static struct cure find_cure(const struct typing *typing, const json_t *rule, const char *resource)
{
    struct cure cure = {""};
    gr_each(group, gr_get(rule, "apiGroups"))
        if (!*cure.text && !gr_streq(json_string_value(group), "*"))
            cure = gr_cure_for_name(typing->schemas, json_string_value(group), resource, AS_RESOURCE);

    if (*cure.text || !gr_list_has(gr_get(rule, "apiGroups"), "*"))
        return cure;

    /* Among all groups a near name means little, but a known singular does. */
    gr_each_kind_called(kind, typing->schemas, resource)
        if (!*kind.subresource && strcasecmp(kind.kind, resource) == 0)
            gr_print(cure.text, sizeof cure.text, "; did you mean %s?", kind.plural);
    return cure;
}

static struct cure list_groups(const json_t *rule)
{
    gr_auto_buf names = {0};
    gr_each(group, gr_get(rule, "apiGroups")) {
        const char *name = json_string_value(group);
        gr_buf_separate(&names, " or ");
        gr_buf_add_text(&names, gr_streq(name, "*") ? "any group" : gr_group_title(name));
    }
    struct cure groups;
    gr_print(groups.text, sizeof groups.text, "%s", gr_buf_text(&names));
    return groups;
}

/* Returns whether it may be a custom resource. */
static bool report_unknown(const struct typing *typing, const json_t *rule, struct gr_node item)
{
    const char *resource = json_string_value(item.value);
    struct cure cure = find_cure(typing, rule, resource);
    if (!*cure.text && has_custom_group(rule))
        return true;

    gr_caution(item, "there is no resource %s in %s, so this matches nothing%s", resource, list_groups(rule).text,
               gr_or(cure.text, "; kubectl api-resources lists the resources"));
    return false;
}

/* Nothing, if the resource is a mistake. */
static const struct gr_inferred *type_of_resource(struct typing *typing, struct gr_node rule, struct gr_node item)
{
    const char *resource = json_string_value(item.value);
    if (is_wildcard(resource) || gr_streq(resource, FORMER_RESOURCE))
        return typing->any_object;

    const struct gr_inferred *type = gr_inferred_nothing();
    struct gr_kind in_other_version = {0};
    bool is_found = false;
    gr_each_kind_called(kind, typing->schemas, resource) {
        if (!gr_kind_is_resource(&kind, resource) || !is_listed(rule.value, "apiGroups", kind.group))
            continue;
        if (!is_listed(rule.value, "apiVersions", kind.version)) {
            in_other_version = kind;
            continue;
        }
        is_found = true;
        type = gr_inferred_union(&typing->checker, type, gr_inferred_of_schema(&typing->checker, kind.type));
    }
    if (is_found)
        return type;

    if (in_other_version.plural) {
        gr_caution(gr_node_field(rule, "apiVersions"), "%s has none of these versions, so this matches nothing%s",
                   resource, gr_cure_for_version(typing->schemas, &in_other_version).text);
        return typing->any_object;
    }
    return report_unknown(typing, rule.value, item) ? typing->any_object : type;
}

static void report_unknown_group(const struct typing *typing, struct gr_node item)
{
    json_auto_t *known = json_array();
    gr_each_kind(kind, typing->schemas)
        json_array_append_new(known, gr_string_new(kind.group));

    const char *group = json_string_value(item.value);
    gr_autofree const char **choices = gr_string_list_new(known);
    if (choices)
        gr_caution(item, "there is no group %s%s", group,
                   gr_or(gr_suggest("", group, choices).text, "; write its whole name, with its dots"));
}

/* With a named resource, the warning about that has the better cure. */
static void check_groups(const struct typing *typing, struct gr_node rule)
{
    struct gr_node groups = gr_node_field(rule, "apiGroups");
    bool has_wildcard = false;
    gr_each(resource, gr_get(rule.value, "resources"))
        if (is_wildcard(json_string_value(resource)))
            has_wildcard = true;
    if (json_array_size(groups.value) == 1 && !has_wildcard)
        return;

    gr_each_node(item, groups) {
        const char *group = json_string_value(item.value);
        if (!strchr(group, '.') && !gr_is_one_of(group, "*", FORMER_GROUP) && !gr_is_built_in_group(group))
            report_unknown_group(typing, item);
    }
}

static void note_unchecked(const json_t *rule, struct gr_node item)
{
    const char *resource = json_string_value(item.value);
    if (is_wildcard(resource))
        gr_note(item, "%s matches many kinds, so only their metadata is checked", resource);
    else if (gr_streq(resource, FORMER_RESOURCE))
        gr_note(item, "Kubernetes %s has no %s, so only their metadata is checked", gr_built_in_release(), resource);
    else if (has_custom_group(rule))
        gr_note(item, "the resource %s in %s is unknown, so only its metadata is checked; give its CRD with --crds",
                resource, list_groups(rule).text);
}

const struct gr_inferred *gr_type_matched(struct typing *typing, struct gr_node constraints)
{
    if (!typing)
        return NULL;

    const struct gr_inferred *matched = gr_inferred_nothing();
    gr_each_node(rule, gr_node_field(constraints, "resourceRules")) {
        check_groups(typing, rule);
        gr_each_node(item, gr_node_field(rule, "resources")) {
            const struct gr_inferred *type = type_of_resource(typing, rule, item);
            if (type == typing->any_object)
                note_unchecked(rule.value, item);
            if (!type)
                gr_note(item, "%s carries options that have no schema, so object is not checked",
                        json_string_value(item.value));
            const struct gr_inferred *with_this = gr_inferred_union(&typing->checker, matched, type);
            if (matched && type && !with_this)
                gr_note(item, "this rule matches too many kinds for object to be checked");
            matched = with_this;
        }
    }

    gr_each_node(rule, gr_node_field(constraints, "excludeResourceRules")) {
        check_groups(typing, rule);
        gr_each_node(item, gr_node_field(rule, "resources"))
            type_of_resource(typing, rule, item);
    }
    return matched;
}

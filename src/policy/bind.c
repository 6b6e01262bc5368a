/* What a rule needs of its cluster because of what it writes: rights, a place for conditions, and finalizers. */
#include "policy.h"
#include "policy/mutations/writes.h"

bool gr_is_role_binding(const json_t *object)
{
    return gr_is_of_kind(object, GR_RBAC_GROUP, "RoleBinding") ||
           gr_is_of_kind(object, GR_RBAC_GROUP, "ClusterRoleBinding");
}

const char *gr_get_bound_resource(const json_t *binding)
{
    const char *kind = gr_get_str(binding, "roleRef", "kind");
    const char *name = gr_get_str(binding, "roleRef", "name");
    if (gr_is_empty(name) || gr_is_templated(name))
        return NULL;
    if (gr_streq(kind, "ClusterRole"))
        return "clusterroles";
    return gr_streq(kind, "Role") ? "roles" : NULL;
}

void gr_grant_bind(struct gr_unit *unit, const json_t *child)
{
    const char *resource = gr_is_role_binding(child) ? gr_get_bound_resource(child) : NULL;
    if (resource)
        gr_unit_grant(unit, (struct gr_right){GR_RBAC_GROUP, resource, "bind",
                                              .name = gr_get_text(child, "roleRef", "name")});
}

static void add_literal(json_t *names, const json_t *value)
{
    if (json_is_string(value) && !gr_is_templated(json_string_value(value)))
        gr_list_add_once(names, json_string_value(value));
}

static void collect_finalizers(const struct write *write, void *names)
{
    if (!gr_writes_within(write, "metadata.finalizers"))
        return;
    add_literal(names, write->value);
    gr_each(item, write->value)
        add_literal(names, item);
}

/* A wildcard names nothing that could be listed. */
static void note_resource(struct gr_unit *unit, const char *group, const char *resource, const json_t *finalizers)
{
    const struct rule *rule = unit->state;
    if (*group == '*' || strpbrk(resource, "*/"))
        return;

    struct gr_name api_version = gr_join_api_version(group, "*");
    gr_each(finalizer, finalizers)
        gr_resource_set_add(&unit->needs.marked, api_version.text, resource, json_string_value(finalizer));
    each_effect(effect, rule)
        if (effect->type == CONDITION)
            gr_resource_set_add(&unit->needs.conditioned, api_version.text, resource, NULL);
}

void gr_note_writes(struct gr_unit *unit, struct gr_node spec)
{
    const struct rule *rule = unit->state;
    json_auto_t *finalizers = json_array();
    gr_visit_writes(gr_node_field(spec, "mutations"), collect_finalizers, finalizers);
    gr_each_node(effect, gr_node_field(spec, "effects"))
        gr_visit_writes(gr_node_field(effect, "mutate"), collect_finalizers, finalizers);

    gr_each_of(resource_rule, rule->match->rules, rule->match->rule_count)
        gr_each(group, resource_rule->excludes ? NULL : resource_rule->groups)
            gr_each(resource, resource_rule->resources)
                note_resource(unit, json_string_value(group), json_string_value(resource), finalizers);
}

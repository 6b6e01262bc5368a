/* The least rights for a setup. */
#include "internal.h"

struct gr_permissions gr_install_permissions_new(const struct gr_setup *setup, const struct gr_install *install)
{
    struct gr_permissions permissions = {0};
    gr_permissions_merge(&permissions, &setup->permissions);

    bool with_calls = install->with_calls;
    gr_each_of(unit, setup->units, setup->unit_count)
        with_calls |= (*unit)->reconciles || (*unit)->is_driven || (*unit)->handler->operations;
    if (with_calls) {
        gr_permissions_grant(&permissions, (struct gr_right){"authentication.k8s.io", "tokenreviews", .verbs = "create"});
        gr_permissions_grant(&permissions,
                             (struct gr_right){"authorization.k8s.io", "subjectaccessreviews", .verbs = "create"});
    }
    return permissions;
}

static void add_named_rules(json_t *rules, const struct gr_permissions *permissions)
{
    json_auto_t *names = json_object();
    gr_each_of(permission, permissions->items, permissions->count)
        if (permission->name)
            gr_list_add_once(gr_edit_list(names, permission->group, permission->resource, permission->verb),
                             permission->name);

    gr_each_field(group, names)
        gr_each_field(resource, group.value)
            gr_each_field(verb, resource.value)
                json_array_append_new(rules, json_pack("{s:[s], s:[s], s:O, s:[s]}",
                                                       "apiGroups", group.key, "resources", resource.key,
                                                       "resourceNames", verb.value, "verbs", verb.key));
}

/* Resources of one group that have the same verbs share a rule. */
static void add_right(json_t *rules, const char *group, const char *resource, const json_t *given)
{
    json_auto_t *verbs = gr_json_copy(given);
    gr_list_sort(verbs, gr_compare_strings);
    gr_each(rule, rules)
        if (gr_list_has(gr_get(rule, "apiGroups"), group) && gr_json_equal(gr_get(rule, "verbs"), verbs)) {
            gr_list_add_once(gr_edit(rule, "resources"), resource);
            return;
        }
    json_array_append_new(rules,
                          json_pack("{s:[s], s:[s], s:O}", "apiGroups", group, "resources", resource, "verbs", verbs));
}

static void add_general_rules(json_t *rules, const struct gr_permissions *permissions)
{
    json_auto_t *verbs = json_object();
    gr_each_of(permission, permissions->items, permissions->count)
        if (!permission->name)
            gr_list_add_once(gr_edit_list(verbs, permission->group, permission->resource), permission->verb);

    gr_each_field(group, verbs)
        gr_each_field(resource, group.value)
            add_right(rules, group.key, resource.key, resource.value);
}

void gr_fill_cluster_role(json_t *object, const struct gr_setup *setup, const struct gr_install *install)
{
    gr_cleanup(gr_permissions_free) struct gr_permissions permissions = gr_install_permissions_new(setup, install);
    json_t *rules = gr_edit_list(object, "rules");
    add_general_rules(rules, &permissions);
    add_named_rules(rules, &permissions);
    if (install->cgi || (install->url && !permissions.count)) /* it needs no cluster at all */
        return;
    /* A server checks its own registrations, and with its own CA, keeps their caBundle. */
    json_array_append_new(rules, json_pack("{s:[s], s:[s, s], s:[s], s:[s, s*]}",
                                           "apiGroups", "admissionregistration.k8s.io",
                                           "resources", "mutatingwebhookconfigurations",
                                           "validatingwebhookconfigurations",
                                           "resourceNames", install->name,
                                           "verbs", "get", install->url || install->cert_manager ? NULL : "patch"));
}

void gr_fill_role(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *rules = json_pack("[{s:[s], s:[s], s:[s], s:[s]}]",
                              "apiGroups", "", "resources", "configmaps", "resourceNames", install->name, "verbs",
                              "get");
    if (!install->cert_manager)
        json_array_append_new(rules, json_pack("{s:[s], s:[s], s:[o], s:[s, s]}",
                                               "apiGroups", "", "resources", "secrets",
                                               "resourceNames", gr_string_format_new("%s-tls", install->name),
                                               "verbs", "get", "patch"));
    gr_put(object, rules, "rules");
}

void gr_fill_binding(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    const char *role = *gr_namespace_of(object) ? "Role" : "ClusterRole";
    gr_put(object, json_pack("{s:s, s:s, s:s}", "apiGroup", GR_RBAC_GROUP, "kind", role, "name", install->name),
           "roleRef");
    json_t *subjects = json_pack("[{s:s, s:s, s:s}]",
                                 "kind", "ServiceAccount", "name", install->name, "namespace", install->namespace);
    gr_put(object, subjects, "subjects");
}

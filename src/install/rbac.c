/* The least rights for a setup. */
#include "internal.h"

json_t *gr_rights_new(const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *rights = gr_json_copy(setup->rights);
    bool with_calls = install->with_calls;
    for (size_t i = 0; i < setup->unit_count; i++)
        with_calls |= setup->units[i]->reconciles || setup->units[i]->is_driven || setup->units[i]->handler->operations;
    if (with_calls) {
        gr_list_add_once(gr_edit_list(rights, "authentication.k8s.io", "tokenreviews"), "create");
        gr_list_add_once(gr_edit_list(rights, "authorization.k8s.io", "subjectaccessreviews"), "create");
    }
    return rights;
}

json_t *gr_named_rights_new(const struct gr_setup *setup)
{
    json_t *all = json_object();
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_field(group, (*unit)->named_rights) {
            gr_put_default(all, json_object(), group.key);
            gr_rights_merge(gr_edit(all, group.key), group.value);
        }
    return all;
}

static void add_named_rights(json_t *rules, const struct gr_setup *setup)
{
    json_auto_t *rights = gr_named_rights_new(setup);
    gr_each_field(group, rights)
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

void gr_fill_cluster_role(json_t *object, const struct gr_setup *setup, const struct gr_install *install)
{
    json_auto_t *rights = gr_rights_new(setup, install);
    json_t *rules = gr_edit_list(object, "rules");
    gr_each_field(group, rights)
        gr_each_field(resource, group.value)
            add_right(rules, group.key, resource.key, resource.value);
    add_named_rights(rules, setup);
    if (install->cgi || (install->url && !json_object_size(rights))) /* it needs no cluster at all */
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

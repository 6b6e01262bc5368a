/* The roles and bindings that give an install the least rights that its setup needs. */
#include <grapnel/api/audit.h>
#include <grapnel/install/extension.h>

#include "conversions.h"
#include "parts.h"

/* Whether the server takes calls other than reviews. It checks each such caller with the API server. */
static bool takes_calls(const struct gr_setup *setup, const struct gr_install *install)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->reconciles || (*unit)->is_driven || (*unit)->handler->operations)
            return true;
    return install->with_calls;
}

struct gr_permissions gr_install_permissions_new(const struct gr_setup *setup, const struct gr_install *install)
{
    static const struct gr_right authenticate = {"authentication.k8s.io", "tokenreviews", .verbs = "create"};
    static const struct gr_right authorize = {"authorization.k8s.io", "subjectaccessreviews", .verbs = "create"};

    struct gr_permissions permissions = {0};
    gr_each_of(permission, setup->permissions.items, setup->permissions.count) {
        /* A CGI script does nothing in the background. */
        struct gr_right right = {permission->group, permission->resource, permission->verb, .name = permission->name};
        if (!install->cgi || !gr_streq(permission->verb, "watch"))
            gr_permissions_grant(&permissions, right);
    }
    if (install->with_audit)
        gr_audit_grant(setup, &permissions);
    if (gr_extension_stamp(setup) && !install->cgi)
        gr_permissions_grant(&permissions, (struct gr_right){GR_EXTENSION_GROUP, "extensionconfigs",
                                                             .verbs = "get patch", .name = install->name});
    if (takes_calls(setup, install)) {
        gr_permissions_grant(&permissions, authenticate);
        gr_permissions_grant(&permissions, authorize);
    }
    return permissions;
}

static void add_named_rule(json_t *rules, const char *group, const char *resource, const json_t *names,
                           const char *const verbs[])
{
    json_t *rule = json_pack("{s:[s], s:[s], s:O, s:o}",
                             "apiGroups", group,
                             "resources", resource,
                             "resourceNames", names,
                             "verbs", gr_strings_new(verbs));
    json_array_append_new(rules, rule);
}

/* The permissions that are limited to named objects: a rule for each resource and verb. */
static void add_named_rules(json_t *rules, const struct gr_permissions *permissions)
{
    json_auto_t *names_by_group = json_object();
    gr_each_of(permission, permissions->items, permissions->count) {
        if (!permission->name ||
            gr_permissions_allow(permissions, permission->group, permission->resource, permission->verb))
            continue;
        json_t *names = gr_edit_list(names_by_group, permission->group, permission->resource, permission->verb);
        gr_list_add_once(names, permission->name);
    }

    gr_each_field(group, names_by_group)
        gr_each_field(resource, group.value)
            gr_each_field(verb, resource.value)
                add_named_rule(rules, group.key, resource.key, verb.value, GR_STRINGS(verb.key));
}

/* Resources of one group that have the same verbs share a rule. */
static void add_general_rule(json_t *rules, const char *group, const char *resource, const json_t *unsorted_verbs)
{
    json_auto_t *verbs = gr_json_copy(unsorted_verbs);
    gr_list_sort(verbs, gr_compare_strings);
    gr_each(rule, rules) {
        if (gr_list_has(gr_get(rule, "apiGroups"), group) && gr_json_equal(gr_get(rule, "verbs"), verbs)) {
            gr_list_add_once(gr_edit(rule, "resources"), resource);
            return;
        }
    }

    json_t *rule = json_pack("{s:[s], s:[s], s:O}", "apiGroups", group, "resources", resource, "verbs", verbs);
    json_array_append_new(rules, rule);
}

/* The permissions that hold for every object of a resource. */
static void add_general_rules(json_t *rules, const struct gr_permissions *permissions)
{
    json_auto_t *verbs_by_group = json_object();
    gr_each_of(permission, permissions->items, permissions->count)
        if (!permission->name)
            gr_list_add_once(gr_edit_list(verbs_by_group, permission->group, permission->resource), permission->verb);

    gr_each_field(group, verbs_by_group)
        gr_each_field(resource, group.value)
            add_general_rule(rules, group.key, resource.key, resource.value);
}

/* A server checks its own registrations. One with its own CA also keeps their caBundle up to date. */
static void add_registration_rule(json_t *rules, const struct gr_install *install)
{
    json_t *rule = json_pack("{s:[s], s:[s, s], s:[s], s:[s]}",
                             "apiGroups", "admissionregistration.k8s.io",
                             "resources", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
                             "resourceNames", install->name,
                             "verbs", "get");
    if (gr_install_has_own_ca(install))
        gr_list_add_once(gr_edit(rule, "verbs"), "patch");
    json_array_append_new(rules, rule);
}

void gr_fill_cluster_role(json_t *object, const struct gr_setup *setup, const struct gr_install *install)
{
    gr_cleanup(gr_permissions_free) struct gr_permissions permissions = gr_install_permissions_new(setup, install);
    json_t *rules = gr_edit_list(object, "rules");
    add_general_rules(rules, &permissions);
    add_named_rules(rules, &permissions);

    /* A CGI script does nothing in the background, and a server outside that needs no right needs no cluster. */
    bool needs_no_cluster = install->url && !permissions.count;
    if (!install->cgi && !needs_no_cluster) {
        add_registration_rule(rules, install);
        gr_add_crd_rule(rules, setup, install);
    }
}

bool gr_install_uses_lease(const struct gr_setup *setup, const struct gr_install *install)
{
    return !install->cgi && (setup->plans[GR_RECONCILES].count > 0 || install->with_audit);
}

void gr_fill_role(json_t *object, const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *rules = gr_edit_list(object, "rules");
    json_auto_t *own_name = json_pack("[s]", install->name);
    if (gr_install_uses_lease(setup, install))
        add_named_rule(rules, "coordination.k8s.io", "leases", own_name, GR_STRINGS("create", "get", "patch"));
    if (install->url)
        return;

    add_named_rule(rules, "", "configmaps", own_name, GR_STRINGS("get"));
    if (install->cert_manager)
        return;

    json_auto_t *secrets = json_pack("[s+]", install->name, OWN_CA_SECRET_SUFFIX);
    add_named_rule(rules, "", "secrets", secrets, GR_STRINGS("get", "patch"));
}

/* For both a RoleBinding and a ClusterRoleBinding. */
void gr_fill_role_binding(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    const char *role_kind = gr_is_empty(gr_namespace_of(object)) ? "ClusterRole" : "Role";
    json_t *role = json_pack("{s:s, s:s, s:s}", "apiGroup", GR_RBAC_GROUP, "kind", role_kind, "name", install->name);
    gr_put(object, role, "roleRef");

    json_t *subjects = json_pack("[{s:s, s:s, s:s}]",
                                 "kind", "ServiceAccount", "name", install->name, "namespace", install->namespace);
    gr_put(object, subjects, "subjects");
}

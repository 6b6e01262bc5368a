/* The table of an install's objects, and the manifests that are made from it. */
#include <grapnel/install/extension.h>

#include "parts.h"

#define CERT_MANAGER_API "cert-manager.io/v1"

enum {
    MAX_CONFIG_MAP_BYTES = 1 << 20
};

/* The server creates this, because GitOps tools leave Leases out of what they apply. */
#define LEASE_PART \
    { \
        "coordination.k8s.io/v1", "Lease", "", IN_NAMESPACE, NEVER_PRINTED, NULL \
    }

const struct part gr_install_parts[] = {
    /* First, so that a server which meets a changed right or registration finds the configuration that goes with it. */
    {"v1", "ConfigMap", "", IN_NAMESPACE, WITH_DEPLOYMENT, gr_fill_config_map},

    {"v1", "ServiceAccount", "", IN_NAMESPACE, ALWAYS, NULL},
    {RBAC_API, "ClusterRole", "", CLUSTER_WIDE, ALWAYS, gr_fill_cluster_role},
    {RBAC_API, "ClusterRoleBinding", "", CLUSTER_WIDE, ALWAYS, gr_fill_role_binding},
    {RBAC_API, "Role", "", IN_NAMESPACE, WITH_ROLE, gr_fill_role},
    {RBAC_API, "RoleBinding", "", IN_NAMESPACE, WITH_ROLE, gr_fill_role_binding},
    LEASE_PART,

    /* The server fills this Secret in. It does not create it, because a right to create cannot be limited by name. */
    {"v1", "Secret", OWN_CA_SECRET_SUFFIX, IN_NAMESPACE, WITH_OWN_CA, NULL},

    {CERT_MANAGER_API, "Issuer", "-root", IN_NAMESPACE, WITH_CERT_MANAGER, gr_fill_root_issuer},
    {CERT_MANAGER_API, "Certificate", "-ca", IN_NAMESPACE, WITH_CERT_MANAGER, gr_fill_ca_certificate},
    {CERT_MANAGER_API, "Issuer", "", IN_NAMESPACE, WITH_CERT_MANAGER, gr_fill_ca_issuer},
    {CERT_MANAGER_API, "Certificate", "", IN_NAMESPACE, WITH_CERT_MANAGER, gr_fill_serving_certificate},

    {"v1", "Service", "", IN_NAMESPACE, WITH_DEPLOYMENT, gr_fill_service},
    {"policy/v1", "PodDisruptionBudget", "", IN_NAMESPACE, WITH_DEPLOYMENT, gr_fill_disruption_budget},
    {"apps/v1", "Deployment", "", IN_NAMESPACE, WITH_DEPLOYMENT, gr_fill_deployment},

    {GR_REGISTRATION_API, GR_MUTATING_REGISTRATION, "", CLUSTER_WIDE, ALWAYS, gr_fill_registration},
    {GR_REGISTRATION_API, GR_VALIDATING_REGISTRATION, "", CLUSTER_WIDE, ALWAYS, gr_fill_registration},

    /* Last, so that it is removed first. A manager that starts while it leads nowhere exits. */
    {GR_EXTENSION_GROUP "/*", GR_EXTENSION_KIND, "", CLUSTER_WIDE, WITH_HANDLERS, gr_fill_extension},
};
const size_t gr_install_part_count = GR_COUNT(gr_install_parts);

json_t *gr_part_new(const struct part *part, const struct gr_install *install)
{
    struct gr_name name;
    gr_print(name.text, sizeof name.text, "%s%s", install->name, part->suffix);
    struct gr_ref ref = {.api_version = part->api_version, .kind = part->kind, .name = name.text};
    if (part->scope == IN_NAMESPACE)
        ref.namespace = install->namespace;

    json_t *object = gr_object_new(ref);
    gr_put(object, gr_install_labels_new(install), "metadata", "labels");
    return object;
}

json_t *gr_install_lease_new(const struct gr_install *install)
{
    const struct part lease = LEASE_PART;
    return gr_part_new(&lease, install);
}

static bool is_printed(const struct part *part, const struct gr_setup *setup, const struct gr_install *install)
{
    bool has_deployment = !install->url;
    switch (part->condition) {
    case WITH_DEPLOYMENT:
        return has_deployment;
    case WITH_ROLE:
        return has_deployment || gr_install_uses_lease(setup, install);
    case NEVER_PRINTED:
        return false;
    case WITH_HANDLERS:
        return gr_extension_stamp(setup) != 0;
    case WITH_OWN_CA:
        return gr_install_has_own_ca(install);
    case WITH_CERT_MANAGER:
        return has_deployment && install->cert_manager;
    case ALWAYS:
        break;
    }
    return true;
}

static bool check_manifests(const json_t *objects, gr_error *err)
{
    /* What a failed allocation left out could be a right or a webhook, and nothing else would show it. */
    if (gr_memory_failed())
        return gr_fail_memory(err);

    const json_t *config_map = gr_get_item(objects, "kind", "ConfigMap");
    size_t size = json_string_length(gr_get(config_map, "data", "config.yaml"));
    if (size > MAX_CONFIG_MAP_BYTES)
        return gr_fail(err, GR_INVALID,
                       "the configuration takes %zu bytes, and a ConfigMap holds 1 MiB; split it "
                       "over installs with different values of --name",
                       size);
    return true;
}

json_t *gr_manifests_new(const struct gr_setup *setup, const struct gr_install *install, gr_error *err)
{
    /* The namespace is not in the table, because uninstall leaves it. */
    struct gr_ref namespace = {.api_version = "v1", .kind = "Namespace", .name = install->namespace};
    json_auto_t *objects = json_array();
    json_array_append_new(objects, gr_object_new(namespace));

    gr_each_of(part, gr_install_parts, gr_install_part_count) {
        if (!is_printed(part, setup, install))
            continue;
        json_t *object = gr_part_new(part, install);
        if (object && part->fill)
            part->fill(object, setup, install);
        json_array_append_new(objects, object);
    }

    if (!check_manifests(objects, err))
        return NULL;
    return gr_steal(objects);
}

/* The objects of an install. Both manifests and uninstall read this table. */
#include <grapnel/tls/rotator.h>

#include "internal.h"

enum {
    MAX_CONFIG_MAP = 1 << 20
};

const char *const gr_registration_kinds[] = {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", NULL};

static json_t *suffixed_new(const struct gr_install *install, const char *suffix)
{
    return gr_string_format_new("%s%s", install->name, suffix);
}

static void fill_root_issuer(json_t *object, GR_UNUSED const struct gr_setup *setup,
                             GR_UNUSED const struct gr_install *install)
{
    gr_put(object, json_object(), "spec", "selfSigned");
}

/* The key is kept, so that a renewed CA still verifies the certificate in service. */
static void fill_authority(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *spec = json_pack("{s:b, s:s, s:s, s:o, s:{s:s, s:s}, s:{s:o}}",
                             "isCA", true, "commonName", "grapnel CA", "duration", "87600h",
                             "secretName", suffixed_new(install, "-ca"),
                             "privateKey", "algorithm", "ECDSA", "rotationPolicy", "Never",
                             "issuerRef", "name", suffixed_new(install, "-root"));
    gr_put(object, spec, "spec");
}

static void fill_issuer(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    gr_put(object, suffixed_new(install, "-ca"), "spec", "ca", "secretName");
}

static void fill_certificate(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *spec = json_pack("{s:o, s:o, s:{s:s}, s:{s:s}}",
                             "dnsNames", gr_service_hosts_new(install->name, install->namespace),
                             "secretName", suffixed_new(install, "-serving"),
                             "privateKey", "algorithm", "ECDSA",
                             "issuerRef", "name", install->name);
    gr_put(object, spec, "spec");
}

const struct part gr_install_parts[] = {
    {"v1", "ServiceAccount", "", IN_NAMESPACE, ALWAYS, NULL},
    {RBAC_API, "ClusterRole", "", CLUSTER_WIDE, ALWAYS, gr_fill_cluster_role},
    {RBAC_API, "ClusterRoleBinding", "", CLUSTER_WIDE, ALWAYS, gr_fill_binding},
    {RBAC_API, "Role", "", IN_NAMESPACE, IN_CLUSTER, gr_fill_role},
    {RBAC_API, "RoleBinding", "", IN_NAMESPACE, IN_CLUSTER, gr_fill_binding},
    {"v1", "Secret", "-tls", IN_NAMESPACE, OWN_CA, NULL}, /* here, since a right to create cannot be limited by name */
    {CERT_MANAGER_API, "Issuer", "-root", IN_NAMESPACE, CERT_MANAGER, fill_root_issuer},
    {CERT_MANAGER_API, "Certificate", "-ca", IN_NAMESPACE, CERT_MANAGER, fill_authority},
    {CERT_MANAGER_API, "Issuer", "", IN_NAMESPACE, CERT_MANAGER, fill_issuer},
    {CERT_MANAGER_API, "Certificate", "", IN_NAMESPACE, CERT_MANAGER, fill_certificate},
    {"v1", "ConfigMap", "", IN_NAMESPACE, IN_CLUSTER, gr_fill_config_map},
    {"v1", "Service", "", IN_NAMESPACE, IN_CLUSTER, gr_fill_service},
    {"policy/v1", "PodDisruptionBudget", "", IN_NAMESPACE, IN_CLUSTER, gr_fill_disruption_budget},
    {"apps/v1", "Deployment", "", IN_NAMESPACE, IN_CLUSTER, gr_fill_deployment},
    {GR_REGISTRATION_API, "MutatingWebhookConfiguration", "", CLUSTER_WIDE, ALWAYS, gr_fill_registration},
    {GR_REGISTRATION_API, "ValidatingWebhookConfiguration", "", CLUSTER_WIDE, ALWAYS, gr_fill_registration},
    {0},
};

json_t *gr_install_labels_new(const struct gr_install *install)
{
    return json_pack("{s:s, s:s}", GR_NAME_LABEL, "grapnel", GR_INSTANCE_LABEL, install->name);
}

json_t *gr_part_new(const struct part *part, const struct gr_install *install)
{
    struct gr_name name;
    gr_print(name.text, sizeof name.text, "%s%s", install->name, part->suffix);
    const char *namespace = part->scope == IN_NAMESPACE ? install->namespace : NULL;
    json_t *object = gr_object_new((struct gr_ref){part->api_version, part->kind, namespace, name.text});
    gr_put(object, gr_install_labels_new(install), "metadata", "labels");
    return object;
}

static bool belongs(const struct part *part, const struct gr_install *install)
{
    if (part->variant == ALWAYS || install->url)
        return part->variant == ALWAYS;
    return part->variant == IN_CLUSTER || (part->variant == CERT_MANAGER) == install->cert_manager;
}

json_t *gr_manifests_new(const struct gr_setup *setup, const struct gr_install *install, gr_error *err)
{
    json_auto_t *objects = json_array();
    json_array_append_new(objects, gr_object_new((struct gr_ref){"v1", "Namespace", .name = install->namespace}));
    for (const struct part *part = gr_install_parts; part->kind; part++) {
        json_t *object = belongs(part, install) ? gr_part_new(part, install) : NULL;
        if (object && part->fill)
            part->fill(object, setup, install);
        json_array_append_new(objects, object);
    }
    size_t size = json_string_length(gr_get(gr_get_item(objects, "kind", "ConfigMap"), "data", "config.yaml"));
    bool ok = (!gr_memory_failed() || gr_fail_memory(err)) &&
              (size <= MAX_CONFIG_MAP ||
               gr_fail(err, GR_INVALID, "the configuration takes %zu bytes, and a ConfigMap holds 1 MiB; split it "
                                        "over installs with different values of --name",
                       size));
    return ok ? json_incref(objects) : NULL;
}

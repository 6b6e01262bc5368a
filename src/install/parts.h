/* The objects that an install consists of, called its parts. The table in parts.c lists them; `manifests` prints
 * them and `uninstall` removes them. To add one, add a row there and a function that fills it in.
 * No I/O; any thread may call. */
#pragma once

#include <grapnel/install/install.h>

#define RBAC_API GR_RBAC_GROUP "/v1"
#define NAME_LABEL "app.kubernetes.io/name"
#define INSTANCE_LABEL "app.kubernetes.io/instance"
#define CONTAINER_NAME "grapnel"
#define AUDIT_FLAG "--audit-interval"

/* What follows the install's name in the name of the Secret with the serving certificate. */
#define OWN_CA_SECRET_SUFFIX "-tls"
#define CERT_MANAGER_SECRET_SUFFIX "-serving"

enum {
    SERVICE_PORT = 8443
};

#define INJECT_CA_ANNOTATION "cert-manager.io/inject-ca-from"

/* Whether its servers make their own certificates, and so keep each caBundle up to date. */
static inline bool gr_install_has_own_ca(const struct gr_install *install)
{
    return !install->url && !install->cert_manager;
}

enum part_scope {
    CLUSTER_WIDE,
    IN_NAMESPACE
};

/* Which installs have a part. */
enum part_condition {
    ALWAYS,
    WITH_DEPLOYMENT,
    WITH_ROLE,        /* a Deployment, or any server that sweeps or audits */
    NEVER_PRINTED,    /* the server makes it */
    WITH_HANDLERS,    /* for Cluster API */
    WITH_OWN_CA,      /* a Deployment that makes its own certificates */
    WITH_CERT_MANAGER /* a Deployment that gets them from cert-manager */
};

/* Fills in an object that has only its identity and labels so far. */
typedef void part_filler(json_t *object, const struct gr_setup *setup, const struct gr_install *install);

struct part {
    const char *api_version;
    const char *kind;
    const char *suffix; /* what follows the install's name in the object's name */
    enum part_scope scope;
    enum part_condition condition;
    part_filler *fill; /* or NULL */
};

/* parts.c. The table is in the order to apply them. */
extern const struct part gr_install_parts[];
extern const size_t gr_install_part_count;
json_t *gr_part_new(const struct part *part, const struct gr_install *install); /* only its identity and labels */

/* labels.c: the labels of every part and every Pod, and a LabelSelector for them. */
json_t *gr_install_labels_new(const struct gr_install *install);
json_t *gr_install_selector_new(const struct gr_install *install);

/* rbac.c. The permissions are all that a setup needs cluster-wide. */
struct gr_permissions gr_install_permissions_new(const struct gr_setup *setup, const struct gr_install *install);
bool gr_install_uses_lease(const struct gr_setup *setup, const struct gr_install *install);
part_filler gr_fill_cluster_role;
part_filler gr_fill_role;
part_filler gr_fill_role_binding;

/* cert_manager.c */
part_filler gr_fill_root_issuer;
part_filler gr_fill_ca_certificate;
part_filler gr_fill_ca_issuer;
part_filler gr_fill_serving_certificate;

/* workload.c */
int gr_install_port(const struct gr_install *install);
part_filler gr_fill_config_map;
part_filler gr_fill_service;
part_filler gr_fill_disruption_budget;
part_filler gr_fill_deployment;

/* extension.c */
part_filler gr_fill_extension;

/* registration.c */
part_filler gr_fill_registration;

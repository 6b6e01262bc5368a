/* What the files of this folder share. */
#pragma once

#include <grapnel/install/cluster.h>

#define RBAC_API GR_RBAC_GROUP "/v1"
#define CERT_MANAGER_API "cert-manager.io/v1"

/* One kind of object in an install, by its kind and what follows the install's name. */
struct part {
    const char *api_version, *kind, *suffix;
    enum {
        CLUSTER_WIDE,
        IN_NAMESPACE
    } scope;
    enum {
        ALWAYS,
        IN_CLUSTER,
        OWN_CA,
        CERT_MANAGER
    } variant;
    void (*fill)(json_t *object, const struct gr_setup *setup, const struct gr_install *install); /* or NULL */
};

/* In the order to apply them. It ends with a zeroed row. */
extern const struct part gr_install_parts[];

/* With only its identity and labels. */
json_t *gr_part_new(const struct part *part, const struct gr_install *install);
json_t *gr_install_labels_new(const struct gr_install *install);

/* With the webhooks that webhooks.h plans. */
void gr_fill_registration(json_t *object, const struct gr_setup *setup, const struct gr_install *install);

/* All that a setup needs cluster-wide. */
struct gr_permissions gr_install_permissions_new(const struct gr_setup *setup, const struct gr_install *install);

void gr_fill_cluster_role(json_t *object, const struct gr_setup *setup, const struct gr_install *install);
void gr_fill_role(json_t *object, const struct gr_setup *setup, const struct gr_install *install);
void gr_fill_binding(json_t *object, const struct gr_setup *setup, const struct gr_install *install);

void gr_fill_config_map(json_t *object, const struct gr_setup *setup, const struct gr_install *install);
void gr_fill_service(json_t *object, const struct gr_setup *setup, const struct gr_install *install);
void gr_fill_deployment(json_t *object, const struct gr_setup *setup, const struct gr_install *install);
void gr_fill_disruption_budget(json_t *object, const struct gr_setup *setup, const struct gr_install *install);

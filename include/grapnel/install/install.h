/* What a cluster must hold for a setup to work, as objects to apply. No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/setup.h>

/* An install has one registration of each kind, and both have the install's name. */
#define GR_REGISTRATION_API "admissionregistration.k8s.io/v1"
#define GR_MUTATING_REGISTRATION "MutatingWebhookConfiguration"
#define GR_VALIDATING_REGISTRATION "ValidatingWebhookConfiguration"

#define GR_DEFAULT_INSTALL_NAME "grapnel"

#define GR_DEFAULT_PORT 8443 /* for HTTPS, in the Pods */
#define GR_PROBE_PORT 8080   /* for health and metrics */

/* One install of grapnel. A cluster may have several, with different names. Borrows all that it points to. */
struct gr_install {
    const char *name;
    const char *namespace;
    bool with_calls;               /* grant the rights to check callers, even if nothing is reconciled */
    bool with_audit;               /* grant the rights to audit, and have a Deployment do so */
    const char *extension_version; /* of Cluster API's ExtensionConfig; NULL for the newest */

    /* For a server outside the cluster. */
    const char *url;
    const char *ca_bundle; /* PEM; may be NULL */
    bool cgi;              /* a CGI script has no queue, so nothing is observed */

    /* For a Deployment, when there is no url. The lists end in NULL, and may themselves be NULL. */
    bool cert_manager;
    const char *image;
    int port;                           /* on which the Pods listen; 0 for the default */
    const char *const *extra_arguments; /* for `grapnel serve` */
    const char *const *mounted_secrets;
};

/* An array of every object, in the order to apply them: the registrations are last. */
json_t *gr_manifests_new(const struct gr_setup *setup, const struct gr_install *install, gr_error *err);

/* The data of the install's ConfigMap. It loads to a setup that does the same. */
json_t *gr_config_data_new(const struct gr_setup *setup);

/* A short name for the configuration, which is the same for a setup and for the one that loads from its ConfigMap. */
struct gr_name gr_config_hash(const struct gr_setup *setup);

/* For a stored registration, which may be NULL, that still has webhooks under their names of release 0.1.0: what to
 * apply so that it also has those that the manifests will print, with no rules. Otherwise NULL. */
json_t *gr_name_reservation_new(const json_t *stored, const struct gr_setup *setup, const struct gr_install *install);

/* The Lease that the install's servers make and hold, with only its identity and labels. */
json_t *gr_install_lease_new(const struct gr_install *install);

/* The args of the Deployment's container: "serve", and then its flags. */
json_t *gr_serve_arguments_new(const struct gr_install *install);

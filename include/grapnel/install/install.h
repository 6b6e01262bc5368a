/* What a cluster must hold for a setup to work, as objects to apply. No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/setup.h>

#define GR_REGISTRATION_API "admissionregistration.k8s.io/v1"
#define GR_INSTANCE_LABEL "app.kubernetes.io/instance"
#define GR_NAME_LABEL "app.kubernetes.io/name"

enum {
    GR_SERVICE_PORT = 8443
};

/* Borrows all that it points to. */
struct gr_install {
    const char *name, *namespace;
    bool with_calls; /* the rights to check callers, even if nothing is reconciled */

    /* For a server outside the cluster. */
    const char *url;
    const char *ca_bundle; /* PEM; may be NULL */
    bool cgi;              /* it has no queue, so nothing is observed */

    /* Otherwise. The arrays are of strings, and may be NULL. */
    bool cert_manager;
    const char *image;
    const json_t *arguments, *secrets;
};

/* Every object, in the order to apply them: the registrations are last. */
json_t *gr_manifests_new(const struct gr_setup *setup, const struct gr_install *install, gr_error *err);

/* What follows `grapnel` on the Deployment's command line. */
json_t *gr_serve_arguments_new(const struct gr_install *install);

/* The kinds of the two registrations, then NULL. */
extern const char *const gr_registration_kinds[];

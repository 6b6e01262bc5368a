/* The objects with which cert-manager makes an install's certificates. They form a chain: a self-signed Issuer
 * signs a CA Certificate, and an Issuer that uses this CA signs the serving Certificate. */
#include <grapnel/tls/rotator.h>

#include "parts.h"

static json_t *suffixed_name_new(const struct gr_install *install, const char *suffix)
{
    return gr_string_format_new("%s%s", install->name, suffix);
}

void gr_fill_root_issuer(json_t *object, GR_UNUSED const struct gr_setup *setup,
                         GR_UNUSED const struct gr_install *install)
{
    gr_put(object, json_object(), "spec", "selfSigned");
}

void gr_fill_ca_certificate(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    gr_put(object, json_true(), "spec", "isCA");
    gr_set_text(object, "grapnel CA", "spec", "commonName");
    gr_set_text(object, "87600h", "spec", "duration");
    gr_put(object, suffixed_name_new(install, "-ca"), "spec", "secretName");
    gr_set_text(object, "ECDSA", "spec", "privateKey", "algorithm");

    /* The key is kept, so that a renewed CA still verifies the certificate in service. */
    gr_set_text(object, "Never", "spec", "privateKey", "rotationPolicy");
    gr_put(object, suffixed_name_new(install, "-root"), "spec", "issuerRef", "name");
}

void gr_fill_ca_issuer(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    gr_put(object, suffixed_name_new(install, "-ca"), "spec", "ca", "secretName");
}

void gr_fill_serving_certificate(json_t *object, GR_UNUSED const struct gr_setup *setup,
                                 const struct gr_install *install)
{
    gr_put(object, gr_service_hosts_new(install->name, install->namespace), "spec", "dnsNames");
    gr_put(object, suffixed_name_new(install, CERT_MANAGER_SECRET_SUFFIX), "spec", "secretName");
    gr_set_text(object, "ECDSA", "spec", "privateKey", "algorithm");
    gr_set_text(object, install->name, "spec", "issuerRef", "name");
}

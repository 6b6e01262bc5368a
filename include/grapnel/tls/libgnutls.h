/* What we call of GnuTLS, which is opened at first use. See base/library.h. */
#pragma once

#include <grapnel/base/library.h>

#include <gnutls/abstract.h>
#include <gnutls/x509.h>

#define LIBGNUTLS_SONAME "libgnutls.so.30"
#define LIBGNUTLS_FUNCTIONS(X) \
    X(gnutls_certificate_allocate_credentials) \
    X(gnutls_certificate_free_credentials) \
    X(gnutls_certificate_get_peers) \
    X(gnutls_certificate_get_trust_list) \
    X(gnutls_certificate_server_set_request) \
    X(gnutls_certificate_set_x509_key_mem) \
    X(gnutls_certificate_set_x509_trust_mem) \
    X(gnutls_credentials_set) \
    X(gnutls_strerror) \
    X(gnutls_x509_crt_deinit) \
    X(gnutls_x509_crt_get_subject) \
    X(gnutls_x509_crt_import) \
    X(gnutls_x509_crt_init) \
    X(gnutls_x509_dn_get_rdn_ava) \
    X(gnutls_x509_trust_list_verify_crt2)

GR_DECLARE_LIBRARY(libgnutls, LIBGNUTLS_FUNCTIONS);

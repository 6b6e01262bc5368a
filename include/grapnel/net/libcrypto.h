/* What we call of OpenSSL's libcrypto, which is opened at first use. See base/library.h. */
#pragma once

#include <grapnel/base/library.h>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#define LIBCRYPTO_SONAME "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#define LIBCRYPTO_FUNCTIONS(X) \
    X(ASN1_INTEGER_set_uint64) \
    X(ASN1_TIME_to_tm) \
    X(BIO_ctrl) \
    X(BIO_free) \
    X(BIO_new) \
    X(BIO_new_mem_buf) \
    X(BIO_s_mem) \
    X(ERR_clear_error) \
    X(ERR_get_error) \
    X(ERR_reason_error_string) \
    X(EVP_DigestSign) \
    X(EVP_DigestSignInit) \
    X(EVP_MD_CTX_free) \
    X(EVP_MD_CTX_new) \
    X(EVP_PKEY_Q_keygen) \
    X(EVP_PKEY_free) \
    X(EVP_PKEY_is_a) \
    X(EVP_sha256) \
    X(PEM_read_bio_PrivateKey) \
    X(PEM_read_bio_X509) \
    X(PEM_write_bio_PrivateKey_traditional) \
    X(PEM_write_bio_X509) \
    X(RAND_bytes) \
    X(SHA256) \
    X(X509V3_EXT_conf_nid) \
    X(X509V3_set_ctx) \
    X(X509_EXTENSION_free) \
    X(X509_NAME_add_entry_by_NID) \
    X(X509_add_ext) \
    X(X509_check_host) \
    X(X509_check_ip_asc) \
    X(X509_check_private_key) \
    X(X509_free) \
    X(X509_get0_notAfter) \
    X(X509_get0_notBefore) \
    X(X509_get_serialNumber) \
    X(X509_get_subject_name) \
    X(X509_getm_notAfter) \
    X(X509_getm_notBefore) \
    X(X509_gmtime_adj) \
    X(X509_new) \
    X(X509_set_issuer_name) \
    X(X509_set_pubkey) \
    X(X509_set_version) \
    X(X509_sign) \
    X(X509_verify)

GR_DECLARE_LIBRARY(libcrypto, LIBCRYPTO_FUNCTIONS);

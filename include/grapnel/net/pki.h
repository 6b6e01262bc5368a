/* Certificates, keys and random text, all as PEM or plain strings. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

struct gr_key_pair {
    struct gr_buf certificate;
    struct gr_buf key;
};
void gr_key_pair_free(struct gr_key_pair *pair);
#define gr_auto_key_pair gr_cleanup(gr_key_pair_free) struct gr_key_pair

enum gr_certificate_use {
    GR_USE_CA,
    GR_USE_SERVER,
    GR_USE_CLIENT
};

struct gr_certificate_request {
    enum gr_certificate_use use;
    const char *common_name;
    const char *organization; /* may be NULL */
    const char *const *hosts; /* DNS names and IPs, NULL-terminated, or NULL */
    int64_t life_s;
    bool rsa; /* RSA 2048 in PKCS#1, for peers that expect it; otherwise P-256 */
};

/* Replaces out with a new key and its certificate, signed by issuer, or by itself
 * if that is NULL. It is valid from five minutes ago, to allow for slow clocks. */
bool gr_pki_issue(const struct gr_certificate_request *request, const struct gr_key_pair *issuer,
                  struct gr_key_pair *out, gr_error *err);

struct gr_validity {
    int64_t not_before; /* Unix seconds */
    int64_t not_after;  /* Unix seconds */
};

/* Checks that both parts parse and belong together. validity may be NULL. */
bool gr_pki_check(const struct gr_key_pair *pair, struct gr_validity *validity, gr_error *err);

/* Whether pair is sound, signed by issuer and valid for every host, with more than
 * the given share of its life left. issuer and hosts may be NULL. */
bool gr_pki_is_current(const struct gr_key_pair *pair, const struct gr_key_pair *issuer,
                       const char *const hosts[], double share_left);

/* Appends those certificates of a PEM bundle that have not expired. */
void gr_pki_add_unexpired(struct gr_buf *out, const char *bundle);

/* Fills out with size - 1 random characters of alphabet. */
bool gr_random_text(char *out, size_t size, const char *alphabet, gr_error *err);

/* Appends the base64 of an RSA PKCS#1 v1.5 signature over SHA-256. passphrase may be NULL. */
bool gr_pki_sign(const char *key, const char *passphrase, const struct gr_buf *text, struct gr_buf *out, gr_error *err);

/* The SHA-256 of data, in base64. */
void gr_buf_add_sha256(struct gr_buf *buf, const void *data, size_t len);

/* The same in lower-case hexadecimal. */
void gr_buf_add_sha256_hex(struct gr_buf *buf, const void *data, size_t len);

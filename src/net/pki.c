#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/net/address.h>
#include <grapnel/net/pki.h>

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

enum {
    CLOCK_SLACK_S = 300
};

struct parsed {
    X509 *certificate;
    EVP_PKEY *key;
};

static void free_parsed(struct parsed *parsed)
{
    X509_free(parsed->certificate);
    EVP_PKEY_free(parsed->key);
    ERR_clear_error(); /* a stale entry would confuse this thread's next TLS call */
}

static void free_bio(BIO **bio)
{
    BIO_free(*bio);
}

void gr_key_pair_free(struct gr_key_pair *pair)
{
    if (pair->key.data)
        explicit_bzero(pair->key.data, pair->key.len);
    gr_buf_free(&pair->certificate);
    gr_buf_free(&pair->key);
}

static bool parse(const struct gr_key_pair *pair, struct parsed *out, gr_error *err)
{
    gr_cleanup(free_bio) BIO *certificate = BIO_new_mem_buf(gr_buf_text(&pair->certificate), -1);
    gr_cleanup(free_bio) BIO *key = BIO_new_mem_buf(gr_buf_text(&pair->key), -1);
    if (!certificate || !key)
        return gr_fail_memory(err);
    char no_passphrase[] = "";
    out->certificate = PEM_read_bio_X509(certificate, NULL, NULL, no_passphrase);
    out->key = PEM_read_bio_PrivateKey(key, NULL, NULL, no_passphrase);
    if (!out->certificate)
        return gr_fail(err, GR_INVALID, "the certificate is not valid PEM");
    if (!out->key)
        return gr_fail(err, GR_INVALID, "the key is not a valid, unencrypted PEM key");
    if (!X509_check_private_key(out->certificate, out->key))
        return gr_fail(err, GR_INVALID, "the key does not belong to the certificate");
    return true;
}

static int64_t unix_time(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

static struct gr_validity validity_of(const X509 *certificate)
{
    return (struct gr_validity){
        .not_before = unix_time(X509_get0_notBefore(certificate)),
        .not_after = unix_time(X509_get0_notAfter(certificate)),
    };
}

bool gr_pki_check(const struct gr_key_pair *pair, struct gr_validity *validity, gr_error *err)
{
    gr_cleanup(free_parsed) struct parsed parsed = {0};
    if (!parse(pair, &parsed, err))
        return false;
    if (validity)
        *validity = validity_of(parsed.certificate);
    return true;
}

static bool is_ip(const char *host)
{
    return gr_parse_ip(host, &(struct gr_address){0});
}

bool gr_pki_is_current(const struct gr_key_pair *pair, const struct gr_key_pair *issuer,
                       const char *const hosts[], double share_left)
{
    gr_cleanup(free_parsed) struct parsed own = {0};
    gr_cleanup(free_parsed) struct parsed signer = {0};
    gr_error ignored;
    if (!parse(pair, &own, &ignored))
        return false;
    if (issuer && (!parse(issuer, &signer, &ignored) || X509_verify(own.certificate, signer.key) != 1))
        return false;
    for (; hosts && *hosts; hosts++)
        if ((is_ip(*hosts) ? X509_check_ip_asc(own.certificate, *hosts, 0)
                           : X509_check_host(own.certificate, *hosts, 0, 0, NULL)) != 1)
            return false;
    struct gr_validity validity = validity_of(own.certificate);
    int64_t life = validity.not_after - validity.not_before - CLOCK_SLACK_S;
    int64_t left = validity.not_after - gr_unix_now();
    return left > 0 && (double)left > (double)life * share_left;
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool ok = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return ok;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct gr_certificate_request *request,
                           const char *alt_names)
{
    bool ca = request->use == GR_USE_CA;
    char usage[64];
    gr_print(usage, sizeof usage, "critical,digitalSignature%s%s",
             request->rsa ? ",keyEncipherment" : "", ca ? ",keyCertSign" : "");
    return add_extension(certificate, issuer, NID_basic_constraints,
                         ca ? "critical,CA:TRUE,pathlen:0" : "critical,CA:FALSE") &&
           add_extension(certificate, issuer, NID_key_usage, usage) &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
           (ca || add_extension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer")) &&
           (ca || add_extension(certificate, issuer, NID_ext_key_usage,
                                request->use == GR_USE_SERVER ? "serverAuth" : "clientAuth")) &&
           (!*alt_names || add_extension(certificate, issuer, NID_subject_alt_name, alt_names));
}

/* Naming the string type skips OpenSSL's limit of 64 characters, which Go lacks. */
static bool add_name_part(X509 *certificate, int nid, const char *text)
{
    return !text || X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, V_ASN1_UTF8STRING,
                                               (const unsigned char *)text, -1, -1, 0);
}

static bool describe(struct parsed *own, X509 *issuer, const struct gr_certificate_request *request)
{
    X509 *certificate = own->certificate;
    uint64_t serial;
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1) &&
           X509_set_version(certificate, X509_VERSION_3) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -CLOCK_SLACK_S) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), (long)request->life_s) &&
           add_name_part(certificate, NID_organizationName, request->organization) &&
           add_name_part(certificate, NID_commonName, request->common_name) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_set_pubkey(certificate, own->key);
}

static bool list_alt_names(const char *const *hosts, struct gr_buf *out, gr_error *err)
{
    for (; hosts && *hosts; hosts++) {
        const char *rest = *hosts + (gr_starts_with(*hosts, "*.") ? 2 : 0);
        bool named = *rest;
        for (; *rest; rest++)
            named = named && (isalnum((unsigned char)*rest) || strchr("-._", *rest));
        if (!named && !is_ip(*hosts))
            return gr_fail(err, GR_INVALID, "\"%s\" is neither a DNS name nor an IP address", *hosts);
        gr_buf_separate(out, ",");
        gr_buf_printf(out, "%s:%s", is_ip(*hosts) ? "IP" : "DNS", *hosts);
    }
    return true;
}

/* Appends the certificate, or if that is NULL, the key. */
static bool add_pem(struct gr_buf *out, X509 *certificate, EVP_PKEY *key)
{
    gr_cleanup(free_bio) BIO *bio = BIO_new(BIO_s_mem());
    if (!bio || !(certificate ? PEM_write_bio_X509(bio, certificate)
                              : PEM_write_bio_PrivateKey_traditional(bio, key, NULL, NULL, 0, NULL, NULL)))
        return false;
    char *text;
    long len = BIO_get_mem_data(bio, &text);
    gr_buf_add(out, text, (size_t)len);
    return !out->failed;
}

bool gr_pki_issue(const struct gr_certificate_request *request, const struct gr_key_pair *issuer,
                  struct gr_key_pair *out, gr_error *err)
{
    gr_cleanup(free_parsed) struct parsed authority = {0};
    gr_auto_buf alt_names = {0};
    if ((issuer && !parse(issuer, &authority, err)) || !list_alt_names(request->hosts, &alt_names, err))
        return false;

    gr_cleanup(free_parsed) struct parsed own = {
        .certificate = X509_new(),
        .key = request->rsa ? EVP_RSA_gen(2048) : EVP_EC_gen("P-256"),
    };
    const struct parsed *signer = issuer ? &authority : &own;
    gr_key_pair_free(out);
    if (own.certificate && own.key && describe(&own, signer->certificate, request) &&
        add_extensions(own.certificate, signer->certificate, request, gr_buf_text(&alt_names)) &&
        X509_sign(own.certificate, signer->key, EVP_sha256()) &&
        add_pem(&out->certificate, own.certificate, NULL) && add_pem(&out->key, NULL, own.key))
        return true;
    return gr_fail(err, GR_INTERNAL, "cannot issue a certificate: %s",
                   gr_or(ERR_reason_error_string(ERR_get_error()), "out of memory"));
}

void gr_pki_add_unexpired(struct gr_buf *out, const char *bundle)
{
    gr_cleanup(free_bio) BIO *bio = BIO_new_mem_buf(gr_or(bundle, ""), -1);
    for (X509 *certificate; bio && (certificate = PEM_read_bio_X509(bio, NULL, NULL, (char[]){""}));) {
        if (validity_of(certificate).not_after > gr_unix_now())
            add_pem(out, certificate, NULL);
        X509_free(certificate);
    }
    ERR_clear_error();
}

bool gr_random_text(char *out, size_t size, const char *alphabet, gr_error *err)
{
    for (size_t i = 0; i + 1 < size; i++) {
        uint32_t draw;
        if (RAND_bytes((unsigned char *)&draw, sizeof draw) != 1)
            return gr_fail(err, GR_INTERNAL, "no random numbers are available");
        out[i] = alphabet[draw % strlen(alphabet)];
    }
    out[size - 1] = '\0';
    return true;
}

bool gr_pki_sign(const char *key, const char *passphrase, const struct gr_buf *text, struct gr_buf *out, gr_error *err)
{
    gr_cleanup(free_bio) BIO *bio = BIO_new_mem_buf(key, -1);
    gr_cleanup(free_parsed) struct parsed parsed = {
        .key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, (void *)gr_or(passphrase, "")) : NULL};
    if (!parsed.key || !EVP_PKEY_is_a(parsed.key, "RSA"))
        return gr_fail(err, GR_INVALID, "not an RSA private key in PEM, or its passphrase is wrong");
    unsigned char signature[2048];
    size_t len = sizeof signature;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, parsed.key) == 1 &&
              EVP_DigestSign(context, signature, &len, (const unsigned char *)gr_buf_text(text), text->len) == 1;
    EVP_MD_CTX_free(context);
    gr_buf_add_base64(out, signature, ok ? len : 0);
    return ok || gr_fail(err, GR_INTERNAL, "cannot sign with that key");
}

void gr_buf_add_sha256(struct gr_buf *buf, const void *data, size_t len)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (SHA256(data, len, digest))
        gr_buf_add_base64(buf, digest, sizeof digest);
    else
        buf->failed = true;
}

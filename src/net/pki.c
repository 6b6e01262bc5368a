/* Issues and checks X.509 certificates, with OpenSSL. */
#include <grapnel/base/clock.h>
#include <grapnel/net/address.h>
#include <grapnel/net/libcrypto.h>
#include <grapnel/net/pki.h>

#include <ctype.h>

enum {
    CLOCK_SLACK_S = 300
};

struct parsed {
    X509 *certificate;
    EVP_PKEY *key;
};

static void free_parsed(struct parsed *parsed)
{
    libcrypto()->X509_free(parsed->certificate);
    libcrypto()->EVP_PKEY_free(parsed->key);
    libcrypto()->ERR_clear_error(); /* a stale entry would confuse this thread's next TLS call */
}

static void free_bio(BIO **bio)
{
    libcrypto()->BIO_free(*bio);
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
    gr_cleanup(free_bio) BIO *certificate = libcrypto()->BIO_new_mem_buf(gr_buf_text(&pair->certificate), -1);
    gr_cleanup(free_bio) BIO *key = libcrypto()->BIO_new_mem_buf(gr_buf_text(&pair->key), -1);
    if (!certificate || !key)
        return gr_fail_memory(err);
    char no_passphrase[] = "";
    out->certificate = libcrypto()->PEM_read_bio_X509(certificate, NULL, NULL, no_passphrase);
    out->key = libcrypto()->PEM_read_bio_PrivateKey(key, NULL, NULL, no_passphrase);
    if (!out->certificate)
        return gr_fail(err, GR_INVALID, "the certificate is not valid PEM");
    if (!out->key)
        return gr_fail(err, GR_INVALID, "the key is not a valid, unencrypted PEM key");
    if (!libcrypto()->X509_check_private_key(out->certificate, out->key))
        return gr_fail(err, GR_INVALID, "the key does not belong to the certificate");
    return true;
}

static int64_t unix_time(const ASN1_TIME *time)
{
    struct tm parts;
    if (!libcrypto()->ASN1_TIME_to_tm(time, &parts))
        return 0;
    return timegm(&parts);
}

static struct gr_validity validity_of(const X509 *certificate)
{
    return (struct gr_validity){
        .not_before = unix_time(libcrypto()->X509_get0_notBefore(certificate)),
        .not_after = unix_time(libcrypto()->X509_get0_notAfter(certificate)),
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

static bool is_valid_for(X509 *certificate, const char *host)
{
    if (is_ip(host))
        return libcrypto()->X509_check_ip_asc(certificate, host, 0) == 1;
    return libcrypto()->X509_check_host(certificate, host, 0, 0, NULL) == 1;
}

static bool is_signed_by(X509 *certificate, const struct gr_key_pair *issuer)
{
    gr_cleanup(free_parsed) struct parsed signer = {0};
    gr_error ignored;
    return parse(issuer, &signer, &ignored) && libcrypto()->X509_verify(certificate, signer.key) == 1;
}

bool gr_pki_is_current(const struct gr_key_pair *pair, const struct gr_key_pair *issuer,
                       const char *const hosts[], double share_left)
{
    gr_cleanup(free_parsed) struct parsed own = {0};
    gr_error ignored;
    if (!parse(pair, &own, &ignored))
        return false;
    if (issuer && !is_signed_by(own.certificate, issuer))
        return false;
    for (size_t i = 0; hosts && hosts[i]; i++)
        if (!is_valid_for(own.certificate, hosts[i]))
            return false;

    struct gr_validity validity = validity_of(own.certificate);
    int64_t life = validity.not_after - validity.not_before - CLOCK_SLACK_S;
    int64_t left = validity.not_after - gr_unix_now();
    return left > 0 && (double)left > (double)life * share_left;
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    libcrypto()->X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = libcrypto()->X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool ok = extension && libcrypto()->X509_add_ext(certificate, extension, -1);
    libcrypto()->X509_EXTENSION_free(extension);
    return ok;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct gr_certificate_request *request,
                           const char *alt_names)
{
    bool is_ca = request->use == GR_USE_CA;
    gr_auto_buf key_usage = {0};
    gr_buf_add_text(&key_usage, "critical,digitalSignature");
    if (request->rsa)
        gr_buf_add_text(&key_usage, ",keyEncipherment");
    if (is_ca)
        gr_buf_add_text(&key_usage, ",keyCertSign");

    const struct {
        int nid;
        bool applies;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints, is_ca, "critical,CA:TRUE,pathlen:0"},
        {NID_basic_constraints, !is_ca, "critical,CA:FALSE"},
        {NID_key_usage, true, gr_buf_text(&key_usage)},
        {NID_subject_key_identifier, true, "hash"},
        {NID_authority_key_identifier, !is_ca, "keyid,issuer"},
        {NID_ext_key_usage, request->use == GR_USE_SERVER, "serverAuth"},
        {NID_ext_key_usage, request->use == GR_USE_CLIENT, "clientAuth"},
        {NID_subject_alt_name, *alt_names != '\0', alt_names},
    };
    for (size_t i = 0; i < GR_COUNT(extensions); i++)
        if (extensions[i].applies && !add_extension(certificate, issuer, extensions[i].nid, extensions[i].value))
            return false;
    return true;
}

/* Naming the string type skips OpenSSL's limit of 64 characters, which Go lacks. */
static bool add_name_part(X509 *certificate, int nid, const char *text)
{
    if (!text)
        return true;
    X509_NAME *subject = libcrypto()->X509_get_subject_name(certificate);
    const unsigned char *bytes = (const unsigned char *)text;
    return libcrypto()->X509_NAME_add_entry_by_NID(subject, nid, V_ASN1_UTF8STRING, bytes, -1, -1, 0);
}

/* A serial number must be positive, and some readers hold it in 63 bits. */
static bool set_random_serial(X509 *certificate)
{
    uint64_t draw;
    if (libcrypto()->RAND_bytes((unsigned char *)&draw, sizeof draw) != 1)
        return false;
    return libcrypto()->ASN1_INTEGER_set_uint64(libcrypto()->X509_get_serialNumber(certificate), draw >> 1 | 1);
}

static bool set_fields(struct parsed *own, X509 *issuer, const struct gr_certificate_request *request)
{
    X509 *certificate = own->certificate;
    if (!set_random_serial(certificate) || !libcrypto()->X509_set_version(certificate, X509_VERSION_3))
        return false;
    if (!libcrypto()->X509_gmtime_adj(libcrypto()->X509_getm_notBefore(certificate), -CLOCK_SLACK_S) ||
        !libcrypto()->X509_gmtime_adj(libcrypto()->X509_getm_notAfter(certificate), (long)request->life_s))
        return false;
    if (!add_name_part(certificate, NID_organizationName, request->organization) ||
        !add_name_part(certificate, NID_commonName, request->common_name))
        return false;

    /* The subject comes first, since a certificate that signs itself is its own issuer. */
    if (!libcrypto()->X509_set_issuer_name(certificate, libcrypto()->X509_get_subject_name(issuer)))
        return false;
    return libcrypto()->X509_set_pubkey(certificate, own->key);
}

/* Loose, but it keeps out the commas and colons by which a name could add others to OpenSSL's list. */
static bool looks_like_dns_name(const char *host)
{
    if (gr_starts_with(host, "*."))
        host += strlen("*.");
    for (const char *c = host; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-._", *c))
            return false;
    return *host != '\0';
}

static bool list_alt_names(const char *const *hosts, struct gr_buf *out, gr_error *err)
{
    for (size_t i = 0; hosts && hosts[i]; i++) {
        gr_buf_separate(out, ",");
        if (is_ip(hosts[i]))
            gr_buf_printf(out, "IP:%s", hosts[i]);
        else if (looks_like_dns_name(hosts[i]))
            gr_buf_printf(out, "DNS:%s", hosts[i]);
        else
            return gr_fail(err, GR_INVALID, "\"%s\" is neither a DNS name nor an IP address", hosts[i]);
    }
    return true;
}

static bool add_written(struct gr_buf *out, BIO *bio)
{
    char *text;
    long len = libcrypto()->BIO_ctrl(bio, BIO_CTRL_INFO, 0, &text);
    gr_buf_add(out, text, (size_t)len);
    return !out->failed;
}

static bool add_certificate_pem(struct gr_buf *out, X509 *certificate)
{
    gr_cleanup(free_bio) BIO *bio = libcrypto()->BIO_new(libcrypto()->BIO_s_mem());
    if (!bio || !libcrypto()->PEM_write_bio_X509(bio, certificate))
        return false;
    return add_written(out, bio);
}

static bool add_key_pem(struct gr_buf *out, EVP_PKEY *key)
{
    gr_cleanup(free_bio) BIO *bio = libcrypto()->BIO_new(libcrypto()->BIO_s_mem());
    if (!bio || !libcrypto()->PEM_write_bio_PrivateKey_traditional(bio, key, NULL, NULL, 0, NULL, NULL))
        return false;
    return add_written(out, bio);
}

/* An Edwards key has its own, and refuses any other. */
static const EVP_MD *get_digest(const EVP_PKEY *key)
{
    if (libcrypto()->EVP_PKEY_is_a(key, "ED25519") || libcrypto()->EVP_PKEY_is_a(key, "ED448"))
        return NULL;
    return libcrypto()->EVP_sha256();
}

/* Fills in own, which signer may be. OpenSSL's error queue has the cause of a failure. */
static bool make_and_sign(struct parsed *own, const struct parsed *signer, const struct gr_certificate_request *request,
                          const char *alt_names)
{
    own->certificate = libcrypto()->X509_new();
    if (request->rsa)
        own->key = libcrypto()->EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)2048);
    else
        own->key = libcrypto()->EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    if (!own->certificate || !own->key)
        return false;

    if (!set_fields(own, signer->certificate, request))
        return false;
    if (!add_extensions(own->certificate, signer->certificate, request, alt_names))
        return false;
    return libcrypto()->X509_sign(own->certificate, signer->key, get_digest(signer->key)) > 0;
}

bool gr_pki_issue(const struct gr_certificate_request *request, const struct gr_key_pair *issuer,
                  struct gr_key_pair *out, gr_error *err)
{
    gr_cleanup(free_parsed) struct parsed authority = {0};
    if (issuer && !parse(issuer, &authority, err))
        return false;
    gr_auto_buf alt_names = {0};
    if (!list_alt_names(request->hosts, &alt_names, err))
        return false;

    gr_cleanup(free_parsed) struct parsed own = {0};
    const struct parsed *signer = issuer ? &authority : &own;
    gr_key_pair_free(out);
    if (!make_and_sign(&own, signer, request, gr_buf_text(&alt_names)) ||
        !add_certificate_pem(&out->certificate, own.certificate) || !add_key_pem(&out->key, own.key))
        return gr_fail(err, GR_INTERNAL, "cannot issue a certificate: %s",
                       gr_or(libcrypto()->ERR_reason_error_string(libcrypto()->ERR_get_error()), "out of memory"));
    return true;
}

void gr_pki_add_unexpired(struct gr_buf *out, const char *bundle)
{
    char no_passphrase[] = "";
    gr_cleanup(free_bio) BIO *bio = libcrypto()->BIO_new_mem_buf(gr_or(bundle, ""), -1);
    while (bio) {
        X509 *certificate = libcrypto()->PEM_read_bio_X509(bio, NULL, NULL, no_passphrase);
        if (!certificate)
            break;
        if (validity_of(certificate).not_after > gr_unix_now())
            add_certificate_pem(out, certificate);
        libcrypto()->X509_free(certificate);
    }
    libcrypto()->ERR_clear_error(); /* the end of the bundle counts as one */
}

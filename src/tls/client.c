/* Verifies client certificates, which the TLS library requests but never checks. */
#include <grapnel/tls/libgnutls.h>
#include <grapnel/tls/serving.h>

enum {
    MAX_CHAIN = 8
};

struct chain {
    gnutls_x509_crt_t certificates[MAX_CHAIN];
    unsigned count;
};

static void free_chain(struct chain *chain)
{
    for (unsigned i = 0; i < chain->count; i++)
        libgnutls()->gnutls_x509_crt_deinit(chain->certificates[i]);
}

static bool add_to_chain(struct chain *chain, const gnutls_datum_t *data, gnutls_x509_crt_fmt_t format)
{
    gnutls_x509_crt_t *certificate = &chain->certificates[chain->count];
    if (libgnutls()->gnutls_x509_crt_init(certificate) < 0)
        return false;
    chain->count++;
    return libgnutls()->gnutls_x509_crt_import(*certificate, data, format) >= 0;
}

static bool read_chain(gnutls_session_t session, struct chain *chain)
{
    unsigned count = 0;
    const gnutls_datum_t *sent = libgnutls()->gnutls_certificate_get_peers(session, &count);
    if (!sent || count == 0 || count > MAX_CHAIN)
        return false;

    for (unsigned i = 0; i < count; i++)
        if (!add_to_chain(chain, &sent[i], GNUTLS_X509_FMT_DER))
            return false;
    return true;
}

static bool is_trusted(const struct gr_credentials *credentials, struct chain *chain)
{
    if (!credentials || !credentials->trusts_clients)
        return false;

    gnutls_x509_trust_list_t trusted;
    libgnutls()->gnutls_certificate_get_trust_list(credentials->gnutls, &trusted);
    gnutls_typed_vdata_st purpose = {
        .type = GNUTLS_DT_KEY_PURPOSE_OID,
        .data = (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT,
    };
    unsigned problems;
    if (libgnutls()->gnutls_x509_trust_list_verify_crt2(trusted, chain->certificates, chain->count, &purpose, 1, 0,
                                                        &problems, NULL) != 0)
        return false;
    return problems == 0;
}

/* Like Go, this takes only ASN.1's usual string types. A NUL could make one name pass for another. */
static bool is_plain_text(const gnutls_x509_ava_st *attribute)
{
    enum {
        UTF8_STRING = 12,
        PRINTABLE_STRING = 19,
        IA5_STRING = 22
    };
    unsigned long tag = attribute->value_tag;
    if (tag != UTF8_STRING && tag != PRINTABLE_STRING && tag != IA5_STRING)
        return false;
    return !memchr(attribute->value.data, '\0', attribute->value.size);
}

/* The subject's values of one attribute, unescaped. A subject is a list of sets of attributes. */
static json_t *name_parts_new(gnutls_x509_crt_t certificate, const char *oid)
{
    json_t *parts = json_array();
    gnutls_x509_dn_t subject;
    if (libgnutls()->gnutls_x509_crt_get_subject(certificate, &subject) < 0)
        return parts;

    gnutls_x509_ava_st attribute;
    for (int set = 0; libgnutls()->gnutls_x509_dn_get_rdn_ava(subject, set, 0, &attribute) == 0; set++) {
        for (int i = 0; libgnutls()->gnutls_x509_dn_get_rdn_ava(subject, set, i, &attribute) == 0; i++) {
            if (gr_streq((const char *)attribute.oid.data, oid) && is_plain_text(&attribute))
                json_array_append_new(parts, json_stringn((const char *)attribute.value.data, attribute.value.size));
        }
    }
    return parts;
}

/* As in Kubernetes, the last common name is the user's, and the organizations are its groups. */
static json_t *user_new(gnutls_x509_crt_t certificate)
{
    json_auto_t *names = name_parts_new(certificate, GNUTLS_OID_X520_COMMON_NAME);
    json_t *name = json_array_get(names, json_array_size(names) - 1);
    if (gr_is_blank(name))
        return NULL;

    json_auto_t *groups = name_parts_new(certificate, GNUTLS_OID_X520_ORGANIZATION_NAME);
    gr_list_add_once(groups, "system:authenticated");
    return json_pack("{s:O, s:O}", "username", name, "groups", groups);
}

json_t *gr_serving_identify_new(struct gr_serving *serving, gnutls_session_t session)
{
    gr_cleanup(free_chain) struct chain chain = {0};
    if (!read_chain(session, &chain))
        return NULL;

    struct gr_credentials *current = gr_serving_credentials_new(serving);
    bool trusted = is_trusted(current, &chain);
    gr_credentials_release(current);
    if (!trusted)
        return NULL;
    return user_new(chain.certificates[0]);
}

json_t *gr_certificate_user_new(const char *pem)
{
    if (gr_is_empty(pem))
        return NULL;

    gr_cleanup(free_chain) struct chain chain = {0};
    gnutls_datum_t text = {.data = (unsigned char *)pem, .size = (unsigned)strlen(pem)};
    if (!add_to_chain(&chain, &text, GNUTLS_X509_FMT_PEM))
        return NULL;
    return user_new(chain.certificates[0]);
}

/* Verifies client certificates, which the TLS library requests but never checks. */
#include <grapnel/tls/serving.h>

#include <gnutls/x509.h>

enum {
    MAX_CHAIN = 8
};

struct chain {
    gnutls_x509_crt_t certificates[MAX_CHAIN];
    unsigned count;
};

static void free_chain(struct chain *chain)
{
    while (chain->count)
        gnutls_x509_crt_deinit(chain->certificates[--chain->count]);
}

static bool read_chain(gnutls_session_t session, struct chain *chain)
{
    unsigned count = 0;
    const gnutls_datum_t *sent = gnutls_certificate_get_peers(session, &count);
    for (unsigned i = 0; sent && count <= MAX_CHAIN && i < count; i++) {
        if (gnutls_x509_crt_init(&chain->certificates[i]) < 0)
            return false;
        chain->count++;
        if (gnutls_x509_crt_import(chain->certificates[i], &sent[i], GNUTLS_X509_FMT_DER) < 0)
            return false;
    }
    return chain->count > 0;
}

static bool is_trusted(const struct gr_credentials *credentials, struct chain *chain)
{
    gnutls_x509_trust_list_t trusted;
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned problems = 1;
    gnutls_certificate_get_trust_list(credentials->gnutls, &trusted);
    return gnutls_x509_trust_list_verify_crt2(trusted, chain->certificates, chain->count, &purpose, 1, 0, &problems,
                                              NULL) == 0 &&
           problems == 0;
}

/* The subject's values of one attribute, unescaped. Like Go, it takes only the usual string types. */
static json_t *name_parts_new(gnutls_x509_crt_t certificate, const char *oid)
{
    enum {
        UTF8_STRING = 12,
        PRINTABLE_STRING = 19,
        IA5_STRING = 22
    };
    json_t *parts = json_array();
    gnutls_x509_dn_t subject;
    gnutls_x509_ava_st part;
    if (gnutls_x509_crt_get_subject(certificate, &subject) < 0)
        return parts;
    for (int set = 0; gnutls_x509_dn_get_rdn_ava(subject, set, 0, &part) == 0; set++)
        for (int i = 0; gnutls_x509_dn_get_rdn_ava(subject, set, i, &part) == 0; i++) {
            bool is_text = part.value_tag == UTF8_STRING || part.value_tag == PRINTABLE_STRING ||
                           part.value_tag == IA5_STRING;
            if (is_text && gr_streq((const char *)part.oid.data, oid) && !memchr(part.value.data, 0, part.value.size))
                json_array_append_new(parts, json_stringn((const char *)part.value.data, part.value.size));
        }
    return parts;
}

static json_t *user_new(gnutls_x509_crt_t certificate)
{
    json_auto_t *names = name_parts_new(certificate, GNUTLS_OID_X520_COMMON_NAME);
    json_auto_t *groups = name_parts_new(certificate, GNUTLS_OID_X520_ORGANIZATION_NAME);
    json_t *name = json_array_get(names, json_array_size(names) - 1);
    gr_list_add_once(groups, "system:authenticated");
    return gr_is_blank(name) ? NULL : json_pack("{s:O, s:O}", "username", name, "groups", groups);
}

json_t *gr_serving_identify_new(struct gr_serving *serving, gnutls_session_t session)
{
    gr_cleanup(free_chain) struct chain chain = {0};
    struct gr_credentials *current = gr_serving_acquire(serving);
    bool trusted = current && current->trusts_clients && read_chain(session, &chain) && is_trusted(current, &chain);
    gr_credentials_release(current);
    return trusted ? user_new(chain.certificates[0]) : NULL;
}

json_t *gr_certificate_user_new(const char *pem)
{
    gr_cleanup(free_chain) struct chain chain = {0};
    if (gr_is_empty(pem) || gnutls_x509_crt_init(&chain.certificates[0]) < 0)
        return NULL;
    chain.count = 1;
    gnutls_datum_t text = {(unsigned char *)pem, (unsigned)strlen(pem)};
    bool parsed = gnutls_x509_crt_import(chain.certificates[0], &text, GNUTLS_X509_FMT_PEM) >= 0;
    return parsed ? user_new(chain.certificates[0]) : NULL;
}

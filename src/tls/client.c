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

/* NULL if there is no such part, or it hides a NUL. */
static json_t *name_part_new(gnutls_x509_crt_t certificate, const char *oid, unsigned index)
{
    char text[512];
    size_t len = sizeof text;
    if (gnutls_x509_crt_get_dn_by_oid(certificate, oid, index, 0, text, &len) < 0 || strnlen(text, len) != len)
        return NULL;
    return json_stringn(text, len);
}

json_t *gr_serving_identify_new(struct gr_serving *serving, gnutls_session_t session)
{
    gr_cleanup(free_chain) struct chain chain = {0};
    struct gr_credentials *current = gr_serving_acquire(serving);
    bool trusted = current && current->trusts_clients && read_chain(session, &chain) && is_trusted(current, &chain);
    gr_credentials_release(current);
    if (!trusted)
        return NULL;
    json_t *groups = json_array(), *group;
    for (unsigned i = 0; (group = name_part_new(chain.certificates[0], GNUTLS_OID_X520_ORGANIZATION_NAME, i)); i++)
        json_array_append_new(groups, group);
    return gr_certified_user_new(name_part_new(chain.certificates[0], GNUTLS_OID_X520_COMMON_NAME, 0), groups);
}

json_t *gr_certified_user_new(json_t *name, json_t *groups)
{
    gr_list_add_once(groups, "system:authenticated");
    json_auto_t *user = json_pack("{s:o, s:o}", "username", name, "groups", groups);
    return *gr_get_text(user, "username") ? json_incref(user) : NULL;
}

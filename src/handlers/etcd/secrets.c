/* The CA, the client certificate, and where new members join. */
#include <grapnel/kube/secret.h>

#include "etcd.h"

#define CA_LIFE_S (3650 * GR_DAY_S)
#define CLIENT_LIFE_S (365 * GR_DAY_S)

static struct gr_ref secret_ref(struct etcd *e, const char *suffix)
{
    return (struct gr_ref){
        "v1", "Secret", gr_namespace_of(e->as_read), gr_keep_format(e->kube, "%s-%s", e->cluster_name, suffix)};
}

static json_t *secret_new(struct etcd *e, struct gr_ref ref, const json_t *owner, enum gr_ownership ownership)
{
    json_t *secret = gr_object_new(ref);
    gr_put_text(secret, GR_CAPI_GROUP "/secret", "type");
    gr_put_text(secret, e->cluster_name, "metadata", "labels", GR_CLUSTER_NAME_LABEL);
    gr_ensure_owner(secret, gr_owner_reference_new(owner, ownership));
    return secret;
}

/* Stores pair, unless another pass was quicker. Either way, *secret is what is stored. */
static bool store_pair(struct etcd *e, struct gr_ref ref, const json_t **secret, const struct gr_key_pair *pair,
                       gr_error *err)
{
    json_auto_t *wanted = *secret ? gr_json_copy(*secret) : secret_new(e, ref, e->as_read, GR_CONTROLLER);
    gr_secret_put_pair(wanted, "tls", pair);
    if (!gr_kube_store(e->kube, secret, wanted, err))
        *secret = err->kind == GR_CONFLICT ? gr_kube_get(e->kube, ref, err) : NULL;
    return *secret != NULL;
}

static bool ensure_authority(struct etcd *e, gr_error *err)
{
    struct gr_ref ref = secret_ref(e, "managed-etcd");
    const json_t *secret;
    if (!gr_kube_find(e->kube, ref, &secret, err))
        return false;
    if (!secret && e->member_count) /* the members would not trust a new one */
        return gr_fail(err, GR_INVALID, "the CA in Secret %s is gone; restore it", ref.name);
    struct gr_certificate_request request = {GR_USE_CA, "kubernetes", .life_s = CA_LIFE_S, .rsa = true};
    if (!secret && !(gr_pki_issue(&request, NULL, &e->ca, err) && store_pair(e, ref, &secret, &e->ca, err)))
        return false;
    gr_secret_get_pair(secret, "tls", &e->ca);
    return gr_pki_check(&e->ca, NULL, err) || gr_wrap(err, "the CA in Secret %s is unreadable", ref.name);
}

static bool ensure_trust(struct etcd *e, gr_error *err)
{
    struct gr_ref ref = secret_ref(e, "etcd");
    const json_t *secret;
    return gr_kube_find(e->kube, ref, &secret, err) &&
           (secret || store_pair(e, ref, &secret, &(struct gr_key_pair){.certificate = e->ca.certificate}, err));
}

static bool ensure_client(struct etcd *e, bool reissue, gr_error *err)
{
    struct gr_ref ref = secret_ref(e, "apiserver-etcd-client");
    const json_t *secret;
    if (!gr_kube_find(e->kube, ref, &secret, err))
        return false;
    gr_secret_get_pair(secret, "tls", &e->client);
    if (!reissue && gr_pki_is_current(&e->client, &e->ca, NULL, 0.5))
        return true;
    struct gr_certificate_request request = {
        GR_USE_CLIENT, gr_keep_format(e->kube, "%s-kube-apiserver-etcd-client", e->cluster_name), "system:masters",
        .life_s = CLIENT_LIFE_S, .rsa = true};
    return gr_pki_issue(&request, &e->ca, &e->client, err) && store_pair(e, ref, &secret, &e->client, err);
}

bool gr_etcd_ensure_certificates(struct etcd *e, bool reissue, gr_error *err)
{
    return ensure_authority(e, err) && ensure_trust(e, err) && ensure_client(e, reissue, err);
}

bool gr_etcd_publish(struct etcd *e, const char *address, const char *urls, gr_error *err)
{
    struct gr_ref ref = secret_ref(e, "etcd-init");
    const json_t *secret;
    if (!gr_kube_find(e->kube, ref, &secret, err))
        return false;
    if (!secret && gr_is_deleting(e->cluster))
        return true;
    json_auto_t *wanted = secret ? gr_json_copy(secret) : secret_new(e, ref, e->cluster, GR_PLAIN_OWNER);
    gr_secret_put(wanted, "address", address);
    gr_secret_put(wanted, "clientUrls", urls);
    return gr_kube_store(e->kube, &secret, wanted, err);
}

/* The CA, the client certificate, and where new members join. */
#include <grapnel/kube/secret.h>

#include "etcd.h"

#define SECRET_TYPE GR_CAPI_GROUP "/secret"
#define MADE_FOR "grapnel/etcd-secret"
#define CA_LIFE_S (3650 * GR_DAY_S)
#define CLIENT_LIFE_S (365 * GR_DAY_S)

struct secret_role {
    const char *suffix;
    bool is_clusters; /* the Cluster owns it, rather than the EtcdadmCluster */
};
static const struct secret_role authority = {.suffix = "managed-etcd"};
static const struct secret_role trust = {.suffix = "etcd"};
static const struct secret_role client = {.suffix = "apiserver-etcd-client"};
static const struct secret_role join = {.suffix = "etcd-init", .is_clusters = true};

static struct gr_ref secret_ref(struct etcd *e, const struct secret_role *role)
{
    const char *name = gr_kube_format(e->kube, "%s-%s", e->cluster_name, role->suffix);
    return (struct gr_ref){"v1", "Secret", gr_namespace_of(e->as_read), name};
}

static const json_t *get_rightful_owner(const struct etcd *e, const struct secret_role *role)
{
    return role->is_clusters ? e->cluster : e->as_read;
}

/* It names the Secret too, so that a copy under another name does not match. */
static const char *mark_of(const struct etcd *e, const json_t *secret)
{
    return gr_kube_format(e->kube, "%s/%s", gr_name_of(e->as_read), gr_name_of(secret));
}

static void make_ours(const struct etcd *e, const struct secret_role *role, json_t *secret)
{
    enum gr_ownership ownership = role->is_clusters ? GR_PLAIN_OWNER : GR_CONTROLLER;
    if (!gr_is_owned_by(secret, get_rightful_owner(e, role)))
        gr_put_owner(secret, gr_owner_reference_new(get_rightful_owner(e, role), ownership));
    gr_set_text(secret, mark_of(e, secret), "metadata", "annotations", MADE_FOR);
}

static json_t *secret_new(struct etcd *e, const struct secret_role *role)
{
    json_t *secret = gr_object_new(secret_ref(e, role));
    gr_set_text(secret, SECRET_TYPE, "type");
    gr_set_text(secret, e->cluster_name, "metadata", "labels", GR_CLUSTER_NAME_LABEL);
    make_ours(e, role, secret);
    return secret;
}

/* A backup without a roster is one from before Secrets were marked. */
static bool is_restored_unmarked(const struct etcd *e)
{
    return e->is_restored && gr_etcd_is_roster_empty(e);
}

/* An owner decides when a Secret is deleted, so one that a user brought never gets one. */
static bool is_ours(const struct etcd *e, const struct secret_role *role, const json_t *secret)
{
    if (gr_is_owned_by(secret, get_rightful_owner(e, role)))
        return true;
    if (gr_etcd_is_anothers(e, secret) || gr_is_deleting(secret) || gr_is_deleting(e->cluster))
        return false;
    if (gr_streq(gr_get_annotation(secret, MADE_FOR), mark_of(e, secret)))
        return true;

    if (!is_restored_unmarked(e))
        return false;
    if (gr_get_owner(secret, ETCD_GROUP, "EtcdadmCluster"))
        return true;
    if (role == &authority) /* Cluster API tells users to give their own CA the same type and label */
        return false;
    return gr_streq(gr_get_str(secret, "type"), SECRET_TYPE) &&
           gr_streq(gr_get_label(secret, GR_CLUSTER_NAME_LABEL), e->cluster_name);
}

/* Reads a Secret. One that is ours gets its owner and its mark, if it lacks them. */
static bool find_secret(struct etcd *e, const struct secret_role *role, const json_t **secret, gr_error *err)
{
    if (!gr_kube_find(e->kube, secret_ref(e, role), secret, err))
        return false;
    if (!*secret || !is_ours(e, role, *secret))
        return true;

    const json_t *owner = get_rightful_owner(e, role);
    if (!gr_is_owned_by(*secret, owner) && !gr_kube_confirm_owner(e->kube, owner, err))
        return false;

    json_auto_t *edited = gr_json_copy(*secret);
    make_ours(e, role, edited);
    return gr_kube_replace(e->kube, secret, edited, NULL, err);
}

/* Stores pair, unless another pass was quicker. Either way, *secret is what is stored. */
static bool store_pair(struct etcd *e, const struct secret_role *role, const json_t **secret,
                       const struct gr_key_pair *pair, gr_error *err)
{
    json_auto_t *wanted = *secret ? gr_json_copy(*secret) : secret_new(e, role);
    gr_secret_set_pair(wanted, "tls", pair);
    if (!gr_kube_store(e->kube, secret, wanted, err))
        *secret = err->kind == GR_CONFLICT ? gr_kube_get(e->kube, secret_ref(e, role), err) : NULL;
    return *secret != NULL;
}

static bool ensure_authority(struct etcd *e, gr_error *err)
{
    const char *name = secret_ref(e, &authority).name;
    const json_t *secret;
    if (!find_secret(e, &authority, &secret, err))
        return false;
    if (!secret && (e->member_count || json_array_size(e->unproven))) /* the members would not trust a new one */
        return gr_fail(err, GR_INVALID, "the CA in Secret %s is gone; restore it", name);
    if (secret && is_restored_unmarked(e) && !gr_is_owned_by(secret, e->as_read))
        gr_kube_event(e->kube, e->as_read, GR_WARNING, "SecretNotAdopted",
                      gr_kube_format(e->kube, "The CA in Secret %s is used, but gets no owner, since nothing shows "
                                              "that it was made for this cluster",
                                     name));

    struct gr_certificate_request request = {GR_USE_CA, "kubernetes", .life_s = CA_LIFE_S, .rsa = true};
    if (!secret && !(gr_pki_issue(&request, NULL, &e->ca, err) && store_pair(e, &authority, &secret, &e->ca, err)))
        return false;
    gr_secret_get_pair(secret, "tls", &e->ca);
    return gr_pki_check(&e->ca, NULL, err) || gr_wrap(err, "the CA in Secret %s is unreadable", name);
}

static bool ensure_trust(struct etcd *e, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(e, &trust, &secret, err))
        return false;
    if (secret)
        return true;
    return store_pair(e, &trust, &secret, &(struct gr_key_pair){.certificate = e->ca.certificate}, err);
}

static bool ensure_client(struct etcd *e, bool reissue, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(e, &client, &secret, err))
        return false;
    gr_secret_get_pair(secret, "tls", &e->client);
    if (!reissue && gr_pki_is_current(&e->client, &e->ca, NULL, 0.5))
        return true;
    struct gr_certificate_request request = {
        GR_USE_CLIENT, gr_kube_format(e->kube, "%s-kube-apiserver-etcd-client", e->cluster_name), "system:masters",
        .life_s = CLIENT_LIFE_S, .rsa = true};
    return gr_pki_issue(&request, &e->ca, &e->client, err) && store_pair(e, &client, &secret, &e->client, err);
}

bool gr_etcd_ensure_certificates(struct etcd *e, bool reissue, gr_error *err)
{
    const json_t *unused; /* nothing else reads it until a member is healthy, and it needs its owner before that */
    if (e->is_restored && !find_secret(e, &join, &unused, err))
        return false;
    return ensure_authority(e, err) && ensure_trust(e, err) && ensure_client(e, reissue, err);
}

bool gr_etcd_publish(struct etcd *e, const char *address, const char *urls, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(e, &join, &secret, err))
        return false;
    if (!secret && gr_is_deleting(e->cluster))
        return true;
    json_auto_t *wanted = secret ? gr_json_copy(secret) : secret_new(e, &join);
    gr_secret_set(wanted, "address", address);
    gr_secret_set(wanted, "clientUrls", urls);
    return gr_kube_store(e->kube, &secret, wanted, err);
}

/* A member without quorum answers too: it still holds the data. */
static bool answers(struct etcd *e, const char *host)
{
    const json_t *status;
    return host && gr_etcd_is_host(host) && gr_etcd_ask_status(e, host, &status);
}

bool gr_etcd_find_published(struct etcd *e, const char **host, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(e, &join, &secret, err))
        return false;

    gr_auto_buf text = {0};
    gr_secret_read(secret, "address", &text);
    *host = gr_kube_format(e->kube, "%s", gr_buf_text(&text));
    if (answers(e, *host))
        return true;

    gr_secret_read(secret, "clientUrls", &text);
    for (char *rest = text.data; rest;) {
        gr_autofree char *listed = gr_url_host_new(strsep(&rest, ","));
        if (answers(e, listed)) {
            *host = gr_kube_format(e->kube, "%s", listed);
            return true;
        }
    }
    *host = NULL;
    return true;
}

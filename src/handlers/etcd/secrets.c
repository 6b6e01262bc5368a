/* The CA, the client certificate, and where new members join. */
#include <grapnel/kube/secret.h>

#include "etcd.h"

#define SECRET_TYPE GR_CAPI_GROUP "/secret"
#define MADE_FOR "grapnel/etcd-secret"
#define CA_LIFE_S (3650 * GR_DAY_S)
#define CLIENT_LIFE_S (365 * GR_DAY_S)
#define RENEW_CLIENT_WITH 0.5 /* of its life left */

/* The four Secrets, each named after the Cluster. "trust" has the CA's certificate without its key. */
struct secret_role {
    const char *suffix;
    bool is_clusters; /* the Cluster owns it, rather than the EtcdadmCluster */
};
static const struct secret_role authority = {.suffix = "managed-etcd"};
static const struct secret_role trust = {.suffix = "etcd"};
static const struct secret_role client = {.suffix = "apiserver-etcd-client"};
static const struct secret_role join = {.suffix = "etcd-init", .is_clusters = true};

static struct gr_ref secret_ref(struct etcd *etcd, const struct secret_role *role)
{
    const char *name = gr_kube_format(etcd->kube, "%s-%s", etcd->cluster_name, role->suffix);
    return (struct gr_ref){"v1", "Secret", gr_namespace_of(etcd->as_read), name};
}

static const json_t *get_rightful_owner(const struct etcd *etcd, const struct secret_role *role)
{
    return role->is_clusters ? etcd->cluster : etcd->as_read;
}

/* It names the Secret too, so that a copy under another name does not match. */
static const char *mark_of(const struct etcd *etcd, const json_t *secret)
{
    return gr_kube_format(etcd->kube, "%s/%s", gr_name_of(etcd->as_read), gr_name_of(secret));
}

static void make_ours(const struct etcd *etcd, const struct secret_role *role, json_t *secret)
{
    enum gr_ownership ownership = role->is_clusters ? GR_PLAIN_OWNER : GR_CONTROLLER;
    if (!gr_is_owned_by(secret, get_rightful_owner(etcd, role)))
        gr_put_owner(secret, gr_owner_reference_new(get_rightful_owner(etcd, role), ownership));
    gr_set_text(secret, mark_of(etcd, secret), "metadata", "annotations", MADE_FOR);
}

static json_t *secret_new(struct etcd *etcd, const struct secret_role *role)
{
    json_t *secret = gr_object_new(secret_ref(etcd, role));
    gr_set_text(secret, SECRET_TYPE, "type");
    gr_set_text(secret, etcd->cluster_name, "metadata", "labels", GR_CLUSTER_NAME_LABEL);
    make_ours(etcd, role, secret);
    return secret;
}

/* A backup without a roster is one from before Secrets were marked. */
static bool is_restored_unmarked(const struct etcd *etcd)
{
    return etcd->is_restored && gr_etcd_is_roster_empty(etcd);
}

/* An owner decides when a Secret is deleted, so one that a user brought never gets one. */
static bool is_ours(const struct etcd *etcd, const struct secret_role *role, const json_t *secret)
{
    if (gr_is_owned_by(secret, get_rightful_owner(etcd, role)))
        return true;
    if (gr_etcd_is_anothers(etcd, secret) || gr_is_deleting(secret) || gr_is_deleting(etcd->cluster))
        return false;
    if (gr_streq(gr_get_annotation(secret, MADE_FOR), mark_of(etcd, secret)))
        return true;

    if (!is_restored_unmarked(etcd))
        return false;
    if (get_etcd_owner(secret))
        return true;
    if (role == &authority) /* Cluster API tells users to give their own CA the same type and label */
        return false;
    return gr_streq(gr_get_str(secret, "type"), SECRET_TYPE) &&
           gr_streq(gr_get_label(secret, GR_CLUSTER_NAME_LABEL), etcd->cluster_name);
}

/* Reads a Secret. One that is ours gets its owner and its mark, if it lacks them. */
static bool find_secret(struct etcd *etcd, const struct secret_role *role, const json_t **secret, gr_error *err)
{
    if (!gr_kube_find(etcd->kube, secret_ref(etcd, role), secret, err))
        return false;
    if (!*secret || !is_ours(etcd, role, *secret))
        return true;

    const json_t *owner = get_rightful_owner(etcd, role);
    if (!gr_is_owned_by(*secret, owner) && !gr_kube_confirm_owner(etcd->kube, owner, err))
        return false;

    json_auto_t *edited = gr_json_copy(*secret);
    make_ours(etcd, role, edited);
    return gr_kube_replace(etcd->kube, secret, edited, NULL, err);
}

/* Stores pair, unless another pass was quicker. Either way, *secret is what is stored. */
static bool store_pair(struct etcd *etcd, const struct secret_role *role, const json_t **secret,
                       const struct gr_key_pair *pair, gr_error *err)
{
    json_auto_t *wanted = *secret ? gr_json_copy(*secret) : secret_new(etcd, role);
    gr_secret_set_pair(wanted, "tls", pair);
    if (gr_kube_store(etcd->kube, secret, wanted, err))
        return true;
    if (err->kind != GR_CONFLICT)
        return false;

    *secret = gr_kube_get(etcd->kube, secret_ref(etcd, role), err);
    return *secret != NULL;
}

static bool create_authority(struct etcd *etcd, const json_t **secret, gr_error *err)
{
    /* Members that exist would not trust a new one. */
    if (etcd->member_count || json_array_size(etcd->unproven))
        return gr_fail(err, GR_INVALID, "the CA in Secret %s is gone; restore it", secret_ref(etcd, &authority).name);

    struct gr_certificate_request request = {
        .use = GR_USE_CA,
        .common_name = "kubernetes",
        .life_s = CA_LIFE_S,
        .rsa = true,
    };
    if (!gr_pki_issue(&request, NULL, &etcd->ca, err))
        return false;
    return store_pair(etcd, &authority, secret, &etcd->ca, err);
}

static bool ensure_authority(struct etcd *etcd, gr_error *err)
{
    const char *name = secret_ref(etcd, &authority).name;
    const json_t *secret;
    if (!find_secret(etcd, &authority, &secret, err))
        return false;

    if (secret && is_restored_unmarked(etcd) && !gr_is_owned_by(secret, etcd->as_read)) {
        const char *message = gr_kube_format(
            etcd->kube,
            "The CA in Secret %s is used, but gets no owner, since nothing shows that it was made for this cluster",
            name);
        gr_kube_event(etcd->kube, etcd->as_read, GR_WARNING, "SecretNotAdopted", message);
    }
    if (!secret && !create_authority(etcd, &secret, err))
        return false;

    gr_secret_get_pair(secret, "tls", &etcd->ca);
    if (!gr_pki_check(&etcd->ca, NULL, err))
        return gr_wrap(err, "the CA in Secret %s is unreadable", name);
    return true;
}

static bool ensure_trust(struct etcd *etcd, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(etcd, &trust, &secret, err))
        return false;
    if (secret)
        return true;
    return store_pair(etcd, &trust, &secret, &(struct gr_key_pair){.certificate = etcd->ca.certificate}, err);
}

static bool ensure_client(struct etcd *etcd, bool reissue, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(etcd, &client, &secret, err))
        return false;
    gr_secret_get_pair(secret, "tls", &etcd->client);
    if (!reissue && gr_pki_is_current(&etcd->client, &etcd->ca, NULL, RENEW_CLIENT_WITH))
        return true;

    struct gr_certificate_request request = {
        .use = GR_USE_CLIENT,
        .common_name = gr_kube_format(etcd->kube, "%s-kube-apiserver-etcd-client", etcd->cluster_name),
        .organization = "system:masters",
        .life_s = CLIENT_LIFE_S,
        .rsa = true,
    };
    if (!gr_pki_issue(&request, &etcd->ca, &etcd->client, err))
        return false;
    return store_pair(etcd, &client, &secret, &etcd->client, err);
}

bool gr_etcd_ensure_certificates(struct etcd *etcd, bool reissue, gr_error *err)
{
    /* Nothing else reads this one until a member is healthy, and it needs its owner back before that. */
    const json_t *unused;
    if (etcd->is_restored && !find_secret(etcd, &join, &unused, err))
        return false;

    if (!ensure_authority(etcd, err) || !ensure_trust(etcd, err))
        return false;
    return ensure_client(etcd, reissue, err);
}

bool gr_etcd_publish(struct etcd *etcd, const char *address, const char *urls, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(etcd, &join, &secret, err))
        return false;
    if (!secret && gr_is_deleting(etcd->cluster))
        return true;
    json_auto_t *wanted = secret ? gr_json_copy(secret) : secret_new(etcd, &join);
    gr_secret_set(wanted, "address", address);
    gr_secret_set(wanted, "clientUrls", urls);
    return gr_kube_store(etcd->kube, &secret, wanted, err);
}

/* A member without quorum answers too: it still holds the data. */
static bool answers(struct etcd *etcd, const char *host)
{
    const json_t *status;
    return host && gr_etcd_is_host(host) && gr_etcd_ask_status(etcd, host, &status);
}

bool gr_etcd_find_published(struct etcd *etcd, const char **host, gr_error *err)
{
    const json_t *secret;
    if (!find_secret(etcd, &join, &secret, err))
        return false;

    gr_auto_buf text = {0};
    gr_secret_read(secret, "address", &text);
    *host = gr_kube_format(etcd->kube, "%s", gr_buf_text(&text));
    if (answers(etcd, *host))
        return true;

    gr_secret_read(secret, "clientUrls", &text);
    for (char *rest = text.data; rest;) {
        gr_autofree char *listed = gr_url_host_new(strsep(&rest, ","));
        if (answers(etcd, listed)) {
            *host = gr_kube_format(etcd->kube, "%s", listed);
            return true;
        }
    }
    *host = NULL;
    return true;
}

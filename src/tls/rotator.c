#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/kube/secret.h>
#include <grapnel/tls/authority.h>
#include <grapnel/tls/rotator.h>

/* ca.crt is the bundle to trust, and starts with the CA in force. */
#define NEXT "next-ca"
#define ROTATE_NOTE "grapnel/rotate-ca"       /* set by a user, to have it replaced now */
#define PUBLISHED_NOTE "grapnel/published-at" /* since when every registration trusts the next CA */
#define SWITCHED_NOTE "grapnel/switched-at"   /* since when the old CA signs nothing in service */

enum {
    MAX_REGISTRATIONS = 4
};

struct tending {
    const struct gr_cert_rotator *keeper;
    json_t *draft;
    struct gr_key_pair ca, next, serving;
    bool published; /* every registration has the stored bundle */
    const char *step;
};

static void end_tending(struct tending *t)
{
    gr_key_pair_free(&t->ca);
    gr_key_pair_free(&t->next);
    gr_key_pair_free(&t->serving);
}

json_t *gr_service_hosts_new(const char *name, const char *namespace)
{
    return json_pack("[o, o, o, s]", gr_string_format_new("%s.%s.svc", name, namespace),
                     gr_string_format_new("%s.%s.svc.cluster.local", name, namespace),
                     gr_string_format_new("%s.%s", name, namespace), name);
}

static void set_note(struct tending *t, const char *note, bool to_now)
{
    gr_set_text(t->draft, to_now ? gr_format_time(gr_unix_now()).text : NULL, "metadata", "annotations", note);
}

/* A note that cannot be read starts its wait again. */
static bool has_waited(struct tending *t, const char *note)
{
    int64_t since;
    if (gr_parse_time(gr_or(gr_get_annotation(t->draft, note), ""), &since, NULL))
        return gr_unix_now() > since + t->keeper->overlap_s;
    set_note(t, note, true);
    return false;
}

static void keep_only_first(struct gr_buf *bundle)
{
    const char *second = bundle->len ? strstr(bundle->data + 1, "-----BEGIN") : NULL;
    if (second)
        gr_buf_truncate(bundle, (size_t)(second - bundle->data));
}

static void switch_to_next(struct tending *t)
{
    keep_only_first(&t->ca.certificate);
    gr_pki_add_unexpired(&t->next.certificate, t->ca.certificate.data);
    gr_key_pair_free(&t->ca);
    t->ca = t->next;
    t->next = (struct gr_key_pair){0};
    set_note(t, PUBLISHED_NOTE, false);
    set_note(t, SWITCHED_NOTE, true);
    t->step = "switched to the new CA";
}

static bool begin_rotation(struct tending *t, gr_error *err)
{
    if (!gr_authority_issue(t->keeper->ca_life_s, &t->next, err))
        return false;
    gr_buf_add_text(&t->ca.certificate, t->next.certificate.data);
    set_note(t, ROTATE_NOTE, false);
    set_note(t, PUBLISHED_NOTE, false);
    t->step = "made a new CA, to be trusted beside the old";
    return true;
}

static bool advance_authority(struct tending *t, gr_error *err)
{
    bool has_next = gr_pki_is_current(&t->next, NULL, NULL, 0);
    if (!gr_pki_is_current(&t->ca, NULL, NULL, 0)) { /* nothing trusts it, so there is nothing to wait for */
        if (!has_next && !gr_authority_issue(t->keeper->ca_life_s, &t->next, err))
            return false;
        switch_to_next(t);
        set_note(t, SWITCHED_NOTE, false);
        t->step = "made a CA";
    } else if (has_next && !t->published) {
        set_note(t, PUBLISHED_NOTE, false);
    } else if (has_next) {
        if (has_waited(t, PUBLISHED_NOTE))
            switch_to_next(t);
    } else if (gr_get_annotation(t->draft, SWITCHED_NOTE)) {
        if (has_waited(t, SWITCHED_NOTE)) {
            keep_only_first(&t->ca.certificate);
            set_note(t, SWITCHED_NOTE, false);
            t->step = "dropped the old CA";
        }
    } else if (gr_get_annotation(t->draft, ROTATE_NOTE) || !gr_pki_is_current(&t->ca, NULL, NULL, GR_RENEW_WITH)) {
        return begin_rotation(t, err);
    }
    return true;
}

/* What is there but unusable is someone else's, or theirs to mend. */
static bool read_pairs(struct tending *t, gr_error *err)
{
    gr_secret_get_pair(t->draft, "ca", &t->ca);
    gr_secret_get_pair(t->draft, NEXT, &t->next);
    gr_secret_get_pair(t->draft, "tls", &t->serving);
    bool is_empty = !t->ca.certificate.len && !t->ca.key.len && !t->serving.certificate.len;
    return is_empty || gr_pki_check(&t->ca, NULL, err) ||
           gr_fail(err, GR_INVALID, "%s holds no usable ca.crt and ca.key (%s); empty it to have a CA made, or mount "
                                    "it and use --tls-dir",
                   gr_describe(t->keeper->secret).text, err->text);
}

static bool advance(struct tending *t, gr_error *err)
{
    const struct gr_cert_rotator *k = t->keeper;
    if (!advance_authority(t, err))
        return false;
    if (!gr_pki_is_current(&t->serving, &t->ca, k->hosts, GR_RENEW_WITH)) {
        struct gr_certificate_request request = {GR_USE_SERVER, k->hosts[0], .hosts = k->hosts, .life_s = k->life_s};
        if (!gr_pki_issue(&request, &t->ca, &t->serving, err))
            return false;
        t->step = gr_or(t->step, "renewed the serving certificate");
    }
    gr_secret_put_pair(t->draft, "ca", &t->ca);
    gr_secret_put_pair(t->draft, NEXT, &t->next);
    gr_secret_put_pair(t->draft, "tls", &t->serving);
    return true;
}

static bool has_bundle(const json_t *registration, const json_t *secret)
{
    gr_each(webhook, gr_get(registration, "webhooks"))
        if (!gr_json_equal(gr_get(webhook, "clientConfig", "caBundle"), gr_get(secret, "data", "ca.crt")))
            return false;
    return true;
}

static bool publish(struct gr_kube *kube, const json_t *registration, const json_t *secret, gr_error *err)
{
    if (has_bundle(registration, secret))
        return true;
    json_t *draft = gr_kube_draft(kube, registration);
    gr_each(webhook, gr_get(draft, "webhooks"))
        gr_put(webhook, gr_share_new(gr_get(secret, "data", "ca.crt")), "clientConfig", "caBundle");
    if (!gr_kube_replace(kube, &registration, draft, NULL, err))
        return false;
    gr_log(GR_LOG_INFO, "published the CA", "in", gr_describe(gr_ref_of(registration)).text);
    return true;
}

static bool save(struct gr_kube *kube, const json_t **secret, const struct tending *t, gr_error *err)
{
    bool saved = gr_kube_store(kube, secret, t->draft, err);
    if (saved && t->step)
        gr_log(GR_LOG_INFO, t->step, "in", gr_describe(t->keeper->secret).text);
    return saved;
}

/* The registrations are read before the Secret and written under their resourceVersion,
 * so a slow replica can never put an older bundle over a newer. */
bool gr_cert_rotator_tend(struct gr_kube *kube, const struct gr_cert_rotator *keeper, struct gr_key_pair *out, gr_error *err)
{
    const json_t *registrations[MAX_REGISTRATIONS] = {0}, *secret;
    gr_error unread = {.kind = GR_OK};
    for (size_t i = 0; i < MAX_REGISTRATIONS && keeper->registrations[i].kind; i++)
        if (!gr_kube_find(kube, keeper->registrations[i], &registrations[i], err))
            gr_error_join(&unread, err);
    if (!gr_kube_find(kube, keeper->secret, &secret, err))
        return false;
    gr_cleanup(end_tending) struct tending t = {
        keeper, gr_put_in_session(kube, secret ? gr_json_copy(secret) : gr_object_new(keeper->secret)),
        .published = !unread.kind};
    for (size_t i = 0; i < MAX_REGISTRATIONS; i++)
        t.published = t.published && has_bundle(registrations[i], secret);
    if (!read_pairs(&t, err))
        return false;
    bool ok = advance(&t, err) && save(kube, &secret, &t, err);
    if (gr_get(secret, "data", "tls.crt"))
        gr_secret_get_pair(secret, "tls", out);
    for (size_t i = 0; ok && i < MAX_REGISTRATIONS; i++)
        ok = publish(kube, registrations[i], secret, err);
    return gr_error_also(ok, err, !unread.kind, &unread);
}

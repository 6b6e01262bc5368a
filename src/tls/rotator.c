/* The Secret holds three pairs: ca, next-ca while a CA is being replaced, and tls. ca.crt is also the bundle that
 * the registrations trust, with the CA in force first. Annotations record when each wait began, so that any replica
 * can take the next step. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/kube/secret.h>
#include <grapnel/schema/kinds.h>
#include <grapnel/tls/authority.h>
#include <grapnel/tls/rotator.h>

#define NEXT_CA "next-ca"

#define ROTATE_NOW "grapnel/rotate-ca"      /* set by a user, to have the CA replaced */
#define PUBLISHED_AT "grapnel/published-at" /* since when every registration trusts the next CA */
#define SWITCHED_AT "grapnel/switched-at"   /* since when the old CA signs nothing in service */

enum {
    MAX_REGISTRATIONS = 4
};

/* The Secret as it is to become. */
struct draft {
    const struct gr_cert_rotator *rotator;
    json_t *secret; /* lent by the session */
    struct gr_key_pair ca;
    struct gr_key_pair next_ca;
    struct gr_key_pair serving;
    bool is_published; /* every registration has the stored bundle */
    const char *step;  /* what was done, for the log; NULL if nothing was */
};

static void free_draft(struct draft *draft)
{
    gr_key_pair_free(&draft->ca);
    gr_key_pair_free(&draft->next_ca);
    gr_key_pair_free(&draft->serving);
}

json_t *gr_service_hosts_new(const char *name, const char *namespace)
{
    return json_pack("[o, o, o, s]",
                     gr_string_format_new("%s.%s.svc", name, namespace),
                     gr_string_format_new("%s.%s.svc.cluster.local", name, namespace),
                     gr_string_format_new("%s.%s", name, namespace),
                     name);
}

bool gr_calls_service(const json_t *client_config, const char *namespace, const char *name)
{
    const json_t *service = gr_get(client_config, "service");
    return gr_streq(gr_get_str(service, "namespace"), namespace) && gr_streq(gr_get_str(service, "name"), name);
}

static void start_wait(struct draft *draft, const char *annotation)
{
    gr_set_text(draft->secret, gr_format_time(gr_unix_now()).text, "metadata", "annotations", annotation);
}

static void remove_annotation(struct draft *draft, const char *annotation)
{
    gr_remove(draft->secret, "metadata", "annotations", annotation);
}

/* Returns whether the overlap has passed since the annotation's time. If it has no time, the wait starts now. */
static bool wait_for_overlap(struct draft *draft, const char *annotation)
{
    int64_t since;
    if (gr_parse_time(gr_or(gr_get_annotation(draft->secret, annotation), ""), &since, NULL))
        return gr_unix_now() > since + draft->rotator->overlap_s;

    start_wait(draft, annotation);
    return false;
}

/* A CA that a user brought may have other text before it. */
static void keep_only_first(struct gr_buf *bundle)
{
    const char *first = strstr(gr_buf_text(bundle), "-----BEGIN");
    if (!first)
        return;
    const char *second = strstr(first + 1, "-----BEGIN");
    if (second)
        gr_buf_truncate(bundle, (size_t)(second - bundle->data));
}

static bool is_valid_now(const struct gr_key_pair *pair)
{
    return gr_pki_is_current(pair, NULL, NULL, 0);
}

/* Step 1: both CAs go into the bundle, and the old one goes on signing. */
static bool begin_rotation(struct draft *draft, gr_error *err)
{
    if (!gr_authority_issue(draft->rotator->ca_life_s, &draft->next_ca, err))
        return false;

    /* Without a line break between them, neither certificate could be read. */
    if (!gr_ends_with(gr_buf_text(&draft->ca.certificate), "\n"))
        gr_buf_separate(&draft->ca.certificate, "\n");
    gr_buf_add_text(&draft->ca.certificate, draft->next_ca.certificate.data);
    remove_annotation(draft, ROTATE_NOW);
    remove_annotation(draft, PUBLISHED_AT);
    draft->step = "made a new CA, to be trusted beside the old";
    return true;
}

/* The old CA stays in the bundle, behind the new. */
static void promote_next_ca(struct draft *draft)
{
    keep_only_first(&draft->ca.certificate);
    gr_pki_add_unexpired(&draft->next_ca.certificate, draft->ca.certificate.data);
    gr_key_pair_free(&draft->ca);
    draft->ca = draft->next_ca;
    draft->next_ca = (struct gr_key_pair){0};
    remove_annotation(draft, PUBLISHED_AT);
}

/* Step 2: once the API server has had time to see the bundle, the new CA signs. */
static void switch_when_trusted(struct draft *draft)
{
    if (!draft->is_published) {
        remove_annotation(draft, PUBLISHED_AT);
        return;
    }
    if (!wait_for_overlap(draft, PUBLISHED_AT))
        return;

    promote_next_ca(draft);
    start_wait(draft, SWITCHED_AT);
    draft->step = "switched to the new CA";
}

/* Step 3: once every replica has had time to serve the new certificate, the old CA goes. */
static void drop_old_ca_when_unused(struct draft *draft)
{
    if (!wait_for_overlap(draft, SWITCHED_AT))
        return;

    keep_only_first(&draft->ca.certificate);
    remove_annotation(draft, SWITCHED_AT);
    draft->step = "dropped the old CA";
}

/* Nothing trusts a CA that is absent or has expired, so there is nothing to wait for. */
static bool replace_at_once(struct draft *draft, gr_error *err)
{
    if (!is_valid_now(&draft->next_ca) && !gr_authority_issue(draft->rotator->ca_life_s, &draft->next_ca, err))
        return false;

    promote_next_ca(draft);
    remove_annotation(draft, SWITCHED_AT);
    draft->step = "made a CA";
    return true;
}

static bool advance_authority(struct draft *draft, gr_error *err)
{
    if (!is_valid_now(&draft->ca))
        return replace_at_once(draft, err);

    if (is_valid_now(&draft->next_ca))
        switch_when_trusted(draft);
    else if (gr_get_annotation(draft->secret, SWITCHED_AT))
        drop_old_ca_when_unused(draft);
    else if (gr_get_annotation(draft->secret, ROTATE_NOW) || !gr_pki_is_current(&draft->ca, NULL, NULL, GR_RENEW_WITH))
        return begin_rotation(draft, err);
    return true;
}

static bool renew_serving_if_due(struct draft *draft, gr_error *err)
{
    const struct gr_cert_rotator *rotator = draft->rotator;
    if (gr_pki_is_current(&draft->serving, &draft->ca, rotator->hosts, GR_RENEW_WITH))
        return true;

    if (!draft->step)
        draft->step = "renewed the serving certificate";
    return gr_authority_issue_serving(&draft->ca, rotator->hosts, rotator->life_s, &draft->serving, err);
}

/* A Secret that is filled but has no usable CA is someone else's, or theirs to mend. */
static bool read_pairs(struct draft *draft, gr_error *err)
{
    gr_secret_get_pair(draft->secret, "ca", &draft->ca);
    gr_secret_get_pair(draft->secret, NEXT_CA, &draft->next_ca);
    gr_secret_get_pair(draft->secret, "tls", &draft->serving);

    bool is_empty = !draft->ca.certificate.len && !draft->ca.key.len && !draft->serving.certificate.len;
    if (is_empty || gr_pki_check(&draft->ca, NULL, err))
        return true;
    return gr_fail(err, GR_INVALID,
                   "%s holds no usable ca.crt and ca.key (%s); empty it to have a CA made, or mount it and use "
                   "--tls-dir",
                   gr_describe(draft->rotator->secret).text, err->text);
}

/* On success, *secret is the Secret as it is now stored. */
static bool advance_and_store(struct gr_kube *kube, struct draft *draft, const json_t **secret, gr_error *err)
{
    if (!advance_authority(draft, err) || !renew_serving_if_due(draft, err))
        return false;

    gr_secret_set_pair(draft->secret, "ca", &draft->ca);
    gr_secret_set_pair(draft->secret, NEXT_CA, &draft->next_ca);
    gr_secret_set_pair(draft->secret, "tls", &draft->serving);
    if (!gr_kube_store(kube, secret, draft->secret, err))
        return false;

    if (draft->step)
        gr_log(GR_LOG_INFO, draft->step, "in", gr_describe(draft->rotator->secret).text);
    return true;
}

/* True for a registration that is NULL, since it has no webhook that lacks the bundle. */
static bool has_bundle(const json_t *registration, const json_t *secret)
{
    gr_each(webhook, gr_get(registration, "webhooks"))
        if (!gr_json_equal(gr_get(webhook, "clientConfig", "caBundle"), gr_get(secret, "data", "ca.crt")))
            return false;
    return true;
}

static bool publish_bundle(struct gr_kube *kube, const json_t *registration, const json_t *secret, gr_error *err)
{
    if (has_bundle(registration, secret))
        return true;

    json_t *edited = gr_kube_draft(kube, registration);
    gr_each(webhook, gr_get(edited, "webhooks"))
        gr_put(webhook, gr_share_new(gr_get(secret, "data", "ca.crt")), "clientConfig", "caBundle");
    if (!gr_kube_replace(kube, &registration, edited, NULL, err))
        return false;

    gr_log(GR_LOG_INFO, "published the CA", "in", gr_describe(gr_ref_of(registration)).text);
    return true;
}

#define CRD_CLIENT_CONFIG "spec", "conversion", "webhook", "clientConfig"

/* Those that call the Service. Failures are added to unread. */
static json_t *read_crds_new(struct gr_kube *kube, const struct gr_cert_rotator *rotator, gr_error *unread)
{
    json_t *crds = json_array();
    gr_each(name, rotator->crds) {
        gr_error err;
        const json_t *crd;
        struct gr_ref ref = {.api_version = GR_CRD_GROUP "/v1", .kind = GR_CRD_KIND, .name = json_string_value(name)};
        if (!gr_kube_find(kube, ref, &crd, &err))
            gr_error_join(unread, &err);
        else if (gr_calls_service(gr_get(crd, CRD_CLIENT_CONFIG), rotator->service.namespace, rotator->service.name))
            json_array_append_new(crds, gr_share_new(crd));
    }
    return crds;
}

static bool crd_has_bundle(const json_t *crd, const json_t *secret)
{
    return gr_json_equal(gr_get(crd, CRD_CLIENT_CONFIG, "caBundle"), gr_get(secret, "data", "ca.crt"));
}

static bool publish_bundle_in_crds(struct gr_kube *kube, const json_t *crds, const json_t *secret, gr_error *err)
{
    gr_each(item, crds) {
        const json_t *crd = item;
        if (crd_has_bundle(crd, secret))
            continue;

        json_t *edited = gr_kube_draft(kube, crd);
        gr_put(edited, gr_share_new(gr_get(secret, "data", "ca.crt")), CRD_CLIENT_CONFIG, "caBundle");
        if (!gr_kube_replace(kube, &crd, edited, NULL, err))
            return false;
        gr_log(GR_LOG_INFO, "published the CA", "in", gr_describe(gr_ref_of(crd)).text);
    }
    return true;
}

/* The registrations are read before the Secret and written under their resourceVersion, so a slow replica can never
 * put an older bundle over a newer. One that cannot be read does not stop the certificate from being renewed. */
bool gr_cert_rotator_step(struct gr_kube *kube, const struct gr_cert_rotator *rotator, struct gr_key_pair *out,
                          gr_error *err)
{
    const json_t *registrations[MAX_REGISTRATIONS] = {0};
    gr_error unread = {.kind = GR_OK};
    for (size_t i = 0; i < MAX_REGISTRATIONS && rotator->registrations[i].kind; i++)
        if (!gr_kube_find(kube, rotator->registrations[i], &registrations[i], err))
            gr_error_join(&unread, err);
    json_auto_t *crds = read_crds_new(kube, rotator, &unread);

    const json_t *secret;
    if (!gr_kube_find(kube, rotator->secret, &secret, err))
        return false;

    gr_cleanup(free_draft) struct draft draft = {.rotator = rotator, .is_published = unread.kind == GR_OK};
    if (secret)
        draft.secret = gr_kube_draft(kube, secret);
    else
        draft.secret = gr_put_in_session(kube, gr_object_new(rotator->secret));
    for (size_t i = 0; i < MAX_REGISTRATIONS; i++)
        if (!has_bundle(registrations[i], secret))
            draft.is_published = false;
    gr_each(crd, crds)
        if (!crd_has_bundle(crd, secret))
            draft.is_published = false;
    if (!read_pairs(&draft, err))
        return false;

    bool succeeded = advance_and_store(kube, &draft, &secret, err);
    if (gr_get(secret, "data", "tls.crt"))
        gr_secret_get_pair(secret, "tls", out);
    for (size_t i = 0; succeeded && i < MAX_REGISTRATIONS; i++)
        succeeded = publish_bundle(kube, registrations[i], secret, err);
    if (succeeded)
        succeeded = publish_bundle_in_crds(kube, crds, secret, err);
    return gr_error_also(succeeded, err, unread.kind == GR_OK, &unread);
}

/* grapnel keeps no users or rights of its own. It asks the API server, with TokenReviews and SubjectAccessReviews. */
#include <grapnel/base/cache.h>
#include <grapnel/json/text.h>
#include <grapnel/net/pki.h>

#include "callers.h"

#include <strings.h>

#define OWN_AUDIENCE "grapnel"

static json_t *post_review_new(struct gr_kube *kube, const json_t *review, gr_error *err)
{
    const char *kind = gr_kind_of(review);
    struct gr_name plural = gr_plural_of(gr_split_api_version(gr_api_version_of(review)).group, kind);
    struct gr_kube_request request = {
        .method = "POST",
        .path = gr_kube_format(kube, "/apis/%s/%s", gr_api_version_of(review), plural.text),
        .body = review,
    };
    json_auto_t *answer = gr_kube_send_new(kube, &request, err);
    const json_t *status = gr_get(answer, "status");
    if (!status)
        gr_fail(err, GR_UNAVAILABLE, "cannot check the caller with a %s: %s", kind, answer ? "no status" : err->text);
    return gr_share_new(status);
}

/* Consumes spec, and returns the status of a review with that spec, lent by the session. */
static const json_t *ask(const struct callers *callers, struct gr_kube *kube, struct gr_ref type, json_t *spec,
                         gr_error *err)
{
    json_auto_t *review = gr_object_new(type);
    gr_put(review, spec, "spec");

    /* The cache's key is a hash, so that no token is kept. */
    gr_auto_buf text = {0};
    gr_auto_buf key = {0};
    gr_json_write(&text, review);
    gr_buf_add_sha256(&key, text.data, text.len);

    /* A failed allocation may have dropped the token from the review, and two callers would then share a key. */
    if (key.failed || gr_memory_failed()) {
        gr_fail_memory(err);
        return NULL;
    }

    json_t *status = gr_cache_find_new(callers->answers, gr_buf_text(&key));
    if (!status) {
        status = post_review_new(kube, review, err);
        if (!status)
            return NULL;
        const size_t weight = 0; /* this cache counts only its entries */
        gr_cache_store(callers->answers, gr_buf_text(&key), status, weight, callers->life_ms);
    }
    return gr_or_no_memory(gr_put_in_session(kube, status), err);
}

/* Sets *user to NULL if the token is not valid for that audience. No audience means the API server's own. */
static bool review_token(const struct callers *callers, struct gr_kube *kube, const char *token, const char *audience,
                         const json_t **user, gr_error *err)
{
    json_t *spec = json_pack("{s:o}", "token", gr_string_new(token));
    if (audience)
        gr_put(spec, gr_strings_new(GR_STRINGS(audience)), "audiences");
    struct gr_ref type = {.api_version = "authentication.k8s.io/v1", .kind = "TokenReview"};
    const json_t *status = ask(callers, kube, type, spec, err);
    if (!status)
        return false;

    *user = NULL;
    /* An authenticator that knows nothing of audiences ignores the one that we asked for. */
    if (audience && !gr_list_has(gr_get(status, "audiences"), audience))
        return true;
    if (gr_get_bool(status, "authenticated") && *gr_get_text(status, "user", "username"))
        *user = gr_get(status, "user");
    return true;
}

/* "" if there is none. */
static const char *get_bearer_token(const char *header)
{
    static const char scheme[] = "Bearer ";
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return "";
    const char *token = header + strlen(scheme);
    return token + strspn(token, " ");
}

const json_t *gr_authenticate(const struct callers *callers, struct gr_kube *kube, const struct gr_request *request,
                              gr_error *err)
{
    if (request->peer) /* the user of a client certificate, which the transport has verified */
        return request->peer;

    const char *token = get_bearer_token(request->authorization);
    if (!*token) {
        gr_fail(err, GR_UNAUTHORIZED, "send a bearer token, or a client certificate from a trusted CA (--client-ca)");
        return NULL;
    }

    /* One review cannot ask for both audiences, since we do not know what the API server calls its own. */
    const char *const audiences[] = {NULL, OWN_AUDIENCE};
    for (size_t i = 0; i < GR_COUNT(audiences); i++) {
        const json_t *user;
        if (!review_token(callers, kube, token, audiences[i], &user, err))
            return NULL;
        if (user)
            return user;
    }
    gr_fail(err, GR_UNAUTHORIZED, "the bearer token is not valid for the audience %s or the API server's",
            OWN_AUDIENCE);
    return NULL;
}

static json_t *access_spec_new(const json_t *user, struct access access)
{
    json_t *attributes = json_pack("{s:s, s:s*, s:s*, s:s*, s:s*}",
                                   "verb", access.verb,
                                   "group", access.group,
                                   "resource", access.resource,
                                   "subresource", access.subresource,
                                   "namespace", access.namespace);
    gr_set_text(attributes, access.name, "name");
    gr_set_text(attributes, access.path, "path");

    return json_pack("{s:O, s:O*, s:O*, s:O*, s:o}",
                     "user", gr_get(user, "username"),
                     "uid", gr_get(user, "uid"),
                     "groups", gr_get(user, "groups"),
                     "extra", gr_get(user, "extra"),
                     access.resource ? "resourceAttributes" : "nonResourceAttributes", attributes);
}

bool gr_authorize(const struct callers *callers, struct gr_kube *kube, const json_t *user, struct access access,
                  gr_error *err)
{
    struct gr_ref type = {.api_version = "authorization.k8s.io/v1", .kind = "SubjectAccessReview"};
    const json_t *status = ask(callers, kube, type, access_spec_new(user, access), err);
    if (!status)
        return false;
    if (gr_get_bool(status, "allowed"))
        return true;

    struct gr_ref target = {.namespace = access.namespace, .name = access.name};
    target.kind = gr_or(access.resource, access.path);
    if (access.subresource)
        target.kind = gr_kube_format(kube, "%s/%s", access.resource, access.subresource);
    return gr_fail(err, GR_FORBIDDEN, "user \"%s\" cannot %s %s", gr_get_text(user, "username"), access.verb,
                   gr_describe(target).text);
}

#include <grapnel/base/cache.h>
#include <grapnel/json/text.h>
#include <grapnel/net/pki.h>

#include "callers.h"

#include <strings.h>

#define OWN_AUDIENCE "grapnel"

/* Posts a review with that spec, which it takes, and lends its status. */
static const json_t *ask(const struct callers *callers, struct gr_kube *kube, struct gr_ref type, json_t *spec,
                         gr_error *err)
{
    json_auto_t *review = gr_object_new(type);
    gr_put(review, spec, "spec");
    gr_auto_buf text = {0}, key = {0};
    gr_json_write(&text, review);
    gr_buf_add_sha256(&key, text.data, text.len); /* no token is kept */
    if (key.failed || gr_memory_failed()) {
        gr_fail_memory(err);
        return NULL;
    }
    json_t *status = gr_cache_find_new(callers->answers, key.data);
    if (status)
        return gr_or_no_memory(gr_put_in_session(kube, status), err);

    const char *path = gr_kube_format(kube, "/apis/%s/%s", type.api_version, gr_guess_plural(type.kind).text);
    json_auto_t *answer = gr_kube_send_new(kube, &(struct gr_kube_request){"POST", path, .body = review}, err);
    status = gr_share_new(gr_get(answer, "status"));
    if (status) {
        gr_cache_store(callers->answers, key.data, status, 0, callers->life_ms);
        return gr_or_no_memory(gr_put_in_session(kube, status), err);
    }
    gr_fail(err, GR_UNAVAILABLE, "cannot check the caller with a %s: %s", type.kind, answer ? "no status" : err->text);
    return NULL;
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

const json_t *gr_authenticate(const struct callers *callers, struct gr_kube *kube, const struct gr_request *request,
                              gr_error *err)
{
    if (request->peer)
        return request->peer;
    const char *header = request->authorization;
    const char *token = header && strncasecmp(header, "Bearer ", 7) == 0 ? header + 6 + strspn(header + 6, " ") : "";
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

static json_t *access_spec_new(const json_t *user, struct access a)
{
    return json_pack("{s:O, s:O*, s:O*, s:O*, s:{s:s, s:s*, s:s*, s:s*, s:s*, s:o*, s:o*}}",
                     "user", gr_get(user, "username"),
                     "uid", gr_get(user, "uid"),
                     "groups", gr_get(user, "groups"),
                     "extra", gr_get(user, "extra"),
                     a.resource ? "resourceAttributes" : "nonResourceAttributes",
                     "verb", a.verb, "group", a.group, "resource", a.resource, "subresource", a.subresource,
                     "namespace", a.namespace,
                     "name", gr_text_or_absent_new(a.name), "path", gr_text_or_absent_new(a.path));
}

bool gr_authorize(const struct callers *callers, struct gr_kube *kube, const json_t *user, struct access a,
                  gr_error *err)
{
    const json_t *status = ask(callers, kube, (struct gr_ref){"authorization.k8s.io/v1", .kind = "SubjectAccessReview"},
                               access_spec_new(user, a), err);
    if (!status || gr_get_bool(status, "allowed"))
        return status != NULL;
    const char *what = a.subresource
                           ? gr_kube_format(kube, "%s/%s", a.resource, a.subresource)
                           : gr_or(a.resource, a.path);
    return gr_fail(err, GR_FORBIDDEN, "user \"%s\" cannot %s %s", gr_get_text(user, "username"), a.verb,
                   gr_describe((struct gr_ref){"", what, a.namespace, a.name}).text);
}

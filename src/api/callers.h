/* Who is calling, and whether they may. Answers are cached briefly. An API server that
 * cannot be asked gives GR_UNAVAILABLE. Any thread may call. */
#pragma once

#include <grapnel/api/router.h>

struct callers {
    struct gr_cache *answers; /* the status of each recent TokenReview and SubjectAccessReview */
    int64_t life_ms;
};

/* The caller as {username, uid, groups, extra}, lent by the session; or GR_UNAUTHORIZED. */
const json_t *gr_authenticate(const struct callers *callers, struct gr_kube *kube, const struct gr_request *request,
                              gr_error *err);

/* Either a resource, or with none, a path. Unused strings are NULL. */
struct access {
    const char *verb;
    const char *group;
    const char *resource;
    const char *subresource;
    const char *namespace;
    const char *name;
    const char *path;
};

/* GR_FORBIDDEN unless user could do that itself. */
bool gr_authorize(const struct callers *callers, struct gr_kube *kube, const json_t *user, struct access access,
                  gr_error *err);

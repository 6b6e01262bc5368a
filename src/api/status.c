/* The reason and the error kind that go with each HTTP status. GR_OK marks a status that no kind leads to. */
#include <grapnel/api/status.h>

static const struct {
    const char *reason;
    int code;
    gr_kind kind;
} statuses[] = {
    {"BadRequest", 400, GR_INVALID},
    {"Unauthorized", 401, GR_UNAUTHORIZED},
    {"Forbidden", 403, GR_FORBIDDEN},
    {"NotFound", 404, GR_NOT_FOUND},
    {"NotFound", 404, GR_NO_KIND},
    {"MethodNotAllowed", 405, GR_OK},
    {"Conflict", 409, GR_CONFLICT},
    {"RequestEntityTooLarge", 413, GR_OK},
    {"UnsupportedMediaType", 415, GR_OK},
    {"Invalid", 422, GR_OK},
    {"TooManyRequests", 429, GR_THROTTLED},
    {"ServiceUnavailable", 503, GR_UNAVAILABLE},
    {"Timeout", 504, GR_TIMEOUT},
};

json_t *gr_status_new(int code, const char *message)
{
    const char *reason = "InternalError";
    for (size_t i = 0; i < GR_COUNT(statuses); i++)
        if (statuses[i].code == code)
            reason = statuses[i].reason;
    return json_pack("{s:s, s:s, s:s, s:o, s:s, s:i}",
                     "apiVersion", "v1",
                     "kind", "Status",
                     "status", "Failure",
                     "message", gr_string_new(message),
                     "reason", reason,
                     "code", code);
}

int gr_status_code(gr_kind kind)
{
    if (kind == GR_OK)
        return 500;
    gr_each_of(status, statuses, GR_COUNT(statuses))
        if (status->kind == kind)
            return status->code;
    return 500;
}

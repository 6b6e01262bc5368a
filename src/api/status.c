#include <grapnel/api/status.h>

static const struct {
    int code;
    const char *reason;
    gr_kind kind;
} statuses[] = {
    {400, "BadRequest", GR_INVALID},
    {401, "Unauthorized", GR_UNAUTHORIZED},
    {403, "Forbidden", GR_FORBIDDEN},
    {404, "NotFound", GR_NOT_FOUND},
    {404, "NotFound", GR_NO_KIND},
    {405, "MethodNotAllowed", GR_OK},
    {409, "Conflict", GR_CONFLICT},
    {413, "RequestEntityTooLarge", GR_OK},
    {415, "UnsupportedMediaType", GR_OK},
    {422, "Invalid", GR_OK},
    {429, "TooManyRequests", GR_THROTTLED},
    {503, "ServiceUnavailable", GR_UNAVAILABLE},
    {504, "Timeout", GR_TIMEOUT},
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
    for (size_t i = 0; kind != GR_OK && i < GR_COUNT(statuses); i++)
        if (statuses[i].kind == kind)
            return statuses[i].code;
    return 500;
}

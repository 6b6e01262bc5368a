/* Reads timeout= and dryRun=, which mean what they mean in the Kubernetes API. */
#include <grapnel/base/clock.h>

#include "query.h"

#define USUAL_REVIEW_TIMEOUT (10 * GR_SECOND)   /* that of a registration, for a caller that names none */
#define LONGEST_REVIEW_TIMEOUT (30 * GR_SECOND) /* the most that Kubernetes allows */
#define TIME_ON_IO_THREAD_MS 10                 /* other connections wait meanwhile */

#define TIMEOUT_PARAMETER "timeout="

/* parameter points at "timeout=", and ends at the next & if there is one. */
static bool parse_timeout(const char *parameter, int64_t *ms)
{
    char text[32];
    const char *value = parameter + strlen(TIMEOUT_PARAMETER);
    size_t len = strcspn(value, "&");
    if (len >= sizeof text)
        return false;
    memcpy(text, value, len);
    text[len] = '\0';

    int64_t ns;
    if (!gr_parse_duration(text, &ns) || ns <= 0)
        return false;
    *ms = ns / GR_NS_PER_MS;
    return true;
}

static int64_t review_timeout_ms(const struct gr_request *request)
{
    const char *parameter = strstr(gr_or(request->query, ""), TIMEOUT_PARAMETER);
    int64_t ms;
    if (!parameter || !parse_timeout(parameter, &ms))
        return USUAL_REVIEW_TIMEOUT;
    return MIN(ms, LONGEST_REVIEW_TIMEOUT);
}

/* A review ends a little before its caller gives up, so that the cause reaches the user. Its lookups end
 * earlier still, which leaves time for the rules that need none. */
void gr_limit_review(struct gr_session *session, const struct gr_request *request)
{
    int64_t received_ms = request->received_ns / GR_NS_PER_MS;
    int64_t timeout_ms = review_timeout_ms(request);
    session->began_at = received_ms;
    session->deadline = received_ms + timeout_ms * 8 / 10;
    session->stop_at = received_ms + timeout_ms * 9 / 10;
    if (!request->may_block)
        session->yield_at = received_ms + TIME_ON_IO_THREAD_MS;
}

/* An unknown parameter is refused, since a misspelt dryRun would otherwise write. */
bool gr_read_call_query(struct gr_session *session, const struct gr_request *request, int64_t longest_ms,
                        gr_error *err)
{
    int64_t timeout_ms = longest_ms;
    gr_autofree char *query = gr_text_copy(request->query);
    for (char *rest = query; rest;) {
        const char *parameter = strsep(&rest, "&");
        int64_t asked_ms;
        if (gr_streq(parameter, "dryRun=All"))
            session->dry_run = true;
        else if (gr_starts_with(parameter, TIMEOUT_PARAMETER) && parse_timeout(parameter, &asked_ms))
            timeout_ms = MIN(timeout_ms, asked_ms);
        else if (*parameter)
            return gr_fail(err, GR_INVALID, "the query takes dryRun=All and timeout=DURATION, not \"%.100s\"",
                           parameter);
    }

    session->deadline = request->received_ns / GR_NS_PER_MS + timeout_ms;
    return true;
}

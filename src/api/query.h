/* What a request's query asks of its session. Any thread may call. */
#pragma once

#include <grapnel/api/router.h>

/* Sets the session's time limits for a review, from the timeout that the API server names. */
void gr_limit_review(struct gr_session *session, const struct gr_request *request);

/* Sets a call's deadline and dry run. The query can shorten longest_ms, but not extend it. */
bool gr_read_call_query(struct gr_session *session, const struct gr_request *request, int64_t longest_ms,
                        gr_error *err);

/* What an API server has asked us to hold back, with Retry-After. One thread's refusal pauses
 * every thread, whatever its work. Any thread may call. */
#pragma once

#include <grapnel/kube/client.h>
#include <grapnel/net/http.h>

struct gr_throttle;
struct gr_throttle *gr_throttle_new(void);
void gr_throttle_free(struct gr_throttle *throttle);

/* Also spaces requests out to that many a second, after a burst of as many. 0 lifts the limit. */
void gr_throttle_limit(struct gr_throttle *throttle, int64_t per_second);

/* The pause that a reply asks for, or -1 if it asks for none. */
int64_t gr_pause_asked_ms(const struct gr_http_reply *reply);

/* Holds back requests like this one. refusal is what the server said to it. */
void gr_throttle_pause(struct gr_throttle *throttle, const struct gr_kube_request *request, int64_t pause_ms,
                       const gr_error *refusal);

/* Returns once the request may be sent. If that is after deadline, or the session must not pause,
 * it fails at once with the server's last refusal, and sets the session's retry_after_ms. */
bool gr_throttle_wait(struct gr_throttle *throttle, const struct gr_kube_request *request, struct gr_session *session,
                      int64_t deadline, gr_error *err);

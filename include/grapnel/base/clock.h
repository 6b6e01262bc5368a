/* Time. Deadlines and delays are milliseconds on the monotonic clock; timestamps
 * are Unix seconds. Any thread may call. */
#pragma once

#include <grapnel/base/error.h>

#define GR_SECOND INT64_C(1000)
#define GR_MINUTE (60 * GR_SECOND)
#define GR_NS_PER_MS INT64_C(1000000)
#define GR_DAY_S INT64_C(86400)

/* The monotonic clock. */
int64_t gr_now_ms(void);
int64_t gr_now_ns(void);

/* The CPU time that the calling thread has used. */
int64_t gr_thread_time_ns(void);

/* The wall clock, in Unix seconds and milliseconds. */
int64_t gr_unix_now(void);
int64_t gr_unix_now_ms(void);

void gr_sleep_ms(int64_t ms);

/* ms, moved at random by up to a tenth either way. */
int64_t gr_jitter(int64_t ms);

/* RFC 3339 in UTC, whole seconds, as Kubernetes writes it. */
struct gr_timestamp {
    char text[32];
};
struct gr_timestamp gr_format_time(int64_t unix_s);

/* RFC 3339 with any offset. nanos may be NULL. */
bool gr_parse_time(const char *text, int64_t *unix_s, int32_t *nanos);
bool gr_parse_time_ms(const char *text, int64_t *unix_ms);

/* A duration as Go writes it: "1h30m", "1.5s", "-250ms", "0". */
bool gr_parse_duration(const char *text, int64_t *ns);

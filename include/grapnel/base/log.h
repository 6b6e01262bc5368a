/* One line on stderr for each event, as logfmt or JSON. Values are quoted, so text
 * from an object cannot forge a line. Never pass a body or a credential.
 * Configure before threads start; then any thread may log. */
#pragma once

#include <grapnel/base/text.h>

enum gr_log_level {
    GR_LOG_DEBUG,
    GR_LOG_INFO,
    GR_LOG_WARN,
    GR_LOG_ERROR
};
extern const char *const gr_log_levels[];

void gr_log_configure(enum gr_log_level least, bool as_json);
bool gr_log_enabled(enum gr_log_level level);

/* Limits a message that a client can cause at will to once a minute: true if it may be logged now.
 * *next starts as 0, and the caller guards it against other threads. */
bool gr_log_is_due(int64_t *next);

/* gr_log(level, message, key, value, ...). A pair with an empty value is left out. */
void gr_log_fields(enum gr_log_level level, const char *const fields[], size_t count);
#define gr_log(level, ...) \
    gr_log_fields(level, (const char *const[]){"msg", __VA_ARGS__}, \
                  GR_COUNT(((const char *const[]){"msg", __VA_ARGS__})))

/* Writes log lines to stderr, as logfmt or as JSON. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/log.h>

#include <ctype.h>

const char *const gr_log_levels[] = {"debug", "info", "warn", "error", NULL};

enum {
    MAX_VALUE_BYTES = 4096 /* a longer value is cut */
};

static enum gr_log_level least_level = GR_LOG_INFO;
static bool json_lines;

void gr_log_configure(enum gr_log_level least, bool as_json)
{
    least_level = least;
    json_lines = as_json;
}

bool gr_log_enabled(enum gr_log_level level)
{
    return level >= least_level;
}

bool gr_log_is_due(int64_t *next)
{
    int64_t now = gr_now_ms();
    if (now < *next)
        return false;

    *next = now + GR_MINUTE;
    return true;
}

/* Whether logfmt can hold the text without quotes. */
static bool is_bare_word(const char *text)
{
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr("-_./:@", *text))
            return false;
    return true;
}

static void add_json_field(struct gr_buf *line, const char *key, const char *value, size_t len)
{
    if (line->len == 0)
        gr_buf_add_char(line, '{');
    else
        gr_buf_add_char(line, ',');
    gr_buf_printf(line, "\"%s\":", key);
    gr_buf_add_quoted(line, value, len);
}

static void add_logfmt_field(struct gr_buf *line, const char *key, const char *value, size_t len)
{
    gr_buf_separate(line, " ");
    gr_buf_printf(line, "%s=", key);
    if (is_bare_word(value))
        gr_buf_add(line, value, len);
    else
        gr_buf_add_quoted(line, value, len);
}

static void add_field(struct gr_buf *line, const char *key, const char *value)
{
    if (gr_is_empty(value))
        return;

    size_t len = strnlen(value, MAX_VALUE_BYTES);
    if (json_lines)
        add_json_field(line, key, value, len);
    else
        add_logfmt_field(line, key, value, len);
}

void gr_log_fields(enum gr_log_level level, const char *const fields[], size_t count)
{
    if (!gr_log_enabled(level))
        return;

    gr_auto_buf line = {0};
    add_field(&line, "time", gr_format_time(gr_unix_now()).text);
    add_field(&line, "level", gr_log_levels[level]);
    for (size_t i = 0; i + 1 < count; i += 2)
        add_field(&line, fields[i], fields[i + 1]);
    if (json_lines)
        gr_buf_add_char(&line, '}');
    gr_buf_add_char(&line, '\n');

    /* The line goes out in one call, so that the lines of different threads do not mix. */
    if (!line.failed)
        fwrite(line.data, 1, line.len, stderr);
}

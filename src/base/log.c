#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/log.h>

#include <ctype.h>

const char *const gr_log_levels[] = {"debug", "info", "warn", "error", NULL};

enum {
    MAX_VALUE = 4096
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
    bool due = gr_now_ms() >= *next;
    if (due)
        *next = gr_now_ms() + GR_MINUTE;
    return due;
}

static bool is_bare_word(const char *text)
{
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr("-_./:@", *text))
            return false;
    return true;
}

static void add_field(struct gr_buf *line, const char *key, const char *value)
{
    if (gr_is_empty(value))
        return;
    if (json_lines)
        gr_buf_printf(line, "%c\"%s\":", line->len ? ',' : '{', key);
    else
        gr_buf_printf(line, "%s%s=", line->len ? " " : "", key);
    size_t len = strnlen(value, MAX_VALUE);
    if (!json_lines && is_bare_word(value))
        gr_buf_add(line, value, len);
    else
        gr_buf_add_quoted(line, value, len);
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
    gr_buf_add_text(&line, json_lines ? "}\n" : "\n");
    if (!line.failed)
        fwrite(line.data, 1, line.len, stderr);
}

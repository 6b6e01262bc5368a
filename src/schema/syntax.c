/* Checks names and labels, character by character. */
#include <grapnel/schema/syntax.h>

static bool is_lower_alphanumeric(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

static bool is_alphanumeric(char c)
{
    return is_lower_alphanumeric(c) || (c >= 'A' && c <= 'Z');
}

/* Whether the first len bytes all fit anywhere, or, except at either end, are among `inside`. */
static bool is_word(const char *text, size_t len, bool (*fits_anywhere)(char c), const char *inside)
{
    for (size_t i = 0; i < len; i++) {
        if (fits_anywhere(text[i]))
            continue;

        bool is_inside = i > 0 && i < len - 1;
        if (!is_inside || !text[i] || !strchr(inside, text[i])) /* strchr would find a NUL in any set */
            return false;
    }
    return len > 0;
}

bool gr_has_dns_label_form(const char *text, size_t len)
{
    return is_word(text, len, is_lower_alphanumeric, "-");
}

bool gr_has_label_value_form(const char *text, size_t len)
{
    return is_word(text, len, is_alphanumeric, "-_.");
}

bool gr_has_dns_name_form(const char *text, size_t len)
{
    const char *end = text + len;
    for (;;) {
        const char *dot = memchr(text, '.', (size_t)(end - text));
        const char *part_end = dot ? dot : end;
        if (!gr_has_dns_label_form(text, (size_t)(part_end - text)))
            return false;
        if (!dot)
            return true;
        text = dot + 1;
    }
}

/* The whole is limited in length, but its parts are not. */
static bool is_dns_span(const char *text, size_t len)
{
    return len <= GR_MAX_NAME_LEN && gr_has_dns_name_form(text, len);
}

bool gr_is_dns_name(const char *text)
{
    return text && is_dns_span(text, strlen(text));
}

bool gr_is_dns_label(const char *text)
{
    return text && strlen(text) <= GR_MAX_LABEL_LEN && gr_has_dns_label_form(text, strlen(text));
}

bool gr_is_path_segment(const char *text)
{
    return !gr_is_empty(text) && !gr_is_one_of(text, ".", "..") && !strpbrk(text, "/%");
}

bool gr_is_label_value(const char *text)
{
    if (!text || strlen(text) > GR_MAX_LABEL_LEN)
        return false;
    return !*text || gr_has_label_value_form(text, strlen(text));
}

/* A key is a name like a value, with an optional DNS name and a slash before it. */
bool gr_is_label_key(const char *text)
{
    if (!text)
        return false;

    const char *name = text;
    const char *slash = strchr(text, '/');
    if (slash) {
        if (!is_dns_span(text, (size_t)(slash - text)))
            return false;
        name = slash + 1;
    }
    return *name && gr_is_label_value(name);
}

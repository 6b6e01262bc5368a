#include <grapnel/kube/names.h>

#include <ctype.h>

static bool is_word(const char *text, size_t len, bool lower_only, const char *inner)
{
    for (size_t i = 0; i < len; i++) {
        unsigned char c = (unsigned char)text[i];
        bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (!lower_only && c >= 'A' && c <= 'Z');
        if (!alphanumeric && (i == 0 || i == len - 1 || !strchr(inner, c)))
            return false;
    }
    return len > 0;
}

static bool is_dns_span(const char *text, size_t len)
{
    for (const char *end = text + len, *dot; len <= 253; text = dot + 1) {
        dot = memchr(text, '.', (size_t)(end - text));
        if (!is_word(text, (size_t)((dot ? dot : end) - text), true, "-"))
            return false;
        if (!dot)
            return true;
    }
    return false;
}

bool gr_is_dns_name(const char *text)
{
    return text && is_dns_span(text, strlen(text));
}

bool gr_is_dns_label(const char *text)
{
    return text && strlen(text) <= 63 && is_word(text, strlen(text), true, "-");
}

bool gr_is_path_segment(const char *text)
{
    return !gr_is_empty(text) && !gr_is_one_of(text, ".", "..") && !strpbrk(text, "/%");
}

bool gr_is_label_value(const char *text)
{
    return text && (!*text || (strlen(text) <= 63 && is_word(text, strlen(text), false, "-_.")));
}

bool gr_is_label_key(const char *text)
{
    const char *slash = text ? strchr(text, '/') : NULL, *name = slash ? slash + 1 : text;
    return !gr_is_empty(name) && gr_is_label_value(name) &&
           (!slash || is_dns_span(text, (size_t)(slash - text)));
}

struct gr_group_version gr_split_api_version(const char *api_version)
{
    struct gr_group_version parts;
    api_version = gr_or(api_version, "");
    const char *slash = strchr(api_version, '/');
    gr_print(parts.group, sizeof parts.group, "%.*s", slash ? (int)(slash - api_version) : 0, api_version);
    gr_print(parts.version, sizeof parts.version, "%s", slash ? slash + 1 : api_version);
    return parts;
}

bool gr_is_in_group(const char *api_version, const char *group)
{
    return gr_streq(gr_split_api_version(api_version).group, group);
}

struct gr_name gr_join_api_version(const char *group, const char *version)
{
    struct gr_name name;
    gr_print(name.text, sizeof name.text, "%s%s%s", group, *group ? "/" : "", version);
    return name;
}

struct gr_name gr_guess_plural(const char *kind)
{
    char lower[128];
    size_t len = strlen(gr_print(lower, sizeof lower, "%s", gr_or(kind, "")));
    for (size_t i = 0; i < len; i++)
        lower[i] = (char)tolower((unsigned char)lower[i]);
    const char *ending = "s";
    if (gr_streq(lower, "endpoints")) {
        ending = "";
    } else if (len > 1 && lower[len - 1] == 'y' && !strchr("aeiou", lower[len - 2])) {
        lower[len - 1] = 'i';
        ending = "es";
    } else if ((len && strchr("sxz", lower[len - 1])) || gr_ends_with(lower, "ch") || gr_ends_with(lower, "sh")) {
        ending = "es";
    }
    struct gr_name plural;
    gr_print(plural.text, sizeof plural.text, "%s%s", lower, ending);
    return plural;
}

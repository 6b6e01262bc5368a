/* The syntax of names, labels and apiVersions, as the API server checks it. */
#include <grapnel/kube/names.h>
#include <grapnel/schema/kinds.h>

#include <ctype.h>

#define LOWER_ALPHANUMERIC "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC LOWER_ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_LABEL_LEN = 63,
    MAX_NAME_LEN = 253
};

/* Whether the first len bytes are all among `anywhere`, or, except at either end, among `inside`. */
static bool is_word(const char *text, size_t len, const char *anywhere, const char *inside)
{
    for (size_t i = 0; i < len; i++) {
        bool is_inside = i > 0 && i < len - 1;
        if (!strchr(anywhere, text[i]) && !(is_inside && strchr(inside, text[i])))
            return false;
    }
    return len > 0;
}

/* The whole is limited in length, but its parts are not. */
static bool is_dns_span(const char *text, size_t len)
{
    if (len > MAX_NAME_LEN)
        return false;

    const char *end = text + len;
    for (;;) {
        const char *dot = memchr(text, '.', (size_t)(end - text));
        const char *part_end = dot ? dot : end;
        if (!is_word(text, (size_t)(part_end - text), LOWER_ALPHANUMERIC, "-"))
            return false;
        if (!dot)
            return true;
        text = dot + 1;
    }
}

bool gr_is_dns_name(const char *text)
{
    return text && is_dns_span(text, strlen(text));
}

bool gr_is_dns_label(const char *text)
{
    return text && strlen(text) <= MAX_LABEL_LEN && is_word(text, strlen(text), LOWER_ALPHANUMERIC, "-");
}

bool gr_is_path_segment(const char *text)
{
    return !gr_is_empty(text) && !gr_is_one_of(text, ".", "..") && !strpbrk(text, "/%");
}

bool gr_is_label_value(const char *text)
{
    if (!text || strlen(text) > MAX_LABEL_LEN)
        return false;
    return !*text || is_word(text, strlen(text), ALPHANUMERIC, "-_.");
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

struct gr_group_version gr_split_api_version(const char *api_version)
{
    struct gr_group_version parts;
    const char *version = gr_or(api_version, "");
    const char *slash = strchr(version, '/');
    parts.group[0] = '\0';
    if (slash) {
        gr_print(parts.group, sizeof parts.group, "%.*s", (int)(slash - version), version);
        version = slash + 1;
    }
    gr_print(parts.version, sizeof parts.version, "%s", version);
    return parts;
}

bool gr_is_in_group(const char *api_version, const char *group)
{
    return gr_streq(gr_split_api_version(api_version).group, group);
}

struct gr_name gr_join_api_version(const char *group, const char *version)
{
    struct gr_name name;
    if (*group)
        gr_print(name.text, sizeof name.text, "%s/%s", group, version);
    else
        gr_print(name.text, sizeof name.text, "%s", version);
    return name;
}

static bool ends_in_consonant_and_y(const char *word)
{
    size_t len = strlen(word);
    return len > 1 && word[len - 1] == 'y' && !strchr("aeiou", word[len - 2]);
}

static bool ends_in_sibilant(const char *word)
{
    gr_each_text(ending, "s", "x", "z", "ch", "sh")
        if (gr_ends_with(word, *ending))
            return true;
    return false;
}

struct gr_name gr_guess_plural(const char *kind)
{
    char word[128];
    gr_print(word, sizeof word, "%s", gr_or(kind, ""));
    for (char *c = word; *c; c++)
        *c = (char)tolower((unsigned char)*c);

    struct gr_name plural;
    if (gr_streq(word, "endpoints"))
        gr_print(plural.text, sizeof plural.text, "%s", word);
    else if (ends_in_consonant_and_y(word))
        gr_print(plural.text, sizeof plural.text, "%.*sies", (int)strlen(word) - 1, word);
    else if (ends_in_sibilant(word))
        gr_print(plural.text, sizeof plural.text, "%ses", word);
    else
        gr_print(plural.text, sizeof plural.text, "%ss", word);
    return plural;
}

struct gr_name gr_plural_of(const char *group, const char *kind)
{
    struct gr_kind known;
    if (!gr_find_called(NULL, group, NULL, kind, &known))
        return gr_guess_plural(kind);

    struct gr_name plural;
    gr_print(plural.text, sizeof plural.text, "%s", known.plural);
    return plural;
}

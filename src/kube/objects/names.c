/* The parts of an apiVersion, and the plural of a kind. */
#include <grapnel/kube/names.h>
#include <grapnel/schema/kinds.h>

#include <ctype.h>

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

/* Kubernetes uses Go's regexp, whose syntax differs from RE2's in three ways. It takes (?<name>, which RE2 before 2023
 * knows only as (?P<name>. It has no \C, which could match half a character. And it limits the depth of groups. */
#include "pattern.h"

enum {
    DEEPEST_GROUP = 1000
};

struct speller {
    const char *at;
    const char *end;
    struct gr_buf *out;
    size_t depth;
};

static bool begins(const struct speller *speller, const char *prefix)
{
    return (size_t)(speller->end - speller->at) >= strlen(prefix) && memcmp(speller->at, prefix, strlen(prefix)) == 0;
}

/* Fewer if the pattern ends first. */
static void copy_bytes(struct speller *speller, size_t count)
{
    count = MIN(count, (size_t)(speller->end - speller->at));
    gr_buf_add(speller->out, speller->at, count);
    speller->at += count;
}

static void copy_if_next(struct speller *speller, const char *text)
{
    if (begins(speller, text))
        copy_bytes(speller, strlen(text));
}

static void copy_through(struct speller *speller, const char *closer)
{
    while (speller->at < speller->end && !begins(speller, closer))
        copy_bytes(speller, 1);
    copy_bytes(speller, strlen(closer));
}

/* An escaped character goes with its backslash. */
static void copy_one(struct speller *speller)
{
    copy_bytes(speller, begins(speller, "\\") ? 2 : 1);
}

static bool begins_class_name(const struct speller *speller)
{
    size_t longest = MIN((size_t)(speller->end - speller->at), strlen("[:^xdigit:]"));
    return begins(speller, "[:") && memmem(speller->at + 1, longest - 1, ":]", 2);
}

/* A ] that comes first is a member. */
static void copy_class(struct speller *speller)
{
    copy_bytes(speller, 1);
    copy_if_next(speller, "^");
    copy_if_next(speller, "]");

    while (speller->at < speller->end && !begins(speller, "]")) {
        if (begins_class_name(speller))
            copy_through(speller, ":]");
        else
            copy_one(speller);
    }
    copy_bytes(speller, 1);
}

static void open_group(struct speller *speller)
{
    speller->depth++;
    if (begins(speller, "(?<") && !begins(speller, "(?<=") && !begins(speller, "(?<!")) {
        gr_buf_add_text(speller->out, "(?P<");
        speller->at += strlen("(?<");
    } else {
        copy_bytes(speller, 1);
    }
}

static void add_next(struct speller *speller)
{
    if (begins(speller, ")") && speller->depth > 0)
        speller->depth--;

    if (begins(speller, "("))
        open_group(speller);
    else if (begins(speller, "["))
        copy_class(speller);
    else if (begins(speller, "\\Q"))
        copy_through(speller, "\\E");
    else
        copy_one(speller);
}

bool gr_cel_respell(value pattern, struct gr_buf *out)
{
    struct speller speller = {.at = pattern.text, .end = pattern.text + pattern.len, .out = out};
    while (speller.at < speller.end) {
        if (begins(&speller, "\\C") || speller.depth > DEEPEST_GROUP)
            return false;
        add_next(&speller);
    }
    return true;
}

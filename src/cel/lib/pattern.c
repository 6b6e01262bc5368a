/* Kubernetes uses Go's regexp, whose syntax differs from RE2's in two ways. It takes (?<name>, which RE2 before 2023
 * knows only as (?P<name>. And it has no \C, which could match half a character.
 *
 * Release 0.1.0 matched with PCRE2, so rules that were written for it may have more: some of Perl's escapes, and
 * repeats of over 1,000. Those are written out in RE2's terms, wherever that gives the same answers. */
#include "pattern.h"
#include "scan.h"

#include <ctype.h>

#define BLANKS "\\t \\xa0\\x{1680}\\x{180e}\\x{2000}-\\x{200a}\\x{202f}\\x{205f}\\x{3000}"

enum {
    DEEPEST_GROUP = 1000,  /* as in Go */
    LARGEST_REPEAT = 1000, /* RE2's limit, also on repeats inside each other */
    WIDEST_RANGE = 10000,  /* between a repeat's counts. RE2 takes quadratic time to compile that part */
    MOST_BYTES_WRITTEN_OUT = 256 << 10
};

static const struct escape {
    char letter;
    const char *alone;
    const char *in_class; /* NULL if it has no such form. */
} escapes[] = {
    {'e', "\\x1b", "\\x1b"},
    {'h', "[" BLANKS "]", BLANKS},
    {'H', "[^" BLANKS "]", NULL},
    {'N', "[^\\n]", NULL},
    {'V', "[^\\n-\\r\\x85\\x{2028}\\x{2029}]", NULL},
};

/* What a repeat can follow: a character, a class or a group. */
struct atom {
    size_t start;   /* in the output */
    size_t repeats; /* the largest product of the counts inside it, or 0 if there is no atom */
};

struct repeat {
    size_t least;
    size_t most;
    bool is_endless;
    bool is_lazy;
};

struct speller {
    const char *at;
    const char *end;
    enum pattern_use use;
    struct gr_buf *out;
    struct atom last;
    struct atom groups[DEEPEST_GROUP + 1]; /* the whole pattern, and then those that are open */
    size_t depth;
};

static bool begins(const struct speller *speller, const char *prefix)
{
    return (size_t)(speller->end - speller->at) >= strlen(prefix) && memcmp(speller->at, prefix, strlen(prefix)) == 0;
}

static bool skip(struct speller *speller, const char *prefix)
{
    if (!begins(speller, prefix))
        return false;
    speller->at += strlen(prefix);
    return true;
}

/* Fewer if the pattern ends first. */
static void copy_bytes(struct speller *speller, size_t count)
{
    count = MIN(count, (size_t)(speller->end - speller->at));
    gr_buf_add(speller->out, speller->at, count);
    speller->at += count;
}

static void copy_character(struct speller *speller)
{
    size_t width = gr_utf8_width(speller->at, speller->end);
    copy_bytes(speller, MAX(width, 1));
}

static void copy_while(struct speller *speller, const char *characters, size_t most)
{
    for (size_t count = 0; count < most && speller->at < speller->end && is_among(*speller->at, characters); count++)
        copy_bytes(speller, 1);
}

static void copy_through(struct speller *speller, const char *closer)
{
    while (speller->at < speller->end && !begins(speller, closer))
        copy_bytes(speller, 1);
    copy_bytes(speller, strlen(closer));
}

static const char *find_spelling(char letter, bool is_in_class)
{
    for (size_t i = 0; i < GR_COUNT(escapes); i++)
        if (escapes[i].letter == letter)
            return is_in_class ? escapes[i].in_class : escapes[i].alone;
    return NULL;
}

/* Takes all of an escape, since a repeat may follow it. */
static void add_escape(struct speller *speller, bool is_in_class)
{
    char letter = '\0';
    if (speller->end - speller->at > 1)
        letter = speller->at[1];

    const char *spelling = find_spelling(letter, is_in_class);
    if (spelling && !begins(speller, "\\N{U+")) {
        gr_buf_add_text(speller->out, spelling);
        speller->at += 2;
        return;
    }
    if (!isascii((unsigned char)letter)) {
        speller->at++;
        copy_character(speller);
        return;
    }

    copy_bytes(speller, 2);
    if (is_among(letter, "pPx") && begins(speller, "{"))
        copy_through(speller, "}");
    else if (is_among(letter, "pP"))
        copy_bytes(speller, 1);
    else if (letter == 'x')
        copy_bytes(speller, 2);
    else if (is_among(letter, "01234567"))
        copy_while(speller, "01234567", 2);
}

static bool begins_class_name(const struct speller *speller)
{
    size_t longest = MIN((size_t)(speller->end - speller->at), strlen("[:^xdigit:]"));
    return begins(speller, "[:") && memmem(speller->at + 1, longest - 1, ":]", 2);
}

/* A ] that comes first is a member. */
static void add_class(struct speller *speller)
{
    copy_bytes(speller, 1);
    copy_while(speller, "^", 1);
    copy_while(speller, "]", 1);

    while (speller->at < speller->end && !begins(speller, "]")) {
        if (begins_class_name(speller))
            copy_through(speller, ":]");
        else if (begins(speller, "\\"))
            add_escape(speller, true);
        else
            copy_bytes(speller, 1);
    }
    copy_bytes(speller, 1);
}

/* \Z holds before a final line break, and does not take it. RE2 has to take it, which makes no difference if nothing
 * follows, and the matched text is not wanted. */
static const char *add_end_of_last_line(struct speller *speller)
{
    const char *next = speller->at;
    size_t depth = speller->depth;
    for (; depth > 0 && next < speller->end && *next == ')'; next++)
        depth--;

    bool is_last = depth == 0 && (next == speller->end || *next == '|');
    if (!is_last || speller->use != PATTERN_FOR_TEST)
        return "it can have \\Z only at its end, and only in matches(); write \\z or \\n?\\z";
    gr_buf_add_text(speller->out, "\\n?\\z");
    return NULL;
}

static const char *open_group(struct speller *speller)
{
    if (speller->depth == DEEPEST_GROUP)
        return "its groups nest more than 1000 deep";
    speller->groups[++speller->depth] = (struct atom){.start = speller->out->len, .repeats = 1};

    if (!begins(speller, "(?<=") && !begins(speller, "(?<!") && skip(speller, "(?<"))
        gr_buf_add_text(speller->out, "(?P<");
    else
        copy_bytes(speller, 1);
    return NULL;
}

static void count_in_group(struct speller *speller, size_t repeats)
{
    struct atom *group = &speller->groups[speller->depth];
    group->repeats = MAX(group->repeats, repeats);
}

static void close_group(struct speller *speller)
{
    copy_bytes(speller, 1);
    speller->last = speller->groups[speller->depth--];
    count_in_group(speller, speller->last.repeats);
}

/* For RE2, a number with a 0 in front is no count. */
static bool read_count(struct speller *speller, size_t *count)
{
    const char *start = speller->at;
    for (*count = 0; speller->at < speller->end && isdigit((unsigned char)*speller->at); speller->at++)
        *count = MIN(*count * 10 + (size_t)(*speller->at - '0'), PATTERN_LARGEST_COUNT + 1);
    return speller->at == start + 1 || (speller->at > start && *start != '0');
}

static bool read_repeat(struct speller *speller, struct repeat *repeat)
{
    if (!skip(speller, "{") || !read_count(speller, &repeat->least))
        return false;

    repeat->most = repeat->least;
    repeat->is_endless = skip(speller, ",}");
    if (!repeat->is_endless && skip(speller, ",") && !read_count(speller, &repeat->most))
        return false;
    if (!repeat->is_endless && !skip(speller, "}"))
        return false;

    repeat->is_lazy = skip(speller, "?");
    return true;
}

/* a{5,2500} becomes a{5,1000}a{0,1000}a{0,500}. The atom has been written once already. */
static const char *add_in_parts(struct speller *speller, struct atom atom, struct repeat repeat)
{
    struct gr_buf *out = speller->out;
    gr_auto_buf text = {0};
    gr_buf_add(&text, gr_buf_text(out) + atom.start, out->len - atom.start);

    for (;;) {
        size_t most = MIN(repeat.most, LARGEST_REPEAT / atom.repeats);
        size_t least = MIN(repeat.least, most);
        repeat.most -= most;
        repeat.least -= least;

        if (repeat.is_endless && repeat.most == 0)
            gr_buf_printf(out, "{%zu,}", least);
        else
            gr_buf_printf(out, "{%zu,%zu}", least, most);
        if (repeat.is_lazy)
            gr_buf_add_char(out, '?');
        if (repeat.most == 0)
            return NULL;

        if (out->len + text.len > MOST_BYTES_WRITTEN_OUT)
            return PATTERN_TOO_LARGE;
        gr_buf_add(out, text.data, text.len);
    }
}

/* written is where the repeat began. One that cannot be split stays as it is, for RE2 to refuse. */
static const char *add_repeat(struct speller *speller, struct atom atom, struct repeat repeat, const char *written)
{
    size_t repeats = atom.repeats * repeat.most;
    count_in_group(speller, MIN(repeats, LARGEST_REPEAT));
    if (repeat.most > PATTERN_LARGEST_COUNT || repeat.most > repeat.least + WIDEST_RANGE)
        return PATTERN_TOO_LARGE;

    /* Copies of a group would have other numbers. */
    if (repeats > LARGEST_REPEAT && repeat.least <= repeat.most && speller->use != PATTERN_FOR_GROUPS)
        return add_in_parts(speller, atom, repeat);
    gr_buf_add(speller->out, written, (size_t)(speller->at - written));
    return NULL;
}

static const char *add_next(struct speller *speller)
{
    struct atom previous = speller->last;
    speller->last = (struct atom){0};

    const char *start = speller->at;
    struct repeat repeat;
    if (read_repeat(speller, &repeat))
        return add_repeat(speller, previous, repeat, start);
    speller->at = start;

    if (begins(speller, "\\C"))
        return "it cannot have \\C";
    if (skip(speller, "\\Z"))
        return add_end_of_last_line(speller);
    if (begins(speller, "("))
        return open_group(speller);

    if (begins(speller, ")") && speller->depth > 0) {
        close_group(speller);
    } else if (begins(speller, "\\Q")) {
        copy_through(speller, "\\E");
    } else if (is_among(*start, "|*+?")) {
        copy_bytes(speller, 1);
    } else {
        speller->last = (struct atom){.start = speller->out->len, .repeats = 1};
        if (*start == '\\')
            add_escape(speller, false);
        else if (*start == '[')
            add_class(speller);
        else
            copy_character(speller);
    }
    return NULL;
}

const char *gr_cel_respell(value pattern, enum pattern_use use, struct gr_buf *out)
{
    struct speller speller = {.at = pattern.text, .end = pattern.text + pattern.len, .use = use, .out = out};
    while (speller.at < speller.end && !gr_memory_failed()) {
        const char *problem = add_next(&speller);
        if (problem)
            return problem;
    }
    return NULL;
}

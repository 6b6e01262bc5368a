/* Regular expressions: RE2's syntax, matched by PCRE2 within a limit. */
#include <grapnel/base/thread.h>

#include "internal.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MATCH_LIMIT = 2000000,
    HEAP_LIMIT_KIB = 16384,
    STEPS_PER_TRY = 2000
};

/* What PCRE2 would take but RE2, and so Kubernetes, would not. */
static const char *find_extension(value pattern)
{
    const char *at = pattern.text, *end = at + pattern.len;
    for (bool in_class = false; at + 1 < end; at++) {
        int third = at + 2 < end ? at[2] : 0, fourth = at + 3 < end ? at[3] : 0;
        if (*at == '\\' && (at[1] == 'g' || at[1] == 'k' || (at[1] > '0' && at[1] <= '9' && !isdigit(third & 0xff))))
            return "back-references";
        if (*at == '\\')
            at++;
        else if (in_class || *at == '[')
            in_class = *at != ']' || at[-1] == '[' || at[-1] == '^' || at[-1] == ':';
        else if (*at == '(' && at[1] == '?' &&
                 (third == '=' || third == '!' || (third == '<' && (fourth == '=' || fourth == '!'))))
            return "look-around";
        else if (*at == '(' &&
                 (at[1] == '*' || (at[1] == '?' && (third == 'P' ? fourth != '<' : !strchr("<:imsU-", third)))))
            return "groups of that kind";
        else if (*at && strchr("*+?", *at) && at[1] == '+')
            return "possessive repeats";
    }
    return NULL;
}

void *gr_cel_regex_new(value pattern, gr_error *err)
{
    const char *extension = find_extension(pattern);
    if (extension && !gr_fail(err, GR_INVALID, "a regular expression cannot have %s", extension))
        return NULL;
    int problem;
    PCRE2_SIZE offset;
    PCRE2_UCHAR text[128];
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern.text, pattern.len,
                                     PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C, &problem,
                                     &offset, NULL);
    if (!code && pcre2_get_error_message(problem, text, sizeof text))
        gr_fail(err, GR_INVALID, "bad regular expression: %s", text);
    return code;
}

void gr_cel_regex_free(void *regex)
{
    pcre2_code_free(regex);
}

struct matcher {
    pcre2_code *own;
    pcre2_match_data *data;
    pcre2_match_context *context;
};

static void free_matcher(struct matcher *m)
{
    pcre2_code_free(m->own);
    pcre2_match_data_free(m->data);
    pcre2_match_context_free(m->context);
}

/* PCRE2 does not say how much work a match took. So the limit starts low and grows, and
 * each one that proves too low is charged to the run. */
static int match(const struct call *c, struct matcher *m, size_t from)
{
    int result = PCRE2_ERROR_MATCHLIMIT;
    for (uint32_t limit = STEPS_PER_TRY; result == PCRE2_ERROR_MATCHLIMIT && limit <= MATCH_LIMIT; limit *= 10) {
        if (!gr_cel_charge(c->run, limit / 20))
            break;
        pcre2_set_match_limit(m->context, limit);
        result = pcre2_match(m->own ? m->own : c->node->regex, (PCRE2_SPTR)c->v[0].text, c->v[0].len, from,
                             from ? PCRE2_NO_UTF_CHECK : 0, m->data, m->context);
    }
    return result;
}

enum {
    MATCHES,
    FIND,
    FIND_ALL
};

static value search(const struct call *c)
{
    gr_error err;
    gr_cleanup(free_matcher) struct matcher m = {.data = pcre2_match_data_create(1, NULL),
                                                 .context = pcre2_match_context_create(NULL)};
    if (!c->node->regex && gr_cel_charge(c->run, 100 + c->v[1].len))
        m.own = gr_cel_regex_new(c->v[1], &err);
    if (c->run->stopped || !m.data || !m.context || !(m.own || c->node->regex))
        return gr_cel_error(c->run, "%s", c->run->stopped || !m.data || !m.context ? "out of memory" : err.text);
    pcre2_set_heap_limit(m.context, HEAP_LIMIT_KIB);

    value s = c->v[0];
    struct builder found = {.run = c->run};
    int64_t left = c->function->variant != FIND_ALL ? 1 : c->count > 2 && c->v[2].i >= 0 ? c->v[2].i
                                                                                         : INT64_MAX;
    for (size_t from = 0, last_end = SIZE_MAX; left && from <= s.len;) {
        int result = match(c, &m, from);
        if (result < PCRE2_ERROR_NOMATCH)
            return gr_cel_error(c->run, "the regular expression takes too long on this text");
        if (c->function->variant == MATCHES)
            return BOOL(result >= 0);
        if (result < 0)
            break;
        const PCRE2_SIZE *span = pcre2_get_ovector_pointer(m.data);
        if (span[1] != last_end && left--)
            gr_cel_push(&found, SPAN(CEL_STRING, s.text + span[0], span[1] - span[0]));
        from = last_end = span[1];
        if (span[0] == span[1])
            from += from < s.len ? gr_utf8_width(s.text + from, s.text + s.len) : 1;
    }
    return c->function->variant == FIND_ALL ? gr_cel_list(&found) : found.count ? *found.items
                                                                                : SPAN(CEL_STRING, "", 0);
}

const struct function gr_cel_regexes[] = {
    {"matches", ".ss", search, MATCHES},
    {"matches", "ss", search, MATCHES},
    {"find", ".ss", search, FIND},
    {"findAll", ".ss", search, FIND_ALL},
    {"findAll", ".ssi", search, FIND_ALL},
    {0},
};

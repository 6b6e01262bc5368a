/* Regular expressions: RE2's syntax, matched by PCRE2 within the run's budget. */

#include "cel/internal.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    HEAP_LIMIT_KIB = 16384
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

/* Through memory.h, so that a failure is not taken for the expression's own error. */
static void *allocate(size_t size, GR_UNUSED void *data)
{
    return gr_alloc(size);
}

static void release(void *block, GR_UNUSED void *data)
{
    free(block);
}

static pcre2_code *compile_new(value pattern, int *problem)
{
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, NULL);
    pcre2_compile_context *context = pcre2_compile_context_create(memory);
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern.text, pattern.len, options, problem, &offset, context);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(memory);
    return code;
}

void *gr_cel_regex_new(value pattern, gr_error *err)
{
    const char *extension = find_extension(pattern);
    if (extension && !gr_fail(err, GR_INVALID, "a regular expression cannot have %s", extension))
        return NULL;
    int problem;
    PCRE2_UCHAR text[128];
    pcre2_code *code = compile_new(pattern, &problem);
    if (!code && pcre2_get_error_message(problem, text, sizeof text))
        gr_fail(err, GR_INVALID, "bad regular expression: %s", text);
    return code;
}

void gr_cel_regex_free(void *regex)
{
    pcre2_code_free(regex);
}

struct matcher {
    run *run;
    const pcre2_code *code;
    pcre2_code *own;
    pcre2_general_context *memory;
    pcre2_match_data *data;
    pcre2_match_context *context;
    size_t position; /* at the last step */
};

static void free_matcher(struct matcher *m)
{
    pcre2_code_free(m->own);
    pcre2_match_data_free(m->data);
    pcre2_match_context_free(m->context);
    pcre2_general_context_free(m->memory);
}

/* PCRE2's own limit starts afresh at each position, and does not count a repeat's run over the
 * text, so [a-z]+[0-9] would take quadratic time for nothing. Each step and its distance are charged. */
static int charge_step(pcre2_callout_block *step, void *matcher)
{
    struct matcher *m = matcher;
    size_t distance = step->current_position > m->position ? step->current_position - m->position : 0;
    m->position = step->current_position;
    return gr_cel_charge(m->run, 1 + distance / 16) ? 0 : PCRE2_ERROR_CALLOUT;
}

static bool prepare(struct matcher *m, const struct call *c, gr_error *err)
{
    if (!c->node->regex && (gr_cel_charge(c->run, 100 + c->v[1].len) || gr_fail(err, GR_INVALID, "stopped")))
        m->own = gr_cel_regex_new(c->v[1], err);
    m->code = m->own ? m->own : c->node->regex;
    m->memory = pcre2_general_context_create(allocate, release, NULL);
    m->data = pcre2_match_data_create(1, m->memory);
    m->context = pcre2_match_context_create(m->memory);
    if (!m->code || (gr_memory_failed() && !gr_fail_memory(err)))
        return false;
    pcre2_set_heap_limit(m->context, HEAP_LIMIT_KIB);
    pcre2_set_callout(m->context, charge_step, m);
    return true;
}

static int match(struct matcher *m, value s, size_t from)
{
    if (!gr_cel_charge(m->run, 10))
        return PCRE2_ERROR_CALLOUT;
    return pcre2_match(m->code, (PCRE2_SPTR)s.text, s.len, from, from ? PCRE2_NO_UTF_CHECK : 0, m->data, m->context);
}

enum {
    MATCHES,
    FIND,
    FIND_ALL
};

static value search(const struct call *c)
{
    gr_error err;
    gr_cleanup(free_matcher) struct matcher m = {.run = c->run};
    if (!prepare(&m, c, &err))
        return gr_cel_error(c->run, "%s", err.text);
    value s = c->v[0];
    struct builder found = {.run = c->run};
    int64_t left = c->function->variant != FIND_ALL ? 1 : (c->count > 2 && c->v[2].i >= 0 ? c->v[2].i : INT64_MAX);
    for (size_t from = 0, last_end = SIZE_MAX; left && from <= s.len;) {
        int result = match(&m, s, from);
        if (result < PCRE2_ERROR_NOMATCH)
            return gr_cel_error(c->run, "the regular expression cannot be matched on this text");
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
    if (c->function->variant == FIND_ALL)
        return gr_cel_list(&found);
    return found.count ? *found.items : SPAN(CEL_STRING, "", 0);
}

const struct function gr_cel_regexes[] = {
    {"matches", ".ss", search, MATCHES},
    {"matches", "ss", search, MATCHES},
    {"find", ".ss", search, FIND},
    {"findAll", ".ss", search, FIND_ALL},
    {"findAll", ".ssi", search, FIND_ALL},
    {0},
};

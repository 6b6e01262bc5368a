/* Regular expressions. Kubernetes uses RE2, whose time is linear. PCRE2 does the matching here, so this file refuses
 * the syntax that RE2 lacks, and charges each of PCRE2's steps to the run's budget. */
#include "regex.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    HEAP_LIMIT_KIB = 16384,
    COST_OF_COMPILING = 100,
    COST_OF_MATCHING = 10
};

/* The next few bytes of a pattern, which has no NUL at its end. They are NUL past that end. */
struct lookahead {
    char text[5];
};

static struct lookahead look_ahead(const char *at, const char *end)
{
    struct lookahead next = {{0}};
    memcpy(next.text, at, MIN((size_t)(end - at), sizeof next.text - 1));
    return next;
}

/* \1 is a back-reference, but \12 is an octal escape. */
static bool is_back_reference(const char *escape)
{
    if (escape[1] == 'g' || escape[1] == 'k')
        return true;
    return escape[1] >= '1' && escape[1] <= '9' && !isdigit((unsigned char)escape[2]);
}

static const char *find_extension_in_group(const char *group)
{
    gr_each_text(start, "(?=", "(?!", "(?<=", "(?<!")
        if (gr_starts_with(group, *start))
            return "look-around";

    /* After "(?", RE2 has only names, flags, and groups that capture nothing. */
    bool is_known = gr_starts_with(group, "(?P<") || strchr("<:imsU-", group[2]);
    if (group[1] == '*' || (group[1] == '?' && !is_known))
        return "groups of that kind";
    return NULL;
}

/* A ] is an ordinary member at the start of a class, and it also ends a name such as [:alpha:]. */
static bool closes_class(const char *at)
{
    return *at == ']' && at[-1] != '[' && at[-1] != '^' && at[-1] != ':';
}

/* Names the first thing that PCRE2 would take but RE2 would not. NULL if there is none. */
static const char *find_extension(value pattern)
{
    const char *end = pattern.text + pattern.len;
    bool is_in_class = false;
    for (const char *at = pattern.text; at + 1 < end; at++) {
        struct lookahead next = look_ahead(at, end);
        if (*at == '\\') {
            if (is_back_reference(next.text))
                return "back-references";
            at++;
        } else if (is_in_class) {
            is_in_class = !closes_class(at);
        } else if (*at == '[') {
            is_in_class = true;
        } else if (*at == '(' && find_extension_in_group(next.text)) {
            return find_extension_in_group(next.text);
        } else if ((*at == '*' || *at == '+' || *at == '?') && at[1] == '+') {
            return "possessive repeats";
        }
    }
    return NULL;
}

/* PCRE2 allocates through memory.h, so that a failure is not taken for the expression's own error. */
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
    if (extension) {
        gr_fail(err, GR_INVALID, "a regular expression cannot have %s", extension);
        return NULL;
    }

    int problem;
    pcre2_code *code = compile_new(pattern, &problem);
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(problem, message, sizeof message);
        gr_fail(err, GR_INVALID, "bad regular expression: %s", message);
    }
    return code;
}

void gr_cel_regex_free(void *regex)
{
    pcre2_code_free(regex);
}

/* One call's search through one text. Starts zeroed. */
struct matcher {
    struct gr_cel_run *run;
    value text;
    const pcre2_code *code;
    pcre2_code *own_code; /* for a pattern that is not a constant */
    pcre2_general_context *memory;
    pcre2_match_data *data;
    pcre2_match_context *context;
    size_t position; /* in the text, at PCRE2's last step */
};

static void free_matcher(struct matcher *matcher)
{
    pcre2_code_free(matcher->own_code);
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_general_context_free(matcher->memory);
}

/* PCRE2's own limit starts afresh at each position, and does not count a repeat's run over the text, so
 * [a-z]+[0-9] could take quadratic time unnoticed. Here each step is charged, and so is the distance that it went. */
static int charge_step(pcre2_callout_block *step, void *context)
{
    struct matcher *matcher = context;
    size_t distance = 0;
    if (step->current_position > matcher->position)
        distance = step->current_position - matcher->position;
    matcher->position = step->current_position;

    if (!gr_cel_charge(matcher->run, 1 + distance / BYTES_PER_COST))
        return PCRE2_ERROR_CALLOUT;
    return 0;
}

static bool prepare(struct matcher *matcher, const struct call *call, gr_error *err)
{
    matcher->run = call->run;
    matcher->text = call->args[0];
    matcher->code = call->regex;
    if (!matcher->code) {
        if (!gr_cel_charge(call->run, COST_OF_COMPILING + call->args[1].len))
            return gr_fail(err, GR_INVALID, "stopped");
        matcher->own_code = gr_cel_regex_new(call->args[1], err);
        matcher->code = matcher->own_code;
    }
    if (!matcher->code)
        return false;

    matcher->memory = pcre2_general_context_create(allocate, release, NULL);
    matcher->data = pcre2_match_data_create(1, matcher->memory);
    matcher->context = pcre2_match_context_create(matcher->memory);
    if (!matcher->data || !matcher->context)
        return gr_fail_memory(err);

    pcre2_set_heap_limit(matcher->context, HEAP_LIMIT_KIB);
    pcre2_set_callout(matcher->context, charge_step, matcher);
    return true;
}

/* The first match at or after an offset, as a string. UNSET if there is none. */
static value match_from(struct matcher *matcher, size_t offset)
{
    if (!gr_cel_charge(matcher->run, COST_OF_MATCHING))
        return STOPPED;

    /* The first match has checked that the whole text is UTF-8. */
    uint32_t options = offset > 0 ? PCRE2_NO_UTF_CHECK : 0;
    value text = matcher->text;
    int result = pcre2_match(matcher->code, (PCRE2_SPTR)text.text, text.len, offset, options, matcher->data,
                             matcher->context);
    if (result == PCRE2_ERROR_NOMATCH)
        return UNSET;
    if (result < 0)
        return gr_cel_error(matcher->run, "the regular expression cannot be matched on this text");

    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(matcher->data);
    return SPAN(CEL_STRING, text.text + span[0], span[1] - span[0]);
}

static value first_match(const struct call *call)
{
    gr_cleanup(free_matcher) struct matcher matcher = {0};
    gr_error err;
    if (!prepare(&matcher, call, &err))
        return gr_cel_error(call->run, "%s", err.text);
    return match_from(&matcher, 0);
}

static value matches(const struct call *call)
{
    value match = first_match(call);
    if (is_error(match))
        return match;
    return BOOL(match.type != CEL_UNSET);
}

static value find(const struct call *call)
{
    value match = first_match(call);
    if (match.type == CEL_UNSET)
        return SPAN(CEL_STRING, "", 0);
    return match;
}

static value find_all(const struct call *call)
{
    gr_cleanup(free_matcher) struct matcher matcher = {0};
    gr_error err;
    if (!prepare(&matcher, call, &err))
        return gr_cel_error(call->run, "%s", err.text);

    value text = call->args[0];
    struct builder found = {.run = call->run};
    size_t offset = 0;
    size_t previous_end = SIZE_MAX;
    while ((int64_t)found.count < gr_cel_limit(call, 2)) {
        value match = match_from(&matcher, offset);
        if (is_error(match))
            return match;
        if (match.type == CEL_UNSET)
            break;

        /* As in Go, an empty match right behind another match does not count. */
        size_t end = (size_t)(match.text - text.text) + match.len;
        if (end != previous_end)
            gr_cel_push(&found, match);
        previous_end = end;

        /* After an empty match the search moves on by one character, or it would find the same again. */
        if (match.len > 0)
            offset = end;
        else if (end < text.len)
            offset = end + gr_utf8_width(text.text + end, text.text + text.len);
        else
            break;
    }
    return gr_cel_list(&found);
}

bool gr_cel_takes_pattern(const struct function *function)
{
    return function->evaluate == matches || function->evaluate == find || function->evaluate == find_all;
}

const struct function gr_cel_regexes[] = {
    {"matches", ".ss", "b", .evaluate = matches},
    {"matches", "ss", "b", .evaluate = matches},
    {"find", ".ss", "s", .evaluate = find},
    {"findAll", ".ss", "ls", .evaluate = find_all},
    {"findAll", ".ssi", "ls", .evaluate = find_all},
    {0},
};

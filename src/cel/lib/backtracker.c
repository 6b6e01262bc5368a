/* Calls PCRE2, within a run's budget. */
#include <grapnel/cel/libpcre2.h>

#include "backtracker.h"
#include "scan.h"

#include <ctype.h>

enum {
    HEAP_LIMIT_KIB = 16 << 10
};

/* The character that many places on, or NUL past the end. */
static char peek(value text, size_t offset)
{
    return offset < text.len ? text.text[offset] : '\0';
}

/* The rest starts at a backslash. With a second digit, it is a character in octal. */
static bool is_back_reference(value rest)
{
    if (is_among(peek(rest, 1), "gk"))
        return true;
    return is_among(peek(rest, 1), "123456789") && !isdigit((unsigned char)peek(rest, 2));
}

/* The rest starts at a parenthesis. */
static const char *find_refused_group(value rest)
{
    if (peek(rest, 1) == '*')
        return "groups of that kind";
    if (peek(rest, 1) != '?')
        return NULL;

    char kind = peek(rest, 2);
    if (is_among(kind, "=!") || (kind == '<' && is_among(peek(rest, 3), "=!")))
        return "look-around";
    if (is_among(kind, "<:imsU-") || (kind == 'P' && peek(rest, 3) == '<'))
        return NULL;
    return "groups of that kind";
}

/* The name of what no release has taken, although PCRE2 would. NULL if the pattern has none of that. */
static const char *find_refused_syntax(value pattern)
{
    bool is_in_class = false;
    for (size_t i = 0; i + 1 < pattern.len; i++) {
        value rest = text_from(pattern, i);
        char c = pattern.text[i];
        if (c == '\\') {
            if (is_back_reference(rest))
                return "back-references";
            i++;
        } else if (is_in_class) {
            /* A ] that comes first is a member, and one after a colon ends a name. */
            is_in_class = c != ']' || is_among(pattern.text[i - 1], "[^:");
        } else if (c == '[') {
            is_in_class = true;
        } else if (c == '(' && find_refused_group(rest)) {
            return find_refused_group(rest);
        } else if (is_among(c, "*+?") && peek(rest, 1) == '+') {
            return "possessive repeats";
        }
    }
    return NULL;
}

/* Through memory.h, so that a failure is not taken for the expression's own error. */
static void *allocate(size_t size, GR_UNUSED void *context)
{
    return gr_alloc(size);
}

static void release(void *block, GR_UNUSED void *context)
{
    free(block);
}

static const pcre2_code_8 *code_of(const struct backtracker *backtracker)
{
    return (const pcre2_code_8 *)backtracker;
}

struct backtracker *gr_backtracker_new(value pattern, gr_error *err)
{
    const char *refused = find_refused_syntax(pattern);
    if (refused) {
        gr_fail(err, GR_INVALID, "it cannot have %s", refused);
        return NULL;
    }

    const struct libpcre2 *pcre2 = libpcre2();
    pcre2_general_context_8 *memory = pcre2->pcre2_general_context_create_8(allocate, release, NULL);
    pcre2_compile_context_8 *context = pcre2->pcre2_compile_context_create_8(memory);

    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    int problem;
    size_t offset;
    pcre2_code_8 *code =
        pcre2->pcre2_compile_8((PCRE2_SPTR8)pattern.text, pattern.len, options, &problem, &offset, context);
    pcre2->pcre2_compile_context_free_8(context);
    pcre2->pcre2_general_context_free_8(memory);
    if (code)
        return (struct backtracker *)code;

    unsigned char text[128];
    pcre2->pcre2_get_error_message_8(problem, text, sizeof text);
    gr_fail(err, GR_INVALID, "%s", (const char *)text);
    return NULL;
}

void gr_backtracker_free(struct backtracker *backtracker)
{
    if (backtracker)
        libpcre2()->pcre2_code_free_8((pcre2_code_8 *)backtracker);
}

size_t gr_backtracker_group_count(const struct backtracker *backtracker)
{
    uint32_t count = 0;
    libpcre2()->pcre2_pattern_info_8(code_of(backtracker), PCRE2_INFO_CAPTURECOUNT, &count);
    return count;
}

/* What one search needs. */
struct attempt {
    struct gr_cel_run *run;
    size_t position; /* in the text, at the last step */
    pcre2_general_context_8 *memory;
    pcre2_match_context_8 *context;
    pcre2_match_data_8 *data;
};

static void end_attempt(struct attempt *attempt)
{
    libpcre2()->pcre2_match_data_free_8(attempt->data);
    libpcre2()->pcre2_match_context_free_8(attempt->context);
    libpcre2()->pcre2_general_context_free_8(attempt->memory);
}

/* PCRE2's own limit starts afresh at each position, and does not count a repeat's run over the text. So each step is
 * charged here, with the distance that it went. */
static int charge_step(pcre2_callout_block_8 *step, void *context)
{
    struct attempt *attempt = context;
    size_t distance = step->current_position - MIN(attempt->position, step->current_position);
    attempt->position = step->current_position;
    return gr_cel_charge(attempt->run, 1 + distance / BYTES_PER_COST) ? 0 : PCRE2_ERROR_CALLOUT;
}

static bool begin_attempt(struct attempt *attempt)
{
    const struct libpcre2 *pcre2 = libpcre2();
    attempt->memory = pcre2->pcre2_general_context_create_8(allocate, release, NULL);
    attempt->context = pcre2->pcre2_match_context_create_8(attempt->memory);
    attempt->data = pcre2->pcre2_match_data_create_8(MATCHER_MOST_SPANS, attempt->memory);
    if (!attempt->context || !attempt->data)
        return false;

    pcre2->pcre2_set_heap_limit_8(attempt->context, HEAP_LIMIT_KIB);
    pcre2->pcre2_set_callout_8(attempt->context, charge_step, attempt);
    return true;
}

static void copy_spans(const struct attempt *attempt, struct matcher_span *spans, size_t span_count)
{
    const size_t *offsets = libpcre2()->pcre2_get_ovector_pointer_8(attempt->data);
    for (size_t i = 0; i < span_count; i++) {
        spans[i] = (struct matcher_span){.start = offsets[2 * i], .end = offsets[2 * i + 1]};
        if (spans[i].start == PCRE2_UNSET)
            spans[i] = (struct matcher_span){0};
    }
}

value gr_backtracker_search(struct gr_cel_run *run, const struct backtracker *backtracker, value text, size_t from,
                            struct matcher_span *spans, size_t span_count)
{
    gr_cleanup(end_attempt) struct attempt attempt = {.run = run, .position = from};
    int result = PCRE2_ERROR_NOMEMORY;

    /* A walk's first search has checked the whole text. */
    uint32_t options = from ? PCRE2_NO_UTF_CHECK : 0;
    if (begin_attempt(&attempt))
        result = libpcre2()->pcre2_match_8(code_of(backtracker), (PCRE2_SPTR8)text.text, text.len, from, options,
                                           attempt.data, attempt.context);

    if (result == PCRE2_ERROR_CALLOUT)
        return STOPPED;
    if (result == PCRE2_ERROR_NOMATCH)
        return BOOL(false);
    if (result < 0)
        return gr_cel_error(run, "the regular expression backtracks too far on this text; keep to RE2's syntax");

    copy_spans(&attempt, spans, span_count);
    return BOOL(true);
}

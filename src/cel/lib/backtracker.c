/* Calls PCRE2, within a run's budget. */
#include <grapnel/base/clock.h>
#include <grapnel/cel/libpcre2.h>

#include "backtracker.h"
#include "scan.h"

#include <ctype.h>

enum {
    HEAP_LIMIT_KIB = 16 << 10,
    COST_OF_WIDE_RANGE = 100000,
    FIRST_OF_THREE_BYTES = 0xe0, /* in UTF-8 */
    STEPS_BETWEEN_TIMINGS = 32,
    NS_PER_COST = 100 /* several times what a usual step takes, so that only unusual ones are charged by time */
};

/* The character that many places on, or NUL past the end. */
static char peek(value text, size_t offset)
{
    if (offset >= text.len)
        return '\0';
    return text.text[offset];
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

/* The name of what no release has taken, although PCRE2 would. NULL if the pattern has none of that. This misses some
 * after a class such as [a:], as 0.1.0 did, so no safety may rest on it. */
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
        } else if (c == '(') {
            const char *refused = find_refused_group(rest);
            if (refused)
                return refused;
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

    if (problem == PCRE2_ERROR_BACKSLASH_C_CALLER_DISABLED) {
        gr_fail(err, GR_INVALID, "it cannot have \\C");
        return NULL;
    }

    unsigned char text[128];
    pcre2->pcre2_get_error_message_8(problem, text, sizeof text);
    gr_fail(err, GR_INVALID, "%s", (const char *)text);
    return NULL;
}

/* To ignore case, PCRE2 looks at every character of a range. Any - that may lead to a far one is counted. */
size_t gr_backtracker_cost_of_compiling(value pattern)
{
    if (!memmem(pattern.text, pattern.len, "(?", strlen("(?")))
        return 0;

    size_t cost = 0;
    for (size_t i = 0; i < pattern.len; i++) {
        if (pattern.text[i] != '-')
            continue;

        char next = peek(pattern, i + 1);
        bool is_far = (unsigned char)next >= FIRST_OF_THREE_BYTES;
        if (is_far || (next == '\\' && is_among(peek(pattern, i + 2), "xoNQE")))
            cost += COST_OF_WIDE_RANGE;
    }
    return cost;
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
    size_t step_count;
    size_t paid; /* so far */
    int64_t began_ns;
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

static bool pay(struct attempt *attempt, size_t cost)
{
    attempt->paid += cost;
    return gr_cel_charge(attempt->run, cost);
}

/* A repeat such as a{9999} can go a long way and then fail, which shows in no step. */
static bool pay_for_time(struct attempt *attempt)
{
    size_t due = (size_t)(gr_thread_time_ns() - attempt->began_ns) / NS_PER_COST;
    return pay(attempt, due - MIN(due, attempt->paid));
}

/* PCRE2's own limit starts afresh at each position, and does not count a repeat's run over the text. So each step is
 * charged here, with the distance that it went. */
static int charge_step(pcre2_callout_block_8 *step, void *context)
{
    struct attempt *attempt = context;
    size_t distance = step->current_position - MIN(attempt->position, step->current_position);
    attempt->position = step->current_position;
    if (!pay(attempt, 1 + distance / BYTES_PER_COST))
        return PCRE2_ERROR_CALLOUT;

    attempt->step_count++;
    if (attempt->step_count % STEPS_BETWEEN_TIMINGS == 0 && !pay_for_time(attempt))
        return PCRE2_ERROR_CALLOUT;
    return 0;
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
    attempt->began_ns = gr_thread_time_ns();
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
    if (!begin_attempt(&attempt))
        return gr_cel_error(run, "%s", gr_memory_problem());

    /* A walk's first search has checked the whole text. */
    uint32_t options = from ? PCRE2_NO_UTF_CHECK : 0;
    int result = libpcre2()->pcre2_match_8(code_of(backtracker), (PCRE2_SPTR8)text.text, text.len, from, options,
                                           attempt.data, attempt.context);

    if (result == PCRE2_ERROR_CALLOUT || !pay_for_time(&attempt))
        return STOPPED;
    if (result == PCRE2_ERROR_NOMATCH)
        return BOOL(false);
    if (result < 0)
        return gr_cel_error(run, "the regular expression backtracks too far on this text; keep to RE2's syntax");

    copy_spans(&attempt, spans, span_count);
    if (span_count && (spans[0].start < from || spans[0].start > spans[0].end))
        return gr_cel_error(run, "the regular expression has a \\K that moves the match's start out of it");
    return BOOL(true);
}

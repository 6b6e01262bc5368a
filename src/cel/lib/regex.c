/* Compiles regular expressions, and says what that costs. */
#include "regex.h"
#include "pattern.h"

#include <ctype.h>

enum {
    COST_OF_COMPILING = 200,
    COST_OF_PATTERN_BYTE = 10,
    COST_OF_INSTRUCTION = 10,
    COST_OF_TOO_LARGE = 4000000, /* RE2 gives up only once it has filled its memory with instructions */

    /* For one pattern. The second is for a constant that needs it, such as \pL{1,1000}. */
    USUAL_BYTES = 8 << 20,
    MOST_BYTES = 64 << 20,
    LARGE_SIZE = 5000, /* in instructions. With the usual memory, a larger one may have no room for its states */

    LARGEST_REPEAT = 1000, /* RE2's limit, also on repeats inside each other */
    MOST_REPEATS_IN_ALL = 100000
};

/* Of the counts in a pattern's repeats, such as {3} and {1,63}. What only looks like one is counted too. */
struct repeats {
    size_t sum;
    size_t optional; /* how much of that may be left out, plus one for each ? */
    size_t product;  /* at most LARGEST_REPEAT */
    bool has_count_over_limit;
};

/* at is past the {. The larger of its two counts is the one that is added. */
static void add_repeat(struct repeats *repeats, const char *at, const char *end)
{
    size_t largest = 1;
    size_t least = SIZE_MAX;
    size_t count = 0;
    for (; at < end && (isdigit((unsigned char)*at) || *at == ','); at++) {
        if (*at == ',') {
            least = count;
            count = 0;
        } else {
            count = MIN(count * 10 + (size_t)(*at - '0'), LARGEST_REPEAT + 1);
        }
        largest = MAX(largest, count);
    }

    repeats->has_count_over_limit |= largest > LARGEST_REPEAT;
    repeats->sum += largest;
    repeats->optional += largest - MIN(least, largest);
    repeats->product = MIN(repeats->product * largest, LARGEST_REPEAT);
}

static struct repeats count_repeats(value pattern)
{
    struct repeats repeats = {.sum = 0, .product = 1};
    const char *end = pattern.text + pattern.len;
    for (const char *at = pattern.text; at < end; at++) {
        if (end - at > 2 && memcmp(at, "\\x{", 3) == 0) {
            at += strlen("\\x");
        } else if (*at == '\\' && at + 1 < end) {
            at++;
        } else if (*at == '{') {
            add_repeat(&repeats, at + 1, end);
        } else if (*at == '?') {
            repeats.optional++;
        }
    }
    return repeats;
}

/* A class such as \pL is three bytes of a pattern, and over a thousand instructions. RE2 builds each before it
 * looks at the size of the whole, so they are paid for first. */
static size_t cost_of_parsing(value pattern)
{
    const size_t cost_of_unicode_class = 5000;
    size_t cost = COST_OF_COMPILING + pattern.len * COST_OF_PATTERN_BYTE;
    for (size_t i = 1; i < pattern.len; i++)
        if (pattern.text[i - 1] == '\\' && (pattern.text[i] == 'p' || pattern.text[i] == 'P'))
            cost += cost_of_unicode_class;
    return cost;
}

/* RE2 joins neighbours such as a?a? or a{0,9}a{0,9} into one repeat, and takes quadratic time to compile that. For a
 * short one, the cost of its instructions is enough. */
static size_t cost_of_ranges(value pattern)
{
    const size_t short_range = 1000;
    const size_t pairs_per_cost = 4;
    size_t optional = MIN(count_repeats(pattern).optional, MOST_REPEATS_IN_ALL);
    size_t excess = optional - MIN(optional, short_range);
    return excess * (optional / pairs_per_cost);
}

static enum matcher_outcome try_matcher(struct regex *regex, value pattern, bool with_groups, size_t max_bytes)
{
    /* RE2 writes every repeat out before it applies its limit on memory. */
    if (count_repeats(pattern).sum > MOST_REPEATS_IN_ALL)
        return MATCHER_TOO_LARGE;

    gr_auto_buf respelt = {0};
    if (!gr_cel_respell(pattern, &respelt))
        return MATCHER_BAD_PATTERN;
    if (respelt.failed)
        return MATCHER_NO_MEMORY;
    return gr_matcher_new(gr_buf_text(&respelt), respelt.len, max_bytes, with_groups, &regex->matcher);
}

static bool fall_back_if_refused(struct regex *regex, value pattern, enum matcher_outcome outcome, gr_error *err)
{
    if (outcome == MATCHER_OK)
        return true;

    if (outcome == MATCHER_NO_MEMORY)
        gr_memory_mark_failed();
    else
        regex->backtracker = gr_backtracker_new(pattern, err);
    if (regex->backtracker)
        return true;

    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (outcome == MATCHER_TOO_LARGE)
        gr_fail(err, GR_INVALID, "it is too large; test a length with size(), not a repeat");
    return gr_wrap(err, "bad regular expression");
}

bool gr_regex_compile(struct regex *regex, value pattern, bool with_groups, gr_error *err)
{
    enum matcher_outcome outcome = try_matcher(regex, pattern, with_groups, USUAL_BYTES);
    bool is_large = outcome == MATCHER_OK && gr_matcher_size(regex->matcher) > LARGE_SIZE;
    if (outcome == MATCHER_TOO_LARGE || is_large) {
        gr_matcher_free(gr_steal(regex->matcher));
        outcome = try_matcher(regex, pattern, with_groups, MOST_BYTES);
    }
    return fall_back_if_refused(regex, pattern, outcome, err);
}

bool gr_regex_compile_paid(struct gr_cel_run *run, struct regex *regex, value pattern, bool with_groups, gr_error *err)
{
    if (!gr_cel_charge(run, pattern.len) || !gr_cel_charge(run, cost_of_parsing(pattern)))
        return false;

    /* RE2 is not paid for a pattern that it is sure to refuse. */
    enum matcher_outcome outcome = MATCHER_BAD_PATTERN;
    if (!count_repeats(pattern).has_count_over_limit) {
        if (!gr_cel_charge(run, cost_of_ranges(pattern)))
            return false;
        outcome = try_matcher(regex, pattern, with_groups, USUAL_BYTES);
    }

    if (outcome == MATCHER_OK)
        return gr_cel_charge(run, gr_matcher_size(regex->matcher) * COST_OF_INSTRUCTION);
    if (outcome == MATCHER_TOO_LARGE && !gr_cel_charge(run, COST_OF_TOO_LARGE))
        return false;
    if (!gr_cel_charge(run, gr_backtracker_cost_of_compiling(pattern)))
        return false;
    return fall_back_if_refused(regex, pattern, outcome, err);
}

void gr_regex_free(struct regex *regex)
{
    gr_matcher_free(regex->matcher);
    gr_backtracker_free(regex->backtracker);
}

size_t gr_regex_group_count(const struct regex *regex)
{
    if (regex->backtracker)
        return gr_backtracker_group_count(regex->backtracker);
    return gr_matcher_group_count(regex->matcher);
}

/* A class such as \pL has over a thousand instructions, of which few are at work together, so the length of the
 * pattern with its repeats written out is a bound too. */
size_t gr_regex_width(const struct regex *regex, value pattern)
{
    const size_t class_bytes_per_instruction = 64;
    if (regex->backtracker)
        return 1 + pattern.len / class_bytes_per_instruction;

    const size_t instructions_per_byte = 4;
    size_t size = gr_matcher_size(regex->matcher);
    size_t unrepeated = pattern.len * instructions_per_byte;
    if (size <= unrepeated)
        return size;

    size_t repeated = unrepeated * count_repeats(pattern).product;
    return MIN(size, repeated);
}

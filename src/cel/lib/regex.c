/* The functions on regular expressions, and what they cost. RE2 cannot be interrupted, and does not count its steps.
 * Most searches take one step for each byte, but the worst take one for each byte and instruction, and to charge all
 * of them that would refuse long texts for nothing. So a long search is paid for by the CPU time that it took. */
#include "regex.h"
#include "pattern.h"
#include "scan.h"

#include <ctype.h>
#include <time.h>

enum {
    COST_OF_COMPILING = 200,
    COST_OF_PATTERN_BYTE = 10,
    COST_OF_INSTRUCTION = 10,
    COST_OF_TOO_LARGE = 4000000, /* RE2 gives up only once it has filled its memory with instructions */
    COST_OF_SEARCH = 10,

    /* For one pattern. The second is for a constant that needs it, such as \pL{1,1000}. */
    USUAL_BYTES = 8 << 20,
    MOST_BYTES = 64 << 20,
    LARGE_SIZE = 5000, /* in instructions. With the usual memory, a larger one may have no room for its states */

    MOST_REPEATS_IN_ALL = 100000,

    /* These three are worst cases. */
    HIGHEST_UNTIMED_COST = 200,
    HIGHEST_UNSAMPLED_COST = 5000000,
    COST_BETWEEN_TIMINGS = 1000000,
    NS_PER_COST = 20
};

/* What a function wants of the matches. Those from FIRST_EXTRACT on look at groups. */
enum wanted {
    WHETHER_ANY,
    THE_FIRST,
    ALL_OF_THEM,
    FIRST_EXTRACT,
    ALL_EXTRACTS,
    REPLACED
};

static value out_of_memory(struct gr_cel_run *run)
{
    gr_memory_mark_failed();
    run->stopped = true;
    gr_fail_memory(run->fatal);
    return STOPPED;
}

/* Of the counts in a pattern's repeats, such as {3} and {1,63}. What only looks like one is counted too. */
struct repeats {
    size_t sum;
    size_t optional; /* how much of that may be left out, plus one for each ? */
    size_t product;  /* at most PATTERN_LARGEST_COUNT */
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
            count = MIN(count * 10 + (size_t)(*at - '0'), PATTERN_LARGEST_COUNT);
        }
        largest = MAX(largest, count);
    }

    repeats->sum += largest;
    repeats->optional += largest - MIN(least, largest);
    repeats->product = MIN(repeats->product * largest, PATTERN_LARGEST_COUNT);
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

static bool needs_groups(const struct function *function)
{
    return function->variant >= FIRST_EXTRACT;
}

static bool respell(const struct function *function, value pattern, struct gr_buf *out, gr_error *err)
{
    enum pattern_use use = PATTERN_FOR_TEXT;
    if (function->variant == WHETHER_ANY)
        use = PATTERN_FOR_TEST;
    if (needs_groups(function))
        use = PATTERN_FOR_GROUPS;

    const char *problem = gr_cel_respell(pattern, use, out);
    if (problem)
        return gr_fail(err, GR_INVALID, "bad regular expression: %s", problem);
    return true;
}

/* The pattern has been respelt. */
static enum matcher_outcome compile(const struct function *function, value pattern, size_t max_bytes,
                                    struct matcher **matcher, gr_error *err)
{
    const char *problem = NULL;
    enum matcher_outcome outcome = MATCHER_TOO_LARGE;

    /* RE2 writes every repeat out before it applies its limit on memory. */
    if (count_repeats(pattern).sum <= MOST_REPEATS_IN_ALL)
        outcome = gr_matcher_new(pattern.text, pattern.len, max_bytes, needs_groups(function), matcher, &problem);

    if (outcome == MATCHER_BAD_PATTERN)
        gr_fail(err, GR_INVALID, "bad regular expression: %s", problem);
    if (outcome == MATCHER_TOO_LARGE)
        gr_fail(err, GR_INVALID, "bad regular expression: " PATTERN_TOO_LARGE);
    if (outcome == MATCHER_NO_MEMORY) {
        gr_memory_mark_failed();
        gr_fail_memory(err);
    }
    return outcome;
}

struct matcher *gr_cel_regex_new(const struct function *function, value written, gr_error *err)
{
    gr_auto_buf respelt = {0};
    if (!respell(function, written, &respelt, err))
        return NULL;

    value pattern = SPAN(CEL_STRING, gr_buf_text(&respelt), respelt.len);
    struct matcher *matcher = NULL;
    enum matcher_outcome outcome = compile(function, pattern, USUAL_BYTES, &matcher, err);
    bool is_large = outcome == MATCHER_OK && gr_matcher_size(matcher) > LARGE_SIZE;
    if (outcome != MATCHER_TOO_LARGE && !is_large)
        return matcher;

    gr_matcher_free(gr_steal(matcher));
    compile(function, pattern, MOST_BYTES, &matcher, err);
    return matcher;
}

/* Searching that has not been paid for yet. It never costs more than its worst case. */
struct debt {
    size_t worst_cost;
    bool is_timed;
    int64_t since_ns;
};

/* One call's search through one text. */
struct search {
    struct gr_cel_run *run;
    value text;
    const struct matcher *matcher;
    size_t width;
    size_t span_count; /* the match, and those of its groups that are wanted */
    struct debt debt;
};

/* How many instructions can be at work on one byte of the text. A class such as \pL has over a thousand, of which
 * few are at work together, so the length of the pattern with its repeats written out is a bound too. */
static size_t width_of(const struct matcher *matcher, value pattern)
{
    const size_t instructions_per_byte = 4;
    size_t size = gr_matcher_size(matcher);
    size_t unrepeated = pattern.len * instructions_per_byte;
    if (size <= unrepeated)
        return size;

    size_t repeated = unrepeated * count_repeats(pattern).product;
    return MIN(size, repeated);
}

static size_t worst_cost(const struct search *search, size_t len)
{
    return len * search->width / BYTES_PER_COST;
}

/* Whether there is a match at or after an offset, as a bool. spans may be NULL. */
static value search_from(const struct search *search, size_t offset, struct matcher_span *spans)
{
    if (!gr_cel_charge(search->run, COST_OF_SEARCH))
        return STOPPED;

    value text = search->text;
    size_t span_count = spans ? search->span_count : 0;
    enum matcher_outcome outcome = gr_matcher_search(search->matcher, text.text, text.len, offset, spans, span_count);
    if (outcome == MATCHER_NO_MEMORY)
        return out_of_memory(search->run);
    return BOOL(outcome == MATCHER_OK);
}

static value text_in(const struct search *search, struct matcher_span span)
{
    return SPAN(CEL_STRING, search->text.text + span.start, span.end - span.start);
}

static value first_match(const struct search *search)
{
    struct matcher_span span = {0};
    value is_found = search_from(search, 0, &span);
    if (is_error(is_found))
        return is_found;
    return text_in(search, span);
}

static int64_t thread_time_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * BILLION + now.tv_nsec;
}

static struct debt debt_for(const struct search *search)
{
    struct debt debt = {.worst_cost = worst_cost(search, search->text.len)};
    debt.is_timed = debt.worst_cost > HIGHEST_UNTIMED_COST;
    if (debt.is_timed)
        debt.since_ns = thread_time_ns();
    return debt;
}

static bool pay(struct gr_cel_run *run, struct debt *debt)
{
    size_t cost = debt->worst_cost;
    if (debt->is_timed) {
        int64_t now_ns = thread_time_ns();
        cost = MIN(cost, (size_t)(now_ns - debt->since_ns) / NS_PER_COST);
        debt->since_ns = now_ns;
    }
    debt->worst_cost = 0;
    return gr_cel_charge(run, cost);
}

/* A search that could take seconds is first made on one piece of the text after another, only to be paid for. If the
 * text is a slow one, the budget then runs out between two pieces. */
static bool sample(const struct search *whole)
{
    size_t piece_len = MAX((size_t)COST_BETWEEN_TIMINGS * BYTES_PER_COST / whole->width, 1);
    for (size_t offset = 0; offset < whole->text.len; offset += piece_len) {
        struct search piece = *whole;
        piece.text = SPAN(CEL_STRING, whole->text.text + offset, MIN(piece_len, whole->text.len - offset));

        struct debt debt = debt_for(&piece);
        if (is_error(search_from(&piece, 0, NULL)) || !pay(whole->run, &debt))
            return false;
    }
    return true;
}

/* The state of a walk through a text's matches. It starts zeroed, with a previous_end of SIZE_MAX. */
struct matches {
    struct matcher_span spans[MATCHER_MOST_SPANS]; /* the latest match, and its groups */
    size_t offset;
    size_t previous_end;
};

/* False after the last match, and once the run has stopped. To be sure of a match, a search may read on to the end of
 * the text, which the next search then reads again. a*b|a does that, and so a walk can be quadratic. */
static bool next_match(struct search *search, struct matches *matches)
{
    value text = search->text;
    while (matches->previous_end != text.len) {
        if (matches->offset > 0)
            search->debt.worst_cost += worst_cost(search, text.len - matches->offset);
        if (matches->offset > 0 && search->debt.worst_cost > COST_BETWEEN_TIMINGS)
            pay(search->run, &search->debt);

        value is_found = search_from(search, matches->offset, matches->spans);
        if (is_error(is_found) || !is_found.b)
            return false;

        /* After an empty match the search moves on by one character, or it would find the same again. */
        struct matcher_span span = matches->spans[0];
        matches->offset = span.end;
        if (span.start == span.end && span.end < text.len) {
            size_t width = gr_utf8_width(text.text + span.end, text.text + text.len);
            matches->offset += MAX(width, 1);
        }

        /* As in Go, an empty match right behind another match does not count. */
        bool counts = span.end != matches->previous_end;
        matches->previous_end = span.end;
        if (counts)
            return true;
    }
    return false;
}

static value all_matches(struct search *search, int64_t limit)
{
    struct builder found = {.run = search->run};
    struct matches matches = {.previous_end = SIZE_MAX};
    while ((int64_t)found.count < limit && next_match(search, &matches))
        gr_cel_push(&found, text_in(search, matches.spans[0]));
    return gr_cel_list(&found);
}

/* Each match gives its group, or itself if the pattern has none. A group that is empty gives nothing. */
static value extract(struct search *search, enum wanted wanted)
{
    size_t group = gr_matcher_group_count(search->matcher);
    if (group > 1)
        return gr_cel_error(search->run, "the regular expression has more than one group; write the others as (?:...)");

    struct builder found = {.run = search->run};
    struct matches matches = {.previous_end = SIZE_MAX};
    while (next_match(search, &matches)) {
        value text = text_in(search, matches.spans[group]);
        if (group == 0 || text.len > 0)
            gr_cel_push(&found, text);
        if (wanted == FIRST_EXTRACT)
            break;
    }

    if (wanted == ALL_EXTRACTS)
        return gr_cel_list(&found);
    if (found.count == 0)
        return NONE;
    return gr_cel_some(search->run, found.items[0]);
}

/* The text is paid for as it grows, since a replacement can repeat a long match many times. */
static void add_paid(struct gr_cel_run *run, struct gr_buf *out, value text)
{
    if (gr_cel_charge(run, 1 + text.len / BYTES_PER_COST))
        gr_buf_add(out, text.text, text.len);
}

/* \0 to \9 stand for the match and its groups, and \\ for a backslash. Returns what is wrong, or NULL. */
static const char *add_replacement(const struct search *search, const struct matches *matches, value replacement,
                                   struct gr_buf *out)
{
    value rest = replacement;
    for (;;) {
        add_paid(search->run, out, next_piece(&rest, '\\'));
        if (!is_set(rest))
            return NULL;
        if (rest.len == 0 || !is_among(rest.text[0], DIGITS "\\"))
            return "a backslash needs a digit or another backslash after it";

        size_t group = (size_t)(rest.text[0] - '0');
        if (rest.text[0] == '\\')
            gr_buf_add_char(out, '\\');
        else if (group < search->span_count)
            add_paid(search->run, out, text_in(search, matches->spans[group]));
        else
            return "it names a group that the regular expression lacks";
        rest = text_from(rest, 1);
    }
}

static value replace(struct search *search, value replacement, int64_t limit)
{
    gr_auto_buf out = {0};
    size_t copied = 0;
    struct matches matches = {.previous_end = SIZE_MAX};
    for (int64_t count = 0; count < limit && next_match(search, &matches); count++) {
        gr_buf_add(&out, search->text.text + copied, matches.spans[0].start - copied);
        copied = matches.spans[0].end;

        const char *problem = add_replacement(search, &matches, replacement, &out);
        if (problem)
            return gr_cel_error(search->run, "bad replacement: %s", problem);
    }

    gr_buf_add(&out, search->text.text + copied, search->text.len - copied);
    return gr_cel_take_text(search->run, CEL_STRING, &out);
}

static value find_wanted(const struct call *call, struct search *search)
{
    enum wanted wanted = (enum wanted)call->function->variant;
    switch (wanted) {
    case WHETHER_ANY:
        return search_from(search, 0, NULL);
    case THE_FIRST:
        return first_match(search);
    case ALL_OF_THEM:
        return all_matches(search, gr_cel_limit(call, 2));
    case REPLACED:
        return replace(search, call->args[2], gr_cel_limit(call, 3));
    default:
        return extract(search, wanted);
    }
}

static value search_with(const struct call *call, const struct matcher *matcher)
{
    struct search search = {
        .run = call->run,
        .text = call->args[0],
        .matcher = matcher,
        .width = width_of(matcher, call->args[1]),
        .span_count = 1,
    };
    if (needs_groups(call->function))
        search.span_count = MIN(1 + gr_matcher_group_count(matcher), MATCHER_MOST_SPANS);

    /* A computed pattern may come from the request, and be made to look fast on every piece. */
    size_t worst = worst_cost(&search, search.text.len);
    if (worst > HIGHEST_UNSAMPLED_COST) {
        bool may_go_on = call->regex ? sample(&search) : gr_cel_charge(call->run, worst);
        if (!may_go_on)
            return STOPPED;
    }

    search.debt = debt_for(&search);
    value result = find_wanted(call, &search);
    if (!pay(call->run, &search.debt))
        return STOPPED;
    return result;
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

static value compile_and_search(const struct call *call)
{
    struct gr_cel_run *run = call->run;
    if (run->is_at_load)
        return gr_cel_put_off(run);
    if (!gr_cel_charge(run, call->args[1].len))
        return STOPPED;

    gr_error err;
    gr_auto_buf respelt = {0};
    bool is_respelt = respell(call->function, call->args[1], &respelt, &err);
    value pattern = SPAN(CEL_STRING, gr_buf_text(&respelt), respelt.len);
    if (!gr_cel_charge(run, cost_of_parsing(pattern) + cost_of_ranges(pattern)))
        return STOPPED;
    if (!is_respelt)
        return gr_cel_error(run, "%s", err.text);

    struct matcher *matcher = NULL;
    enum matcher_outcome outcome = compile(call->function, pattern, USUAL_BYTES, &matcher, &err);
    if (outcome == MATCHER_NO_MEMORY)
        return out_of_memory(run);
    if (outcome == MATCHER_TOO_LARGE)
        gr_cel_charge(run, COST_OF_TOO_LARGE);
    if (outcome != MATCHER_OK)
        return gr_cel_error(run, "%s", err.text);

    gr_cel_charge(run, gr_matcher_size(matcher) * COST_OF_INSTRUCTION);
    value result = search_with(call, matcher);
    gr_matcher_free(matcher);
    return result;
}

/* The variant is what is wanted of the matches. */
static value match(const struct call *call)
{
    if (call->regex)
        return search_with(call, call->regex);
    return compile_and_search(call);
}

bool gr_cel_takes_pattern(const struct function *function)
{
    return function->evaluate == match;
}

const struct function gr_cel_regexes[] = {
    {"matches", ".ss", "b", match, .variant = WHETHER_ANY},
    {"matches", "ss", "b", match, .variant = WHETHER_ANY},
    {"find", ".ss", "s", match, .variant = THE_FIRST},
    {"findAll", ".ss", "ls", match, .variant = ALL_OF_THEM},
    {"findAll", ".ssi", "ls", match, .variant = ALL_OF_THEM},
    {0},
};

/* cel-go's regex extension. */
const struct function gr_cel_group_regexes[] = {
    {"regex.extract", "ss", "os", match, .variant = FIRST_EXTRACT},
    {"regex.extractAll", "ss", "ls", match, .variant = ALL_EXTRACTS},
    {"regex.replace", "sss", "s", match, .variant = REPLACED},
    {"regex.replace", "sssi", "s", match, .variant = REPLACED},
    {0},
};

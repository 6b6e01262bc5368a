/* The functions on regular expressions, and what they cost. RE2 cannot be interrupted, and does not count its steps.
 * Most searches take one step for each byte, but the worst take one for each byte and instruction, and to charge all
 * of them that would refuse long texts for nothing. So a long search is paid for by the CPU time that it took. */
#include <grapnel/base/clock.h>

#include "scan.h"
#include "searches.h"

enum {
    COST_OF_SEARCH = 10,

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

bool gr_cel_needs_groups(const struct function *function)
{
    return function->variant >= FIRST_EXTRACT;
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
    const struct regex *regex;
    size_t width;
    size_t span_count; /* the match, and those of its groups that are wanted */
    struct debt debt;
    value failure; /* an error that ended a walk through the matches */
};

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
    const struct regex *regex = search->regex;
    if (regex->backtracker)
        return gr_backtracker_search(search->run, regex->backtracker, text, offset, spans, span_count);

    enum matcher_outcome outcome = gr_matcher_search(regex->matcher, text.text, text.len, offset, spans, span_count);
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

static struct debt debt_for(const struct search *search)
{
    struct debt debt = {.worst_cost = worst_cost(search, search->text.len)};
    debt.is_timed = debt.worst_cost > HIGHEST_UNTIMED_COST;
    if (debt.is_timed)
        debt.since_ns = gr_thread_time_ns();
    return debt;
}

static bool pay(struct gr_cel_run *run, struct debt *debt)
{
    size_t cost = debt->worst_cost;
    if (debt->is_timed) {
        int64_t now_ns = gr_thread_time_ns();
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
    /* PCRE2 is paid for as it goes, and refuses a piece that ends inside a character. */
    if (whole->regex->backtracker)
        return true;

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

/* False after the last match, and after an error. To be sure of a match, a search may read on to the end of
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
        if (is_error(is_found))
            search->failure = is_found;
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
    size_t group = gr_regex_group_count(search->regex);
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

static value search_with(const struct call *call, const struct regex *regex)
{
    struct search search = {
        .run = call->run,
        .text = call->args[0],
        .regex = regex,
        .width = gr_regex_width(regex, call->args[1]),
        .span_count = 1,
        .failure = UNSET,
    };
    if (gr_cel_needs_groups(call->function))
        search.span_count = MIN(1 + gr_regex_group_count(regex), MATCHER_MOST_SPANS);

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
    return is_error(search.failure) ? search.failure : result;
}

static value compile_and_search(const struct call *call)
{
    struct gr_cel_run *run = call->run;
    if (run->is_at_load)
        return gr_cel_put_off(run);

    gr_error err;
    gr_cleanup(gr_regex_free) struct regex regex = {0};
    if (gr_regex_compile_paid(run, &regex, call->args[1], gr_cel_needs_groups(call->function), &err))
        return search_with(call, &regex);

    if (gr_memory_failed())
        return out_of_memory(run);
    if (run->stopped)
        return STOPPED;
    return gr_cel_error(run, "%s", err.text);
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

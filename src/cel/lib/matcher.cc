/* Calls RE2. It reports a bad pattern by a code, so all that can be thrown here is a failure to allocate. */
#include "matcher.h"

#include <memory>
#include <re2/re2.h>

struct matcher : RE2 {
    using RE2::RE2;
};

/* People bring patterns from Perl and Python, so what RE2 lacks of those is called by its name. */
static const char *describe_problem(const RE2 &regex)
{
    const std::string &part = regex.error_arg();
    switch (regex.error_code()) {
    case RE2::ErrorBadEscape:
        if (part.find_first_of("123456789gk") == 1)
            return "it cannot have back-references";
        if (part == "\\R")
            return "it cannot have \\R; write (?:\\r\\n|\\r|\\n)";
        if (part == "\\K" || part == "\\G" || part == "\\X")
            return "it cannot have \\K, \\G or \\X; use substring() on the match, ^, or \\PM\\pM*";
        return "it has an escape that is unknown, or that cannot stand in a class; write a character as \\x{HEX}";
    case RE2::ErrorBadPerlOp:
        if (part.find_first_of("=!<") == 2)
            return "it cannot have look-around";
        return "it cannot have groups of that kind; the flags are i, m, s and U";
    case RE2::ErrorRepeatOp:
        return "it cannot have possessive repeats, or any repeat right after another; drop the +, or put the first "
               "repeat in (?:...)";
    case RE2::ErrorRepeatArgument:
        return "a repeat has nothing before it";
    case RE2::ErrorRepeatSize:
        return "a repeat's counts are out of order, or come to more than 1000; test a length with size()";
    case RE2::ErrorBadCharClass:
    case RE2::ErrorBadCharRange:
        return "a class has a bad range, or an unknown name; names are written as in \\p{Lu} and \\p{Greek}";
    case RE2::ErrorMissingBracket:
        return "a [ is not closed";
    case RE2::ErrorMissingParen:
    case RE2::ErrorUnexpectedParen:
        return "its parentheses do not pair up";
    case RE2::ErrorTrailingBackslash:
        return "it ends in a backslash";
    case RE2::ErrorBadNamedCapture:
        return "a group has a bad name";
    default:
        return "it is not in RE2's syntax";
    }
}

matcher_outcome gr_matcher_new(const char *pattern, size_t len, size_t max_bytes, bool with_groups, matcher **out,
                               const char **problem)
{
    try {
        RE2::Options options;
        options.set_log_errors(false);
        options.set_max_mem(static_cast<int64_t>(max_bytes));
        options.set_never_capture(!with_groups);

        auto made = std::make_unique<matcher>(re2::StringPiece(pattern, len), options);
        if (made->error_code() == RE2::ErrorPatternTooLarge)
            return MATCHER_TOO_LARGE;
        if (!made->ok()) {
            *problem = describe_problem(*made);
            return MATCHER_BAD_PATTERN;
        }

        *out = made.release();
        return MATCHER_OK;
    } catch (...) {
        return MATCHER_NO_MEMORY;
    }
}

void gr_matcher_free(matcher *matcher)
{
    delete matcher;
}

size_t gr_matcher_size(const matcher *matcher)
{
    return static_cast<size_t>(matcher->ProgramSize());
}

size_t gr_matcher_group_count(const matcher *matcher)
{
    return static_cast<size_t>(matcher->NumberOfCapturingGroups());
}

matcher_outcome gr_matcher_search(const matcher *matcher, const char *text, size_t len, size_t from,
                                  matcher_span *spans, size_t span_count)
{
    try {
        re2::StringPiece found[MATCHER_MOST_SPANS];
        int count = static_cast<int>(span_count);
        if (!matcher->Match(re2::StringPiece(text, len), from, len, RE2::UNANCHORED, found, count))
            return MATCHER_NO_MATCH;

        for (size_t i = 0; i < span_count; i++) {
            spans[i].start = found[i].data() ? static_cast<size_t>(found[i].data() - text) : 0;
            spans[i].end = spans[i].start + found[i].size();
        }
        return MATCHER_OK;
    } catch (...) {
        return MATCHER_NO_MEMORY;
    }
}

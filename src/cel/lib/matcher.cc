/* Calls RE2. It reports a bad pattern by a code, so all that can be thrown here is a failure to allocate. */
#include "matcher.h"

#include <memory>
#include <re2/re2.h>

struct matcher : RE2 {
    using RE2::RE2;
};

matcher_outcome gr_matcher_new(const char *pattern, size_t len, size_t max_bytes, bool with_groups, matcher **out)
{
    try {
        RE2::Options options;
        options.set_log_errors(false);
        options.set_max_mem(static_cast<int64_t>(max_bytes));
        options.set_never_capture(!with_groups);

        auto made = std::make_unique<matcher>(re2::StringPiece(pattern, len), options);
        if (made->error_code() == RE2::ErrorPatternTooLarge)
            return MATCHER_TOO_LARGE;
        if (!made->ok())
            return MATCHER_BAD_PATTERN;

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

/* RE2, for C. This is the only way into C++, and no exception comes out of it. Once a matcher is made, many threads
 * may search with it at once. A search takes time in proportion to the text, times the matcher's size at worst. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum matcher_outcome {
    MATCHER_OK,
    MATCHER_NO_MATCH,
    MATCHER_BAD_PATTERN,
    MATCHER_TOO_LARGE,
    MATCHER_NO_MEMORY
};

struct matcher;

enum {
    MATCHER_MOST_SPANS = 10 /* a match, and the groups \1 to \9 */
};

/* A part of a text, as offsets. */
struct matcher_span {
    size_t start;
    size_t end;
};

/* On MATCHER_OK, *out is the caller's. max_bytes is for its instructions, and for the states that RE2 keeps as it
 * searches. A matcher without groups is faster. */
enum matcher_outcome gr_matcher_new(const char *pattern, size_t len, size_t max_bytes, bool with_groups,
                                    struct matcher **out);
void gr_matcher_free(struct matcher *matcher);

/* The number of instructions that the pattern became. */
size_t gr_matcher_size(const struct matcher *matcher);

size_t gr_matcher_group_count(const struct matcher *matcher);

/* Looks for the first match that starts at `from` or later. Fills span_count spans: the match, and then each group,
 * which is empty if it took no part. Fewer are faster. */
enum matcher_outcome gr_matcher_search(const struct matcher *matcher, const char *text, size_t len, size_t from,
                                       struct matcher_span *spans, size_t span_count);

#ifdef __cplusplus
}
#endif

/* Checking JSON text without building anything: the reader's lower half. Each
 * function starts at scanner->at and leaves it past what it took. On failure it
 * returns false with the problem set, and at on the offending byte. */
#pragma once

#include <grapnel/json/text.h>

struct scanner {
    const char *at, *end;
    const char *problem;
};

static inline bool gr_scan_fail(struct scanner *s, const char *problem)
{
    s->problem = s->at < s->end ? problem : "the text ends too early";
    return false;
}

/* Passes white space and returns the next byte, or 0 at the end. */
static inline char gr_scan_peek(struct scanner *s)
{
    for (; s->at < s->end; s->at++) {
        char c = *s->at;
        if (c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r'))
            return c;
    }
    return '\0';
}

/* Takes c if it comes next. */
static inline bool gr_scan_take(struct scanner *s, char c)
{
    bool found = gr_scan_peek(s) == c;
    s->at += found;
    return found;
}

/* What stands between a string's quotes. */
struct span {
    const char *start;
    size_t len;
    bool escaped;
};
bool gr_scan_string(struct scanner *s, struct span *out);
bool gr_scan_key(struct scanner *s, struct span *out); /* with its colon */
bool gr_scan_escape(struct scanner *s);

/* The number starting at s->at. With a non-NULL out, also its value. */
bool gr_scan_number(struct scanner *s, json_t **out);
bool gr_scan_literal(struct scanner *s, json_t **out);

/* After an item: takes a comma and sets *more, or takes closer and clears it. */
bool gr_scan_separator(struct scanner *s, char closer, bool *more);

/* Any value, inside `depth` open containers. Neither recurses nor allocates. */
bool gr_scan_value(struct scanner *s, int depth);
bool gr_scan_value_bytewise(struct scanner *s, int depth); /* the same, without the shortcut below */

/* The end of the object or array that starts at `at`, if it can be shown valid with vector
 * instructions. NULL proves nothing: it may have white space, or be very deep. */
const char *gr_skim_container(const char *at, const char *end, int depth);

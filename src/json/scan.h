/* Checking the tokens of a JSON text without building anything. Each function starts at scanner->at, and leaves
 * it past what it read. On failure it returns false, sets the problem, and leaves `at` on the offending byte. */
#pragma once

#include <grapnel/json/text.h>

struct scanner {
    const char *at;
    const char *end;
    const char *problem;
};

static inline bool gr_scan_fail(struct scanner *scanner, const char *problem)
{
    scanner->problem = scanner->at < scanner->end ? problem : "the text ends too early";
    return false;
}

/* Passes white space and returns the next byte, or 0 at the end. */
static inline char gr_scan_peek(struct scanner *scanner)
{
    for (; scanner->at < scanner->end; scanner->at++) {
        char c = *scanner->at;
        if (c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r'))
            return c;
    }
    return '\0';
}

/* Passes c if it comes next. */
static inline bool gr_scan_accept(struct scanner *scanner, char c)
{
    if (gr_scan_peek(scanner) != c)
        return false;
    scanner->at++;
    return true;
}

/* What stands between a string's quotes. */
struct span {
    const char *start;
    size_t len;
    bool escaped; /* whether it holds a backslash */
};
bool gr_scan_string(struct scanner *scanner, struct span *out);
bool gr_scan_key(struct scanner *scanner, struct span *out); /* with its colon */
bool gr_scan_escape(struct scanner *scanner);

/* With a non-NULL out, these also give the value. A literal is true, false or null. */
bool gr_scan_number(struct scanner *scanner, json_t **out);
bool gr_scan_literal(struct scanner *scanner, json_t **out);

/* After an item: passes a comma and sets *more, or passes closer and clears it. */
bool gr_scan_separator(struct scanner *scanner, char closer, bool *more);

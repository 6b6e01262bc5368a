/* A compiled regular expression. RE2 takes it if it can, and otherwise PCRE2. Many threads may use one at once. */
#pragma once

#include "backtracker.h"

/* One of the two is set. */
struct regex {
    struct matcher *matcher;
    struct backtracker *backtracker;
};
void gr_regex_free(struct regex *regex);

/* For a constant, which is compiled once and so may take more memory. False after an error. */
bool gr_regex_compile(struct regex *regex, value pattern, bool with_groups, gr_error *err);

/* For a pattern that a run has computed, and pays for. False after an error, and if the run has stopped. */
bool gr_regex_compile_paid(struct gr_cel_run *run, struct regex *regex, value pattern, bool with_groups,
                           gr_error *err);

size_t gr_regex_group_count(const struct regex *regex);

/* How many of RE2's instructions can be at work on one byte of a text. For a backtracker, which pays between its
 * steps, it is the like for one step: a long class is searched through for each character. */
size_t gr_regex_width(const struct regex *regex, value pattern);

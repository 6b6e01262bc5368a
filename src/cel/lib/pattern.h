/* A regular expression as its author wrote it, put into the syntax that RE2 reads. */
#pragma once

#include "library.h"

#define PATTERN_TOO_LARGE "it is too large; test a length with size(), not a repeat"

enum {
    PATTERN_LARGEST_COUNT = 65535 /* of a repeat */
};

/* What is wanted of a match. The less that is, the more can be written another way with the same answer. */
enum pattern_use {
    PATTERN_FOR_TEST,
    PATTERN_FOR_TEXT,
    PATTERN_FOR_GROUPS
};

/* Appends the pattern to out. Returns NULL, or static text that says what is wrong with it and how to mend that.
 * Most mistakes are passed on, for RE2 to find. */
const char *gr_cel_respell(value pattern, enum pattern_use use, struct gr_buf *out);

/* A regular expression as its author wrote it for Go, put into the syntax that RE2 reads. */
#pragma once

#include "library.h"

/* Appends the pattern to out. False if it has something that RE2 would take and Go would not. Other mistakes are
 * passed on, for RE2 to find. */
bool gr_cel_respell(value pattern, struct gr_buf *out);

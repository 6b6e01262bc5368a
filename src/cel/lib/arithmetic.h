/* The arithmetic that other libraries need too. A result that its type cannot hold is an error. */
#pragma once

#include "library.h"

#define START_OF_YEAR_1 ((gr_cel_wide)-62135596800 * BILLION)
#define START_OF_YEAR_10000 ((gr_cel_wide)253402300800 * BILLION)

/* Two numbers of one type, or two durations. */
value gr_cel_add(struct gr_cel_run *run, value a, value b);

/* type is CEL_TIMESTAMP or CEL_DURATION. */
value gr_cel_time(struct gr_cel_run *run, enum gr_cel_type type, gr_cel_wide ns);

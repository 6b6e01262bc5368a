/* Time zones. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How many seconds a zone is ahead of UTC at a Unix time. The zone is a name such as Europe/Berlin, or an offset
 * such as +02:00. False if it is neither. */
bool gr_cel_zone_offset(const char *zone, int64_t when, int *offset);

/* A circuit breaker for each server. It opens when a call times out. While it is open, one call at a time goes
 * through as a probe, and the rest fail at once. Any reply closes it. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The permission for one call, to be given back when it ends. */
struct breaker_permit {
    uint64_t server;
    bool is_probe;
};

/* False if the breaker of the URL's server is open, and another call is already probing it. */
bool gr_breaker_allow(const char *url, struct breaker_permit *permit);
void gr_breaker_record(struct breaker_permit permit, bool timed_out);

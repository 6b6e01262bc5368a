/* Which servers have lately left a call unanswered. Any thread may call. */
#pragma once

#include <stdbool.h>

/* A call's place among those to its server. */
struct turn {
    unsigned long long server;
    bool is_probe;
};

/* False if the URL's server is silent, and another call is already finding out whether it still is. */
bool gr_turn_begin(const char *url, struct turn *turn);
void gr_turn_end(struct turn turn, bool timed_out);

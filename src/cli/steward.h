/* A running server's duties in its cluster: keeping its certificate in a Secret, and
 * noticing what its configuration needs there. They wait on the network, so they have a
 * thread of their own. One other thread makes the calls below. */
#pragma once

#include <grapnel/base/thread.h>

#include "reload.h"

struct steward {
    const struct reloader *reloader;
    struct gr_install install;
    pthread_t thread;
    bool running;
    atomic_bool stopping;

    uint64_t certificate_stamp, problem_stamp, gaps_stamp; /* of what was last installed or logged */
    struct gr_setup *surveyed;
    int64_t next_tending, next_survey;
};

/* Starts the thread, if there is anything to do. The reloader must outlive it. */
bool steward_start(struct steward *steward, const struct reloader *reloader, gr_error *err);
void steward_stop(struct steward *steward);

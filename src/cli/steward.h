/* A running server's duties in its cluster: following its ConfigMap, keeping its certificate
 * in a Secret, and noticing what its configuration needs there. They wait on the network,
 * so they have a thread of their own. One other thread makes the calls below. */
#pragma once

#include <grapnel/base/thread.h>

#include "reload.h"

struct steward {
    const struct reloader *reloader;
    struct gr_install install;
    pthread_t thread;
    bool running;
    atomic_bool stopping;

    uint64_t config_stamp, certificate_stamp, problem_stamp, gaps_stamp; /* of what was last loaded or logged */
    struct gr_setup *surveyed;
    int64_t next_following, next_tending, next_survey;
};

/* Whether the flags name a ConfigMap or a Secret. */
bool steward_polls(const struct cli *cli);

/* Starts the thread, if there is anything to do. The reloader must outlive it. */
bool steward_start(struct steward *steward, const struct reloader *reloader, gr_error *err);
void steward_stop(struct steward *steward);

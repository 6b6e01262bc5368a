/* Reads the configuration from its ConfigMap, through the API. A kubelet takes up to a minute to update a mounted
 * ConfigMap. The rights and registrations that were applied with it change at once, and would not fit meanwhile.
 * Any thread may call. */
#pragma once

#include "overlap.h"

/* Initialise the locks and the condition, and zero the rest. The owner frees the overlap. */
struct config_map_follower {
    pthread_mutex_t lock;      /* guards is_taken, and is held only for a moment */
    pthread_cond_t turn_ended; /* a turn is a lock that a review can give up waiting for */
    bool is_taken;             /* some thread has the turn, which it keeps across a read and a reload */

    atomic_bool is_silent; /* the last read failed, or took too long for a review */

    /* The turn guards the rest. */
    bool has_begun;
    int64_t due_at;         /* of the next poll */
    int64_t read_at_ns;     /* when the last read began */
    uint64_t version_stamp; /* of the resourceVersion that was last read */
    uint64_t data_stamp;    /* of the data that was last loaded, or refused */
    bool has_refused_data;
    int64_t retry_at;       /* when to load that again all the same; 0 for never */
    uint64_t problem_stamp; /* of the error that the last poll ended with; 0 if none */
    struct overlap overlap;
};

/* Call it before any review is served. The mounted files may be a minute old, so they get no overlap. */
void gr_begin_following_config_map(struct config_map_follower *follower, const struct running_server *server);

/* For one thread to call often. It does nothing until something is due. */
void gr_follow_config_map(struct config_map_follower *follower, const struct running_server *server);

/* For a struct gr_config_source. */
bool gr_catch_up_with_config_map(struct config_map_follower *follower, const struct running_server *server,
                                 int64_t deadline);

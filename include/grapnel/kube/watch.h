/* Follows the metadata of a collection, on a thread of its own. It keeps no object. After a dropped connection it
 * resumes where it was, and where the server cannot do that, it lists again. Every change also ends the life of the
 * cluster's cached lookups of that object. One thread at a time may start and free a watch. */
#pragma once

#include <grapnel/kube/client.h>

/* The watch's thread calls these. The resource and the object are lent for the call. */
struct gr_watch_handler {
    /* Brings the owner up to date with the collection, and gives the version from which to watch. Any changes
     * before that may have been missed. */
    bool (*list)(void *context, struct gr_kube *kube, const struct gr_resource *resource, struct gr_buf *version,
                 gr_error *err);

    /* has_left: it was deleted, or no longer matches the selector. The server does not say which. */
    void (*change)(void *context, const struct gr_resource *resource, const json_t *object, bool has_left);

    /* Optional. Whether changes are now arriving as they happen. */
    void (*set_live)(void *context, const struct gr_resource *resource, bool is_live);
};

/* Borrows all that it points to, for the life of the watch. */
struct gr_watch_options {
    struct gr_cluster *cluster;
    struct gr_ref of;       /* with a name, only that object */
    const json_t *selector; /* or NULL */
    int64_t request_timeout_ms;
    const struct gr_watch_handler *handler;
    void *context;
};

struct gr_watch;
struct gr_watch *gr_watch_new(struct gr_watch_options options, gr_error *err);

/* Whether its first try is still under way. Any thread may call. */
bool gr_watch_is_starting(const struct gr_watch *watch);

/* A watch takes up to a second to end. So cancel all of them before freeing any, which waits. Both accept NULL. */
void gr_watch_cancel(struct gr_watch *watch);
void gr_watch_free(struct gr_watch *watch);

/* Follows the configuration's files and the certificate's folder. One thread. */
#pragma once

#include <grapnel/config/files.h>

#include "reload.h"

struct file_follower {
    struct gr_file_poll config;
    struct gr_file_poll certificate;
    int64_t retry_at; /* of the configuration; 0 for never */
};

/* A follower that takes the files, as they are now, for loaded. */
struct file_follower gr_begin_following_files(const struct gr_daemon_options *options);

/* Reloads what has changed, or with force, everything. */
void gr_follow_files(struct file_follower *follower, const struct running_server *server, bool force);

bool gr_load_certificate_folder(const struct running_server *server, gr_error *err);

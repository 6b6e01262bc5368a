/* Files are polled, and not watched, because a kubelet updates a mounted volume by swapping a link above them. */
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/base/reclaim.h>
#include <grapnel/handlers/load.h>
#include <grapnel/tls/authority.h>

#include "files.h"

/* Changes when the certificate, its key or the client CAs do. */
static uint64_t certificate_stamp(const struct gr_daemon_options *options)
{
    if (!options->tls_folder)
        return 0;

    gr_autofree char *certificate = gr_format_new("%s/tls.crt", options->tls_folder);
    gr_autofree char *key = gr_format_new("%s/tls.key", options->tls_folder);
    const uint64_t stamps[] = {gr_file_stamp(certificate), gr_file_stamp(key), gr_file_stamp(options->client_ca_path)};
    return gr_hash((const char *)stamps, sizeof stamps);
}

struct file_follower gr_begin_following_files(const struct gr_daemon_options *options)
{
    uint64_t config = gr_config_stamp(options->config_paths, options->config_reach);
    uint64_t certificate = certificate_stamp(options);
    return (struct file_follower){
        .config = {.loaded = config, .seen = config},
        .certificate = {.loaded = certificate, .seen = certificate},
    };
}

bool gr_load_certificate_folder(const struct running_server *server, gr_error *err)
{
    const char *folder = server->options.tls_folder;
    gr_auto_key_pair pair = {0};
    if (!gr_key_pair_read(folder, "tls", &pair, err))
        return false;
    if (!gr_use_certificate(server, &pair, err))
        return gr_wrap(err, "%s", folder);
    return true;
}

static void reload_configuration(const struct running_server *server)
{
    gr_auto_report report = {.skips_unsupported = server->options.skips_unsupported};
    gr_auto_setup *setup = gr_setup_load_new(server->options.config_paths, server->options.config_reach, &report);
    if (!gr_accept_setup(server, setup, &report))
        return;
    gr_use_accepted_setup(server, setup, &report);
    gr_report_in_force(server);
}

static void reload_certificate(const struct running_server *server)
{
    gr_error err;
    if (gr_load_certificate_folder(server, &err))
        gr_report_reload(CERTIFICATE, NULL);
    else
        gr_report_reload(CERTIFICATE, err.text);
}

static bool follows_config_files(const struct gr_daemon_options *options)
{
    bool reads_stdin = gr_index_of("-", options->config_paths) >= 0; /* which cannot be read twice */
    return !reads_stdin && !*options->config_map.name;
}

void gr_follow_files(struct file_follower *follower, const struct running_server *server, bool force)
{
    const struct gr_daemon_options *options = &server->options;
    gr_memory_begin();

    if (follows_config_files(options)) {
        uint64_t stamp = gr_config_stamp(options->config_paths, options->config_reach);
        bool has_changed = gr_file_poll_is_due(&follower->config, stamp);
        bool is_retry_due = follower->retry_at && gr_now_ms() >= follower->retry_at;
        if (has_changed || is_retry_due || force) {
            reload_configuration(server);
            follower->retry_at = gr_time_to_retry_reload(server);
            gr_reclaim_heaps();
        }
    }

    if (options->tls_folder) {
        bool has_changed = gr_file_poll_is_due(&follower->certificate, certificate_stamp(options));
        if (has_changed || force)
            reload_certificate(server);
    }
}

/* Runs the background tasks. Those that read files run on the caller's thread. Those that wait on the network have
 * a thread of their own, so that a slow API server delays neither a reload nor a signal. */
#include <grapnel/base/clock.h>
#include <grapnel/base/reclaim.h>
#include <grapnel/base/thread.h>

#include "auditor.h"
#include "cluster_tasks.h"
#include "config_map.h"
#include "files.h"
#include "lease.h"

enum {
    TURN_MS = 100,
    RECLAIM_EVERY_MS = 2000
};

struct gr_daemon {
    struct running_server server;
    struct file_follower files;
    struct config_map_follower config_map;
    struct lease lease;
    struct handover_follower handovers; /* the thread's, until it has ended */
    int64_t reclaim_at;
    pthread_t thread;
    bool has_thread;
    pthread_t audit_thread;
    bool has_audit_thread;
};

struct gr_daemon *gr_daemon_new(const struct gr_daemon_options *options)
{
    struct gr_daemon *daemon = gr_new(struct gr_daemon);
    if (!daemon)
        return NULL;

    daemon->server.options = *options;
    daemon->files = gr_begin_following_files(options);
    daemon->config_map = (struct config_map_follower){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
        .overlap.lock = PTHREAD_MUTEX_INITIALIZER,
    };
    daemon->lease = (struct lease){
        .install = &daemon->server.options.install,
        .period_ms = options->audit_interval_ms ? gr_audit_turn_ms(options) : options->resync_ms,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    gr_declare_reload_metrics();
    return daemon;
}

static void *run_cluster_tasks(void *argument)
{
    struct gr_daemon *daemon = argument;
    const struct running_server *server = &daemon->server;
    const struct gr_daemon_options *options = &server->options;
    struct name_reservation reservation = {0};
    struct certificate_rotation rotation = {0};
    struct cluster_check check = {0};
    struct rediscovery rediscovery = {0};

    while (!server->is_stopping) {
        gr_memory_begin();
        struct gr_session session = {.cancelled = &server->is_stopping};
        struct gr_kube kube = gr_engine_open(server->engine, &session);

        if (*options->config_map.name)
            gr_follow_config_map(&daemon->config_map, server);
        if (*options->tls_secret.name) {
            gr_reserve_new_names(&reservation, server, &kube);
            gr_rotate_certificate(&rotation, server, &kube);
        }
        if (options->resync_ms)
            gr_follow_handovers(&daemon->handovers, server);

        /* Until there is a certificate, the registrations have no caBundle, and a check would report that. */
        bool awaits_certificate = *options->tls_secret.name && !rotation.served_stamp;
        gr_auto_setup *previous = gr_previous_setup_new(&daemon->config_map.overlap); /* an apply may be under way */
        if (options->check_interval_ms && !awaits_certificate && !previous)
            gr_check_cluster(&check, server, &kube);
        if (!awaits_certificate)
            gr_request_rediscovery(&rediscovery, server, &kube);

        gr_session_end(&session);
        gr_sleep_ms(TURN_MS);
    }

    gr_key_pair_free(&rotation.latest);
    gr_setup_release(check.checked);
    gr_setup_release(rediscovery.setup);
    return NULL;
}

static void *run_audits(void *argument)
{
    struct gr_daemon *daemon = argument;
    gr_run_audits(&daemon->server, &daemon->lease);
    return NULL;
}

bool gr_daemon_start(struct gr_daemon *daemon, struct gr_engine *engine, struct gr_cluster *cluster,
                     struct gr_serving *serving, gr_error *err)
{
    struct running_server *server = &daemon->server;
    const struct gr_daemon_options *options = &server->options;
    server->engine = engine;
    server->cluster = cluster;
    server->serving = serving;

    if (options->tls_folder && !gr_load_certificate_folder(server, err))
        return gr_fail(err, GR_INVALID, "%s; grapnel certs makes a certificate", err->text);

    if (gr_options_need_cluster(options) && !gr_cluster_load(cluster, err))
        return false;
    if (*options->config_map.name)
        gr_begin_following_config_map(&daemon->config_map, server);
    gr_report_in_force(server);

    if (!gr_cluster_is_chosen(cluster) && !options->check_interval_ms && !options->resync_ms)
        return true;

    daemon->has_thread = gr_thread_start(&daemon->thread, run_cluster_tasks, daemon, err);
    if (!daemon->has_thread || !options->audit_interval_ms)
        return daemon->has_thread;

    daemon->has_audit_thread = gr_thread_start(&daemon->audit_thread, run_audits, daemon, err);
    return daemon->has_audit_thread;
}

static bool catch_up(void *context, int64_t deadline)
{
    struct gr_daemon *daemon = context;
    return gr_catch_up_with_config_map(&daemon->config_map, &daemon->server, deadline);
}

static bool is_silent(void *context)
{
    const struct gr_daemon *daemon = context;
    return daemon->config_map.is_silent;
}

static struct gr_setup *previous_new(void *context)
{
    struct gr_daemon *daemon = context;
    return gr_previous_setup_new(&daemon->config_map.overlap);
}

struct gr_config_source gr_daemon_config_source(struct gr_daemon *daemon)
{
    if (!daemon || !*daemon->server.options.config_map.name)
        return (struct gr_config_source){0};
    return (struct gr_config_source){
        .catch_up = catch_up,
        .is_silent = is_silent,
        .previous_new = previous_new,
        .context = daemon,
    };
}

bool gr_daemon_takes_sweep(struct gr_kube *kube, void *daemon)
{
    struct gr_daemon *self = daemon;
    if (!gr_has_anything_to_sweep(&self->server))
        return true;
    return gr_lease_takes_sweep(&self->lease, kube);
}

/* Large work gives its memory back as it ends. This catches the rest: middling work on
 * many threads, connections that have closed, and lookups that nobody has asked for again. */
static void reclaim_if_due(struct gr_daemon *daemon)
{
    if (gr_now_ms() < daemon->reclaim_at)
        return;

    gr_cluster_drop_old_lookups(daemon->server.cluster);
    gr_reclaim_heaps();
    daemon->reclaim_at = gr_now_ms() + RECLAIM_EVERY_MS;
}

void gr_daemon_poll(struct gr_daemon *daemon, bool force)
{
    gr_follow_files(&daemon->files, &daemon->server, force);
    reclaim_if_due(daemon);
}

void gr_daemon_cancel(struct gr_daemon *daemon)
{
    if (daemon)
        daemon->server.is_stopping = true;
}

void gr_daemon_free(struct gr_daemon *daemon)
{
    if (!daemon)
        return;

    gr_daemon_cancel(daemon);
    if (daemon->has_thread)
        pthread_join(daemon->thread, NULL);
    if (daemon->has_audit_thread)
        pthread_join(daemon->audit_thread, NULL);
    gr_lease_release(&daemon->lease, daemon->server.cluster);
    gr_hand_over(&daemon->handovers, &daemon->server);
    gr_overlap_free(&daemon->config_map.overlap);
    free(daemon);
}

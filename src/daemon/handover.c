/* A replica that stops takes its queue with it, and its timers, and what it knows of who looked up what. So it leaves a
 * mark on the install's Lease, and every replica that sees a new mark sweeps. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/net/pki.h>

#include "cluster_tasks.h"
#include "lease.h"

#define HANDOVER_ANNOTATION "grapnel/handover"
#define POLL_TIMEOUT_MS (5 * GR_SECOND) /* the other tasks, and a stop, wait for a poll */

bool gr_has_anything_to_sweep(const struct running_server *server)
{
    gr_auto_setup *setup = gr_engine_setup_new(server->engine);
    return setup->plans[GR_RECONCILES].count > 0;
}

/* A replica that stops must not be the one to create the Lease: it may be stopping because of an uninstall. */
static const json_t *get_or_create_lease(const struct handover_follower *follower, const struct running_server *server,
                                         struct gr_kube *kube, gr_error *err)
{
    json_auto_t *identity = gr_install_lease_new(&server->options.install);
    const json_t *stored = gr_kube_get(kube, gr_ref_of(identity), err);
    if (stored || err->kind != GR_NOT_FOUND || follower->has_read)
        return stored;
    return gr_kube_apply(kube, identity, NULL, LEASE_FIELD_MANAGER, err);
}

void gr_follow_handovers(struct handover_follower *follower, const struct running_server *server)
{
    if (gr_now_ms() < follower->due_at || !gr_has_anything_to_sweep(server))
        return;

    gr_auto_session session = {.deadline = gr_now_ms() + POLL_TIMEOUT_MS, .cancelled = &server->is_stopping};
    struct gr_kube kube = {.cluster = server->cluster, .session = &session};
    gr_error err;
    const json_t *lease = get_or_create_lease(follower, server, &kube, &err);
    follower->due_at = gr_now_ms() + gr_jitter(server->options.poll_ms);
    if (!lease) {
        gr_log(GR_LOG_DEBUG, "cannot read the Lease", "error", err.text);
        if (err.kind == GR_FORBIDDEN || err.kind == GR_NOT_FOUND)
            follower->due_at += server->options.resync_ms;
        return;
    }

    char mark[sizeof follower->last_left];
    gr_print(mark, sizeof mark, "%s", gr_or(gr_get_annotation(lease, HANDOVER_ANNOTATION), ""));
    if (follower->has_read && !gr_streq(mark, follower->last_left)) {
        gr_log(GR_LOG_INFO, "another replica has stopped, so this one sweeps", "lease", gr_name_of(lease));
        gr_engine_ask_for_sweep(server->engine);
    }
    memcpy(follower->last_left, mark, sizeof mark);
    follower->has_read = true;
}

void gr_hand_over(const struct handover_follower *follower, const struct running_server *server)
{
    char mark[17];
    gr_error ignored; /* then the next periodic sweep makes up for it */
    if (!follower->has_read || !gr_random_text(mark, sizeof mark, "0123456789abcdef", &ignored))
        return;

    gr_auto_session session = {.deadline = gr_now_ms() + GR_SECOND};
    struct gr_kube kube = {.cluster = server->cluster, .session = &session};
    json_auto_t *identity = gr_install_lease_new(&server->options.install);
    json_auto_t *patch = json_pack("{s:{s:{s:s}}}", "metadata", "annotations", HANDOVER_ANNOTATION, mark);
    gr_kube_patch(&kube, identity, NULL, patch, &ignored);
}

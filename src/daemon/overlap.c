/* Decides how long the previous setup is kept. */
#include <grapnel/base/thread.h>
#include <grapnel/engine/webhook.h>

#include "overlap.h"

#define SETTLING_MS GR_SECOND

enum {
    MAX_OVERLAP_IN_POLLS = 15
};

static struct gr_setup *swap_previous_new(struct overlap *overlap, struct gr_setup *setup)
{
    gr_hold(&overlap->lock);
    return atomic_exchange(&overlap->previous, setup);
}

/* Takes setup, which may be NULL. The one that it replaces is freed outside the lock. */
static void put_previous(struct overlap *overlap, struct gr_setup *setup)
{
    gr_setup_release(swap_previous_new(overlap, setup));
}

struct gr_setup *gr_previous_setup_new(struct overlap *overlap)
{
    /* Every validation asks, and there is seldom one. */
    if (!overlap->previous)
        return NULL;

    gr_hold(&overlap->lock);
    struct gr_setup *previous = overlap->previous;
    return previous ? gr_setup_retain(previous) : NULL;
}

void gr_overlap_free(struct overlap *overlap)
{
    put_previous(overlap, NULL);
}

void gr_overlap_begin(struct overlap *overlap, const struct running_server *server, struct gr_setup *old)
{
    if (overlap->previous)
        gr_report_in_force(server); /* this change cuts the overlap of the last one short */

    /* Another replica reads the ConfigMap within a poll and its jitter, and then has to load it. */
    overlap->began_at = gr_now_ms();
    overlap->ends_at = overlap->began_at + server->options.poll_ms * 3 / 2;
    overlap->has_registrations = false;
    put_previous(overlap, gr_setup_retain(old));
}

/* The registrations come last in an apply, which can take many seconds. One that cannot be read is not waited for. */
static bool awaits_registration(const struct gr_setup *previous, const struct running_server *server,
                                enum gr_role role, const char *kind)
{
    gr_auto_setup *setup = gr_engine_setup_new(server->engine);
    uint32_t layout = setup->plans[role].layout;
    if (layout == 0 || layout == previous->plans[role].layout)
        return false;

    gr_error ignored;
    gr_auto_session session = {.call_timeout_ms = SHORT_READ_TIMEOUT_MS, .cancelled = &server->is_stopping};
    struct gr_kube kube = {.cluster = server->cluster, .session = &session};
    struct gr_ref ref = {.api_version = GR_REGISTRATION_API, .kind = kind, .name = server->options.install.name};
    const json_t *registration = gr_kube_get(&kube, ref, &ignored);

    struct gr_name ending = gr_webhook_segment(&(struct gr_webhook){.layout = layout});
    gr_each(webhook, gr_get(registration, "webhooks"))
        if (gr_ends_with(gr_get_text(webhook, "clientConfig", "service", "path"), ending.text))
            return false;
    return registration != NULL;
}

/* If they never come, the ConfigMap was edited by hand, and must come into force all the same. */
static bool awaits_registrations(const struct overlap *overlap, const struct running_server *server)
{
    if (gr_now_ms() >= overlap->began_at + MAX_OVERLAP_IN_POLLS * server->options.poll_ms)
        return false;
    return awaits_registration(overlap->previous, server, GR_MUTATES, GR_MUTATING_REGISTRATION) ||
           awaits_registration(overlap->previous, server, GR_VALIDATES, GR_VALIDATING_REGISTRATION);
}

/* It ends a moment after the registrations are there, since the API server needs that to use them. */
void gr_overlap_advance(struct overlap *overlap, const struct running_server *server)
{
    int64_t now = gr_now_ms();
    if (!overlap->previous || now < overlap->ends_at)
        return;

    if (!overlap->has_registrations) {
        overlap->has_registrations = !awaits_registrations(overlap, server);
        overlap->ends_at = now + SETTLING_MS;
        return;
    }
    put_previous(overlap, NULL);
    gr_report_in_force(server);
}

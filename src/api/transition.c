/* Chooses the setups that answer a review. */
#include <grapnel/base/clock.h>

#include "transition.h"

#define LONGEST_CATCH_UP_MS GR_SECOND

static bool fits(const struct gr_setup *setup, const struct gr_webhook *webhook)
{
    return setup && (!webhook->layout || webhook->layout == setup->plans[webhook->role].layout);
}

static bool is_deferred(const struct exchange *exchange)
{
    return exchange->kube.session->deferral != GR_NOT_DEFERRED;
}

/* False if it was not done, and then the session may be deferred. It leaves most of the review's time to the rules. */
static bool catch_up(const struct exchange *exchange)
{
    const struct gr_config_source *source = &exchange->transition->source;
    struct gr_session *session = exchange->kube.session;
    if (exchange->request->must_not_catch_up || source->is_silent(source->context))
        return false;
    if (!exchange->request->may_block) {
        session->deferral = GR_NEEDS_NEWEST_CONFIG;
        return false;
    }

    int64_t now = gr_now_ms();
    int64_t wait_ms = MIN(LONGEST_CATCH_UP_MS, (session->deadline - now) / 4);
    return wait_ms > 0 && source->catch_up(source->context, now + wait_ms);
}

static bool admit(const struct exchange *exchange, struct gr_admission *admission, gr_error *err)
{
    return gr_admit(admission, exchange->request->body, exchange->request->body_len, &exchange->response->body, err);
}

/* An error may come only from a right that is gone or not there yet. So a denial outweighs an error that a rule
 * ignores, and of two denials, one that has no error is the one to tell the user. */
static bool yields_to_first(const struct gr_admission *second)
{
    const struct gr_admission *first = second->context;
    if (second->allowed)
        return true;
    if (first->allowed)
        return false;
    return second->has_error || !first->has_error;
}

/* The newest setup, or if that is setup, the one before it. NULL if no change is under way. */
static struct gr_setup *other_setup_new(const struct exchange *exchange, const struct gr_setup *setup)
{
    const struct gr_config_source *source = &exchange->transition->source;
    gr_auto_setup *newest = gr_engine_setup_new(exchange->engine);
    if (newest != setup)
        return gr_steal(newest);
    return source->previous_new(source->context);
}

/* The first verdict stands unless the other setup has a better one, so no failure here can turn a denial into an
 * admission. The other runs the hooks of all its webhooks, since it may deny the write in another one than this. */
static bool is_answered_by_other(const struct gr_admission *first)
{
    const struct exchange *exchange = first->context;

    /* Only a review that may use the network can find that a right is gone. */
    if (first->allowed && !exchange->request->may_block)
        return false;

    catch_up(exchange);
    gr_auto_setup *other = other_setup_new(exchange, first->setup);
    if (!other || is_deferred(exchange))
        return is_deferred(exchange);

    gr_error ignored;
    struct gr_admission second = *first;
    second.setup = other;
    second.webhook.runs_all_hooks = true;
    second.drops_verdict = yields_to_first;
    second.context = (void *)first;
    return admit(exchange, &second, &ignored) && !second.is_dropped;
}

/* NULL if neither the newest setup nor the one before has the webhook's layout. */
static struct gr_setup *fitting_setup_new(const struct exchange *exchange, const struct gr_webhook *webhook)
{
    const struct gr_config_source *source = &exchange->transition->source;
    gr_auto_setup *newest = gr_engine_setup_new(exchange->engine);
    if (fits(newest, webhook))
        return gr_steal(newest);

    gr_auto_setup *previous = source->previous_new(source->context);
    return fits(previous, webhook) ? gr_steal(previous) : NULL;
}

/* For a registration that does not fit the exchange's setup, and may be newer than the configuration. */
static struct gr_setup *best_setup_new(const struct exchange *exchange, const struct gr_webhook *webhook)
{
    _Atomic uint32_t *unknown_layout = &exchange->transition->unknown_layouts[webhook->role];
    struct gr_setup *setup = fitting_setup_new(exchange, webhook);
    if (!setup && *unknown_layout != webhook->layout && catch_up(exchange)) {
        setup = fitting_setup_new(exchange, webhook);
        if (!setup)
            *unknown_layout = webhook->layout;
    }
    return setup ? setup : gr_engine_setup_new(exchange->engine);
}

/* If both setups have the same layout, the paths do not make all of a write's webhooks go by the same one. A check that
 * moves between webhooks could then be missed, as this replica has it in one and a slower replica in the other. */
static bool may_miss_a_moved_check(const struct exchange *exchange, const struct gr_admission *admission)
{
    const struct gr_config_source *source = &exchange->transition->source;
    if (!source->previous_new || admission->webhook.role != GR_VALIDATES)
        return false;

    gr_auto_setup *previous = source->previous_new(source->context);
    return previous != admission->setup && fits(previous, &admission->webhook);
}

bool gr_admit_served(struct exchange *exchange, struct gr_admission admission, gr_error *err)
{
    gr_auto_setup *best = NULL;
    if (exchange->transition->source.catch_up) {
        admission.drops_verdict = is_answered_by_other;
        admission.context = exchange;
        if (!fits(exchange->setup, &admission.webhook))
            best = best_setup_new(exchange, &admission.webhook);
    }
    if (is_deferred(exchange))
        return gr_fail(err, GR_UNAVAILABLE, "this needs the newest configuration");

    admission.setup = best ? best : exchange->setup;
    if (!fits(admission.setup, &admission.webhook) || may_miss_a_moved_check(exchange, &admission))
        admission.webhook.runs_all_hooks = true;
    return admit(exchange, &admission, err);
}

/* Runs every reconciler for one object, in the order of their plan, and merges what they ask for into one outcome. */
#include <grapnel/base/clock.h>
#include <grapnel/base/metrics.h>

#include "internal.h"

static struct gr_metric durations = {
    .name = "grapnel_pass_duration_seconds",
    .help = "How long passes took, by handler.",
    .type = GR_HISTOGRAM,
    .labels = GR_STRINGS("handler"),
};

void gr_outcome_free(struct gr_outcome *outcome)
{
    json_decref(outcome->actions);
    gr_buf_free(&outcome->message);
}

static bool is_exempt(const struct gr_engine *engine, struct gr_key key)
{
    bool is_namespace = !*key.group && gr_streq(key.resource, "namespaces");
    const char *namespace = is_namespace ? key.name : key.namespace;
    return gr_index_of(namespace, gr_system_namespaces) >= 0 || gr_streq(namespace, engine->options.own_namespace);
}

/* *object is what the previous reconciler left. It is read only if there is none, or it is in another version. */
static bool read_and_run_hook(const struct gr_subscription *subscription, struct gr_pass *pass, const json_t **object,
                              gr_error *err)
{
    struct gr_ref ref = gr_ref_for_key(pass->kube, subscription, pass->key);
    if (!gr_streq(gr_api_version_of(*object), ref.api_version)) {
        if (!gr_kube_find(pass->kube, ref, object, err))
            return false;
    }

    pass->object = *object;
    if (!pass->object && !subscription->hook->runs_when_gone)
        return true;

    bool succeeded = subscription->hook->run(pass, err);
    *object = pass->object;
    if (gr_memory_failed())
        return gr_fail_memory(err);
    return succeeded;
}

static void report_fight(const struct gr_pass *pass, const char *fought_over)
{
    const struct gr_unit *unit = pass->unit;
    gr_series_count(unit->fights, 0);

    if (!pass->object || !gr_permissions_allow(&unit->needs.permissions, "", "events", "create"))
        return;

    const char *message =
        gr_kube_format(pass->kube, "%s: something keeps changing %s back, so writes to it are slowed down",
                       gr_unit_title(unit).text, fought_over);
    gr_kube_event(pass->kube, pass->object, GR_WARNING, "Fight", message);
}

/* Of several reconcilers, the one that wants to run soonest decides. */
static void add_to_outcome(struct gr_outcome *outcome, const struct gr_pass *pass, bool succeeded)
{
    struct gr_next *next = &outcome->next;
    bool needs_retry = !succeeded && !pass->final;
    if (needs_retry)
        outcome->final = false;

    bool names_delay = pass->requeue_after_ms != 0;
    bool is_soonest = next->after_ms == 0 || pass->requeue_after_ms < next->after_ms;
    if (names_delay && is_soonest) {
        next->after_ms = pass->requeue_after_ms;
        next->firm = needs_retry;
    }
    if (pass->back_off || (needs_retry && !names_delay))
        next->back_off = true;

    if (*pass->message) {
        gr_buf_separate(&outcome->message, "; ");
        gr_buf_add_text(&outcome->message, pass->message);
    }
}

/* A failure goes into the outcome, and does not keep the next reconciler from running. */
static void run_reconciler(const struct gr_subscription *subscription, struct gr_pass *pass, const json_t **object,
                           struct gr_outcome *outcome)
{
    struct gr_session *session = pass->kube->session;
    struct gr_name title = gr_unit_title(pass->unit);
    session->actor = gr_kube_format(pass->kube, "%s", title.text);
    int64_t started_ns = gr_now_ns();

    gr_error err;
    bool succeeded = read_and_run_hook(subscription, pass, object, &err);
    if (!succeeded) {
        gr_error_wrap(&err, "%s", title.text);
        gr_error_join(&outcome->error, &err);
    }
    if (session->fought_over)
        report_fight(pass, gr_steal(session->fought_over));
    add_to_outcome(outcome, pass, succeeded);

    gr_series_count(subscription->results, succeeded ? GR_RESULT_OK : GR_RESULT_ERROR);
    struct gr_series *duration = gr_get_series(&durations, GR_STRINGS(pass->unit->handler->name));
    gr_series_observe(duration, gr_now_ns() - started_ns);
}

/* The next pass must not start before a server that throttled this one allows. retry_after_ms is 0 if none did. */
static void respect_retry_after(struct gr_next *next, int64_t retry_after_ms)
{
    /* With a backoff, after_ms is the least wait, so another reconciler's longer delay must not stay in it. */
    if (next->back_off)
        next->after_ms = retry_after_ms;

    if (next->after_ms != 0 && next->after_ms < retry_after_ms)
        next->after_ms = retry_after_ms;
}

static void mark_timed_out(struct gr_outcome *outcome)
{
    gr_error_wrap(&outcome->error, "out of time (--pass-timeout, or a call's own)");
    outcome->error.kind = GR_TIMEOUT;
    outcome->final = false;
}

void gr_run_pass(struct gr_engine *engine, struct gr_key key, bool dry_run, int64_t deadline,
                 struct gr_outcome *outcome)
{
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    gr_auto_session session = {
        .deadline = deadline,
        .stop_at = deadline,
        .dry_run = dry_run,
        .cancelled = &engine->stopping,
        .fights = engine->fights,
    };
    struct gr_kube kube = gr_engine_open(engine, &session);
    session.lookup_life_ms = 0; /* a pass acts on what it reads, so it uses no cache */

    const struct gr_plan *plan = gr_get_plan(setup, GR_RECONCILES, key.group, key.resource);
    bool may_wake_others = !dry_run && !engine->options.report;
    const json_t *object = NULL;
    outcome->final = true;
    for (size_t i = 0; i < plan->subscription_count; i++) {
        const struct gr_subscription *subscription = plan->subscriptions[i];
        struct gr_pass pass = {
            .kube = &kube,
            .unit = subscription->unit,
            .key = key,
            .exempt = is_exempt(engine, key),
            .queue = may_wake_others ? engine->queue : NULL,
        };
        run_reconciler(subscription, &pass, &object, outcome);
    }

    bool failed = outcome->error.kind != GR_OK;
    if (failed && gr_now_ms() >= deadline)
        mark_timed_out(outcome);
    respect_retry_after(&outcome->next, session.retry_after_ms);

    outcome->absent = !object && !failed;
    outcome->actions = gr_steal(session.actions);
    if (!outcome->actions)
        outcome->actions = json_array();
}

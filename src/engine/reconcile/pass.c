/* Runs the reconcilers for one object, and what they may call to steer a pass. */
#include <grapnel/base/clock.h>
#include <grapnel/base/metrics.h>

#include "internal.h"

static struct gr_metric durations = {
    .name = "grapnel_pass_duration_seconds",
    .help = "How long passes took, by handler.",
    .type = GR_HISTOGRAM,
    .labels = GR_STRINGS("handler"),
};

static struct gr_metric fights = {
    .name = "grapnel_fights_total",
    .help = "Passes that held a write back because something else keeps undoing it.",
    .labels = GR_STRINGS("handler", "rule"),
};

bool gr_pass_wait(struct gr_pass *pass, int64_t requeue_after_ms, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    gr_vprint(pass->message, sizeof pass->message, fmt, args);
    va_end(args);
    pass->requeue_after_ms = requeue_after_ms;
    return true;
}

bool gr_pass_retry_in(struct gr_pass *pass, int64_t ms)
{
    pass->requeue_after_ms = ms;
    return false;
}

bool gr_pass_give_up(struct gr_pass *pass)
{
    pass->final = true;
    return false;
}

int64_t gr_pass_landing_time(const struct gr_pass *pass)
{
    /* By default above --pass-timeout's default and the API server's own 60 s together. */
    return gr_unix_now() + gr_get_duration_ms(pass->unit->spec, GR_CREATE_WINDOW, 2 * GR_MINUTE) / GR_SECOND + 1;
}

void gr_pass_wake(struct gr_pass *pass, struct gr_ref ref)
{
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    if (pass->queue && !gr_is_empty(ref.name))
        gr_queue_add(pass->queue, (struct gr_key){type.group, ref.kind, gr_or(ref.namespace, ""), ref.name}, GR_URGENT);
}

struct waking {
    struct gr_pass *pass;
    struct gr_ref of;
};

static bool wake_item(const json_t *item, void *context, GR_UNUSED gr_error *err)
{
    const struct waking *w = context;
    gr_pass_wake(w->pass, (struct gr_ref){w->of.api_version, w->of.kind, gr_namespace_of(item), gr_name_of(item)});
    return true;
}

bool gr_pass_wake_labelled(struct gr_pass *pass, struct gr_ref of, const char *label, const char *value, gr_error *err)
{
    if (!pass->queue || !gr_is_label_value(value))
        return true;
    json_auto_t *selector = json_pack("{s:{s:s}}", "matchLabels", label, value);
    struct gr_list list = {of, selector, true, wake_item, &(struct waking){pass, of}};
    return gr_kube_visit(pass->kube, &list, err) || err->kind == GR_NO_KIND;
}

void gr_outcome_free(struct gr_outcome *outcome)
{
    json_decref(outcome->actions);
    gr_buf_free(&outcome->message);
}

struct gr_ref gr_ref_for(struct gr_kube *kube, const struct gr_subscription *subscription, struct gr_key key)
{
    struct gr_name api_version = gr_subscription_api_version(subscription, key.group, key.resource);
    return (struct gr_ref){gr_kube_format(kube, "%s", api_version.text), key.resource, key.namespace, key.name};
}

/* Of several reconcilers, the one that wants to run soonest decides. */
static void take_note(struct gr_outcome *outcome, const struct gr_pass *pass, bool ok)
{
    struct gr_next *next = &outcome->next;
    bool retried = !ok && !pass->final;
    if (pass->requeue_after_ms && (!next->after_ms || pass->requeue_after_ms < next->after_ms)) {
        next->after_ms = pass->requeue_after_ms;
        next->firm = retried;
    }
    next->back_off |= pass->back_off || (retried && !pass->requeue_after_ms);
    outcome->final &= !retried;
    if (*pass->message) {
        gr_buf_separate(&outcome->message, "; ");
        gr_buf_add_text(&outcome->message, pass->message);
    }
}

/* *object is what the subscription before left, and is read again if that will not do. */
static bool run_subscription(const struct gr_subscription *subscription, struct gr_pass *pass, const json_t **object, gr_error *err)
{
    struct gr_ref ref = gr_ref_for(pass->kube, subscription, pass->key);
    if (!gr_streq(gr_api_version_of(*object), ref.api_version) && !gr_kube_find(pass->kube, ref, object, err))
        return false;
    pass->object = *object;
    if (!pass->object && !subscription->hook->runs_when_gone)
        return true;
    bool ok = subscription->hook->run(pass, err);
    *object = pass->object;
    return gr_memory_failed() ? gr_fail_memory(err) : ok;
}

static void report_fight(const struct gr_pass *pass, const char *fought_over)
{
    const struct gr_unit *unit = pass->unit;
    const char *rule = unit->handler->runs_policies ? unit->name : "";
    gr_series_count(gr_get_series(&fights, GR_STRINGS(unit->handler->name, rule)), 0);

    if (!pass->object || !gr_permissions_allow(&unit->needs.permissions, "", "events", "create"))
        return;
    gr_kube_event(pass->kube, pass->object, GR_WARNING, "Fight",
                  gr_kube_format(pass->kube, "%s: something keeps changing %s back, so writes to it are slowed down",
                                 gr_unit_title(unit).text, fought_over));
}

void gr_run_pass(struct gr_engine *engine, struct gr_key key, bool dry_run, int64_t deadline,
                 struct gr_outcome *outcome)
{
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    gr_auto_session session = {.dry_run = dry_run, .deadline = deadline, .cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);
    session.stop_at = deadline;
    session.fights = engine->fights;
    session.lookup_life_ms = 0; /* a pass acts on what it reads */
    const struct gr_plan *plan = gr_get_plan(setup, GR_RECONCILES, key.group, key.resource);
    const json_t *object = NULL;
    outcome->final = true;
    for (size_t i = 0; i < plan->subscription_count; i++) {
        const struct gr_subscription *subscription = plan->subscriptions[i];
        struct gr_pass pass = {.kube = &kube, .unit = subscription->unit, .key = key};
        pass.queue = dry_run || engine->options.report ? NULL : engine->queue;
        const char *home = !*key.group && gr_streq(key.resource, "namespaces") ? key.name : key.namespace;
        pass.exempt = gr_index_of(home, gr_system_namespaces) >= 0 || gr_streq(home, engine->options.own_namespace);
        session.actor = gr_kube_format(&kube, "%s", gr_unit_title(subscription->unit).text);
        int64_t started = gr_now_ns();
        gr_error err;
        bool ok = run_subscription(subscription, &pass, &object, &err);
        if (!ok && !gr_wrap(&err, "%s", gr_unit_title(subscription->unit).text))
            gr_error_join(&outcome->error, &err);
        if (session.fought_over)
            report_fight(&pass, gr_steal(session.fought_over));
        take_note(outcome, &pass, ok);
        gr_series_count(subscription->results, ok ? GR_RESULT_OK : GR_RESULT_ERROR);
        gr_series_observe(gr_get_series(&durations, GR_STRINGS(subscription->unit->handler->name)), gr_now_ns() - started);
    }
    if (outcome->next.back_off || (outcome->next.after_ms && outcome->next.after_ms < session.retry_after_ms))
        outcome->next.after_ms = session.retry_after_ms;
    if (outcome->error.kind && gr_now_ms() >= deadline) {
        gr_wrap(&outcome->error, "out of time (--pass-timeout, or a call's own)");
        outcome->error.kind = GR_TIMEOUT;
        outcome->final = false;
    }
    outcome->absent = !object && !outcome->error.kind;
    outcome->actions = session.actions ? gr_steal(session.actions) : json_array();
}

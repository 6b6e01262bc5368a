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
    json_decref(outcome->explanations);
    gr_buf_free(&outcome->message);
}

/* The object of a pass, as the reconcilers hand it on. */
struct subject {
    const json_t *object;
    bool is_absent; /* it was looked for; otherwise a NULL object has yet to be read */
};

/* The object is read only if no earlier reconciler has left it in the version that this one wants. */
static bool read_subject(const struct gr_subscription *subscription, struct gr_pass *pass, struct subject *subject,
                         gr_error *err)
{
    struct gr_ref ref = gr_ref_for_key(pass->kube, subscription, pass->key);
    struct gr_resource resource;
    if (!gr_kube_discover(pass->kube, ref, &resource, err))
        return false;
    if (subject->is_absent || gr_streq(gr_api_version_of(subject->object), resource.api_version))
        return true;

    if (!gr_kube_find(pass->kube, ref, &subject->object, err))
        return false;
    subject->is_absent = !subject->object;
    return true;
}

static bool read_and_run_hook(const struct gr_subscription *subscription, struct gr_pass *pass,
                              struct subject *subject, gr_error *err)
{
    if (!read_subject(subscription, pass, subject, err))
        return false;

    pass->object = subject->object;
    if (!pass->object && !subscription->hook->runs_when_gone)
        return true;

    bool succeeded = subscription->hook->run(pass, err);
    subject->object = pass->object;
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
static void run_reconciler(const struct gr_subscription *subscription, struct gr_pass *pass, struct subject *subject,
                           struct gr_outcome *outcome)
{
    struct gr_session *session = pass->kube->session;
    struct gr_name title = gr_unit_title(pass->unit);
    session->actor = gr_kube_format(pass->kube, "%s", title.text);
    int64_t started_ns = gr_now_ns();

    gr_error err;
    bool succeeded = read_and_run_hook(subscription, pass, subject, &err);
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
    /* With a backoff, after_ms is the least wait. A delay that a reconciler asked for is then the longest. */
    if (next->back_off) {
        next->timer_ms = next->after_ms;
        next->after_ms = retry_after_ms;
    }

    if (next->after_ms != 0 && next->after_ms < retry_after_ms)
        next->after_ms = retry_after_ms;
}

static void mark_timed_out(struct gr_outcome *outcome, const struct gr_session *session)
{
    gr_error_wrap(&outcome->error, "out of time (--pass-timeout, or a call's own)");
    outcome->error.kind = GR_TIMEOUT;
    outcome->final = false;

    /* It only had more to do than fits in one pass. It goes on as soon as others have had their turn. */
    if (json_array_size(session->actions) > 0)
        outcome->next = (struct gr_next){.after_ms = 1};
}

/* All that the passes of the reconcilers have in common. */
static struct gr_pass begin_pass(struct gr_engine *engine, const struct pass_request *request)
{
    const struct gr_engine_options *options = &engine->options;
    struct gr_pass pass = {
        .key = request->key,
        .own_namespace = options->own_namespace,
        .now_ms = options->now_ms ? options->now_ms : gr_unix_now_ms(),
        .children = engine->children,
        .trusts_index = request->is_queued,
    };
    if (request->is_queued)
        pass.follows_sweep = gr_child_index_take_sweep_mark(engine->children, request->key);
    if (request->dry_run)
        return pass;

    gr_child_index_begin_pass(engine->children, request->key);
    if (!options->report)
        pass.queue = engine->queue;
    if (options->watches) {
        gr_readers_forget(engine->readers, request->key);
        pass.readers = engine->readers;
    }
    return pass;
}

void gr_run_pass(struct gr_engine *engine, struct pass_request request, struct gr_outcome *outcome)
{
    if (engine->options.explains)
        outcome->explanations = json_array();

    gr_auto_setup *setup = gr_engine_setup_new(engine);
    gr_auto_session session = {
        .deadline = request.deadline,
        .stop_at = request.deadline,
        .dry_run = request.dry_run,
        .cancelled = &engine->stopping,
        .fights = engine->fights,
        .explanations = outcome->explanations,
    };
    struct gr_kube kube = gr_engine_open(engine, &session);
    session.lookup_life_ms = 0; /* a pass acts on what it reads, so it uses no cache */

    struct gr_pass shared = begin_pass(engine, &request);
    shared.setup = setup;
    shared.kube = &kube;

    const struct gr_plan *plan = gr_get_plan(setup, GR_RECONCILES, request.key.group, request.key.resource);
    struct subject subject = {.object = request.object};
    outcome->final = true;
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count) {
        struct gr_pass pass = shared;
        pass.unit = (*subscription)->unit;
        run_reconciler(*subscription, &pass, &subject, outcome);
    }

    bool failed = outcome->error.kind != GR_OK;
    if (failed && gr_now_ms() >= request.deadline)
        mark_timed_out(outcome, &session);
    respect_retry_after(&outcome->next, session.retry_after_ms);

    outcome->absent = !subject.object && !failed;
    gr_child_index_end_pass(engine->children, request.key, outcome->absent);
    outcome->actions = gr_steal(session.actions);
    if (!outcome->actions)
        outcome->actions = json_array();
}

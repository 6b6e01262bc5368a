/* From an admitted write to a pass: admitted is not stored, so wait until it is. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/json/text.h>

#include "internal.h"

enum {
    MAX_NAME = 253,
    MAX_METADATA = 4096
};

/* Enough to find an object's dependents after it has vanished, as text, which is smaller. */
static json_t *keepsake_new(const json_t *object)
{
    json_auto_t *kept = json_object();
    gr_each_text(key, "uid", "labels", "ownerReferences")
        gr_put(kept, gr_share_new(gr_get(object, "metadata", *key)), "metadata", *key);
    gr_each_field(note, gr_get(object, "metadata", "annotations"))
        if (gr_starts_with(note.key, "grapnel/"))
            gr_put(kept, gr_share_new(note.value), "metadata", "annotations", note.key);
    gr_auto_buf text = {0};
    gr_json_write(&text, kept);
    return text.len <= MAX_METADATA ? gr_string_new(text.data) : NULL;
}

static const struct gr_subscription *get_first_subscription(const struct gr_setup *setup, struct gr_key key)
{
    for (enum gr_role role = GR_OBSERVES; role <= GR_RECONCILES; role++) {
        const struct gr_plan *plan = gr_get_plan(setup, role, key.group, key.resource);
        if (plan->subscription_count)
            return plan->subscriptions[0];
    }
    return NULL;
}

static bool is_of_interest(const struct gr_setup *setup, struct gr_key key, const json_t *object,
                           const json_t *old_object)
{
    for (enum gr_role role = GR_OBSERVES; role <= GR_RECONCILES; role++) {
        const struct gr_plan *plan = gr_get_plan(setup, role, key.group, key.resource);
        for (size_t i = 0; i < plan->subscription_count; i++) {
            const json_t *selector = plan->subscriptions[i]->match->object_selector;
            if (gr_selector_matches(selector, gr_get(object, "metadata", "labels")) ||
                gr_selector_matches(selector, gr_get(old_object, "metadata", "labels")))
                return true;
        }
    }
    return false;
}

void gr_engine_observe(struct gr_engine *engine, const struct gr_target *target, const json_t *object,
                       const json_t *old_object)
{
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    struct gr_key key = {
        target->group, target->resource, gr_target_is_namespace(target) ? "" : target->namespace, target->name};
    if (!*key.name || strlen(key.name) > MAX_NAME || strlen(key.namespace) > MAX_NAME ||
        !is_of_interest(setup, key, object, old_object) || gr_json_equal(object, old_object))
        return;
    json_auto_t *metadata = old_object ? keepsake_new(old_object) : NULL;
    struct gr_expectation expected = {
        .before = gr_state_of(old_object),
        .status_only = gr_streq(target->subresource, "status"),
        .metadata = metadata,
    };
    if (!old_object)
        gr_print(expected.new_uid, sizeof expected.new_uid, "%s", gr_uid_of(object));
    gr_queue_expect(engine->queue, key, &expected);
}

static const json_t *get_remains(struct gr_kube *kube, const struct gr_work *work)
{
    const json_t *text = work->expected.metadata;
    gr_error ignored;
    json_t *remains = text ? gr_json_read_new(json_string_value(text), json_string_length(text), NULL, &ignored)
                           : json_object();
    gr_set_text(remains, work->key.name, "metadata", "name");
    gr_set_text(remains, work->key.namespace, "metadata", "namespace");
    return gr_put_in_session(kube, remains);
}

static bool wake_dependents(struct gr_engine *engine, const struct gr_setup *setup, struct gr_kube *kube,
                            const struct gr_work *work, const json_t *object, gr_error *err)
{
    const struct gr_plan *plan = gr_get_plan(setup, GR_OBSERVES, work->key.group, work->key.resource);
    bool ok = true;
    for (size_t i = 0; i < plan->subscription_count; i++) {
        const struct gr_subscription *subscription = plan->subscriptions[i];
        struct gr_pass pass = {
            .kube = kube,
            .unit = subscription->unit,
            .key = work->key,
            .object = object ? object : get_remains(kube, work),
            .gone = !object,
            .queue = engine->queue,
        };
        gr_error failure;
        bool woke = subscription->hook->run(&pass, &failure);
        gr_series_count(subscription->results, woke ? GR_RESULT_OK : GR_RESULT_ERROR);
        if (!woke)
            ok = gr_fail(err, failure.kind, "%s", failure.text);
    }
    return ok;
}

static bool same_state(const struct gr_state *a, const struct gr_state *b)
{
    return gr_streq(a->uid, b->uid) && gr_streq(a->version, b->version);
}

static bool check(struct gr_engine *engine, struct gr_session *session, struct gr_work *work, bool *stored,
                  gr_error *err)
{
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    struct gr_kube kube = gr_engine_open(engine, session);
    const struct gr_subscription *subscription = get_first_subscription(setup, work->key);
    const json_t *object;
    *stored = !subscription;
    if (!subscription || !gr_kube_find(&kube, gr_ref_for(&kube, subscription, work->key), &object, err))
        return !subscription;

    struct gr_state now = gr_state_of(object);
    const struct gr_expectation *expected = &work->expected;
    bool met = *expected->new_uid ? gr_streq(now.uid, expected->new_uid) : !same_state(&now, &expected->before);
    if (!met && same_state(&now, &work->seen))
        return true;
    if (gr_get_plan(setup, GR_RECONCILES, work->key.group, work->key.resource)->subscription_count)
        gr_queue_add(engine->queue, work->key, expected->status_only ? GR_ROUTINE : GR_URGENT);
    if (!wake_dependents(engine, setup, &kube, work, object, err))
        return false;
    work->seen = now;
    *stored = met;
    return true;
}

struct gr_next gr_run_check(struct gr_engine *engine, struct gr_work *work)
{
    /* There is a check for every write, so those of one throttled resource would hold every worker. */
    gr_auto_session session = {.cancelled = &engine->stopping, .must_not_pause = true};
    bool stored;
    gr_error err;
    bool ok = check(engine, &session, work, &stored, &err);
    if (stored)
        return (struct gr_next){0};
    /* However long the throttling lasts: to give up without a look would leave the write to the next sweep. */
    if (session.retry_after_ms)
        return (struct gr_next){.after_ms = session.retry_after_ms, .firm = true};
    if (gr_now_ms() < work->give_up_at && (ok || err.kind != GR_INVALID))
        return (struct gr_next){.back_off = true};
    gr_log(ok ? GR_LOG_DEBUG : GR_LOG_WARN, "stopped waiting for an admitted write",
           "object", gr_describe_key(work->key).text, "error", ok ? NULL : err.text);
    return (struct gr_next){0};
}

/* From an admitted write to a pass. A write that was admitted may yet be refused, or take a while to be stored.
 * So it is queued as a check, which reads the object until it has changed. Only then are passes queued, for the
 * object and for those that depend on it. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/json/text.h>

#include "internal.h"

/* With the limit on names, this bounds the memory that a check holds while it is in the queue. */
enum {
    MAX_METADATA_BYTES = 4096
};

/* Enough metadata to find an object's dependents after it has vanished. It is kept as text, which is smaller.
 * NULL if it is too large even so. */
static json_t *metadata_text_new(const json_t *object)
{
    json_auto_t *kept = json_object();
    gr_each_text(key, "uid", "labels", "ownerReferences")
        gr_put(kept, gr_share_new(gr_get(object, "metadata", *key)), "metadata", *key);
    gr_each_field(annotation, gr_get(object, "metadata", "annotations"))
        if (gr_starts_with(annotation.key, "grapnel/"))
            gr_put(kept, gr_share_new(annotation.value), "metadata", "annotations", annotation.key);

    gr_auto_buf text = {0};
    gr_json_write(&text, kept);
    if (text.len > MAX_METADATA_BYTES)
        return NULL;
    return gr_string_new(text.data);
}

static bool has_valid_names(struct gr_key key)
{
    return *key.name && strlen(key.name) <= GR_MAX_NAME_LEN && strlen(key.namespace) <= GR_MAX_NAME_LEN;
}

static bool is_other_subresource(const struct gr_target *target)
{
    return !gr_is_one_of(target->subresource, "", "status");
}

static bool hears_of(struct gr_engine *engine, const struct gr_hook *hook, const struct gr_target *target)
{
    if (hook->feed == GR_SUBRESOURCES)
        return is_other_subresource(target);
    if (hook->feed == GR_CHILDREN)
        return !gr_child_index_is_complete(engine->children, (struct gr_key){target->group, target->resource, "", ""});
    return true;
}

/* Whether any observer or reconciler wants to hear of the write, and selects the object by its labels. */
static bool is_selected(struct gr_engine *engine, const struct gr_setup *setup, const struct gr_target *target,
                        const json_t *object)
{
    const json_t *labels = gr_get(object, "metadata", "labels");
    for (enum gr_role role = GR_OBSERVES; role <= GR_RECONCILES; role++) {
        const struct gr_plan *plan = gr_get_plan(setup, role, target->group, target->resource);
        gr_each_of(subscription, plan->subscriptions, plan->subscription_count)
            if (hears_of(engine, (*subscription)->hook, target) &&
                gr_selector_matches((*subscription)->match->object_selector, labels))
                return true;
    }
    return false;
}

void gr_engine_observe(struct gr_engine *engine, const struct gr_target *target, const json_t *object,
                       const json_t *old_object)
{
    /* A request about a Namespace may name it as its own namespace too. */
    struct gr_key key = {
        .group = target->group,
        .resource = target->resource,
        .namespace = gr_target_is_namespace(target) ? "" : target->namespace,
        .name = target->name,
    };
    if (!has_valid_names(key))
        return;

    gr_auto_setup *setup = gr_engine_setup_new(engine);
    if (!is_selected(engine, setup, target, object) && !is_selected(engine, setup, target, old_object))
        return;

    /* The API server stores nothing for an update that changes nothing, so there is nothing to wait for. */
    if (gr_json_equal(object, old_object))
        return;

    struct gr_expectation expected = {
        .before = gr_object_state_of(old_object),
        .status_only = gr_streq(target->subresource, "status"),
        .is_binding = gr_streq(target->subresource, "binding"),
        .is_eviction = gr_streq(target->subresource, "eviction"),
    };
    if (old_object)
        expected.metadata_text = metadata_text_new(old_object);
    else
        gr_print(expected.new_uid, sizeof expected.new_uid, "%s", gr_uid_of(object));

    gr_queue_expect(engine->queue, key, &expected);
    json_decref(expected.metadata_text);
}

/* Stands in for an object that has vanished. It is lent by the session. */
static const json_t *get_last_known_object(struct gr_kube *kube, const struct gr_work *work)
{
    const json_t *text = work->expected.metadata_text;
    gr_error ignored;
    json_t *object;
    if (text)
        object = gr_json_read_new(json_string_value(text), json_string_length(text), NULL, &ignored);
    else
        object = json_object();

    gr_set_text(object, work->key.name, "metadata", "name");
    gr_set_text(object, work->key.namespace, "metadata", "namespace");
    return gr_put_in_session(kube, object);
}

/* Runs every observer, even after one has failed. object is NULL if it has vanished. */
static bool wake_dependents(struct gr_engine *engine, const struct gr_setup *setup, struct gr_kube *kube,
                            const struct gr_work *work, const json_t *object, gr_error *err)
{
    const struct gr_plan *plan = gr_get_plan(setup, GR_OBSERVES, work->key.group, work->key.resource);
    if (plan->subscription_count == 0)
        return true;

    bool is_gone = !object;
    if (is_gone)
        object = get_last_known_object(kube, work);

    bool all_succeeded = true;
    for (size_t i = 0; i < plan->subscription_count; i++) {
        const struct gr_subscription *subscription = plan->subscriptions[i];
        if (!subscription->hook->run)
            continue;

        struct gr_pass pass = {
            .setup = setup,
            .children = engine->children,
            .kube = kube,
            .unit = subscription->unit,
            .key = work->key,
            .object = object,
            .gone = is_gone,
            .queue = engine->queue,
        };
        gr_error failure;
        if (subscription->hook->run(&pass, &failure)) {
            gr_series_count(subscription->results, GR_RESULT_OK);
        } else {
            gr_series_count(subscription->results, GR_RESULT_ERROR);
            *err = failure;
            all_succeeded = false;
        }
    }
    return all_succeeded;
}

static void wake_object(struct gr_engine *engine, const struct gr_setup *setup, const struct gr_work *work,
                        const json_t *object, struct handover *handover)
{
    const struct gr_plan *plan = gr_get_plan(setup, GR_RECONCILES, work->key.group, work->key.resource);
    if (plan->subscription_count == 0)
        return;
    if (handover) {
        *handover = (struct handover){.is_due = true, .object = gr_share_new(object)};
        return;
    }

    enum gr_urgency urgency = work->expected.status_only ? GR_ROUTINE : GR_URGENT;
    gr_queue_add(engine->queue, work->key, urgency);
}

/* The one in whose version the object is read. */
static const struct gr_subscription *get_first_subscription(const struct gr_setup *setup, struct gr_key key)
{
    for (enum gr_role role = GR_OBSERVES; role <= GR_RECONCILES; role++) {
        const struct gr_plan *plan = gr_get_plan(setup, role, key.group, key.resource);
        gr_each_of(subscription, plan->subscriptions, plan->subscription_count)
            if ((*subscription)->hook->run)
                return *subscription;
    }
    return NULL;
}

static bool is_same_state(const struct gr_object_state *left, const struct gr_object_state *right)
{
    return gr_streq(left->uid, right->uid) && gr_streq(left->version, right->version);
}

static bool is_write_stored(const struct gr_expectation *expected, const json_t *object)
{
    if (expected->is_binding)
        return !object || gr_get(object, "spec", "nodeName");
    if (expected->is_eviction)
        return !object || gr_is_deleting(object);

    struct gr_object_state current = gr_object_state_of(object);
    bool is_create = *expected->new_uid != '\0';
    if (is_create)
        return gr_streq(current.uid, expected->new_uid);
    return !is_same_state(&current, &expected->before);
}

/* Reads the object once, and acts on any change. Sets *is_finished if there is nothing more to wait for. */
static bool check_once(struct gr_engine *engine, struct gr_session *session, struct gr_work *work,
                       struct handover *handover, bool *is_finished, gr_error *err)
{
    /* A reload may have removed the hooks for which the check was queued. */
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    const struct gr_subscription *subscription = get_first_subscription(setup, work->key);
    if (!subscription) {
        *is_finished = true;
        return true;
    }

    struct gr_kube kube = gr_engine_open(engine, session);
    const json_t *object;
    if (!gr_kube_find(&kube, gr_ref_for_key(&kube, subscription, work->key), &object, err))
        return false;

    /* Only the newest write is awaited, but a change that an earlier one made is acted on meanwhile. */
    struct gr_object_state current = gr_object_state_of(object);
    bool is_stored = is_write_stored(&work->expected, object);
    if (!is_stored && is_same_state(&current, &work->seen))
        return true;

    wake_object(engine, setup, work, object, handover);
    if (!wake_dependents(engine, setup, &kube, work, object, err))
        return false;

    work->seen = current;
    *is_finished = is_stored;
    return true;
}

struct gr_next gr_run_check(struct gr_engine *engine, struct gr_work *work, struct handover *handover)
{
    /* There is a check for every write. If checks waited out a Retry-After in place, those of one throttled
     * resource would hold every worker. */
    gr_auto_session session = {.cancelled = &engine->stopping, .must_not_pause = true};
    bool is_finished = false;
    gr_error err;
    bool succeeded = check_once(engine, &session, work, handover, &is_finished, &err);
    if (is_finished)
        return (struct gr_next){0};

    /* A throttled check is repeated even past give_up_at. To give up without having read the object would leave
     * the write to the next sweep. */
    if (session.retry_after_ms)
        return (struct gr_next){.after_ms = session.retry_after_ms, .firm = true};

    bool is_hopeless = !succeeded && err.kind == GR_INVALID;
    if (!is_hopeless && gr_now_ms() < work->give_up_at)
        return (struct gr_next){.back_off = true};

    struct gr_name object = gr_describe_key(work->key);
    if (succeeded)
        gr_log(GR_LOG_DEBUG, "stopped waiting for an admitted write", "object", object.text);
    else
        gr_log(GR_LOG_WARN, "stopped waiting for an admitted write", "object", object.text, "error", err.text);
    return (struct gr_next){0};
}

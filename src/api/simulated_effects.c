/* Plays the rest of the cluster's part: stores an admitted object among some others, and runs a pass over it. */
#include <grapnel/base/clock.h>
#include <grapnel/kube/offline.h>

#include "api/apiserver/apiserver.h"
#include "simulated_request.h"

struct world {
    struct gr_setup *setup;
    struct gr_engine *engine;
    struct gr_kube *kube;
    struct gr_timestamp now;
};

/* Takes object, and adds what the API server would. The result is lent by the session. */
static json_t *store(const struct world *world, json_t *object, const char *namespace, struct gr_key *key)
{
    json_t *stored = gr_put_in_session(world->kube, object);
    struct gr_resource resource;
    gr_error ignored;
    if (!stored || !gr_kube_discover(world->kube, gr_ref_of(stored), &resource, &ignored))
        return NULL;

    gr_add_placeholder_name(stored);
    gr_put_default(stored, gr_string_new(world->now.text), "metadata", "creationTimestamp");
    if (resource.namespaced)
        gr_put_default(stored, gr_string_new(gr_or(namespace, "default")), "metadata", "namespace");
    gr_offline_add(world->kube->cluster, stored);

    *key = gr_key_in(&resource, gr_namespace_of(stored), gr_name_of(stored));
    return stored;
}

static void run_pass(const struct world *world, struct gr_key key, json_t *result)
{
    gr_auto_outcome outcome = {0};
    gr_engine_reconcile(world->engine, key, true, gr_now_ms() + GR_MINUTE, &outcome);

    gr_put(result, gr_share_new(outcome.actions), "effects");
    if (outcome.error.kind)
        gr_set_text(result, outcome.error.text, "error");
    gr_set_text(result, outcome.message.data, "note");
    gr_each(explanation, outcome.explanations)
        gr_session_explain(world->kube->session, gr_get_text(explanation, "by"), gr_get_text(explanation, "text"));
}

/* Makes the writes of a pass come true: its children exist, and the trigger has its finalizers. */
static void carry_out(const struct world *world, json_t *trigger, const json_t *action)
{
    const json_t *patch = gr_get(action, "patch");
    if (gr_streq(gr_get_str(action, "verb"), "apply")) {
        gr_offline_add(world->kube->cluster, patch);
        return;
    }

    struct gr_ref ref = {gr_api_version_of(action), gr_kind_of(action), gr_get_text(action, "namespace"),
                         gr_get_text(action, "name")};
    const json_t *finalizers = gr_get(patch, "metadata", "finalizers");
    if (finalizers && gr_is_same_object(ref, gr_ref_of(trigger)))
        gr_put(trigger, gr_json_copy(finalizers), "metadata", "finalizers");
}

static bool has_rule_with_finalizer(const struct gr_setup *setup, struct gr_key key)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->handler->runs_policies &&
            gr_resource_set_get_finalizers(&(*unit)->needs.held, key.group, key.resource))
            return true;
    return false;
}

/* An object that is given with no status keeps none, since a status marks the stand-in for a rule's child. */
static json_t *existing_new(const struct gr_cluster *cluster, const json_t *manifest)
{
    struct gr_served_kind kind = gr_served_kind_of(cluster, manifest);
    json_t *object = gr_json_copy(manifest);
    gr_decode(&kind, object, NULL);
    if (!gr_get(manifest, "status"))
        gr_remove(object, "status");
    return object;
}

void gr_simulate_existing(struct gr_cluster *cluster, const json_t *manifest)
{
    json_auto_t *object = existing_new(cluster, manifest);
    gr_offline_add(cluster, object);
}

/* Without a finalizer, the garbage collector does the work, and no pass has anything to show. */
static void simulate_deletion(const struct world *world, struct gr_simulation what, json_t *result)
{
    struct gr_key key;
    json_t *trigger = store(world, existing_new(world->kube->cluster, what.old_object), what.namespace, &key);
    if (!trigger || !has_rule_with_finalizer(world->setup, key))
        return;

    gr_auto_outcome while_it_lived = {0};
    gr_remove(trigger, "metadata", "deletionTimestamp");
    gr_offline_add(world->kube->cluster, trigger);
    gr_engine_reconcile(world->engine, key, true, gr_now_ms() + GR_MINUTE, &while_it_lived);
    gr_each(action, while_it_lived.actions)
        carry_out(world, trigger, action);

    const char *deleted_at = gr_get_str(what.old_object, "metadata", "deletionTimestamp");
    gr_set_text(trigger, gr_or(deleted_at, world->now.text), "metadata", "deletionTimestamp");
    gr_offline_add(world->kube->cluster, trigger);
    run_pass(world, key, result);
}

/* A pass may come at any time in an object's life. So a manifest can say what the object has come to hold by then,
 * though no request could set that. */
static json_t *as_it_became_new(const struct world *world, const json_t *admitted, const json_t *manifest)
{
    json_t *object = gr_json_copy(admitted);
    gr_each_text(key, "uid", "generation", "creationTimestamp", "deletionTimestamp")
        if (gr_is_set(gr_get(manifest, "metadata", *key)))
            gr_put(object, gr_share_new(gr_get(manifest, "metadata", *key)), "metadata", *key);

    if (gr_is_set(gr_get(manifest, "status"))) {
        json_auto_t *given = existing_new(world->kube->cluster, manifest);
        gr_put(object, gr_share_new(gr_get(given, "status")), "status");
    }
    return object;
}

static bool is_reconciled(const struct world *world, const json_t *object)
{
    struct gr_resource resource;
    gr_error ignored;
    if (!gr_kube_discover(world->kube, gr_ref_of(object), &resource, &ignored))
        return false;
    return gr_get_plan(world->setup, GR_RECONCILES, resource.group, resource.plural)->subscription_count > 0;
}

static void simulate_effects(const struct world *world, struct gr_simulation what, json_t *result)
{
    struct gr_key key;
    if (!what.object)
        simulate_deletion(world, what, result);
    else if (!is_reconciled(world, what.object))
        gr_put(result, json_array(), "effects");
    else if (store(world, as_it_became_new(world, gr_get(result, "object"), what.object), what.namespace, &key))
        run_pass(world, key, result);
}

json_t *gr_simulate_new(struct gr_setup *setup, struct gr_cluster *cluster, struct gr_simulation what, gr_error *err)
{
    if (!what.now_ms)
        what.now_ms = gr_unix_now_ms();
    struct gr_engine_options options = {
        .own_namespace = what.own_namespace,
        .queue_length = 1,
        .now_ms = what.now_ms,
        .explains = what.explains,
    };
    gr_auto_engine *engine = gr_or_no_memory(gr_engine_new(setup, cluster, options), err);
    if (!engine)
        return NULL;

    json_auto_t *explanations = what.explains ? json_array() : NULL;
    gr_auto_session session = {.explanations = explanations};
    struct gr_kube kube = gr_engine_open(engine, &session);
    unsigned every_role = ROLE_BIT(GR_ROLE_COUNT) - 1;
    json_auto_t *result = gr_simulate_admission_new(setup, &kube, what, every_role, err);
    if (!result || !gr_simulate_pods(setup, &kube, what, result, err))
        return NULL;

    if (gr_get_bool(result, "allowed")) {
        struct world world = {
            .setup = setup,
            .engine = engine,
            .kube = &kube,
            .now = gr_format_time(what.now_ms / GR_SECOND),
        };
        size_t count = gr_offline_count(cluster);
        simulate_effects(&world, what, result);
        gr_offline_truncate(cluster, count);
    }

    gr_put(result, gr_share_new(explanations), "explanations");
    if (json_array_size(gr_get(result, "notes")) == 0)
        gr_remove(result, "notes");
    if (gr_memory_failed())
        return gr_or_no_memory(NULL, err);
    return gr_steal(result);
}

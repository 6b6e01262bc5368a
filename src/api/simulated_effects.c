/* Plays the rest of the cluster's part: stores an admitted object among some others, and runs a pass over it. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/patch.h>

struct world {
    struct gr_setup *setup;
    struct gr_engine *engine;
    struct gr_kube *kube;
    json_t *objects; /* of the offline cluster */
    struct gr_timestamp now;
};

/* Adds what the API server would. The result is lent by the cluster. */
static json_t *store(const struct world *world, const json_t *object, const char *namespace, struct gr_key *key)
{
    struct gr_resource resource;
    gr_error ignored;
    if (!gr_kube_discover(world->kube, gr_ref_of(object), &resource, &ignored))
        return NULL;

    json_t *stored = gr_json_copy(object);
    const char *name_prefix = gr_get_text(stored, "metadata", "generateName");
    gr_put_default(stored, gr_string_format_new("%sxxxxx", name_prefix), "metadata", "name");
    gr_put_default(stored, gr_string_new(world->now.text), "metadata", "creationTimestamp");
    if (resource.namespaced)
        gr_put_default(stored, gr_string_new(gr_or(namespace, "default")), "metadata", "namespace");
    if (json_array_append_new(world->objects, stored) != 0)
        return NULL;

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
        json_array_append_new(world->objects, gr_json_copy(patch));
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

/* Without a finalizer, the garbage collector does the work, and no pass has anything to show. */
static void simulate_deletion(const struct world *world, struct gr_simulation what, json_t *result)
{
    struct gr_key key;
    json_t *trigger = store(world, what.old_object, what.namespace, &key);
    if (!trigger || !has_rule_with_finalizer(world->setup, key))
        return;

    gr_auto_outcome while_it_lived = {0};
    gr_remove(trigger, "metadata", "deletionTimestamp");
    gr_engine_reconcile(world->engine, key, true, gr_now_ms() + GR_MINUTE, &while_it_lived);
    gr_each(action, while_it_lived.actions)
        carry_out(world, trigger, action);

    const char *deleted_at = gr_get_str(what.old_object, "metadata", "deletionTimestamp");
    gr_set_text(trigger, gr_or(deleted_at, world->now.text), "metadata", "deletionTimestamp");
    run_pass(world, key, result);
}

static void simulate_effects(const struct world *world, struct gr_simulation what, json_t *result)
{
    struct gr_key key;
    if (!what.object)
        simulate_deletion(world, what, result);
    else if (store(world, gr_get(result, "object"), what.namespace, &key))
        run_pass(world, key, result);
}

json_t *gr_simulate_new(struct gr_setup *setup, const json_t *resources, struct gr_simulation what, gr_error *err)
{
    json_auto_t *objects = resources ? gr_json_copy(resources) : json_array();
    gr_auto_cluster *cluster = gr_or_no_memory(gr_cluster_offline_new(objects), err);
    if (!cluster)
        return NULL;

    struct gr_engine_options options = {
        .queue_length = 1,
        .now_ms = what.now_ms ? what.now_ms : gr_unix_now_ms(),
        .explains = what.explains,
    };
    gr_auto_engine *engine = gr_or_no_memory(gr_engine_new(setup, cluster, options), err);
    if (!engine)
        return NULL;

    json_auto_t *explanations = what.explains ? json_array() : NULL;
    gr_auto_session session = {.explanations = explanations};
    struct gr_kube kube = gr_engine_open(engine, &session);
    struct world world = {setup, engine, &kube, objects, gr_format_time(options.now_ms / GR_SECOND)};

    json_t *result = gr_simulate_admission_new(setup, &kube, what, err);
    if (gr_get_bool(result, "allowed"))
        simulate_effects(&world, what, result);
    gr_put(result, gr_share_new(explanations), "explanations");
    return result;
}

/* Keeps a watch running for each thing that the setup depends on, and turns what they report into passes. */
#include <grapnel/base/log.h>
#include <grapnel/kube/watch.h>

#include "internal.h"

struct running_watch {
    LIST_ENTRY(running_watch)
    link;
    struct gr_engine *engine;
    struct gr_watched_set spec; /* of one, which outlives the setup that it was copied from */
    struct gr_watch *watch;
    bool was_listed; /* the watch's thread alone uses this */
};

static struct gr_ref ref_of(const struct gr_watched *spec)
{
    return (struct gr_ref){spec->api_version, spec->kind, spec->namespace, spec->name};
}

static bool list_children(void *context, struct gr_kube *kube, const struct gr_resource *resource,
                          struct gr_buf *version, gr_error *err)
{
    const struct running_watch *running = context;
    return gr_child_index_list(running->engine->children, kube, resource, version, err);
}

static void child_changed(void *context, const struct gr_resource *resource, const json_t *object, bool has_left)
{
    const struct running_watch *running = context;
    gr_child_index_observe(running->engine->children, resource, object, has_left);
}

static void set_children_live(void *context, const struct gr_resource *resource, bool is_live)
{
    const struct running_watch *running = context;
    gr_child_index_set_complete(running->engine->children, gr_key_in(resource, NULL, NULL), is_live);
}

/* No object is kept, so there is no telling which have changed. */
static bool list_looked_up(void *context, struct gr_kube *kube, const struct gr_resource *resource,
                           struct gr_buf *version, gr_error *err)
{
    const struct running_watch *running = context;
    if (!gr_kube_read_list_version(kube, ref_of(running->spec.items), version, err))
        return false;

    gr_readers_wake_all(running->engine->readers, gr_key_in(resource, NULL, NULL));
    return true;
}

static void looked_up_changed(void *context, const struct gr_resource *resource, const json_t *object,
                              GR_UNUSED bool has_left)
{
    const struct running_watch *running = context;
    struct gr_key key = gr_key_in(resource, gr_namespace_of(object), gr_name_of(object));
    gr_readers_wake(running->engine->readers, key, gr_get(object, "metadata", "labels"));
}

static bool reads_namespace(const struct gr_plan *plan)
{
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count)
        if ((*subscription)->unit->needs.passes_read_namespace)
            return true;
    return false;
}

/* These cannot go by who read the Namespace. While it did not match, the API server never told of the objects in it. */
static void wake_triggers_in(struct gr_engine *engine, const char *namespace)
{
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    const struct gr_plans *plans = &setup->plans[GR_RECONCILES];
    gr_each_of(plan, plans->named, plans->count)
        if (reads_namespace(plan))
            gr_queue_add(engine->queue, (struct gr_key){plan->group, plan->resource, namespace, ""}, GR_URGENT);
}

static bool list_namespaces(void *context, struct gr_kube *kube, GR_UNUSED const struct gr_resource *resource,
                            struct gr_buf *version, gr_error *err)
{
    struct running_watch *running = context;
    if (!gr_kube_read_list_version(kube, ref_of(running->spec.items), version, err))
        return false;

    /* A sweep follows the first list. */
    if (running->was_listed)
        wake_triggers_in(running->engine, "");
    running->was_listed = true;
    return true;
}

static void namespace_changed(void *context, GR_UNUSED const struct gr_resource *resource, const json_t *object,
                              bool has_left)
{
    const struct running_watch *running = context;
    if (!has_left && !gr_is_deleting(object))
        wake_triggers_in(running->engine, gr_name_of(object));
}

static const struct gr_watch_handler handlers[] = {
    [GR_FOR_CHILDREN] = {.list = list_children, .change = child_changed, .set_live = set_children_live},
    [GR_FOR_LOOKUPS] = {.list = list_looked_up, .change = looked_up_changed},
    [GR_FOR_NAMESPACES] = {.list = list_namespaces, .change = namespace_changed},
};

static void end_watch(struct running_watch *running)
{
    gr_watch_free(running->watch);
    const struct gr_watched *spec = running->spec.items;
    if (running->watch && spec->purpose == GR_FOR_CHILDREN) {
        struct gr_group_version type = gr_split_api_version(spec->api_version);
        gr_child_index_drop(running->engine->children, (struct gr_key){type.group, spec->plural, "", ""});
    }
    gr_watched_set_free(&running->spec);
    free(running);
}

static bool start_watch(struct gr_engine *engine, const struct gr_watched *wanted, gr_error *err)
{
    struct running_watch *running = gr_or_no_memory(gr_new(struct running_watch), err);
    if (!running)
        return false;
    running->engine = engine;
    gr_watched_set_add(&running->spec, wanted);

    if (gr_memory_failed()) {
        gr_fail_memory(err);
    } else {
        struct gr_watch_options options = {
            .cluster = engine->cluster,
            .of = ref_of(running->spec.items),
            .selector = running->spec.items->selector,
            .request_timeout_ms = engine->options.request_timeout_ms,
            .handler = &handlers[wanted->purpose],
            .context = running,
        };
        running->watch = gr_watch_new(options, err);
    }

    if (!running->watch) {
        end_watch(running);
        return false;
    }
    LIST_INSERT_HEAD(&engine->watches, running, link);
    return true;
}

static bool is_wanted(const struct running_watch *running, const struct gr_watched_set *wanted)
{
    gr_each_of(spec, wanted->items, wanted->count) {
        /* The version in which a watch was started may be about to go. */
        if (gr_watched_equal(spec, running->spec.items))
            return gr_streq(spec->api_version, running->spec.items->api_version);
    }
    return false;
}

static bool is_running(struct gr_engine *engine, const struct gr_watched *spec)
{
    const struct running_watch *running;
    LIST_FOREACH(running, &engine->watches, link)
        if (gr_watched_equal(spec, running->spec.items))
            return true;
    return false;
}

static void end_unwanted(struct gr_engine *engine, const struct gr_watched_set *wanted)
{
    struct running_watch *next;
    LIST_FOREACH(next, &engine->watches, link)
        if (!is_wanted(next, wanted))
            gr_watch_cancel(next->watch);

    next = LIST_FIRST(&engine->watches);
    while (next) {
        struct running_watch *running = next;
        next = LIST_NEXT(running, link);
        if (is_wanted(running, wanted))
            continue;
        LIST_REMOVE(running, link);
        end_watch(running);
    }
}

/* A watch that both setups want goes on, so a reload loses none of its changes. */
void gr_update_watches(struct gr_engine *engine)
{
    gr_hold(&engine->watches_lock);
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    struct gr_watched_set wanted = {0};
    if (engine->is_watching && !engine->stopping)
        wanted = setup->watched;

    end_unwanted(engine, &wanted);
    gr_each_of(spec, wanted.items, wanted.count) {
        gr_error err;
        if (!is_running(engine, spec) && !start_watch(engine, spec, &err))
            gr_log(GR_LOG_ERROR, "cannot start a watch", "of", spec->kind, "error", err.text);
    }
}

bool gr_watches_are_starting(struct gr_engine *engine)
{
    gr_hold(&engine->watches_lock);
    const struct running_watch *running;
    LIST_FOREACH(running, &engine->watches, link)
        if (gr_watch_is_starting(running->watch))
            return true;
    return false;
}

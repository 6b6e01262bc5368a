/* What a hook may call during a pass: to say when the pass should run again, and to queue passes over other objects. */
#include <grapnel/base/clock.h>
#include <grapnel/engine/exemptions.h>
#include <grapnel/engine/queue.h>

/* Longer than --pass-timeout's default and the API server's own 60 seconds together. */
#define DEFAULT_CREATE_WINDOW_MS (2 * GR_MINUTE)

bool gr_pass_is_exempt(const struct gr_pass *pass, struct gr_key key)
{
    bool is_namespace = !*key.group && gr_streq(key.resource, "namespaces");
    const char *name = is_namespace ? key.name : key.namespace;
    return gr_is_exempt_namespace(name, pass->own_namespace);
}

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
    int64_t window_ms = gr_get_duration_ms(pass->unit->spec, GR_CREATE_WINDOW, DEFAULT_CREATE_WINDOW_MS);

    /* Whole seconds are rounded down, hence one more. */
    return gr_unix_now() + window_ms / GR_SECOND + 1;
}

void gr_pass_wake(struct gr_pass *pass, struct gr_ref ref)
{
    if (!pass->queue || gr_is_empty(ref.name))
        return;

    struct gr_group_version type = gr_split_api_version(ref.api_version);
    struct gr_key key = {
        .group = type.group,
        .resource = ref.kind,
        .namespace = gr_or(ref.namespace, ""),
        .name = ref.name,
    };
    gr_queue_add(pass->queue, key, GR_URGENT);
}

struct wake_context {
    struct gr_pass *pass;
    struct gr_ref collection;
};

static bool wake_item(const json_t *item, void *argument, GR_UNUSED gr_error *err)
{
    const struct wake_context *context = argument;
    struct gr_ref ref = context->collection;
    ref.namespace = gr_namespace_of(item);
    ref.name = gr_name_of(item);
    gr_pass_wake(context->pass, ref);
    return true;
}

bool gr_pass_wake_labelled(struct gr_pass *pass, struct gr_ref of, const char *label, const char *value, gr_error *err)
{
    if (!pass->queue || !gr_is_label_value(value))
        return true;

    json_auto_t *selector = json_pack("{s:{s:s}}", "matchLabels", label, value);
    struct wake_context context = {.pass = pass, .collection = of};
    struct gr_list list = {
        .of = of,
        .selector = selector,
        .metadata_only = true,
        .visit = wake_item,
        .context = &context,
    };
    if (gr_kube_visit(pass->kube, &list, err))
        return true;

    /* A kind that the cluster does not serve has no objects to wake. */
    return err->kind == GR_NO_KIND;
}

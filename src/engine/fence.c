/* Raises, lowers and waits at a fence. */
#include <grapnel/base/clock.h>
#include <grapnel/engine/fence.h>

bool gr_fence_holds_back(struct gr_pass *pass, const char *annotation)
{
    const char *text = gr_get_annotation(pass->object, annotation);
    int64_t until;
    if (!gr_parse_time(text, &until, NULL))
        return false;
    int64_t left_s = until - gr_unix_now();
    if (left_s <= 0)
        return false;

    return gr_pass_wait(pass, left_s * GR_SECOND, "an earlier create may land until %s (%s)", text, annotation);
}

bool gr_fence_raise(struct gr_pass *pass, const char *annotation, gr_error *err)
{
    json_t *draft = gr_kube_draft(pass->kube, pass->object);
    gr_set_text(draft, gr_format_time(gr_pass_landing_time(pass)).text, "metadata", "annotations", annotation);
    return gr_kube_replace(pass->kube, &pass->object, draft, NULL, err);
}

struct fence {
    const char *annotation;
    const char *until;
};

/* Another pass may have raised a later fence since, for a create of its own. */
static void lower_if_ours(json_t *object, const void *argument)
{
    const struct fence *ours = argument;
    if (gr_streq(gr_get_annotation(object, ours->annotation), ours->until))
        gr_remove(object, "metadata", "annotations", ours->annotation);
}

bool gr_fence_lower(struct gr_pass *pass, const char *annotation, gr_error *err)
{
    struct fence ours = {.annotation = annotation, .until = gr_get_annotation(pass->object, annotation)};
    struct gr_edit edit = {.apply = lower_if_ours, .argument = &ours};
    return gr_kube_edit(pass->kube, &pass->object, edit, err);
}

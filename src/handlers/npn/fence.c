/* Keeps a slow create from landing after the delete, which would leave a network that nothing owns. */
#include <grapnel/base/clock.h>

#include "npn.h"

bool gr_npn_waits_at_fence(struct gr_pass *pass)
{
    const char *text = gr_get_annotation(pass->object, NPN_FENCE);
    int64_t until;
    if (!gr_parse_time(text, &until, NULL))
        return false;
    int64_t left_s = until - gr_unix_now();
    if (left_s <= 0)
        return false;

    return gr_pass_wait(pass, left_s * GR_SECOND, "an earlier create may land until %s (" NPN_FENCE ")", text);
}

bool gr_npn_raise_fence(struct gr_pass *pass, gr_error *err)
{
    json_t *draft = gr_kube_draft(pass->kube, pass->object);
    gr_set_text(draft, gr_format_time(gr_pass_landing_time(pass)).text, "metadata", "annotations", NPN_FENCE);
    return gr_kube_replace(pass->kube, &pass->object, draft, NULL, err);
}

/* Another pass may have raised a later fence since, for a create of its own. */
static void lower_if_ours(json_t *machine, const void *ours)
{
    if (gr_streq(gr_get_annotation(machine, NPN_FENCE), ours))
        gr_remove(machine, "metadata", "annotations", NPN_FENCE);
}

bool gr_npn_lower_fence(struct gr_pass *pass, gr_error *err)
{
    struct gr_edit edit = {lower_if_ours, .argument = gr_get_annotation(pass->object, NPN_FENCE)};
    return gr_kube_edit(pass->kube, &pass->object, edit, err);
}

/* Saving a KKMachine, which a claim does midway and every pass does at its end. */
#include <grapnel/capi/save.h>

#include "kkmachine.h"

bool gr_kk_save(struct kk_scope *scope, gr_error *err)
{
    bool counts_steps = !gr_is_deleting(scope->draft);
    gr_capi_summarize(scope->draft, GR_STRINGS(INSTANCE_READY), counts_steps);
    return gr_capi_save(scope->kube, &scope->pass->object, &scope->draft, GR_STRINGS("Ready", INSTANCE_READY), err);
}

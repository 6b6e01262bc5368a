/* What a Cluster's or Machine's infrastructureRef leads to. No I/O. */
#pragma once

#include <grapnel/capi/cluster.h>

/* Whether it is of that kind in Cluster API's infrastructure group. Another group may have a kind of the same name. */
static inline bool gr_capi_has_infrastructure(const json_t *object, const char *kind)
{
    const json_t *reference = gr_get(object, "spec", "infrastructureRef");
    if (!gr_streq(gr_kind_of(reference), kind))
        return false;

    const char *v1beta2_group = gr_get_str(reference, "apiGroup");
    if (v1beta2_group)
        return gr_streq(v1beta2_group, GR_CAPI_INFRASTRUCTURE);
    return gr_is_in_group(gr_api_version_of(reference), GR_CAPI_INFRASTRUCTURE);
}

/* Katalyst's CustomNodeResource: its four operations, and one for each Node. */
#pragma once

#include <grapnel/engine/pass.h>
#include <grapnel/kube/scope.h>

#define CNR_GROUP "node.katalyst.kubewharf.io"
#define CNR_API CNR_GROUP "/v1alpha1"
#define CNR_KIND "CustomNodeResource"
#define CNR_PLURAL "customnoderesources"

static inline struct gr_ref cnr_named(const char *name)
{
    return (struct gr_ref){.api_version = CNR_API, .kind = CNR_KIND, .name = name};
}

/* The merge patch from old to new within a scope, as Katalyst's typed client would see
 * it. It carries old's resourceVersion if it replaces a list. */
json_t *gr_cnr_patch_new(const json_t *old, const json_t *new, enum gr_scope scope);

extern const struct gr_operation_row gr_cnr_operations[];

/* Limiting a change to one part of an object. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

enum gr_scope {
    GR_SCOPE_ALL,
    GR_SCOPE_SPEC,
    GR_SCOPE_STATUS
};

/* A copy of old with that part taken from new. GR_SCOPE_SPEC also takes labels,
 * annotations, ownerReferences and finalizers, but not the metadata that the server
 * keeps. An emptied map of labels or annotations stays as {}, so that a patch removes
 * them one by one and spares those that others added meanwhile. */
json_t *gr_scoped_change_new(const json_t *old, const json_t *new, enum gr_scope scope);

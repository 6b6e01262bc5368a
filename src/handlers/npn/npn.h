/* A NativePodNetwork in the workload cluster for each OCIMachine. */
#pragma once

#include <grapnel/capi/cluster.h>
#include <grapnel/engine/pass.h>

#define NPN_FINALIZER "grapnel/npn"
#define NPN_ANNOTATION_PREFIX "grapnel/npn-"
#define NPN_FENCE "grapnel/creating-npn-until"

/* Whether one grapnel/npn-* annotation is well formed and belongs on that kind. */
bool gr_npn_check_annotation(const char *kind, const char *key, const json_t *value, gr_error *err);

/* Whether an OCICluster or OCIManagedCluster uses VCN-native pod networking. */
bool gr_npn_is_enabled(const json_t *infrastructure, bool *enabled, gr_error *err);

/* Which NativePodNetwork is an OCIMachine's. Borrows from the machine. */
bool gr_npn_locate(const json_t *machine, struct gr_ref *out, gr_error *err);

json_t *gr_npn_new(const json_t *machine, gr_error *err);

bool gr_npn_reconcile(struct gr_pass *pass, gr_error *err);

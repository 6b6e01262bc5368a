/* Saving an edited copy of an object beside other writers. */
#pragma once

#include <grapnel/kube/client.h>

/* Sends what differs between *object and *draft, in up to three writes: old-style
 * conditions, then all but status, then the rest of status. A later one is tried even if
 * an earlier one failed. Each is made under resourceVersion; after a conflict it rereads
 * and makes the same change to the latest, so others' conditions, finalizers and owners stay.
 *
 * A change to a condition in owned (NULL-terminated) always wins. If someone else also
 * changed any other that we did, no condition is written: GR_CONFLICT.
 *
 * Any other list in status is replaced whole: change standard conditions with gr_kube_edit.
 *
 * Advances *object, and replaces *draft with a new copy of it. Strings borrowed from the
 * old draft last as long as the session. */
bool gr_capi_save(struct gr_kube *kube, const json_t **object, json_t **draft, const char *const owned[],
                  gr_error *err);

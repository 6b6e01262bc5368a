/* What no webhook of grapnel's is sent. The registrations, the passes and the simulation all go by this.
 * No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/match.h>

#define GR_DEFAULT_OWN_NAMESPACE "grapnel-system"

/* The term that every webhook has in its namespaceSelector. own_namespace may be NULL. */
json_t *gr_exemption_term_new(const char *own_namespace);

/* Whether that term keeps a namespace out. */
bool gr_is_exempt_namespace(const char *name, const char *own_namespace);

/* Why the API server would not send such a request, as a sentence; or "" if it would. */
struct gr_name gr_describe_exemption(const struct gr_target *target, const char *own_namespace);

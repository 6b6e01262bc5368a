/* The fields that Handler and Rule documents share: apiVersion, kind and metadata.
 * Mistakes go to the document's report. One thread. */
#pragma once

#include <grapnel/config/node.h>

/* Returns whether the document has a known kind and a name, without which its spec cannot be checked. */
bool gr_check_envelope(struct gr_node document);

/* The node of metadata.name. */
struct gr_node gr_node_name(struct gr_node document);

/* Reports a document whose kind and name an earlier one had. seen starts as an empty map, and remembers them. */
bool gr_check_name_is_unique(struct gr_node document, json_t *seen);

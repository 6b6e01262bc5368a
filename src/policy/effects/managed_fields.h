/* Reading managedFields. A FieldsV1 is a tree whose keys are f:NAME for a field, k:{KEY} for a list's item, v:VALUE
 * for a set's, and "." for the node itself. An empty map is a leaf: a scalar, or a value managed as a whole.
 * No I/O; any thread may call. */
#pragma once

#include <grapnel/json/value.h>

#define FIELD_MANAGER "grapnel-rules"

/* The FieldsV1 of what policies have applied to an object, or NULL. */
const json_t *gr_get_applied_fields(const json_t *stored);

const json_t *gr_get_managed_field(const json_t *fields, const char *name);

/* The key of a list's item, or NULL if that part of the tree is something else. */
json_t *gr_managed_key_new(const struct gr_field *part);

/* A template may leave a part of the key to its default, as it does a port's protocol. So an item has any key that it
 * does not contradict. The second gives the first such item. */
bool gr_item_has_key(const json_t *item, const json_t *key);
const json_t *gr_find_keyed_item(const json_t *list, const json_t *key);

/* Whether the server drops such a value from built-in kinds. */
bool gr_is_zero(const json_t *value);

/* Whether all that is desired is stored. The server and others may have added fields. */
bool gr_is_subset(const json_t *desired, const json_t *stored, bool may_be_respelt);

/* An apply records no manager for a null or an empty list. It does for an empty map, which can mean much, as emptyDir
 * does. */
bool gr_needs_no_manager(const json_t *desired);

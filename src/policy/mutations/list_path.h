/* The path by which listItem and forEach name a list. A rule writes it as keys joined by dots, or as a JSON pointer
 * where a key has a dot. Once parsed, it is an array of keys. Any thread may call. */
#pragma once

#include <grapnel/config/node.h>
#include <grapnel/json/projection.h>

/* Appends the path to paths, or reports a mistake. */
void gr_list_path_parse(json_t *paths, struct gr_node node);

/* The node for the list. */
struct gr_projection *gr_list_path_project(const json_t *path, struct gr_projection *target);

enum if_missing {
    SKIP_IF_MISSING, /* succeed, with *list NULL */
    CREATE_IF_MISSING,
};

/* Lends the list. Fails if something on the way has another type. */
bool gr_list_path_find(const json_t *path, json_t *target, enum if_missing if_missing, json_t **list, gr_error *err);

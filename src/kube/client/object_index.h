/* The objects of an offline cluster, indexed so that a read costs what it finds and not what there is.
 * It keeps and gives copies. */
#pragma once

#include <grapnel/base/map.h>
#include <grapnel/kube/object.h>

struct object_index {
    json_t *entries;     /* in the order in which they came */
    struct gr_map lists; /* of those that have something in common, likewise */
};
void gr_index_begin(struct object_index *index);
void gr_index_free(struct object_index *index);

void gr_index_add(struct object_index *index, const json_t *object);
void gr_index_remove_last(struct object_index *index);

/* An object that names no namespace is in "default". */
const char *gr_index_namespace_of(const json_t *object);

/* All but the group and the kind may be NULL, which matches anything. */
struct object_query {
    const char *group;
    const char *kind;
    const char *namespace;
    const char *name;
    const json_t *selector;
};

/* An array of the objects that match, less those that a later one of the same name replaces. */
json_t *gr_index_find_new(const struct object_index *index, struct object_query query);

/* Some object whose kind would have that plural by convention. Its kind is "" if there is none. */
struct gr_ref gr_index_get_by_plural(const struct object_index *index, const char *group, const char *plural);

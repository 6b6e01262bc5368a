/* What is known of each kind: its plural, its scope, its subresources and its type. Built-in kinds are in a
 * read-only table, which needs no setting up. Custom kinds come from CRDs. No I/O. Once its CRDs have been added, any
 * thread may use a set. */
#pragma once

#include <grapnel/schema/type.h>

#define GR_CRD_GROUP "apiextensions.k8s.io"
#define GR_CRD_KIND "CustomResourceDefinition"

/* One version of a resource, or of one of its subresources. It borrows from the set. */
struct gr_kind {
    const char *group; /* "" for the core group */
    const char *version;
    const char *plural;
    const char *subresource; /* "" for the resource itself */
    const char *kind;        /* of what is written to it, such as Scale for deployments/scale */
    bool namespaced;
    bool is_built_in;
    struct gr_type type;

    size_t position; /* private, as is is_replaced */
    bool is_replaced;
};

/* The custom kinds. Starts zeroed. Wherever a set is only read, NULL stands for one with the built-in kinds alone. */
struct gr_schemas {
    struct gr_kind *kinds; /* private, as are the rest */
    size_t count;
    json_t *positions; /* of the kinds that have each kind or plural, by that name in lower case */
    json_t *crds;
};
void gr_schemas_free(struct gr_schemas *schemas);
#define gr_auto_schemas gr_cleanup(gr_schemas_free) struct gr_schemas

/* Keeps a reference to a CRD, or to each CRD in a list, which must not change afterwards. Any other document is
 * passed over. Of two CRDs for one kind, the later counts. Returns how many were added. */
size_t gr_schemas_add(struct gr_schemas *schemas, const json_t *document);

/* The minor release of Kubernetes that the built-in table describes, such as "1.34". */
const char *gr_built_in_release(void);

/* gr_each_kind(kind, schemas) declares kind. The preferred version of each comes before its others. */
bool gr_next_kind(const struct gr_schemas *schemas, struct gr_kind *kind);
#define gr_each_kind(kind, schemas) for (struct gr_kind kind = {0}; gr_next_kind(schemas, &(kind));)

/* The same for those that have that kind or plural, in any case and in any group. The time does not grow with the
 * number of CRDs. Of a name such as pods/status, only the plural counts. */
bool gr_next_kind_called(const struct gr_schemas *schemas, const char *name, struct gr_kind *kind);
#define gr_each_kind_called(kind, schemas, name) \
    for (struct gr_kind kind = {0}; gr_next_kind_called(schemas, name, &(kind));)

/* Whether it is that resource or subresource. A star after the slash stands for the resource and all of those. */
bool gr_kind_is_resource(const struct gr_kind *kind, const char *resource);

/* A version that is NULL or "*" finds the preferred one. A resource may be a subresource, such as pods/status. */
bool gr_find_kind(const struct gr_schemas *schemas, const char *group, const char *version, const char *kind,
                  struct gr_kind *out);
bool gr_find_resource(const struct gr_schemas *schemas, const char *group, const char *version, const char *resource,
                      struct gr_kind *out);

/* The type of an object that has that apiVersion and kind. It may be what a subresource takes, such as a Scale. */
bool gr_find_type(const struct gr_schemas *schemas, const char *group, const char *version, const char *kind,
                  struct gr_type *out);

/* As discovery does: by the kind or by its plural, in any case. */
bool gr_find_called(const struct gr_schemas *schemas, const char *group, const char *version, const char *name,
                    struct gr_kind *out);

bool gr_has_subresource(const struct gr_schemas *schemas, const struct gr_kind *kind, const char *subresource);
bool gr_is_built_in_group(const char *group);

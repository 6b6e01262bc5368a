/* What to say of a group, a version, a resource or a kind that the schemas lack. Any thread may call. */
#pragma once

#include <grapnel/schema/kinds.h>

/* A cure starts with "; ", or is empty if nothing is near. */
struct cure {
    char text[240];
};

enum name_form {
    AS_RESOURCE, /* deployments, or deployments/scale */
    AS_KIND,     /* Deployment */
};

/* Whether the schemas have all of a group's kinds, so that a name that they lack is a mistake. The name of a custom
 * group has a dot, and its CRDs may have been given only in part. */
bool gr_is_group_complete(const char *group);

/* For a name that the group lacks: it may be misspelt, or the group may be. */
struct cure gr_cure_for_name(const struct gr_schemas *schemas, const char *group, const char *name,
                             enum name_form form);

/* Lists the versions that a resource has. */
struct cure gr_cure_for_version(const struct gr_schemas *schemas, const struct gr_kind *kind);

/* For messages, where "" would be lost. */
static inline const char *gr_group_title(const char *group)
{
    return gr_or(group, "the core group");
}

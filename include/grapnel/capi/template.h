/* Making objects from Cluster API templates. No I/O; any thread may call. */
#pragma once

#include <grapnel/kube/object.h>

struct gr_clone {
    const char *namespace;
    const char *name; /* with no name, one is made from the template's */
    const char *cluster_name;
    const json_t *owner;       /* becomes the only owner, a plain one; may be NULL */
    const json_t *labels;      /* may be NULL */
    const json_t *annotations; /* may be NULL */
};

/* The object that a template's spec.template describes. Fails if it has none. */
json_t *gr_capi_clone_new(const json_t *template, struct gr_clone how, gr_error *err);

/* Whether a clone's annotations name another template than this one. */
bool gr_capi_is_cloned_from_other(const json_t *clone, struct gr_ref template);

/* prefix, cut to 58 bytes, and five random characters. */
bool gr_generate_name(const char *prefix, struct gr_name *out, gr_error *err);

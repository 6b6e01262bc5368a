/* apiVersions, plurals and label selectors. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>
#include <grapnel/schema/syntax.h>

#define GR_RBAC_GROUP "rbac.authorization.k8s.io"

/* The API server gives every Namespace this label, with its name. */
#define GR_NAMESPACE_NAME_LABEL "kubernetes.io/metadata.name"

/* The two halves of an apiVersion. The core group is "". */
struct gr_group_version {
    char group[254];
    char version[64];
};
struct gr_group_version gr_split_api_version(const char *api_version);
bool gr_is_in_group(const char *api_version, const char *group);

struct gr_name {
    char text[320];
};
struct gr_name gr_join_api_version(const char *group, const char *version);

/* A kind's plural, for when no server can be asked. That of a custom kind is guessed. */
struct gr_name gr_plural_of(const char *group, const char *kind);

/* By Kubernetes' convention. */
struct gr_name gr_guess_plural(const char *kind);

/* Whether labels satisfy a LabelSelector. An absent or empty one matches everything. */
bool gr_selector_matches(const json_t *selector, const json_t *labels);
bool gr_selector_is_empty(const json_t *selector);

/* A LabelSelector from text such as "a=b,c in (d,e),!f". */
json_t *gr_selector_parse_new(const char *text, gr_error *err);

/* The reverse, with terms sorted by key. Fails on a key or value that is not a
 * label's, so that text from an object cannot add terms. */
bool gr_selector_print(struct gr_buf *out, const json_t *selector, gr_error *err);

/* Which requests and objects a hook concerns: a ValidatingAdmissionPolicy's
 * matchConstraints. A match does not change once made; any thread may use it. */
#pragma once

#include <grapnel/config/node.h>
#include <grapnel/kube/client.h>

enum gr_operation {
    GR_CREATE = 1,
    GR_UPDATE = 2,
    GR_DELETE = 4,
    GR_CONNECT = 8,
    GR_ANY_OPERATION = 15
};
extern const char *const gr_operation_names[]; /* by bit, then "*" */
unsigned gr_operation_named(const char *name); /* 0 if unknown */

json_t *gr_operation_names_new(unsigned operations);

/* What a request is about. No string is NULL. */
struct gr_target {
    const char *group, *version, *resource, *subresource, *namespace, *name;
    unsigned operations; /* a request has one; a pass, any */
    bool converted;      /* the client asked for another version or group */
};

struct gr_resource_rule {
    const json_t *groups, *versions, *resources, *names;
    const char *scope;
    unsigned operations;
    bool excludes;
};

struct gr_match {
    json_t *constraints; /* owns what the rest point to */
    struct gr_resource_rule *rules;
    size_t rule_count;
    const json_t *object_selector, *namespace_selector; /* NULL if empty */
    bool exact;
    bool reads_namespace; /* the selector needs more of a namespace than its name */
};

bool gr_match_check(struct gr_node constraints);

/* Takes checked constraints. */
struct gr_match *gr_match_new(json_t *constraints);
void gr_match_free(struct gr_match *match);

/* By resource, operation, name and scope. A wildcard leaves out access and token reviews. */
bool gr_match_target(const struct gr_match *match, const struct gr_target *target);
extern const char *const gr_review_groups[];

/* Like grapnel's own, these are exempt from its webhooks and effects: a cluster needs them to recover. */
extern const char *const gr_system_namespaces[];

/* Whether some request for this resource, or any of its subresources, could match. */
bool gr_rule_could_concern(const struct gr_resource_rule *rule, const char *group, const char *resource);
bool gr_match_could_concern(const struct gr_match *match, const char *group, const char *resource);

/* By labels. Either object may be NULL. May look the namespace up. */
bool gr_match_selectors(const struct gr_match *match, const struct gr_target *target, const json_t *object,
                        const json_t *old_object, struct gr_kube *kube, bool *matches, gr_error *err);

bool gr_target_is_namespace(const struct gr_target *target);

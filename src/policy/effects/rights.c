/* Records the rights and watches that an effect's children need. */
#include <grapnel/engine/child_index.h>

#include "rights.h"

bool gr_is_role_binding(const json_t *object)
{
    return gr_is_of_kind(object, GR_RBAC_GROUP, "RoleBinding") ||
           gr_is_of_kind(object, GR_RBAC_GROUP, "ClusterRoleBinding");
}

const char *gr_get_bound_resource(const json_t *binding)
{
    const char *name = gr_get_str(binding, "roleRef", "name");
    if (gr_is_empty(name) || gr_is_templated(name))
        return NULL;

    const char *kind = gr_get_str(binding, "roleRef", "kind");
    if (gr_streq(kind, "ClusterRole"))
        return "clusterroles";
    if (gr_streq(kind, "Role"))
        return "roles";
    return NULL;
}

/* For that one role only. The right to bind any role is the right to become cluster-admin. */
static void require_right_to_bind(struct compiler *compiler, const json_t *binding)
{
    struct gr_right right = {
        .group = GR_RBAC_GROUP,
        .resources = gr_get_bound_resource(binding),
        .verbs = "bind",
        .name = gr_get_text(binding, "roleRef", "name"),
    };
    if (right.resources)
        gr_permissions_grant(&compiler->needs->permissions, right);
}

void gr_require_for_child(const struct policy *policy, const struct effect *effect, struct compiler *compiler)
{
    struct gr_right right = {.resources = effect->child_resource.text, .verbs = "get"};

    /* Metacontroller writes the children of a driven policy, with its own rights. */
    if (policy->is_driven) {
        gr_require_resource(compiler, effect->source, right);
        return;
    }

    /* A workload cluster's kubeconfig brings the rights there. */
    if (effect->is_in_workload) {
        gr_permissions_grant(&compiler->needs->permissions, (struct gr_right){"", "secrets", .verbs = "get"});
        return;
    }

    if (gr_is_role_binding(effect->source.value))
        require_right_to_bind(compiler, effect->source.value);

    right.verbs = "get list create patch delete";
    if (effect->keeps)
        right.verbs = "get list create patch";
    gr_require_resource(compiler, effect->source, right);

    json_auto_t *selector = gr_any_child_selector_new();
    struct gr_watched children = {
        .purpose = GR_FOR_CHILDREN,
        .api_version = (char *)effect->child.api_version,
        .kind = (char *)effect->child.kind,
        .plural = (char *)effect->child_resource.text,
        .selector = selector,
    };
    gr_require_watch(compiler->needs, &children);
}

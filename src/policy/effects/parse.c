/* Checks and compiles effects, and records the rights that their children need. */
#include "effects.h"

/* An effect has one of these fields, which gives its type. */
static const char *const type_names[] = {
    [EFFECT_CREATE] = "create",
    [EFFECT_MUTATE] = "mutate",
    [EFFECT_CONDITION] = "condition",
};

static const struct gr_option effect_fields[] = {
    {"create", .shape = GR_MAP},
    {"mutate", .shape = GR_LIST},
    {"condition", .shape = GR_MAP},
    {"when", .shape = GR_TEXT},
    {"sync", GR_TEXT, .choices = GR_STRINGS("Always", "Once")},
    {"resource", .shape = GR_TEXT},
    {0},
};

static const struct gr_option condition_fields[] = {
    {"type", GR_TEXT, .required = true},
    {"status", GR_ANYTHING, .required = true},
    {"reason", .shape = GR_TEXT},
    {"message", .shape = GR_TEXT},
    {"severity", .shape = GR_TEXT},
    {"style", GR_TEXT, .choices = GR_STRINGS("Standard", "ClusterAPI")},
    {0},
};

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

static void parse_create(const struct policy *policy, struct effect *effect, const json_t *item,
                         struct compiler *compiler)
{
    struct gr_node child = effect->source;
    effect->template = gr_compile_template_new(compiler, child);
    effect->child = gr_ref_of(child.value);
    effect->child_resource = gr_get_resource(item, effect->child.kind);
    effect->is_created_once = gr_streq(gr_get_str(item, "sync"), "Once");
    if (gr_is_empty(effect->child.name))
        gr_mistake(child, "create needs metadata.name");

    /* Metacontroller writes the children of a driven policy, with its own rights. */
    if (policy->is_driven) {
        gr_require_resource(compiler, child, effect->child_resource.text, "get");
        return;
    }

    if (gr_is_role_binding(child.value))
        require_right_to_bind(compiler, child.value);
    gr_require_resource(compiler, child, effect->child_resource.text, "get list create patch delete");
}

static void parse_condition(struct effect *effect, struct compiler *compiler)
{
    struct gr_node condition = effect->source;
    effect->template = gr_compile_template_new(compiler, condition);
    if (!gr_node_check(condition, condition_fields, NULL))
        return;

    bool is_standard = !gr_streq(gr_get_str(condition.value, "style"), "ClusterAPI");
    if (is_standard && !gr_get(condition.value, "reason"))
        gr_mistake(condition, "a standard condition needs a reason, such as Checked");
}

static bool find_type(struct gr_node item, enum effect_type *type)
{
    size_t count = 0;
    for (size_t i = 0; i < GR_COUNT(type_names); i++) {
        if (gr_is_set(gr_get(item.value, type_names[i]))) {
            *type = (enum effect_type)i;
            count++;
        }
    }
    if (count == 1)
        return true;

    gr_mistake(item, "each effect is exactly one of create, mutate and condition");
    return false;
}

static void parse_effect(struct policy *policy, struct gr_node item, struct compiler *compiler)
{
    if (!gr_node_check(item, effect_fields, NULL))
        return;
    enum effect_type type;
    if (!find_type(item, &type))
        return;
    struct effect *effect = gr_append(policy->effects, policy->effect_count);
    if (!effect)
        return;

    compiler->inputs = 0;
    effect->type = type;
    effect->source = gr_node_field(item, type_names[type]);
    effect->when_text = gr_get_str(item.value, "when");
    effect->when = gr_compile_expression_new(compiler, gr_node_field(item, "when"));

    switch (type) {
    case EFFECT_CREATE:
        parse_create(policy, effect, item.value, compiler);
        break;
    case EFFECT_MUTATE:
        gr_mutations_parse(&effect->mutations, effect->source, compiler);
        break;
    case EFFECT_CONDITION:
        parse_condition(effect, compiler);
        break;
    }

    if (compiler->inputs & READS_REQUEST)
        gr_mistake(item, "an effect runs on the stored object, with no request; it cannot use request or oldObject");
}

void gr_effects_parse(struct policy *policy, struct gr_node list, struct compiler *compiler)
{
    gr_each_node(item, list)
        parse_effect(policy, item, compiler);
}

/* Checks and compiles effects. */
#include <grapnel/policy/load.h>

#include "effects.h"
#include "policy/mutations/list_path.h"
#include "rights.h"

#include <strings.h>

/* An effect has one of these fields, which gives its type. */
static const char *const type_names[] = {
    [EFFECT_CREATE] = "create",
    [EFFECT_MUTATE] = "mutate",
    [EFFECT_CONDITION] = "condition",
    [EFFECT_DELETE] = "delete",
};

static const char *const sync_names[] = {[SYNC_ALWAYS] = "Always", [SYNC_ONCE] = "Once", [SYNC_EXACT] = "Exact", NULL};

static const struct gr_option loop_fields[] = {
    {"list", GR_TEXT, .help = "A path in the trigger, or one ${expression} that gives a list.", .required = true},
    {"as", GR_TEXT, .help = "The name by which when, waitFor and the template know the item.", .required = true},
    {0},
};
static const struct gr_form loop_form = {"effectLoop", .options = loop_fields};

static const struct gr_option condition_fields[] = {
    {"type", GR_TEXT, .help = "The condition's type, such as Ready.", .required = true},
    {"status", GR_ANYTHING, .help = "Whether it holds. Usually an ${expression} that gives a bool.", .required = true},
    {"reason", GR_TEXT, .help = "Why, as one word such as Checked. The Standard style needs it."},
    {"message", GR_TEXT, .help = "Why, for a person."},
    {"severity", GR_TEXT, .help = "For the ClusterAPI style: how bad it is that the condition is false."},
    {"style", GR_TEXT, .help = "Standard, the default, or the form of Cluster API's v1beta1.",
     .choices = GR_STRINGS("Standard", "ClusterAPI")},
    {0},
};
static const struct gr_form condition_form = {"condition", .options = condition_fields};

static const struct gr_option effect_fields[] = {
    {"create", GR_MAP,
     .help = "The template of a child, which is kept in step with it. Values may hold ${expressions}."},
    {"mutate", GR_LIST, .help = "Mutations to apply to the stored trigger.", .holds = &gr_mutation_form},
    {"condition", GR_MAP, .help = "Sets a condition in the trigger's status.", .holds = &condition_form},
    {"delete", GR_TEXT, .help = "Deletes the trigger. It needs when or waitFor.", .choices = GR_STRINGS("object")},
    {"when", GR_TEXT, .help = "A CEL expression. While it is false, the child or the condition is removed."},
    {"waitFor", GR_TEXT,
     .help = "A CEL expression that gives a bool or a time. Until then, nothing is written or removed."},
    {"sync", GR_TEXT, .help = "How far the child is kept in step. The default is Always.", .choices = sync_names},
    {"resource", GR_TEXT, .help = "A custom kind's plural, if that is irregular."},
    {0},
};

/* These are mistakes beside any other type. */
static const struct gr_option create_fields[] = {
    {"name", GR_TEXT, .help = "Later effects know the child as children.NAME."},
    {"forEach", GR_MAP, .help = "Creates one child for each item of a list.", .holds = &loop_form},
    {"recreate", GR_FLAG, .help = "If the API server refuses to change the child, it is deleted and made anew."},
    {"adopt", GR_FLAG, .help = "Takes over an object that already has the child's name."},
    {"keep", GR_FLAG, .help = "The child has no owner, and is never removed."},
    {"cluster", GR_TEXT, .help = "Creates the child in the trigger's workload cluster.",
     .choices = GR_STRINGS("Workload")},
    {0},
};
const struct gr_form gr_effect_form = {"effect", .options = effect_fields, .more = create_fields};

static const struct gr_option finalizer_fields[] = {
    {"waitFor", GR_TEXT, .help = "A CEL expression. The clean-up starts when it is true, or its time has come.",
     .required = true},
    {0},
};
const struct gr_form gr_finalizer_form = {"finalizer", .options = finalizer_fields};

static struct child_kind *find_or_add_kind(struct policy *policy, const struct effect *effect)
{
    struct gr_group_version type = gr_split_api_version(effect->child.api_version);
    gr_each_of(kind, policy->child_kinds, policy->child_kind_count)
        if (kind->is_in_workload == effect->is_in_workload && gr_is_in_group(kind->type.api_version, type.group) &&
            strcasecmp(kind->type.kind, effect->child.kind) == 0)
            return kind;
    return gr_append(policy->child_kinds, policy->child_kind_count);
}

static void note_kind(struct policy *policy, struct effect *effect)
{
    struct child_kind *kind = find_or_add_kind(policy, effect);
    if (!kind)
        return;

    effect->kind = (size_t)(kind - policy->child_kinds);
    kind->type = (struct gr_ref){.api_version = effect->child.api_version, .kind = effect->child.kind};
    kind->last_effect = (size_t)(effect - policy->effects);
    kind->is_in_workload = effect->is_in_workload;
    if (!gr_is_empty(effect->child.namespace))
        kind->may_be_anywhere = true;
    if (!effect->keeps)
        kind->is_ever_removed = true;
}

/* A template of some of another's fields. Its mistakes were reported with the whole. */
static struct gr_template *compile_part_new(struct compiler *compiler, const json_t *whole, const char *const keys[])
{
    json_auto_t *part = json_object();
    for (const char *const *key = keys; *key; key++)
        gr_put(part, gr_share_new(gr_get(whole, *key)), *key);

    gr_auto_report ignored = {0};
    return gr_compile_template_new(compiler, gr_node_root(part, NULL, NULL, &ignored));
}

static void check_create_options(const struct policy *policy, const struct effect *effect, struct gr_node item)
{
    if (effect->recreates && (effect->keeps || effect->sync == SYNC_ONCE))
        gr_mistake(item, "recreate cannot go with keep or sync: Once, which both leave the child in place");

    bool is_claim = gr_is_of_kind(effect->source.value, "", "PersistentVolumeClaim");
    if (is_claim && effect->recreates && effect->sync == SYNC_EXACT)
        gr_mistake(item, "sync: Exact with recreate would delete the claim as soon as it is bound; use sync: Always");
    if (effect->is_in_workload && policy->finalizer_use == FINALIZER_UNKNOWN && !policy->is_driven)
        gr_mistake(item, "no owner reaches across clusters, so cluster: Workload needs finalizer: true on the rule");
}

/* Returns the type of the child. */
static const struct gr_inferred *parse_create(struct policy *policy, struct effect *effect, struct gr_node item,
                                              struct compiler *compiler)
{
    struct gr_node child = effect->source;
    effect->template = gr_compile_template_new(compiler, child);
    effect->identity = compile_part_new(compiler, gr_get(child.value, "metadata"), GR_STRINGS("name", "namespace"));
    effect->child = gr_ref_of(child.value);
    effect->child_resource = gr_get_resource(item.value, child.value);
    if (gr_is_empty(effect->child.name))
        gr_mistake(child, "create needs metadata.name");

    effect->sync = (enum sync)gr_index_of(gr_or(gr_get_str(item.value, "sync"), "Always"), sync_names);
    effect->recreates = gr_get_bool(item.value, "recreate");
    effect->adopts = gr_get_bool(item.value, "adopt");
    effect->keeps = gr_get_bool(item.value, "keep");
    effect->is_in_workload = gr_is_set(gr_get(item.value, "cluster"));
    check_create_options(policy, effect, item);

    note_kind(policy, effect);
    if (gr_names_secrets(child.value))
        policy->effects_touch_secrets = true;
    if (gr_check_literal_kind(child))
        gr_require_for_child(policy, effect, compiler);

    const struct gr_inferred *kind = gr_type_named_kind(compiler->typing, child, effect->child_resource.text);
    gr_type_child(compiler->typing, child, kind);
    return kind;
}

/* Leaves the item's name in use, for the caller to pop. */
static void parse_loop(struct effect_loop *loop, struct gr_node node, struct compiler *compiler)
{
    loop->item_slot = NO_ITEM_SLOT;
    if (!gr_is_set(node.value) || !gr_node_check(node, loop_fields, NULL))
        return;

    struct gr_node list = gr_node_field(node, "list");
    const struct gr_inferred *item;
    if (gr_is_templated(json_string_value(list.value))) {
        loop->expression = gr_compile_template_new(compiler, list);
        if (loop->expression && !gr_template_is_lone(loop->expression))
            gr_mistake(list, "list is a path, such as spec.items, or one ${expression} alone");
        item = gr_type_computed_items(compiler->typing, list);
    } else {
        loop->paths = json_array();
        gr_list_path_parse(loop->paths, list);
        gr_project_whole(gr_list_path_project(json_array_get(loop->paths, 0), compiler->object_used));
        item = gr_type_items_at(compiler->typing, list, loop->paths);
    }
    loop->item_slot = gr_push_item_name(compiler, gr_node_field(node, "as"), item);
}

/* Only now, so that the effect cannot mention its own children. */
static void parse_name(struct effect *effect, struct gr_node node, const struct gr_inferred *child,
                       struct compiler *compiler)
{
    const char *name = json_string_value(node.value);
    if (!name || !gr_check_identifier(node, name))
        return;

    gr_autofree char *children_name = gr_format_new("children.%s", name);
    if (gr_index_of(children_name, compiler->names) >= 0) {
        gr_mistake(node, "an earlier effect is named %s too; rename one", name);
    } else if (compiler->named_effect_count == MAX_NAMED_EFFECTS) {
        gr_mistake(node, "a rule has at most %d effects with names", MAX_NAMED_EFFECTS);
    } else if (children_name) {
        effect->children_name = gr_steal(children_name);
        if (gr_effect_has_loop(effect))
            child = gr_type_list_of(compiler->typing, child);
        effect->children_slot = gr_add_children_name(compiler, effect->children_name, child);
    }
}

static struct wait_for wait_for_new(struct gr_node holder, struct compiler *compiler)
{
    return (struct wait_for){
        .expression = gr_compile_expression_new(compiler, gr_node_field(holder, "waitFor"), WANTS_BOOL_OR_TIME),
        .text = gr_get_str(holder.value, "waitFor"),
    };
}

static void parse_condition(struct effect *effect, struct compiler *compiler)
{
    struct gr_node condition = effect->source;
    effect->template = gr_compile_template_new(compiler, condition);
    effect->identity = compile_part_new(compiler, condition.value, GR_STRINGS("type"));
    gr_type_value(compiler->typing, condition, NULL);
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

    gr_mistake(item, "each effect is exactly one of create, mutate, condition and delete");
    return false;
}

static void check_fields_suit_type(struct gr_node item, enum effect_type type)
{
    for (const struct gr_option *field = create_fields; field->name; field++)
        if (type != EFFECT_CREATE && gr_is_set(gr_get(item.value, field->name)))
            gr_mistake(gr_node_field(item, field->name), "%s goes only with create", field->name);

    if (type == EFFECT_DELETE && !gr_is_set(gr_get(item.value, "when")) && !gr_is_set(gr_get(item.value, "waitFor")))
        gr_mistake(item, "delete needs when or waitFor, or it would delete every object that the rule matches");
}

static void check_fields_suit_driver(struct gr_node item)
{
    gr_each_text(key, "delete", "adopt", "cluster", "keep", "recreate")
        if (!gr_is_blank(gr_get(item.value, *key)))
            gr_mistake(gr_node_field(item, *key), "Metacontroller writes for this rule, and cannot honour %s", *key);
    if (gr_streq(gr_get_str(item.value, "sync"), "Exact"))
        gr_mistake(gr_node_field(item, "sync"), "Metacontroller writes for this rule, and cannot honour Exact");
}

static void note_inputs(struct policy *policy, struct gr_node node, unsigned inputs)
{
    if (inputs & READS_REQUEST)
        gr_mistake(node, "an effect runs on the stored object, with no request; it cannot use request or oldObject");
    if (inputs & READS_SECRETS)
        policy->effects_touch_secrets = true;
    if (inputs & READS_NAMESPACE)
        policy->needs.passes_read_namespace = true;
}

static void parse_effect(struct policy *policy, struct gr_node item, struct compiler *compiler)
{
    if (!gr_node_check(item, effect_fields, create_fields))
        return;
    enum effect_type type;
    if (!find_type(item, &type))
        return;
    struct effect *effect = gr_append(policy->effects, policy->effect_count);
    if (!effect)
        return;
    check_fields_suit_type(item, type);
    if (policy->is_driven)
        check_fields_suit_driver(item);

    compiler->inputs = 0;
    compiler->children_used = 0;
    effect->type = type;
    effect->source = gr_node_field(item, type_names[type]);
    if (gr_get_str(item.value, "name"))
        effect->title = gr_format_new("effect %s", gr_get_str(item.value, "name"));
    else
        effect->title = gr_format_new("effect %zu", item.index + 1);

    parse_loop(&effect->loop, gr_node_field(item, "forEach"), compiler);
    effect->when_text = gr_get_str(item.value, "when");
    effect->when = gr_compile_expression_new(compiler, gr_node_field(item, "when"), WANTS_BOOL);
    effect->wait_for = wait_for_new(item, compiler);

    const struct gr_inferred *child = NULL;
    if (type == EFFECT_CREATE)
        child = parse_create(policy, effect, item, compiler);
    else if (type == EFFECT_MUTATE)
        gr_mutations_parse(&effect->mutations, effect->source, compiler);
    else if (type == EFFECT_CONDITION)
        parse_condition(effect, compiler);

    gr_pop_item_name(compiler, effect->loop.item_slot);
    effect->children_used = compiler->children_used;
    parse_name(effect, gr_node_field(item, "name"), child, compiler);
    note_inputs(policy, item, compiler->inputs);
}

void gr_finalizer_parse(struct policy *policy, struct gr_node node, struct compiler *compiler)
{
    if (!gr_is_set(node.value))
        return;
    if (policy->is_driven)
        gr_mistake(node, "Metacontroller holds this rule's objects; use its finalize hook, and remove finalizer");

    policy->finalizer_use = json_is_false(node.value) ? FINALIZER_RELEASES : FINALIZER_HOLDS;
    gr_print(policy->finalizer.text, sizeof policy->finalizer.text, GR_RULE_FINALIZER_PREFIX "%s",
             gr_name_of(policy->source.value));
    if (json_is_boolean(node.value))
        return;
    if (!json_is_object(node.value)) {
        gr_mistake(node, "finalizer is true, false, or a map with waitFor");
        return;
    }

    compiler->inputs = 0;
    if (gr_node_check(node, finalizer_fields, NULL))
        policy->clean_up_wait = wait_for_new(node, compiler);
    note_inputs(policy, node, compiler->inputs);
}

void gr_effects_parse(struct policy *policy, struct gr_node list, struct compiler *compiler)
{
    gr_each_node(item, list)
        parse_effect(policy, item, compiler);
}

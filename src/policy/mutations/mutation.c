#include <grapnel/json/text.h>

#include "mutation.h"

static const struct mutator *const mutators[] = {
    &gr_labels_mutator, &gr_annotations_mutator, &gr_owner_mutator, &gr_defaults_mutator,
    &gr_merge_patch_mutator, &gr_json_patch_mutator, &gr_list_item_mutator, &gr_for_each_mutator};

static bool is_computed(const struct mutator *type, const json_t *spec)
{
    return type->may_be_computed && gr_is_templated(json_string_value(spec));
}

static const struct mutator *choose_type(struct gr_node source)
{
    struct gr_option fields[GR_COUNT(mutators) + 2] = {[GR_COUNT(mutators)] = {"when", .shape = GR_TEXT}};
    const struct mutator *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < GR_COUNT(mutators); i++) {
        const json_t *spec = gr_get(source.value, mutators[i]->name);
        fields[i] = (struct gr_option){mutators[i]->name,
                                       .shape = is_computed(mutators[i], spec) ? GR_TEXT : mutators[i]->shape};
        chosen = gr_is_set(spec) ? mutators[i] : chosen;
        count += gr_is_set(spec);
    }
    if (!gr_node_check(source, fields, NULL))
        return NULL;
    if (count != 1)
        gr_mistake(source,
                   "each mutation does exactly one thing, such as labels or mergePatch; start each with \"- \"");
    return count == 1 ? chosen : NULL;
}

void gr_mutations_load(struct mutations *list, struct gr_node source, struct compiler *c)
{
    gr_each_node(item, source) {
        const struct mutator *type = choose_type(item);
        struct mutation *m = type ? gr_append(list->items, list->count) : NULL;
        if (!m)
            continue;
        struct gr_node spec = gr_node_field(item, type->name);
        *m = (struct mutation){.type = type, .spec = spec.value};
        m->when = gr_compile_expression(c, gr_node_field(item, "when"));
        if (type != &gr_for_each_mutator)
            m->template = gr_compile_template(c, spec);
        if (type->load && !is_computed(type, spec.value))
            type->load(m, spec, c);
    }
}

void gr_mutations_free(struct mutations *list)
{
    gr_each_of(m, list->items, list->count) {
        json_decref(m->paths);
        gr_cel_free(m->when);
        gr_template_free(m->template);
        gr_mutations_free(&m->inner);
    }
    free(list->items);
}

void gr_mutations_project(const struct mutations *list, struct gr_projection *target, struct gr_projection *roots[])
{
    for (size_t i = 0; i < list->count; i++) {
        const struct mutation *m = &list->items[i];
        gr_cel_project(m->when, roots);
        gr_template_project(m->template, roots);
        m->type->project(m, target, roots);
    }
}

bool gr_mutations_may_write(const struct mutations *list, const char *key)
{
    struct gr_projection *touched = gr_projection_new(), *roots[MAX_NAMES] = {0};
    gr_mutations_project(list, touched, roots);
    bool writes = !touched || touched->whole;
    for (const struct gr_projection *field = writes ? NULL : touched->fields; field; field = field->sibling)
        writes |= gr_streq(field->key, key);
    gr_projection_free(touched);
    return writes;
}

static bool apply_one(const struct mutation *m, struct scope *scope, json_t **target, gr_error *err)
{
    bool wanted;
    if (!gr_scope_test(scope, m->when, &wanted, err))
        return gr_wrap(err, "when");
    if (!wanted)
        return true;
    json_auto_t *spec = m->template ? gr_template_fill_new(&scope->run, m->template, err) : gr_share_new(m->spec);
    if (!gr_is_set(spec))
        return spec != NULL;
    if (m->type->shape == GR_MAP && !json_is_object(spec))
        return gr_fail(err, GR_INVALID, "the expression gave %s, not a map", gr_json_type_name(spec));
    return m->type->apply(m, spec, scope, target, err);
}

bool gr_mutations_apply(const struct mutations *list, struct scope *scope, json_t **target, gr_error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (!apply_one(&list->items[i], scope, target, err))
            return gr_wrap(err, "mutation %zu (%s)", i + 1, list->items[i].type->name);
    return true;
}

json_t *gr_as_text_new(const json_t *value)
{
    if (!json_is_number(value) && !json_is_boolean(value))
        return gr_share_new(value);
    gr_auto_buf text = {0};
    gr_json_write(&text, value);
    return gr_string_new(text.data);
}

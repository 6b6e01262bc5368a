#include "mutation.h"

static const struct mutator *const mutators[] = {
    &gr_labels_mutator, &gr_annotations_mutator, &gr_owner_mutator, &gr_defaults_mutator,
    &gr_merge_patch_mutator, &gr_json_patch_mutator, &gr_list_item_mutator, &gr_for_each_mutator};

void gr_grant_kind(struct gr_unit *unit, const json_t *about, const char *verbs)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(about));
    struct gr_name plural = gr_guess_plural(gr_kind_of(about));
    gr_unit_grant(unit,
                  (struct gr_right){type.group, gr_or(gr_get_str(about, "resource"), plural.text), .verbs = verbs});
}

static void refuse_expressions(struct gr_node node)
{
    if (strstr(gr_or(json_string_value(node.value), ""), "${"))
        gr_mistake(node, "${...} is reserved for expressions; use a literal value");
    gr_each_node(item, node)
        refuse_expressions(item);
    gr_each_field(field, node.value)
        refuse_expressions(gr_node_field(node, field.key));
}

static const struct mutator *choose_type(struct gr_node source)
{
    struct gr_option fields[GR_COUNT(mutators) + 1] = {0};
    const struct mutator *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < GR_COUNT(mutators); i++) {
        fields[i] = (struct gr_option){mutators[i]->name, .shape = mutators[i]->shape};
        if (gr_is_set(gr_get(source.value, mutators[i]->name))) {
            chosen = mutators[i];
            count++;
        }
    }
    if (!gr_node_check(source, fields, NULL))
        return NULL;
    if (count != 1)
        gr_mistake(source,
                   "each mutation does exactly one thing, such as labels or mergePatch; start each with \"- \"");
    return count == 1 ? chosen : NULL;
}

void gr_mutations_load(struct mutations *list, struct gr_node source, struct gr_unit *unit)
{
    gr_each_node(item, source) {
        const struct mutator *type = choose_type(item);
        struct mutation *m = type ? gr_append(list->items, list->count) : NULL;
        if (!m)
            continue;
        struct gr_node spec = gr_node_field(item, type->name);
        *m = (struct mutation){.type = type, .spec = spec.value};
        if (type != &gr_for_each_mutator)
            refuse_expressions(spec);
        if (type->load)
            type->load(m, spec, unit);
    }
}

void gr_mutations_free(struct mutations *list)
{
    for (size_t i = 0; i < list->count; i++) {
        json_decref(list->items[i].paths);
        gr_mutations_free(&list->items[i].inner);
    }
    free(list->items);
}

void gr_mutations_project(const struct mutations *list, struct gr_projection *target)
{
    for (size_t i = 0; i < list->count; i++)
        list->items[i].type->project(&list->items[i], target);
}

bool gr_mutations_apply(const struct mutations *list, struct scope *scope, json_t **target, gr_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct mutation *m = &list->items[i];
        if (!m->type->apply(m, m->spec, scope, target, err))
            return gr_wrap(err, "mutation %zu (%s)", i + 1, m->type->name);
    }
    return true;
}

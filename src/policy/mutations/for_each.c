/* The forEach mutation, which applies nested mutations to each item of one list or of several. */
#include "list_path.h"
#include "types.h"

static const struct gr_form nested_form = {.name = MUTATION_FORM_NAME};

static const struct gr_option fields[] = {
    {"list", GR_ANYTHING, .help = "The path of a list, or several paths. A list that is missing is skipped.",
     .required = true, .shapes = GR_EITHER(GR_TEXT, GR_TEXTS)},
    {"as", GR_TEXT, .help = "A name by which expressions can read the item."},
    {"mutations", GR_LIST, .help = "These apply to the item, so their paths start there.", .required = true,
     .holds = &nested_form},
    {0},
};
static const struct gr_form form = {"forEach", .options = fields};

static void parse(struct mutation *mutation, GR_UNUSED struct compiler *compiler)
{
    gr_node_check(mutation->source, fields, NULL);
    mutation->list_paths = json_array();

    struct gr_node list = gr_node_field(mutation->source, "list");
    if (json_is_array(list.value)) {
        if (json_array_size(list.value) == 0)
            gr_caution(list, "this names no list, so the forEach does nothing");
        gr_each_node(path, list)
            gr_list_path_parse(mutation->list_paths, path);
    } else if (gr_is_set(list.value)) {
        gr_list_path_parse(mutation->list_paths, list);
    }
}

static void project(const struct mutation *mutation, struct gr_projection *target, struct gr_projection *roots[])
{
    gr_each(path, mutation->list_paths) {
        struct gr_projection *item = gr_project_items(gr_list_path_project(path, target));
        if (mutation->item_slot != NO_ITEM_SLOT)
            roots[mutation->item_slot] = item;
        gr_mutations_project(&mutation->nested, item, roots);
    }
}

static bool apply_to_item(const struct mutation *mutation, struct scope *scope, const json_t *path, json_t *list,
                          size_t index, gr_error *err)
{
    /* A reference of our own, since a nested mutation may replace the item. */
    json_auto_t *item = json_incref(json_array_get(list, index));

    struct loop_item current = {
        .name = mutation->item_slot,
        .value = &item,
        .list_path = path,
        .outer = scope->innermost_item,
    };
    scope->innermost_item = &current;
    bool succeeded = gr_mutations_apply(&mutation->nested, scope, &item, err);
    scope->innermost_item = current.outer;
    if (!succeeded)
        return false;

    json_array_set(list, index, item);
    return true;
}

static bool apply(const struct mutation *mutation, GR_UNUSED const json_t *spec, struct scope *scope, json_t **target,
                  gr_error *err)
{
    gr_each(path, mutation->list_paths) {
        json_t *list;
        if (!gr_list_path_find(path, *target, SKIP_IF_MISSING, &list, err))
            return false;

        const char *list_key = json_string_value(json_array_get(path, json_array_size(path) - 1));
        for (size_t i = 0; i < json_array_size(list); i++)
            if (!apply_to_item(mutation, scope, path, list, i, err))
                return gr_wrap(err, "%s[%zu]", gr_or(list_key, ""), i);
    }
    return true;
}

static void visit_item_writes(const struct mutation *mutation, const json_t *path, struct write item,
                              const struct write_visitor *visitor)
{
    if (!gr_write_enter_path(&item, path))
        return;

    gr_write_enter(&item, "*");
    const char *item_name = gr_or(gr_get_str(mutation->source.value, "as"), "*");
    gr_print(item.name.text, sizeof item.name.text, "%s", item_name);
    gr_visit_writes_at(&mutation->nested, item, visitor);
}

static void visit_writes(const struct mutation *mutation, struct write target, const struct write_visitor *visitor)
{
    const json_t *list = gr_get(mutation->source.value, "list");
    if (!json_is_array(list)) {
        visit_item_writes(mutation, list, target, visitor);
        return;
    }
    gr_each(path, list)
        visit_item_writes(mutation, path, target, visitor);
}

const struct mutation_type gr_for_each_mutation = {
    .name = "forEach",
    .help = "Applies further mutations to each item of a list.",
    .holds = &form,
    .shape = GR_MAP,
    .has_nested = true,
    .reports_change = true,
    .parse = parse,
    .project = project,
    .apply = apply,
    .visit_writes = visit_writes,
};

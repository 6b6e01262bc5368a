/* The listItem mutation, which makes sure that a list has an item. Unlike an append, it is safe to repeat. */
#include <grapnel/json/patch.h>

#include "list_path.h"
#include "types.h"

static const struct gr_option fields[] = {
    {"list", GR_TEXT, .help = "The list's path: keys joined by dots, or a JSON pointer. A missing list is made.",
     .required = true},
    {"key", GR_TEXT, .help = "The field that identifies an item. Leave it out for a list of strings or numbers."},
    {"item", GR_ANYTHING, .help = "What the list should hold.", .required = true},
    {"position", GR_TEXT, .help = "Where a new item goes. The default is Last.",
     .choices = GR_STRINGS("Last", "First")},
    {"ifPresent", GR_TEXT, .help = "What to do if the list has an item with that key already. The default is Keep.",
     .choices = GR_STRINGS("Keep", "Merge", "Replace")},
    {0},
};
static const struct gr_form form = {"listItem", .options = fields};

static void parse(struct mutation *mutation, GR_UNUSED struct compiler *compiler)
{
    struct gr_node source = mutation->source;
    if (!gr_node_check(source, fields, NULL))
        return;

    mutation->list_paths = json_array();
    gr_list_path_parse(mutation->list_paths, gr_node_field(source, "list"));

    struct gr_node item = gr_node_field(source, "item");
    const char *key = gr_get_str(source.value, "key");
    if (key && !gr_is_set(gr_get(item.value, key)) && !gr_is_templated(json_string_value(item.value)))
        gr_mistake(item, "the item has no %s, which is its key; add it", key);

    /* The API server adds defaults to a map, after which it would not be recognised. */
    if (!key && json_is_object(item.value))
        gr_mistake(source, "say which field identifies the item, such as key: name");
}

static void check_types(const struct mutation *mutation, struct typing *typing)
{
    struct gr_node source = mutation->source;
    const struct gr_inferred *item = gr_type_items_at(typing, gr_node_field(source, "list"), mutation->list_paths);
    gr_type_value(typing, gr_node_field(source, "item"), item);

    /* In an item that is written out, the key has been checked as one of its fields. */
    const char *key = gr_get_str(source.value, "key");
    if (key && !gr_get(source.value, "item", key))
        gr_type_field(typing, gr_node_field(source, "key"), item, key);
}

static const json_t *get_path(const struct mutation *mutation)
{
    return json_array_get(mutation->list_paths, 0);
}

static void project(const struct mutation *mutation, struct gr_projection *target,
                    GR_UNUSED struct gr_projection *roots[])
{
    gr_project_whole(gr_list_path_project(get_path(mutation), target));
}

/* What tells an item from the others: its key's value, or with no key, the whole of it. */
static const json_t *get_identity(const json_t *item, const char *key)
{
    if (key)
        return gr_get(item, key);
    return item;
}

/* Returns whether the item differs now. */
static bool update_item(json_t *list, size_t index, const json_t *spec)
{
    const json_t *item = gr_get(spec, "item");
    json_t *present = json_array_get(list, index);
    const char *if_present = gr_get_str(spec, "ifPresent");
    if (gr_streq(if_present, "Merge") && gr_get_str(spec, "key"))
        return gr_merge_patch_apply(&present, item); /* both are objects, so this works in place */
    if (!gr_streq(if_present, "Replace"))
        return false;

    /* It is replaced even if it is equal, since an expression can tell 1 from 1.0. */
    bool differs = !gr_json_equal(present, item);
    json_array_set_new(list, index, gr_json_copy(item));
    return differs;
}

static void insert_item(json_t *list, const json_t *item, const json_t *spec)
{
    size_t index = json_array_size(list);
    if (gr_streq(gr_get_str(spec, "position"), "First"))
        index = 0;
    json_array_insert_new(list, index, gr_json_copy(item));
}

static bool apply(const struct mutation *mutation, const json_t *spec, struct scope *scope, json_t **target,
                  gr_error *err)
{
    const char *key = gr_get_str(spec, "key");
    const json_t *item = gr_get(spec, "item");
    const json_t *identity = get_identity(item, key);
    if (!gr_is_set(identity))
        return gr_fail(err, GR_INVALID, "the item has no %s", gr_or(key, "value"));

    json_t *list;
    if (!gr_list_path_find(get_path(mutation), *target, CREATE_IF_MISSING, &list, err))
        return false;

    gr_each(present, list) {
        if (gr_json_equal(get_identity(present, key), identity)) {
            scope->has_changed |= update_item(list, gr_index(present), spec);
            return true;
        }
    }
    insert_item(list, item, spec);
    scope->has_changed = true;
    return true;
}

static void visit_writes(const struct mutation *mutation, struct write target, const struct write_visitor *visitor)
{
    if (!gr_write_enter_path(&target, gr_get(mutation->source.value, "list")))
        return;

    target.kind = WRITE_ENSURES_ITEM;
    target.value = gr_get(mutation->source.value, "item");
    target.source = mutation->source;
    visitor->visit(&target, visitor->context);
}

const struct mutation_type gr_list_item_mutation = {
    .name = "listItem",
    .help = "Makes sure that a list has an item.",
    .holds = &form,
    .shape = GR_MAP,
    .reports_change = true,
    .parse = parse,
    .check_types = check_types,
    .project = project,
    .apply = apply,
    .visit_writes = visit_writes,
};

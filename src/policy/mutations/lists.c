/* The listItem and forEach mutations. */
#include <grapnel/json/patch.h>

#include "mutation.h"

/* Keys joined by dots, or a JSON pointer where a key has a dot. */
static void load_path(struct mutation *m, struct gr_node node)
{
    if (!gr_node_check_shape(node, &(struct gr_option){.shape = GR_TEXT}))
        return;
    gr_error err;
    gr_autofree char *text = gr_text_copy(json_string_value(node.value));
    bool is_pointer = gr_starts_with(text, "/");
    json_auto_t *keys = is_pointer ? gr_pointer_parse_new(node.value, &err) : json_array();
    for (char *rest = is_pointer ? NULL : text, *key; keys && (key = strsep(&rest, "."));) {
        json_array_append_new(keys, gr_string_new(key));
        if (!key[strspn(key, "0123456789")] || strpbrk(key, "[]*$ "))
            json_decref(gr_steal(keys));
    }
    if (!keys)
        gr_mistake(node, "\"%s\" is not a path; join keys with dots, and use forEach to go inside a list",
                   json_string_value(node.value));
    json_array_append(m->paths, keys);
}

static struct gr_projection *project_path(struct gr_projection *node, const json_t *path)
{
    gr_each(key, path)
        node = gr_project_key(node, json_string_value(key), json_string_length(key));
    return node;
}

/* *list is NULL if it is missing and not to be made. */
static bool find_list(json_t *target, const json_t *path, bool make, json_t **list, gr_error *err)
{
    const char *name = "the item";
    *list = NULL;
    gr_each(key, path) {
        if (!json_is_object(target))
            return gr_fail(err, GR_INVALID, "%s is %s, not an object", name, gr_json_type_name(target));
        name = json_string_value(key);
        if (!gr_is_set(gr_get(target, name))) {
            if (!make)
                return true;
            gr_put(target, gr_index(key) + 1 < json_array_size(path) ? json_object() : json_array(), name);
        }
        target = gr_edit(target, name);
    }
    *list = target;
    return json_is_array(target) || gr_fail(err, GR_INVALID, "%s is %s, not a list", name, gr_json_type_name(target));
}

static void load_item(struct mutation *m, struct gr_node spec, GR_UNUSED struct compiler *c)
{
    const struct gr_option fields[] = {
        {"list", GR_TEXT, .required = true},
        {"key", .shape = GR_TEXT},
        {"item", GR_ANYTHING, .required = true},
        {"position", GR_TEXT, false, GR_STRINGS("Last", "First")},
        {"ifPresent", GR_TEXT, false, GR_STRINGS("Keep", "Merge", "Replace")},
        {0},
    };
    m->paths = json_array();
    if (!gr_node_check(spec, fields, NULL))
        return;
    load_path(m, gr_node_field(spec, "list"));
    const json_t *item = gr_get(spec.value, "item");
    const char *key = gr_get_str(spec.value, "key");
    if (key && !gr_is_set(gr_get(item, key)) && !gr_is_templated(json_string_value(item)))
        gr_mistake(gr_node_field(spec, "item"), "the item has no %s, which is its key; add it", key);
    /* The API server adds defaults to a map, after which it would not be recognised. */
    if (!key && json_is_object(item))
        gr_mistake(spec, "say which field identifies the item, such as key: name");
}

static void project_item(const struct mutation *m, struct gr_projection *target,
                         GR_UNUSED struct gr_projection *roots[])
{
    gr_project_whole(project_path(target, json_array_get(m->paths, 0)));
}

static const json_t *get_identity(const json_t *item, const char *key)
{
    return key ? gr_get(item, key) : item;
}

static bool apply_item(const struct mutation *m, const json_t *spec, GR_UNUSED struct scope *scope, json_t **target,
                       gr_error *err)
{
    const json_t *item = gr_get(spec, "item");
    const char *key = gr_get_str(spec, "key"), *if_present = gr_get_str(spec, "ifPresent");
    const json_t *identity = get_identity(item, key);
    json_t *list;
    if (!gr_is_set(identity))
        return gr_fail(err, GR_INVALID, "the item has no %s", gr_or(key, "value"));
    if (!find_list(*target, json_array_get(m->paths, 0), true, &list, err))
        return false;
    gr_each(present, list) {
        if (!gr_json_equal(get_identity(present, key), identity))
            continue;
        if (gr_streq(if_present, "Replace"))
            json_array_set_new(list, gr_index(present), gr_json_copy(item));
        else if (gr_streq(if_present, "Merge") && key)
            gr_merge_patch_apply(&present, item); /* both are objects, so in place */
        return true;
    }
    bool first = gr_streq(gr_get_str(spec, "position"), "First");
    json_array_insert_new(list, first ? 0 : json_array_size(list), gr_json_copy(item));
    return true;
}

const struct mutator gr_list_item_mutator = {"listItem", GR_MAP, load_item, project_item, apply_item, false};

static void load_each(struct mutation *m, struct gr_node spec, struct compiler *c)
{
    static const struct gr_option fields[] = {
        {"list", GR_ANYTHING, .required = true},
        {"as", .shape = GR_TEXT},
        {"mutations", GR_LIST, .required = true},
        {0},
    };
    struct gr_node lists = gr_node_field(spec, "list");
    m->paths = json_array();
    gr_node_check(spec, fields, NULL);
    if (gr_is_set(lists.value) && !json_is_array(lists.value))
        load_path(m, lists);
    gr_each_node(list, lists)
        load_path(m, list);
    const char *name = gr_get_str(spec.value, "as");
    if (name && (gr_index_of(name, c->names) >= 0 || c->name_count == MAX_NAMES))
        gr_mistake(gr_node_field(spec, "as"), "the name %s is taken; choose another", name);
    else if (name)
        c->names[m->item_slot = c->name_count++] = name;
    gr_mutations_load(&m->inner, gr_node_field(spec, "mutations"), c);
    if (m->item_slot)
        c->names[--c->name_count] = NULL;
    for (size_t i = 0; i < m->inner.count; i++)
        if (m->inner.items[i].type == &gr_owner_mutator)
            gr_mistake(spec, "a list's items have no owners; move ownerReference out of forEach");
}

static void project_each(const struct mutation *m, struct gr_projection *target, struct gr_projection *roots[])
{
    gr_each(path, m->paths) {
        struct gr_projection *item = gr_project_items(project_path(target, path));
        if (m->item_slot)
            roots[m->item_slot] = item;
        gr_mutations_project(&m->inner, item, roots);
    }
}

static bool apply_each(const struct mutation *m, GR_UNUSED const json_t *spec, struct scope *scope, json_t **target,
                       gr_error *err)
{
    gr_each(path, m->paths) {
        json_t *list;
        if (!find_list(*target, path, false, &list, err))
            return false;
        gr_each(original, list) {
            json_auto_t *item = json_incref(original);
            struct item current = {m->item_slot ? m->item_slot : SIZE_MAX, &item, scope->items};
            scope->items = &current;
            bool ok = gr_mutations_apply(&m->inner, scope, &item, err);
            scope->items = current.outer;
            if (!ok)
                return gr_wrap(err, "item %zu", gr_index(original));
            json_array_set(list, gr_index(original), item);
        }
    }
    return true;
}

const struct mutator gr_for_each_mutator = {"forEach", GR_MAP, load_each, project_each, apply_each, false};

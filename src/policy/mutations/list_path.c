/* Parses and follows the path to a list. */
#include <grapnel/json/patch.h>

#include "list_path.h"

/* An index or a wildcard shows that the writer had JSONPath in mind. Taken for a key, it would match nothing. */
static bool is_plain_key(const char *key)
{
    bool is_empty_or_number = key[strspn(key, "0123456789")] == '\0';
    return !is_empty_or_number && !strpbrk(key, "[]*$ ");
}

static json_t *split_at_dots_new(const char *text)
{
    json_auto_t *keys = json_array();
    gr_autofree char *copy = gr_text_copy(text);
    char *rest = copy;
    while (rest) {
        const char *key = strsep(&rest, ".");
        if (!is_plain_key(key))
            return NULL;
        json_array_append_new(keys, gr_string_new(key));
    }
    return gr_steal(keys);
}

void gr_list_path_parse(json_t *paths, struct gr_node node)
{
    if (!gr_node_check_shape(node, &(struct gr_option){.shape = GR_TEXT}))
        return;

    gr_error ignored;
    const char *text = json_string_value(node.value);
    json_t *keys;
    if (gr_starts_with(text, "/"))
        keys = gr_pointer_parse_new(node.value, &ignored);
    else
        keys = split_at_dots_new(text);

    if (keys)
        json_array_append_new(paths, keys);
    else
        gr_mistake(node, "\"%s\" is not a path; join keys with dots, and use forEach to go inside a list", text);
}

struct gr_projection *gr_list_path_project(const json_t *path, struct gr_projection *target)
{
    struct gr_projection *node = target;
    gr_each(key, path)
        node = gr_project_key(node, json_string_value(key), json_string_length(key));
    return node;
}

bool gr_list_path_find(const json_t *path, json_t *target, enum if_missing if_missing, json_t **list, gr_error *err)
{
    *list = NULL;
    json_t *value = target;
    const char *name = "the item"; /* of value, for messages */
    gr_each(key, path) {
        if (!json_is_object(value))
            return gr_fail(err, GR_INVALID, "%s is %s, not an object", name, gr_json_type_name(value));

        name = json_string_value(key);
        json_t *parent = value;
        value = gr_edit(parent, name);
        if (gr_is_set(value))
            continue;
        if (if_missing == SKIP_IF_MISSING)
            return true;

        bool is_last = gr_index(key) + 1 == json_array_size(path);
        gr_put(parent, is_last ? json_array() : json_object(), name);
        value = gr_edit(parent, name);
    }

    if (!json_is_array(value))
        return gr_fail(err, GR_INVALID, "%s is %s, not a list", name, gr_json_type_name(value));
    *list = value;
    return true;
}

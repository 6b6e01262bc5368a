/* Applies RFC 6902 patches. */
#include <grapnel/json/patch.h>

#include "pointer.h"

enum verb {
    ADD,
    REPLACE,
    TEST,
    REMOVE,
    MOVE,
    COPY
};
static const char *const VERBS[] = {"add", "replace", "test", "remove", "move", "copy", NULL};

struct operation {
    int verb;
    json_t *path, *from; /* tokens */
    const json_t *value;
};

static void free_operation(struct operation *op)
{
    json_decref(op->path);
    json_decref(op->from);
}

static bool parse(const json_t *source, struct operation *op, gr_error *err)
{
    op->verb = gr_index_of(gr_get_str(source, "op"), VERBS);
    if (op->verb < 0)
        return gr_fail(err, GR_INVALID, "op must be add, remove, replace, move, copy or test");
    op->path = gr_pointer_parse_new(gr_get(source, "path"), err);
    if (!op->path)
        return gr_wrap(err, "path");
    op->value = gr_get(source, "value");
    if (op->verb <= TEST && !op->value)
        return gr_fail(err, GR_INVALID, "%s needs a value", VERBS[op->verb]);
    if (op->verb < MOVE)
        return true;
    op->from = gr_pointer_parse_new(gr_get(source, "from"), err);
    return op->from || gr_wrap(err, "from");
}

bool gr_json_patch_check(const json_t *operation, gr_error *err)
{
    gr_cleanup(free_operation) struct operation op = {0};
    return parse(operation, &op, err);
}

static json_t *follow(json_t *root, const json_t *path)
{
    return gr_pointer_edit(root, path, json_array_size(path));
}

/* Takes value. In an array, either inserts it or overwrites an item. */
static bool place(json_t **root, const json_t *path, json_t *value, bool insert, gr_error *err)
{
    json_auto_t *held = value;
    size_t depth = json_array_size(path), index;
    if (!depth) {
        json_decref(*root);
        *root = json_incref(held);
        return true;
    }
    json_t *parent = gr_pointer_edit(*root, path, depth - 1);
    const json_t *last = json_array_get(path, depth - 1);
    if (json_is_object(parent)) {
        json_object_setn_nocheck(parent, json_string_value(last), json_string_length(last), held);
        return true;
    }
    if (!json_is_array(parent))
        return gr_fail(err, GR_INVALID, "its parent is %s", gr_json_type_name(parent));
    if (json_string_length(last) == 1 && *json_string_value(last) == '-')
        index = json_array_size(parent);
    else if (!gr_pointer_index(last, &index) || index > json_array_size(parent))
        return gr_fail(err, GR_INVALID, "no such position in a list of %zu", json_array_size(parent));
    (insert ? json_array_insert : json_array_set)(parent, index, held);
    return true;
}

/* path must lead to a value. */
static bool detach(json_t *root, const json_t *path, gr_error *err)
{
    size_t depth = json_array_size(path), index;
    if (!depth)
        return gr_fail(err, GR_INVALID, "the whole document cannot be removed");
    json_t *parent = gr_pointer_edit(root, path, depth - 1);
    const json_t *last = json_array_get(path, depth - 1);
    if (json_is_array(parent) && gr_pointer_index(last, &index))
        json_array_remove(parent, index);
    else
        json_object_deln(parent, json_string_value(last), json_string_length(last));
    return true;
}

static bool leads_through(const json_t *path, const json_t *prefix)
{
    gr_each(token, prefix)
        if (!gr_json_equal(token, json_array_get(path, gr_index(token))))
            return false;
    return true;
}

static bool move(json_t **root, const struct operation *op, json_t *source, gr_error *err)
{
    if (leads_through(op->path, op->from))
        return gr_json_equal(op->path, op->from) || gr_fail(err, GR_INVALID, "a value cannot move into itself");
    json_auto_t *held = json_incref(source);
    return detach(*root, op->from, err) && place(root, op->path, json_incref(held), true, err);
}

static bool run(json_t **root, const struct operation *op, gr_error *err)
{
    if (op->verb == ADD)
        return place(root, op->path, gr_json_copy(op->value), true, err);
    json_t *found = follow(*root, op->from ? op->from : op->path);
    if (!found)
        return gr_fail(err, GR_INVALID, op->from ? "nothing is at from" : "nothing is there");
    switch (op->verb) {
    case REPLACE:
        return place(root, op->path, gr_json_copy(op->value), false, err);
    case TEST:
        return gr_json_equal(found, op->value) || gr_fail(err, GR_INVALID, "the value differs");
    case REMOVE:
        return detach(*root, op->path, err);
    case MOVE:
        return move(root, op, found, err);
    default:
        return place(root, op->path, gr_json_copy(found), true, err);
    }
}

bool gr_json_patch_apply(json_t **document, const json_t *patch, gr_error *err)
{
    if (!json_is_array(patch))
        return gr_fail(err, GR_INVALID, "a JSON patch is a list, not %s", gr_json_type_name(patch));
    gr_each(source, patch) {
        gr_cleanup(free_operation) struct operation op = {0};
        if (!parse(source, &op, err))
            return gr_wrap(err, "operation %zu", gr_index(source) + 1);
        if (!run(document, &op, err))
            return gr_wrap(err, "operation %zu (%s %s)", gr_index(source) + 1, VERBS[op.verb],
                           gr_get_text(source, "path"));
    }
    return true;
}

/* Whole from the first token that could be a position, since the array may shift. */
static void project_pointer(const json_t *tokens, struct gr_projection *node)
{
    size_t index;
    gr_each(token, tokens) {
        if (gr_pointer_index(token, &index) || gr_streq(json_string_value(token), "-"))
            break;
        node = gr_project_key(node, json_string_value(token), json_string_length(token));
    }
    gr_project_whole(node);
}

void gr_json_patch_project(const json_t *patch, struct gr_projection *document)
{
    gr_each(source, patch) {
        gr_cleanup(free_operation) struct operation op = {0};
        gr_error ignored;
        parse(source, &op, &ignored); /* a path that does not parse marks everything */
        project_pointer(op.path, document);
        if (op.verb >= MOVE)
            project_pointer(op.from, document);
    }
}

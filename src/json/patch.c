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
    json_t *path; /* as a list of tokens */
    json_t *from; /* likewise; only for move and copy */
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
    bool needs_value = op->verb == ADD || op->verb == REPLACE || op->verb == TEST;
    if (needs_value && !op->value)
        return gr_fail(err, GR_INVALID, "%s needs a value", VERBS[op->verb]);

    if (op->verb == MOVE || op->verb == COPY) {
        op->from = gr_pointer_parse_new(gr_get(source, "from"), err);
        if (!op->from)
            return gr_wrap(err, "from");
    }
    return true;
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

/* What becomes of the item that is already at a position in an array. */
enum placement {
    INSERT,
    OVERWRITE
};

static bool set_item(json_t *array, const json_t *token, json_t *value, enum placement placement, gr_error *err)
{
    size_t size = json_array_size(array);
    size_t index = size;
    bool is_end = json_string_length(token) == 1 && *json_string_value(token) == '-';
    if (!is_end && (!gr_pointer_index(token, &index) || index > size))
        return gr_fail(err, GR_INVALID, "no such position in a list of %zu", size);

    if (placement == INSERT)
        json_array_insert(array, index, value);
    else
        json_array_set(array, index, value);
    return true;
}

static bool put_value(json_t **root, const json_t *path, json_t *value, enum placement placement, gr_error *err)
{
    json_auto_t *held = value;
    size_t depth = json_array_size(path);
    if (!depth) {
        json_decref(*root);
        *root = json_incref(held);
        return true;
    }

    json_t *parent = gr_pointer_edit(*root, path, depth - 1);
    const json_t *last = json_array_get(path, depth - 1);
    if (json_is_array(parent))
        return set_item(parent, last, held, placement, err);
    if (!json_is_object(parent))
        return gr_fail(err, GR_INVALID, "its parent is %s", gr_json_type_name(parent));
    json_object_setn_nocheck(parent, json_string_value(last), json_string_length(last), held);
    return true;
}

/* path must lead to a value. */
static bool remove_value(json_t *root, const json_t *path, gr_error *err)
{
    size_t depth = json_array_size(path);
    if (!depth)
        return gr_fail(err, GR_INVALID, "the whole document cannot be removed");
    json_t *parent = gr_pointer_edit(root, path, depth - 1);
    const json_t *last = json_array_get(path, depth - 1);
    size_t index;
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
    if (gr_json_equal(op->path, op->from))
        return true;
    if (leads_through(op->path, op->from))
        return gr_fail(err, GR_INVALID, "a value cannot move into itself");

    json_auto_t *held = json_incref(source);
    if (!remove_value(*root, op->from, err))
        return false;
    return put_value(root, op->path, json_incref(held), INSERT, err);
}

static bool run(json_t **root, const struct operation *op, gr_error *err)
{
    if (op->verb == ADD)
        return put_value(root, op->path, gr_json_copy(op->value), INSERT, err);

    json_t *found = follow(*root, op->from ? op->from : op->path);
    if (!found)
        return gr_fail(err, GR_INVALID, op->from ? "nothing is at from" : "nothing is there");

    switch (op->verb) {
    case REPLACE:
        return put_value(root, op->path, gr_json_copy(op->value), OVERWRITE, err);
    case TEST:
        if (!gr_json_equal(found, op->value))
            return gr_fail(err, GR_INVALID, "the value differs");
        return true;
    case REMOVE:
        return remove_value(*root, op->path, err);
    case MOVE:
        return move(root, op, found, err);
    default: /* COPY */
        return put_value(root, op->path, gr_json_copy(found), INSERT, err);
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

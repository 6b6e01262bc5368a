/* Follows the paths that mutations name. */
#include <grapnel/cel/template.h>
#include <grapnel/json/patch.h>

#include "typing.h"

const struct gr_inferred *gr_type_field(struct typing *typing, struct gr_node node, const struct gr_inferred *holder,
                                        const char *name)
{
    if (!typing || gr_is_templated(name))
        return NULL;
    typing->at = node;
    return gr_check_field(&typing->checker, holder, name);
}

/* A path that starts as an expression would. It matches nothing, or makes a field that the server drops. */
static bool starts_with_own_name(const struct typing *typing, const char *first_key)
{
    if (!gr_streq(first_key, "object") && !gr_streq(first_key, typing->target.name))
        return false;
    return !gr_inferred_has_property(typing->target.type, first_key);
}

const struct gr_inferred *gr_type_first_field(struct typing *typing, struct gr_node node, const char *name)
{
    if (!typing)
        return NULL;
    if (!starts_with_own_name(typing, name))
        return gr_type_field(typing, node, typing->target.type, name);

    bool is_in_loop = !gr_streq(typing->target.name, "object");
    gr_caution(node, "a path already starts at the %s; leave out \"%s\"", is_in_loop ? "item" : "object", name);
    return NULL;
}

const struct gr_inferred *gr_type_items_at(struct typing *typing, struct gr_node node, const json_t *paths)
{
    if (!typing)
        return NULL;

    const struct gr_inferred *items = gr_inferred_nothing();
    gr_each(path, paths) {
        const struct gr_inferred *type = NULL;
        gr_each(key, path) {
            if (gr_index(key) == 0)
                type = gr_type_first_field(typing, node, json_string_value(key));
            else
                type = gr_type_field(typing, node, type, json_string_value(key));
        }
        items = gr_inferred_union(&typing->checker, items, gr_check_items(&typing->checker, type));
    }
    return items;
}

static const struct gr_inferred *follow_token(struct typing *typing, struct gr_node pointer,
                                              const struct gr_inferred *holder, const char *token)
{
    if (gr_inferred_can_be(holder, CEL_MAP))
        return gr_type_field(typing, pointer, holder, token);

    bool is_list = gr_inferred_can_be(holder, CEL_LIST);
    if (gr_is_templated(token)) /* it may come out as several steps */
        return NULL;
    if (is_list && gr_pointer_is_position(token))
        return gr_check_items(&typing->checker, holder);

    if (is_list)
        gr_caution(pointer, "a list is reached by a number or by -, and not by \"%s\"; to change each item, use "
                            "forEach",
                   token);
    else
        gr_caution(pointer, "the path goes on to \"%s\" past a plain value; write a / inside a key as ~1", token);
    return NULL;
}

const struct gr_inferred *gr_type_at_pointer(struct typing *typing, struct gr_node pointer)
{
    if (!typing || !json_is_string(pointer.value))
        return NULL;

    gr_error ignored; /* it is computed, or the mistake has been reported */
    json_auto_t *tokens = gr_pointer_parse_new(pointer.value, &ignored);
    const struct gr_inferred *type = tokens ? typing->target.type : NULL;
    gr_each(token, tokens) {
        if (gr_index(token) == 0 && gr_inferred_can_be(type, CEL_MAP))
            type = gr_type_first_field(typing, pointer, json_string_value(token));
        else
            type = follow_token(typing, pointer, type, json_string_value(token));
    }
    return type;
}

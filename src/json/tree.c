/* Builds a document's value together with the places of its parts. */
#include "tree.h"

void gr_tree_free(struct tree *tree)
{
    json_decref(tree->value);
    json_decref(tree->place);
}

struct tree gr_tree_take(const struct loader *loader, json_t *value, size_t line)
{
    struct tree tree = {.value = value, .line = line};
    if (!loader->options.places)
        return tree;

    tree.place = json_pack("[I]", (json_int_t)line);
    if (json_is_object(value))
        json_array_append_new(tree.place, json_object());
    else if (json_is_array(value))
        json_array_append_new(tree.place, json_array());
    return tree;
}

void gr_tree_add_item(struct tree *array, const struct tree *item)
{
    json_array_append(array->value, item->value);
    json_array_append(json_array_get(array->place, GR_PLACE_PARTS), item->place);
}

bool gr_tree_add_field(const struct loader *loader, struct tree *object, json_t *written, const struct gr_field *key,
                       size_t line, const struct tree *value)
{
    if (loader->options.refuse_duplicates) {
        if (gr_get_same(written, key))
            return gr_fail(loader->err, GR_CONFLICT, "%s:%zu: the key %s is repeated; keep one of them",
                           loader->options.name, line, key->key);
        gr_put_same(written, key, json_true());
    }

    gr_put_same(object->value, key, json_incref(value->value));
    if (value->place) {
        /* A field is where its key is, even if the value starts on the next line. */
        json_array_set_new(value->place, GR_PLACE_LINE, json_integer((json_int_t)line));
        gr_put_same(json_array_get(object->place, GR_PLACE_PARTS), key, json_incref(value->place));
    }
    return true;
}

void gr_tree_add_document(const struct loader *loader, const struct tree *document)
{
    json_array_append(loader->documents, document->value);
    if (loader->options.places)
        json_array_append(*loader->options.places, document->place);
    if (loader->options.lines)
        json_array_append_new(loader->options.lines, json_integer((json_int_t)document->line));
    if (loader->options.counts_each && !gr_memory_failed())
        gr_memory_begin();
}

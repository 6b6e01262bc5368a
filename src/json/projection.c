/* Builds the tree of keys that tells the reader which parts of a document to keep. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/projection.h>

struct gr_projection *gr_projection_new(void)
{
    return gr_new(struct gr_projection);
}

void gr_projection_free(struct gr_projection *root)
{
    while (root) {
        struct gr_projection *next = root->sibling;
        gr_projection_free(root->fields);
        gr_projection_free(root->items);
        free(root);
        root = next;
    }
}

struct gr_projection *gr_project_key(struct gr_projection *node, const char *key, size_t key_len)
{
    if (!node || node->whole)
        return node;

    struct gr_projection **link = &node->fields;
    for (; *link; link = &(*link)->sibling)
        if ((*link)->key_len == key_len && memcmp((*link)->key, key, key_len) == 0)
            return *link;

    /* The key is stored right after its node, in the same block. */
    struct gr_projection *field = gr_alloc_zeroed(1, sizeof *field + key_len + 1);
    if (!field)
        return NULL;
    field->key = memcpy(field + 1, key, key_len);
    field->key_len = key_len;
    *link = field;
    node->field_count++;
    return field;
}

struct gr_projection *gr_project_items(struct gr_projection *node)
{
    if (!node || node->whole)
        return node;
    if (!node->items)
        node->items = gr_projection_new();
    return node->items;
}

struct gr_projection *gr_project_at(struct gr_projection *node, const char *const keys[])
{
    for (; *keys; keys++)
        node = gr_project_key(node, *keys, strlen(*keys));
    return node;
}

void gr_project_whole(struct gr_projection *node)
{
    if (node)
        node->whole = true;
}

void gr_project_also(struct gr_projection *node, const struct gr_projection *other)
{
    if (other->whole)
        gr_project_whole(node);
    if (!node || node->whole)
        return;

    for (const struct gr_projection *field = other->fields; field; field = field->sibling)
        gr_project_also(gr_project_key(node, field->key, field->key_len), field);
    if (other->items)
        gr_project_also(gr_project_items(node), other->items);
}

bool gr_projections_overlap(const struct gr_projection *a, const struct gr_projection *b)
{
    if (!a || !b)
        return false;
    if (a->whole || b->whole)
        return true;
    if ((a->items && b->fields) || (a->fields && b->items))
        return true;

    for (const struct gr_projection *field = a->fields; field; field = field->sibling)
        if (gr_projections_overlap(field, gr_projection_get(b, field->key)))
            return true;
    return gr_projections_overlap(a->items, b->items);
}

size_t gr_projection_size(const struct gr_projection *node)
{
    if (!node)
        return 0;
    if (node->whole)
        return 1;

    size_t size = 1 + gr_projection_size(node->items);
    for (const struct gr_projection *field = node->fields; field; field = field->sibling)
        size += gr_projection_size(field);
    return size;
}

const struct gr_projection *gr_projection_get(const struct gr_projection *node, const char *key)
{
    if (!node || node->whole || node->items)
        return node;

    const struct gr_projection *field = node->fields;
    while (field && !gr_streq(field->key, key))
        field = field->sibling;
    return field;
}

bool gr_projection_reaches_at(const struct gr_projection *node, const char *const keys[])
{
    for (; *keys; keys++)
        node = gr_projection_get(node, *keys);
    return node != NULL;
}

void gr_projection_print(struct gr_buf *out, const struct gr_projection *node)
{
    if (!node || node->whole) {
        gr_buf_add_char(out, '*');
        return;
    }

    gr_buf_add_char(out, '{');
    for (const struct gr_projection *field = node->fields; field; field = field->sibling) {
        gr_buf_add_quoted(out, field->key, field->key_len);
        gr_projection_print(out, field);
    }
    if (node->items)
        gr_projection_print(out, node->items);
    gr_buf_add_char(out, '}');
}

/* What the two syntaxes of a document share: the tree that they build, with the line of each part and the rule
 * on repeated keys. document.c chooses between them. */
#pragma once

#include <grapnel/json/document.h>

/* A value and its place (see document.h), both owned. The place is NULL unless the caller asked for places. */
struct tree {
    json_t *value;
    json_t *place;
    size_t line;
};
void gr_tree_free(struct tree *tree);
#define gr_auto_tree gr_cleanup(gr_tree_free) struct tree

/* One reading of one text. */
struct loader {
    struct gr_document_options options;
    json_t *documents;
    gr_error *err;
};

/* A scalar, or an object or array that is still empty. */
struct tree gr_tree_take(const struct loader *loader, json_t *value, size_t line);

void gr_tree_add_item(struct tree *array, const struct tree *item);

/* Sets the field that key names. written holds the keys that the text has given this object so far; a YAML
 * merge may have added others, and those may be overridden. */
bool gr_tree_add_field(const struct loader *loader, struct tree *object, json_t *written, const struct gr_field *key,
                       size_t line, const struct tree *value);

void gr_tree_add_document(const struct loader *loader, const struct tree *document);

/* Each adds the documents of a text to the loader. The first fails with GR_INVALID if the text is not JSON. */
bool gr_load_json(const struct loader *loader, const char *text, size_t len);
bool gr_load_yaml(const struct loader *loader, const char *text, size_t len);

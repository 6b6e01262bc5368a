/* Documents that users write, in YAML or JSON, with scalars typed as kubectl types them. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* A place says where a value is in its text. It is an array: the line, and for an object or array the places
 * of its parts, under the same keys or positions as in the value. */
enum {
    GR_PLACE_LINE,
    GR_PLACE_PARTS
};

struct gr_document_options {
    const char *name;       /* errors start with "name:line: " */
    bool refuse_duplicates; /* a repeated key is GR_CONFLICT; otherwise the last wins, as in kubectl */
    bool is_lenient;        /* as kubectl is: a scalar's unknown tag is dropped, and a stray byte becomes U+FFFD */
    bool counts_each;       /* each document is a unit of work (see memory.h), so --max-memory bounds each alone */
    json_t *lines;          /* if set, an array that receives the line on which each document starts */
    json_t **places;        /* if set, receives a new array with the place of each document */
};

/* An array of the documents in a text. Empty YAML documents are left out, but JSON's null
 * gives that. Aliases are expanded into copies, within a budget. */
json_t *gr_documents_read_new(const char *text, size_t len, struct gr_document_options options, gr_error *err);

/* The same for a file ("-" is stdin), and for a file that must hold one document. */
json_t *gr_documents_load_new(const char *path, gr_error *err);
json_t *gr_document_load_new(const char *path, gr_error *err);

/* Appends one document as YAML. Strings are quoted wherever a reader might take them for anything else. */
bool gr_yaml_write(struct gr_buf *out, const json_t *value, gr_error *err);

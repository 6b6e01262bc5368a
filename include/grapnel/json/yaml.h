/* YAML to values and back, with scalars typed as kubectl types them. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

struct gr_yaml_options {
    const char *name;       /* errors start with "name:line: " */
    bool refuse_duplicates; /* with GR_CONFLICT; otherwise the last wins, as in kubectl */

    /* If set, receives an array with the place of each document. A place is
     * [line, parts], where parts mirrors an object or array with places. */
    json_t **places;
};

/* An array of the documents in a YAML or JSON text; empty ones are left out. Aliases
 * are expanded into copies, within a budget. */
json_t *gr_yaml_read_new(const char *text, size_t len, struct gr_yaml_options options, gr_error *err);

/* The same for a file ("-" is stdin), and for a file that must hold one document. */
json_t *gr_yaml_load_new(const char *path, gr_error *err);
json_t *gr_yaml_load_one_new(const char *path, gr_error *err);

/* Appends one document. Strings are quoted wherever a reader might take them for
 * anything else. */
bool gr_yaml_write(struct gr_buf *out, const json_t *value, gr_error *err);

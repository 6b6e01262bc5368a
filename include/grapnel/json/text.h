/* JSON text to values and back. Any thread may call.
 *
 * The reader is strict RFC 8259, and takes all that Go's encoder writes, some of
 * which jansson's own refuses: NUL in keys, integers past int64 (read as reals),
 * deep nesting, and half a surrogate pair (read as U+FFFD, as Go does). Of repeated
 * keys the last wins. Whether a text is accepted never depends on the projection. */
#pragma once

#include <grapnel/base/bounds.h>
#include <grapnel/json/projection.h>
#include <grapnel/json/value.h>

/* A NULL projection reads everything. GR_INVALID names the line and column, and
 * never quotes the text. */
json_t *gr_json_read_new(const char *text, size_t len, const struct gr_projection *projection, gr_error *err);

/* Reads the first of several values, and sets *used to where the next starts. */
json_t *gr_json_read_first_new(const char *text, size_t len, size_t *used, gr_error *err);

/* Compact or indented. Numbers come out as Go writes them: integers exactly, reals
 * in the fewest digits that read back the same. NULL is written as null. */
void gr_json_write(struct gr_buf *out, const json_t *value);
void gr_json_write_pretty(struct gr_buf *out, const json_t *value);
void gr_json_write_real(struct gr_buf *out, double value);

/* For a reader of YAML, as the API server is for an apply: not all JSON means the same to it.
 * This is compact JSON with more escapes, except that YAML's "? " comes before a long key. */
void gr_json_write_flow_yaml(struct gr_buf *out, const json_t *value);

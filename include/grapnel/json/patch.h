/* JSON Pointer (RFC 6901), JSON Patch (RFC 6902) and Merge Patch (RFC 7386).
 * Patches are only read, and nothing editable is shared with them. Any thread may call. */
#pragma once

#include <grapnel/json/projection.h>
#include <grapnel/json/value.h>

/* The unescaped tokens of a pointer, as an array of strings. */
json_t *gr_pointer_parse_new(const json_t *pointer, gr_error *err);

/* Whether a token could stand for a place in a list: an index, or its end. */
bool gr_pointer_is_position(const char *token);

/* Appends "/" and key, escaped. */
void gr_pointer_add(struct gr_buf *pointer, const char *key, size_t key_len);

/* What the first `count` tokens lead to, or NULL. */
json_t *gr_pointer_edit(json_t *root, const json_t *tokens, size_t count);

/* Whether one operation is well formed, whatever it is later applied to. */
bool gr_json_patch_check(const json_t *operation, gr_error *err);

/* Edits *document, or replaces it. After a failure it may be partly patched. */
bool gr_json_patch_apply(json_t **document, const json_t *patch, gr_error *err);

/* Replaces *document, as the API server does for an admission policy's JSONPatch. A failed test is no error, but undoes
 * the whole patch. A negative index counts from the end. replace adds a key that is missing, and copy takes one for
 * null. After a failure the document is unchanged. */
bool gr_admission_patch_apply(json_t **document, const json_t *patch, gr_error *err);

/* Writes the operations that turn a into b into an empty buffer, which stays empty if there are
 * none. Arrays of equal length are compared item by item, so one that was partly read is never
 * sent whole. */
void gr_json_patch_write_diff(struct gr_buf *out, const json_t *a, const json_t *b);

/* The same as an array. */
json_t *gr_json_patch_diff_new(const json_t *a, const json_t *b, gr_error *err);

/* Marks what applying the patch reads or moves. */
void gr_json_patch_project(const json_t *patch, struct gr_projection *document);

/* Edits *document, or replaces it. Returns whether it differs now. */
bool gr_merge_patch_apply(json_t **document, const json_t *patch);

/* The merge patch from a to b. A null in b's objects comes out as a removal, which
 * is all that the format can say; gr_merge_patch_is_exact tells whether that happened. */
json_t *gr_merge_patch_diff_new(const json_t *a, const json_t *b);
bool gr_merge_patch_is_exact(const json_t *a, const json_t *b, const json_t *patch);

/* JSON, patches and YAML. */
#include <grapnel/json/document.h>
#include <grapnel/json/patch.h>

#include "fuzz.h"
#include "json/skip.h"

static json_t *reread_new(const json_t *value)
{
    gr_auto_buf text = {0};
    gr_error err;
    gr_json_write(&text, value);
    return gr_json_read_new(text.data, text.len, NULL, &err);
}

/* The shortest digits for a real past 2^53 may read back as an integer that is only near it. */
static bool has_large_real(const json_t *value)
{
    bool found = json_real_value(value) > 0x1p53 || json_real_value(value) < -0x1p53;
    gr_each(item, value)
        found = found || has_large_real(item);
    gr_each_field(field, value)
        found = found || has_large_real(field.value);
    return found;
}

/* What jansson refuses and the API server sends. */
static bool is_beyond_jansson(const json_error_t *error)
{
    enum json_error_code code = json_error_code(error);
    return code == json_error_null_byte_in_key || code == json_error_numeric_overflow ||
           code == json_error_stack_overflow || strstr(error->text, "invalid Unicode");
}

static void check_projection(const char *text, size_t len, const json_t *whole)
{
    struct gr_projection *projection = gr_projection_new();
    gr_project_all(projection, "a", "b");
    gr_project_all(gr_project_items(gr_project(projection, "c")), "a");
    gr_error err;
    json_auto_t *part = gr_json_read_new(text, len, projection, &err);
    gr_projection_free(projection);
    require(!part == !whole);
    require(gr_json_equal(gr_get(part, "a", "b"), gr_get(whole, "a", "b")));
    require(json_array_size(gr_get(part, "c")) == json_array_size(gr_get(whole, "c")));
    gr_each(item, gr_get(whole, "c"))
        require(gr_json_equal(gr_get(item, "a"), gr_get(json_array_get(gr_get(part, "c"), gr_index(item)), "a")));
}

void fuzz_json(const char *terminated, size_t len)
{
    gr_autofree char *text = memcpy(gr_alloc(len), terminated, len); /* so that a read past its end shows */
    gr_error err;
    json_error_t error;
    json_auto_t *ours = gr_json_read_new(text, len, NULL, &err);
    json_auto_t *theirs = json_loadb(text, len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (memchr(text, 0, len)) /* jansson passes over a NUL in places */
        require(!ours);
    else
        require(theirs ? gr_json_equal(ours, theirs) : !ours || is_beyond_jansson(&error));
    check_projection(text, len, ours);

    struct scanner s = {text, .end = text + len};
    const char *skimmed = len && (*text == '{' || *text == '[') ? gr_skim_container(text, s.end, 0) : NULL;
    require(!skimmed || (gr_skip_value_bytewise(&s, 0) && s.at == skimmed));
    json_auto_t *again = ours && !has_large_real(ours) ? reread_new(ours) : gr_share_new(ours);
    require(gr_json_equal(again, ours));
}

/* [a, b]: b as a patch of each kind, and as the goal of one. */
void fuzz_patch(const char *text, size_t len)
{
    gr_error err;
    json_auto_t *both = gr_json_read_new(text, len, NULL, &err);
    const json_t *a = json_array_get(both, 0), *b = json_array_get(both, 1);
    if (!b || has_large_real(both))
        return;
    json_auto_t *patched = gr_json_copy(a), *merged = gr_json_copy(a), *reached = gr_json_copy(a);
    if (json_array_size(b) <= 8) /* each copy can double the document */
        gr_json_patch_apply(&patched, b, &err);
    gr_merge_patch_apply(&merged, b);

    json_auto_t *diff = gr_json_patch_diff_new(a, b, &err), *merge_diff = gr_merge_patch_diff_new(a, merged);
    require(gr_json_patch_apply(&reached, diff, &err) && gr_json_equal(reached, b));
    require(gr_merge_patch_is_exact(a, merged, merge_diff));
    json_auto_t *untouched = gr_json_read_new(text, len, NULL, &err);
    require(gr_json_equal(both, untouched));
}

void fuzz_yaml(const char *text, size_t len)
{
    gr_error err;
    json_auto_t *places = NULL;
    struct gr_document_options options = {.name = "f", .refuse_duplicates = true, .places = &places};
    json_auto_t *strict = gr_documents_read_new(text, len, options, &err);
    require(strict ? json_array_size(places) == json_array_size(strict) : gr_starts_with(err.text, "f:"));
    json_auto_t *documents = gr_documents_read_new(text, len, (struct gr_document_options){.name = "f"}, &err);
    gr_each(document, has_large_real(documents) ? NULL : documents) {
        gr_auto_buf written = {0};
        require(gr_yaml_write(&written, document, &err));
        json_auto_t *again =
            gr_documents_read_new(written.data, written.len, (struct gr_document_options){.name = "f"}, &err);
        require(again ? gr_json_equal(json_array_get(again, 0), document) : strstr(err.text, "200 levels") != NULL);
    }
}

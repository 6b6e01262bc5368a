/* Computes RFC 6902 patches. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

struct differ {
    struct gr_buf *text;
    struct gr_buf path;
};

static void diff(struct differ *d, const json_t *a, const json_t *b);

static void emit(const struct differ *d, const char *verb, const json_t *value)
{
    gr_buf_add_text(d->text, d->text->len ? ",{\"op\":\"" : "[{\"op\":\"");
    gr_buf_add_text(d->text, verb);
    gr_buf_add_text(d->text, "\",\"path\":");
    gr_buf_add_quoted(d->text, gr_buf_text(&d->path), d->path.len);
    if (value) {
        gr_buf_add_text(d->text, ",\"value\":");
        gr_json_write(d->text, value);
    }
    gr_buf_add_char(d->text, '}');
}

static void diff_field(struct differ *d, const struct gr_field *field, const json_t *a, const json_t *b)
{
    if (a == b)
        return;
    size_t len = d->path.len;
    gr_pointer_add(&d->path, field->key, field->key_len);
    diff(d, a, b);
    gr_buf_truncate(&d->path, len);
}

static void diff_item(struct differ *d, size_t index, const json_t *a, const json_t *b)
{
    if (a == b)
        return;
    size_t len = d->path.len;
    gr_buf_add_char(&d->path, '/');
    gr_buf_add_number(&d->path, index);
    diff(d, a, b);
    gr_buf_truncate(&d->path, len);
}

static void diff_objects(struct differ *d, const json_t *a, const json_t *b)
{
    size_t shared = 0;
    gr_each_field(field, a) {
        const json_t *other = gr_get_same(b, &field);
        shared += other != NULL;
        diff_field(d, &field, field.value, other);
    }
    gr_each_field(field, shared < json_object_size(b) ? b : NULL)
        if (!gr_get_same(a, &field))
            diff_field(d, &field, NULL, field.value);
}

/* Sets aside the common tail, so that one insertion or removal is one operation.
 * Linear, where a shortest edit script would be quadratic. */
static void diff_arrays(struct differ *d, const json_t *a, const json_t *b)
{
    size_t a_end = json_array_size(a), b_end = json_array_size(b);
    while (a_end != b_end && a_end && b_end &&
           gr_json_equal(json_array_get(a, a_end - 1), json_array_get(b, b_end - 1))) {
        a_end--;
        b_end--;
    }
    for (size_t i = 0; i < b_end; i++)
        diff_item(d, i, i < a_end ? json_array_get(a, i) : NULL, json_array_get(b, i));
    for (size_t i = a_end; i > b_end; i--)
        diff_item(d, i - 1, json_array_get(a, i - 1), NULL);
}

static void diff(struct differ *d, const json_t *a, const json_t *b)
{
    if (!a || !b)
        emit(d, a ? "remove" : "add", b);
    else if (json_is_object(a) && json_is_object(b))
        diff_objects(d, a, b);
    else if (json_is_array(a) && json_is_array(b))
        diff_arrays(d, a, b);
    else if (!gr_json_equal(a, b))
        emit(d, "replace", b);
}

void gr_json_patch_write_diff(struct gr_buf *out, const json_t *a, const json_t *b)
{
    struct differ d = {.text = out};
    if (a != b)
        diff(&d, a, b);
    gr_buf_free(&d.path);
    gr_buf_separate(out, "]");
}

json_t *gr_json_patch_diff_new(const json_t *a, const json_t *b, gr_error *err)
{
    gr_auto_buf text = {0};
    gr_json_patch_write_diff(&text, a, b);
    if (gr_memory_failed() && !gr_fail_memory(err))
        return NULL;
    return text.len ? gr_json_read_new(text.data, text.len, NULL, err) : gr_or_no_memory(json_array(), err);
}

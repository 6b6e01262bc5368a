/* Computes RFC 6902 patches. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

enum {
    USUAL_PATCH_SIZE = 1000 /* malloc's fastest path ends just above this */
};

/* The last step of a path, with those before it. Most values are the same on both sides, so a step becomes text only
 * when an operation needs it. The root is NULL. */
struct step {
    struct step *before;
    const struct gr_field *field; /* NULL for an index */
    size_t index;
    size_t pointer_len; /* of the path up to here, once that is at the start of the differ's pointer */
};

struct differ {
    struct gr_buf *text;
    struct gr_buf pointer;
};

static void diff(struct differ *differ, struct step *path, const json_t *a, const json_t *b);

/* Keeps what the previous operation's pointer has in common with this one. */
static void set_pointer(struct gr_buf *pointer, struct step *path)
{
    if (!path || path->pointer_len) {
        gr_buf_truncate(pointer, path ? path->pointer_len : 0);
        return;
    }

    set_pointer(pointer, path->before);
    if (path->field) {
        gr_pointer_add(pointer, path->field->key, path->field->key_len);
    } else {
        gr_buf_add_char(pointer, '/');
        gr_buf_add_number(pointer, path->index);
    }
    path->pointer_len = pointer->len;
}

static void emit(struct differ *differ, const char *op, struct step *path, const json_t *value)
{
    set_pointer(&differ->pointer, path);
    if (!differ->text->len)
        gr_buf_reserve(differ->text, USUAL_PATCH_SIZE);

    gr_buf_add_text(differ->text, differ->text->len ? ",{\"op\":\"" : "[{\"op\":\"");
    gr_buf_add_text(differ->text, op);
    gr_buf_add_text(differ->text, "\",\"path\":");
    gr_buf_add_quoted(differ->text, gr_buf_text(&differ->pointer), differ->pointer.len);
    if (value) {
        gr_buf_add_text(differ->text, ",\"value\":");
        gr_json_write(differ->text, value);
    }
    gr_buf_add_char(differ->text, '}');
}

static bool has_same_key(const struct gr_field *a, const struct gr_field *b)
{
    return a->key_len == b->key_len && memcmp(a->key, b->key, a->key_len) == 0;
}

/* b is nearly always an edited copy of a, with a's keys in their order and any new ones last. As long as that holds,
 * no key is looked up. */
static void diff_objects(struct differ *differ, struct step *path, const json_t *a, const json_t *b)
{
    struct gr_field in_a = gr_first_field(a);
    struct gr_field in_b = gr_first_field(b);
    for (; in_a.value && in_b.value && has_same_key(&in_a, &in_b); gr_next_field(&in_a), gr_next_field(&in_b))
        diff(differ, &(struct step){.before = path, .field = &in_a}, in_a.value, in_b.value);

    bool has_other_order = in_a.value != NULL;
    for (; in_a.value; gr_next_field(&in_a))
        diff(differ, &(struct step){.before = path, .field = &in_a}, in_a.value, gr_get_same(b, &in_a));
    for (; in_b.value; gr_next_field(&in_b))
        if (!has_other_order || !gr_get_same(a, &in_b))
            diff(differ, &(struct step){.before = path, .field = &in_b}, NULL, in_b.value);
}

/* Sets aside the common tail, so that one insertion or removal is one operation.
 * Linear, where a shortest edit script would be quadratic. */
static void diff_arrays(struct differ *differ, struct step *path, const json_t *a, const json_t *b)
{
    size_t a_end = json_array_size(a);
    size_t b_end = json_array_size(b);
    while (a_end != b_end && a_end && b_end &&
           gr_json_equal(json_array_get(a, a_end - 1), json_array_get(b, b_end - 1))) {
        a_end--;
        b_end--;
    }

    for (size_t i = 0; i < b_end; i++) {
        const json_t *old = i < a_end ? json_array_get(a, i) : NULL;
        diff(differ, &(struct step){.before = path, .index = i}, old, json_array_get(b, i));
    }
    /* From the back, so that one removal does not shift the next. */
    for (size_t i = a_end; i > b_end; i--)
        diff(differ, &(struct step){.before = path, .index = i - 1}, json_array_get(a, i - 1), NULL);
}

/* One of a and b may be NULL, for a value that is only in the other. */
static void diff(struct differ *differ, struct step *path, const json_t *a, const json_t *b)
{
    if (a == b)
        return;

    if (!a)
        emit(differ, "add", path, b);
    else if (!b)
        emit(differ, "remove", path, NULL);
    else if (json_is_object(a) && json_is_object(b))
        diff_objects(differ, path, a, b);
    else if (json_is_array(a) && json_is_array(b))
        diff_arrays(differ, path, a, b);
    else if (!gr_json_equal(a, b))
        emit(differ, "replace", path, b);
}

void gr_json_patch_write_diff(struct gr_buf *out, const json_t *a, const json_t *b)
{
    struct differ differ = {.text = out};
    diff(&differ, NULL, a, b);
    gr_buf_free(&differ.pointer);
    gr_buf_separate(out, "]");
}

json_t *gr_json_patch_diff_new(const json_t *a, const json_t *b, gr_error *err)
{
    gr_auto_buf text = {0};
    gr_json_patch_write_diff(&text, a, b);
    if (text.failed)
        return gr_or_no_memory(NULL, err);
    if (!text.len)
        return gr_or_no_memory(json_array(), err);
    return gr_json_read_new(text.data, text.len, NULL, err);
}

/* Reads, edits, copies and compares jansson values. */
#include <grapnel/base/recycle.h>
#include <grapnel/json/value.h>

void gr_json_start(void)
{
    json_set_alloc_funcs(gr_recycled_alloc, gr_recycled_free);
    json_object_seed(0);
}

struct gr_path gr_path_of(const char *const keys[])
{
    struct gr_path path = {.keys = keys};
    while (keys[path.count])
        path.count++;
    return path;
}

const json_t *gr_get_at(const json_t *root, struct gr_path path)
{
    for (size_t i = 0; root && i < path.count; i++)
        root = json_object_get(root, path.keys[i]);
    return root;
}

bool gr_is_blank(const json_t *value)
{
    if (json_is_number(value) || json_is_true(value))
        return false;
    return !json_string_length(value) && !json_array_size(value) && !json_object_size(value);
}

bool gr_is_plain_string(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool leads_somewhere(struct gr_path path)
{
    for (size_t i = 0; i < path.count; i++)
        if (!path.keys[i])
            return false;
    return path.count > 0;
}

void gr_put_at(json_t *root, json_t *value, struct gr_path path)
{
    if (!leads_somewhere(path)) {
        json_decref(value);
        return;
    }

    for (size_t i = 0; i + 1 < path.count; i++) {
        json_t *parent = root;
        root = json_object_get(parent, path.keys[i]);
        if (value && !json_is_object(root)) {
            json_object_set_new_nocheck(parent, path.keys[i], json_object());
            root = json_object_get(parent, path.keys[i]);
        }
    }

    const char *last_key = path.keys[path.count - 1];
    if (value)
        json_object_set_new_nocheck(root, last_key, value);
    else
        json_object_del(root, last_key);
}

void gr_put_default_at(json_t *root, json_t *value, struct gr_path path)
{
    if (value && gr_is_blank(gr_get_at(root, path)))
        gr_put_at(root, value, path);
    else
        json_decref(value);
}

json_t *gr_text_or_absent_new(const char *text)
{
    return gr_is_empty(text) ? NULL : gr_string_new(text);
}

json_t *gr_edit_list_at(json_t *root, struct gr_path path)
{
    const json_t *list = gr_get_at(root, path);
    if (!json_is_array(list))
        gr_put_at(root, json_array(), path);
    return (json_t *)gr_get_at(root, path);
}

void gr_set_fields(json_t *to, const json_t *from)
{
    gr_each_field(field, from)
        gr_put_same(to, &field, gr_json_copy(field.value));
}

json_t *gr_string_new(const char *text)
{
    return json_string_nocheck(text);
}

json_t *gr_string_format_new(const char *fmt, ...)
{
    gr_auto_buf text = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&text, fmt, args);
    va_end(args);
    return gr_string_new(gr_buf_text(&text));
}

json_t *gr_strings_new(const char *const strings[])
{
    json_t *array = json_array();
    for (; *strings; strings++)
        json_array_append_new(array, gr_string_new(*strings));
    return array;
}

const char **gr_string_list_new(const json_t *array)
{
    const char **list = gr_alloc_zeroed(json_array_size(array) + 1, sizeof *list);
    if (!list)
        return NULL;
    gr_each(item, array)
        list[gr_index(item)] = gr_or(json_string_value(item), "");
    return list;
}

json_t *gr_json_copy(const json_t *value)
{
    if (json_is_object(value)) {
        json_t *copy = json_object();
        gr_set_fields(copy, value);
        return copy;
    }
    if (json_is_array(value)) {
        json_t *copy = json_array();
        gr_each(item, value)
            json_array_append_new(copy, gr_json_copy(item));
        return copy;
    }
    return gr_share_new(value);
}

/* Both conversions are checked, since a large integer has no exact double. */
static bool integer_equals_real(json_int_t integer, double real)
{
    return (double)integer == real && real < 0x1p63 && (json_int_t)real == integer;
}

static bool numbers_equal(const json_t *a, const json_t *b)
{
    if (json_is_integer(a) && json_is_integer(b))
        return json_integer_value(a) == json_integer_value(b);
    if (json_is_integer(a))
        return integer_equals_real(json_integer_value(a), json_real_value(b));
    if (json_is_integer(b))
        return integer_equals_real(json_integer_value(b), json_real_value(a));
    return json_real_value(a) == json_real_value(b);
}

static bool containers_equal(const json_t *a, const json_t *b)
{
    if (json_array_size(a) != json_array_size(b) || json_object_size(a) != json_object_size(b))
        return false;
    gr_each(item, a)
        if (!gr_json_equal(item, json_array_get(b, gr_index(item))))
            return false;
    gr_each_field(field, a)
        if (!gr_json_equal(field.value, gr_get_same(b, &field)))
            return false;
    return true;
}

bool gr_json_equal(const json_t *a, const json_t *b)
{
    if (a == b)
        return true;
    if (json_is_number(a) && json_is_number(b))
        return numbers_equal(a, b);
    if (!a || !b || json_typeof(a) != json_typeof(b))
        return false;
    if (json_is_string(a))
        return json_equal(a, b);
    return containers_equal(a, b);
}

static bool fields_mean_the_same(const json_t *a, const json_t *b)
{
    gr_each_field(field, a)
        if (!gr_json_means_the_same(field.value, gr_get_same(b, &field)))
            return false;
    gr_each_field(field, b)
        if (!gr_get_same(a, &field) && !gr_json_means_the_same(NULL, field.value))
            return false;
    return true;
}

bool gr_json_means_the_same(const json_t *a, const json_t *b)
{
    bool a_is_like_a_map = json_is_object(a) || gr_is_blank(a);
    bool b_is_like_a_map = json_is_object(b) || gr_is_blank(b);
    if (a_is_like_a_map && b_is_like_a_map)
        return fields_mean_the_same(a, b);
    if (!json_is_array(a) || !json_is_array(b) || json_array_size(a) != json_array_size(b))
        return gr_json_equal(a, b);

    gr_each(item, a)
        if (!gr_json_means_the_same(item, json_array_get(b, gr_index(item))))
            return false;
    return true;
}

const char *gr_json_type_name(const json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object",
        [JSON_ARRAY] = "a list",
        [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number",
        [JSON_REAL] = "a number",
        [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",
        [JSON_NULL] = "null",
    };
    return value ? names[json_typeof(value)] : "absent";
}

bool gr_list_has(const json_t *array, const char *text)
{
    gr_each(item, array)
        if (gr_streq(json_string_value(item), text))
            return true;
    return false;
}

bool gr_list_holds(const json_t *array, const json_t *value)
{
    gr_each(item, array)
        if (gr_json_equal(item, value))
            return true;
    return false;
}

void gr_list_add_once(json_t *array, const char *text)
{
    if (!gr_list_has(array, text))
        json_array_append_new(array, gr_string_new(text));
}

const json_t *gr_get_item(const json_t *array, const char *key, const char *text)
{
    gr_each(item, array)
        if (gr_streq(gr_get_str(item, key), text))
            return item;
    return NULL;
}

json_t *gr_list_index_new(const json_t *array, const char *key)
{
    json_t *index = json_object();
    gr_each(item, array) {
        const char *text = gr_get_str(item, key);
        if (text && !gr_get(index, text))
            gr_put(index, json_incref(item), text);
    }
    return index;
}

void gr_list_remove(json_t *array, const char *key, const char *text)
{
    for (size_t i = json_array_size(array); i > 0; i--) {
        const json_t *item = json_array_get(array, i - 1);
        if (gr_streq(json_string_value(key ? gr_get(item, key) : item), text))
            json_array_remove(array, i - 1);
    }
}

struct ordering {
    int (*compare)(const json_t *a, const json_t *b);
};

static int compare_items(const void *a, const void *b, void *ordering)
{
    return ((struct ordering *)ordering)->compare(*(json_t *const *)a, *(json_t *const *)b);
}

void gr_list_sort(json_t *array, int (*compare)(const json_t *a, const json_t *b))
{
    size_t count = json_array_size(array);
    gr_autofree json_t **items = gr_alloc_zeroed(count, sizeof(json_t *));
    if (!items)
        return;
    gr_each(item, array)
        items[gr_index(item)] = json_incref(item);
    qsort_r(items, count, sizeof(json_t *), compare_items, &(struct ordering){compare});
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, items[i]);
}

int gr_compare_strings(const json_t *a, const json_t *b)
{
    return strcmp(gr_or(json_string_value(a), ""), gr_or(json_string_value(b), ""));
}

struct gr_field gr_first_field(const json_t *object)
{
    struct gr_field field = {.object = (json_t *)object, .next = json_object_iter((json_t *)object)};
    gr_next_field(&field);
    return field;
}

void gr_next_field(struct gr_field *field)
{
    void *at = field->next;
    if (!at) {
        field->value = NULL;
        return;
    }

    field->key = json_object_iter_key(at);
    field->key_len = json_object_iter_key_len(at);
    field->value = json_object_iter_value(at);
    field->next = json_object_iter_next(field->object, at);
}

/* Reading and editing jansson values by a path of keys.
 *
 * What `get` and `edit` lend is valid until the root is changed or freed. `put` consumes its value, even on
 * failure. NULL is accepted everywhere and means absent: a path with a NULL key leads nowhere, so reading it
 * gives NULL and writing it does nothing. Many threads may read one value as long as none changes it. */
#pragma once

#include <grapnel/base/text.h>

#include <jansson.h>

/* Sends jansson's allocations through memory.h. Call once, before any thread starts. */
void gr_json_start(void);

struct gr_path {
    const char *const *keys;
    size_t count;
};
#define GR_PATH(...) ((struct gr_path){GR_STRINGS(__VA_ARGS__), GR_COUNT(GR_STRINGS(__VA_ARGS__)) - 1})

/* For a path that is kept in a table, as a NULL-terminated list. */
struct gr_path gr_path_of(const char *const keys[]);

const json_t *gr_get_at(const json_t *root, struct gr_path path);
#define gr_get(root, ...) gr_get_at(root, GR_PATH(__VA_ARGS__))
#define gr_edit(root, ...) ((json_t *)gr_get((json_t *){root}, __VA_ARGS__))

/* If the value is absent or of another type: NULL, "", 0 and false. */
#define gr_get_str(root, ...) json_string_value(gr_get(root, __VA_ARGS__))
#define gr_get_text(root, ...) gr_or(gr_get_str(root, __VA_ARGS__), "")
#define gr_get_int(root, ...) ((int64_t)json_integer_value(gr_get(root, __VA_ARGS__)))
#define gr_get_bool(root, ...) gr_is_true(gr_get(root, __VA_ARGS__))

static inline bool gr_is_true(const json_t *value)
{
    return json_is_true(value);
}

/* Neither absent nor null. */
static inline bool gr_is_set(const json_t *value)
{
    return value && !json_is_null(value);
}

/* Absent, null, false, "", [] or {}. */
bool gr_is_blank(const json_t *value);

/* A string without a NUL, which C's string functions would stop at. */
bool gr_is_plain_string(const json_t *value);

/* Sets a value, making objects of the steps before it. A NULL value removes the key. */
void gr_put_at(json_t *root, json_t *value, struct gr_path path);
#define gr_put(root, value, ...) gr_put_at(root, value, GR_PATH(__VA_ARGS__))
#define gr_remove(root, ...) gr_put(root, NULL, __VA_ARGS__)

/* Sets a string, or removes the key if text is NULL or empty. */
#define gr_set_text(root, text, ...) gr_put(root, gr_text_or_absent_new(text), __VA_ARGS__)
json_t *gr_text_or_absent_new(const char *text);

/* Sets a value only where what is there is blank. */
void gr_put_default_at(json_t *root, json_t *value, struct gr_path path);
#define gr_put_default(root, value, ...) gr_put_default_at(root, value, GR_PATH(__VA_ARGS__))

/* The array at a path, made if it is absent or of another type. */
json_t *gr_edit_list_at(json_t *root, struct gr_path path);
#define gr_edit_list(root, ...) gr_edit_list_at(root, GR_PATH(__VA_ARGS__))

/* Copies every field of from into the object to. */
void gr_set_fields(json_t *to, const json_t *from);

/* A string of any bytes; the writer deals with those that are not UTF-8. */
json_t *gr_string_new(const char *text);
json_t *gr_string_format_new(const char *fmt, ...) GR_PRINTF(1, 2);
json_t *gr_strings_new(const char *const strings[]);

/* The strings of an array as a NULL-terminated list. Free the list, not its items. */
const char **gr_string_list_new(const json_t *array);

/* Another reference to a value that neither holder will change. */
static inline json_t *gr_share_new(const json_t *value)
{
    return json_incref((json_t *)value);
}

/* A deep copy that keeps NULs in keys. Scalars are shared: never change one in place. */
json_t *gr_json_copy(const json_t *value);

/* Deep equality, with numbers by exact value (1 equals 1.0). NULL equals NULL. */
bool gr_json_equal(const json_t *a, const json_t *b);

/* The same, with absent, null, false, "", [] and {} all alike: a typed client drops some, and adds others. */
bool gr_json_means_the_same(const json_t *a, const json_t *b);

/* "an object", "a list", "a string" and so on, for messages. */
const char *gr_json_type_name(const json_t *value);

bool gr_list_has(const json_t *array, const char *text);
bool gr_list_holds(const json_t *array, const json_t *value);
void gr_list_add_once(json_t *array, const char *text);

/* The first item whose field key is the string text. */
const json_t *gr_get_item(const json_t *array, const char *key, const char *text);

/* For many such questions: a map from each such string to its first item. */
json_t *gr_list_index_new(const json_t *array, const char *key);

/* Drops the items whose field key is the string text, or with a NULL key, that are. */
void gr_list_remove(json_t *array, const char *key, const char *text);

/* Sorts an array in place. */
void gr_list_sort(json_t *array, int (*compare)(const json_t *a, const json_t *b));

int gr_compare_strings(const json_t *a, const json_t *b); /* bytewise */

/* gr_each(item, array) declares item; gr_index(item) is its position. */
struct gr_cursor {
    const json_t *array;
    size_t next;
    bool done;
};
#define gr_each(item, list) \
    for (struct gr_cursor item##_at = {.array = (list)}; !item##_at.done; item##_at.done = true) \
        for (json_t * (item) = NULL; ((item) = json_array_get(item##_at.array, item##_at.next++));)
#define gr_index(item) (item##_at.next - 1)

/* gr_each_field(field, object) declares field. It is safe to remove that field,
 * after which its key and value must not be used. */
struct gr_field {
    const char *key;
    size_t key_len;
    json_t *value;
    json_t *object;
    void *next;
};
struct gr_field gr_first_field(const json_t *object);
void gr_next_field(struct gr_field *field);
#define gr_each_field(field, of) \
    for (struct gr_field field = gr_first_field(of); (field).value; gr_next_field(&(field)))

/* What another object holds under the same key. */
static inline json_t *gr_get_same(const json_t *object, const struct gr_field *field)
{
    return json_object_getn(object, field->key, field->key_len);
}

static inline void gr_put_same(json_t *object, const struct gr_field *field, json_t *value)
{
    json_object_setn_new_nocheck(object, field->key, field->key_len, value);
}

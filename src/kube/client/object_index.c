/* Each object is in a list for its kind, and in one each for its namespace, its name, both, and each of its labels.
 * A query reads the shortest list that it can.
 *
 * The lists hold entries. An entry looks like an object with only its identity and labels, and has the whole as text,
 * which takes a tenth of the memory. */
#include <grapnel/json/text.h>

#include "object_index.h"

/* A text that is cut short only makes two lists one, since every candidate is then tested in full. */
struct list_key {
    char text[768];
};

static struct list_key key_for(const char *group, const char *kind, const char *aspect, const char *first,
                               const char *second)
{
    struct list_key key;
    gr_print(key.text, sizeof key.text, "%s.%s %s %s %s", kind, group, aspect, first, second);
    return key;
}

static const json_t *get_list(const struct object_index *index, struct list_key key)
{
    json_t **list = gr_map_find(&index->lists, key.text);
    return list ? *list : NULL;
}

static const json_t *get_last(const json_t *list)
{
    return json_array_get(list, json_array_size(list) - 1);
}

void gr_index_begin(struct object_index *index)
{
    *index = (struct object_index){.entries = json_array(), .lists.value_size = sizeof(json_t *)};
}

void gr_index_free(struct object_index *index)
{
    gr_each_in_map(json_t *, list, &index->lists)
        json_decref(*list);
    gr_map_clear(&index->lists);
    json_decref(index->entries);
}

const char *gr_index_namespace_of(const json_t *object)
{
    return gr_or(gr_namespace_of(object), "default");
}

typedef void list_change(struct object_index *index, struct list_key key, const json_t *entry);

static void change_lists(struct object_index *index, const json_t *entry, list_change *change)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(entry));
    const char *kind = gr_kind_of(entry);
    const char *namespace = gr_index_namespace_of(entry);
    const char *name = gr_name_of(entry);

    change(index, key_for(type.group, kind, "all", "", ""), entry);
    change(index, key_for(type.group, gr_guess_plural(kind).text, "plural", "", ""), entry);
    change(index, key_for(type.group, kind, "namespace", namespace, ""), entry);
    change(index, key_for(type.group, kind, "name", name, ""), entry);
    change(index, key_for(type.group, kind, "object", namespace, name), entry);
    gr_each_field(label, gr_get(entry, "metadata", "labels"))
        change(index, key_for(type.group, kind, "label", label.key, gr_or(json_string_value(label.value), "")), entry);
}

static void append_to_list(struct object_index *index, struct list_key key, const json_t *entry)
{
    json_t **list = gr_map_ensure(&index->lists, key.text);
    if (!list)
        return;
    if (!*list)
        *list = json_array();
    if (get_last(*list) != entry)
        json_array_append_new(*list, gr_share_new(entry));
}

static void drop_from_list(struct object_index *index, struct list_key key, const json_t *entry)
{
    json_t **list = gr_map_find(&index->lists, key.text);
    if (list && get_last(*list) == entry)
        json_array_remove(*list, json_array_size(*list) - 1);
}

void gr_index_add(struct object_index *index, const json_t *object)
{
    json_t *entry = gr_object_new(gr_ref_of(object));
    gr_put(entry, gr_json_copy(gr_get(object, "metadata", "labels")), "metadata", "labels");
    gr_auto_buf text = {0};
    gr_json_write(&text, object);
    gr_put(entry, json_stringn_nocheck(gr_buf_text(&text), text.len), "text");

    if (json_array_append_new(index->entries, entry) == 0)
        change_lists(index, entry, append_to_list);
}

void gr_index_remove_last(struct object_index *index)
{
    change_lists(index, get_last(index->entries), drop_from_list);
    json_array_remove(index->entries, json_array_size(index->entries) - 1);
}

static const json_t *shorter(const json_t *a, const json_t *b)
{
    return json_array_size(a) <= json_array_size(b) ? a : b;
}

static const json_t *get_candidates(const struct object_index *index, const struct object_query *query)
{
    const char *group = query->group;
    const char *kind = query->kind;
    if (query->name && query->namespace)
        return get_list(index, key_for(group, kind, "object", query->namespace, query->name));
    if (query->name)
        return get_list(index, key_for(group, kind, "name", query->name, ""));

    const json_t *best = get_list(index, key_for(group, kind, "all", "", ""));
    if (query->namespace)
        best = get_list(index, key_for(group, kind, "namespace", query->namespace, ""));
    gr_each_field(label, gr_get(query->selector, "matchLabels")) {
        struct list_key key = key_for(group, kind, "label", label.key, gr_or(json_string_value(label.value), ""));
        best = shorter(best, get_list(index, key));
    }
    return best;
}

static bool matches(const json_t *entry, const struct object_query *query)
{
    if (!gr_is_of_kind(entry, query->group, query->kind))
        return false;
    if (query->name && !gr_streq(gr_name_of(entry), query->name))
        return false;
    if (query->namespace && !gr_streq(gr_index_namespace_of(entry), query->namespace))
        return false;
    return gr_selector_matches(query->selector, gr_get(entry, "metadata", "labels"));
}

/* Objects whose names are yet to be generated are all different. */
static bool is_replaced(const struct object_index *index, const json_t *entry, const struct object_query *query)
{
    const char *name = gr_name_of(entry);
    if (!*name)
        return false;

    struct list_key key = key_for(query->group, query->kind, "object", gr_index_namespace_of(entry), name);
    return get_last(get_list(index, key)) != entry;
}

static json_t *object_new(const json_t *entry)
{
    const json_t *text = gr_get(entry, "text");
    gr_error ignored; /* it is our own text */
    return gr_json_read_new(gr_or(json_string_value(text), ""), json_string_length(text), NULL, &ignored);
}

json_t *gr_index_find_new(const struct object_index *index, struct object_query query)
{
    json_t *found = json_array();
    gr_each(entry, get_candidates(index, &query))
        if (matches(entry, &query) && !is_replaced(index, entry, &query))
            json_array_append_new(found, object_new(entry));
    return found;
}

struct gr_ref gr_index_get_by_plural(const struct object_index *index, const char *group, const char *plural)
{
    return gr_ref_of(get_last(get_list(index, key_for(group, plural, "plural", "", ""))));
}

/* Each object is in a list for its kind, and in one each for its namespace, its name, both, and each of its labels.
 * A query reads the shortest list that it can. */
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
    *index = (struct object_index){.objects = json_array(), .lists.value_size = sizeof(json_t *)};
}

void gr_index_free(struct object_index *index)
{
    gr_each_in_map(json_t *, list, &index->lists)
        json_decref(*list);
    gr_map_clear(&index->lists);
    json_decref(index->objects);
}

const char *gr_index_namespace_of(const json_t *object)
{
    return gr_or(gr_namespace_of(object), "default");
}

typedef void list_change(struct object_index *index, struct list_key key, const json_t *object);

static void change_lists(struct object_index *index, const json_t *object, list_change *change)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(object));
    const char *kind = gr_kind_of(object);
    const char *namespace = gr_index_namespace_of(object);
    const char *name = gr_name_of(object);

    change(index, key_for(type.group, kind, "all", "", ""), object);
    change(index, key_for(type.group, gr_guess_plural(kind).text, "plural", "", ""), object);
    change(index, key_for(type.group, kind, "namespace", namespace, ""), object);
    change(index, key_for(type.group, kind, "name", name, ""), object);
    change(index, key_for(type.group, kind, "object", namespace, name), object);
    gr_each_field(label, gr_get(object, "metadata", "labels"))
        change(index, key_for(type.group, kind, "label", label.key, gr_or(json_string_value(label.value), "")), object);
}

static void append_to_list(struct object_index *index, struct list_key key, const json_t *object)
{
    json_t **list = gr_map_ensure(&index->lists, key.text);
    if (!list)
        return;
    if (!*list)
        *list = json_array();
    if (get_last(*list) != object)
        json_array_append_new(*list, gr_share_new(object));
}

static void drop_from_list(struct object_index *index, struct list_key key, const json_t *object)
{
    json_t **list = gr_map_find(&index->lists, key.text);
    if (list && get_last(*list) == object)
        json_array_remove(*list, json_array_size(*list) - 1);
}

void gr_index_add(struct object_index *index, const json_t *object)
{
    if (json_array_append_new(index->objects, gr_share_new(object)) == 0)
        change_lists(index, object, append_to_list);
}

void gr_index_remove_last(struct object_index *index)
{
    change_lists(index, get_last(index->objects), drop_from_list);
    json_array_remove(index->objects, json_array_size(index->objects) - 1);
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

static bool matches(const json_t *object, const struct object_query *query)
{
    if (!gr_is_of_kind(object, query->group, query->kind))
        return false;
    if (query->name && !gr_streq(gr_name_of(object), query->name))
        return false;
    if (query->namespace && !gr_streq(gr_index_namespace_of(object), query->namespace))
        return false;
    return gr_selector_matches(query->selector, gr_get(object, "metadata", "labels"));
}

/* Objects whose names are yet to be generated are all different. */
static bool is_replaced(const struct object_index *index, const json_t *object, const struct object_query *query)
{
    const char *name = gr_name_of(object);
    if (!*name)
        return false;

    struct list_key key = key_for(query->group, query->kind, "object", gr_index_namespace_of(object), name);
    return get_last(get_list(index, key)) != object;
}

json_t *gr_index_find_new(const struct object_index *index, struct object_query query)
{
    json_t *found = json_array();
    gr_each(object, get_candidates(index, &query))
        if (matches(object, &query) && !is_replaced(index, object, &query))
            json_array_append(found, object);
    return found;
}

const json_t *gr_index_get_by_plural(const struct object_index *index, const char *group, const char *plural)
{
    return get_last(get_list(index, key_for(group, plural, "plural", "", "")));
}

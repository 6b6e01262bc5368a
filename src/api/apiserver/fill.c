/* The small edits that defaults, plugins and preparation have in common. */
#include "defaults.h"

void gr_fill_at(json_t *root, json_t *value, struct gr_path path)
{
    if (value && !gr_is_set(gr_get_at(root, path)))
        gr_put_at(root, value, path);
    else
        json_decref(value);
}

void gr_fill_fields_at(json_t *root, const json_t *from, struct gr_path path)
{
    if (json_object_size(from) == 0)
        return;

    gr_fill_at(root, json_object(), path);
    json_t *map = (json_t *)gr_get_at(root, path);
    gr_each_field(field, from)
        if (!gr_get_same(map, &field))
            gr_put_same(map, &field, gr_json_copy(field.value));
}

json_t *gr_containers_new(const json_t *spec)
{
    json_t *containers = json_array();
    gr_each_text(list, "initContainers", "containers")
        gr_each(container, gr_get(spec, *list))
            json_array_append(containers, container);
    return containers;
}

void gr_add_note(json_t *notes, const char *fmt, ...)
{
    if (!notes)
        return;

    char text[2048];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);
    gr_list_add_once(notes, text);
}

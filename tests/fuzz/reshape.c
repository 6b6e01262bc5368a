#include "fuzz.h"

static size_t draw(unsigned *seed, size_t below)
{
    return (size_t)rand_r(seed) % below;
}

static void list_containers(json_t *value, json_t *all)
{
    if (json_is_object(value) || json_is_array(value))
        json_array_append(all, value);
    gr_each(item, value)
        list_containers(item, all);
    gr_each_field(field, value)
        list_containers(field.value, all);
}

/* An item has no key. The value is NULL if the container is empty. */
static struct gr_field pick_part(const json_t *container, unsigned *seed, size_t *index)
{
    *index = draw(seed, json_array_size(container) + json_object_size(container) + gr_is_blank(container));
    size_t passed = 0;
    gr_each_field(field, container)
        if (passed++ == *index)
            return field;
    return (struct gr_field){.value = json_array_get(container, *index)};
}

static json_t *pick_container(const json_t *all, unsigned *seed)
{
    return json_array_get(all, draw(seed, json_array_size(all)));
}

static json_t *oddity_new(unsigned *seed)
{
    static const char text[] =
        "[null, true, false, 0, 1, -1, 9223372036854775807, -9223372036854775808, 1e300, 0.5,"
        "\"\", \"a\\u0000b\", \"../?\\n\", \"2020-01-01T00:00:00Z\", [], {}, [null], [{}], [[]]]";
    gr_error err;
    json_auto_t *all = gr_json_read_new(text, sizeof text - 1, NULL, &err);
    return json_incref(json_array_get(all, draw(seed, json_array_size(all))));
}

static void change_one_part(const json_t *all, unsigned *seed)
{
    size_t index, ignored;
    json_t *container = pick_container(all, seed);
    struct gr_field victim = pick_part(container, seed, &index);
    struct gr_field donor = pick_part(pick_container(all, seed), seed, &ignored);
    json_auto_t *value = draw(seed, 2) && donor.value ? gr_json_copy(donor.value) : oddity_new(seed);
    size_t how = draw(seed, 4);
    if (json_is_array(container) && how == 0)
        json_array_remove(container, index);
    else if (json_is_array(container))
        (how == 1 ? json_array_insert : json_array_set)(container, index, value);
    else if (how == 0 && victim.key)
        json_object_deln(container, victim.key, victim.key_len);
    else if (how == 1 ? donor.key : victim.key)
        gr_put_same(container, how == 1 ? &donor : &victim, json_incref(value));
}

size_t fuzz_reshape(char *text, size_t len, size_t room, unsigned seed)
{
    gr_error err;
    json_auto_t *document = gr_json_read_new(text, len, NULL, &err), *all = json_array();
    list_containers(document, all);
    if (!json_array_size(all))
        return 0;
    change_one_part(all, &seed);
    gr_auto_buf out = {0};
    gr_json_write(&out, document);
    if (out.len > room)
        return 0;
    memcpy(text, out.data, out.len);
    return out.len;
}

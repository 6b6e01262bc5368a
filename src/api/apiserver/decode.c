/* The API server reads a built-in object into a Go struct and writes that out again for a webhook. It prunes a custom
 * one by its CRD's schema. One walk over the value and its type does the work of both. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/quantity.h>

#include "defaults.h"

enum {
    MAX_NOTES = 50
};

/* Where a value is. The root has no parent. */
struct place {
    const struct place *parent;
    const char *key; /* NULL for an item of a list */
    size_t index;

    bool is_typed;  /* it is read into a Go struct, as built-in kinds and all metadata are */
    bool is_in_map; /* as a value */
    json_t *notes;
};

static json_t *decoded_new(json_t *value, struct gr_type type, const struct place *place);

static struct place place_in(const struct place *parent, const char *key, size_t index)
{
    return (struct place){
        .parent = parent,
        .key = key,
        .index = index,
        .is_typed = parent->is_typed,
        .notes = parent->notes,
    };
}

static void add_path(struct gr_buf *out, const struct place *place)
{
    if (!place->parent)
        return;

    add_path(out, place->parent);
    if (place->key) {
        gr_buf_separate(out, ".");
        gr_buf_add_text(out, place->key);
    } else {
        gr_buf_printf(out, "[%zu]", place->index);
    }
}

static bool takes_notes(const struct place *place)
{
    return place->notes && json_array_size(place->notes) < MAX_NOTES;
}

static void note_unknown(const struct place *place, struct gr_type parent_type)
{
    if (!takes_notes(place))
        return;

    gr_auto_buf path = {0};
    add_path(&path, place);
    gr_add_note(place->notes, "the API server drops the unknown field %s%s", gr_buf_text(&path),
                gr_type_suggest(parent_type, place->key).text);
}

static void note_wrong_type(const struct place *place, const json_t *value, struct gr_type type)
{
    if (!takes_notes(place))
        return;

    gr_auto_buf path = {0};
    add_path(&path, place);
    const char *found = json_is_string(value) ? "this text" : gr_json_type_name(value);
    gr_add_note(place->notes, REFUSAL_NOTE "%s must be %s, not %s", gr_buf_text(&path),
                gr_type_name(type).text, found);
}

/* What Go makes of a null in a list or a map. */
static json_t *zero_new(struct gr_type type)
{
    switch (type.kind) {
    case GR_TYPE_BOOL:
        return json_false();
    case GR_TYPE_INTEGER:
    case GR_TYPE_NUMBER:
    case GR_TYPE_INT_OR_STRING:
    case GR_TYPE_QUANTITY:
        return json_integer(0);
    case GR_TYPE_STRING:
    case GR_TYPE_BYTES:
        return gr_string_new("");
    case GR_TYPE_OBJECT:
        return json_object();
    default:
        return json_null();
    }
}

static bool is_zero(const json_t *value)
{
    if (json_is_number(value))
        return json_number_value(value) == 0;
    return gr_is_blank(value);
}

static json_t *element_new(json_t *value, struct gr_type type, const struct place *place)
{
    if (!json_is_null(value) || gr_type_is_nullable(type))
        return decoded_new(value, type, place);

    json_auto_t *substitute = place->is_typed ? zero_new(type) : gr_type_default_new(type);
    return decoded_new(substitute ? substitute : value, type, place);
}

static void decode_list(json_t *list, struct gr_type type, const struct place *place)
{
    struct gr_type item_type = gr_type_of_items(type);
    gr_each(item, list) {
        struct place inner = place_in(place, NULL, gr_index(item));
        json_array_set_new(list, gr_index(item), element_new(item, item_type, &inner));
    }
}

static bool is_dropped_null(const json_t *value, struct gr_type type)
{
    return json_is_null(value) && !gr_type_is_nullable(type);
}

static void decode_map(json_t *map, struct gr_type type, const struct place *place)
{
    struct gr_type value_type = gr_type_of_items(type);
    bool prunes_nulls = !place->is_typed && value_type.kind != GR_TYPE_ANY;
    gr_each_field(field, map) {
        struct place inner = place_in(place, field.key, 0);
        inner.is_in_map = true;
        json_auto_t *decoded = element_new(field.value, value_type, &inner);
        if (prunes_nulls && is_dropped_null(decoded, value_type))
            json_object_deln(map, field.key, field.key_len);
        else
            gr_put_same(map, &field, gr_steal(decoded));
    }
}

static struct place place_of_property(const struct place *parent, const char *name)
{
    struct place place = place_in(parent, name, 0);
    if (!parent->parent && gr_streq(name, "metadata"))
        place.is_typed = true;
    return place;
}

static bool is_dropped(const json_t *value, const struct gr_property *property)
{
    if (is_dropped_null(value, property->type))
        return true;
    return property->drops_zero && gr_type_takes(property->type, value) && is_zero(value);
}

static json_t *default_new(struct gr_type object_type, const struct gr_property *property, const struct place *place)
{
    if (gr_default_is_dependent(object_type, property->name))
        return NULL;

    json_auto_t *fallback = gr_property_default_new(property);
    return decoded_new(fallback, property->type, place);
}

/* Returns whether the object is left with the property. */
static bool decode_property(json_t *object, struct gr_type type, const struct gr_property *property,
                            const struct place *place)
{
    json_t *given = json_object_get(object, property->name);
    if (!given && !gr_property_has_default(property))
        return false;

    struct place inner = place_of_property(place, property->name);
    json_auto_t *decoded = NULL;
    if (given && !is_dropped(given, property))
        decoded = decoded_new(given, property->type, &inner);
    else
        decoded = default_new(type, property, &inner);

    if (decoded != given)
        gr_put(object, json_incref(decoded), property->name);
    return decoded != NULL;
}

static void drop_unknown_fields(json_t *object, struct gr_type type, const struct place *place)
{
    gr_each_field(field, object) {
        struct gr_property unused;
        if (gr_type_find_property(type, field.key, &unused))
            continue;

        struct place inner = place_in(place, field.key, 0);
        note_unknown(&inner, type);
        json_object_deln(object, field.key, field.key_len);
    }
}

static void decode_object(json_t *object, struct gr_type type, const struct place *place)
{
    size_t known = 0;
    gr_each_property(property, type)
        if (decode_property(object, type, &property, place))
            known++;

    if (known < json_object_size(object) && !gr_type_is_open(type))
        drop_unknown_fields(object, type, place);
}

/* A map of quantities is a list of resources, where nothing finer than a thousandth is kept. */
static json_t *quantity_new(json_t *value, struct gr_type type, const struct place *place)
{
    json_t *canonical = gr_quantity_canonical_new(value, place->is_in_map ? GR_QUANTITY_ONE / 1000 : 1);
    if (canonical)
        return canonical;

    gr_quantity unused;
    if (json_is_string(value) && !gr_quantity_parse(json_string_value(value), &unused))
        note_wrong_type(place, value, type);
    return json_incref(value);
}

/* Line breaks do not survive. */
static json_t *bytes_new(json_t *value, struct gr_type type, const struct place *place)
{
    gr_auto_buf bytes = {0};
    if (!gr_buf_add_unbase64(&bytes, json_string_value(value))) {
        note_wrong_type(place, value, type);
        return json_incref(value);
    }

    gr_auto_buf text = {0};
    gr_buf_add_base64(&text, gr_buf_text(&bytes), bytes.len);
    return gr_string_new(gr_buf_text(&text));
}

/* Edits a list or a map in place, and gives a reference to it. A scalar may be replaced. */
static json_t *decoded_new(json_t *value, struct gr_type type, const struct place *place)
{
    if (!gr_is_set(value))
        return json_incref(value);

    if (!gr_type_takes(type, value))
        note_wrong_type(place, value, type);
    else if (type.kind == GR_TYPE_OBJECT)
        decode_object(value, type, place);
    else if (type.kind == GR_TYPE_MAP)
        decode_map(value, type, place);
    else if (type.kind == GR_TYPE_LIST)
        decode_list(value, type, place);
    else if (type.kind == GR_TYPE_QUANTITY && place->is_typed)
        return quantity_new(value, type, place);
    else if (type.kind == GR_TYPE_BYTES && place->is_typed)
        return bytes_new(value, type, place);
    return json_incref(value);
}

/* A kind that nothing describes has the metadata that a Pod has. */
static bool find_metadata(const struct gr_served_kind *served, struct gr_property *out)
{
    if (gr_type_find_property(served->kind.type, "metadata", out))
        return true;

    struct gr_kind pod;
    return gr_find_kind(NULL, "", "v1", "Pod", &pod) && gr_type_find_property(pod.type, "metadata", out);
}

void gr_decode_metadata(const struct gr_served_kind *served, json_t *object, json_t *notes)
{
    struct gr_property metadata;
    if (find_metadata(served, &metadata))
        decode_property(object, served->kind.type, &metadata, &(struct place){.notes = notes});
    gr_set_dependent_defaults(served, object);
}

void gr_decode(const struct gr_served_kind *served, json_t *object, json_t *notes)
{
    if (served->kind.type.kind != GR_TYPE_OBJECT) {
        gr_decode_metadata(served, object, notes);
        return;
    }

    struct place root = {.is_typed = served->kind.is_built_in, .notes = notes};
    json_decref(decoded_new(object, served->kind.type, &root));
    gr_set_dependent_defaults(served, object);
}

void gr_reset_status(const struct gr_served_kind *served, json_t *object)
{
    gr_remove(object, "status");
    struct gr_property status;
    if (!served->kind.is_built_in || !gr_type_find_property(served->kind.type, "status", &status))
        return;

    decode_property(object, served->kind.type, &status, &(struct place){.is_typed = true});
    gr_set_dependent_defaults(served, object);
}

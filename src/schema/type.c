/* One view of two sources: the built-in table, and a CRD's OpenAPI schema, which is read in place. */
#include <grapnel/json/text.h>

#include "builtin.h"

/* Every resource has these, whatever its schema says. */
static const char *const resource_fields[] = {"apiVersion", "kind", "metadata", NULL};

/* Only its pattern tells a quantity from another int-or-string. This part is in the one that generators write. */
static bool is_quantity(const json_t *schema)
{
    return strstr(gr_get_text(schema, "pattern"), "[KMGTPE]i") != NULL;
}

static enum gr_type_kind kind_of_string(const char *format)
{
    if (gr_streq(format, "byte"))
        return GR_TYPE_BYTES;
    return gr_streq(format, "date-time") ? GR_TYPE_TIME : GR_TYPE_STRING;
}

static enum gr_type_kind kind_of_schema(const json_t *schema)
{
    if (gr_get_bool(schema, "x-kubernetes-int-or-string"))
        return is_quantity(schema) ? GR_TYPE_QUANTITY : GR_TYPE_INT_OR_STRING;

    const char *type = gr_get_str(schema, "type");
    if (gr_streq(type, "object")) {
        const json_t *values = gr_get(schema, "additionalProperties");
        return json_is_object(values) || json_is_true(values) ? GR_TYPE_MAP : GR_TYPE_OBJECT;
    }
    if (gr_streq(type, "array"))
        return GR_TYPE_LIST;
    if (gr_streq(type, "string"))
        return kind_of_string(gr_get_str(schema, "format"));
    if (gr_streq(type, "integer"))
        return GR_TYPE_INTEGER;
    if (gr_streq(type, "number"))
        return GR_TYPE_NUMBER;
    return gr_streq(type, "boolean") ? GR_TYPE_BOOL : GR_TYPE_ANY;
}

struct gr_type gr_type_of_schema(const json_t *schema)
{
    return (struct gr_type){
        .kind = kind_of_schema(schema),
        .schema = schema,
        .is_resource = gr_get_bool(schema, "x-kubernetes-embedded-resource"),
    };
}

struct gr_type gr_type_of_unknown_kind(void)
{
    return (struct gr_type){.is_resource = true, .is_unknown = true};
}

bool gr_type_is_unknown(struct gr_type type)
{
    return type.is_unknown;
}

struct gr_type gr_type_of_items(struct gr_type type)
{
    if (type.kind != GR_TYPE_LIST && type.kind != GR_TYPE_MAP)
        return (struct gr_type){.is_unknown = type.is_unknown};
    if (!type.schema)
        return gr_built_in_items(type);
    return gr_type_of_schema(gr_get(type.schema, type.kind == GR_TYPE_LIST ? "items" : "additionalProperties"));
}

struct gr_type_name gr_type_name(struct gr_type type)
{
    static const char names[][24] = {
        [GR_TYPE_ANY] = "anything",
        [GR_TYPE_BOOL] = "a bool",
        [GR_TYPE_INTEGER] = "an integer",
        [GR_TYPE_NUMBER] = "a number",
        [GR_TYPE_STRING] = "a string",
        [GR_TYPE_BYTES] = "a string in base64",
        [GR_TYPE_TIME] = "a time as a string",
        [GR_TYPE_QUANTITY] = "a quantity",
        [GR_TYPE_INT_OR_STRING] = "an integer or a string",
        [GR_TYPE_LIST] = "a list",
        [GR_TYPE_MAP] = "a map",
        [GR_TYPE_OBJECT] = "an object",
    };
    struct gr_type_name name;
    const char *own = gr_type_get_own_name(type);
    if (own)
        gr_print(name.text, sizeof name.text, "%s %s", strchr("AEIO", *own) ? "an" : "a", own);
    else
        gr_print(name.text, sizeof name.text, "%s", names[type.kind]);
    return name;
}

bool gr_type_equal(struct gr_type a, struct gr_type b)
{
    if (a.kind != b.kind || a.schema != b.schema)
        return false;
    if (a.kind == GR_TYPE_OBJECT && !a.schema)
        return gr_built_in_name(a) == gr_built_in_name(b);
    return a.row == b.row;
}

bool gr_type_is_open(struct gr_type type)
{
    return gr_get_bool(type.schema, "x-kubernetes-preserve-unknown-fields");
}

bool gr_type_is_atomic(struct gr_type type)
{
    if (!type.schema)
        return gr_built_in_is_atomic(type);
    if (type.kind == GR_TYPE_LIST)
        return !gr_is_one_of(gr_get_str(type.schema, "x-kubernetes-list-type"), "map", "set");
    return gr_streq(gr_get_str(type.schema, "x-kubernetes-map-type"), "atomic");
}

bool gr_type_is_nullable(struct gr_type type)
{
    return gr_get_bool(type.schema, "nullable");
}

static json_t *words_new(const char *text)
{
    json_t *words = json_array();
    while (*text) {
        size_t len = strcspn(text, "|");
        json_array_append_new(words, json_stringn_nocheck(text, len));
        text += len;
        if (*text)
            text++;
    }
    return words;
}

static json_t *strings_among_new(const json_t *values)
{
    json_t *strings = json_array();
    gr_each(value, values)
        if (json_is_string(value))
            json_array_append(strings, value);
    return strings;
}

json_t *gr_type_keys_new(struct gr_type list)
{
    if (list.kind != GR_TYPE_LIST)
        return json_array();
    if (list.schema)
        return strings_among_new(gr_get(list.schema, "x-kubernetes-list-map-keys"));
    return words_new(gr_built_in_field(list).keys);
}

json_t *gr_type_choices_new(struct gr_type string)
{
    if (string.kind != GR_TYPE_STRING)
        return json_array();
    if (string.schema)
        return strings_among_new(gr_get(string.schema, "enum"));
    return words_new(gr_built_in_field(string).choices);
}

static bool is_resource_field(struct gr_type object, const char *name)
{
    return object.is_resource && gr_index_of(name, resource_fields) >= 0;
}

static struct gr_type resource_field_type(const char *name)
{
    if (gr_streq(name, "metadata"))
        return gr_built_in_metadata();
    return (struct gr_type){.kind = GR_TYPE_STRING};
}

static bool next_custom_property(struct gr_type object, size_t index, struct gr_property *property)
{
    size_t implied = object.is_resource ? GR_COUNT(resource_fields) - 1 : 0;
    if (index < implied) {
        property->name = resource_fields[index];
        property->type = resource_field_type(property->name);
        return true;
    }

    if (index == implied)
        property->field = gr_first_field(gr_get(object.schema, "properties"));
    else
        gr_next_field(&property->field);
    while (property->field.value && is_resource_field(object, property->field.key))
        gr_next_field(&property->field);

    property->name = property->field.key;
    property->type = gr_type_of_schema(property->field.value);
    return property->field.value != NULL;
}

bool gr_type_next_property(struct gr_type object, struct gr_property *property)
{
    if (object.kind != GR_TYPE_OBJECT)
        return false;

    size_t index = property->position++;
    if (object.schema)
        return next_custom_property(object, index, property);
    return gr_built_in_property(object, index, property);
}

static bool find_custom_property(struct gr_type object, const char *name, struct gr_property *out)
{
    *out = (struct gr_property){.name = name};
    if (is_resource_field(object, name)) {
        out->type = resource_field_type(name);
        return true;
    }
    out->type = gr_type_of_schema(gr_get(object.schema, "properties", name));
    return out->type.schema != NULL;
}

bool gr_type_find_property(struct gr_type object, const char *name, struct gr_property *out)
{
    if (is_resource_field(object, name) || (object.kind == GR_TYPE_OBJECT && object.schema))
        return find_custom_property(object, name, out);

    gr_each_property(property, object) {
        if (gr_streq(property.name, name)) {
            *out = property;
            return true;
        }
    }
    return false;
}

bool gr_property_has_default(const struct gr_property *property)
{
    if (property->type.schema)
        return gr_get(property->type.schema, "default") != NULL;
    return *gr_built_in_field(property->type).default_json != '\0';
}

json_t *gr_type_default_new(struct gr_type type)
{
    return gr_json_copy(gr_get(type.schema, "default"));
}

json_t *gr_property_default_new(const struct gr_property *property)
{
    if (!gr_property_has_default(property))
        return NULL;
    if (property->type.schema)
        return gr_type_default_new(property->type);

    const char *text = gr_built_in_field(property->type).default_json;
    gr_error ignored;
    return gr_json_read_new(text, strlen(text), NULL, &ignored);
}

const char *gr_type_get_own_name(struct gr_type type)
{
    if (type.kind != GR_TYPE_OBJECT || type.schema)
        return NULL;
    return gr_built_in_name(type);
}

struct gr_suggestion gr_type_suggest(struct gr_type object, const char *name)
{
    json_auto_t *names = json_array();
    gr_each_property(property, object)
        json_array_append_new(names, gr_string_new(property.name));

    gr_autofree const char **choices = gr_string_list_new(names);
    if (!choices)
        return (struct gr_suggestion){""};
    return gr_suggest("", name, choices);
}

bool gr_type_takes(struct gr_type type, const json_t *value)
{
    switch (type.kind) {
    case GR_TYPE_ANY:
        return true;
    case GR_TYPE_BOOL:
        return json_is_boolean(value);
    case GR_TYPE_INTEGER:
        return json_is_integer(value);
    case GR_TYPE_NUMBER:
        return json_is_number(value);
    case GR_TYPE_QUANTITY:
        return json_is_number(value) || json_is_string(value);
    case GR_TYPE_INT_OR_STRING:
        return json_is_integer(value) || json_is_string(value);
    case GR_TYPE_LIST:
        return json_is_array(value);
    case GR_TYPE_MAP:
    case GR_TYPE_OBJECT:
        return json_is_object(value);
    default:
        return json_is_string(value);
    }
}

/* The type of a value in a Kubernetes object. A type is small and is passed by copy. It borrows from the built-in
 * table or from a CRD (see kinds.h). A zeroed one is GR_TYPE_ANY. No I/O; any thread may call. */
#pragma once

#include <grapnel/json/value.h>

enum gr_type_kind {
    GR_TYPE_ANY, /* nothing is known of it */
    GR_TYPE_BOOL,
    GR_TYPE_INTEGER,
    GR_TYPE_NUMBER,
    GR_TYPE_STRING,
    GR_TYPE_BYTES, /* a string in base64 */
    GR_TYPE_TIME,  /* a string in RFC 3339's form */
    GR_TYPE_QUANTITY,
    GR_TYPE_INT_OR_STRING,
    GR_TYPE_LIST,
    GR_TYPE_MAP,    /* any keys, and one type of value */
    GR_TYPE_OBJECT, /* named properties */
};

struct gr_type {
    enum gr_type_kind kind;

    uint16_t row;         /* private, as are the rest: in the built-in table, */
    const json_t *schema; /* or else in a CRD */
    bool is_resource;
    bool is_unknown;
};

/* Borrows an OpenAPI schema, as a CRD holds one. NULL gives GR_TYPE_ANY. */
struct gr_type gr_type_of_schema(const json_t *schema);

/* The type of an object of a kind that nothing describes, which still has apiVersion, kind and metadata. It and its
 * other parts are GR_TYPE_ANY, as is a value that a schema leaves free. The second function tells the two apart. */
struct gr_type gr_type_of_unknown_kind(void);
bool gr_type_is_unknown(struct gr_type type);

/* The type of a list's items, or of a map's values. Otherwise GR_TYPE_ANY. */
struct gr_type gr_type_of_items(struct gr_type type);

/* For messages: "a string", "a list", "a Container" and so on. */
struct gr_type_name {
    char text[80];
};
struct gr_type_name gr_type_name(struct gr_type type);

/* The name of a built-in object, such as Container, or NULL. */
const char *gr_type_get_own_name(struct gr_type type);

/* Whether both are one object of a schema, wherever it stands, or else the type of one and the same field. */
bool gr_type_equal(struct gr_type a, struct gr_type b);

/* Whether a value is of the right JSON type. This does not look inside it. */
bool gr_type_takes(struct gr_type type, const json_t *value);

/* Whether an object keeps the fields that are not among its properties. */
bool gr_type_is_open(struct gr_type type);

/* Whether a list, a map or an object is merged only as a whole. A list that is not has keys, or else is a set. */
bool gr_type_is_atomic(struct gr_type type);

/* Whether a CRD lets the value be null. The server drops any other null. */
bool gr_type_is_nullable(struct gr_type type);

/* The default that a CRD gives the value, or NULL. */
json_t *gr_type_default_new(struct gr_type type);

/* The fields that tell a list's items apart, and the only values that a string may have. Each is an array of
 * strings, which is empty if there are none. */
json_t *gr_type_keys_new(struct gr_type list);
json_t *gr_type_choices_new(struct gr_type string);

/* A named field of an object. */
struct gr_property {
    const char *name;
    struct gr_type type;
    bool drops_zero; /* false, 0, "", [] or {} here counts as absent, and so gets the default if there is one */

    size_t position; /* private, as is field */
    struct gr_field field;
};
bool gr_type_find_property(struct gr_type object, const char *name, struct gr_property *out);

/* gr_each_property(property, object) declares property. */
bool gr_type_next_property(struct gr_type object, struct gr_property *property);
#define gr_each_property(property, object) \
    for (struct gr_property property = {0}; gr_type_next_property(object, &(property));)

/* What the server puts where the property is absent, or NULL. This includes the "", 0, null and {} of a field that
 * it always writes. A default of {} still needs the defaults of its own properties. A built-in default that depends
 * on another field, or on the kind that the object is part of, is not known here. */
json_t *gr_property_default_new(const struct gr_property *property);
bool gr_property_has_default(const struct gr_property *property);

/* The property that a name is probably a misspelling of, as gr_suggest gives it. */
struct gr_suggestion gr_type_suggest(struct gr_type object, const char *name);

/* Makes read-only arrays of builtin.inc. They hold offsets and no pointers, since a pointer would have to be
 * relocated at every start, which takes time and makes its page private to the process.
 *
 * That file has one row to a line, and is read several times with other meanings for ROW:
 *   RELEASE(number), then each
 *   RESOURCE(group, version, plural, subresource, kind, scope, type), then each
 *   OBJECT(type, name, how it is merged), followed by its fields:
 *   FIELD(name, wrapper and whether it is atomic, type, what becomes of a zero value, list keys, choices, default) */
#include "builtin.h"

#include <stddef.h>

#define PASTED(a, b) a##b
#define JOINED(a, b) PASTED(a, b)
#define THIS_LINE JOINED(line_, __LINE__)

/* A row's texts stand one after another, each with its NUL. */
#define RELEASE(release) ROW(THIS_LINE, release "\0\0\0", TYPE_ANY, 0)
#define RESOURCE(group, version, plural, subresource, kind, scope, type) \
    ROW(THIS_LINE, group "\0" version "\0" plural "\0" subresource "\0" kind, TYPE_##type, IS_RESOURCE | (scope))
#define OBJECT(type, name, merging) ROW(TYPE_##type, name "\0\0\0", TYPE_##type, merging)
#define FIELD(name, wrapper, type, zero, keys, choices, fallback) \
    ROW(THIS_LINE, name "\0" keys "\0" choices "\0" fallback, TYPE_##type, IS_FIELD | (wrapper) | (zero))

enum flags {
    IS_RESOURCE = 1 << 0,
    IS_FIELD = 1 << 1,
    CLUSTER = 0,
    NAMESPACED = 1 << 2,
    KEEPS = 0,
    DROPS = 1 << 3,
    PLAIN = 0,
    LIST = 1 << 4,
    MAP = 1 << 5,
    MAP_OF_LISTS = MAP | LIST,
    GRANULAR = 0,
    ATOMIC = 1 << 6,
};

/* A scalar type is its kind's number. An object is its row's, which is higher, as the resources come before it. */
enum {
#define ROW(id, texts, type, flags) id,
#include "builtin.inc"
#undef ROW
    ROW_COUNT,

    TYPE_ANY = GR_TYPE_ANY,
    TYPE_BOOL = GR_TYPE_BOOL,
    TYPE_INTEGER = GR_TYPE_INTEGER,
    TYPE_NUMBER = GR_TYPE_NUMBER,
    TYPE_STRING = GR_TYPE_STRING,
    TYPE_BYTES = GR_TYPE_BYTES,
    TYPE_TIME = GR_TYPE_TIME,
    TYPE_QUANTITY = GR_TYPE_QUANTITY,
    TYPE_INT_OR_STRING = GR_TYPE_INT_OR_STRING,
};

static const struct texts {
#define ROW(id, texts, type, flags) char id[sizeof(texts)];
#include "builtin.inc"
#undef ROW
} all_texts = {
#define ROW(id, texts, type, flags) texts,
#include "builtin.inc"
#undef ROW
};

static const struct row {
    uint32_t texts_at;
    uint16_t type;
    uint8_t flags;
} rows[] = {
#define ROW(id, text, type, flags) {offsetof(struct texts, id), type, flags},
#include "builtin.inc"
#undef ROW
};

static const char *first_text(size_t row)
{
    return (const char *)&all_texts + rows[row].texts_at;
}

static const char *text_after(const char *text)
{
    return text + strlen(text) + 1;
}

/* What a row holds, inside any lists and maps. */
static struct gr_type innermost_type(size_t row)
{
    struct gr_type type = {.kind = GR_TYPE_OBJECT, .row = (uint16_t)row};
    if (rows[row].type < GR_TYPE_OBJECT)
        type.kind = (enum gr_type_kind)rows[row].type;
    return type;
}

static struct gr_type field_type(size_t row)
{
    struct gr_type type = innermost_type(row);
    if (rows[row].flags & MAP)
        type.kind = GR_TYPE_MAP;
    else if (rows[row].flags & LIST)
        type.kind = GR_TYPE_LIST;
    return type;
}

const char *gr_built_in_release(void)
{
    return first_text(0);
}

bool gr_built_in_kind(size_t index, struct gr_kind *out)
{
    size_t row = index + 1;
    if (row >= ROW_COUNT || !(rows[row].flags & IS_RESOURCE))
        return false;

    out->group = first_text(row);
    out->version = text_after(out->group);
    out->plural = text_after(out->version);
    out->subresource = text_after(out->plural);
    out->kind = text_after(out->subresource);
    out->namespaced = rows[row].flags & NAMESPACED;
    out->is_built_in = true;
    out->is_replaced = false;
    out->type = (struct gr_type){0};
    if (rows[row].type != TYPE_ANY)
        out->type = innermost_type(rows[row].type);
    return true;
}

bool gr_built_in_property(struct gr_type object, size_t index, struct gr_property *out)
{
    size_t row = rows[object.row].type + 1U + index;
    if (row >= ROW_COUNT || !(rows[row].flags & IS_FIELD))
        return false;

    out->name = first_text(row);
    out->type = field_type(row);
    out->drops_zero = rows[row].flags & DROPS;
    return true;
}

struct built_in_field gr_built_in_field(struct gr_type type)
{
    struct built_in_field field;
    field.keys = text_after(first_text(type.row));
    field.choices = text_after(field.keys);
    field.default_json = text_after(field.choices);
    return field;
}

struct gr_type gr_built_in_items(struct gr_type collection)
{
    struct gr_type items = innermost_type(collection.row);
    if (collection.kind == GR_TYPE_MAP && (rows[collection.row].flags & LIST))
        items.kind = GR_TYPE_LIST;
    return items;
}

/* What is inside a field's list or map has that field's row too. */
bool gr_built_in_is_atomic(struct gr_type type)
{
    const struct row *row = &rows[type.row];
    if (type.kind == field_type(type.row).kind)
        return row->flags & ATOMIC;
    if (type.kind == GR_TYPE_OBJECT)
        return rows[row->type].flags & ATOMIC;
    return type.kind == GR_TYPE_LIST;
}

const char *gr_built_in_name(struct gr_type object)
{
    return first_text(rows[object.row].type);
}

struct gr_type gr_built_in_metadata(void)
{
    return innermost_type(TYPE_meta_v1_ObjectMeta);
}

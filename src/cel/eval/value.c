/* Values, and the two forms of a collection: JSON that is read in place, or items in the run's memory. */
#include "value.h"

static const struct {
    enum gr_cel_type type;
    const char *name;
} type_names[] = {
    {CEL_NULL, "null_type"},
    {CEL_BOOL, "bool"},
    {CEL_INT, "int"},
    {CEL_UINT, "uint"},
    {CEL_DOUBLE, "double"},
    {CEL_STRING, "string"},
    {CEL_BYTES, "bytes"},
    {CEL_LIST, "list"},
    {CEL_MAP, "map"},
    {CEL_TYPE, "type"},
    {CEL_OPTIONAL, "optional_type"},
    {CEL_TIMESTAMP, "google.protobuf.Timestamp"},
    {CEL_DURATION, "google.protobuf.Duration"},
    {CEL_QUANTITY, "kubernetes.Quantity"},
    {CEL_URL, "kubernetes.URL"},
    {CEL_IP, "net.IP"},
    {CEL_CIDR, "net.CIDR"},
    {CEL_SEMVER, "kubernetes.Semver"},
    {CEL_FORMAT, "kubernetes.NamedFormat"},
    {CEL_IMAGE, "kyverno.image"},
};

const char *gr_cel_type_name(enum gr_cel_type type)
{
    gr_each_of(row, type_names, GR_COUNT(type_names))
        if (row->type == type)
            return row->name;
    return "error";
}

value gr_cel_type_named(const char *name)
{
    gr_each_of(row, type_names, GR_COUNT(type_names))
        if (gr_streq(row->name, name))
            return SPAN(CEL_TYPE, row->name, strlen(row->name));
    return UNSET;
}

value gr_cel_copy_text(struct gr_cel_run *run, enum gr_cel_type type, const char *text, size_t len)
{
    char *copy = gr_cel_alloc(run, len, 1); /* its spare byte takes the NUL */
    if (!copy)
        return STOPPED;

    memcpy(copy, text, len);
    copy[len] = '\0';
    return SPAN(type, copy, len);
}

value gr_cel_take_text(struct gr_cel_run *run, enum gr_cel_type type, struct gr_buf *text)
{
    value result = gr_cel_copy_text(run, type, gr_buf_text(text), text->len);
    gr_buf_free(text);
    return result;
}

value gr_cel_error(struct gr_cel_run *run, const char *fmt, ...)
{
    char text[256];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);
    return gr_cel_copy_text(run, CEL_ERROR, text, strlen(text));
}

value gr_cel_put_off(struct gr_cel_run *run)
{
    run->stopped = true;
    gr_error_set(run->fatal, GR_UNAVAILABLE, "this is left for each request");
    return STOPPED;
}

const char *gr_cel_c_string(struct gr_cel_run *run, value string)
{
    if (memchr(string.text, '\0', string.len))
        return "";
    return gr_cel_copy_text(run, CEL_STRING, string.text, string.len).text;
}

value gr_cel_some(struct gr_cel_run *run, value inner)
{
    if (is_error(inner))
        return inner;
    value *held = gr_cel_alloc(run, 1, sizeof *held);
    if (!held)
        return STOPPED;

    *held = inner;
    return (value){.type = CEL_OPTIONAL, .items = held, .count = 1};
}

value gr_cel_parsed(struct gr_cel_run *run, enum gr_cel_type type, value written_form, value normal_form)
{
    value *forms = gr_cel_alloc(run, 2, sizeof *forms);
    if (!forms)
        return STOPPED;

    forms[WRITTEN_FORM] = SPAN(CEL_STRING, written_form.text, written_form.len);
    forms[NORMAL_FORM] = SPAN(CEL_STRING, normal_form.text, normal_form.len);
    return (value){.type = type, .items = forms, .count = 2};
}

value gr_cel_of_json(const json_t *json)
{
    value result;
    gr_cel_read_json(&result, json);
    return result;
}

size_t gr_cel_size(value collection)
{
    if (json_is_array(collection.json))
        return json_array_size(collection.json);
    if (collection.json)
        return json_object_size(collection.json);
    return collection.type == CEL_MAP ? collection.count / 2 : collection.count;
}

value gr_cel_item(value list, size_t index)
{
    if (list.json)
        return gr_cel_of_json(json_array_get(list.json, index));
    return list.items[index];
}

bool gr_cel_next_member(struct member *at)
{
    const value *collection = &at->collection;
    size_t index = at->count;
    if (index == 0)
        at->size = gr_cel_size(*collection);
    if (index == at->size)
        return false;
    at->count++;

    if (collection->type == CEL_LIST) {
        at->key = INT((int64_t)index);
        if (collection->json)
            gr_cel_read_json(&at->item, json_array_get(collection->json, index));
        else
            at->item = collection->items[index];
    } else if (collection->json) {
        if (index == 0)
            at->field = gr_first_field(collection->json);
        else
            gr_next_field(&at->field);
        at->key = SPAN(CEL_STRING, at->field.key, at->field.key_len);
        gr_cel_read_json(&at->item, at->field.value);
    } else {
        at->key = collection->items[index * 2];
        at->item = collection->items[index * 2 + 1];
    }
    return true;
}

void gr_cel_reserve(struct builder *builder, size_t capacity)
{
    value *items = gr_cel_alloc(builder->run, capacity, sizeof *items);
    if (!items)
        return;

    if (builder->count)
        memcpy(items, builder->items, builder->count * sizeof *items);
    builder->items = items;
    builder->capacity = capacity;
}

void gr_cel_push(struct builder *builder, value item)
{
    if (builder->count == builder->capacity)
        gr_cel_reserve(builder, builder->capacity * 2 + 4);
    if (builder->count == builder->capacity) /* the run has stopped */
        return;

    builder->items[builder->count] = item;
    builder->count++;
}

value gr_cel_list(const struct builder *builder)
{
    return (value){.type = CEL_LIST, .items = builder->items, .count = builder->count};
}

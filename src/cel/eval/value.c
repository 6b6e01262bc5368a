/* A run's memory and budget, and the values that live in it. */
#include <grapnel/base/bounds.h>

#include "cel/internal.h"

#include <stdalign.h>

enum {
    BLOCK_SIZE = 960
};

struct gr_cel_block {
    struct gr_cel_block *next;
    alignas(16) char data[];
};

/* A checkpoint that fails stays due, so every later expression of the run fails in the same way. */
static bool pass_checkpoint(run *r)
{
    if (r->cost > gr_bounds.cost)
        return gr_fail(r->fatal, GR_INVALID, "the expression is over its cost budget of %zu (--max-cost)",
                       gr_bounds.cost);
    if (r->next_checkpoint && r->may_go_on && !r->may_go_on(r, r->fatal))
        return false;

    r->next_checkpoint = r->cost + COST_BETWEEN_CHECKPOINTS;
    if (r->next_checkpoint > gr_bounds.cost)
        r->next_checkpoint = gr_bounds.cost;
    return true;
}

bool gr_cel_charge(run *r, size_t cost)
{
    r->cost += cost;
    if (r->cost > r->next_checkpoint && !r->stopped)
        r->stopped = !pass_checkpoint(r);
    return !r->stopped;
}

void *gr_cel_alloc(run *r, size_t count, size_t size)
{
    /* Memory costs one for each 16 bytes, which bounds it too. */
    size_t bytes = count > UINT32_MAX ? SIZE_MAX / 2 : (count * size + 16) & ~(size_t)15;
    if (!gr_cel_charge(r, bytes / 16))
        return NULL;
    if (bytes > r->room) {
        size_t room = bytes > BLOCK_SIZE ? bytes : BLOCK_SIZE;
        struct gr_cel_block *block = gr_alloc(sizeof *block + room);
        if (!block) {
            r->stopped = !gr_fail_memory(r->fatal);
            return NULL;
        }
        block->next = r->blocks;
        r->blocks = block;
        r->room = room;
    }
    r->room -= bytes;
    return r->blocks->data + r->room;
}

void gr_cel_end(run *r)
{
    for (struct gr_cel_block *block; (block = r->blocks); free(block))
        r->blocks = block->next;
    json_decref(gr_steal(r->kept));
    r->room = 0;
}

static value copy_text(run *r, enum gr_cel_type type, const char *text, size_t len)
{
    char *copy = gr_cel_alloc(r, len, 1); /* which leaves room for the NUL */
    if (!copy)
        return SPAN(CEL_ERROR, "", 0);
    *(char *)mempcpy(copy, text, len) = '\0';
    return SPAN(type, copy, len);
}

value gr_cel_take_text(run *r, enum gr_cel_type type, struct gr_buf *text)
{
    value result = copy_text(r, type, gr_buf_text(text), text->len);
    gr_buf_free(text);
    return result;
}

value gr_cel_error(run *r, const char *fmt, ...)
{
    char text[256];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);
    return copy_text(r, CEL_ERROR, text, strlen(text));
}

const char *gr_cel_c_string(run *r, value string)
{
    return memchr(string.text, 0, string.len) ? "" : copy_text(r, CEL_STRING, string.text, string.len).text;
}

value gr_cel_some(run *r, value inner)
{
    value *held = FAILED(inner) ? NULL : gr_cel_alloc(r, 1, sizeof *held);
    if (!held)
        return FAILED(inner) ? inner : SPAN(CEL_ERROR, "", 0);
    *held = inner;
    return (value){CEL_OPTIONAL, .items = held, .count = 1};
}

const char *gr_cel_type_name(enum gr_cel_type type)
{
    static const char letters[] = "nbiudsylmTotrqwpc";
    static const char *const names[] = {
        "null_type", "bool", "int", "uint", "double", "string", "bytes", "list", "map", "type", "optional_type",
        "google.protobuf.Timestamp", "google.protobuf.Duration", "kubernetes.Quantity", "kubernetes.URL", "net.IP",
        "net.CIDR"};
    const char *letter = type ? strchr(letters, (int)type) : NULL;
    return letter ? names[letter - letters] : "error";
}

value gr_cel_of_json(const json_t *json)
{
    value v = {.type = CEL_NULL};
    if (json_is_string(json))
        v = SPAN(CEL_STRING, json_string_value(json), json_string_length(json));
    else if (json_is_object(json) || json_is_array(json))
        v.type = json_is_object(json) ? CEL_MAP : CEL_LIST;
    else if (json_is_number(json))
        v = json_is_integer(json) ? INT(json_integer_value(json)) : DOUBLE(json_real_value(json));
    else if (json_is_boolean(json))
        v = BOOL(json_is_true(json));
    v.json = json;
    return v;
}

value gr_cel_detach(run *r, value v)
{
    if (v.json) {
        json_t *copy = gr_json_copy(v.json); /* bounded as JSON values are, since the run keeps it */
        r->kept = r->kept ? r->kept : json_array();
        return gr_cel_of_json(json_array_append_new(r->kept, copy) == 0 ? copy : NULL);
    }
    if (v.type == CEL_STRING || v.type == CEL_BYTES || v.type == CEL_URL)
        return copy_text(r, v.type, v.text, v.len);
    if (v.type != CEL_LIST && v.type != CEL_MAP && v.type != CEL_OPTIONAL)
        return v;
    struct builder b = {.run = r};
    for (size_t i = 0; i < v.count && !r->stopped; i++)
        gr_cel_push(&b, gr_cel_detach(r, v.items[i]));
    return (value){v.type, .items = b.items, .count = b.count};
}

size_t gr_cel_size(value collection)
{
    if (collection.json)
        return json_array_size(collection.json) + json_object_size(collection.json);
    return collection.type == CEL_MAP ? collection.count / 2 : collection.count;
}

value gr_cel_item(value list, size_t index)
{
    return list.json ? gr_cel_of_json(json_array_get(list.json, index)) : list.items[index];
}

value gr_cel_find(run *r, value map, value key)
{
    bool may_hold = map.json && key.type == CEL_STRING && gr_cel_charge(r, key.len / 32);
    const json_t *found = may_hold ? json_object_getn(map.json, key.text, key.len) : NULL;
    if (found)
        return gr_cel_of_json(found);
    for (size_t i = 0; !map.json && i < map.count; i += 2)
        if (gr_cel_equal(r, map.items[i], key))
            return map.items[i + 1];
    return (value){.type = CEL_UNSET};
}

bool gr_cel_next(struct walk *w)
{
    if (w->done == gr_cel_size(w->of))
        return false;
    if (w->of.type == CEL_LIST) {
        w->key = INT((int64_t)w->done);
        w->item = gr_cel_item(w->of, w->done);
    } else if (w->of.json) {
        if (w->done)
            gr_next_field(&w->field);
        else
            w->field = gr_first_field(w->of.json);
        w->key = SPAN(CEL_STRING, w->field.key, w->field.key_len);
        w->item = gr_cel_of_json(w->field.value);
    } else {
        w->key = w->of.items[w->done * 2];
        w->item = w->of.items[w->done * 2 + 1];
    }
    w->done++;
    return true;
}

void gr_cel_push(struct builder *b, value item)
{
    if (b->count == b->capacity) {
        value *grown = gr_cel_alloc(b->run, b->capacity * 2 + 4, sizeof *grown);
        if (!grown)
            return;
        b->items = b->count ? memcpy(grown, b->items, b->count * sizeof *grown) : grown;
        b->capacity = b->capacity * 2 + 4;
    }
    b->items[b->count++] = item;
}

value gr_cel_list(const struct builder *b)
{
    return (value){CEL_LIST, .items = b->items, .count = b->count};
}

value gr_cel_map(const struct builder *b)
{
    value map = {CEL_MAP, .items = b->items, .count = 0};
    for (; map.count + 1 < b->count && !b->run->stopped; map.count += 2) {
        value key = b->items[map.count];
        if (!strchr("sibu", (int)key.type))
            return gr_cel_error(b->run, "a map's key cannot be of type %s", gr_cel_type_name(key.type));
        if (gr_cel_find(b->run, map, key).type)
            return gr_cel_error(b->run, "a map's key is repeated");
    }
    return map;
}

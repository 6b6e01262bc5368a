/* Follows a policy's mutations, which may have mistakes in them, to the places that they write. */
#include "writes.h"

#include <grapnel/json/patch.h>

#include <ctype.h>

static void append_key(struct gr_name *name, const char *key)
{
    size_t length = strlen(name->text);
    const char *separator = length ? "." : "";
    gr_print(name->text + length, sizeof name->text - length, "%s%s", separator, key);
}

void gr_write_enter(struct write *write, const char *key)
{
    append_key(&write->path, key);
    append_key(&write->name, key);
    if (!gr_streq(key, "*"))
        gr_print(write->key.text, sizeof write->key.text, "%s", key);
}

static bool enter_pointer(struct write *write, const json_t *pointer)
{
    gr_error ignored;
    json_auto_t *tokens = gr_pointer_parse_new(pointer, &ignored);
    gr_each(token, tokens) {
        const char *key = json_string_value(token);
        gr_write_enter(write, gr_pointer_is_position(key) ? "*" : key);
    }
    return tokens != NULL;
}

bool gr_write_enter_path(struct write *write, const json_t *path)
{
    const char *text = json_string_value(path);
    if (!text)
        return false;
    if (*text == '/')
        return enter_pointer(write, path);

    gr_write_enter(write, text);
    const char *last_dot = strrchr(text, '.');
    if (last_dot)
        gr_print(write->key.text, sizeof write->key.text, "%s", last_dot + 1);
    return true;
}

void gr_visit_merge_writes(struct gr_node patch, struct write target, const struct write_visitor *visitor)
{
    gr_each_field(field, patch.value) {
        struct write below = target;
        gr_write_enter(&below, field.key);
        gr_visit_merge_writes(gr_node_field(patch, field.key), below, visitor);
    }
    if (json_is_object(patch.value) || !patch.value)
        return;

    if (json_is_null(patch.value))
        target.kind = WRITE_REMOVES;
    target.value = patch.value;
    target.source = patch;
    visitor->visit(&target, visitor->context);
}

void gr_visit_writes_at(const struct mutations *mutations, struct write target, const struct write_visitor *visitor)
{
    gr_each_of(mutation, mutations->items, mutations->count) {
        if (!mutation->type->visit_writes)
            continue;

        struct guard guard = {.expression = mutation->when_text, .outer = target.guard};
        struct write guarded = target;
        guarded.guard = &guard;
        mutation->type->visit_writes(mutation, guarded, visitor);
    }
}

void gr_visit_writes(const struct mutations *mutations, void (*visit)(const struct write *write, void *context),
                     void *context)
{
    struct write_visitor visitor = {.visit = visit, .context = context};
    struct write object = {.kind = WRITE_SETS, .name = {"object"}};
    gr_visit_writes_at(mutations, object, &visitor);
}

bool gr_write_is_within(const struct write *write, const char *path)
{
    if (!gr_starts_with(write->path.text, path))
        return false;
    char next = write->path.text[strlen(path)];
    return next == '\0' || next == '.';
}

/* Spells a.?b and a['b'] as a.b. */
static void add_plainly(struct gr_buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '[')
            gr_buf_add_char(out, '.');
        else if (!strchr("?'\"]", *text))
            gr_buf_add_char(out, *text);
    }
}

bool gr_write_reads_itself(const struct write *write)
{
    if (!gr_is_templated(json_string_value(write->value)))
        return false;

    gr_auto_buf plain = {0};
    add_plainly(&plain, json_string_value(write->value));
    const char *name = write->name.text;
    for (const char *at = strstr(gr_buf_text(&plain), name); at; at = strstr(at + 1, name))
        if (!isalnum((unsigned char)at[strlen(name)]))
            return true;
    return false;
}

/* Walks the text of a rule's mutations, which may have mistakes in it, and finds where each writes. */
#include "writes.h"

#include <grapnel/json/patch.h>

#include <ctype.h>

struct walk {
    void (*visit)(const struct write *write, void *context);
    void *context;
};

static void append_key(struct gr_name *name, const char *key)
{
    size_t len = strlen(name->text);
    gr_print(name->text + len, sizeof name->text - len, "%s%s", len ? "." : "", key);
}

static void enter(struct write *write, const char *key)
{
    append_key(&write->path, key);
    append_key(&write->name, key);
    if (!gr_streq(key, "*"))
        gr_print(write->key.text, sizeof write->key.text, "%s", key);
}

static bool is_position(const char *token)
{
    return gr_streq(token, "-") || (*token && !token[strspn(token, "0123456789")]);
}

/* Takes keys joined by dots, or a JSON pointer. False if the text is neither. */
static bool enter_path(struct write *write, const json_t *path)
{
    const char *text = json_string_value(path);
    if (!text)
        return false;
    if (*text != '/') {
        const char *last_dot = strrchr(text, '.');
        enter(write, text);
        gr_print(write->key.text, sizeof write->key.text, "%s", last_dot ? last_dot + 1 : text);
        return true;
    }

    gr_error ignored;
    json_auto_t *tokens = gr_pointer_parse_new(path, &ignored);
    gr_each(token, tokens)
        enter(write, is_position(json_string_value(token)) ? "*" : json_string_value(token));
    return tokens != NULL;
}

static void walk_merge(const struct walk *walk, struct write write, struct gr_node patch)
{
    gr_each_field(field, patch.value) {
        struct write inner = write;
        enter(&inner, field.key);
        walk_merge(walk, inner, gr_node_field(patch, field.key));
    }
    if (json_is_object(patch.value) || !patch.value)
        return;

    if (json_is_null(patch.value))
        write.kind = WRITE_REMOVES;
    write.value = patch.value;
    write.source = patch;
    walk->visit(&write, walk->context);
}

static void walk_operation(const struct walk *walk, struct write write, struct gr_node operation)
{
    const char *op = gr_get_text(operation.value, "op");
    write.source = operation;
    write.value = gr_get(operation.value, "value");
    if (gr_streq(op, "test") || !enter_path(&write, gr_get(operation.value, gr_streq(op, "move") ? "from" : "path")))
        return;

    if (gr_is_one_of(op, "remove", "move"))
        write.kind = WRITE_TAKES;
    else if (gr_is_one_of(op, "add", "copy") && gr_ends_with(write.path.text, "*"))
        write.kind = WRITE_INSERTS;
    walk->visit(&write, walk->context);
}

static void walk_list_item(const struct walk *walk, struct write write, struct gr_node spec)
{
    write.kind = WRITE_ENSURES_ITEM;
    write.value = gr_get(spec.value, "item");
    write.source = spec;
    if (enter_path(&write, gr_get(spec.value, "list")))
        walk->visit(&write, walk->context);
}

static void walk_mutations(const struct walk *walk, struct write write, struct gr_node mutations);

static void walk_items(const struct walk *walk, struct write write, const json_t *path, struct gr_node spec)
{
    if (!enter_path(&write, path))
        return;
    enter(&write, "*");
    gr_print(write.name.text, sizeof write.name.text, "%s", gr_or(gr_get_str(spec.value, "as"), "*"));
    walk_mutations(walk, write, gr_node_field(spec, "mutations"));
}

static void walk_mutation(const struct walk *walk, struct write write, struct gr_node mutation)
{
    gr_each_text(map, "labels", "annotations") {
        struct write inner = write;
        enter(&inner, "metadata");
        enter(&inner, *map);
        walk_merge(walk, inner, gr_node_field(mutation, *map));
    }
    walk_merge(walk, write, gr_node_field(mutation, "mergePatch"));
    gr_each_node(operation, gr_node_field(mutation, "jsonPatch"))
        walk_operation(walk, write, operation);
    walk_list_item(walk, write, gr_node_field(mutation, "listItem"));

    struct gr_node each = gr_node_field(mutation, "forEach");
    walk_items(walk, write, gr_get(each.value, "list"), each);
    gr_each(path, gr_get(each.value, "list"))
        walk_items(walk, write, path, each);

    write.kind = WRITE_FILLS;
    walk_merge(walk, write, gr_node_field(mutation, "defaults"));
}

static void walk_mutations(const struct walk *walk, struct write write, struct gr_node mutations)
{
    gr_each_node(mutation, mutations) {
        struct guard guard = {.expression = gr_get_str(mutation.value, "when"), .outer = write.guard};
        struct write guarded = write;
        guarded.guard = &guard;
        walk_mutation(walk, guarded, mutation);
    }
}

void gr_visit_writes(struct gr_node mutations, void (*visit)(const struct write *write, void *context), void *context)
{
    struct walk walk = {.visit = visit, .context = context};
    walk_mutations(&walk, (struct write){.kind = WRITE_SETS, .name = {"object"}}, mutations);
}

bool gr_writes_within(const struct write *write, const char *path)
{
    return gr_starts_with(write->path.text, path) && strchr(".", write->path.text[strlen(path)]);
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

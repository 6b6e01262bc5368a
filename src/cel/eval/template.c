/* Compiles a template into a tree of parts, and fills it in. Whatever has no expression in it stays JSON. */
#include <grapnel/cel/template.h>

#include "value.h"

/* Exactly one of these three is in use: a literal, an expression, or parts. */
struct gr_template {
    json_t *literal;
    struct gr_cel_program *program;

    json_type shape;           /* what the parts make up: a string, an array or an object */
    struct gr_template *parts; /* an object's are key, value, key, value */
    size_t count;
};

struct compiler {
    const struct gr_cel_names *names;
    const json_t **at; /* out: the value that an error is about */
    gr_error *err;
};

static void clear(struct gr_template *template)
{
    json_decref(template->literal);
    gr_cel_free(template->program);
    gr_each_of(part, template->parts, template->count)
        clear(part);
    free(template->parts);
}

void gr_template_free(struct gr_template *template)
{
    if (template)
        clear(template);
    free(template);
}

static bool has_expressions(const json_t *source)
{
    gr_each(item, source)
        if (has_expressions(item))
            return true;
    gr_each_field(field, source)
        if (gr_is_templated(field.key) || has_expressions(field.value))
            return true;
    return gr_is_templated(json_string_value(source));
}

/* Compiles the piece that *text starts with, and moves past it. */
static bool compile_piece(struct gr_template *piece, const char **text, const struct compiler *compiler)
{
    size_t used;
    if (gr_starts_with(*text, "${")) {
        *text += strlen("${");
        piece->program = gr_cel_compile_new(*text, compiler->names, &used, compiler->err);
        if (!piece->program)
            return false;
    } else if (gr_starts_with(*text, "$${")) {
        used = strlen("$${");
        piece->literal = gr_string_new("${");
    } else {
        used = 1 + strcspn(*text + 1, "$");
        piece->literal = json_stringn_nocheck(*text, used);
    }

    *text += used;
    return true;
}

static bool compile_text(struct gr_template *template, const char *text, const struct compiler *compiler)
{
    while (*text) {
        struct gr_template *piece = gr_append(template->parts, template->count);
        if (!piece)
            return gr_fail_memory(compiler->err);
        if (!compile_piece(piece, &text, compiler))
            return false;
    }
    return true;
}

static bool compile(struct gr_template *template, const json_t *source, const struct compiler *compiler);

static bool compile_part(struct gr_template *template, const json_t *source, const struct compiler *compiler)
{
    return compile(gr_append(template->parts, template->count), source, compiler);
}

static bool compile_object(struct gr_template *template, const json_t *object, const struct compiler *compiler)
{
    gr_each_field(field, object) {
        json_auto_t *key = json_stringn_nocheck(field.key, field.key_len);
        bool key_compiled = compile_part(template, key, compiler);

        /* A key has no place of its own in the source, so its mistake is reported at its object. */
        *compiler->at = object;
        if (!key_compiled || !compile_part(template, field.value, compiler))
            return false;
    }
    return true;
}

static bool compile(struct gr_template *template, const json_t *source, const struct compiler *compiler)
{
    if (!template || !source)
        return gr_fail_memory(compiler->err);

    template->shape = json_typeof(source);
    if (!has_expressions(source)) {
        template->literal = gr_share_new(source);
        return true;
    }

    if (json_is_object(source))
        return compile_object(template, source, compiler);
    if (json_is_string(source)) {
        *compiler->at = source;
        return compile_text(template, json_string_value(source), compiler);
    }
    gr_each(item, source)
        if (!compile_part(template, item, compiler))
            return false;
    return true;
}

struct gr_template *gr_template_new(const json_t *source, const struct gr_cel_names *names, const json_t **at,
                                    gr_error *err)
{
    struct gr_template *template = gr_new(struct gr_template);
    struct compiler compiler = {.names = names, .at = at, .err = err};
    *at = source;
    if (!compile(template, source, &compiler)) {
        gr_template_free(template);
        return NULL;
    }
    return template;
}

bool gr_template_is_lone(const struct gr_template *template)
{
    return template && template->shape == JSON_STRING && template->count == 1 && template->parts[0].program;
}

const struct gr_cel_program *gr_template_next_expression(const struct gr_template *template, size_t *position)
{
    while (*position < template->count) {
        const struct gr_template *piece = &template->parts[(*position)++];
        if (piece->program)
            return piece->program;
    }
    return NULL;
}

void gr_template_project(const struct gr_template *template, struct gr_projection *const roots[])
{
    if (!template)
        return;

    gr_cel_project(template->program, roots);
    gr_each_of(part, template->parts, template->count)
        gr_template_project(part, roots);
}

static bool add_result(struct gr_cel_run *run, const struct gr_cel_program *program, struct gr_buf *out, gr_error *err)
{
    value result;
    size_t len_before = out->len;
    if (!gr_cel_eval(run, program, &result, err) || !gr_cel_add_text(out, result, err))
        return false;
    return gr_cel_charge(run, (out->len - len_before) / BYTES_PER_COST);
}

static bool add_text(struct gr_cel_run *run, const struct gr_template *template, struct gr_buf *out, gr_error *err)
{
    if (template->program)
        return add_result(run, template->program, out, err);

    gr_buf_add(out, json_string_value(template->literal), json_string_length(template->literal));
    gr_each_of(piece, template->parts, template->count)
        if (!add_text(run, piece, out, err))
            return false;
    return true;
}

/* *out starts as NULL, and stays so for an empty optional. It is the caller's, even after a failure. */
static bool fill(struct gr_cel_run *run, const struct gr_template *template, json_t **out, gr_error *err);

static bool fill_array(struct gr_cel_run *run, const struct gr_template *template, json_t **out, gr_error *err)
{
    *out = json_array();
    gr_each_of(part, template->parts, template->count) {
        json_auto_t *item = NULL;
        if (!fill(run, part, &item, err))
            return false;
        if (item)
            json_array_append(*out, item);
    }
    return true;
}

static bool fill_object(struct gr_cel_run *run, const struct gr_template *template, json_t **out, gr_error *err)
{
    *out = json_object();
    for (size_t i = 0; i + 1 < template->count; i += 2) {
        gr_auto_buf key = {0};
        if (!add_text(run, &template->parts[i], &key, err))
            return false;

        json_auto_t *item = NULL;
        if (!fill(run, &template->parts[i + 1], &item, err)) {
            if (key.len)
                gr_wrap(err, "%s", key.data);
            return false;
        }
        if (item)
            json_object_setn_nocheck(*out, gr_buf_text(&key), key.len, item);
    }
    return true;
}

static bool fill_lone(struct gr_cel_run *run, const struct gr_cel_program *program, json_t **out, gr_error *err)
{
    value result;
    if (!gr_cel_eval(run, program, &result, err))
        return false;
    if (result.type == CEL_OPTIONAL && result.count == 0)
        return true;

    *out = gr_cel_json_new(run, result, err);
    return *out != NULL;
}

static bool fill(struct gr_cel_run *run, const struct gr_template *template, json_t **out, gr_error *err)
{
    if (template->literal) {
        *out = json_incref(template->literal);
        return true;
    }
    if (template->shape == JSON_OBJECT)
        return fill_object(run, template, out, err);
    if (template->shape == JSON_ARRAY)
        return fill_array(run, template, out, err);
    if (gr_template_is_lone(template))
        return fill_lone(run, template->parts[0].program, out, err);

    gr_auto_buf text = {0};
    if (!add_text(run, template, &text, err))
        return false;
    *out = gr_or_no_memory(json_stringn_nocheck(gr_buf_text(&text), text.len), err);
    return *out != NULL;
}

json_t *gr_template_fill_new(struct gr_cel_run *run, const struct gr_template *template, gr_error *err)
{
    json_auto_t *result = NULL;
    if (!fill(run, template, &result, err))
        return NULL;
    if (!result)
        return json_null();
    return gr_steal(result);
}

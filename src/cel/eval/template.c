#include <grapnel/cel/template.h>

#include "cel/internal.h"

/* A literal, an expression, or parts: of a text, a list, or a map (key, value, key, value). */
struct gr_template {
    json_t *literal;
    struct gr_cel_program *program;
    json_type shape;
    struct gr_template *parts;
    size_t count;
};

struct compiler {
    const struct gr_cel_names *names;
    const json_t **at;
    gr_error *err;
};

static void clear(struct gr_template *t)
{
    json_decref(t->literal);
    gr_cel_free(t->program);
    while (t->count)
        clear(&t->parts[--t->count]);
    free(t->parts);
}

void gr_template_free(struct gr_template *template)
{
    if (template)
        clear(template);
    free(template);
}

static bool has_expressions(const json_t *source)
{
    bool found = gr_is_templated(json_string_value(source));
    gr_each(item, source)
        found = found || has_expressions(item);
    gr_each_field(field, source)
        found = found || gr_is_templated(field.key) || has_expressions(field.value);
    return found;
}

static struct gr_template *add_part(struct gr_template *t, const struct compiler *c)
{
    return gr_or_no_memory(gr_append(t->parts, t->count), c->err);
}

static bool compile_text(struct gr_template *t, const char *text, const struct compiler *c)
{
    for (size_t used; *text; text += used) {
        struct gr_template *part = add_part(t, c);
        if (!part)
            return false;
        if (gr_starts_with(text, "${")) {
            text += 2;
            part->program = gr_cel_compile_new(text, c->names, &used, c->err);
            if (!part->program)
                return false;
        } else {
            bool escaped = gr_starts_with(text, "$${");
            used = escaped ? 3 : 1 + strcspn(text + 1, "$");
            part->literal = json_stringn_nocheck(text + escaped, used - escaped);
        }
    }
    return true;
}

static bool compile(struct gr_template *t, const json_t *source, const struct compiler *c)
{
    if (!t || !source)
        return gr_fail_memory(c->err);
    t->shape = json_typeof(source);
    if (!has_expressions(source))
        return (t->literal = gr_share_new(source)) != NULL;
    gr_each(item, source)
        if (!compile(add_part(t, c), item, c))
            return false;
    gr_each_field(field, source) {
        json_auto_t *key = json_stringn_nocheck(field.key, field.key_len);
        bool key_is_fine = compile(add_part(t, c), key, c);
        *c->at = source;
        if (!key_is_fine || !compile(add_part(t, c), field.value, c))
            return false;
    }
    *c->at = source;
    return !json_is_string(source) || compile_text(t, json_string_value(source), c);
}

struct gr_template *gr_template_new(const json_t *source, const struct gr_cel_names *names, const json_t **at,
                                    gr_error *err)
{
    struct gr_template *template = gr_new(struct gr_template);
    *at = source;
    if (compile(template, source, &(struct compiler){names, at, err}))
        return template;
    gr_template_free(template);
    return NULL;
}

bool gr_template_is_lone(const struct gr_template *template)
{
    return template && template->shape == JSON_STRING && template->count == 1 && template->parts->program;
}

void gr_template_project(const struct gr_template *template, struct gr_projection *const roots[])
{
    if (template)
        gr_cel_project(template->program, roots);
    for (size_t i = 0; template && i < template->count; i++)
        gr_template_project(&template->parts[i], roots);
}

static bool add_text(run *r, const struct gr_template *t, struct gr_buf *out, gr_error *err)
{
    value v;
    gr_buf_add(out, json_string_value(t->literal), json_string_length(t->literal));
    for (size_t i = 0; i < t->count; i++)
        if (!add_text(r, &t->parts[i], out, err))
            return false;
    size_t before = out->len;
    return !t->program || (gr_cel_eval(r, t->program, &v, err) && gr_cel_add_text(out, v, err) &&
                           gr_cel_charge(r, (out->len - before) / 16));
}

/* *out stays NULL for an empty optional. */
static bool fill(run *r, const struct gr_template *t, json_t **out, gr_error *err);

static bool fill_parts(run *r, const struct gr_template *t, json_t *result, gr_error *err)
{
    for (size_t i = 0; i < t->count; i++) {
        gr_auto_buf key = {0};
        json_t *item = NULL;
        if (t->shape == JSON_OBJECT && !add_text(r, &t->parts[i++], &key, err))
            return false;
        if (!fill(r, &t->parts[i], &item, err)) {
            json_decref(item);
            return key.len ? gr_wrap(err, "%s", key.data) : false;
        }
        if (t->shape == JSON_OBJECT)
            json_object_setn_new_nocheck(result, gr_buf_text(&key), key.len, item);
        else
            json_array_append_new(result, item);
    }
    return true;
}

static bool fill(run *r, const struct gr_template *t, json_t **out, gr_error *err)
{
    if (t->literal)
        return (*out = json_incref(t->literal)) != NULL;
    if (t->shape != JSON_STRING)
        return fill_parts(r, t, *out = t->shape == JSON_OBJECT ? json_object() : json_array(), err);
    if (gr_template_is_lone(t)) {
        value v;
        return gr_cel_eval(r, t->parts->program, &v, err) &&
               ((v.type == CEL_OPTIONAL && !v.count) || (*out = gr_cel_json_new(r, v, err)));
    }
    gr_auto_buf text = {0};
    return add_text(r, t, &text, err) &&
           (*out = gr_or_no_memory(json_stringn_nocheck(gr_buf_text(&text), text.len), err));
}

json_t *gr_template_fill_new(run *r, const struct gr_template *template, gr_error *err)
{
    json_auto_t *result = NULL;
    if (!fill(r, template, &result, err) || (gr_memory_failed() && !gr_fail_memory(err)))
        return NULL;
    return result ? json_incref(result) : json_null();
}

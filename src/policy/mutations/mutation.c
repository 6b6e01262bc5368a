/* Runs a list of mutations, whatever their types. */
#include <grapnel/json/text.h>

#include "mutation.h"

void gr_mutations_free(struct mutations *mutations)
{
    gr_each_of(mutation, mutations->items, mutations->count) {
        json_decref(mutation->list_paths);
        gr_cel_free(mutation->when);
        gr_cel_free(mutation->expression);
        gr_template_free(mutation->template);
        gr_mutations_free(&mutation->nested);
    }
    free(mutations->items);
}

void gr_mutations_project(const struct mutations *mutations, struct gr_projection *target,
                          struct gr_projection *roots[])
{
    gr_each_of(mutation, mutations->items, mutations->count) {
        gr_cel_project(mutation->when, roots);
        gr_cel_project(mutation->expression, roots);
        gr_template_project(mutation->template, roots);
        mutation->type->project(mutation, target, roots);
    }
}

struct gr_projection *gr_mutations_touched_new(const struct mutations *mutations)
{
    struct gr_projection *no_roots[MAX_NAMES] = {0};
    struct gr_projection *touched = gr_projection_new();
    gr_mutations_project(mutations, touched, no_roots);
    return touched;
}

bool gr_mutations_may_write(const struct mutations *mutations, const char *key)
{
    gr_auto_projection *touched = gr_mutations_touched_new(mutations);
    return !touched || gr_projection_reaches(touched, key);
}

static bool names_a_list_twice(const struct mutation *mutation)
{
    gr_each(path, mutation->list_paths)
        for (size_t i = 0; i < gr_index(path); i++)
            if (gr_json_equal(path, json_array_get(mutation->list_paths, i)))
                return true;
    return false;
}

bool gr_mutations_report_change(const struct mutations *mutations)
{
    gr_auto_projection *touched_so_far = NULL;
    gr_each_of(mutation, mutations->items, mutations->count) {
        if (!mutation->type->reports_change || names_a_list_twice(mutation))
            return false;
        if (!gr_mutations_report_change(&mutation->nested))
            return false;

        gr_auto_projection *touched = gr_mutations_touched_new(&(struct mutations){.items = mutation, .count = 1});
        if (!touched || gr_projections_overlap(touched, touched_so_far))
            return false;
        if (touched_so_far)
            gr_project_also(touched_so_far, touched);
        else
            touched_so_far = gr_steal(touched);
    }
    return true;
}

static json_t *evaluate_spec_new(const struct mutation *mutation, struct scope *scope, gr_error *err)
{
    gr_cel_value value;
    if (gr_cel_eval(&scope->run, mutation->expression, &value, err))
        return gr_cel_json_new(&scope->run, value, err);

    /* A long expression would leave no room for the cause. */
    char start[400];
    const char *text = json_string_value(mutation->source.value);
    gr_print(start, sizeof start, "%s", text);
    gr_error_wrap(err, "expression '%s%s' resulted in error", start, gr_streq(start, text) ? "" : "...");
    return NULL;
}

static json_t *fill_spec_new(const struct mutation *mutation, struct scope *scope, gr_error *err)
{
    if (mutation->expression)
        return evaluate_spec_new(mutation, scope, err);
    if (!mutation->template)
        return gr_share_new(mutation->source.value);
    return gr_template_fill_new(&scope->run, mutation->template, err);
}

bool gr_mutation_apply(const struct mutation *mutation, struct scope *scope, json_t **target, gr_error *err)
{
    bool is_wanted;
    if (!gr_scope_test(scope, mutation->when, &is_wanted, err))
        return gr_wrap(err, "when");
    if (!is_wanted) {
        gr_unit_explain(scope->unit, scope->kube, "the when of its %s mutation is false: %s", mutation->type->name,
                        mutation->when_text);
        return true;
    }

    json_auto_t *spec = fill_spec_new(mutation, scope, err);
    if (!spec)
        return false;
    if (json_is_null(spec)) /* a computed value that asks for nothing */
        return true;
    if (mutation->type->shape == GR_MAP && !json_is_object(spec))
        return gr_fail(err, GR_INVALID, "the expression gave %s, not a map", gr_json_type_name(spec));

    return mutation->type->apply(mutation, spec, scope, target, err);
}

bool gr_mutations_apply(const struct mutations *mutations, struct scope *scope, json_t **target, gr_error *err)
{
    for (size_t i = 0; i < mutations->count; i++) {
        const struct mutation *mutation = &mutations->items[i];
        if (!gr_mutation_apply(mutation, scope, target, err))
            return gr_wrap(err, "mutation %zu (%s)", i + 1, mutation->type->name);
    }
    return true;
}

json_t *gr_as_text_new(const json_t *value)
{
    if (!json_is_number(value) && !json_is_boolean(value))
        return gr_share_new(value);

    gr_auto_buf text = {0};
    gr_json_write(&text, value);
    return gr_string_new(text.data);
}

/* The defaults, mergePatch and jsonPatch mutations. */
#include <grapnel/json/patch.h>

#include "mutation.h"

void gr_project_patch(const json_t *patch, struct gr_projection *target)
{
    if (!json_is_object(patch))
        gr_project_whole(target);
    gr_each_field(field, patch) {
        if (gr_is_templated(field.key))
            gr_project_whole(target);
        gr_project_patch(field.value, gr_project_key(target, field.key, field.key_len));
    }
}

static void project_merge(const struct mutation *m, struct gr_projection *target,
                          GR_UNUSED struct gr_projection *roots[])
{
    gr_project_patch(m->spec, target);
}

static void fill_in(json_t *object, const json_t *defaults)
{
    gr_each_field(field, json_is_object(object) ? defaults : NULL) {
        json_t *present = gr_get_same(object, &field);
        if (gr_is_set(present)) {
            fill_in(present, field.value);
        } else if (gr_is_set(field.value)) {
            json_t *value = NULL;
            gr_merge_patch_apply(&value, field.value); /* a copy, less its nulls */
            gr_put_same(object, &field, value);
        }
    }
}

static bool apply_defaults(GR_UNUSED const struct mutation *m, const json_t *spec, GR_UNUSED struct scope *scope,
                           json_t **target, GR_UNUSED gr_error *err)
{
    fill_in(*target, spec);
    return true;
}

static bool apply_merge(GR_UNUSED const struct mutation *m, const json_t *spec, GR_UNUSED struct scope *scope,
                        json_t **target, GR_UNUSED gr_error *err)
{
    gr_merge_patch_apply(target, spec);
    return true;
}

static void load_json_patch(GR_UNUSED struct mutation *m, struct gr_node spec, GR_UNUSED struct compiler *c)
{
    static const struct gr_option fields[] = {
        {"op", GR_TEXT, .required = true},
        {"path", .shape = GR_TEXT},
        {"from", .shape = GR_TEXT},
        {"value", .shape = GR_ANYTHING},
        {0},
    };
    gr_error err;
    gr_each_node(operation, spec)
        if (gr_node_check(operation, fields, NULL) && !gr_is_templated(gr_get_str(operation.value, "path")) &&
            !gr_is_templated(gr_get_str(operation.value, "from")) && !gr_json_patch_check(operation.value, &err))
            gr_mistake(operation, "%s", err.text);
}

static void project_json_patch(const struct mutation *m, struct gr_projection *target,
                               GR_UNUSED struct gr_projection *roots[])
{
    bool computed = !json_is_array(m->spec);
    gr_each(operation, m->spec)
        gr_each_text(key, "op", "path", "from")
            computed |= gr_is_templated(gr_get_str(operation, *key));
    if (computed)
        gr_project_whole(target);
    gr_json_patch_project(m->spec, target);
}

static bool apply_json_patch(GR_UNUSED const struct mutation *m, const json_t *spec, GR_UNUSED struct scope *scope,
                             json_t **target, gr_error *err)
{
    return gr_json_patch_apply(target, spec, err);
}

const struct mutator gr_defaults_mutator = {"defaults", GR_MAP, NULL, project_merge, apply_defaults, true};
const struct mutator gr_merge_patch_mutator = {"mergePatch", GR_MAP, NULL, project_merge, apply_merge, true};
const struct mutator gr_json_patch_mutator = {"jsonPatch", GR_LIST, load_json_patch, project_json_patch,
                                              apply_json_patch, true};

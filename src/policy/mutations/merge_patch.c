/* The mergePatch mutation (RFC 7386), and defaults, which is a merge patch that overwrites nothing. */
#include <grapnel/json/patch.h>

#include "types.h"

void gr_project_merge_patch(const json_t *patch, struct gr_projection *target)
{
    if (!json_is_object(patch))
        gr_project_whole(target);

    gr_each_field(field, patch) {
        if (gr_is_templated(field.key)) /* it could come out as any key */
            gr_project_whole(target);
        gr_project_merge_patch(field.value, gr_project_key(target, field.key, field.key_len));
    }
}

static void project(const struct mutation *mutation, struct gr_projection *target,
                    GR_UNUSED struct gr_projection *roots[])
{
    gr_project_merge_patch(mutation->source.value, target);
}

static void check_merge_patch_types(const struct mutation *mutation, struct typing *typing)
{
    gr_type_merge_patch(typing, mutation->source);
}

static bool apply_merge_patch(GR_UNUSED const struct mutation *mutation, const json_t *spec,
                              struct scope *scope, json_t **target, GR_UNUSED gr_error *err)
{
    scope->has_changed |= gr_merge_patch_apply(target, spec);
    return true;
}

static void list_merge_patch_writes(const struct mutation *mutation, struct write target,
                                    const struct write_visitor *visitor)
{
    gr_visit_merge_writes(mutation->source, target, visitor);
}

const struct mutation_type gr_merge_patch_mutation = {
    .name = "mergePatch",
    .help = "Applies an RFC 7386 merge patch.",
    .shape = GR_MAP,
    .may_be_computed = true,
    .reports_change = true,
    .check_types = check_merge_patch_types,
    .project = project,
    .apply = apply_merge_patch,
    .visit_writes = list_merge_patch_writes,
};

/* Patching nothing gives just that. */
static json_t *copy_without_nulls(const json_t *value)
{
    json_t *copy = NULL;
    gr_merge_patch_apply(&copy, value);
    return copy;
}

/* Returns whether anything was missing. */
static bool fill_in(json_t *object, const json_t *defaults)
{
    if (!json_is_object(object) || !json_is_object(defaults))
        return false;

    bool is_changed = false;
    gr_each_field(field, defaults) {
        json_t *present = gr_get_same(object, &field);
        if (gr_is_set(present)) {
            is_changed |= fill_in(present, field.value);
        } else if (gr_is_set(field.value)) {
            gr_put_same(object, &field, copy_without_nulls(field.value));
            is_changed = true;
        }
    }
    return is_changed;
}

static void check_defaults_types(const struct mutation *mutation, struct typing *typing)
{
    gr_type_defaults(typing, mutation->source);
}

static bool apply_defaults(GR_UNUSED const struct mutation *mutation, const json_t *spec, struct scope *scope,
                           json_t **target, GR_UNUSED gr_error *err)
{
    scope->has_changed |= fill_in(*target, spec);
    return true;
}

static void list_defaults_writes(const struct mutation *mutation, struct write target,
                                 const struct write_visitor *visitor)
{
    target.kind = WRITE_FILLS;
    gr_visit_merge_writes(mutation->source, target, visitor);
}

const struct mutation_type gr_defaults_mutation = {
    .name = "defaults",
    .help = "Sets each value, but only where the object has none.",
    .shape = GR_MAP,
    .may_be_computed = true,
    .reports_change = true,
    .check_types = check_defaults_types,
    .project = project,
    .apply = apply_defaults,
    .visit_writes = list_defaults_writes,
};

/* Sets and removes a trigger's conditions, in the standard style or in Cluster API's. */
#include <grapnel/capi/conditions.h>

#include "conditions.h"

/* Every field as text, with a boolean status spelt as Kubernetes spells it. */
static json_t *condition_as_text_new(const json_t *filled)
{
    json_t *condition = json_object();
    gr_each_field(field, filled)
        gr_put_same(condition, &field, gr_as_text_new(field.value));

    if (gr_streq(gr_get_str(condition, "status"), "true"))
        gr_set_text(condition, "True", "status");
    else if (gr_streq(gr_get_str(condition, "status"), "false"))
        gr_set_text(condition, "False", "status");
    return condition;
}

static void set_standard_condition(json_t *trigger, const json_t *desired)
{
    const json_t *stored = gr_get_condition(gr_get(trigger, "status", "conditions"), gr_get_text(desired, "type"));
    const json_t *generation = gr_get(trigger, "metadata", "generation");
    const json_t *observed_generation = gr_get(stored, "observedGeneration");

    /* Built-in kinds drop observedGeneration and an empty message, which must not count as a change. */
    bool is_outdated = observed_generation && !gr_json_equal(observed_generation, generation);
    if (gr_conditions_agree(stored, desired) && !is_outdated)
        return;

    int64_t generation_number = -1; /* for a kind that has none */
    if (generation)
        generation_number = json_integer_value(generation);
    json_t *conditions = gr_edit_list(trigger, "status", "conditions");
    gr_set_standard_condition(conditions, gr_condition_of(desired), generation_number);
}

static bool is_cluster_api_style(const json_t *condition)
{
    return gr_streq(gr_get_str(condition, "style"), "ClusterAPI");
}

static void put_condition(json_t *trigger, const json_t *desired)
{
    if (is_cluster_api_style(desired))
        gr_capi_set(trigger, gr_condition_of(desired));
    else
        set_standard_condition(trigger, desired);
}

bool gr_condition_set(const struct effect *effect, struct scope *scope, json_t *types_set, gr_error *err)
{
    json_auto_t *filled = gr_template_fill_new(&scope->run, effect->template, err);
    if (!filled)
        return false;

    json_auto_t *desired = condition_as_text_new(filled);
    struct gr_condition condition = gr_condition_of(desired);
    if (!gr_is_one_of(condition.status, "True", "False", "Unknown") || !gr_is_label_key(condition.type))
        return gr_fail(err, GR_INVALID, "its type must be a name, and its status a bool, True, False or Unknown");
    if (!is_cluster_api_style(desired) && !gr_is_condition_reason(condition.reason))
        return gr_fail(err, GR_INVALID, "its reason must be one word, such as Checked");

    put_condition(*scope->object, desired);
    gr_list_add_once(types_set, condition.type);
    return true;
}

/* A map with only the type, or NULL if that cannot be worked out. */
static json_t *with_type_new(const struct effect *effect, struct scope *scope)
{
    gr_error ignored;
    json_auto_t *filled = gr_template_fill_new(&scope->run, effect->identity, &ignored);
    if (!gr_is_label_key(gr_get_str(filled, "type")))
        return NULL;
    return gr_json_copy(filled);
}

static struct gr_path path_of_list(const json_t *trigger, bool in_cluster_api_style)
{
    static const char *const standard[] = {"status", "conditions", NULL};
    return gr_path_of(in_cluster_api_style ? gr_capi_conditions_path(trigger) : standard);
}

/* Another rule or controller may set the same type while this effect does not. Only the reason tells them apart. */
static bool could_have_set(const struct effect *effect, const json_t *stored)
{
    const char *reason = gr_get_text(effect->source.value, "reason");
    return gr_is_templated(reason) || gr_streq(reason, gr_get_text(stored, "reason"));
}

/* `when` may ask whether the condition is set yet, so as to set it only once. To remove it would turn `when` true. */
static bool is_wanted_without(const struct effect *effect, const struct scope *scope, json_t *trigger)
{
    gr_auto_scope without = {
        .kube = scope->kube,
        .unit = scope->unit,
        .object = &trigger,
        .namespace = scope->namespace,
        .pass = scope->pass,
        .looked_up = scope->looked_up,
        .children = scope->children,
    };
    gr_scope_begin(&without, scope->definitions);

    bool is_wanted;
    gr_error ignored;
    return gr_scope_test(&without, effect->when, &is_wanted, &ignored) && is_wanted;
}

void gr_condition_remove(const struct effect *effect, struct scope *scope, const json_t *types_set)
{
    json_auto_t *condition = with_type_new(effect, scope);
    const char *type = gr_get_str(condition, "type");
    if (!type || gr_list_has(types_set, type))
        return;

    json_t *trigger = *scope->object;
    struct gr_path path = path_of_list(trigger, is_cluster_api_style(effect->source.value));
    const json_t *stored = gr_get_condition(gr_get_at(trigger, path), type);
    if (!stored || !could_have_set(effect, stored))
        return;

    json_auto_t *without = gr_json_copy(trigger);
    gr_list_remove((json_t *)gr_get_at(without, path), "type", type);
    if (!is_wanted_without(effect, scope, without))
        gr_list_remove((json_t *)gr_get_at(trigger, path), "type", type);
}

void gr_condition_mark_failed(const struct effect *effect, struct scope *scope, const char *message)
{
    json_auto_t *condition = with_type_new(effect, scope);
    if (!condition)
        return;

    gr_set_text(condition, "Unknown", "status");
    gr_set_text(condition, EFFECT_FAILED, "reason");
    gr_set_text(condition, message, "message");
    gr_set_text(condition, gr_get_str(effect->source.value, "style"), "style");
    put_condition(*scope->object, condition);
}

void gr_conditions_remove_failed(struct scope *scope)
{
    json_t *trigger = *scope->object;
    const char *prefix = gr_kube_format(scope->kube, "%s: ", gr_unit_title(scope->unit).text);
    for (int style = 0; style <= 1; style++) {
        json_t *list = (json_t *)gr_get_at(trigger, path_of_list(trigger, style));
        for (size_t i = json_array_size(list); i > 0; i--) {
            struct gr_condition condition = gr_condition_of(json_array_get(list, i - 1));
            if (gr_streq(condition.reason, EFFECT_FAILED) && gr_starts_with(condition.message, prefix))
                json_array_remove(list, i - 1);
        }
    }
}

void gr_conditions_restore(struct scope *scope, const json_t *stored)
{
    json_t *trigger = *scope->object;
    for (int style = 0; style <= 1; style++) {
        struct gr_path path = path_of_list(trigger, style);
        gr_put_at(trigger, gr_json_copy(gr_get_at(stored, path)), path);
    }
    if (!gr_get(stored, "status") && gr_json_means_the_same(gr_get(trigger, "status"), NULL))
        gr_remove(trigger, "status");
}

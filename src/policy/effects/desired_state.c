/* Works out what a policy's effects want for a trigger. It may look things up, but writes nothing. */
#include <grapnel/base/encoding.h>
#include <grapnel/capi/conditions.h>

#include "effects.h"

void gr_desired_state_free(struct gr_desired_state *state)
{
    json_decref(state->trigger);
    gr_each_of(child, state->children, state->child_count)
        json_decref(child->object);
    free(state->children);
}

bool gr_is_desired_child(const struct gr_desired_state *state, const json_t *object)
{
    gr_each_of(child, state->children, state->child_count)
        if (gr_is_same_object(gr_ref_of(object), gr_ref_of(child->object)))
            return true;
    return false;
}

bool gr_check_children_differ(const struct gr_desired_state *state, gr_error *err)
{
    for (size_t i = 0; i < state->child_count; i++) {
        struct gr_ref ref = gr_ref_of(state->children[i].object);
        gr_each_of(earlier, state->children, i)
            if (gr_is_same_object(ref, gr_ref_of(earlier->object)))
                return gr_fail(err, GR_INVALID, "two effects create %s; rename one, or make their whens exclusive",
                               gr_describe(ref).text);
    }
    return true;
}

/* An expression may give a number or a boolean, where the API server takes only strings. */
static void convert_metadata_to_text(json_t *child)
{
    gr_each_text(map, "labels", "annotations") {
        gr_each_field(entry, gr_get(child, "metadata", *map)) {
            if (gr_is_set(entry.value))
                gr_put(child, gr_as_text_new(entry.value), "metadata", *map, entry.key);
            else
                gr_remove(child, "metadata", *map, entry.key);
        }
    }
}

/* The server stores only data, so that is what to compare. */
static bool encode_string_data(json_t *secret, gr_error *err)
{
    gr_each_field(entry, gr_get(secret, "stringData")) {
        json_auto_t *text = gr_as_text_new(entry.value);
        if (!gr_is_set(text))
            continue;
        if (!json_is_string(text))
            return gr_fail(err, GR_INVALID, "stringData.%s must be text, not %s", entry.key, gr_json_type_name(text));

        gr_auto_buf encoded = {0};
        gr_buf_add_base64(&encoded, json_string_value(text), json_string_length(text));
        gr_put(secret, gr_string_new(gr_buf_text(&encoded)), "data", entry.key);
    }
    gr_remove(secret, "stringData");
    return true;
}

/* Checks a filled template, and puts it in the form in which the server would store it. */
static bool normalize_child(json_t *child, const struct scope *scope, gr_error *err)
{
    if (!gr_check_names(gr_get(child, "metadata"), GR_STRINGS("name", "namespace"), err))
        return false;
    if (!gr_is_path_segment(gr_name_of(child)))
        return gr_fail(err, GR_INVALID, "metadata.name must come out as a name");

    convert_metadata_to_text(child);
    if (gr_is_of_kind(child, "", "Secret") && !encode_string_data(child, err))
        return false;
    gr_put_default(child, gr_text_or_absent_new(gr_scope_default_namespace(scope)), "metadata", "namespace");
    return gr_check_labels_and_annotations(child, NULL, err);
}

static bool add_child(const struct effect *effect, struct scope *scope, struct gr_desired_state *state, gr_error *err)
{
    json_auto_t *filled = gr_template_fill_new(&scope->run, effect->template, err);
    if (!filled)
        return false;
    json_auto_t *object = gr_json_copy(filled); /* parts of filled are the template's own */
    if (!object)
        return gr_fail_memory(err);
    if (!normalize_child(object, scope, err))
        return false;

    struct gr_desired_child *child = gr_append(state->children, state->child_count);
    if (!child)
        return gr_fail_memory(err);
    child->object = gr_steal(object);
    child->is_created_once = effect->is_created_once;
    return true;
}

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

static bool set_condition(const struct effect *effect, struct scope *scope, json_t *trigger, gr_error *err)
{
    json_auto_t *filled = gr_template_fill_new(&scope->run, effect->template, err);
    if (!filled)
        return false;

    json_auto_t *desired = condition_as_text_new(filled);
    struct gr_condition condition = gr_condition_of(desired);
    if (!gr_is_one_of(condition.status, "True", "False", "Unknown") || !gr_is_label_key(condition.type))
        return gr_fail(err, GR_INVALID, "its type must be a name, and its status a bool, True, False or Unknown");

    if (gr_streq(gr_get_str(desired, "style"), "ClusterAPI")) {
        gr_capi_set(trigger, condition);
        return true;
    }

    if (!gr_is_condition_reason(condition.reason))
        return gr_fail(err, GR_INVALID, "its reason must be one word, such as Checked");
    set_standard_condition(trigger, desired);
    return true;
}

static bool run_effect(const struct effect *effect, struct scope *scope, struct gr_desired_state *state, gr_error *err)
{
    bool is_wanted;
    if (!gr_scope_test(scope, effect->when, &is_wanted, err))
        return gr_wrap(err, "when");
    if (!is_wanted)
        return true;

    if (effect->type == EFFECT_CREATE)
        return add_child(effect, scope, state, err);
    if (effect->type == EFFECT_MUTATE)
        return gr_mutations_apply(&effect->mutations, scope, &state->trigger, err);
    return set_condition(effect, scope, state->trigger, err);
}

/* Each effect sees the trigger as the earlier ones left it. */
static bool run_effects(const struct gr_unit *unit, struct gr_kube *kube, const json_t *trigger,
                        struct gr_desired_state *state, gr_error *err)
{
    const struct policy *policy = unit->state;
    gr_auto_scope scope = {
        .kube = kube,
        .unit = unit,
        .object = &state->trigger,
        .namespace = gr_namespace_of(trigger),
    };
    gr_scope_begin(&scope, &policy->definitions);

    bool applies;
    if (!gr_policy_applies(policy, &scope, &applies, err))
        return false;
    if (!applies)
        return true;

    /* A driven policy has no admission, so its mutations run here. */
    if (policy->is_driven && !gr_mutations_apply(&policy->mutations, &scope, &state->trigger, err))
        return false;

    for (size_t i = 0; i < policy->effect_count; i++)
        if (!run_effect(&policy->effects[i], &scope, state, err))
            return gr_wrap(err, "effect %zu", i + 1);

    state->missing_owner = scope.missing_owner;
    return gr_check_labels_and_annotations(state->trigger, trigger, err);
}

bool gr_compute_desired_state(const struct gr_unit *unit, struct gr_kube *kube, const struct gr_target *target,
                              const json_t *trigger, struct gr_desired_state *state, gr_error *err)
{
    const struct policy *policy = unit->state;
    state->trigger = gr_json_copy(trigger);
    if (!gr_match_target(policy->match, target))
        return true;

    bool is_selected;
    if (!gr_match_selectors(policy->match, target, trigger, NULL, kube, &is_selected, err))
        return false;
    if (!is_selected)
        return true;

    return run_effects(unit, kube, trigger, state, err);
}

bool gr_policy_describe(const struct gr_unit *unit, struct gr_kube *kube, const json_t *trigger,
                        struct gr_desired_state *state, gr_error *err)
{
    state->trigger = gr_json_copy(trigger);
    if (!run_effects(unit, kube, trigger, state, err))
        return false;
    return gr_check_children_differ(state, err);
}

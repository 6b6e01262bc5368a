/* What a policy's mutations, validations and effects have in common. */
#include "policy.h"
#include "workloads.h"

struct policy *gr_policy_new(struct gr_node document, const struct dialect *dialect)
{
    struct policy *policy = gr_new(struct policy);
    if (policy)
        *policy = (struct policy){.source = document, .dialect = dialect, .references = 1};
    return policy;
}

struct policy *gr_policy_retain(struct policy *policy)
{
    policy->references++;
    return policy;
}

const struct policy *gr_policy_for_target(const struct policy *policy, const struct gr_target *target)
{
    /* Copies are for workloads, and most requests are not about one. */
    if (!policy->copy_count || !gr_get_workload(target->group, target->resource))
        return policy;

    gr_each_of(copy, policy->copies, policy->copy_count)
        if (gr_match_target((*copy)->match, target))
            return *copy;
    return policy;
}

static void word_condition_error(const struct policy *policy, const struct match_condition *condition, gr_error *err)
{
    if (policy->dialect->wrap_error)
        policy->dialect->wrap_error(err, condition->text);
    else
        gr_error_wrap(err, "matchCondition %s", gr_or(condition->name, condition->text));
}

bool gr_policy_applies(const struct policy *policy, struct scope *scope, bool *applies, gr_error *err)
{
    bool has_failed = false;
    gr_each_of(condition, policy->conditions, policy->condition_count) {
        bool holds;
        gr_error failure;
        if (gr_cel_test(&scope->run, condition->expression, &holds, &failure)) {
            if (holds)
                continue;
            gr_unit_explain(scope->unit, scope->kube, "matchCondition %s%sis false: %s", gr_or(condition->name, ""),
                            condition->name ? " " : "", condition->text);
            *applies = false;
            return true;
        }

        if (!has_failed) {
            *err = failure;
            word_condition_error(policy, condition, err);
        }
        has_failed = true;
    }

    *applies = true;
    return !has_failed;
}

static size_t name_of(const struct definitions *definitions, const struct definition *definition)
{
    return FIRST_DEFINED_NAME + (size_t)(definition - definitions->items);
}

/* A variable's root has gathered what is read of its value once all that can use it have been gone through. */
static void project_definitions(const struct definitions *definitions, struct gr_projection *roots[])
{
    for (const struct definition *at = definitions->last_compiled; at; at = at->previous) {
        gr_cel_project_parts(at->variable, roots[name_of(definitions, at)], roots);
        gr_template_project(at->lookup, roots);
    }
}

void gr_policy_project(const struct policy *policy, struct gr_projection *request, const char *subject,
                       void (*project_rest)(const struct policy *policy, struct gr_projection *roots[]))
{
    const struct definitions *definitions = &policy->definitions;
    struct gr_projection *roots[MAX_NAMES] = {0};
    roots[NAME_OBJECT] = gr_project(request, subject);
    roots[NAME_OLD_OBJECT] = gr_project(request, "oldObject");
    roots[NAME_REQUEST] = request;
    gr_each_of(definition, definitions->items, definitions->count)
        roots[name_of(definitions, definition)] = gr_projection_new();

    gr_each_of(condition, policy->conditions, policy->condition_count)
        gr_cel_project(condition->expression, roots);
    gr_each_of(annotation, policy->audit_annotations, policy->audit_annotation_count)
        gr_cel_project(annotation->value, roots);
    if (project_rest)
        project_rest(policy, roots);
    project_definitions(definitions, roots);

    gr_each_of(definition, definitions->items, definitions->count)
        gr_projection_free(roots[name_of(definitions, definition)]);
    gr_each_of(copy, policy->copies, policy->copy_count)
        gr_policy_project(*copy, request, subject, project_rest);
}

void gr_policy_release(struct policy *policy)
{
    if (!policy)
        return;
    policy->references--;
    if (policy->references > 0)
        return;

    gr_each_of(copy, policy->copies, policy->copy_count)
        gr_policy_release(*copy);
    free(policy->copies);

    gr_each_of(condition, policy->conditions, policy->condition_count)
        gr_cel_free(condition->expression);
    free(policy->conditions);

    gr_each_of(validation, policy->validations, policy->validation_count) {
        gr_cel_free(validation->expression);
        gr_cel_free(validation->message_expression);
    }
    free(policy->validations);

    gr_each_of(annotation, policy->audit_annotations, policy->audit_annotation_count)
        gr_cel_free(annotation->value);
    free(policy->audit_annotations);

    gr_each_of(effect, policy->effects, policy->effect_count) {
        gr_cel_free(effect->when);
        gr_cel_free(effect->wait_for.expression);
        gr_template_free(effect->template);
        gr_template_free(effect->identity);
        gr_template_free(effect->loop.expression);
        json_decref(effect->loop.paths);
        free(effect->title);
        free(effect->children_name);
        gr_mutations_free(&effect->mutations);
    }
    free(policy->effects);
    free(policy->child_kinds);
    gr_cel_free(policy->clean_up_wait.expression);
    gr_projection_free(policy->trigger_used);
    gr_projection_free(policy->touched);

    gr_mutations_free(&policy->mutations);
    gr_definitions_free(&policy->definitions);
    gr_match_free(policy->match);
    gr_requirements_free(&policy->needs);
    json_decref(policy->runtime_handler.variables);
    json_decref(policy->generated);
    free(policy);
}

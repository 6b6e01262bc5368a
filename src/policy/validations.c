/* The validating hook: runs a policy's validations and audit annotations on a review. */
#include "validations.h"
#include "excuses.h"
#include "findings.h"
#include "run.h"

enum {
    MAX_ANNOTATION_BYTES = 10 << 10 /* as in Kubernetes */
};

static void report_violation(const struct policy *policy, size_t index, struct scope *scope)
{
    const struct validation *validation = &policy->validations[index];
    struct violation violation = {.index = index, .expression = validation->text, .message = validation->message};

    gr_error err;
    gr_cel_value computed;
    if (validation->message_expression) {
        if (gr_cel_eval(&scope->run, validation->message_expression, &computed, &err))
            violation.computed = &computed;
        else
            violation.computing_error = err.text;
    }

    gr_auto_buf text = {0};
    bool uses_computed = policy->dialect->word_violation(&text, &violation);
    if (!uses_computed && violation.computing_error)
        gr_review_note(scope->review, "its messageExpression failed, so the plain message is used: %s", err.text);
    else if (!uses_computed && violation.computed)
        gr_review_note(scope->review, "its messageExpression gave no text, so the plain message is used");

    struct finding finding = {
        .text = gr_buf_text(&text),
        .index = index,
        .status_code = validation->status_code,
        .is_excused = gr_is_excused(scope->review, validation),
    };
    gr_report_finding(scope->review, finding);
}

/* Returns whether the error was excused, and so needs no more reporting. */
static bool excuse_error(struct gr_review *review, const struct validation *validation, const gr_error *err)
{
    if (!gr_is_error_excused(review, validation, err))
        return false;

    gr_report_finding(review, (struct finding){.text = err->text, .is_excused = true});
    return true;
}

static bool run_validation(const struct policy *policy, size_t index, struct scope *scope, gr_error *err)
{
    const struct validation *validation = &policy->validations[index];
    bool holds;
    if (gr_cel_test(&scope->run, validation->expression, &holds, err)) {
        if (!holds)
            report_violation(policy, index, scope);
        return true;
    }

    if (excuse_error(scope->review, validation, err))
        return true;
    if (policy->dialect->wrap_error)
        policy->dialect->wrap_error(err, validation->text);
    else
        gr_error_wrap(err, "validation %zu", index + 1);
    return gr_take_error(scope->review, IN_VALIDATION, index, err);
}

/* Every violation is reported, and the first error that is left for the engine. */
static bool run_validations(const struct policy *policy, struct scope *scope, gr_error *err)
{
    const struct gr_judgement *judgement = &scope->review->judgement;
    bool has_failed = false;
    for (size_t i = 0; i < policy->validation_count; i++) {
        gr_error failure;
        if (!run_validation(policy, i, scope, &failure) && !has_failed) {
            *err = failure;
            has_failed = true;
        }
        if (policy->dialect->stops_at_first_finding && judgement->finding_count)
            break;
    }
    return !has_failed;
}

static bool annotate(const struct audit_annotation *annotation, struct scope *scope, gr_error *err)
{
    gr_cel_value value;
    if (!gr_cel_eval(&scope->run, annotation->value, &value, err))
        return false;
    if (value.type == CEL_NULL)
        return true;
    if (value.type != CEL_STRING)
        return gr_fail(err, GR_INVALID, "an audit annotation must be a string or null");

    char text[MAX_ANNOTATION_BYTES + 1];
    gr_print(text, sizeof text, "%.*s", (int)MIN(value.len, sizeof text), value.text);
    const char *trimmed = gr_trim(text);
    if (*trimmed) {
        gr_autofree char *key = gr_format_new("%s/%s", scope->unit->origin.name, annotation->key);
        gr_annotate(scope->review, gr_or(key, ""), ", ", trimmed);
    }
    return true;
}

bool gr_run_audit_annotations(const struct policy *policy, struct scope *scope, gr_error *err)
{
    if (scope->review->judgement.exception)
        return true;

    gr_each_of(annotation, policy->audit_annotations, policy->audit_annotation_count) {
        if (annotate(annotation, scope, err))
            continue;
        if (policy->dialect->wrap_error)
            policy->dialect->wrap_error(err, annotation->text);
        if (!gr_take_error(scope->review, IN_CONFIGURATION, 0, err))
            return false;
    }
    return true;
}

static bool validate_once(const struct policy *policy, struct scope *scope, gr_error *err)
{
    scope->only_reads = true;
    scope->run.field_cache = scope->review->field_cache;

    bool applies;
    if (!gr_step_applies(policy, scope, &applies, err))
        return excuse_error(scope->review, NULL, err) || gr_take_error(scope->review, IN_CONDITION, 0, err);
    if (!applies)
        return true;

    if (!run_validations(policy, scope, err))
        return false;
    return gr_run_audit_annotations(policy, scope, err);
}

bool gr_validate(struct gr_review *review, gr_error *err)
{
    return gr_run_binding(review, validate_once, err);
}

static void project_validations(const struct policy *policy, struct gr_projection *roots[])
{
    gr_each_of(validation, policy->validations, policy->validation_count) {
        gr_cel_project(validation->expression, roots);
        gr_cel_project(validation->message_expression, roots);
    }
}

static void project(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct policy *policy = gr_policy_of(unit);
    gr_binding_project(gr_binding_of(unit), request);
    gr_policy_project(policy, request, "object", project_validations);

    /* An excuse runs the same expressions on the stored object. */
    if (policy->allows_existing_violations)
        gr_policy_project(policy, request, "oldObject", project_validations);
}

const struct gr_hook gr_policy_validates = {
    .role = GR_VALIDATES,
    .admit = gr_validate,
    .project = project,
    .report_error = gr_report_policy_error,
    .guards_releases = true,
};

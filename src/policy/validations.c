/* A rule's match conditions and validations. */
#include "policy.h"

bool gr_rule_applies(const struct rule *rule, struct scope *scope, bool *applies, gr_error *err)
{
    bool ok = true;
    for (size_t i = 0; i < rule->conditions.count; i++) {
        const struct test *condition = &rule->conditions.items[i];
        gr_error failure;
        if (gr_cel_test(&scope->run, condition->expression, applies, &failure)) {
            if (!*applies)
                return true;
        } else if (ok) {
            ok = gr_fail(err, failure.kind, "matchCondition %s: %s",
                         gr_or(gr_get_str(condition->source, "name"), gr_get_text(condition->source, "expression")),
                         failure.text);
        }
    }
    *applies = true;
    return ok;
}

static int code_of(const char *reason)
{
    static const int codes[] = {422, 401, 403, 413};
    return codes[1 + gr_index_of(reason, GR_STRINGS("Unauthorized", "Forbidden", "RequestEntityTooLarge"))];
}

/* What a rule has to say about an object. */
struct finding {
    const char *text;
    int code;
    bool is_excused; /* the object had it before this update, which may therefore go ahead */
};

static void report(struct gr_review *review, struct finding finding)
{
    const struct rule *rule = review->unit->state;
    const char *name = review->unit->name;
    if (rule->denies && !finding.is_excused)
        gr_review_deny(review, finding.code, "rule %s: %s", name, finding.text);

    if (rule->denies && finding.is_excused)
        gr_review_warn(review, "rule %s: %s (allowed, since the object already had this)", name, finding.text);
    else if (rule->warns)
        gr_review_warn(review, "rule %s: %s", name, finding.text);

    if (rule->audits) {
        if (!review->audit)
            review->audit = json_object();
        const char *earlier = gr_get_text(review->audit, name);
        gr_put(review->audit, gr_string_format_new("%s%s%s", earlier, *earlier ? "; " : "", finding.text), name);
    }
}

/* As in Kubernetes, an error counts as a violation, and so follows the rule's actions. */
static void report_error(struct gr_review *review, const gr_error *err)
{
    report(review, (struct finding){.text = err->text, .code = 500});
}

/* An outage says nothing about an object, and must not open a way round a rule. */
static bool is_lasting(const gr_error *err)
{
    return err->kind == GR_INVALID || err->kind == GR_NOT_FOUND || err->kind == GR_NO_KIND;
}

/* A test of who is asking, such as "only admins may edit this", finds no fault in the object.
 * A test of request.namespace or request.name does. */
static bool judges_only_the_requester(const struct rule *rule, const struct test *test)
{
    /* A bare false leaves the judging to the match conditions. Otherwise they only exempt some users. */
    unsigned from_conditions = NEEDS_OBJECT;
    if (gr_streq(gr_get_str(test->source, "expression"), "false"))
        from_conditions |= NEEDS_REQUESTER;

    unsigned needs = test->needs;
    gr_each_of(condition, rule->conditions.items, rule->conditions.count)
        needs |= condition->needs & from_conditions;
    return (needs & NEEDS_REQUESTER) && !(needs & NEEDS_OBJECT);
}

/* Whether a validation, or with no test the match conditions, would also fail an update that changed nothing. */
static bool failed_before(struct gr_review *review, const struct test *test)
{
    const struct rule *rule = review->unit->state;
    json_auto_t *unchanged = gr_share_new(review->old_object);
    gr_cleanup(gr_scope_end) struct scope scope = gr_scope_for(review);
    scope.object = &unchanged;
    gr_scope_begin(&scope, &rule->definitions);

    gr_error err;
    bool selected;
    if (!gr_match_selectors(rule->match, &review->target, unchanged, NULL, review->kube, &selected, &err) || !selected)
        return false;

    bool applies;
    if (!gr_rule_applies(rule, &scope, &applies, &err))
        return is_lasting(&err);
    if (!applies || !test)
        return false;

    bool holds;
    if (!gr_cel_test(&scope.run, test->expression, &holds, &err))
        return is_lasting(&err);
    return !holds;
}

static bool is_excused(struct gr_review *review, const struct test *test)
{
    const struct rule *rule = review->unit->state;
    if (!rule->denies || review->target.operations != GR_UPDATE)
        return false;
    if (test && judges_only_the_requester(rule, test))
        return false;
    if (!rule->allows_existing_violations && !gr_only_removes_finalizers_or_owners(review->object, review->old_object))
        return false;
    return failed_before(review, test);
}

/* As in Kubernetes, a messageExpression that fails gives way to the plain message. */
static void word_violation(const struct test *test, struct scope *scope, char *text, size_t size)
{
    gr_error ignored;
    gr_cel_value computed;
    bool is_computed = test->message && gr_cel_try(&scope->run, test->message, &computed, &ignored);
    if (is_computed && computed.type == CEL_STRING && computed.len)
        gr_print(text, size, "%.*s", (int)computed.len, computed.text);
    else if (*gr_get_text(test->source, "message"))
        gr_print(text, size, "%s", gr_get_text(test->source, "message"));
    else
        gr_print(text, size, "failed expression: %s", gr_get_text(test->source, "expression"));
}

/* Returns whether the error was excused, and so needs no more reporting. */
static bool excuse_error(struct gr_review *review, const struct test *test, const gr_error *err)
{
    if (!is_lasting(err) || !is_excused(review, test))
        return false;
    report(review, (struct finding){.text = err->text, .is_excused = true});
    return true;
}

static bool run_validation(const struct test *test, struct scope *scope, gr_error *err)
{
    bool holds;
    if (!gr_cel_test(&scope->run, test->expression, &holds, err))
        return excuse_error(scope->review, test, err);
    if (holds)
        return true;

    char text[1024];
    word_violation(test, scope, text, sizeof text);
    report(scope->review, (struct finding){
                              .text = text,
                              .code = code_of(gr_get_str(test->source, "reason")),
                              .is_excused = is_excused(scope->review, test),
                          });
    return true;
}

static bool validate(struct gr_review *review, gr_error *err)
{
    const struct rule *rule = review->unit->state;
    gr_cleanup(gr_scope_end) struct scope scope = gr_scope_for(review);
    gr_scope_begin(&scope, &rule->definitions);
    bool applies;
    if (!gr_rule_applies(rule, &scope, &applies, err))
        return excuse_error(review, NULL, err);
    if (!applies)
        return true;

    /* Every violation is reported, and the first error. */
    bool ok = true;
    for (size_t i = 0; i < rule->validations.count; i++) {
        gr_error failure;
        if (!run_validation(&rule->validations.items[i], &scope, &failure) && ok)
            ok = gr_fail(err, failure.kind, "validation %zu: %s", i + 1, failure.text);
    }
    return ok;
}

void gr_rule_project_common(const struct rule *rule, struct gr_projection *request, const char *subject,
                            struct gr_projection *roots[])
{
    roots[OBJECT] = gr_project(request, subject);
    roots[OLD_OBJECT] = gr_project(request, "oldObject");
    roots[REQUEST] = request;
    for (size_t i = 0; i < rule->definitions.count; i++) {
        gr_cel_project(rule->definitions.items[i].variable, roots);
        gr_template_project(rule->definitions.items[i].lookup, roots);
    }
    for (size_t i = 0; i < rule->conditions.count; i++)
        gr_cel_project(rule->conditions.items[i].expression, roots);
}

static void project_subject(const struct rule *rule, struct gr_projection *request, const char *subject)
{
    struct gr_projection *roots[MAX_NAMES] = {0};
    gr_rule_project_common(rule, request, subject, roots);
    for (size_t i = 0; i < rule->validations.count; i++) {
        gr_cel_project(rule->validations.items[i].expression, roots);
        gr_cel_project(rule->validations.items[i].message, roots);
    }
}

static void project(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct rule *rule = unit->state;
    project_subject(rule, request, "object");
    if (rule->allows_existing_violations)
        project_subject(rule, request, "oldObject");
}

const struct gr_hook gr_rule_validates = {
    .role = GR_VALIDATES,
    .admit = validate,
    .project = project,
    .report_error = report_error,
    .guards_releases = true,
};

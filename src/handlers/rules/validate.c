/* A rule's match conditions and validations. */
#include "rule.h"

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

/* As in Kubernetes, a messageExpression that fails gives way to the plain message. */
static bool report(const struct rule *rule, const struct test *test, struct scope *scope, gr_error *err)
{
    struct gr_review *review = scope->review;
    gr_cel_value computed = {.type = CEL_UNSET};
    if (test->message && !gr_cel_try(&scope->run, test->message, &computed, err))
        return false;
    char text[1024];
    if (computed.type == CEL_STRING && computed.len)
        gr_print(text, sizeof text, "%.*s", (int)computed.len, computed.text);
    else if (*gr_get_text(test->source, "message"))
        gr_print(text, sizeof text, "%s", gr_get_text(test->source, "message"));
    else
        gr_print(text, sizeof text, "failed expression: %s", gr_get_text(test->source, "expression"));
    if (rule->denies)
        gr_review_deny(review, code_of(gr_get_str(test->source, "reason")), "rule %s: %s", scope->unit->name, text);
    if (rule->warns)
        gr_review_warn(review, "rule %s: %s", scope->unit->name, text);
    if (rule->audits) {
        const char *earlier = gr_get_text(review->audit, scope->unit->name);
        review->audit = review->audit ? review->audit : json_object();
        gr_put(review->audit, gr_string_format_new("%s%s%s", earlier, *earlier ? "; " : "", text), scope->unit->name);
    }
    return true;
}

static bool validate(struct gr_review *review, gr_error *err)
{
    const struct rule *rule = review->unit->state;
    gr_cleanup(gr_scope_end) struct scope scope = gr_scope_for(review);
    gr_scope_begin(&scope, &rule->definitions);
    bool applies, ok = true;
    if (!gr_rule_applies(rule, &scope, &applies, err))
        return false;
    for (size_t i = 0; applies && i < rule->validations.count; i++) {
        const struct test *test = &rule->validations.items[i];
        gr_error failure;
        bool holds;
        if ((!gr_cel_test(&scope.run, test->expression, &holds, &failure) ||
             (!holds && !report(rule, test, &scope, &failure))) &&
            (ok || failure.kind == GR_WOULD_BLOCK))
            ok = gr_fail(err, failure.kind, "validation %zu: %s", i + 1, failure.text);
    }
    return ok;
}

void gr_rule_project_common(const struct rule *rule, struct gr_projection *request, struct gr_projection *roots[])
{
    roots[OBJECT] = gr_project(request, "object");
    roots[OLD_OBJECT] = gr_project(request, "oldObject");
    roots[REQUEST] = request;
    for (size_t i = 0; i < rule->definitions.count; i++) {
        gr_cel_project(rule->definitions.items[i].variable, roots);
        gr_template_project(rule->definitions.items[i].lookup, roots);
    }
    for (size_t i = 0; i < rule->conditions.count; i++)
        gr_cel_project(rule->conditions.items[i].expression, roots);
}

static void project(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct rule *rule = unit->state;
    struct gr_projection *roots[MAX_NAMES] = {0};
    gr_rule_project_common(rule, request, roots);
    for (size_t i = 0; i < rule->validations.count; i++) {
        gr_cel_project(rule->validations.items[i].expression, roots);
        gr_cel_project(rule->validations.items[i].message, roots);
    }
}

const struct gr_hook gr_rule_validates = {GR_VALIDATES, .admit = validate, .project = project};

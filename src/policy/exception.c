/* Decides whether an exception covers a request. */
#include <grapnel/base/clock.h>

#include "exception.h"
#include "patterns.h"

struct exception *gr_exception_new(struct gr_node document)
{
    struct exception *exception = gr_new(struct exception);
    if (exception)
        *exception = (struct exception){.source = document, .references = 1, .name = gr_name_of(document.value)};
    return exception;
}

void gr_exception_release(struct exception *exception)
{
    if (!exception)
        return;
    exception->references--;
    if (exception->references > 0)
        return;

    gr_policy_release(exception->conditions);
    free(exception);
}

static bool has_expired(const struct exception *exception, const struct gr_review *review)
{
    if (!exception->expires_at_ms)
        return false;
    int64_t now_ms = review->now_ms ? review->now_ms : gr_unix_now_ms();
    return now_ms >= exception->expires_at_ms;
}

static bool names_object(const json_t *patterns, const struct gr_review *review)
{
    gr_each(pattern, patterns)
        if (gr_pattern_matches_object(json_string_value(pattern), review))
            return true;
    return false;
}

static bool selects(const struct exception *exception, const struct gr_review *review)
{
    const char *namespace = gr_review_get_namespace(review);
    if (exception->namespaces && (!*namespace || !gr_any_pattern_matches(exception->namespaces, namespace)))
        return false;
    if (exception->names && !names_object(exception->names, review))
        return false;

    /* Unlike a policy's selector, this ignores the old object: an update that drops the label is not covered. */
    const json_t *labels = gr_get(gr_review_get_subject(review), "metadata", "labels");
    return gr_selector_matches(exception->object_selector, labels);
}

bool gr_exception_covers(const struct exception *exception, struct gr_review *review, bool *covers, gr_error *err)
{
    *covers = !has_expired(exception, review) && selects(exception, review);
    if (!*covers || !exception->conditions)
        return true;

    /* A condition that is false is no reason why the policy did not act. */
    json_t *explanations = gr_steal(review->kube->session->explanations);
    gr_auto_scope scope = gr_scope_for(review);
    gr_scope_begin(&scope, &exception->conditions->definitions);
    bool succeeded = gr_policy_applies(exception->conditions, &scope, covers, err);
    review->kube->session->explanations = explanations;
    if (!succeeded)
        return gr_wrap(err, "exception %s", exception->name);
    return true;
}

void gr_exception_project(const struct exception *exception, struct gr_projection *request)
{
    gr_project_object_name(request);
    if (exception->object_selector)
        gr_each_text(side, "object", "oldObject")
            gr_project_all(request, *side, "metadata", "labels");

    if (exception->conditions)
        gr_policy_project(exception->conditions, request, "object", NULL);
}

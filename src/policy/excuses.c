/* Finds out whether the stored object already had a violation. */
#include "excuses.h"

/* An outage says nothing about an object, and must not open a way round a policy. */
static bool is_about_the_object(const gr_error *err)
{
    return err->kind == GR_INVALID || err->kind == GR_NOT_FOUND || err->kind == GR_NO_KIND;
}

/* A test of who is asking, such as "only admins may edit this", finds no fault in the object.
 * A test of request.namespace or request.name does. */
static bool judges_only_the_requester(const struct policy *policy, const struct validation *validation)
{
    /* A bare false leaves the judging to the match conditions. Otherwise they only exempt some users. */
    unsigned inherited = READS_OBJECT;
    if (gr_streq(validation->text, "false"))
        inherited |= READS_REQUESTER;

    unsigned inputs = validation->inputs;
    gr_each_of(condition, policy->conditions, policy->condition_count)
        inputs |= condition->inputs & inherited;
    return (inputs & READS_REQUESTER) && !(inputs & READS_OBJECT);
}

/* Whether a validation would also fail an update that changed nothing. With none, whether a match condition would. */
static bool failed_before(struct gr_review *review, const struct validation *validation)
{
    const struct policy *policy = gr_policy_of(review->unit);
    json_auto_t *unchanged = gr_share_new(review->old_object);
    gr_auto_scope scope = gr_scope_for(review);
    scope.object = &unchanged;
    scope.only_reads = true;
    gr_scope_begin(&scope, &policy->definitions);

    gr_error err;
    bool was_selected;
    if (!gr_match_selectors(policy->match, &review->target, unchanged, NULL, review->kube, &was_selected, &err))
        return false;
    if (!was_selected)
        return false;

    bool applied;
    if (!gr_policy_applies(policy, &scope, &applied, &err))
        return is_about_the_object(&err);
    if (!applied || !validation)
        return false;

    bool held;
    if (!gr_cel_test(&scope.run, validation->expression, &held, &err))
        return is_about_the_object(&err);
    return !held;
}

bool gr_is_excused(struct gr_review *review, const struct validation *validation)
{
    const struct policy *policy = gr_policy_of(review->unit);
    if (!policy->dialect->spares_controllers || review->judgement.exception)
        return false;
    if (!(gr_binding_of(review->unit)->actions & GR_DENY) || review->target.operations != GR_UPDATE)
        return false;
    if (validation && judges_only_the_requester(policy, validation))
        return false;
    if (!policy->allows_existing_violations &&
        !gr_only_removes_finalizers_or_owners(review->object, review->old_object))
        return false;
    return failed_before(review, validation);
}

bool gr_is_error_excused(struct gr_review *review, const struct validation *validation, const gr_error *err)
{
    return is_about_the_object(err) && gr_is_excused(review, validation);
}

#include <grapnel/api/admission.h>
#include <grapnel/base/log.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

#include "wire.h"

/* Results are counted once the review is done, since it may be started again. */
struct tally {
    struct gr_series *series;
    enum gr_result result;
};

struct run {
    struct gr_review review;
    const struct gr_admission *admission;
    struct gr_buf tallies;
};

static void end_run(struct run *run)
{
    json_decref(run->review.object);
    json_decref(run->review.warnings);
    json_decref(run->review.audit);
    gr_buf_free(&run->review.denial);
    gr_buf_free(&run->tallies);
}

static void note_failure(struct gr_review *review, const gr_error *err)
{
    struct gr_name title = gr_unit_title(review->unit);
    const struct gr_target *target = &review->target;
    if (!review->kube->cluster || !gr_cluster_is_offline(review->kube->cluster))
        gr_log(GR_LOG_WARN, "admission failed", "in", title.text, "resource", target->resource,
               "namespace", target->namespace, "name", target->name);
    if (review->unit->ignores_failure)
        gr_review_warn(review, "%s was skipped: %s", title.text, err->text);
    else
        gr_review_deny(review, 500, "%s: %s", title.text, err->text);
}

/* False only if the review cannot go on. */
static bool run_binding(struct run *run, const struct gr_binding *binding, gr_error *err)
{
    struct gr_review *review = &run->review;
    review->unit = binding->unit;
    bool matches;
    bool ok = gr_match_selectors(binding->match, &review->target, review->object, review->old_object, review->kube,
                                 &matches, err);
    if (ok && !matches)
        return true;

    /* What a skipped rule had done so far must not stay. */
    bool may_undo = binding->unit->ignores_failure && binding->hook->role == GR_MUTATES;
    json_auto_t *before = may_undo ? gr_json_copy(review->object) : NULL;
    size_t denied = review->denial.len;
    ok = ok && binding->hook->admit(review, err);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (!ok && err->kind == GR_WOULD_BLOCK)
        return false;
    struct tally tally = {binding->results, review->denial.len > denied ? GR_RESULT_DENIED : GR_RESULT_OK};
    if (!ok) {
        tally.result = GR_RESULT_ERROR;
        note_failure(review, err);
    }
    if (!ok && may_undo) {
        json_decref(review->object);
        review->object = gr_steal(before);
    }
    gr_buf_add(&run->tallies, &tally, sizeof tally);
    if (run->admission->trace)
        run->admission->trace(run->admission->context, review);
    return true;
}

static bool run_plan(struct run *run, const struct gr_admission *admission, const struct gr_plan *plan, gr_error *err)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct gr_binding *binding = plan->bindings[i];
        enum gr_policies policy = binding->unit->ignores_failure ? GR_IGNORING : GR_FAILING;
        if (admission->role == GR_MUTATES && run->review.code)
            break; /* the object may be half changed, and the verdict is in */
        if ((admission->policies == GR_ALL_POLICIES || admission->policies == policy) &&
            gr_match_target(binding->match, &run->review.target) && !run_binding(run, binding, err))
            return false;
    }
    for (size_t at = 0; at < run->tallies.len; at += sizeof(struct tally)) {
        struct tally tally;
        memcpy(&tally, run->tallies.data + at, sizeof tally);
        gr_series_count(tally.series, tally.result);
    }
    return true;
}

/* The plan says what to read, and the review says which plan applies. So read by a
 * guess, and in the rare case that it was wrong, read again. */
static json_t *document_new(const struct gr_admission *admission, const char *text, size_t len,
                            struct gr_review *review, const struct gr_plan **plan, gr_error *err)
{
    struct guess guess = {"", ""};
    gr_review_guess(text, len, &guess);
    const struct gr_plan *guessed = gr_get_plan(admission->setup, admission->role, guess.group, guess.resource);
    for (bool whole = admission->read_whole;;) {
        json_auto_t *document = gr_json_read_new(text, len, whole ? NULL : guessed->projection, err);
        if (!document || !gr_review_parse(document, review, err))
            return NULL;
        *plan = gr_get_plan(admission->setup, admission->role, review->target.group, review->target.resource);
        if (whole || (*plan == guessed && !gr_is_deleting(review->old_object)))
            return json_incref(document);
        guessed = *plan;
        whole = gr_is_deleting(review->old_object); /* for only_lets_go */
    }
}

/* An object that is being deleted can always lose its finalizers, whatever the rules say of the rest. */
static bool only_lets_go(const json_t *object, const json_t *old_object)
{
    if (!object || !gr_is_deleting(old_object))
        return false;
    json_auto_t *rest = gr_json_copy(object);
    gr_each_text(key, "finalizers", "managedFields", "resourceVersion", "uid", "generation")
        gr_put(rest, gr_share(gr_get(old_object, "metadata", *key)), "metadata", *key);
    size_t left = json_array_size(gr_get(object, "metadata", "finalizers"));
    return left < json_array_size(gr_get(old_object, "metadata", "finalizers")) &&
           gr_json_means_the_same(rest, old_object);
}

bool gr_admit(struct gr_admission *admission, const char *text, size_t len, struct gr_buf *answer, gr_error *err)
{
    gr_cleanup(end_run) struct run run = {.review.kube = admission->kube, .admission = admission};
    const struct gr_plan *plan;
    json_auto_t *document = document_new(admission, text, len, &run.review, &plan, err);
    if (!document)
        return false;
    const json_t *submitted = gr_get(run.review.request, "object");
    bool mutating = admission->role == GR_MUTATES;
    if (gr_is_set(submitted) && run.review.target.operations != GR_DELETE)
        run.review.object = mutating ? gr_json_copy(submitted) : gr_share(submitted);
    if (!only_lets_go(run.review.object, run.review.old_object) && !run_plan(&run, admission, plan, err))
        return false;

    bool patchable = mutating && run.review.object && !run.review.code;
    if (patchable && gr_is_deleting(run.review.old_object)) /* a finalizer put back would hold it for ever */
        gr_put(run.review.object, gr_json_copy(gr_get(submitted, "metadata", "finalizers")), "metadata", "finalizers");
    gr_auto_buf patch = {0};
    if (patchable)
        gr_json_patch_write_diff(&patch, submitted, run.review.object);
    gr_review_answer(&run.review, &patch, answer);
    admission->allowed = !run.review.code;
    return !gr_memory_failed() || gr_fail_memory(err);
}

bool gr_observe(struct gr_engine *engine, const char *text, size_t len, struct gr_buf *answer, gr_error *err)
{
    struct gr_review review = {0};
    json_auto_t *document = gr_json_read_new(text, len, NULL, err);
    if (!document || !gr_review_parse(document, &review, err))
        return false;
    const json_t *object = gr_get(review.request, "object");
    if (!gr_get_bool(review.request, "dryRun"))
        gr_engine_observe(engine, &review.target, gr_is_set(object) ? object : NULL, review.old_object);
    gr_review_answer(&review, &(struct gr_buf){0}, answer);
    return true;
}

/* What `grapnel reconcile` and /v1/reconcile share: finding the object that is meant, and wording the answer. */
#include <grapnel/api/reconcile.h>
#include <grapnel/api/status.h>
#include <grapnel/base/clock.h>

enum {
    MAX_NAME_LEN = 253
};

static bool could_name_an_object(struct gr_ref ref)
{
    if (!gr_is_path_segment(ref.name) || strlen(ref.name) > MAX_NAME_LEN)
        return false;
    return gr_is_empty(ref.namespace) || gr_is_dns_label(ref.namespace);
}

static bool make_key(struct gr_kube *kube, const char *group, const struct gr_resource *resource, struct gr_ref ref,
                     struct gr_key *key, gr_error *err)
{
    if (resource->namespaced && gr_is_empty(ref.namespace))
        return gr_fail(err, GR_INVALID, "a %s needs a namespace", ref.kind);

    *key = (struct gr_key){
        .group = gr_kube_format(kube, "%s", group), /* a copy, since a reload may free the setup */
        .resource = resource->plural,
        .namespace = resource->namespaced ? ref.namespace : "",
        .name = ref.name,
    };
    return true;
}

static bool fail_unknown_kind(const struct gr_plans *plans, const char *kind, gr_error *err)
{
    gr_auto_buf known = {0};
    gr_each_of(plan, plans->named, plans->count) {
        gr_buf_separate(&known, ", ");
        gr_buf_add_text(&known, plan->resource);
    }
    return gr_fail(err, GR_NO_KIND, "%s is not a kind that the cluster serves and the configuration reconciles (%s)",
                   kind, gr_or(known.data, "it reconciles none"));
}

bool gr_reconcile_key(struct gr_engine *engine, struct gr_kube *kube, struct gr_ref ref, struct gr_key *key,
                      gr_error *err)
{
    if (!could_name_an_object(ref))
        return gr_fail(err, GR_INVALID, "no object can be named %s", gr_describe(ref).text);

    /* The kind may be a plural or a short name, with no group. So ask each group that is reconciled what it means. */
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    const struct gr_plans *plans = &setup->plans[GR_RECONCILES];
    gr_each_of(plan, plans->named, plans->count) {
        if (!gr_is_empty(ref.api_version) && !gr_is_in_group(ref.api_version, plan->group))
            continue;

        struct gr_name api_version = gr_subscription_api_version(plan->subscriptions[0], plan->group, plan->resource);
        struct gr_ref type = {.api_version = api_version.text, .kind = ref.kind};
        struct gr_resource resource;
        bool is_served = gr_kube_discover(kube, type, &resource, err);
        if (!is_served && err->kind != GR_NO_KIND)
            return false;
        if (is_served && gr_streq(resource.plural, plan->resource))
            return make_key(kube, plan->group, &resource, ref, key, err);
    }
    return fail_unknown_kind(plans, ref.kind, err);
}

/* The error is grapnel's own, met with its own rights, so only some kinds mean the same to its caller. */
static int code_of_failure(const struct gr_outcome *outcome)
{
    if (outcome->final)
        return 422;

    switch (outcome->error.kind) {
    case GR_CONFLICT:
    case GR_THROTTLED:
    case GR_UNAVAILABLE:
    case GR_TIMEOUT:
        return gr_status_code(outcome->error.kind);
    default:
        return 500;
    }
}

json_t *gr_reconcile_answer_new(struct gr_key key, const struct gr_outcome *outcome, int *code)
{
    json_t *answer;
    if (outcome->error.kind) {
        *code = code_of_failure(outcome);
        answer = gr_status_new(*code, outcome->error.text);
    } else if (outcome->absent && json_array_size(outcome->actions) == 0) {
        gr_autofree char *message = gr_format_new("%s does not exist", gr_describe_key(key).text);
        *code = 404;
        answer = gr_status_new(*code, message);
    } else {
        *code = 200;
        answer = json_pack("{s:o}", "message", gr_string_new(gr_buf_text(&outcome->message)));
    }

    json_array_extend(gr_edit_list(answer, "actions"), outcome->actions);
    gr_put(answer, gr_share_new(outcome->explanations), "explanations");
    gr_put(answer, json_integer((outcome->next.after_ms + GR_SECOND - 1) / GR_SECOND), "requeueAfterSeconds");
    return answer;
}

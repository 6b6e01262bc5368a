#include <grapnel/api/reconcile.h>
#include <grapnel/api/status.h>

bool gr_reconcile_key(struct gr_engine *engine, struct gr_kube *kube, struct gr_ref ref, struct gr_key *key,
                      gr_error *err)
{
    if (!gr_is_path_segment(ref.name) || strlen(ref.name) > 253 || !gr_is_dns_label(gr_or(ref.namespace, "none")))
        return gr_fail(err, GR_INVALID, "no object can be named %s", gr_describe(ref).text);
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    const struct gr_plans *plans = &setup->plans[GR_RECONCILES];
    gr_auto_buf known = {0};
    gr_each_of(plan, plans->named, plans->count) {
        struct gr_name api_version = gr_subscription_api_version(plan->subscriptions[0], plan->group, plan->resource);
        struct gr_resource resource;
        gr_buf_separate(&known, ", ");
        gr_buf_add_text(&known, plan->resource);
        if (!gr_is_empty(ref.api_version) && !gr_is_in_group(ref.api_version, plan->group))
            continue;
        if (!gr_kube_discover(kube, (struct gr_ref){api_version.text, .kind = ref.kind}, &resource, err)) {
            if (err->kind != GR_NO_KIND)
                return false;
        } else if (gr_streq(resource.plural, plan->resource)) {
            *key = (struct gr_key){
                gr_kube_format(kube, "%s", plan->group), resource.plural,
                resource.namespaced ? gr_or(ref.namespace, "") : "", ref.name};
            return !resource.namespaced || *key->namespace ||
                   gr_fail(err, GR_INVALID, "a %s needs a namespace", ref.kind);
        }
    }
    return gr_fail(err, GR_NO_KIND, "%s is not a kind that the cluster serves and the configuration reconciles (%s)",
                   ref.kind, gr_or(known.data, "it reconciles none"));
}

/* The error is grapnel's own, with its own rights: only some kinds mean the same to its caller. */
static int code_of_failure(const struct gr_outcome *outcome)
{
    gr_kind kind = outcome->error.kind;
    if (outcome->final)
        return 422;
    return kind == GR_CONFLICT || kind == GR_THROTTLED || kind == GR_UNAVAILABLE || kind == GR_TIMEOUT
               ? gr_status_code(kind)
               : 500;
}

json_t *gr_reconcile_answer_new(struct gr_key key, const struct gr_outcome *outcome, int *code)
{
    json_t *answer;
    *code = 200;
    if (outcome->error.kind) {
        answer = gr_status_new(*code = code_of_failure(outcome), outcome->error.text);
    } else if (outcome->absent && !json_array_size(outcome->actions)) {
        gr_autofree char *message = gr_format_new("%s does not exist", gr_describe_key(key).text);
        answer = gr_status_new(*code = 404, message);
    } else {
        answer = json_pack("{s:o}", "message", gr_string_new(gr_buf_text(&outcome->message)));
    }
    gr_put(answer, outcome->actions ? gr_share_new(outcome->actions) : json_array(), "actions");
    gr_put(answer, json_integer((outcome->next.after_ms + 999) / 1000), "requeueAfterSeconds");
    return answer;
}

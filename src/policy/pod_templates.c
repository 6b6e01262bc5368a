/* Shows a workload's template to a policy on Pods. Without this, the workload is stored and its Pods are refused,
 * which only its controller hears of. */
#include "pod_templates.h"
#include "findings.h"
#include "validations.h"
#include "workloads.h"

static struct gr_target pod_target(const char *namespace, const char *name)
{
    return (struct gr_target){
        .group = "",
        .version = "v1",
        .resource = "pods",
        .subresource = "",
        .namespace = namespace,
        .name = name,
        .operations = GR_CREATE,
    };
}

bool gr_matches_new_pods(const struct gr_match *match)
{
    struct gr_target target = pod_target("any", "");
    return gr_match_target(match, &target);
}

/* An objectSelector is for the template's labels, which the API server does not look at. */
json_t *gr_template_constraints_new(const struct gr_match *match)
{
    json_t *constraints = json_object();
    for (const struct workload *workload = gr_workloads; workload->resource; workload++)
        gr_add_workload_rule(gr_edit_list(constraints, "resourceRules"), workload, GR_CREATE | GR_UPDATE);
    gr_put(constraints, gr_share_new(gr_get(match->constraints, "excludeResourceRules")), "excludeResourceRules");
    gr_put(constraints, gr_share_new(match->namespace_selector), "namespaceSelector");
    return constraints;
}

static const json_t *get_template(const struct gr_target *target, const json_t *object)
{
    const struct workload *workload = gr_get_workload(target->group, target->resource);
    if (!workload)
        return NULL;
    return gr_get_at(object, gr_path_of(workload->template_path));
}

/* A workload that is older than the policy must stay free to scale, and to roll over to a mended template. What a
 * Deployment or a CronJob makes repeats a template that has been judged, and its old copies are kept for rollbacks. */
static bool has_new_template(const struct gr_review *review)
{
    const json_t *template = get_template(&review->target, review->object);
    if (!gr_is_set(template) || gr_json_equal(template, get_template(&review->target, review->old_object)))
        return false;

    const json_t *controller = gr_get_controller(review->object);
    return !gr_is_of_kind(controller, "apps", "Deployment") && !gr_is_of_kind(controller, "batch", "CronJob");
}

/* It has the workload's name, and the prefix that the real ones will have. */
static json_t *pod_new(const struct gr_review *review)
{
    const json_t *template = get_template(&review->target, review->object);
    const char *name = gr_name_of(review->object);
    json_t *pod = gr_object_new((struct gr_ref){"v1", "Pod", review->target.namespace, name});
    gr_put(pod, gr_string_format_new("%s-", name), "metadata", "generateName");
    gr_each_text(key, "labels", "annotations", "finalizers")
        gr_put(pod, gr_share_new(gr_get(template, "metadata", *key)), "metadata", *key);
    gr_put(pod, gr_share_new(gr_get(template, "spec")), "spec");
    return pod;
}

static json_t *pod_request_new(const json_t *workload_request, const json_t *pod)
{
    json_t *request = json_copy((json_t *)workload_request);
    gr_each_text(key, "kind", "requestKind")
        gr_put(request, json_pack("{s:s, s:s, s:s}", "group", "", "version", "v1", "kind", "Pod"), *key);
    gr_each_text(key, "resource", "requestResource")
        gr_put(request, json_pack("{s:s, s:s, s:s}", "group", "", "version", "v1", "resource", "pods"), *key);
    gr_set_text(request, "CREATE", "operation");
    gr_put(request, gr_share_new(pod), "object");
    gr_put(request, json_null(), "oldObject");
    return request;
}

static bool validate_if_selected(struct gr_review *review, gr_error *err)
{
    const struct gr_match *match = gr_policy_of(review->unit)->match;
    if (!gr_match_target(match, &review->target))
        return true;

    bool is_selected;
    if (!gr_match_selectors(match, &review->target, review->object, NULL, review->kube, &is_selected, err))
        return false;
    if (!is_selected)
        return true;
    return gr_validate(review, err);
}

static bool validate_template(struct gr_review *review, gr_error *err)
{
    review->judgement.is_skipped = true;
    if (!has_new_template(review))
        return true;

    json_auto_t *pod = pod_new(review);
    json_auto_t *request = pod_request_new(review->request, pod);
    const struct gr_review of_workload = *review;
    review->target = pod_target(review->target.namespace, gr_name_of(pod));
    review->request = request;
    review->object = pod;
    review->old_object = NULL;
    review->field_cache = NULL; /* the next rule's Pod may be at this one's address */
    bool succeeded = validate_if_selected(review, err);

    review->target = of_workload.target;
    review->request = of_workload.request;
    review->object = of_workload.object;
    review->old_object = of_workload.old_object;
    review->field_cache = of_workload.field_cache;
    return succeeded;
}

/* A template is compared with the one before it, so both are read whole. */
static void project(const struct gr_unit *unit, struct gr_projection *request)
{
    gr_policy_validates.project(unit, request); /* for the rest of the request */
    gr_each_text(side, "object", "oldObject")
        for (const struct workload *workload = gr_workloads; workload->resource; workload++)
            gr_project_whole(gr_project_at(gr_project(request, *side), workload->template_path));
    gr_project_all(request, "object", "metadata", "name");
    gr_project_all(request, "object", "metadata", "ownerReferences");
}

const struct gr_hook gr_policy_validates_templates = {
    .role = GR_VALIDATES,
    .admit = validate_template,
    .project = project,
    .report_error = gr_report_policy_error,
};

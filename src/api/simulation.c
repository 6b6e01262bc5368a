/* Plays the API server's part: sends an object through the webhooks, in their order, and notes each step. */
#include <grapnel/api/admission.h>
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/text.h>

/* In the order in which they are registered. */
static const struct gr_webhook mutating_webhooks[] = {
    {.role = GR_MUTATES, .policies = GR_FAILING, .share = GR_REPEATABLE},
    {.role = GR_MUTATES, .policies = GR_FAILING, .share = GR_ONCE},
    {.role = GR_MUTATES, .policies = GR_IGNORING, .share = GR_REPEATABLE},
    {.role = GR_MUTATES, .policies = GR_IGNORING, .share = GR_ONCE},
};

struct simulator {
    const struct gr_setup *setup;
    struct gr_kube *kube;
    json_t *review;
};

/* How much of one webhook's verdict the steps so far account for. */
struct tracker {
    json_t *result;
    size_t denied;
    size_t warned;
};

static void note_change(json_t *result, const struct gr_review *review)
{
    const json_t *before = gr_get(result, "object");
    if (!review->object || gr_json_equal(review->object, before))
        return;

    json_t *after = gr_json_copy(review->object);
    struct gr_name by = gr_unit_title(review->unit);
    json_array_append_new(gr_edit_list(result, "steps"),
                          json_pack("{s:s, s:O, s:O}", "by", by.text, "before", before, "after", after));
    gr_put(result, after, "object");
}

static const char *get_finding(const struct tracker *tracker, const struct gr_review *review)
{
    const char *audited = gr_get_str(review->audit, review->unit->name);
    if (audited)
        return audited;
    if (review->denial.len > tracker->denied)
        return review->denial.data + tracker->denied + (tracker->denied ? strlen("; ") : 0);
    return json_string_value(json_array_get(review->warnings, tracker->warned));
}

static void note_step(void *context, const struct gr_review *review)
{
    struct tracker *tracker = context;
    note_change(tracker->result, review);

    struct gr_name by = gr_unit_title(review->unit);
    const char *finding = get_finding(tracker, review);
    if (gr_starts_with(finding, by.text) && gr_starts_with(finding + strlen(by.text), ": "))
        finding += strlen(by.text) + strlen(": ");
    if (finding)
        json_array_append_new(gr_edit_list(tracker->result, "steps"),
                              json_pack("{s:s, s:o}", "by", by.text, "finding", gr_string_new(finding)));
    tracker->denied = review->denial.len;
    tracker->warned = json_array_size(review->warnings);
}

/* Does nothing once the object has been denied. */
static bool call_webhook(const struct simulator *simulator, struct gr_webhook webhook, json_t *result, gr_error *err)
{
    if (!gr_get_bool(result, "allowed"))
        return true;

    gr_auto_buf text = {0};
    gr_put(simulator->review, gr_share_new(gr_get(result, "object")), "request", "object");
    gr_json_write(&text, simulator->review);

    gr_auto_buf reply = {0};
    struct tracker tracker = {.result = result};
    struct gr_admission admission = {
        .setup = simulator->setup,
        .kube = simulator->kube,
        .webhook = webhook,
        .read_whole = true,
        .trace = note_step,
        .context = &tracker,
    };
    if (!gr_admit(&admission, gr_buf_text(&text), text.len, &reply, err))
        return false;

    json_auto_t *answer = gr_json_read_new(gr_buf_text(&reply), reply.len, NULL, err);
    gr_put(result, json_boolean(admission.allowed), "allowed");
    gr_set_text(result, gr_get_str(answer, "response", "status", "message"), "message");
    json_array_extend(gr_edit_list(result, "warnings"), gr_edit(answer, "response", "warnings"));
    return answer != NULL;
}

/* The API server calls a webhook again if anything has changed the object since: another webhook, or one of its
 * own plugins. Only a cluster knows whether that happens, so this shows what would follow, apart from the verdict. */
static bool simulate_second_run(const struct simulator *simulator, json_t *result, gr_error *err)
{
    json_auto_t *again = json_pack("{s:b, s:O}", "allowed", true, "object", gr_get(result, "object"));
    gr_each_of(webhook, mutating_webhooks, GR_COUNT(mutating_webhooks))
        if (webhook->share == GR_REPEATABLE && !call_webhook(simulator, *webhook, again, err))
            return false;

    /* Rules that undo each other's changes do no harm by doing so twice. */
    if (gr_get_bool(again, "allowed") && gr_json_equal(gr_get(again, "object"), gr_get(result, "object")))
        return true;
    gr_each(step, gr_get(again, "steps"))
        if (!gr_list_holds(gr_get(result, "steps"), step))
            json_array_append(gr_edit_list(result, "secondRun"), step);
    return true;
}

static bool simulate_mutations(const struct simulator *simulator, json_t *result, gr_error *err)
{
    gr_each_of(webhook, mutating_webhooks, GR_COUNT(mutating_webhooks))
        if (!call_webhook(simulator, *webhook, result, err))
            return false;

    if (!gr_get_bool(result, "allowed") || !gr_get(result, "object"))
        return true;

    /* A mutation that has nothing to do on the second run was not kept from acting. */
    struct gr_session *session = simulator->kube->session;
    json_t *explanations = gr_steal(session->explanations);
    bool succeeded = simulate_second_run(simulator, result, err);
    session->explanations = explanations;
    return succeeded;
}

static json_t *copy_into_namespace(const json_t *object, const char *namespace)
{
    json_t *copy = gr_json_copy(object);
    gr_set_text(copy, namespace, "metadata", "namespace");
    return copy;
}

static const char *get_operation(const struct gr_simulation *what)
{
    if (!what->object)
        return "DELETE";
    return what->old_object ? "UPDATE" : "CREATE";
}

static json_t *user_info_new(const struct gr_simulation *what)
{
    if (what->user)
        return gr_share_new(what->user);
    return json_pack("{s:s, s:[s]}", "username", "user", "groups", "system:authenticated");
}

/* The AdmissionReview that the API server would send, less its object, which each webhook is given anew. */
static json_t *review_new(const struct gr_simulation *what, struct gr_ref ref, const char *plural)
{
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    json_t *request = json_pack("{s:s, s:{s:s, s:s, s:s}, s:{s:s, s:s, s:s}, s:s*, s:s*, s:s, s:o, s:o?, s:b}",
                                "uid", "rehearsal",
                                "kind", "group", type.group, "version", type.version, "kind", ref.kind,
                                "resource", "group", type.group, "version", type.version, "resource", plural,
                                "name", gr_or(ref.name, NULL),
                                "namespace", ref.namespace,
                                "operation", get_operation(what),
                                "userInfo", user_info_new(what),
                                "oldObject", copy_into_namespace(what->old_object, ref.namespace),
                                "dryRun", false);
    return json_pack("{s:s, s:s, s:o}", "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                     "request", request);
}

static bool concerns(const struct gr_unit *unit, struct gr_target target)
{
    gr_each_of(subscription, unit->subscriptions, unit->subscription_count) {
        struct gr_target asked = target;
        if (!subscription->hook->admit)
            asked.operations = GR_ANY_OPERATION;
        if (subscription->hook->feed == GR_OBJECTS && gr_match_target(subscription->match, &asked))
            return true;
    }
    return false;
}

/* No hook of such a rule runs, so none can say this itself. */
static void explain_unconcerned(const struct simulator *simulator)
{
    const json_t *request = gr_get(simulator->review, "request");
    const char *operation = gr_get_text(request, "operation");
    struct gr_target target = {
        .group = gr_get_text(request, "resource", "group"),
        .version = gr_get_text(request, "resource", "version"),
        .resource = gr_get_text(request, "resource", "resource"),
        .subresource = "",
        .namespace = gr_get_text(request, "namespace"),
        .name = gr_get_text(request, "name"),
        .operations = gr_operation_named(operation),
    };
    gr_each_of(unit, simulator->setup->units, simulator->setup->unit_count) {
        if ((*unit)->is_driven)
            gr_unit_explain(*unit, simulator->kube, "only Metacontroller runs it");
        else if ((*unit)->handler->runs_policies && !concerns(*unit, target))
            gr_unit_explain(*unit, simulator->kube, "its resourceRules leave out this %s of %s in %s", operation,
                            target.resource, gr_join_api_version(target.group, target.version).text);
    }
}

json_t *gr_simulate_admission_new(const struct gr_setup *setup, struct gr_kube *kube, struct gr_simulation what,
                                  gr_error *err)
{
    struct gr_ref ref = gr_ref_of(what.object ? what.object : what.old_object);
    if (!*ref.api_version || !*ref.kind) {
        gr_fail(err, GR_INVALID, "an object needs an apiVersion and a kind");
        return NULL;
    }

    struct gr_resource resource;
    if (!gr_kube_discover(kube, ref, &resource, err))
        return NULL;
    if (resource.namespaced)
        ref.namespace = gr_or(ref.namespace, gr_or(what.namespace, "default"));
    else
        ref.namespace = NULL;

    json_auto_t *result = json_pack("{s:s, s:b, s:o*, s:[]}",
                                    "name", gr_describe(ref).text,
                                    "allowed", true,
                                    "object", copy_into_namespace(what.object, ref.namespace),
                                    "steps");
    json_auto_t *review = review_new(&what, ref, resource.plural);
    struct simulator simulator = {.setup = setup, .kube = kube, .review = review};
    if (kube->session->explanations)
        explain_unconcerned(&simulator);
    if (!what.validate_only && !simulate_mutations(&simulator, result, err))
        return NULL;
    if (!call_webhook(&simulator, (struct gr_webhook){.role = GR_VALIDATES}, result, err))
        return NULL;
    return gr_or_no_memory(json_incref(result), err);
}

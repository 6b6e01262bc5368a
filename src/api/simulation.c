/* Plays the API server's part: decodes an object, takes it through the plugins and the webhooks in their order, and
 * prepares it for storage. */
#include <grapnel/api/users.h>
#include <grapnel/base/clock.h>
#include <grapnel/engine/exemptions.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/offline.h>

#include "api/apiserver/apiserver.h"
#include "simulated_request.h"

/* In the order in which they are registered. */
static const struct gr_webhook mutating_webhooks[] = {
    {.role = GR_MUTATES, .policies = GR_FAILING, .share = GR_REPEATABLE},
    {.role = GR_MUTATES, .policies = GR_FAILING, .share = GR_ONCE},
    {.role = GR_MUTATES, .policies = GR_IGNORING, .share = GR_REPEATABLE},
    {.role = GR_MUTATES, .policies = GR_IGNORING, .share = GR_ONCE},
};

static const struct gr_webhook validating_webhooks = {.role = GR_VALIDATES, .is_simulated = true};

static void end_request(struct simulated_request *request)
{
    json_decref(request->review);
}

static bool is_shared(const json_t *value)
{
    return value && value->refcount > 1;
}

/* Steps hold on to the result's object, or to whole fields of it. Those are copied before it is changed. */
static json_t *edit_object(json_t *result)
{
    if (is_shared(gr_get(result, "object")))
        gr_put(result, json_copy(gr_edit(result, "object")), "object");

    json_t *object = gr_edit(result, "object");
    gr_each_field(field, object)
        if (is_shared(field.value))
            gr_put_same(object, &field, gr_json_copy(field.value));
    return object;
}

/* A patch travels as text, in which 2.0 is written as 2. */
static json_t *as_sent_new(const json_t *value, gr_error *err)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, value);
    return gr_json_read_new(gr_buf_text(&text), text.len, NULL, err);
}

/* A step shares with the one before it the fields that it left alone. */
static bool changes_only_metadata(const json_t *before, const json_t *after)
{
    gr_each_field(field, before)
        if (gr_get_same(after, &field) != field.value && !gr_streq(field.key, "metadata"))
            return false;
    return json_object_size(after) == json_object_size(before) && gr_get(after, "metadata");
}

/* The API server decodes a patched object as it did the first. Most mutations spare us all but its metadata. */
static json_t *patched_new(const struct gr_served_kind *kind, const json_t *before, json_t *after, json_t *notes,
                           gr_error *err)
{
    if (!changes_only_metadata(before, after)) {
        json_t *whole = as_sent_new(after, err);
        gr_decode(kind, whole, notes);
        return whole;
    }

    json_t *metadata = as_sent_new(gr_get(after, "metadata"), err);
    if (!metadata)
        return NULL;
    json_t *patched = json_copy(after);
    gr_put(patched, metadata, "metadata");
    gr_decode_metadata(kind, patched, notes);
    return gr_or_no_memory(patched, err);
}

static bool mutate(const struct simulated_request *request, const struct gr_served_kind *kind,
                   struct gr_webhook webhook, json_t *result, gr_error *err)
{
    json_auto_t *before = gr_share_new(gr_get(result, "object"));
    if (!gr_call_webhook(request, webhook, result, err))
        return false;
    json_t *after = gr_edit(result, "object");
    if (after == before)
        return true;

    json_t *patched = patched_new(kind, before, after, gr_edit_list(result, "notes"), err);
    if (!patched)
        return false;
    gr_put(result, patched, "object");
    return true;
}

static void run_plugins(const struct simulated_request *request, const struct gr_served_kind *kind, json_t *result)
{
    if (request->target.operations == GR_CREATE)
        gr_run_plugins(request->kube, kind, edit_object(result));
    else if (request->target.operations == GR_UPDATE)
        gr_run_plugins_on_update(kind, edit_object(result), gr_get(request->review, "request", "oldObject"));
}

/* What each mutating webhook left when it was first called; NULL if it was not. */
struct first_run {
    json_t *outputs[GR_COUNT(mutating_webhooks)];
};

static void free_first_run(struct first_run *run)
{
    gr_each_of(output, run->outputs, GR_COUNT(run->outputs))
        json_decref(*output);
}

/* Calls the repeatable webhooks again: with no first run all of them, or else those whose output has been changed. */
static json_t *second_run_new(const struct simulated_request *request, const struct gr_served_kind *kind,
                              const struct first_run *first, const json_t *result, gr_error *err)
{
    json_auto_t *again = json_pack("{s:b, s:O}", "allowed", true, "object", gr_get(result, "object"));
    for (size_t i = 0; i < GR_COUNT(mutating_webhooks); i++) {
        if (mutating_webhooks[i].share != GR_REPEATABLE)
            continue;
        if (first && gr_json_equal(first->outputs[i], gr_get(again, "object")))
            continue;
        if (!mutate(request, kind, mutating_webhooks[i], again, err))
            return NULL;
    }
    return gr_or_no_memory(gr_steal(again), err);
}

/* Rules that undo each other's changes do no harm by doing so twice. */
static bool is_harmless(const json_t *again, const json_t *result)
{
    return gr_get_bool(again, "allowed") && gr_json_equal(gr_get(again, "object"), gr_get(result, "object"));
}

static void note_second_run(const json_t *again, json_t *result)
{
    gr_each(step, gr_get(again, "steps"))
        if (!gr_list_holds(gr_get(result, "steps"), step))
            json_array_append(gr_edit_list(result, "secondRun"), step);
}

/* The API server calls a webhook again if anything has changed the object since. Its own plugins and our other
 * webhooks are known here, so what they set off counts. Someone else's webhook could set off more, which is shown
 * but does not count. */
static bool reinvoke(const struct simulated_request *request, const struct gr_served_kind *kind,
                     const struct first_run *first, json_t *result, gr_error *err)
{
    struct simulated_request uncounted = *request;
    uncounted.what.checks = NULL;
    json_auto_t *possible = second_run_new(&uncounted, kind, NULL, result, err);
    if (!possible)
        return false;
    if (is_harmless(possible, result))
        return true;
    note_second_run(possible, result);

    json_auto_t *certain = second_run_new(request, kind, first, result, err);
    if (!certain)
        return false;
    gr_each_text(key, "allowed", "message", "object")
        gr_put(result, gr_share_new(gr_get(certain, *key)), *key);
    return true;
}

static bool run_mutations(const struct simulated_request *request, const struct gr_served_kind *kind, json_t *result,
                          gr_error *err)
{
    json_auto_t *before = gr_share_new(gr_get(result, "object"));
    gr_cleanup(free_first_run) struct first_run first = {0};
    for (size_t i = 0; i < GR_COUNT(mutating_webhooks); i++) {
        if (!mutate(request, kind, mutating_webhooks[i], result, err))
            return false;
        first.outputs[i] = gr_share_new(gr_get(result, "object"));
    }

    /* A second run of mutations that changed nothing would be the first one over again. */
    if (!gr_get_bool(result, "allowed") || gr_get(result, "object") == before)
        return true;
    if (gr_plugins_may_act_again(kind, before, gr_get(result, "object")))
        run_plugins(request, kind, result);

    /* A mutation that has nothing to do on the second run was not kept from acting. */
    struct gr_session *session = request->kube->session;
    json_t *explanations = gr_steal(session->explanations);
    bool succeeded = reinvoke(request, kind, &first, result, err);
    session->explanations = explanations;
    return succeeded;
}

/* Validations see the values that the server makes up. The result does not have them, since they would be false. */
static bool run_validations(struct simulated_request *request, const struct gr_served_kind *kind, json_t *result,
                            gr_error *err)
{
    json_auto_t *object = gr_share_new(gr_get(result, "object"));
    if (request->target.operations == GR_CREATE && gr_webhook_is_sent(request, validating_webhooks)) {
        int64_t now_ms = request->what.now_ms ? request->what.now_ms : gr_unix_now_ms();

        /* A patched object is sent whole to the decoder again, with the labels that it had by default. */
        bool was_sent_labels =
            !gr_is_blank(gr_get(request->what.object, "metadata", "labels")) || !gr_is_blank(gr_get(result, "steps"));
        gr_put(result, gr_with_placeholders_new(kind, object, was_sent_labels, now_ms), "object");
        gr_set_text(request->review, gr_name_of(gr_get(result, "object")), "request", "name");
        request->target.name = gr_get_text(request->review, "request", "name");
    }

    bool succeeded = gr_call_webhook(request, validating_webhooks, result, err);
    gr_note_matches(request, result);
    gr_put(result, gr_steal(object), "object");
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

static json_t *options_new(const struct gr_simulation *what)
{
    const char *kind = what->old_object ? "UpdateOptions" : "CreateOptions";
    if (!what->object)
        kind = "DeleteOptions";
    return json_pack("{s:s, s:s}", "apiVersion", "meta.k8s.io/v1", "kind", kind);
}

static json_t *user_info_new(const struct gr_simulation *what)
{
    if (what->user)
        return gr_share_new(what->user);
    return gr_user_info_new("user", NULL);
}

static json_t *review_new(const struct gr_simulation *what, struct gr_ref ref, const char *plural)
{
    /* A request about a Namespace is in that namespace. */
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    bool is_namespace = !*type.group && gr_streq(ref.kind, "Namespace");
    const char *namespace = is_namespace ? ref.name : ref.namespace;

    json_t *request = json_pack("{s:s, s:{s:s, s:s, s:s}, s:{s:s, s:s, s:s}, s:s*, s:s*, s:s, s:o, s:o?, s:b}",
                                "uid", "rehearsal",
                                "kind", "group", type.group, "version", type.version, "kind", ref.kind,
                                "resource", "group", type.group, "version", type.version, "resource", plural,
                                "name", gr_or(ref.name, NULL),
                                "namespace", gr_or(namespace, NULL),
                                "operation", get_operation(what),
                                "userInfo", user_info_new(what),
                                "oldObject", copy_into_namespace(what->old_object, ref.namespace),
                                "dryRun", false);
    gr_put(request, options_new(what), "options");
    gr_put(request, gr_share_new(gr_get(request, "kind")), "requestKind");
    gr_put(request, gr_share_new(gr_get(request, "resource")), "requestResource");
    return json_pack("{s:s, s:s, s:o}", "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                     "request", request);
}

static struct gr_target target_of(const json_t *review)
{
    const json_t *request = gr_get(review, "request");
    return (struct gr_target){
        .group = gr_get_text(request, "resource", "group"),
        .version = gr_get_text(request, "resource", "version"),
        .resource = gr_get_text(request, "resource", "resource"),
        .subresource = "",
        .namespace = gr_get_text(request, "namespace"),
        .name = gr_get_text(request, "name"),
        .operations = gr_operation_named(gr_get_text(request, "operation")),
    };
}

static json_t *identity_new(const json_t *object, struct gr_ref ref)
{
    ref.name = gr_or(ref.name, gr_get_text(object, "metadata", "generateName"));
    json_t *identity = gr_object_new(ref);
    gr_set_text(identity, gr_uid_of(object), "metadata", "uid");
    return identity;
}

/* Fills in the request's review and target, and gives the result as it is before any webhook. */
static json_t *begin_request_new(struct simulated_request *request, gr_error *err)
{
    const struct gr_simulation *what = &request->what;
    const json_t *subject = what->object ? what->object : what->old_object;
    struct gr_ref ref = gr_ref_of(subject);
    if (!*ref.api_version || !*ref.kind) {
        gr_fail(err, GR_INVALID, "an object needs an apiVersion and a kind");
        return NULL;
    }

    struct gr_resource resource;
    if (!gr_kube_discover(request->kube, ref, &resource, err))
        return NULL;
    if (resource.namespaced)
        ref.namespace = gr_or(ref.namespace, gr_or(what->namespace, "default"));
    else
        ref.namespace = NULL;

    if (what->checks)
        what->checks->object = identity_new(subject, ref);
    request->review = review_new(what, ref, resource.plural);
    request->target = target_of(request->review);
    json_t *result = json_pack("{s:s, s:b, s:o*, s:[], s:[], s:[]}",
                               "name", gr_describe(ref).text,
                               "allowed", true,
                               "object", copy_into_namespace(what->object, ref.namespace),
                               "steps", "warnings", "notes");

    struct gr_name exemption = gr_describe_exemption(&request->target, what->own_namespace);
    if (*exemption.text) {
        gr_put(result, json_true(), "exempt");
        gr_add_note(gr_edit(result, "notes"), "%s", exemption.text);
    }
    return gr_or_no_memory(result, err);
}

static void note_unknown_kind(const struct simulated_request *request, json_t *result)
{
    const struct gr_target *target = &request->target;
    const char *kind = gr_get_text(request->review, "request", "kind", "kind");
    struct gr_name api_version = gr_join_api_version(target->group, target->version);
    json_t *notes = gr_edit(result, "notes");

    struct gr_kind other;
    if (gr_find_kind(gr_offline_get_schemas(request->kube->cluster), target->group, NULL, kind, &other))
        gr_add_note(notes, "%s is known in %s, but not in %s, so its fields are left as they are", kind,
                    gr_join_api_version(other.group, other.version).text, api_version.text);
    else if (gr_is_built_in_group(target->group))
        gr_add_note(notes, "Kubernetes %s has no %s in %s, so the plural %s is guessed", gr_built_in_release(), kind,
                    api_version.text, target->resource);
    else
        gr_add_note(notes, "%s is guessed to be the resource %s, with no defaults; give its CRD with --crds", kind,
                    target->resource);
}

/* Does what the API server does before it calls any webhook. */
static void receive(const struct simulated_request *request, const struct gr_served_kind *kind, json_t *result)
{
    if (!kind->is_described)
        note_unknown_kind(request, result);
    if (request->what.old_object)
        gr_decode(kind, gr_edit(request->review, "request", "oldObject"), gr_edit(result, "notes"));
    if (request->what.object)
        gr_decode(kind, gr_edit(result, "object"), gr_edit(result, "notes"));
    if (request->target.operations == GR_CREATE) {
        gr_forget_server_metadata(gr_edit(result, "object"));
        gr_note_missing_classes(request->kube, kind, gr_get(result, "object"), gr_edit(result, "notes"));
    }
    run_plugins(request, kind, result);
}

static void prepare_for_storage(const struct simulated_request *request, const struct gr_served_kind *kind,
                                json_t *result)
{
    const json_t *old_object = gr_get(request->review, "request", "oldObject");
    if (gr_is_set(old_object))
        gr_prepare_update(kind, edit_object(result), old_object);
    else
        gr_prepare_creation(kind, edit_object(result), gr_get(request->review, "request", "userInfo"));
}

json_t *gr_simulate_admission_new(const struct gr_setup *setup, struct gr_kube *kube, struct gr_simulation what,
                                  unsigned roles, gr_error *err)
{
    gr_cleanup(end_request) struct simulated_request request = {
        .setup = setup,
        .kube = kube,
        .what = what,
        .roles = roles,
    };
    json_auto_t *result = begin_request_new(&request, err);
    if (!result)
        return NULL;

    struct gr_served_kind kind = gr_served_kind_of(kube->cluster, what.object ? what.object : what.old_object);
    receive(&request, &kind, result);

    bool is_sent = !gr_get(result, "exempt");
    if (is_sent) {
        if (kube->session->explanations)
            gr_explain_unconcerned(&request);
        gr_note_matches(&request, result);
        if (!run_mutations(&request, &kind, result, err))
            return NULL;
    }

    if (what.object && gr_get_bool(result, "allowed"))
        prepare_for_storage(&request, &kind, result);
    if (is_sent && !run_validations(&request, &kind, result, err))
        return NULL;
    return gr_steal(result);
}

bool gr_simulate_validation(const struct gr_setup *setup, const struct gr_plan *plan, struct gr_kube *kube,
                            struct gr_simulation what, bool *is_exempt, gr_error *err)
{
    gr_cleanup(end_request) struct simulated_request request = {
        .setup = setup,
        .kube = kube,
        .what = what,
        .roles = ROLE_BIT(GR_VALIDATES),
        .plan = plan,
    };
    json_auto_t *result = begin_request_new(&request, err);
    if (!result)
        return false;

    *is_exempt = gr_get_bool(result, "exempt");
    return *is_exempt || gr_call_webhook(&request, validating_webhooks, result, err);
}

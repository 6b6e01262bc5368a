#include <grapnel/api/admission.h>
#include <grapnel/api/rehearsal.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/text.h>

struct tracker {
    json_t *result;
    size_t denied, warned;
};

static void note_step(void *context, const struct gr_review *review)
{
    struct tracker *t = context;
    struct gr_name by = gr_unit_title(review->unit);
    json_t *steps = gr_edit_list(t->result, "steps");
    if (review->object && !gr_json_equal(review->object, gr_get(t->result, "object"))) {
        json_auto_t *after = gr_json_copy(review->object);
        json_array_append_new(steps, json_pack("{s:s, s:O, s:O}", "by", by.text, "before", gr_get(t->result, "object"),
                                               "after", after));
        gr_put(t->result, json_incref(after), "object");
    }
    const char *finding = gr_get_str(review->audit, review->unit->name);
    if (!finding && review->denial.len > t->denied)
        finding = review->denial.data + t->denied + (t->denied ? strlen("; ") : 0);
    if (!finding && json_array_size(review->warnings) > t->warned)
        finding = json_string_value(json_array_get(review->warnings, t->warned));
    if (gr_starts_with(finding, by.text) && gr_starts_with(finding + strlen(by.text), ": "))
        finding += strlen(by.text) + strlen(": ");
    if (finding)
        json_array_append_new(steps, json_pack("{s:s, s:o}", "by", by.text, "finding", gr_string_new(finding)));
    t->denied = review->denial.len;
    t->warned = json_array_size(review->warnings);
}

static bool run_phase(struct gr_admission admission, json_t *review, json_t *result, gr_error *err)
{
    gr_auto_buf text = {0}, reply = {0};
    gr_put(review, gr_share(gr_get(result, "object")), "request", "object");
    gr_json_write(&text, review);
    admission.read_whole = true;
    admission.trace = note_step;
    admission.context = &(struct tracker){.result = result};
    if (!gr_admit(&admission, gr_buf_text(&text), text.len, &reply, err))
        return false;
    json_auto_t *answer = gr_json_read_new(gr_buf_text(&reply), reply.len, NULL, err);
    gr_put(result, json_boolean(admission.allowed), "allowed");
    gr_put_text(result, gr_get_str(answer, "response", "status", "message"), "message");
    json_array_extend(gr_edit_list(result, "warnings"), gr_edit(answer, "response", "warnings"));
    return answer != NULL;
}

static json_t *placed_new(const json_t *object, const char *namespace)
{
    json_t *copy = gr_json_copy(object);
    gr_put_text(copy, namespace, "metadata", "namespace");
    return copy;
}

static json_t *anyone(void)
{
    return json_pack("{s:s, s:[s]}", "username", "user", "groups", "system:authenticated");
}

json_t *gr_admit_rehearsal_new(const struct gr_setup *setup, struct gr_kube *kube, struct gr_rehearsal what,
                               gr_error *err)
{
    struct gr_ref ref = gr_ref_of(what.object ? what.object : what.old_object);
    struct gr_resource resource;
    if ((!*ref.api_version || !*ref.kind) && !gr_fail(err, GR_INVALID, "an object needs an apiVersion and a kind"))
        return NULL;
    if (!gr_kube_discover(kube, ref, &resource, err))
        return NULL;
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    ref.namespace = resource.namespaced ? gr_or(ref.namespace, gr_or(what.namespace, "default")) : NULL;
    json_auto_t *result = json_pack("{s:s, s:b, s:o*}", "name", gr_describe(ref).text, "allowed", true, "object",
                                    placed_new(what.object, ref.namespace));
    json_auto_t *review = json_pack(
        "{s:s, s:s, s:{s:s, s:{s:s, s:s, s:s}, s:{s:s, s:s, s:s}, s:s*, s:s*, s:s, s:o, s:o?, s:b}}",
        "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
        "request", "uid", "rehearsal",
        "kind", "group", type.group, "version", type.version, "kind", ref.kind,
        "resource", "group", type.group, "version", type.version, "resource", resource.plural,
        "name", gr_or(ref.name, NULL), "namespace", ref.namespace,
        "operation", !what.object ? "DELETE" : (what.old_object ? "UPDATE" : "CREATE"),
        "userInfo", what.user ? gr_share(what.user) : anyone(),
        "oldObject", placed_new(what.old_object, ref.namespace), "dryRun", false);
    for (enum gr_role role = what.validate_only ? GR_VALIDATES : GR_MUTATES; role <= GR_VALIDATES; role++)
        if (gr_get_bool(result, "allowed") &&
            !run_phase((struct gr_admission){setup, kube, .role = role}, review, result, err))
            return NULL;
    return gr_or_no_memory(json_incref(result), err);
}

json_t *gr_rehearse_new(struct gr_setup *setup, const json_t *resources, struct gr_rehearsal what, gr_error *err)
{
    json_auto_t *world = resources ? gr_json_copy(resources) : json_array();
    gr_auto_cluster *cluster = gr_cluster_offline_new(world);
    gr_auto_engine *engine = cluster
                                 ? gr_engine_new(setup, cluster, (struct gr_engine_options){.queue_length = 1})
                                 : NULL;
    if (!gr_or_no_memory(engine, err))
        return NULL;
    gr_auto_session session = {0};
    struct gr_kube kube = gr_engine_open(engine, &session);
    json_t *result = gr_admit_rehearsal_new(setup, &kube, what, err);
    const json_t *admitted = gr_get_bool(result, "allowed") ? gr_get(result, "object") : NULL;
    struct gr_resource resource;
    if (!admitted || !gr_kube_discover(&kube, gr_ref_of(admitted), &resource, err))
        return result;

    json_t *stored = gr_json_copy(admitted);
    gr_put_default(stored, gr_string_format_new("%sxxxxx", gr_get_text(stored, "metadata", "generateName")),
                   "metadata", "name");
    json_array_append_new(world, stored);
    struct gr_group_version type = gr_split_api_version(resource.api_version);
    gr_auto_outcome outcome = {0};
    struct gr_key key = {type.group, resource.plural, gr_namespace_of(stored), gr_name_of(stored)};
    gr_engine_reconcile(engine, key, true, gr_now_ms() + GR_MINUTE, &outcome);
    gr_put(result, gr_share(outcome.actions), "effects");
    gr_put_text(result, outcome.error.kind ? outcome.error.text : NULL, "error");
    gr_put_text(result, outcome.message.data, "note");
    return result;
}

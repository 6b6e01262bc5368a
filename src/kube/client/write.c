/* Create, apply, patch and delete. Every write goes through send_write, which is where dry runs, fights and the
 * record of actions are dealt with. */
#include <grapnel/base/clock.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

#include "internal.h"

#define DRY_RUN_UID "00000000-0000-0000-0000-000000000000"

struct write {
    const char *verb; /* as actions and errors name it */
    const char *method;
    const char *content_type;
    struct gr_ref ref;
    const char *subresource;
    const char *manager; /* of a server-side apply */
    const json_t *body;
    const json_t *patched; /* the object that a merge patch applies to */
};

static bool is_delete(const struct write *write)
{
    return gr_streq(write->method, "DELETE");
}

static bool add_target(struct gr_buf *path, const struct gr_resource *resource, const struct write *write,
                       gr_error *err)
{
    if (resource->namespaced && gr_is_empty(write->ref.namespace))
        return gr_fail(err, GR_INVALID, "it needs a namespace");

    /* A create goes to the collection. */
    const char *name = gr_streq(write->method, "POST") ? NULL : gr_or(write->ref.name, "");
    if (!gr_kube_add_path(path, resource, write->ref.namespace, name, err))
        return false;
    if (write->subresource)
        gr_buf_printf(path, "/%s", write->subresource);

    if (write->manager)
        gr_buf_printf(path, "?fieldManager=%s&force=true", write->manager);
    else if (!is_delete(write))
        gr_buf_add_text(path, "?fieldManager=grapnel");
    return true;
}

static void remove_transition_times(json_t *value)
{
    if (json_is_object(value))
        gr_remove(value, "lastTransitionTime");
    gr_each_field(field, value)
        remove_transition_times(field.value);
    gr_each(item, value)
        remove_transition_times(item);
}

/* The content leaves out what differs on every try. It takes in the patched object's spec, since the same
 * patch after each of a user's edits is no fight. */
static struct gr_write_id identify(struct gr_kube *kube, const struct write *write)
{
    const char *target = gr_kube_format(kube, "%s %s %s %s %s", gr_or(kube->session->actor, ""), gr_or(kube->name, ""),
                                        write->ref.api_version, gr_describe(write->ref).text,
                                        gr_or(write->subresource, ""));

    json_auto_t *body = gr_json_copy(write->body);
    gr_remove(body, "metadata", "resourceVersion");
    remove_transition_times(gr_edit(body, "status"));

    json_auto_t *spec = gr_json_copy(write->patched);
    if (spec)
        gr_merge_patch_apply(&spec, write->body);
    gr_remove(spec, "metadata");
    gr_remove(spec, "status");

    gr_auto_buf content = {0};
    gr_json_write(&content, body);
    gr_json_write(&content, spec);
    return (struct gr_write_id){
        .target = gr_hash(target, strlen(target)),
        .content = gr_hash(gr_buf_text(&content), content.len),
    };
}

static json_t *send_unless_fighting_new(struct gr_kube *kube, const struct write *write,
                                        const struct gr_kube_request *request, gr_error *err)
{
    struct gr_session *session = kube->session;
    if (!session->fights)
        return gr_kube_send_new(kube, request, err);

    struct gr_write_id id = identify(kube, write);
    int64_t wait_ms = gr_fights_wait_ms(session->fights, id, gr_now_ms());
    if (wait_ms > 0) {
        session->fought_over = gr_kube_format(kube, "%s", gr_describe(write->ref).text);
        if (wait_ms > session->retry_after_ms)
            session->retry_after_ms = wait_ms;
        gr_fail(err, GR_THROTTLED, "something keeps changing it back, so this fight is slowed down; "
                                   "its managedFields name the other writer");
        return NULL;
    }

    /* The server may find that a write changes nothing, such as "1000m" over "1". */
    json_t *stored = gr_kube_send_new(kube, request, err);
    if (stored && !gr_streq(gr_version_of(stored), gr_version_of(write->body)))
        gr_fights_record(session->fights, id, gr_now_ms());
    return stored;
}

/* What the server would answer, as far as that can be worked out here. */
static json_t *pretend_new(const struct write *write)
{
    if (is_delete(write))
        return json_object();

    json_t *stored = gr_json_copy(write->patched ? write->patched : write->body);
    if (!*gr_uid_of(stored))
        gr_set_text(stored, DRY_RUN_UID, "metadata", "uid");
    if (stored && write->patched)
        gr_merge_patch_apply(&stored, write->body);
    return stored;
}

static json_t *send_or_pretend_new(struct gr_kube *kube, const struct gr_resource *resource, const struct write *write,
                                   gr_error *err)
{
    gr_auto_buf path = {0};
    if (!add_target(&path, resource, write, err))
        return NULL;
    if (kube->session->dry_run)
        return gr_or_no_memory(pretend_new(write), err);

    struct gr_kube_request request = {
        .method = write->method,
        .path = gr_buf_text(&path),
        .body = write->body,
        .content_type = write->content_type,
    };
    return send_unless_fighting_new(kube, write, &request, err);
}

static const json_t *send_write(struct gr_kube *kube, struct write write, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(kube, write.ref, &resource, err))
        return NULL;
    write.ref.api_version = resource.api_version;
    write.ref.kind = resource.kind;
    if (!resource.namespaced)
        write.ref.namespace = NULL;

    json_t *stored = send_or_pretend_new(kube, &resource, &write, err);
    if (!stored) {
        gr_kube_explain(kube, write.verb, write.ref, err);
        return NULL;
    }

    gr_record_action(kube, write.verb, write.ref, write.subresource, is_delete(&write) ? NULL : write.body);
    return gr_put_complete_in_session(kube, stored, err);
}

const json_t *gr_kube_create(struct gr_kube *kube, const json_t *object, gr_error *err)
{
    struct write write = {.verb = "create", .method = "POST", .ref = gr_ref_of(object), .body = object};
    return send_write(kube, write, err);
}

bool gr_kube_try_create(struct gr_kube *kube, const json_t *object, gr_error *err)
{
    struct write write = {.method = "POST", .ref = gr_ref_of(object)};
    struct gr_resource resource;
    if (!gr_kube_discover(kube, write.ref, &resource, err))
        return false;
    gr_auto_buf path = {0};
    if (!add_target(&path, &resource, &write, err))
        return gr_kube_explain(kube, "create", write.ref, err);

    /* An apply is always this strict about unknown fields. */
    gr_buf_add_text(&path, "&dryRun=All&fieldValidation=Strict");
    struct gr_kube_request request = {.method = write.method, .path = gr_buf_text(&path), .body = object};
    json_auto_t *answer = gr_kube_send_new(kube, &request, err);
    if (!answer)
        return gr_kube_explain(kube, "create", write.ref, err);
    return true;
}

const json_t *gr_kube_apply(struct gr_kube *kube, const json_t *object, const json_t *stored, const char *manager,
                            gr_error *err)
{
    /* The server ignores the version when it creates. One that no object has makes any update fail. */
    json_t *body = gr_kube_draft(kube, object);
    gr_set_text(body, stored ? gr_version_of(stored) : "1", "metadata", "resourceVersion");

    struct write write = {
        .verb = "apply",
        .method = "PATCH",
        .content_type = "application/apply-patch+yaml",
        .ref = gr_ref_of(object),
        .manager = manager,
        .body = body,
    };
    return send_write(kube, write, err);
}

const json_t *gr_kube_patch(struct gr_kube *kube, const json_t *object, const char *subresource,
                            const json_t *patch, gr_error *err)
{
    struct write write = {
        .verb = "patch",
        .method = "PATCH",
        .content_type = "application/merge-patch+json",
        .ref = gr_ref_of(object),
        .subresource = subresource,
        .body = patch,
        .patched = object,
    };
    return send_write(kube, write, err);
}

bool gr_kube_delete_version(struct gr_kube *kube, struct gr_ref ref, const char *uid, const char *resource_version,
                            gr_error *err)
{
    /* Unless told otherwise, the server orphans the Pods of a Job or a ReplicationController. */
    json_auto_t *options = json_pack("{s:s}", "propagationPolicy", "Background");
    gr_set_text(options, uid, "preconditions", "uid");
    gr_set_text(options, resource_version, "preconditions", "resourceVersion");

    struct write write = {.verb = "delete", .method = "DELETE", .ref = ref, .body = options};
    return send_write(kube, write, err) != NULL;
}

bool gr_kube_delete(struct gr_kube *kube, struct gr_ref ref, const char *uid, gr_error *err)
{
    return gr_kube_delete_version(kube, ref, uid, NULL, err);
}

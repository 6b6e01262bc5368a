/* Create, apply, patch and delete, and the edits built on them. */
#include <grapnel/base/clock.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

#include "internal.h"

enum {
    MAX_CONFLICTS = 5
};

struct write {
    const char *verb, *method, *content_type;
    struct gr_ref ref;
    const char *subresource, *manager;
    const json_t *body, *shown;
    const json_t *patched; /* the object that a merge patch applies to */
    json_t *dry_result;    /* taken */
};

static bool add_target(struct gr_buf *path, const struct gr_resource *resource, const struct write *write,
                       gr_error *err)
{
    bool creating = gr_streq(write->method, "POST");
    if (resource->namespaced && gr_is_empty(write->ref.namespace))
        return gr_fail(err, GR_INVALID, "it needs a namespace");
    if (!gr_kube_add_path(path, resource, write->ref.namespace, creating ? NULL : gr_or(write->ref.name, ""), err))
        return false;
    if (write->subresource)
        gr_buf_printf(path, "/%s", write->subresource);
    if (!gr_streq(write->method, "DELETE"))
        gr_buf_printf(path, "?fieldManager=%s%s", gr_or(write->manager, "grapnel"),
                      write->manager ? "&force=true" : "");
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

static const json_t *send_write(struct gr_kube *kube, struct write write, gr_error *err)
{
    json_auto_t *result = write.dry_result;
    struct gr_resource resource;
    gr_auto_buf path = {0};
    if (!gr_kube_discover(kube, write.ref, &resource, err))
        return NULL;
    write.ref = (struct gr_ref){
        resource.api_version, resource.kind, resource.namespaced ? write.ref.namespace : NULL, write.ref.name};
    bool ok = add_target(&path, &resource, &write, err);
    if (ok && !kube->session->dry_run) {
        struct gr_kube_request request = {write.method, gr_buf_text(&path), write.body,
                                          .content_type = write.content_type};
        json_decref(result);
        result = send_unless_fighting_new(kube, &write, &request, err);
        ok = result != NULL;
    }
    if (!ok) {
        gr_kube_explain(kube, write.verb, write.ref, err);
        return NULL;
    }
    gr_record_action(kube, write.verb, write.ref, write.subresource, write.shown);
    return gr_kube_lend(kube, json_incref(result), err);
}

static json_t *as_if_stored_new(const struct gr_kube *kube, const json_t *object)
{
    json_t *stored = kube->session->dry_run ? gr_json_copy(object) : NULL;
    if (!*gr_uid_of(stored))
        gr_set_text(stored, "00000000-0000-0000-0000-000000000000", "metadata", "uid");
    return stored;
}

const json_t *gr_kube_create(struct gr_kube *kube, const json_t *object, gr_error *err)
{
    struct write write = {
        "create", "POST",
        .ref = gr_ref_of(object), .body = object, .shown = object, .dry_result = as_if_stored_new(kube, object)};
    return send_write(kube, write, err);
}

const json_t *gr_kube_apply(struct gr_kube *kube, const json_t *object, const char *manager, gr_error *err)
{
    struct write write = {
        "apply", "PATCH", "application/apply-patch+yaml", gr_ref_of(object),
        .manager = manager, .body = object, .shown = object, .dry_result = as_if_stored_new(kube, object)};
    return send_write(kube, write, err);
}

const json_t *gr_kube_patch(struct gr_kube *kube, const json_t *object, const char *subresource,
                            const json_t *patch, gr_error *err)
{
    struct write write = {
        "patch", "PATCH", "application/merge-patch+json", gr_ref_of(object), subresource,
        .body = patch, .shown = patch, .patched = object, .dry_result = as_if_stored_new(kube, object)};
    if (write.dry_result)
        gr_merge_patch_apply(&write.dry_result, patch);
    return send_write(kube, write, err);
}

static bool send_delete(struct gr_kube *kube, struct gr_ref ref, const char *uid, const char *resource_version,
                        gr_error *err)
{
    /* Unless told otherwise, the server orphans the Pods of a Job or a ReplicationController. */
    json_auto_t *options = json_pack("{s:s}", "propagationPolicy", "Background");
    gr_set_text(options, uid, "preconditions", "uid");
    gr_set_text(options, resource_version, "preconditions", "resourceVersion");
    struct write write = {"delete", "DELETE", .ref = ref, .body = options, .dry_result = json_object()};
    return send_write(kube, write, err) != NULL;
}

bool gr_kube_delete(struct gr_kube *kube, struct gr_ref ref, const char *uid, gr_error *err)
{
    return send_delete(kube, ref, uid, NULL, err);
}

bool gr_kube_remove(struct gr_kube *kube, const json_t *object, gr_error *err)
{
    return gr_kube_delete(kube, gr_ref_of(object), gr_uid_of(object), err) || err->kind == GR_NOT_FOUND;
}

bool gr_kube_remove_if(struct gr_kube *kube, const json_t *object,
                       bool (*test)(const json_t *object, const void *context), const void *context, gr_error *err)
{
    for (int attempt = 1; test(object, context); attempt++) {
        if (send_delete(kube, gr_ref_of(object), gr_uid_of(object), gr_version_of(object), err))
            return true;
        if (err->kind != GR_CONFLICT || attempt == MAX_CONFLICTS || !gr_kube_reread(kube, &object, err))
            return err->kind == GR_NOT_FOUND;
    }
    return true;
}

bool gr_kube_replace(struct gr_kube *kube, const json_t **object, const json_t *edited,
                     const char *subresource, gr_error *err)
{
    json_auto_t *patch = gr_merge_patch_diff_new(*object, edited);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (!json_object_size(patch))
        return true;
    gr_set_text(patch, gr_version_of(*object), "metadata", "resourceVersion");
    const json_t *stored = gr_kube_patch(kube, *object, subresource, patch, err);
    if (stored)
        *object = stored;
    return stored != NULL;
}

bool gr_kube_store(struct gr_kube *kube, const json_t **object, const json_t *wanted, gr_error *err)
{
    if (*object)
        return gr_kube_replace(kube, object, wanted, NULL, err);
    *object = gr_kube_create(kube, wanted, err);
    return *object != NULL;
}

bool gr_kube_edit(struct gr_kube *kube, const json_t **object, struct gr_edit edit, gr_error *err)
{
    for (int attempt = 1;; attempt++) {
        json_auto_t *edited = gr_json_copy(*object);
        edit.apply(edited, edit.argument);
        if (gr_kube_replace(kube, object, edited, edit.subresource, err))
            return true;
        if (err->kind != GR_CONFLICT || attempt == MAX_CONFLICTS || !gr_kube_reread(kube, object, err))
            return false;
    }
}

bool gr_kube_confirm_owner(struct gr_kube *kube, const json_t *owner, gr_error *err)
{
    const json_t *latest = gr_kube_get_metadata(kube, gr_ref_of(owner), err);
    if (!latest && err->kind != GR_NOT_FOUND)
        return false;
    if (!latest || gr_is_deleting(latest) || !gr_streq(gr_uid_of(latest), gr_uid_of(owner)))
        return gr_fail(err, GR_CONFLICT, "%s was deleted meanwhile", gr_describe(gr_ref_of(owner)).text);
    return true;
}

bool gr_kube_add_owner(struct gr_kube *kube, const json_t **object, const json_t *owner, gr_error *err)
{
    for (int attempt = 1;; attempt++) {
        if (!gr_is_owned_by(*object, owner) && !gr_kube_confirm_owner(kube, owner, err))
            return false;

        json_auto_t *owned = gr_json_copy(*object);
        gr_put_owner(owned, gr_owner_reference_new(owner, GR_PLAIN_OWNER));
        if (gr_kube_replace(kube, object, owned, NULL, err))
            return true;
        if (err->kind != GR_CONFLICT || attempt == MAX_CONFLICTS || !gr_kube_reread(kube, object, err))
            return false;
    }
}

static void add_finalizer(json_t *object, const void *finalizer)
{
    gr_add_finalizer(object, finalizer);
}

static void remove_finalizer(json_t *object, const void *finalizer)
{
    gr_remove_finalizer(object, finalizer);
}

bool gr_kube_add_finalizer(struct gr_kube *kube, const json_t **object, const char *finalizer, gr_error *err)
{
    return gr_kube_edit(kube, object, (struct gr_edit){add_finalizer, .argument = finalizer}, err);
}

bool gr_kube_remove_finalizer(struct gr_kube *kube, const json_t **object, const char *finalizer, gr_error *err)
{
    return gr_kube_edit(kube, object, (struct gr_edit){remove_finalizer, .argument = finalizer}, err) ||
           err->kind == GR_NOT_FOUND;
}

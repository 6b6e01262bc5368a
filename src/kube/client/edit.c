/* Changes to an object as it was read. Each is made under the object's resourceVersion, so none overwrites what
 * someone else wrote meanwhile. Those that can be made again reread the object after a conflict. */
#include <grapnel/json/patch.h>

#include "internal.h"

enum {
    MAX_ATTEMPTS = 5
};

/* After a write has failed with err: whether to try again, in which case *object is the latest. */
static bool reread_after_conflict(struct gr_kube *kube, const json_t **object, int attempt, gr_error *err)
{
    if (err->kind != GR_CONFLICT || attempt == MAX_ATTEMPTS)
        return false;
    return gr_kube_reread(kube, object, err);
}

bool gr_kube_remove(struct gr_kube *kube, const json_t *object, gr_error *err)
{
    if (gr_kube_delete(kube, gr_ref_of(object), gr_uid_of(object), err))
        return true;
    return err->kind == GR_NOT_FOUND;
}

bool gr_kube_remove_unchanged(struct gr_kube *kube, const json_t *object, gr_error *err)
{
    if (gr_kube_delete_version(kube, gr_ref_of(object), gr_uid_of(object), gr_version_of(object), err))
        return true;
    return err->kind == GR_NOT_FOUND;
}

bool gr_kube_remove_if(struct gr_kube *kube, const json_t *object,
                       bool (*test)(const json_t *object, const void *context), const void *context, gr_error *err)
{
    for (int attempt = 1; test(object, context); attempt++) {
        if (gr_kube_delete_version(kube, gr_ref_of(object), gr_uid_of(object), gr_version_of(object), err))
            return true;
        if (!reread_after_conflict(kube, &object, attempt, err))
            return err->kind == GR_NOT_FOUND;
    }
    return true;
}

bool gr_kube_replace(struct gr_kube *kube, const json_t **object, const json_t *edited,
                     const char *subresource, gr_error *err)
{
    /* A patch that could not be built would look like one with nothing to do. */
    json_auto_t *patch = gr_merge_patch_diff_new(*object, edited);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (json_object_size(patch) == 0)
        return true;

    gr_set_text(patch, gr_version_of(*object), "metadata", "resourceVersion");
    const json_t *stored = gr_kube_patch(kube, *object, subresource, patch, err);
    if (!stored)
        return false;
    *object = stored;
    return true;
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
        if (!reread_after_conflict(kube, object, attempt, err))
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

/* The owner is confirmed again after each reread, since the conflict may have been the collector orphaning it. */
bool gr_kube_add_owner(struct gr_kube *kube, const json_t **object, const json_t *owner, gr_error *err)
{
    for (int attempt = 1;; attempt++) {
        if (!gr_is_owned_by(*object, owner) && !gr_kube_confirm_owner(kube, owner, err))
            return false;

        json_auto_t *owned = gr_json_copy(*object);
        gr_put_owner(owned, gr_owner_reference_new(owner, GR_PLAIN_OWNER));
        if (gr_kube_replace(kube, object, owned, NULL, err))
            return true;
        if (!reread_after_conflict(kube, object, attempt, err))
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
    struct gr_edit edit = {.apply = add_finalizer, .argument = finalizer};
    return gr_kube_edit(kube, object, edit, err);
}

bool gr_kube_remove_finalizer(struct gr_kube *kube, const json_t **object, const char *finalizer, gr_error *err)
{
    struct gr_edit edit = {.apply = remove_finalizer, .argument = finalizer};
    if (gr_kube_edit(kube, object, edit, err))
        return true;
    return err->kind == GR_NOT_FOUND;
}

/* Keeps finalizers from being lost by accident, and lets them be removed on purpose. */
#include <grapnel/engine/finalizers.h>

#define CLIENT_MANAGER "grapnel" /* the field manager of all that a pass writes */
#define FINALIZER_MANAGER "grapnel-finalizers"
#define DELETE_FOR_MOVE "clusterctl.cluster.x-k8s.io/delete-for-move"

static const json_t *get_unit_finalizers(const struct gr_unit *unit, const char *group, const char *resource)
{
    return gr_resource_set_get_finalizers(&unit->needs.held, group, resource);
}

/* How managedFields names one entry of a set of strings. */
static struct gr_name field_key_of(const char *finalizer)
{
    struct gr_name key;
    gr_print(key.text, sizeof key.text, "v:\"%s\"", finalizer);
    return key;
}

static const json_t *get_managed_finalizers(const json_t *entry)
{
    return gr_get(entry, "fieldsV1", "f:metadata", "f:finalizers");
}

static bool entry_manages(const json_t *entry, const char *finalizer)
{
    return gr_get(get_managed_finalizers(entry), field_key_of(finalizer).text) != NULL;
}

static bool is_our_entry(const json_t *entry)
{
    return gr_is_one_of(gr_get_str(entry, "manager"), CLIENT_MANAGER, FINALIZER_MANAGER);
}

static bool we_manage(const json_t *object, const char *finalizer)
{
    gr_each(entry, gr_get(object, "metadata", "managedFields"))
        if (is_our_entry(entry) && entry_manages(entry, finalizer))
            return true;
    return false;
}

bool gr_others_wrote_finalizer(const json_t *object, const char *finalizer)
{
    gr_each(entry, gr_get(object, "metadata", "managedFields"))
        if (!is_our_entry(entry) && entry_manages(entry, finalizer))
            return true;
    return false;
}

void gr_manage_finalizer(json_t *object, const char *finalizer)
{
    /* An object with no managers at all is safe as it is: the first apply gives all that it finds to a manager. */
    json_t *entries = gr_edit(object, "metadata", "managedFields");
    if (!json_array_size(entries))
        return;
    if (!gr_has_finalizer(object, finalizer) || we_manage(object, finalizer))
        return;

    /* Ours is an Apply entry, because the API server folds old Update entries into one. */
    if (!gr_get_item(entries, "manager", FINALIZER_MANAGER))
        json_array_append_new(entries, json_pack("{s:s, s:s, s:s, s:s}",
                                                 "manager", FINALIZER_MANAGER,
                                                 "operation", "Apply",
                                                 "apiVersion", gr_api_version_of(object),
                                                 "fieldsType", "FieldsV1"));
    json_t *ours = (json_t *)gr_get_item(entries, "manager", FINALIZER_MANAGER);
    gr_put(ours, json_object(), "fieldsV1", "f:metadata", "f:finalizers", field_key_of(finalizer).text);
}

static void manage_all(json_t *object, const void *finalizers)
{
    gr_each(finalizer, finalizers)
        gr_manage_finalizer(object, json_string_value(finalizer));
}

static bool changes_only_finalizers(const json_t *object, const json_t *old_object)
{
    /* Undo the change to the finalizers, and to what the API server keeps up itself, and see if anything is left. */
    json_auto_t *rest = gr_json_copy(object);
    gr_each_text(key, "finalizers", "managedFields", "resourceVersion", "generation")
        gr_put(rest, gr_share_new(gr_get(old_object, "metadata", *key)), "metadata", *key);
    return gr_json_means_the_same(rest, old_object);
}

static bool has_applied_finalizers(const json_t *object)
{
    gr_each(entry, gr_get(object, "metadata", "managedFields"))
        if (gr_streq(gr_get_str(entry, "operation"), "Apply") && !is_our_entry(entry) && get_managed_finalizers(entry))
            return true;
    return false;
}

static bool is_removed_on_purpose(const struct gr_review *review, const char *finalizer)
{
    const char *client = gr_get_str(review->request, "options", "fieldManager");
    if (gr_is_deleting(review->old_object) || gr_streq(client, CLIENT_MANAGER))
        return true;

    /* These send the list that a manifest has, even when nothing else in it differs. */
    if (gr_is_one_of(client, "kubectl-replace", "kubectl-client-side-apply"))
        return false;

    /* When a client that applies drops its last finalizer, the whole list goes, with any that has no manager. */
    if (!we_manage(review->old_object, finalizer) && has_applied_finalizers(review->old_object))
        return false;
    return changes_only_finalizers(review->object, review->old_object);
}

bool gr_review_keep_finalizers(struct gr_review *review, GR_UNUSED gr_error *err)
{
    const json_t *finalizers = get_unit_finalizers(review->unit, review->target.group, review->target.resource);
    gr_each(item, finalizers) {
        const char *finalizer = json_string_value(item);
        bool is_dropped = gr_has_finalizer(review->old_object, finalizer) &&
                          !gr_has_finalizer(review->object, finalizer);
        if (!is_dropped || is_removed_on_purpose(review, finalizer))
            continue;

        gr_add_finalizer(review->object, finalizer);
        gr_review_warn(review, "finalizer %s was kept; to remove it, send a patch that does nothing else", finalizer);
    }

    manage_all(review->object, finalizers);
    return true;
}

bool gr_review_add_finalizers(struct gr_review *review, gr_error *err)
{
    if (!review->old_object) {
        gr_each(finalizer, get_unit_finalizers(review->unit, review->target.group, review->target.resource))
            gr_add_finalizer(review->object, json_string_value(finalizer));
    }
    return gr_review_keep_finalizers(review, err);
}

void gr_project_for_finalizers(GR_UNUSED const struct gr_unit *unit, struct gr_projection *request)
{
    gr_project_all(request, "object");
    gr_project_all(request, "oldObject");
    gr_project_all(request, "options", "fieldManager");
}

bool gr_pass_manage_finalizers(struct gr_pass *pass, gr_error *err)
{
    const json_t *finalizers = get_unit_finalizers(pass->unit, pass->key.group, pass->key.resource);
    struct gr_edit edit = {.apply = manage_all, .argument = finalizers};
    if (!gr_kube_edit(pass->kube, &pass->object, edit, err))
        return gr_wrap(err, "give its finalizers a field manager");
    return true;
}

bool gr_is_moving_away(const json_t *object)
{
    return gr_get_annotation(object, DELETE_FOR_MOVE) != NULL;
}

bool gr_pass_let_move(struct gr_pass *pass, gr_error *err)
{
    if (gr_is_deleting(pass->object)) {
        gr_each(finalizer, get_unit_finalizers(pass->unit, pass->key.group, pass->key.resource))
            if (!gr_kube_remove_finalizer(pass->kube, &pass->object, json_string_value(finalizer), err))
                return false;
    }
    return gr_pass_wait(pass, 0, "left to another cluster, as the annotation " DELETE_FOR_MOVE " says");
}

/* Reads and edits an object's metadata. */
#include <grapnel/kube/object.h>

struct gr_ref gr_ref_of(const json_t *object)
{
    return (struct gr_ref){
        .api_version = gr_api_version_of(object),
        .kind = gr_kind_of(object),
        .namespace = gr_namespace_of(object),
        .name = gr_name_of(object),
    };
}

bool gr_is_of_kind(const json_t *object, const char *group, const char *kind)
{
    return gr_streq(gr_kind_of(object), kind) && gr_is_in_group(gr_api_version_of(object), group);
}

bool gr_is_same_object(struct gr_ref a, struct gr_ref b)
{
    return gr_streq(a.name, b.name) && gr_streq(a.namespace, b.namespace) && strcasecmp(a.kind, b.kind) == 0 &&
           gr_is_in_group(a.api_version, gr_split_api_version(b.api_version).group);
}

struct gr_name gr_describe(struct gr_ref ref)
{
    struct gr_name name;
    if (gr_is_empty(ref.name) && gr_is_empty(ref.namespace))
        gr_print(name.text, sizeof name.text, "%s", ref.kind);
    else if (gr_is_empty(ref.name))
        gr_print(name.text, sizeof name.text, "%s in %s", ref.kind, ref.namespace);
    else if (gr_is_empty(ref.namespace))
        gr_print(name.text, sizeof name.text, "%s %s", ref.kind, ref.name);
    else
        gr_print(name.text, sizeof name.text, "%s %s/%s", ref.kind, ref.namespace, ref.name);
    return name;
}

json_t *gr_object_new(struct gr_ref ref)
{
    json_t *object = json_object();
    gr_set_text(object, ref.api_version, "apiVersion");
    gr_set_text(object, ref.kind, "kind");
    gr_set_text(object, ref.name, "metadata", "name");
    gr_set_text(object, ref.namespace, "metadata", "namespace");
    return object;
}

bool gr_is_deleting(const json_t *object)
{
    return gr_is_set(gr_get(object, "metadata", "deletionTimestamp"));
}

bool gr_has_finalizer(const json_t *object, const char *finalizer)
{
    return gr_list_has(gr_get(object, "metadata", "finalizers"), finalizer);
}

void gr_add_finalizer(json_t *object, const char *finalizer)
{
    gr_list_add_once(gr_edit_list(object, "metadata", "finalizers"), finalizer);
}

/* Drops the items that are text, or whose field key is. An emptied list goes too. */
static void remove_items(json_t *object, const char *list_name, const char *key, const char *text)
{
    json_t *list = gr_edit(object, "metadata", list_name);
    gr_list_remove(list, key, text);
    if (!json_array_size(list))
        gr_remove(object, "metadata", list_name);
}

void gr_remove_finalizer(json_t *object, const char *finalizer)
{
    remove_items(object, "finalizers", NULL, finalizer);
}

void gr_remove_owner(json_t *object, const char *uid)
{
    remove_items(object, "ownerReferences", "uid", uid);
}

bool gr_loses_finalizer_or_owner(const json_t *object, const json_t *old_object)
{
    if (!gr_is_set(object) || !old_object)
        return false;
    gr_each_text(key, "finalizers", "ownerReferences")
        if (json_array_size(gr_get(object, "metadata", *key)) < json_array_size(gr_get(old_object, "metadata", *key)))
            return true;
    return false;
}

/* A hold is a finalizer or an owner reference. */
static const char *get_hold_identity(const json_t *hold)
{
    return gr_or(json_string_value(hold), gr_get_text(hold, "uid"));
}

/* Holds are indexed, since a tenant chooses how many there are. */
static json_t *hold_index_new(const json_t *holds)
{
    json_t *by_identity = json_object();
    gr_each(hold, holds)
        gr_put(by_identity, gr_share_new(hold), get_hold_identity(hold));
    return by_identity;
}

static bool is_subset(const json_t *holds, const json_t *of)
{
    json_auto_t *by_identity = hold_index_new(of);
    gr_each(hold, holds)
        if (!gr_json_means_the_same(hold, gr_get(by_identity, get_hold_identity(hold))))
            return false;
    return true;
}

void gr_remove_new_holds(json_t *object, const json_t *old_object)
{
    gr_each_text(key, "finalizers", "ownerReferences") {
        const json_t *holds = gr_get(object, "metadata", *key);
        json_auto_t *earlier = hold_index_new(gr_get(old_object, "metadata", *key));
        json_auto_t *kept = json_array();
        gr_each(hold, holds)
            if (gr_get(earlier, get_hold_identity(hold)))
                json_array_append(kept, hold);

        if (json_array_size(kept) < json_array_size(holds))
            gr_put(object, json_array_size(kept) ? gr_share_new(kept) : NULL, "metadata", *key);
    }
}

bool gr_only_removes_finalizers_or_owners(const json_t *object, const json_t *old_object)
{
    if (!gr_loses_finalizer_or_owner(object, old_object))
        return false;
    gr_each_text(key, "finalizers", "ownerReferences")
        if (!is_subset(gr_get(object, "metadata", *key), gr_get(old_object, "metadata", *key)))
            return false;

    /* The server keeps the others itself, and a PUT need not send them. */
    json_auto_t *rest = gr_json_copy(object);
    gr_each_text(key, "finalizers", "ownerReferences", "managedFields", "resourceVersion", "uid", "generation",
                 "creationTimestamp")
        gr_put(rest, gr_share_new(gr_get(old_object, "metadata", *key)), "metadata", *key);
    return gr_json_means_the_same(rest, old_object);
}

json_t *gr_owner_reference_new(const json_t *owner, enum gr_ownership ownership)
{
    json_t *reference = json_pack("{s:s, s:s, s:s, s:s}",
                                  "apiVersion", gr_api_version_of(owner),
                                  "kind", gr_kind_of(owner),
                                  "name", gr_name_of(owner),
                                  "uid", gr_uid_of(owner));
    if (ownership == GR_CONTROLLER) {
        gr_put(reference, json_true(), "controller");
        gr_put(reference, json_true(), "blockOwnerDeletion");
    }
    return reference;
}

void gr_put_owner(json_t *object, json_t *reference)
{
    json_auto_t *wanted = reference;
    json_t *owners = gr_edit_list(object, "metadata", "ownerReferences");
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(wanted));
    gr_each(owner, owners) {
        if (gr_is_of_kind(owner, type.group, gr_kind_of(wanted)) &&
            gr_streq(gr_get_str(owner, "name"), gr_get_str(wanted, "name"))) {
            gr_set_fields(owner, wanted);
            return;
        }
    }
    json_array_append(owners, wanted);
}

const json_t *gr_get_owner(const json_t *object, const char *group, const char *kind)
{
    gr_each(owner, gr_get(object, "metadata", "ownerReferences"))
        if (gr_is_of_kind(owner, group, kind))
            return owner;
    return NULL;
}

const json_t *gr_get_controller(const json_t *object)
{
    gr_each(owner, gr_get(object, "metadata", "ownerReferences"))
        if (gr_get_bool(owner, "controller"))
            return owner;
    return NULL;
}

bool gr_is_owned_by(const json_t *object, const json_t *owner)
{
    return gr_get_item(gr_get(object, "metadata", "ownerReferences"), "uid", gr_uid_of(owner)) != NULL;
}

bool gr_is_controlled_by(const json_t *object, const json_t *owner)
{
    return gr_streq(gr_get_str(gr_get_controller(object), "uid"), gr_uid_of(owner));
}

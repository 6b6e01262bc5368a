/* An object's identity, owners and finalizers. No I/O; any thread may call.
 * Strings are borrowed from the object, and "" where absent. */
#pragma once

#include <grapnel/kube/names.h>

#define gr_name_of(object) gr_get_text(object, "metadata", "name")
#define gr_namespace_of(object) gr_get_text(object, "metadata", "namespace")
#define gr_uid_of(object) gr_get_text(object, "metadata", "uid")
#define gr_version_of(object) gr_get_text(object, "metadata", "resourceVersion")
#define gr_kind_of(object) gr_get_text(object, "kind")
#define gr_api_version_of(object) gr_get_text(object, "apiVersion")

/* NULL where absent, since "" is a value. */
#define gr_get_label(object, key) gr_get_str(object, "metadata", "labels", key)
#define gr_get_annotation(object, key) gr_get_str(object, "metadata", "annotations", key)

/* Names an object, or with no name, a collection.
 * api_version may have * for its version, which then is the best that the server has.
 * An empty one searches every group. kind may also be a plural or a short name, in any case.
 * The namespace is ignored for a cluster-scoped kind. */
struct gr_ref {
    const char *api_version;
    const char *kind;
    const char *namespace;
    const char *name;
};
struct gr_ref gr_ref_of(const json_t *object);

/* A kind is its group and its name: any group can have a Secret or a Namespace. This also takes an owner reference. */
bool gr_is_of_kind(const json_t *object, const char *group, const char *kind);

/* Whether two references name one object, in whatever versions. */
bool gr_is_same_object(struct gr_ref a, struct gr_ref b);

/* "Kind namespace/name", for messages. */
struct gr_name gr_describe(struct gr_ref ref);

/* An object with just its identity. */
json_t *gr_object_new(struct gr_ref ref);

bool gr_is_deleting(const json_t *object);
bool gr_has_finalizer(const json_t *object, const char *finalizer);
void gr_add_finalizer(json_t *object, const char *finalizer);
void gr_remove_finalizer(json_t *object, const char *finalizer);

/* Whether an update leaves fewer finalizers or fewer owners. Either object may be NULL. */
bool gr_loses_finalizer_or_owner(const json_t *object, const json_t *old_object);

/* Whether it does that and nothing else. */
bool gr_only_removes_finalizers_or_owners(const json_t *object, const json_t *old_object);

/* Removes the finalizers and owners that old_object does not have. */
void gr_remove_new_holds(json_t *object, const json_t *old_object);

/* A controller reference also blocks the owner's foreground deletion. */
enum gr_ownership {
    GR_PLAIN_OWNER,
    GR_CONTROLLER
};
json_t *gr_owner_reference_new(const json_t *owner, enum gr_ownership ownership);

/* Takes reference, and puts it in place of the first with the same group, kind and
 * name, whose flags it inherits unless it has its own; or else appends it. */
void gr_put_owner(json_t *object, json_t *reference);

/* The first reference of a group and kind, and the controller's. */
const json_t *gr_get_owner(const json_t *object, const char *group, const char *kind);
const json_t *gr_get_controller(const json_t *object);

/* By uid, so that an owner made anew does not claim its predecessor's objects. */
bool gr_is_owned_by(const json_t *object, const json_t *owner);
bool gr_is_controlled_by(const json_t *object, const json_t *owner);
void gr_remove_owner(json_t *object, const char *uid);

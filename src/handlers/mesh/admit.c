/* The checks that all seven kinds share. Each fails with GR_FORBIDDEN to deny. */
#include <grapnel/engine/finalizers.h>

#include "mesh.h"

enum {
    MAX_NAME = 190
};

static bool check_form(GR_UNUSED struct gr_review *review, const struct reference *reference, gr_error *err)
{
    bool by_id = *gr_get_text(reference->value, "id") != '\0';
    bool by_name = gr_is_set(gr_get(reference->value, "ref"));
    if (by_id && by_name)
        return gr_fail(err, GR_FORBIDDEN, "spec.%s cannot contain both ref and id", reference->path);
    if (!by_id && !by_name)
        return gr_fail(err, GR_FORBIDDEN, "spec.%s cannot be empty, should contain one of ref or id", reference->path);
    return true;
}

/* One that is missing or unreadable passes, so that objects may arrive in any order. */
static bool check_alive(struct gr_review *review, const struct reference *reference, gr_error *err)
{
    if (!gr_is_set(gr_get(reference->value, "ref")))
        return true;

    const json_t *target = gr_kube_get_metadata(review->kube, gr_mesh_target(reference, review->object), err);
    if (gr_is_deleting(target))
        return gr_fail(err, GR_FORBIDDEN, "spec.%s is being deleted", reference->path);
    return true;
}

/* Checks the references in the rules. That to the parent cannot change, so it is checked only in a create. */
static bool check_references(struct gr_review *review, const struct mesh_kind *kind,
                             bool (*check)(struct gr_review *, const struct reference *, gr_error *), gr_error *err)
{
    const json_t *spec = gr_get(review->object, "spec");
    if (!review->old_object && kind->parent) {
        struct reference parent = gr_mesh_parent_reference(kind, spec);
        if (!check(review, &parent, err))
            return false;
    }

    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(spec, &count);
    gr_each_of(reference, references, count)
        if (!check(review, reference, err))
            return false;
    return true;
}

static bool check_content(struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    if (!check_references(review, kind, check_form, err))
        return false;
    if (!review->old_object && strlen(gr_name_of(review->object)) > MAX_NAME)
        return gr_fail(err, GR_FORBIDDEN, "metadata.name length should not exceed %d characters", MAX_NAME);
    if (!gr_mesh_check_kind(review, kind, err))
        return false;
    return check_references(review, kind, check_alive, err);
}

/* Why the spec must not change now, or NULL. */
static const char *find_unsettled_state(const json_t *object)
{
    if (gr_mesh_is(object, DEPENDENCIES, "Unknown"))
        return "at least one dependency status is unknown";
    if (gr_mesh_is(object, CONFIGURED, "Unknown"))
        return "the state in the mesh Control Plane is unknown";
    if (gr_mesh_is(object, CONFIGURED, "True") && !gr_mesh_is(object, ACTIVE, "True"))
        return "the state is not Active";
    return NULL;
}

static bool check_update(const struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    const json_t *old = review->old_object;
    const char *why = find_unsettled_state(old);
    if (why)
        return gr_fail(err, GR_FORBIDDEN, "update cannot be applied as %s", why);

    const char *fixed_at_creation = kind->parent ? kind->parent->field : "certificateAuthorities";
    gr_each_text(key, fixed_at_creation, "name")
        if (!gr_json_equal(gr_get(old, "spec", *key), gr_get(review->object, "spec", *key)))
            return gr_fail(err, GR_FORBIDDEN, "spec.%s is immutable", *key);
    return true;
}

static bool check_deletion(const json_t *object, gr_error *err)
{
    /* A move does not touch the remote, whatever state that is in. */
    if (gr_is_moving_away(object))
        return true;

    bool is_configured = gr_mesh_is(object, DEPENDENCIES, "True") && gr_mesh_is(object, CONFIGURED, "True");
    if (is_configured && gr_mesh_is(object, ACTIVE, "Unknown"))
        return gr_fail(err, GR_FORBIDDEN, "delete cannot be applied as the status is unknown");
    return true;
}

static bool check_request(struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    const json_t *old = review->old_object;
    if (!review->object)
        return check_deletion(old, err);

    if (old) {
        bool spec_is_unchanged =
            gr_get_int(old, "metadata", "generation") == gr_get_int(review->object, "metadata", "generation");
        if (spec_is_unchanged)
            return true;
        if (!check_update(review, kind, err))
            return false;
    }
    return check_content(review, kind, err);
}

/* The message is that of OCI's own operator, which says "create" for every operation. */
bool gr_mesh_validate(struct gr_review *review, gr_error *err)
{
    const struct mesh_kind *kind = gr_mesh_kind_of(review->target.resource);
    if (check_request(review, kind, err))
        return true;
    if (err->kind != GR_FORBIDDEN)
        return false;

    gr_review_deny(review, 403, "Failed to create Resource for Kind: %s, Name: %s, Namespace: %s, Error: %s",
                   kind->kind, review->target.name, review->target.namespace, err->text);
    return true;
}

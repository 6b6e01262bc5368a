/* The checks that all seven kinds share. Each fails with GR_FORBIDDEN to deny. */
#include <grapnel/engine/finalizers.h>

#include "mesh.h"

enum {
    MAX_NAME = 190
};

static bool check_form(const struct reference *r, gr_error *err)
{
    bool by_id = *gr_get_text(r->value, "id"), by_name = gr_is_set(gr_get(r->value, "ref"));
    return by_id != by_name ||
           gr_fail(err, GR_FORBIDDEN, "spec.%s cannot %s", r->path,
                   by_id ? "contain both ref and id" : "be empty, should contain one of ref or id");
}

/* One that is missing or unreadable passes, so that objects may arrive in any order. */
static bool check_alive(struct gr_review *review, const struct reference *r, gr_error *err)
{
    if (!gr_is_set(gr_get(r->value, "ref")))
        return true;
    const json_t *target = gr_kube_get_metadata(review->kube, gr_mesh_target(r, review->object), err);
    if (!target)
        return true;
    return !gr_is_deleting(target) || gr_fail(err, GR_FORBIDDEN, "spec.%s is being deleted", r->path);
}

static bool check_content(struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    const json_t *spec = gr_get(review->object, "spec");
    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(spec, &count);
    bool creating = !review->old_object, with_parent = creating && kind->parent;
    struct reference parent = with_parent ? gr_mesh_parent_reference(kind, spec) : (struct reference){0};
    bool ok = !with_parent || check_form(&parent, err);
    for (size_t i = 0; i < count; i++)
        ok = ok && check_form(&references[i], err);
    if (ok && creating && strlen(gr_name_of(review->object)) > MAX_NAME)
        return gr_fail(err, GR_FORBIDDEN, "metadata.name length should not exceed %d characters", MAX_NAME);
    ok = ok && kind->check(review, err) && (!with_parent || check_alive(review, &parent, err));
    for (size_t i = 0; i < count; i++)
        ok = ok && check_alive(review, &references[i], err);
    return ok;
}

static bool check_update(const struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    const json_t *old = review->old_object;
    const char *why = NULL;
    if (gr_mesh_is(old, DEPENDENCIES, "Unknown"))
        why = "at least one dependency status is unknown";
    else if (gr_mesh_is(old, CONFIGURED, "Unknown"))
        why = "the state in the mesh Control Plane is unknown";
    else if (gr_mesh_is(old, CONFIGURED, "True") && !gr_mesh_is(old, ACTIVE, "True"))
        why = "the state is not Active";
    if (why)
        return gr_fail(err, GR_FORBIDDEN, "update cannot be applied as %s", why);
    gr_each_text(key, kind->parent ? kind->parent->field : "certificateAuthorities", "name")
        if (!gr_json_equal(gr_get(old, "spec", *key), gr_get(review->object, "spec", *key)))
            return gr_fail(err, GR_FORBIDDEN, "spec.%s is immutable", *key);
    return true;
}

static bool check(struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    const json_t *old = review->old_object;
    if (!review->object && gr_is_moving_away(old))
        return true; /* its remote is not touched, whatever state that is in */
    if (!review->object)
        return !(gr_mesh_is(old, DEPENDENCIES, "True") && gr_mesh_is(old, CONFIGURED, "True") &&
                 gr_mesh_is(old, ACTIVE, "Unknown")) ||
               gr_fail(err, GR_FORBIDDEN, "delete cannot be applied as the status is unknown");
    if (old && gr_get_int(old, "metadata", "generation") == gr_get_int(review->object, "metadata", "generation"))
        return true;
    return (!old || check_update(review, kind, err)) && check_content(review, kind, err);
}

bool gr_mesh_validate(struct gr_review *review, gr_error *err)
{
    const struct mesh_kind *kind = gr_mesh_kind_of(review->target.resource);
    if (check(review, kind, err))
        return true;
    if (err->kind != GR_FORBIDDEN)
        return false;
    gr_review_deny(review, 403, "Failed to create Resource for Kind: %s, Name: %s, Namespace: %s, Error: %s",
                   kind->kind, review->target.name, review->target.namespace, err->text);
    return true;
}

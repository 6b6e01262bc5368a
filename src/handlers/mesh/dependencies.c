/* Resolves references to the ids of active resources. */
#include "mesh.h"

/* Strings are lent by the session. */
struct target {
    const char *id;
    const char *name;
    const char *mesh_id;
};

static bool unresolved(struct mesh *mesh, const char *status, const gr_error *err)
{
    gr_mesh_set(mesh, DEPENDENCIES, status, "DependenciesNotResolved", err->text);
    return false;
}

/* Waiting for another object is no failure. Like the above it returns false, and back_off tells the two apart. */
static bool wait_for(struct mesh *mesh, const char *status, const gr_error *err)
{
    gr_pass_wait(mesh->pass, 0, "%s", err->text);
    mesh->pass->back_off = true;
    return unresolved(mesh, status, err);
}

static bool check_conditions(const json_t *object, const char *words, gr_error *err)
{
    const json_t *conditions = gr_get(object, "status", "conditions");
    gr_each_text(type, DEPENDENCIES, CONFIGURED, ACTIVE)
        if (!gr_get_condition(conditions, *type))
            return gr_fail(err, GR_UNAVAILABLE, "%s status condition is not yet satisfied", words);

    gr_each_text(type, DEPENDENCIES, CONFIGURED, ACTIVE)
        if (!gr_condition_is(conditions, *type, "True"))
            return gr_fail(err, GR_UNAVAILABLE, "%s status condition %s is not yet satisfied", words, *type);
    return true;
}

/* No object can have a malformed name. */
static bool is_absent(const gr_error *err)
{
    return err->kind == GR_NOT_FOUND || err->kind == GR_INVALID;
}

static bool resolve_by_name(struct mesh *mesh, const struct reference *reference, struct target *out, gr_error *err)
{
    struct gr_ref ref = gr_mesh_target(reference, mesh->draft);
    const json_t *object = gr_kube_get(mesh->kube, ref, err);
    if (!object && is_absent(err))
        return wait_for(mesh, "False", err);
    if (!object)
        return unresolved(mesh, "Unknown", err);

    if (gr_is_deleting(object)) {
        gr_fail(err, GR_UNAVAILABLE, "referenced %s object with name: %s and namespace: %s is marked for deletion",
                reference->kind->words, ref.name, ref.namespace);
        return wait_for(mesh, "False", err);
    }
    if (!check_conditions(object, reference->kind->words, err))
        return wait_for(mesh, "Unknown", err);

    *out = (struct target){
        .id = gr_mesh_get_id(object, reference->kind),
        .name = gr_mesh_get_remote_name(mesh, object),
        .mesh_id = gr_get_str(object, "status", "meshId"),
    };
    return true;
}

static bool resolve_by_id(struct mesh *mesh, const struct mesh_kind *kind, const char *id, struct target *out,
                          gr_error *err)
{
    const json_t *remote = gr_oci_send(mesh->kube, &mesh->options->oci, request_to_get(kind, id), &mesh->fault, err);
    if (!remote)
        return gr_mesh_fail(mesh, DEPENDENCIES, err);

    const char *state = gr_get_str(remote, "lifecycleState");
    if (gr_is_one_of(state, "DELETED", "FAILED")) {
        gr_fail(err, GR_INVALID, "%s is deleted or failed", kind->words);
        unresolved(mesh, "False", err); /* Unknown would bar the edit that mends it */
        return gr_pass_give_up(mesh->pass);
    }
    if (!gr_streq(state, "ACTIVE")) {
        gr_fail(err, GR_UNAVAILABLE, "%s is not active yet", kind->words);
        return wait_for(mesh, "Unknown", err);
    }

    *out = (struct target){
        .id = gr_get_str(remote, "id"),
        .name = gr_get_str(remote, "name"),
        .mesh_id = gr_get_str(remote, "meshId"),
    };
    return true;
}

static bool resolve(struct mesh *mesh, const struct reference *reference, struct target *out, gr_error *err)
{
    const char *id = gr_get_text(reference->value, "id");
    if (*id)
        return resolve_by_id(mesh, reference->kind, id, out, err);
    return resolve_by_name(mesh, reference, out, err);
}

static bool resolve_parent(struct mesh *mesh, gr_error *err)
{
    const struct mesh_kind *kind = mesh->kind->parent;
    if (!kind || gr_mesh_get_id(mesh->draft, kind))
        return true;
    struct reference reference = gr_mesh_parent_reference(mesh->kind, gr_get(mesh->draft, "spec"));
    struct target parent = {0};
    if (!resolve(mesh, &reference, &parent, err))
        return false;
    gr_set_text(mesh->resolved, parent.id, "status", gr_mesh_id_field(kind).text);
    if (kind->parent)
        gr_set_text(mesh->resolved, parent.name, "status", gr_kube_format(mesh->kube, "%sName", kind->field));
    if (mesh->kind == &gr_mesh_kinds[VIRTUAL_DEPLOYMENT])
        gr_set_text(mesh->resolved, parent.mesh_id, "status", "meshId");
    return true;
}

/* The ids go into status in the shape of the rules: a list for each route rule, and a map for each access rule. */
static bool resolve_rules(struct mesh *mesh, gr_error *err)
{
    const json_t *spec = gr_get(mesh->draft, "spec");
    json_auto_t *ids = json_array();
    gr_each(rule, gr_get(spec, "routeRules"))
        json_array_append_new(ids, json_array());
    gr_each(rule, gr_get(spec, "rules"))
        json_array_append_new(ids, json_object());

    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(spec, &count);
    gr_each_of(reference, references, count) {
        struct target target = {0};
        if (!resolve(mesh, reference, &target, err))
            return false;

        json_t *of_rule = json_array_get(ids, reference->rule);
        if (reference->side)
            gr_set_text(of_rule, target.id, reference->side);
        else
            json_array_append_new(of_rule, gr_string_new(target.id));
    }

    gr_put(mesh->resolved, gr_steal(ids), "status", mesh->kind->rule_ids);
    return true;
}

bool gr_mesh_resolve(struct mesh *mesh, gr_error *err)
{
    mesh->resolved = gr_kube_draft(mesh->kube, mesh->draft);
    if (!resolve_parent(mesh, err) || (mesh->kind->rule_ids && !resolve_rules(mesh, err)))
        return false;
    gr_mesh_set(mesh, DEPENDENCIES, "True", "Successful", "Dependencies resolved successfully");
    return true;
}

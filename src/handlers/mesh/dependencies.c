/* Resolves references to the ids of active resources. */
#include "mesh.h"

/* Strings are lent by the session. */
struct target {
    const char *id, *name, *mesh_id;
};

static bool unresolved(struct mesh *m, const char *status, const gr_error *err)
{
    gr_mesh_set(m, DEPENDENCIES, status, "DependenciesNotResolved", err->text);
    return false;
}

/* Waiting for another object is no failure. */
static bool wait_for(struct mesh *m, const char *status, const gr_error *err)
{
    m->pass->back_off = gr_pass_wait(m->pass, 0, "%s", err->text);
    return unresolved(m, status, err);
}

static bool check_conditions(const json_t *object, const char *words, gr_error *err)
{
    const json_t *conditions = gr_get(object, "status", "conditions");
    size_t present = 0;
    gr_each_text(type, DEPENDENCIES, CONFIGURED, ACTIVE)
        present += gr_get_condition(conditions, *type) != NULL;
    if (present != 3)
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

static bool resolve_by_name(struct mesh *m, const struct reference *r, struct target *out, gr_error *err)
{
    struct gr_ref ref = gr_mesh_target(r, m->draft);
    const json_t *object = gr_kube_get(m->kube, ref, err);
    if (!object)
        return is_absent(err) ? wait_for(m, "False", err) : unresolved(m, "Unknown", err);
    if (gr_is_deleting(object)) {
        gr_fail(err, GR_UNAVAILABLE, "referenced %s object with name: %s and namespace: %s is marked for deletion",
                r->kind->words, ref.name, ref.namespace);
        return wait_for(m, "False", err);
    }
    if (!check_conditions(object, r->kind->words, err))
        return wait_for(m, "Unknown", err);
    *out = (struct target){
        gr_mesh_get_id(object, r->kind), json_string_value(gr_put_in_session(m->kube, gr_mesh_remote_name_new(object))),
        gr_get_str(object, "status", "meshId")};
    return true;
}

static bool resolve_by_id(struct mesh *m, const struct reference *r, const char *id, struct target *out, gr_error *err)
{
    struct oci_request request = {"GET", r->kind->kind, r->kind->collection, .id = id};
    const json_t *remote = gr_oci_send(m->kube, &m->options->oci, request, &m->fault, err);
    const char *state = gr_get_str(remote, "lifecycleState");
    if (!remote)
        return gr_mesh_fail(m, DEPENDENCIES, err);
    if (gr_is_one_of(state, "DELETED", "FAILED")) { /* False, since Unknown would bar the edit that mends it */
        gr_fail(err, GR_INVALID, "%s is deleted or failed", r->kind->words);
        return unresolved(m, "False", err) || gr_pass_give_up(m->pass);
    }
    if (!gr_streq(state, "ACTIVE") && !gr_fail(err, GR_UNAVAILABLE, "%s is not active yet", r->kind->words))
        return wait_for(m, "Unknown", err);
    *out = (struct target){gr_get_str(remote, "id"), gr_get_str(remote, "name"), gr_get_str(remote, "meshId")};
    return true;
}

static bool resolve(struct mesh *m, const struct reference *r, struct target *out, gr_error *err)
{
    const char *id = gr_get_text(r->value, "id");
    return *id ? resolve_by_id(m, r, id, out, err) : resolve_by_name(m, r, out, err);
}

static bool resolve_parent(struct mesh *m, gr_error *err)
{
    const struct mesh_kind *kind = m->kind->parent;
    if (!kind || gr_mesh_get_id(m->draft, kind))
        return true;
    struct reference reference = gr_mesh_parent_reference(m->kind, gr_get(m->draft, "spec"));
    struct target parent = {0};
    if (!resolve(m, &reference, &parent, err))
        return false;
    gr_set_text(m->resolved, parent.id, "status", gr_mesh_id_field(kind).text);
    if (kind->parent)
        gr_set_text(m->resolved, parent.name, "status", gr_kube_format(m->kube, "%sName", kind->field));
    if (m->kind == &gr_mesh_kinds[VIRTUAL_DEPLOYMENT])
        gr_set_text(m->resolved, parent.mesh_id, "status", "meshId");
    return true;
}

static bool resolve_rules(struct mesh *m, gr_error *err)
{
    const json_t *spec = gr_get(m->draft, "spec");
    json_auto_t *ids = json_array();
    gr_each(rule, gr_get(spec, "routeRules"))
        json_array_append_new(ids, json_array());
    gr_each(rule, gr_get(spec, "rules"))
        json_array_append_new(ids, json_object());
    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(spec, &count);
    for (size_t i = 0; i < count; i++) {
        struct target target = {0};
        json_t *of_rule = json_array_get(ids, references[i].rule);
        if (!resolve(m, &references[i], &target, err))
            return false;
        if (references[i].side)
            gr_set_text(of_rule, target.id, references[i].side);
        else
            json_array_append_new(of_rule, gr_string_new(target.id));
    }
    gr_put(m->resolved, json_incref(ids), "status", m->kind->rule_ids);
    return true;
}

bool gr_mesh_resolve(struct mesh *m, gr_error *err)
{
    m->resolved = gr_kube_draft(m->kube, m->draft);
    if (!resolve_parent(m, err) || (m->kind->rule_ids && !resolve_rules(m, err)))
        return false;
    gr_mesh_set(m, DEPENDENCIES, "True", "Successful", "Dependencies resolved successfully");
    return true;
}

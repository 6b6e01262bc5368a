/* Keeps the objects that effects create in step with the desired state, and removes those that have left it. */
#include "effects.h"
#include "ownership.h"

/* Whether all that is desired is stored. The server and others may have added more. */
static bool is_subset(const json_t *desired, const json_t *stored)
{
    if (!json_is_object(desired) && !json_is_array(desired)) {
        if (!stored) /* the server drops false and "" from built-in kinds */
            return gr_is_blank(desired);
        return gr_json_equal(desired, stored);
    }

    if (json_array_size(desired) != json_array_size(stored))
        return false;
    gr_each(item, desired)
        if (!is_subset(item, json_array_get(stored, gr_index(item))))
            return false;

    gr_each_field(field, desired)
        if (!is_subset(field.value, gr_get_same(stored, &field)))
            return false;
    return true;
}

/* managed is a FieldsV1: a tree with the key f:NAME for each field, and an empty map at each leaf. */
static bool manages_field(const json_t *managed, const struct gr_field *desired)
{
    if (!gr_is_set(desired->value))
        return true;

    gr_autofree char *key = gr_format_new("f:%s", desired->key);
    const json_t *below = gr_get(managed, key);
    if (!below)
        return false;
    if (json_object_size(below) == 0)
        return true;

    gr_each_field(field, desired->value)
        if (!manages_field(below, &field))
            return false;
    return true;
}

/* An addition inside a selector or an atomic list looks like a default of the server's.
 * What tells them apart is that whoever edits such a value takes it from our field manager. */
static bool is_still_managed(const json_t *desired, const json_t *stored)
{
    if (!gr_get(stored, "metadata", "managedFields"))
        return true;

    const json_t *managed = gr_get_applied_fields(stored);
    gr_each_field(field, desired) {
        if (gr_is_one_of(field.key, "apiVersion", "kind", "metadata", "status"))
            continue;
        if (!manages_field(managed, &field))
            return false;
    }
    return true;
}

/* An orphaning delete may have taken the owner away since the pass read the trigger. The write that
 * follows carries the child's resourceVersion, so it fails if that happens later still. */
static bool check_may_be_owned(struct gr_pass *pass, const json_t *desired, const json_t *stored, gr_error *err)
{
    if (!gr_is_owned_by(desired, pass->object) || gr_is_owned_by(stored, pass->object))
        return true;
    return gr_kube_confirm_owner(pass->kube, pass->object, err);
}

/* The content of a child that is created only once is the user's by now. */
static bool update_marks(struct gr_pass *pass, const json_t *stored, gr_error *err)
{
    json_t *claimed = gr_kube_draft(pass->kube, stored);
    gr_claim_child(pass, claimed);
    if (!check_may_be_owned(pass, claimed, stored, err))
        return false;
    return gr_kube_replace(pass->kube, &stored, claimed, NULL, err);
}

static bool apply(struct gr_pass *pass, json_t *child, const char *resource_version, gr_error *err)
{
    gr_set_text(child, resource_version, "metadata", "resourceVersion");
    return gr_kube_apply(pass->kube, child, FIELD_MANAGER, err) != NULL;
}

static bool ensure_child(struct gr_pass *pass, const struct gr_desired_child *child, gr_error *err)
{
    json_t *desired = child->object;
    gr_mark_child(pass, desired);

    const json_t *stored;
    if (!gr_kube_find(pass->kube, gr_ref_of(desired), &stored, err))
        return false;

    /* A version that no object has makes the apply fail if someone else has created one meanwhile. */
    if (!stored)
        return apply(pass, desired, "1", err);

    if (!gr_is_child(pass, stored)) {
        if (child->is_created_once)
            return true;
        return gr_fail(err, GR_FORBIDDEN, "%s exists, and is not this rule's", gr_describe(gr_ref_of(desired)).text);
    }
    if (gr_is_deleting(stored))
        return true;
    if (child->is_created_once)
        return update_marks(pass, stored, err);
    if (is_subset(desired, stored) && is_still_managed(desired, stored))
        return true;

    if (!check_may_be_owned(pass, desired, stored, err))
        return false;
    return apply(pass, desired, gr_version_of(stored), err);
}

/* Gives a child the kind and the namespace that it will be stored with. */
static bool resolve_identity(struct gr_pass *pass, json_t *child, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(pass->kube, gr_ref_of(child), &resource, err))
        return false;

    gr_set_text(child, resource.kind, "kind");
    if (!resource.namespaced)
        gr_remove(child, "metadata", "namespace");
    return true;
}

/* Drops each child whose kind cannot be resolved. The pass then fails, so nothing is pruned on that account. */
static void resolve_identities(struct gr_pass *pass, struct gr_desired_state *state, gr_error *failures)
{
    size_t kept = 0;
    gr_each_of(child, state->children, state->child_count) {
        gr_error err;
        if (resolve_identity(pass, child->object, &err)) {
            state->children[kept++] = *child;
        } else {
            gr_error_join(failures, &err);
            json_decref(child->object);
        }
    }
    state->child_count = kept;
}

static void drop_children(struct gr_desired_state *state)
{
    gr_each_of(child, state->children, state->child_count)
        json_decref(child->object);
    state->child_count = 0;
}

bool gr_children_ensure(struct gr_pass *pass, struct gr_desired_state *state, gr_error *err)
{
    /* Otherwise a rule that matches its own children would create more of them without end. */
    if (state->child_count && gr_policy_created_trigger(pass)) {
        drop_children(state);
        return gr_pass_wait(pass, 0, "rule %s led to this object, so it creates nothing for it", pass->unit->name);
    }

    /* One child's failure does not hold the others back. */
    gr_error failures = {.kind = GR_OK};
    resolve_identities(pass, state, &failures);
    if (!gr_check_children_differ(state, err))
        return gr_pass_give_up(pass);

    gr_each_of(child, state->children, state->child_count)
        if (!ensure_child(pass, child, err))
            gr_error_join(&failures, err);

    if (failures.kind == GR_OK)
        return true;
    *err = failures;
    return false;
}

/* An orphaning delete or a user may take a child away between the list and the delete. */
static bool is_still_removable(const json_t *stored, const void *pass)
{
    return !gr_is_deleting(stored) && gr_may_remove_child(pass, stored);
}

static bool prune_kind(struct gr_pass *pass, const struct effect *effect, const struct gr_desired_state *state,
                       gr_error *err)
{
    /* A template that names a namespace may compute it, so its children can be anywhere. */
    struct gr_ref collection = {.api_version = effect->child.api_version, .kind = effect->child.kind};
    if (gr_is_empty(effect->child.namespace))
        collection.namespace = pass->key.namespace;

    json_auto_t *selector = gr_children_selector_new(pass);
    const json_t *labelled = gr_kube_list(pass->kube, collection, selector, err);
    if (!labelled)
        return false;

    gr_each(stored, labelled) {
        if (gr_is_desired_child(state, stored))
            continue;
        if (!gr_kube_remove_if(pass->kube, stored, is_still_removable, pass, err))
            return false;
    }
    return true;
}

bool gr_children_prune(struct gr_pass *pass, const struct gr_desired_state *state, gr_error *err)
{
    const struct policy *policy = pass->unit->state;
    gr_each_of(effect, policy->effects, policy->effect_count) {
        if (effect->type != EFFECT_CREATE)
            continue;
        if (!prune_kind(pass, effect, state, err))
            return false;
    }
    return true;
}

/* Here the pass's object is the child. Anyone can write its marks, but the worst that they cause is a needless pass. */
bool gr_wake_trigger_of_child(struct gr_pass *pass, GR_UNUSED gr_error *err)
{
    if (!gr_streq(gr_get_label(pass->object, RULE_LABEL), pass->unit->name))
        return true;

    gr_autofree char *annotation = gr_text_copy(gr_get_annotation(pass->object, TRIGGER_ANNOTATION));
    char *rest = annotation;
    const char *group = strsep(&rest, "/");
    const char *resource = strsep(&rest, "/");
    const char *namespace = strsep(&rest, "/");
    const char *name = rest;
    if (!gr_is_path_segment(name))
        return true;

    struct gr_name api_version = gr_join_api_version(group, "*");
    struct gr_ref trigger = {.api_version = api_version.text, .kind = resource, .namespace = namespace, .name = name};
    gr_pass_wake(pass, trigger);
    return true;
}

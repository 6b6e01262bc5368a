/* The objects that effects create: kept in step, and removed. */
#include "policy/policy.h"

/* Whether all that is wanted is stored. The server and others may have added more. */
static bool is_within(const json_t *wanted, const json_t *stored)
{
    if (!json_is_object(wanted) && !json_is_array(wanted))
        return gr_json_equal(wanted, stored) || (!stored && gr_is_blank(wanted));
    bool within = json_array_size(wanted) == json_array_size(stored);
    gr_each(item, wanted)
        within = within && is_within(item, json_array_get(stored, gr_index(item)));
    gr_each_field(field, wanted)
        within = within && is_within(field.value, gr_get_same(stored, &field));
    return within;
}

static bool covers(const json_t *managed, const json_t *wanted, bool at_root)
{
    gr_each_field(field, wanted) {
        if (!gr_is_set(field.value) || (at_root && gr_is_one_of(field.key, "apiVersion", "kind", "metadata", "status")))
            continue;
        gr_autofree char *key = gr_format_new("f:%s", field.key);
        const json_t *below = json_object_get(managed, key);
        if (!below || (json_object_size(below) && !covers(below, field.value, false)))
            return false;
    }
    return true;
}

/* An addition inside a selector or an atomic list looks like a default of the server's.
 * What tells them apart is that whoever edits such a value takes it from us. */
static bool is_still_managed(const json_t *wanted, const json_t *stored)
{
    return !gr_get(stored, "metadata", "managedFields") || covers(gr_get_applied_fields(stored), wanted, true);
}

/* An orphaning delete may have taken the owner away since the pass read the trigger. The write that
 * follows carries the child's resourceVersion, so it fails if that happens later still. */
static bool check_may_be_owned(struct gr_pass *pass, const json_t *wanted, const json_t *stored, gr_error *err)
{
    if (!gr_is_owned_by(wanted, pass->object) || gr_is_owned_by(stored, pass->object))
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

static bool ensure(struct gr_pass *pass, json_t *child, bool once, gr_error *err)
{
    const json_t *stored;
    gr_mark_child(pass, child);
    if (!gr_kube_find(pass->kube, gr_ref_of(child), &stored, err))
        return false;
    if (!stored) /* a version that nothing has makes the apply fail if someone else created it meanwhile */
        return apply(pass, child, "1", err);

    if (!gr_is_child(pass, stored)) {
        if (once)
            return true;
        return gr_fail(err, GR_FORBIDDEN, "%s exists, and is not this rule's", gr_describe(gr_ref_of(child)).text);
    }
    if (gr_is_deleting(stored))
        return true;
    if (once)
        return update_marks(pass, stored, err);
    if (is_within(child, stored) && is_still_managed(child, stored))
        return true;

    if (!check_may_be_owned(pass, child, stored, err))
        return false;
    return apply(pass, child, gr_version_of(stored), err);
}

bool gr_children_check_distinct(const json_t *children, gr_error *err)
{
    gr_each(wish, children) {
        struct gr_ref ref = gr_ref_of(gr_get(wish, "object"));
        for (size_t i = 0; i < gr_index(wish); i++)
            if (gr_is_same_object(ref, gr_ref_of(gr_get(json_array_get(children, i), "object"))))
                return gr_fail(err, GR_INVALID, "two effects create %s; rename one, or make their whens exclusive",
                               gr_describe(ref).text);
    }
    return true;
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

static bool led_to_trigger(const struct gr_pass *pass)
{
    const char *lineage = gr_kube_format(pass->kube, ",%s", gr_or(gr_get_annotation(pass->object, LINEAGE_NOTE), ""));
    return strstr(lineage, gr_kube_format(pass->kube, ",%s,", pass->unit->name)) != NULL;
}

bool gr_children_ensure(struct gr_pass *pass, const json_t *children, gr_error *err)
{
    if (json_array_size(children) && led_to_trigger(pass)) {
        json_array_clear((json_t *)children);
        return gr_pass_wait(pass, 0, "rule %s led to this object, so it creates nothing for it", pass->unit->name);
    }

    /* One child's failure does not hold the others back. */
    gr_error all = {.kind = GR_OK};
    json_t *resolved = gr_put_in_session(pass->kube, json_array());
    gr_each(wish, children) {
        if (resolve_identity(pass, gr_edit(wish, "object"), err))
            json_array_append(resolved, wish);
        else
            gr_error_join(&all, err);
    }
    if (!gr_children_check_distinct(resolved, err))
        return gr_pass_give_up(pass);

    gr_each(wish, resolved)
        if (!ensure(pass, gr_edit(wish, "object"), gr_get_bool(wish, "once"), err))
            gr_error_join(&all, err);
    if (all.kind == GR_OK)
        return true;
    *err = all;
    return false;
}

bool gr_is_among_children(const json_t *stored, const json_t *children)
{
    gr_each(wish, children)
        if (gr_is_same_object(gr_ref_of(stored), gr_ref_of(gr_get(wish, "object"))))
            return true;
    return false;
}

/* An orphaning delete or a user may take a child away between the list and the delete. */
static bool is_still_removable(const json_t *stored, const void *pass)
{
    return !gr_is_deleting(stored) && gr_may_remove_child(pass, stored);
}

static bool prune_kind(struct gr_pass *pass, const json_t *template, const json_t *children, gr_error *err)
{
    /* A template that names a namespace may compute it, so its children can be anywhere. */
    struct gr_ref collection = gr_ref_of(template);
    collection.namespace = *collection.namespace ? NULL : pass->key.namespace;
    json_auto_t *selector = gr_children_selector_new(pass);
    const json_t *labelled = gr_kube_list(pass->kube, collection, selector, err);
    if (!labelled)
        return false;

    gr_each(stored, labelled) {
        if (gr_is_among_children(stored, children))
            continue;
        if (!gr_kube_remove_if(pass->kube, stored, is_still_removable, pass, err))
            return false;
    }
    return true;
}

bool gr_children_prune(struct gr_pass *pass, const json_t *children, gr_error *err)
{
    const struct rule *rule = pass->unit->state;
    each_effect(e, rule)
        if (e->type == CREATE && !prune_kind(pass, gr_get(e->source, "create"), children, err))
            return false;
    return true;
}

bool gr_child_changed(struct gr_pass *pass, GR_UNUSED gr_error *err)
{
    gr_autofree char *note = gr_text_copy(gr_get_annotation(pass->object, TRIGGER_NOTE));
    char *name = note, *group = strsep(&name, "/"), *resource = strsep(&name, "/"), *namespace = strsep(&name, "/");
    if (gr_is_path_segment(name) && gr_streq(gr_get_label(pass->object, RULE_LABEL), pass->unit->name))
        gr_pass_wake(pass, (struct gr_ref){gr_join_api_version(group, "*").text, resource, namespace, name});
    return true;
}

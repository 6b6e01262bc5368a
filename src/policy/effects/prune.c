/* Removes the children that a trigger no longer wants. */
#include "children.h"
#include "ownership.h"

/* The children of one kind. */
struct pruning {
    struct gr_pass *pass;
    struct gr_kube *kube;
    const struct child_kind *kind;
    const struct evaluation *run; /* NULL if none is wanted */
};

/* An orphaning delete or a user may take a child away between the read and the delete. */
static bool is_still_removable(const json_t *stored, const void *argument)
{
    const struct pruning *pruning = argument;
    return !gr_is_deleting(stored) && gr_may_remove_child(pruning->pass, stored, pruning->kind->is_in_workload);
}

static bool is_left_behind(const struct pruning *pruning, const json_t *stored)
{
    if (!stored || gr_is_deleting(stored))
        return false;
    return gr_is_left_by_earlier_trigger(pruning->pass, stored, pruning->kind->is_in_workload);
}

/* A child that was read after the trigger may be that of a newer one. GR_CONFLICT if there is such a trigger. */
static bool confirm_trigger(const struct gr_pass *pass, gr_error *err)
{
    if (pass->object)
        return gr_kube_confirm_owner(pass->kube, pass->object, err);

    struct gr_name any_version = gr_join_api_version(pass->key.group, "*");
    struct gr_ref trigger = {
        .api_version = any_version.text,
        .kind = pass->key.resource,
        .namespace = pass->key.namespace,
        .name = pass->key.name,
    };
    if (gr_kube_get_metadata(pass->kube, trigger, err))
        return gr_fail(err, GR_CONFLICT, "%s was made anew meanwhile", gr_describe_key(pass->key).text);
    return err->kind == GR_NOT_FOUND;
}

/* A deleted trigger's children are the garbage collector's to remove. But if the trigger is made anew while the
 * collector's watch is down, as after a restart of the API server, it takes the new one for an update, and keeps them
 * for ever. So the successor's pass removes them, or if that is gone too, the next sweep. */
static bool remove_unwanted(const struct pruning *pruning, const json_t *stored, gr_error *err)
{
    const struct gr_pass *pass = pruning->pass;
    bool is_collectors_turn = !pass->object && !pass->follows_sweep;
    if (is_collectors_turn || !is_left_behind(pruning, stored))
        return gr_kube_remove_if(pruning->kube, stored, is_still_removable, pruning, err);

    if (!confirm_trigger(pass, err))
        return false;
    return gr_kube_remove_unchanged(pruning->kube, stored, err);
}

static bool is_wanted(const struct pruning *pruning, const json_t *object)
{
    return pruning->run && gr_find_child(pruning->run, object, pruning->kind->is_in_workload);
}

/* In whichever version is served, so that one which was retired is not taken for the end of the kind. */
static struct gr_ref get_type(const struct pruning *pruning)
{
    struct gr_ref type = pruning->kind->type;
    struct gr_name any_version = gr_join_api_version(gr_split_api_version(type.api_version).group, "*");
    type.api_version = gr_kube_format(pruning->kube, "%s", any_version.text);
    return type;
}

/* A template that names a namespace may compute it, so its children can be anywhere. */
static const json_t *list_labelled(const struct pruning *pruning, gr_error *err)
{
    struct gr_ref collection = get_type(pruning);
    if (!pruning->kind->may_be_anywhere)
        collection.namespace = pruning->pass->key.namespace;

    json_auto_t *selector = gr_children_selector_new(pruning->pass);
    return gr_kube_list(pruning->kube, collection, selector, err);
}

static bool prune_by_list(const struct pruning *pruning, gr_error *err)
{
    const json_t *labelled = list_labelled(pruning, err);
    if (!labelled)
        return false;

    gr_each(stored, labelled)
        if (!is_wanted(pruning, stored) && !remove_unwanted(pruning, stored, err))
            return false;
    return true;
}

static bool prune_indexed(const struct pruning *pruning, const struct gr_resource *resource, struct gr_key key,
                          gr_error *err)
{
    struct gr_pass *pass = pruning->pass;
    struct gr_ref ref = {
        .api_version = resource->api_version,
        .kind = resource->kind,
        .namespace = key.namespace,
        .name = key.name,
    };
    json_auto_t *identity = gr_object_new(ref);
    if (is_wanted(pruning, identity))
        return true;

    const json_t *stored = NULL;
    bool has_left = gr_child_index_recall(pass->children, pass, key).has_left;
    if (!has_left && !gr_kube_find(pruning->kube, ref, &stored, err))
        return false;
    if (stored && !remove_unwanted(pruning, stored, err))
        return false;

    /* Until the collector has removed it, a successor's pass or a sweep must be able to find it. */
    bool awaits_collector = !pass->object && is_left_behind(pruning, stored);
    if (!awaits_collector && !pass->kube->session->dry_run)
        gr_child_index_forget(pass->children, pass, key);
    return true;
}

static bool prune_kind(const struct pruning *pruning, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(pruning->kube, get_type(pruning), &resource, err))
        return false;

    struct gr_key everything = gr_key_in(&resource, NULL, NULL);
    if (!gr_can_go_by_index(pruning->pass, pruning->kind->is_in_workload, everything))
        return prune_by_list(pruning, err);

    json_auto_t *keys = gr_child_index_keys_new(pruning->pass->children, pruning->pass, everything);
    gr_each(item, keys) {
        struct gr_key_text text;
        struct gr_key key;
        if (gr_key_parse(json_string_value(item), &text, &key) && !prune_indexed(pruning, &resource, key, err))
            return false;
    }
    return true;
}

/* The kind whose last effect that is, if any of its children are ever removed. */
static const struct child_kind *get_kind_ending_at(const struct policy *policy, size_t effect)
{
    gr_each_of(kind, policy->child_kinds, policy->child_kind_count)
        if (kind->last_effect == effect && kind->is_ever_removed)
            return kind;
    return NULL;
}

/* A cluster that lacks the kind has none of the children, and neither has a workload cluster that does not exist. */
static bool shows_there_are_none(const struct child_kind *kind, const gr_error *err)
{
    return err->kind == GR_NO_KIND || (kind->is_in_workload && err->kind == GR_NOT_FOUND);
}

bool gr_prune_children(struct clusters *clusters, const struct evaluation *run, gr_error *err)
{
    const struct policy *policy = gr_policy_of(clusters->pass->unit);
    gr_error failures = {.kind = GR_OK};
    for (size_t i = policy->effect_count; i > 0; i--) {
        const struct child_kind *kind = get_kind_ending_at(policy, i - 1);
        if (!kind || (!run && kind->is_in_workload))
            continue;
        if (run && gr_is_kind_held(run, (size_t)(kind - policy->child_kinds)))
            continue;

        struct pruning pruning = {.pass = clusters->pass, .kind = kind, .run = run};
        pruning.kube = gr_get_client(clusters, kind->is_in_workload, err);
        if (pruning.kube && prune_kind(&pruning, err))
            continue;
        if (!shows_there_are_none(kind, err))
            gr_error_join(&failures, err);
    }

    *err = failures;
    return failures.kind == GR_OK;
}

static const json_t *get_first_removable(const struct pruning *pruning, const json_t *labelled)
{
    gr_each(stored, labelled)
        if (gr_may_remove_child(pruning->pass, stored, pruning->kind->is_in_workload))
            return stored;
    return NULL;
}

static bool remove_kind(const struct pruning *pruning, const json_t **awaited, gr_error *err)
{
    const json_t *labelled = list_labelled(pruning, err);
    if (!labelled)
        return false;

    bool has_deleted = false;
    gr_each(stored, labelled) {
        if (is_still_removable(stored, pruning))
            has_deleted = true;
        if (!gr_kube_remove_if(pruning->kube, stored, is_still_removable, pruning, err))
            return false;
    }

    /* A dry run goes on as if they had gone, and so shows the whole order. */
    if (pruning->kube->session->dry_run)
        return true;
    if (has_deleted)
        labelled = list_labelled(pruning, err);
    *awaited = get_first_removable(pruning, labelled);
    return labelled != NULL;
}

/* A workload cluster that is being deleted takes its objects along. To wait for it would also hold that deletion up,
 * since its API server goes before its kubeconfig does. */
static bool may_pass_over(const struct clusters *clusters, const struct child_kind *kind, const gr_error *err)
{
    if (kind->is_in_workload && gr_is_deleting(clusters->cluster))
        return true;
    return shows_there_are_none(kind, err);
}

bool gr_remove_children_in_order(struct clusters *clusters, const json_t **awaited, gr_error *err)
{
    const struct policy *policy = gr_policy_of(clusters->pass->unit);
    *awaited = NULL;
    for (size_t i = policy->effect_count; i > 0 && !*awaited; i--) {
        const struct child_kind *kind = get_kind_ending_at(policy, i - 1);
        if (!kind)
            continue;

        struct pruning pruning = {.pass = clusters->pass, .kind = kind};
        pruning.kube = gr_get_client(clusters, kind->is_in_workload, err);
        if (pruning.kube && remove_kind(&pruning, awaited, err))
            continue;
        if (!may_pass_over(clusters, kind, err))
            return false;
    }
    return true;
}

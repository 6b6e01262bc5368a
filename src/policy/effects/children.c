/* Keeps each child in step with its template: creates it, puts drift right, adopts it, or makes it anew. */
#include <grapnel/engine/fence.h>
#include <grapnel/json/patch.h>

#include "children.h"
#include "drift.h"
#include "effects.h"
#include "ownership.h"
#include "rights.h"

/* One child that is being placed. */
struct placement {
    struct gr_pass *pass;
    struct gr_kube *kube; /* of the cluster that it is in */
    const struct effect *effect;
    struct child *child;
    json_t *desired;
    struct gr_key key;
    struct gr_recollection known;
};

bool gr_can_go_by_index(const struct gr_pass *pass, bool in_workload, struct gr_key resource)
{
    return pass->trusts_index && !in_workload && gr_child_index_is_complete(pass->children, resource);
}

static bool is_dry_run(const struct placement *placement)
{
    return placement->kube->session->dry_run;
}

/* Tells the index's entries apart by what was wanted of the child. */
static uint64_t content_of(const struct placement *placement)
{
    const char *hash = gr_get_text(placement->desired, "metadata", "annotations", HASH_ANNOTATION);
    return gr_hash(hash, strlen(hash)) + placement->effect->sync;
}

static void note(const struct placement *placement, const json_t *stored, uint64_t content)
{
    if (!is_dry_run(placement) && !placement->effect->is_in_workload)
        gr_child_index_note(placement->pass->children, placement->pass, placement->key, stored, content);
}

/* An orphaning delete may have taken the owner away since the pass read the trigger. The write that
 * follows carries the child's resourceVersion, so it fails if that happens later still. */
static bool check_may_be_owned(struct gr_pass *pass, const json_t *desired, const json_t *stored, gr_error *err)
{
    if (!gr_is_owned_by(desired, pass->object) || gr_is_owned_by(stored, pass->object))
        return true;
    return gr_kube_confirm_owner(pass->kube, pass->object, err);
}

/* A dry run gives back only what was sent. Later effects also need what the server and others added, such as status. */
static const json_t *merged_onto(struct gr_kube *kube, const json_t *stored, const json_t *applied)
{
    json_t *merged = gr_json_copy(stored);
    gr_merge_patch_apply(&merged, applied);
    return gr_put_in_session(kube, merged);
}

/* Advances *stored. */
static bool apply(const struct placement *placement, const json_t **stored, gr_error *err)
{
    const json_t *applied = gr_kube_apply(placement->kube, placement->desired, *stored, FIELD_MANAGER, err);
    if (!applied)
        return false;

    if (*stored && is_dry_run(placement))
        applied = merged_onto(placement->kube, *stored, applied);
    *stored = applied;
    return true;
}

/* A create that fails leaves the fence up, so a mistake that would fail every one is looked for first. */
static bool create_in_workload(const struct placement *placement, const json_t **stored, gr_error *err)
{
    struct gr_pass *pass = placement->pass;
    if (gr_fence_holds_back(pass, FENCE_ANNOTATION)) {
        placement->child->waits = true;
        return true;
    }

    if (!gr_kube_try_create(placement->kube, placement->desired, err))
        return false;
    if (!gr_fence_raise(pass, FENCE_ANNOTATION, err))
        return false;

    bool is_created = apply(placement, stored, err);
    if (!is_created && err->kind != GR_CONFLICT)
        return false;
    gr_error failure;
    return gr_error_also(is_created, err, gr_fence_lower(pass, FENCE_ANNOTATION, &failure), &failure);
}

static bool create(const struct placement *placement, const json_t **stored, gr_error *err)
{
    *stored = NULL;
    if (placement->effect->is_in_workload && !is_dry_run(placement))
        return create_in_workload(placement, stored, err);
    return apply(placement, stored, err);
}

/* The content of a child that is created only once is the user's by now. */
static bool update_marks(const struct placement *placement, const json_t **stored, gr_error *err)
{
    json_t *marked = gr_kube_draft(placement->kube, *stored);
    gr_mark_child(placement->pass, placement->effect, marked);
    if (!check_may_be_owned(placement->pass, marked, *stored, err))
        return false;
    return gr_kube_replace(placement->kube, stored, marked, NULL, err);
}

/* A copy in which those fields of others are ours, or NULL if there are none. It has no hash, so that the apply
 * which must follow is made up for if this pass dies first. */
static const json_t *get_claimed(const struct placement *placement, const json_t *stored, enum foreign_fields which)
{
    json_t *claimed = gr_kube_draft(placement->kube, stored);
    if (!gr_claim_fields(claimed, placement->desired, which))
        return NULL;
    gr_remove(claimed, "metadata", "annotations", HASH_ANNOTATION);
    return claimed;
}

static bool claim_and_apply(const struct placement *placement, const json_t **stored, const json_t *claimed,
                            gr_error *err)
{
    if (claimed && !gr_kube_replace(placement->kube, stored, claimed, NULL, err))
        return false;
    return apply(placement, stored, err);
}

/* Only its words tell one 422 from another. They include the object's name, which has no space. */
static bool is_refused_as_immutable(const gr_error *err)
{
    return err->code == 422 && (strstr(err->text, " immutable") || strstr(err->text, "cannot change"));
}

/* By a webhook or an admission policy, and not by the API server's own validation. */
static bool is_denied(const gr_error *err)
{
    return strstr(err->text, "denied the request") || strstr(err->text, "denied request");
}

/* These four hold nothing but what the rule says, so nothing is lost with them. */
static bool may_recreate(const struct placement *placement, const gr_error *refusal)
{
    const json_t *desired = placement->desired;
    if (placement->effect->keeps || refusal->code != 422)
        return false;

    /* A freeze on updates is not to be got round. But many custom kinds are made immutable by a webhook. */
    if (is_denied(refusal))
        return placement->effect->recreates && is_refused_as_immutable(refusal);
    if (placement->effect->recreates)
        return true;

    bool is_plain = gr_is_role_binding(desired) || gr_is_of_kind(desired, "", "Secret") ||
                    gr_is_of_kind(desired, "", "ConfigMap");
    return is_plain && is_refused_as_immutable(refusal);
}

/* One refusal can hold both "immutable" and a real mistake. So the old child goes only once
 * the server has shown that its name is all that stands in the way of the new one. */
static bool recreate(const struct placement *placement, const json_t **stored, gr_error *err)
{
    if (!gr_kube_try_create(placement->kube, placement->desired, err) && !gr_streq(err->reason, "AlreadyExists"))
        return false;
    if (!gr_kube_remove_unchanged(placement->kube, *stored, err))
        return false;

    /* Finalizers may keep it for a while. Its going wakes the trigger. */
    if (!gr_kube_find(placement->kube, gr_ref_of(placement->desired), stored, err))
        return false;
    if (!*stored)
        return create(placement, stored, err);
    placement->child->waits = true;
    return true;
}

/* Only with the template unchanged does a missing item show that someone took it away. */
static bool put_right(const struct placement *placement, const json_t **stored, bool is_same_template, gr_error *err)
{
    const json_t *claimed = NULL;
    if (placement->effect->sync == SYNC_EXACT)
        claimed = get_claimed(placement, *stored, ALL_FOREIGN);
    else if (is_same_template)
        claimed = get_claimed(placement, *stored, RENAMED_ITEMS);
    if (claim_and_apply(placement, stored, claimed, err))
        return true;

    /* What someone put in place of a field may rule that field out, as valueFrom does value. */
    if (err->code == 422 && is_same_template && !is_refused_as_immutable(err)) {
        claimed = get_claimed(placement, *stored, BESIDE_THE_LOST);
        if (claimed && claim_and_apply(placement, stored, claimed, err))
            return true;
    }

    if (may_recreate(placement, err))
        return recreate(placement, stored, err);
    if (is_refused_as_immutable(err) && !placement->effect->keeps)
        return gr_fail(err, err->kind, "to make it anew, give the effect recreate: true: %s", err->text);
    return false;
}

static bool update(const struct placement *placement, const json_t **stored, gr_error *err)
{
    const json_t *desired = placement->desired;
    const char *applied_hash = gr_get_annotation(*stored, HASH_ANNOTATION);
    bool is_applied = gr_streq(applied_hash, gr_get_annotation(desired, HASH_ANNOTATION));
    bool is_exact = placement->effect->sync == SYNC_EXACT;

    /* With no managedFields, additions show only after an apply, which gives all that it finds a manager. */
    bool hides_additions = is_exact && !is_dry_run(placement) && !gr_get(*stored, "metadata", "managedFields");
    bool has_additions = is_exact && get_claimed(placement, *stored, ALL_FOREIGN);
    if (is_applied && gr_is_untouched(desired, *stored) && !has_additions && !hides_additions)
        return true;

    if (!check_may_be_owned(placement->pass, desired, *stored, err))
        return false;
    if (hides_additions && !apply(placement, stored, err))
        return false;
    return put_right(placement, stored, is_applied || !applied_hash, err);
}

/* `kubectl replace` leaves nothing but the uid. */
static bool is_ours(const struct placement *placement, const json_t *stored)
{
    if (gr_is_child(placement->pass, stored))
        return true;
    return gr_recollection_is_of(placement->known, stored) && !gr_get_claiming_rule(placement->pass, stored);
}

static bool check_may_adopt(const struct placement *placement, const json_t *stored, gr_error *err)
{
    const struct gr_pass *pass = placement->pass;
    struct gr_name name = gr_describe(gr_ref_of(stored));
    if (!placement->effect->adopts)
        return gr_fail(err, GR_FORBIDDEN, "%s exists, and is not this rule's", name.text);
    if (!placement->effect->is_in_workload && gr_is_same_object(gr_ref_of(stored), gr_ref_of(pass->object)))
        return gr_fail(err, GR_FORBIDDEN, "%s is not adopted, since it is the trigger; leave it out with a when",
                       name.text);
    if (gr_pass_is_exempt(pass, placement->key))
        return gr_fail(err, GR_FORBIDDEN, "%s exists, and nothing of an exempt namespace is adopted", name.text);

    const char *rule = gr_get_claiming_rule(pass, stored);
    if (rule)
        return gr_fail(err, GR_FORBIDDEN, "%s is not adopted, since rule %s has it for %s", name.text, rule,
                       gr_or(gr_get_annotation(stored, GR_TRIGGER_ANNOTATION), "another trigger"));

    const json_t *controller = gr_get_controller(stored);
    if (controller && !gr_is_controlled_by(stored, pass->object))
        return gr_fail(err, GR_FORBIDDEN, "%s is not adopted, since %s %s controls it", name.text,
                       gr_kind_of(controller), gr_get_text(controller, "name"));
    return true;
}

/* With no cluster, a given object that has a child's name says what the child would come to hold. */
static bool is_stand_in(const struct placement *placement, const json_t *stored)
{
    if (!gr_cluster_is_offline(placement->kube->cluster) || placement->effect->adopts)
        return false;
    return placement->effect->children_name || gr_get(stored, "status");
}

static bool place_stand_in(const struct placement *placement, const json_t *stand_in, gr_error *err)
{
    struct child *child = placement->child;
    child->stored = stand_in;
    if (child->waits || placement->effect->sync == SYNC_ONCE)
        return true;

    const json_t *created;
    if (!create(placement, &created, err))
        return false;
    child->stored = merged_onto(placement->kube, stand_in, created);
    return true;
}

/* Effects that mention a child would wait for it without end, so for them a taken name is an error. */
static bool is_content_with_namesake(const struct effect *effect)
{
    return effect->sync == SYNC_ONCE && !effect->adopts && !effect->children_name;
}

/* Sets the child's stored, unless the object is someone else's and stays so. */
static bool place_over(const struct placement *placement, const json_t *stored, gr_error *err)
{
    struct child *child = placement->child;
    const struct effect *effect = placement->effect;
    if (is_ours(placement, stored)) {
        note(placement, stored, 0);
    } else if (is_stand_in(placement, stored)) {
        return place_stand_in(placement, stored, err);
    } else if (child->waits || is_content_with_namesake(effect)) {
        return true;
    } else if (!check_may_adopt(placement, stored, err)) {
        return false;
    }

    child->stored = stored;
    if (child->waits)
        return true;
    if (gr_is_deleting(stored)) {
        child->waits = true;
        return true;
    }
    if (effect->sync == SYNC_ONCE)
        return update_marks(placement, &child->stored, err);
    return update(placement, &child->stored, err);
}

/* Where the index knows of no such child, there is most likely none, and asking first would double the requests. */
static bool find_and_place(const struct placement *placement, bool is_likely_absent, gr_error *err)
{
    struct child *child = placement->child;
    gr_error refusal;
    if (is_likely_absent) {
        if (create(placement, &child->stored, &refusal))
            return true;
        *err = refusal;
        if (refusal.kind != GR_CONFLICT && !gr_is_lasting(&refusal))
            return false;
    }

    const json_t *stored;
    if (!gr_kube_find(placement->kube, gr_ref_of(placement->desired), &stored, err))
        return false;
    if (stored)
        return place_over(placement, stored, err);
    if (is_likely_absent) {
        *err = refusal;
        return false;
    }
    if (child->waits)
        return true;
    return create(placement, &child->stored, err);
}

static bool place(void *context, struct child *child, gr_error *err)
{
    struct clusters *clusters = context;
    struct gr_pass *pass = clusters->pass;
    const struct effect *effect = child->effect;
    struct placement placement = {.pass = pass, .effect = effect, .child = child, .desired = child->object};
    placement.kube = gr_get_client(clusters, effect->is_in_workload, err);

    struct gr_resource resource;
    if (!placement.kube || !gr_kube_discover(placement.kube, gr_ref_of(child->object), &resource, err))
        return false;
    placement.key = gr_key_in(&resource, gr_namespace_of(child->object), gr_name_of(child->object));
    if (!effect->is_in_workload)
        placement.known = gr_child_index_recall(pass->children, pass, placement.key);

    gr_mark_child(pass, effect, child->object);
    gr_seal_child(pass, child->object);

    /* An earlier pass found it as wanted, and any change to it since would have been reported. */
    bool goes_by_index = gr_can_go_by_index(pass, effect->is_in_workload, placement.key) && !is_dry_run(&placement);
    if (goes_by_index && !effect->children_name && placement.known.content == content_of(&placement))
        return true;

    bool is_likely_absent = goes_by_index && !placement.known.is_known && !child->waits && !effect->adopts;
    if (!find_and_place(&placement, is_likely_absent, err))
        return false;
    if (child->stored && !child->waits)
        note(&placement, child->stored, content_of(&placement));
    return true;
}

static bool resolve(void *context, struct child *child, gr_error *err)
{
    struct gr_kube *kube = gr_get_client(context, child->effect->is_in_workload, err);
    struct gr_resource resource;
    if (!kube || !gr_kube_discover(kube, gr_ref_of(child->object), &resource, err))
        return false;

    gr_set_text(child->object, resource.kind, "kind");
    if (!resource.namespaced)
        gr_remove(child->object, "metadata", "namespace");
    return true;
}

struct placer gr_writing_placer(struct clusters *clusters)
{
    return (struct placer){.resolve = resolve, .place = place, .context = clusters};
}

/* Here the pass's object is the child. Anyone can write its marks, but the worst that they cause is a needless pass. */
bool gr_wake_trigger_of_child(struct gr_pass *pass, GR_UNUSED gr_error *err)
{
    const char *trigger = gr_get_annotation(pass->object, GR_TRIGGER_ANNOTATION);
    if (trigger)
        gr_queue_add_by_text(pass->queue, trigger);
    else
        gr_child_index_wake(pass->children, pass->key);
    return true;
}

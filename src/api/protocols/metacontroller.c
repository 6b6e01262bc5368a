/* Metacontroller's sync and finalize hooks. It deletes whatever an answer leaves out, so
 * every doubt is an error, and never a 200. */
#include <grapnel/api/hook_call.h>
#include <grapnel/base/clock.h>
#include <grapnel/capi/cluster.h>
#include <grapnel/json/patch.h>
#include <grapnel/policy/desired_state.h>

#include "held_children.h"
#include "protocols.h"

static const struct gr_unit *find_rule(const struct gr_hook_call *call, gr_error *err)
{
    const struct gr_unit *found = NULL;
    gr_each_of(unit, call->setup->units, call->setup->unit_count) {
        if (!(*unit)->is_driven || (call->rule && !gr_streq((*unit)->name, call->rule)))
            continue;
        if (found) {
            gr_fail(err, GR_INVALID, "both %s and %s serve Metacontroller; name one", found->name, (*unit)->name);
            return NULL;
        }
        found = *unit;
    }

    if (!found && call->rule)
        gr_fail(err, GR_NOT_FOUND, "no rule named %s has driver: Metacontroller", call->rule);
    else if (!found)
        gr_fail(err, GR_NOT_FOUND, "no rule has driver: Metacontroller");
    return found;
}

/* A CompositeController sends a parent, and a DecoratorController an object. */
static const json_t *get_parent(const json_t *request, gr_error *err)
{
    const json_t *parent = gr_get(request, gr_get(request, "parent") ? "parent" : "object");
    if (*gr_api_version_of(parent) && *gr_name_of(parent))
        return parent;
    gr_fail(err, GR_INVALID, "the request has no parent or object");
    return NULL;
}

/* The caller must be allowed to patch the parent, as Metacontroller is. */
static bool authorize(struct exchange *exchange, const json_t *parent, gr_error *err)
{
    struct gr_ref ref = gr_ref_of(parent);
    struct gr_resource resource;
    if (!gr_kube_discover(&exchange->kube, ref, &resource, err))
        return gr_fail_discovery(err);

    /* A right in one namespace must not open a cluster-wide parent that only claims to be in it. */
    if (!resource.namespaced)
        ref.namespace = NULL;

    struct gr_group_version type = gr_split_api_version(resource.api_version);
    struct access access = {
        .verb = "patch",
        .group = type.group,
        .resource = resource.plural,
        .namespace = ref.namespace,
        .name = ref.name,
    };
    return gr_authorize(exchange->callers, &exchange->kube, exchange->user, access, err);
}

/* To take children of another shape for none would let a finalizer go too early. */
static bool check_observed(const json_t *observed, const char *key, gr_error *err)
{
    bool is_well_formed = !gr_is_set(observed) || json_is_object(observed);
    gr_each_field(type, observed) {
        is_well_formed &= !gr_is_set(type.value) || json_is_object(type.value);
        gr_each_field(child, type.value)
            is_well_formed &= json_is_object(child.value);
    }
    if (!is_well_formed)
        return gr_fail(err, GR_INVALID, "the request's %s must map each kind to its objects by name", key);
    return true;
}

/* The two hook versions key the observed objects differently, so go by what each says of itself. */
static json_t *flatten_new(const json_t *observed)
{
    json_t *all = json_array();
    gr_each_field(type, observed)
        gr_each_field(child, type.value)
            json_array_append(all, child.value);
    return all;
}

/* What an answer says of a child that is to stay as it is. wanted may be NULL. */
static json_t *unchanged_child_new(const json_t *observed, const json_t *wanted)
{
    json_auto_t *plain = gr_json_copy(observed);
    gr_remove(plain, "status");
    gr_each_text(key, "uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
        gr_remove(plain, "metadata", *key);
    return gr_held_child_new(plain, wanted);
}

static const json_t *find_desired(const struct gr_desired_state *state, const json_t *observed)
{
    gr_each_of(child, state->children, state->child_count)
        if (child->observed == observed)
            return child->object;
    return NULL;
}

/* One call of a hook. A DecoratorController uses other words than a CompositeController, and can change more. */
struct hook_call {
    const struct gr_unit *unit;
    struct gr_kube *kube;
    bool is_decorator;
    const char *children_key; /* in the request and in the answer */
    const json_t *parent;
    const json_t *observed; /* its children, as one list */
    int64_t now_ms;
};

static void add_metadata_changes(json_t *answer, json_t *changes)
{
    gr_each_text(map, "labels", "annotations") {
        gr_put(answer, gr_share_new(gr_get(changes, "metadata", *map)), *map);
        gr_remove(changes, "metadata", *map);
    }
}

/* A hook can say only so much about the parent itself. */
static bool add_parent_changes(const struct hook_call *call, json_t *answer, const json_t *desired, gr_error *err)
{
    json_auto_t *changes = gr_merge_patch_diff_new(call->parent, desired);
    if (call->is_decorator)
        add_metadata_changes(answer, changes);

    /* A CompositeController erases a status that the answer leaves out. */
    if (!call->is_decorator || gr_get(changes, "status"))
        gr_put(answer, gr_share_new(gr_get(desired, "status")), "status");

    gr_remove(changes, "status");
    if (gr_is_blank(gr_get(changes, "metadata")))
        gr_remove(changes, "metadata");
    if (json_object_size(changes) == 0)
        return true;

    if (call->is_decorator)
        return gr_fail(err, GR_INTERNAL, "a DecoratorController can change only labels, annotations and status");
    return gr_fail(err, GR_INTERNAL, "a CompositeController can change only status");
}

static bool answer_sync(const struct hook_call *call, json_t *answer, gr_error *err)
{
    gr_auto_desired_state state = {0};
    if (!gr_policy_describe(call->unit, call->kube, call->parent, call->observed, call->now_ms, &state, err))
        return false;
    if (!add_parent_changes(call, answer, state.trigger, err))
        return false;

    json_t *children = gr_edit_list(answer, call->children_key);
    gr_each_of(child, state.children, state.child_count) {
        if (child->observed && (child->is_created_once || !child->object))
            json_array_append_new(children, unchanged_child_new(child->observed, child->object));
        else
            json_array_append_new(children, gr_share_new(child->object));
    }
    if (state.wait_ms)
        gr_put(answer, json_integer((state.wait_ms + GR_SECOND - 1) / GR_SECOND), "resyncAfterSeconds");
    return true;
}

static bool all_record_last_answer(const json_t *observed)
{
    gr_each(child, observed)
        if (!gr_has_last_answer(child))
            return false;
    return true;
}

/* Every child stays as it is. The rule is asked only if one of them does not record what it wanted. */
static bool answer_paused(const struct hook_call *call, json_t *answer, gr_error *err)
{
    if (!add_parent_changes(call, answer, call->parent, err))
        return false;

    gr_auto_desired_state state = {0};
    if (!all_record_last_answer(call->observed)) {
        if (!gr_policy_describe(call->unit, call->kube, call->parent, call->observed, call->now_ms, &state, err))
            return false;
    }

    json_t *children = gr_edit_list(answer, call->children_key);
    gr_each(present, call->observed)
        json_array_append_new(children, unchanged_child_new(present, find_desired(&state, present)));
    return true;
}

/* With no children in the answer, Metacontroller deletes them all. */
static bool answer_finalize(const struct hook_call *call, json_t *answer, gr_error *err)
{
    if (!add_parent_changes(call, answer, call->parent, err))
        return false;

    gr_put(answer, json_array(), call->children_key);
    return true;
}

static bool answer_call(const struct hook_call *call, bool is_finalizing, json_t *answer, gr_error *err)
{
    bool is_paused = gr_capi_is_paused(NULL, call->parent);
    bool succeeded;
    if (is_paused)
        succeeded = answer_paused(call, answer, err);
    else if (is_finalizing)
        succeeded = answer_finalize(call, answer, err);
    else
        succeeded = answer_sync(call, answer, err);
    if (!succeeded)
        return gr_fail(err, GR_INTERNAL, "rule %s: %s", call->unit->name, err->text);

    if (is_finalizing)
        gr_put(answer, json_boolean(!is_paused && json_array_size(call->observed) == 0), "finalized");
    return true;
}

static json_t *answer_new(struct gr_hook_call *hook_call, bool is_finalizing, gr_error *err)
{
    const json_t *request = hook_call->request;
    struct hook_call call = {
        .kube = hook_call->kube,
        .is_decorator = !gr_get(request, "parent"),
        .parent = get_parent(request, err),
        .now_ms = hook_call->now_ms,
    };
    if (!call.parent)
        return NULL;
    call.unit = find_rule(hook_call, err);
    if (!call.unit)
        return NULL;

    call.children_key = call.is_decorator ? "attachments" : "children";
    if (!check_observed(gr_get(request, call.children_key), call.children_key, err))
        return NULL;
    json_auto_t *observed = flatten_new(gr_get(request, call.children_key));
    call.observed = observed;
    gr_coverage_mark(hook_call->coverage, call.unit);

    json_auto_t *answer = json_object();
    hook_call->is_allowed = answer_call(&call, is_finalizing || gr_get_bool(request, "finalizing"), answer, err);
    return hook_call->is_allowed ? gr_steal(answer) : NULL;
}

json_t *gr_answer_metacontroller_new(struct gr_hook_call *call, gr_error *err)
{
    return answer_new(call, false, err);
}

bool gr_route_metacontroller(struct exchange *exchange, gr_error *err)
{
    const json_t *parent = get_parent(exchange->body, err);
    if (!parent || !authorize(exchange, parent, err))
        return false;

    struct gr_hook_call call = {
        .setup = exchange->setup,
        .kube = &exchange->kube,
        .rule = exchange->name,
        .request = exchange->body,
    };
    json_t *answer = answer_new(&call, gr_ends_with(exchange->route.path, "/finalize"), err);
    return answer && gr_put_answer(exchange, 200, answer);
}

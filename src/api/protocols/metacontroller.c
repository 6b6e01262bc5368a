/* Metacontroller's sync and finalize hooks. It deletes whatever an answer leaves out, so
 * every doubt is an error, and never a 200. */
#include <grapnel/capi/cluster.h>
#include <grapnel/json/patch.h>

#include "api/exchange.h"
#include "held_children.h"

static const struct gr_unit *find_rule(const struct exchange *x, gr_error *err)
{
    for (size_t i = 0; i < x->setup->unit_count; i++)
        if (x->setup->units[i]->is_driven && gr_streq(x->setup->units[i]->name, x->name))
            return x->setup->units[i];
    gr_fail(err, GR_NOT_FOUND, "no rule named %s has driver: Metacontroller", x->name);
    return NULL;
}

static bool authorize(struct exchange *x, const json_t *parent, gr_error *err)
{
    struct gr_ref ref = gr_ref_of(parent);
    struct gr_resource resource;
    if (!*ref.api_version || !*ref.name)
        return gr_fail(err, GR_INVALID, "the request has no parent or object");
    if (!gr_kube_discover(&x->kube, ref, &resource, err))
        return gr_fail_discovery(err);
    struct gr_group_version type = gr_split_api_version(resource.api_version);
    struct access access = {"patch", type.group, resource.plural, .namespace = ref.namespace, .name = ref.name};
    return gr_authorize(x->callers, &x->kube, x->user, access, err);
}

/* The two hook versions key the observed objects differently, so go by what each says of itself. */
static json_t *flatten_new(const json_t *observed)
{
    json_t *all = json_array();
    gr_each_field(type, observed)
        gr_each_field(child, type.value) {
            json_t *plain = gr_json_copy(child.value);
            gr_remove(plain, "status");
            gr_each_text(key, "uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
                gr_remove(plain, "metadata", *key);
            json_array_append_new(all, plain);
        }
    return all;
}

/* The same object in a list whose items are objects, or hold them under key. A cluster-scoped child is
 * wanted with its parent's namespace, and observed with none. */
static const json_t *get_counterpart(const json_t *object, const json_t *list, const char *key)
{
    gr_each(item, list) {
        const json_t *candidate = gr_get(item, key);
        struct gr_ref a = gr_ref_of(object);
        struct gr_ref b = gr_ref_of(candidate);
        if (!*a.namespace || !*b.namespace)
            a.namespace = b.namespace;
        if (gr_is_same_object(a, b))
            return candidate;
    }
    return NULL;
}

static json_t *desired_new(const json_t *wishes, const json_t *observed)
{
    json_t *desired = json_array();
    gr_each(wish, wishes) {
        const json_t *child = gr_get(wish, "object");
        const json_t *present = get_counterpart(child, observed, NULL);
        if (present && gr_get_bool(wish, "once"))
            json_array_append_new(desired, gr_held_child_new(present, child));
        else
            json_array_append_new(desired, gr_share_new(child));
    }
    return desired;
}

/* Every child as it is. The rule is asked only about those that do not record what it wanted. */
static json_t *paused_children_new(struct exchange *x, const struct gr_unit *unit, const json_t *parent,
                                   const json_t *observed, gr_error *err)
{
    json_auto_t *held = json_array();
    json_auto_t *wishes = NULL;
    gr_each(present, observed) {
        if (!wishes && !gr_has_last_answer(present)) {
            wishes = unit->handler->describe(unit, &x->kube, parent, err);
            if (!wishes)
                return NULL;
        }
        const json_t *wanted = get_counterpart(present, gr_get(wishes, "children"), "object");
        json_array_append_new(held, gr_held_child_new(present, wanted));
    }
    return gr_or_no_memory(json_incref(held), err);
}

/* A hook can say only so much about the object itself. */
static bool add_changes(json_t *answer, const json_t *parent, const json_t *wanted, bool decorates, gr_error *err)
{
    json_auto_t *rest = gr_merge_patch_diff_new(parent, wanted);
    for (const char *const *map = GR_STRINGS("labels", "annotations"); decorates && *map; map++) {
        gr_put(answer, gr_share_new(gr_get(rest, "metadata", *map)), *map);
        gr_remove(rest, "metadata", *map);
    }
    if (!decorates || gr_get(rest, "status"))
        gr_put(answer, gr_share_new(gr_get(wanted, "status")), "status");
    gr_remove(rest, "status");
    if (gr_is_blank(gr_get(rest, "metadata")))
        gr_remove(rest, "metadata");
    return !json_object_size(rest) ||
           gr_fail(err, GR_INTERNAL, "a %sController can change only %sstatus", decorates ? "Decorator" : "Composite",
                   decorates ? "labels, annotations and " : "");
}

bool gr_route_metacontroller(struct exchange *x, gr_error *err)
{
    bool decorates = !gr_get(x->body, "parent");
    bool finalizing = gr_get_bool(x->body, "finalizing") || gr_ends_with(x->route.path, "/finalize");
    const char *list = decorates ? "attachments" : "children";
    const json_t *parent = gr_get(x->body, decorates ? "object" : "parent");
    const struct gr_unit *unit = authorize(x, parent, err) ? find_rule(x, err) : NULL;
    if (!unit)
        return false;
    json_auto_t *observed = flatten_new(gr_get(x->body, list)), *answer = json_object();
    bool paused = gr_capi_is_paused(NULL, parent);
    bool wants_nothing = finalizing || paused;
    json_auto_t *wishes = wants_nothing ? json_pack("{s:O}", "object", parent)
                                        : unit->handler->describe(unit, &x->kube, parent, err);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (!wishes || !add_changes(answer, parent, gr_get(wishes, "object"), decorates, err))
        return gr_fail(err, GR_INTERNAL, "rule %s: %s", unit->name, err->text);
    json_t *children = paused ? paused_children_new(x, unit, parent, observed, err)
                              : desired_new(gr_get(wishes, "children"), observed);
    if (paused && !children)
        return gr_fail(err, GR_INTERNAL, "rule %s: %s", unit->name, err->text);
    gr_put(answer, children, list);
    if (finalizing)
        gr_put(answer, json_boolean(!paused && !json_array_size(observed)), "finalized");
    return gr_respond(x, 200, json_incref(answer));
}

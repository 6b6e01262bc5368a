/* Finds the references in a spec. No I/O. */
#include "mesh.h"

const char *const gr_mesh_route_types[] = {"httpRoute", "tcpRoute", "tlsPassthroughRoute", NULL};

struct reference_list {
    struct reference *items;
    size_t count;
};

const json_t *gr_mesh_get_destinations(const json_t *rule)
{
    const json_t *route = NULL;
    for (const char *const *type = gr_mesh_route_types; *type; type++)
        if (gr_is_set(gr_get(rule, *type)))
            route = gr_get(rule, *type);
    return gr_get(route, "destinations");
}

/* A target holds a reference under the field of the kind that it refers to. place has its rule, and its side or
 * position there. */
static void add_target(struct reference_list *list, const json_t *target, struct reference place)
{
    gr_each_of(kind, gr_mesh_kinds, KIND_COUNT) {
        const json_t *value = gr_get(target, kind->field);
        if (!json_is_object(value))
            continue;
        struct reference *reference = gr_append(list->items, list->count);
        if (!reference)
            return;

        *reference = place;
        reference->kind = kind;
        reference->value = (json_t *)value;
        if (place.side)
            gr_print(reference->path, sizeof reference->path, "rules[%zu].%s.%s", place.rule, place.side, kind->field);
        else
            gr_print(reference->path, sizeof reference->path, "routeRules[%zu].destinations[%zu].%s", place.rule,
                     place.position, kind->field);
    }
}

struct reference *gr_mesh_rule_references_new(const json_t *spec, size_t *count)
{
    struct reference_list list = {0};
    gr_each(rule, gr_get(spec, "routeRules"))
        gr_each(target, gr_mesh_get_destinations(rule))
            add_target(&list, target, (struct reference){.rule = gr_index(rule), .position = gr_index(target)});

    gr_each(rule, gr_get(spec, "rules"))
        gr_each_text(side, "source", "destination")
            add_target(&list, gr_get(rule, *side), (struct reference){.rule = gr_index(rule), .side = *side});

    *count = list.count;
    return list.items;
}

struct reference gr_mesh_parent_reference(const struct mesh_kind *kind, const json_t *spec)
{
    struct reference parent = {.kind = kind->parent, .value = (json_t *)gr_get(spec, kind->parent->field)};
    gr_print(parent.path, sizeof parent.path, "%s", kind->parent->field);
    return parent;
}

struct gr_ref gr_mesh_target(const struct reference *reference, const json_t *referrer)
{
    const json_t *ref = gr_get(reference->value, "ref");
    return (struct gr_ref){
        .api_version = MESH_API,
        .kind = reference->kind->plural,
        .namespace = gr_or(gr_get_str(ref, "namespace"), gr_namespace_of(referrer)),
        .name = gr_get_text(ref, "name"),
    };
}

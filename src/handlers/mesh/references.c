/* Finds the references in a spec. No I/O. */
#include "mesh.h"

struct finds {
    struct reference *items;
    size_t count;
};

const json_t *gr_mesh_get_route(const json_t *rule, size_t *count)
{
    const json_t *route = NULL;
    *count = 0;
    gr_each_text(type, "httpRoute", "tcpRoute", "tlsPassthroughRoute")
        if (gr_is_set(gr_get(rule, *type))) {
            route = gr_get(rule, *type);
            ++*count;
        }
    return route;
}

static void add_target(struct finds *finds, const json_t *target, struct reference place)
{
    for (const struct mesh_kind *kind = gr_mesh_kinds; kind < gr_mesh_kinds + KIND_COUNT; kind++) {
        const json_t *value = gr_get(target, kind->field);
        struct reference *found = json_is_object(value) ? gr_append(finds->items, finds->count) : NULL;
        if (!found)
            continue;
        *found = (struct reference){kind, (json_t *)value, place.side, place.rule, .position = place.position};
        if (place.side)
            gr_print(found->path, sizeof found->path, "rules[%zu].%s.%s", place.rule, place.side, kind->field);
        else
            gr_print(found->path, sizeof found->path, "routeRules[%zu].destinations[%zu].%s", place.rule,
                     place.position, kind->field);
    }
}

struct reference *gr_mesh_rule_references_new(const json_t *spec, size_t *count)
{
    struct finds finds = {0};
    gr_each(rule, gr_get(spec, "routeRules"))
        gr_each(target, gr_get(gr_mesh_get_route(rule, count), "destinations"))
            add_target(&finds, target, (struct reference){.rule = gr_index(rule), .position = gr_index(target)});
    gr_each(rule, gr_get(spec, "rules")) {
        add_target(&finds, gr_get(rule, "source"), (struct reference){.side = "source", .rule = gr_index(rule)});
        add_target(&finds, gr_get(rule, "destination"),
                   (struct reference){.side = "destination", .rule = gr_index(rule)});
    }
    *count = finds.count;
    return finds.items;
}

struct reference gr_mesh_parent_reference(const struct mesh_kind *kind, const json_t *spec)
{
    struct reference parent = {kind->parent, .value = (json_t *)gr_get(spec, kind->parent->field)};
    gr_print(parent.path, sizeof parent.path, "%s", kind->parent->field);
    return parent;
}

struct gr_ref gr_mesh_target(const struct reference *reference, const json_t *referrer)
{
    const json_t *ref = gr_get(reference->value, "ref");
    return (struct gr_ref){
        MESH_API, reference->kind->plural, gr_or(gr_get_str(ref, "namespace"), gr_namespace_of(referrer)),
        gr_get_text(ref, "name")};
}

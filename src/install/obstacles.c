/* Finds what stands in a setup's way in a cluster, and cannot be mended by applying its manifests. */
#include <grapnel/install/cluster.h>

#include "conversions.h"

#define OWN_FINALIZER_PREFIX "grapnel/"
#define OWN_MANAGER_PREFIX "grapnel"

struct search {
    struct gr_kube *kube;
    struct gr_findings *obstacles;
};

static const json_t *get_schema_field(const json_t *schema, const char *name)
{
    const json_t *field = gr_get(schema, "properties", name);
    if (field)
        return field;
    return gr_get(schema, "additionalProperties");
}

static bool keeps_unknown_fields(const json_t *schema)
{
    return gr_get_bool(schema, "x-kubernetes-preserve-unknown-fields");
}

/* The first part of a condition that the schema would prune, or NULL. */
static const char *get_pruned_part(const json_t *schema)
{
    const json_t *status = get_schema_field(schema, "status");
    if (!status)
        return keeps_unknown_fields(schema) ? NULL : "status";

    const json_t *conditions = get_schema_field(status, "conditions");
    if (!conditions)
        return keeps_unknown_fields(status) ? NULL : "status.conditions";

    const json_t *item = gr_get(conditions, "items");
    if (!item || keeps_unknown_fields(item) || keeps_unknown_fields(conditions))
        return NULL;
    if (!get_schema_field(item, "type") || !get_schema_field(item, "status"))
        return "the type and status of each of status.conditions";
    return NULL;
}

static bool check_conditions(const struct search *search, const struct gr_unit *unit, struct gr_ref ref, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(search->kube, ref, &resource, err))
        return err->kind == GR_NO_KIND; /* which is reported as a missing CRD */
    if (!resource.has_status) {
        gr_findings_add(search->obstacles,
                        "%s sets a condition on %s, which has no /status; if it has a CRD, "
                        "add subresources: {status: {}}",
                        gr_unit_title(unit).text, resource.kind);
        return true;
    }

    struct gr_group_version type = gr_split_api_version(resource.api_version);
    const char *name = gr_kube_format(search->kube, "%s.%s", resource.plural, type.group);
    const json_t *crd;
    if (!gr_kube_find(search->kube, gr_crd_ref(name), &crd, err))
        return err->kind == GR_FORBIDDEN;

    const json_t *version = gr_get_item(gr_get(crd, "spec", "versions"), "name", type.version);
    const json_t *schema = gr_get(version, "schema", "openAPIV3Schema");
    if (!schema) /* a built-in kind has no CRD */
        return true;

    const char *pruned = get_pruned_part(schema);
    if (pruned)
        gr_findings_add(search->obstacles, "%s sets a condition on %s, whose schema prunes it; add %s to CRD %s",
                        gr_unit_title(unit).text, resource.kind, pruned, name);
    return true;
}

/* The objects of one kind that a handler which is off has left its finalizers on. */
struct leftovers {
    const json_t *finalizers;
    size_t count;
    struct gr_name first;
};

static bool is_managed_by_grapnel(const json_t *object)
{
    gr_each(entry, gr_get(object, "metadata", "managedFields"))
        if (gr_starts_with(gr_get_str(entry, "manager"), OWN_MANAGER_PREFIX))
            return true;
    return false;
}

/* Most handlers share their finalizer with the controller that they stand in for, which may be running instead.
 * Whichever of the two reconciles an object writes its status. */
static bool has_other_reconciler(const json_t *object)
{
    const char *latest = "";
    const char *manager = NULL;
    gr_each(entry, gr_get(object, "metadata", "managedFields")) {
        if (!gr_streq(gr_get_str(entry, "subresource"), "status") || strcmp(gr_get_text(entry, "time"), latest) < 0)
            continue;
        latest = gr_get_text(entry, "time");
        manager = gr_get_text(entry, "manager");
    }
    if (manager)
        return !gr_starts_with(manager, OWN_MANAGER_PREFIX);
    return !is_managed_by_grapnel(object);
}

static bool count_leftover(const json_t *object, void *context, GR_UNUSED gr_error *err)
{
    struct leftovers *leftovers = context;
    gr_each(item, leftovers->finalizers) {
        const char *finalizer = json_string_value(item);
        if (!gr_has_finalizer(object, finalizer))
            continue;
        if (!gr_starts_with(finalizer, OWN_FINALIZER_PREFIX) && has_other_reconciler(object))
            continue;

        if (leftovers->count == 0)
            leftovers->first = gr_describe(gr_ref_of(object));
        leftovers->count++;
        break;
    }
    return true;
}

static bool check_finalizers(const struct search *search, const struct gr_handler *handler, gr_error *err)
{
    gr_cleanup(gr_resource_set_free) struct gr_resource_set held = {0};
    gr_handler_list_finalizers(handler, &held);
    gr_each_of(resource, held.items, held.count) {
        struct leftovers leftovers = {.finalizers = resource->finalizers};
        struct gr_ref kind = {.api_version = resource->api_version, .kind = resource->plural};
        struct gr_list list = {.of = kind, .visit = count_leftover, .context = &leftovers};
        bool is_listed = gr_kube_visit(search->kube, &list, err);
        if (!is_listed && err->kind != GR_NO_KIND && err->kind != GR_FORBIDDEN)
            return false;
        if (!leftovers.count)
            continue;

        gr_findings_add(search->obstacles,
                        "handler %s is off, so its finalizer keeps %zu of %s, such as %s, from being deleted; "
                        "turn it on, or run uninstall --only %s",
                        handler->name, leftovers.count, resource->plural, leftovers.first.text, handler->name);
    }
    return true;
}

bool gr_install_find_obstacles(struct gr_kube *kube, const struct gr_setup *setup,
                               const struct gr_handler *const handlers[], struct gr_findings *obstacles, gr_error *err)
{
    struct search search = {.kube = kube, .obstacles = obstacles};
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_of(resource, (*unit)->needs.conditioned.items, (*unit)->needs.conditioned.count) {
            struct gr_ref ref = {.api_version = resource->api_version, .kind = resource->plural};
            if (!check_conditions(&search, *unit, ref, err))
                return false;
        }

    for (const struct gr_handler *const *handler = handlers; *handler; handler++) {
        const struct gr_unit *unit = gr_setup_get_unit(setup, *handler, (*handler)->name);
        if (unit && unit->reconciles)
            continue;
        if (!check_finalizers(&search, *handler, err))
            return false;
    }
    return gr_check_crd_schemas(kube, setup, obstacles, err);
}

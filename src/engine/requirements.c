/* Sets of permissions and of resources. They stay small however many rules there are, so a search is linear. */
#include <grapnel/engine/requirements.h>
#include <grapnel/kube/names.h>

static bool has_permission(const struct gr_permissions *permissions, struct gr_permission wanted)
{
    gr_each_of(held, permissions->items, permissions->count) {
        bool is_same_action = gr_streq(held->group, wanted.group) && gr_streq(held->resource, wanted.resource) &&
                              gr_streq(held->verb, wanted.verb);
        if (is_same_action && gr_streq(gr_or(held->name, ""), gr_or(wanted.name, "")))
            return true;
    }
    return false;
}

static void add_permission(struct gr_permissions *permissions, struct gr_permission permission)
{
    if (has_permission(permissions, permission))
        return;

    struct gr_permission *added = gr_append(permissions->items, permissions->count);
    if (!added)
        return;
    added->group = gr_text_copy(permission.group);
    added->resource = gr_text_copy(permission.resource);
    added->verb = gr_text_copy(permission.verb);
    added->name = gr_text_copy(permission.name);
}

static void grant_verbs(struct gr_permissions *permissions, struct gr_right right, char *resource)
{
    struct gr_permission permission = {.group = (char *)right.group, .resource = resource, .name = (char *)right.name};
    gr_autofree char *verbs = gr_text_copy(right.verbs);
    char *rest = verbs;
    while (rest) {
        permission.verb = strsep(&rest, " ");
        add_permission(permissions, permission);
    }
}

void gr_permissions_grant(struct gr_permissions *permissions, struct gr_right right)
{
    gr_autofree char *resources = gr_text_copy(right.resources);
    char *rest = resources;
    while (rest) {
        char *resource = strsep(&rest, " ");
        grant_verbs(permissions, right, resource);
    }
}

void gr_permissions_merge(struct gr_permissions *into, const struct gr_permissions *from)
{
    gr_each_of(permission, from->items, from->count)
        add_permission(into, *permission);
}

bool gr_permissions_allow(const struct gr_permissions *permissions, const char *group, const char *resource,
                          const char *verb)
{
    struct gr_permission wanted = {.group = (char *)group, .resource = (char *)resource, .verb = (char *)verb};
    return has_permission(permissions, wanted);
}

void gr_permissions_free(struct gr_permissions *permissions)
{
    gr_each_of(permission, permissions->items, permissions->count) {
        free(permission->group);
        free(permission->resource);
        free(permission->verb);
        free(permission->name);
    }
    free(permissions->items);
}

static struct gr_used_resource *find_or_add_resource(struct gr_resource_set *set, const char *api_version,
                                                     const char *plural)
{
    gr_each_of(used, set->items, set->count)
        if (gr_streq(used->api_version, api_version) && gr_streq(used->plural, plural))
            return used;

    struct gr_used_resource *added = gr_append(set->items, set->count);
    if (!added)
        return NULL;
    added->api_version = gr_text_copy(api_version);
    added->plural = gr_text_copy(plural);
    added->finalizers = json_array();
    return added;
}

void gr_resource_set_add(struct gr_resource_set *set, const char *api_version, const char *resource,
                         const char *finalizer)
{
    if (*api_version == '*' || *resource == '*')
        return;

    gr_autofree char *plural = gr_format_new("%.*s", (int)strcspn(resource, "/"), resource);
    struct gr_used_resource *used = find_or_add_resource(set, api_version, plural);
    if (used && finalizer)
        gr_list_add_once(used->finalizers, finalizer);
}

void gr_resource_set_merge(struct gr_resource_set *into, const struct gr_resource_set *from)
{
    gr_each_of(source, from->items, from->count) {
        struct gr_used_resource *used = find_or_add_resource(into, source->api_version, source->plural);
        if (!used)
            return;
        gr_each(finalizer, source->finalizers)
            gr_list_add_once(used->finalizers, json_string_value(finalizer));
    }
}

const json_t *gr_resource_set_get_finalizers(const struct gr_resource_set *set, const char *group, const char *plural)
{
    gr_each_of(used, set->items, set->count)
        if (gr_streq(used->plural, plural) && gr_is_in_group(used->api_version, group))
            return used->finalizers;
    return NULL;
}

void gr_resource_set_free(struct gr_resource_set *set)
{
    gr_each_of(used, set->items, set->count) {
        free(used->api_version);
        free(used->plural);
        json_decref(used->finalizers);
    }
    free(set->items);
}

void gr_requirements_free(struct gr_requirements *requirements)
{
    gr_permissions_free(&requirements->permissions);
    gr_resource_set_free(&requirements->served);
    gr_resource_set_free(&requirements->conditioned);
    gr_resource_set_free(&requirements->held);
    gr_resource_set_free(&requirements->marked);
}

/* What the API server does to an updated object on the way to storage, between the mutations and the validations. */
#include "defaults.h"
#include "service.h"

static bool differs_at(const json_t *object, const json_t *old_object, struct gr_path path)
{
    return !gr_json_equal(gr_get_at(object, path), gr_get_at(old_object, path));
}

/* Only the subresource finalize can change these. */
static void update_namespace(json_t *namespace, const json_t *old_namespace)
{
    gr_put(namespace, gr_json_copy(gr_get(old_namespace, "spec", "finalizers")), "spec", "finalizers");
}

static void update_daemon_set(json_t *set, const json_t *old_set)
{
    int64_t generation;
    if (!gr_parse_int(gr_or(gr_get_annotation(old_set, TEMPLATE_GENERATION_ANNOTATION), ""), 1, INT64_MAX - 1,
                      &generation))
        return;

    if (differs_at(set, old_set, GR_PATH("spec", "template")))
        generation++;
    gr_put(set, gr_string_format_new("%lld", (long long)generation), "metadata", "annotations",
           TEMPLATE_GENERATION_ANNOTATION);
}

static const struct update {
    const char *group;
    const char *kind;
    const char *counted_metadata; /* a key whose change makes a new generation */
    void (*prepare)(json_t *object, const json_t *old_object);
} updates[] = {
    {"", "Namespace", .prepare = update_namespace},
    {"", "Service", .prepare = gr_prepare_updated_service},
    {"apps", "DaemonSet", .prepare = update_daemon_set},
    {"apps", "Deployment", .counted_metadata = "annotations"},
    {"discovery.k8s.io", "EndpointSlice", .counted_metadata = "labels"},
};

static struct update update_of(const struct gr_served_kind *served)
{
    gr_each_of(row, updates, GR_COUNT(updates))
        if (gr_is_built_in(served, row->group, row->kind))
            return *row;
    return (struct update){0};
}

/* Whether a field of a, other than its metadata, is not the same in b. */
static bool has_other_content(const json_t *a, const json_t *b)
{
    gr_each_field(field, a)
        if (!gr_streq(field.key, "metadata") && !gr_json_equal(field.value, gr_get_same(b, &field)))
            return true;
    return false;
}

static bool is_new_generation(const struct gr_served_kind *served, const struct update *update, const json_t *object,
                              const json_t *old_object)
{
    if (served->is_described && !served->kind.is_built_in)
        return has_other_content(object, old_object) || has_other_content(old_object, object);

    /* A PodTemplate and an EndpointSlice have no spec. */
    gr_each_text(key, "spec", "template", "endpoints", "ports")
        if (differs_at(object, old_object, GR_PATH(*key)))
            return true;
    return differs_at(object, old_object, GR_PATH("metadata", update->counted_metadata));
}

void gr_prepare_update(const struct gr_served_kind *served, json_t *object, const json_t *old_object)
{
    if (served->has_status)
        gr_put(object, gr_json_copy(gr_get(old_object, "status")), "status");
    gr_each_text(key, "uid", "creationTimestamp", "deletionTimestamp")
        gr_fill(object, gr_share_new(gr_get(old_object, "metadata", *key)), "metadata", *key);

    struct update update = update_of(served);
    if (update.prepare)
        update.prepare(object, old_object);

    int64_t generation = gr_get_int(old_object, "metadata", "generation");
    if (generation <= 0 || generation == INT64_MAX)
        return;
    if (is_new_generation(served, &update, object, old_object))
        generation++;
    gr_put(object, json_integer(generation), "metadata", "generation");
}

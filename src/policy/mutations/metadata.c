/* The labels, annotations and ownerReference mutations. */
#include "mutation.h"

static bool check_entry(bool is_label, const struct gr_field *entry, gr_error *err)
{
    if (strlen(entry->key) != entry->key_len || !gr_is_label_key(entry->key))
        return gr_fail(err, GR_INVALID,
                       "\"%s\" cannot be a key; after an optional DNS prefix and /, use " GR_LABEL_SYNTAX, entry->key);
    if (json_is_null(entry->value))
        return true;
    if (!json_is_string(entry->value))
        return gr_fail(err, GR_INVALID, "%s must be a string, not %s; put it in quotes", entry->key,
                       gr_json_type_name(entry->value));
    if (is_label &&
        !(gr_is_plain_string(entry->value) && gr_is_label_value(json_string_value(entry->value))))
        return gr_fail(err, GR_INVALID, "\"%.100s\" cannot be the value of label %s; use " GR_LABEL_SYNTAX,
                       json_string_value(entry->value), entry->key);
    return true;
}

bool gr_check_mutated(const json_t *object, const json_t *original, gr_error *err)
{
    if (!json_is_object(object))
        return gr_fail(err, GR_INVALID, "the result is not an object");
    gr_each_text(map, "labels", "annotations") {
        const json_t *before = gr_get(original, "metadata", *map);
        gr_each_field(entry, gr_get(object, "metadata", *map))
            if (!gr_json_equal(entry.value, gr_get_same(before, &entry)) && !check_entry(**map == 'l', &entry, err))
                return false;
    }
    return true;
}

static void load_map(struct mutation *m, struct gr_node spec, GR_UNUSED struct compiler *c)
{
    gr_error err;
    gr_each_field(entry, spec.value)
        if (!gr_is_templated(entry.key) &&
            !check_entry(m->type == &gr_labels_mutator && !gr_is_templated(json_string_value(entry.value)),
                         &entry, &err))
            gr_mistake(gr_node_field(spec, entry.key), "%s", err.text);
}

static void project_map(const struct mutation *m, struct gr_projection *target, GR_UNUSED struct gr_projection *roots[])
{
    gr_project_patch(m->spec, gr_project(target, "metadata", m->type->name));
}

static bool apply_map(const struct mutation *m, const json_t *spec, GR_UNUSED struct scope *scope, json_t **target,
                      gr_error *err)
{
    if (!json_is_object(*target))
        return gr_fail(err, GR_INVALID, "%s has no metadata", gr_json_type_name(*target));
    gr_each_field(entry, spec)
        gr_put(*target, json_is_null(entry.value) ? NULL : gr_as_text_new(entry.value), "metadata", m->type->name,
               entry.key);
    return true;
}

const struct mutator gr_labels_mutator = {"labels", GR_MAP, load_map, project_map, apply_map, true};
const struct mutator gr_annotations_mutator = {"annotations", GR_MAP, load_map, project_map, apply_map, true};

static void load_owner(GR_UNUSED struct mutation *m, struct gr_node spec, struct compiler *c)
{
    const struct gr_option fields[] = {
        {"apiVersion", GR_TEXT, .required = true},
        {"kind", GR_TEXT, .required = true},
        {"name", GR_TEXT, .required = true},
        {"namespace", .shape = GR_TEXT},
        {"resource", .shape = GR_TEXT},
        {"controller", .shape = GR_FLAG},
        {"blockOwnerDeletion", .shape = GR_FLAG},
        {"ifMissing", GR_TEXT, false, GR_STRINGS("Skip", "Deny")},
        {0},
    };
    if (gr_node_check(spec, fields, NULL))
        gr_grant_kind(c->unit, spec, "get");
}

static void project_owner(GR_UNUSED const struct mutation *m, struct gr_projection *target,
                          GR_UNUSED struct gr_projection *roots[])
{
    gr_each_text(key, "ownerReferences", "uid", "deletionTimestamp")
        gr_project_all(target, "metadata", *key);
}

static bool leave_unowned(const json_t *spec, struct scope *scope, struct gr_ref owner, const char *why)
{
    const char *text = gr_kube_format(scope->kube, "%s: %s cannot be the owner: %s", gr_unit_title(scope->unit).text,
                                      gr_describe(owner).text, why);
    if (!scope->review)
        scope->obstacle = text;
    else if (gr_streq(gr_get_str(spec, "ifMissing"), "Deny"))
        gr_review_deny(scope->review, 403, "%s", text);
    else
        gr_review_warn(scope->review, "%s", text);
    return true;
}

static void set_owner(json_t *object, const json_t *owner, const json_t *spec)
{
    json_t *reference = gr_owner_reference_new(owner, GR_PLAIN_OWNER);
    gr_each_text(flag, "controller", "blockOwnerDeletion")
        if (gr_get_bool(spec, *flag))
            gr_put(reference, json_true(), *flag);
    gr_put_owner(object, reference);
}

static bool refers_to(const json_t *reference, const json_t *owner)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(owner));
    return gr_is_of_kind(reference, type.group, gr_kind_of(owner)) &&
           gr_streq(gr_get_str(reference, "name"), gr_name_of(owner));
}

static bool apply_owner(GR_UNUSED const struct mutation *m, const json_t *spec, struct scope *scope,
                        json_t **target, gr_error *err)
{
    const json_t *stored = scope->review ? scope->review->old_object : *target; /* a PUT may lack a uid */
    if (gr_is_deleting(*target) || gr_is_deleting(stored))
        return true;
    struct gr_ref ref = {
        gr_api_version_of(spec), gr_kind_of(spec), gr_or(gr_get_str(spec, "namespace"), scope->namespace),
        gr_get_text(spec, "name")};
    struct gr_resource resource;
    if (!gr_check_names(spec, GR_STRINGS("name", "namespace"), err) ||
        !gr_kube_discover(scope->kube, ref, &resource, err))
        return false;
    if (!resource.namespaced)
        ref.namespace = NULL;
    else if (!*scope->namespace || !gr_streq(ref.namespace, scope->namespace))
        return leave_unowned(spec, scope, ref, "a namespaced object can own only objects in its own namespace");

    /* Never from the cache: with a stale uid, the garbage collector deletes the dependent. */
    const json_t *owner = gr_kube_get_metadata(scope->kube, ref, err), *controller = gr_get_controller(*target);
    if (!owner)
        return err->kind == GR_NOT_FOUND && leave_unowned(spec, scope, ref, "it does not exist");
    if (gr_streq(gr_uid_of(owner), gr_or(gr_uid_of(stored), gr_uid_of(*target))))
        return true;
    if (gr_is_deleting(owner)) /* an update may be the collector's, orphaning this object */
        return stored || leave_unowned(spec, scope, ref, "it is being deleted");
    if (gr_get_bool(spec, "controller") && controller && !refers_to(controller, owner))
        return leave_unowned(spec, scope, ref, "the object already has a controller");
    set_owner(*target, owner, spec);
    return true;
}

const struct mutator gr_owner_mutator = {"ownerReference", GR_MAP, load_owner, project_owner, apply_owner, false};

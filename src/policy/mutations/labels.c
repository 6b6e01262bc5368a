/* The labels and annotations mutations. A type's name is also its map's key in metadata. */
#include "types.h"

static bool check_annotation(const struct gr_field *entry, gr_error *err)
{
    bool key_has_nul = strlen(entry->key) != entry->key_len;
    if (key_has_nul || !gr_is_label_key(entry->key))
        return gr_fail(err, GR_INVALID,
                       "\"%s\" cannot be a key; after an optional DNS prefix and /, use " GR_LABEL_SYNTAX, entry->key);

    /* null removes the entry. */
    if (!json_is_null(entry->value) && !json_is_string(entry->value))
        return gr_fail(err, GR_INVALID, "%s must be a string, not %s; put it in quotes", entry->key,
                       gr_json_type_name(entry->value));
    return true;
}

/* A label follows an annotation's rules, and has one more for its value. */
static bool check_label(const struct gr_field *entry, gr_error *err)
{
    if (!check_annotation(entry, err))
        return false;
    if (json_is_null(entry->value))
        return true;

    const char *value = json_string_value(entry->value);
    if (!gr_is_plain_string(entry->value) || !gr_is_label_value(value))
        return gr_fail(err, GR_INVALID, "\"%.100s\" cannot be the value of label %s; use " GR_LABEL_SYNTAX, value,
                       entry->key);
    return true;
}

static bool check_entry(bool is_label, const struct gr_field *entry, gr_error *err)
{
    if (is_label)
        return check_label(entry, err);
    return check_annotation(entry, err);
}

/* What the client itself sent is left for the API server to judge. */
static bool check_unless_sent(const char *name, const struct gr_field *entry, const json_t *original, gr_error *err)
{
    if (!entry->value || check_entry(gr_streq(name, "labels"), entry, err))
        return true;
    return gr_json_equal(entry->value, gr_get_same(gr_get(original, "metadata", name), entry));
}

static bool check_map(const char *name, const json_t *object, const json_t *original,
                      const struct gr_projection *written, gr_error *err)
{
    const json_t *map = gr_get(object, "metadata", name);
    if (written->whole || written->items) {
        gr_each_field(entry, map)
            if (!check_unless_sent(name, &entry, original, err))
                return false;
        return true;
    }

    for (const struct gr_projection *key = written->fields; key; key = key->sibling) {
        struct gr_field entry = {.key = key->key, .key_len = key->key_len};
        entry.value = gr_get_same(map, &entry);
        if (!check_unless_sent(name, &entry, original, err))
            return false;
    }
    return true;
}

bool gr_check_written_metadata(const json_t *object, const json_t *original, const struct gr_projection *written,
                               gr_error *err)
{
    if (!json_is_object(object))
        return gr_fail(err, GR_INVALID, "the result is not an object");

    const struct gr_projection *metadata = gr_projection_get(written, "metadata");
    gr_each_text(name, "labels", "annotations") {
        const struct gr_projection *keys = gr_projection_get(metadata, *name);
        if (keys && !check_map(*name, object, original, keys, err))
            return false;
    }
    return true;
}

bool gr_check_labels_and_annotations(const json_t *object, const json_t *original, gr_error *err)
{
    return gr_check_written_metadata(object, original, &(struct gr_projection){.whole = true}, err);
}

/* What is computed can be checked only once the mutations have run. */
static void parse(struct mutation *mutation, GR_UNUSED struct compiler *compiler)
{
    gr_each_field(entry, mutation->source.value) {
        if (gr_is_templated(entry.key))
            continue;

        gr_error err;
        bool is_literal_label =
            mutation->type == &gr_labels_mutation && !gr_is_templated(json_string_value(entry.value));
        if (!check_entry(is_literal_label, &entry, &err))
            gr_mistake(gr_node_field(mutation->source, entry.key), "%s", err.text);
    }
}

static void check_types(const struct mutation *mutation, struct typing *typing)
{
    gr_type_first_field(typing, mutation->source, "metadata");
    gr_type_text_map(typing, mutation->source);
}

static void project(const struct mutation *mutation, struct gr_projection *target,
                    GR_UNUSED struct gr_projection *roots[])
{
    gr_project_merge_patch(mutation->source.value, gr_project(target, "metadata", mutation->type->name));
}

static bool apply(const struct mutation *mutation, const json_t *spec, struct scope *scope, json_t **target,
                  gr_error *err)
{
    if (!json_is_object(*target))
        return gr_fail(err, GR_INVALID, "%s has no metadata", gr_json_type_name(*target));

    const char *name = mutation->type->name;
    json_t *map = gr_edit(*target, "metadata", name);
    gr_each_field(entry, spec) {
        json_auto_t *value = NULL;
        if (!json_is_null(entry.value))
            value = gr_as_text_new(entry.value);
        if (gr_json_equal(value, gr_get(map, entry.key)))
            continue;

        if (!json_is_object(map)) {
            gr_put(*target, json_object(), "metadata", name);
            map = gr_edit(*target, "metadata", name);
        }
        gr_put(map, gr_steal(value), entry.key);
        scope->has_changed = true;
    }
    return true;
}

static void visit_writes(const struct mutation *mutation, struct write target, const struct write_visitor *visitor)
{
    gr_write_enter(&target, "metadata");
    gr_write_enter(&target, mutation->type->name);
    gr_visit_merge_writes(mutation->source, target, visitor);
}

const struct mutation_type gr_labels_mutation = {
    .name = "labels",
    .help = "Sets each label. null removes one.",
    .shape = GR_MAP,
    .may_be_computed = true,
    .reports_change = true,
    .parse = parse,
    .check_types = check_types,
    .project = project,
    .apply = apply,
    .visit_writes = visit_writes,
};

const struct mutation_type gr_annotations_mutation = {
    .name = "annotations",
    .help = "Sets each annotation. null removes one.",
    .shape = GR_MAP,
    .may_be_computed = true,
    .reports_change = true,
    .parse = parse,
    .check_types = check_types,
    .project = project,
    .apply = apply,
    .visit_writes = visit_writes,
};

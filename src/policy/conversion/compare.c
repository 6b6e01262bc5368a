/* Compares a Conversion with its CRD. What matters most is a field that one version has and the other does not, and
 * that nothing deals with: the API server drops it in silence, and refuses every server-side apply of it. */
#include "conversion.h"

/* One direction between the hub and a spoke. */
struct direction {
    const struct gr_unit *unit;
    const struct spoke *spoke;
    bool is_down;
    json_t *path; /* of the field that has been reached */
    json_t *sentences;
};

static void GR_PRINTF(3, 4) say(json_t *sentences, const struct gr_unit *unit, const char *fmt, ...)
{
    gr_auto_buf text = {0};
    gr_unit_add_title(unit, &text);
    gr_buf_add_text(&text, ": ");

    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&text, fmt, args);
    va_end(args);
    json_array_append_new(sentences, gr_string_new(text.data));
}

static bool takes_any_key(struct gr_type type)
{
    return type.kind == GR_TYPE_ANY || type.kind == GR_TYPE_MAP || gr_type_is_open(type);
}

/* Goes from a type to that of one of its fields. False if it cannot hold that field. */
static bool enter(struct gr_type *type, const char *key)
{
    struct gr_property property;
    if (gr_type_find_property(*type, key, &property)) {
        *type = property.type;
        return true;
    }

    bool holds_it = takes_any_key(*type);
    *type = gr_type_of_items(*type);
    return holds_it;
}

static bool can_hold(struct gr_type type, const json_t *path)
{
    gr_each(key, path)
        if (!enter(&type, json_string_value(key)))
            return false;
    return true;
}

static bool is_declared(struct gr_type type, const json_t *path)
{
    gr_each(key, path) {
        struct gr_property property;
        if (!gr_type_find_property(type, json_string_value(key), &property))
            return false;
        type = property.type;
    }
    return true;
}

static const struct gr_projection *get_touched_field(const struct gr_projection *touched, const char *key)
{
    if (!touched || touched->whole)
        return touched;
    for (const struct gr_projection *field = touched->fields; field; field = field->sibling)
        if (gr_streq(field->key, key))
            return field;
    return NULL;
}

static void report_lost(const struct direction *direction)
{
    const char *version = direction->spoke->version;
    struct gr_name path = gr_describe_path(direction->path);
    if (!direction->is_down)
        say(direction->sentences, direction->unit, "the hub cannot hold %s of %s, so it is lost; move it in toHub",
            path.text, version);
    else if (gr_list_has(direction->path, "*"))
        say(direction->sentences, direction->unit, "%s cannot hold %s, so it is lost; move it in fromHub, or add it "
                                                   "to that version's schema",
            version, path.text);
    else
        say(direction->sentences, direction->unit, "%s cannot hold %s, so it is lost; add it to lacks, or move it in "
                                                   "fromHub",
            version, path.text);
}

static void push_key(const struct direction *direction, const char *key)
{
    json_array_append_new(direction->path, gr_string_new(key));
}

static void pop_key(const struct direction *direction)
{
    json_array_remove(direction->path, json_array_size(direction->path) - 1);
}

static bool is_carried(const struct direction *direction)
{
    return direction->is_down && gr_list_holds(direction->spoke->lacks, direction->path);
}

/* What becomes of a field that the mutations touch cannot be told from here, so it is taken to be dealt with. */
static void find_lost(const struct direction *direction, struct gr_type from, struct gr_type to,
                      const struct gr_projection *touched)
{
    if (touched && touched->whole)
        return;

    bool has_items = from.kind == GR_TYPE_LIST || from.kind == GR_TYPE_MAP;
    if (has_items && to.kind == from.kind) {
        push_key(direction, "*");
        find_lost(direction, gr_type_of_items(from), gr_type_of_items(to), touched ? touched->items : NULL);
        pop_key(direction);
    }

    bool is_root = json_array_size(direction->path) == 0;
    gr_each_property(property, from) {
        if (is_root && gr_is_one_of(property.name, "apiVersion", "kind", "metadata"))
            continue;

        const struct gr_projection *touched_field = get_touched_field(touched, property.name);
        struct gr_type counterpart = to;
        bool is_held = enter(&counterpart, property.name);

        push_key(direction, property.name);
        if (is_held && !is_carried(direction))
            find_lost(direction, property.type, counterpart, touched_field);
        else if (!touched_field && !is_carried(direction))
            report_lost(direction);
        pop_key(direction);
    }
}

static void compare_direction(struct direction direction, struct gr_type from, struct gr_type to)
{
    const struct mutations *mutations = direction.is_down ? &direction.spoke->from_hub : &direction.spoke->to_hub;
    gr_auto_projection *touched = gr_mutations_touched_new(mutations);

    json_auto_t *path = json_array();
    direction.path = path;
    find_lost(&direction, from, to, touched);
}

static void compare_spoke(const struct gr_unit *unit, const struct spoke *spoke, struct gr_type hub_type,
                          struct gr_type spoke_type, json_t *sentences)
{
    gr_each(path, spoke->lacks) {
        if (!can_hold(hub_type, path))
            say(sentences, unit, "%s lacks %s, but the hub has no such field outside a list; mend lacks",
                spoke->version, gr_describe_path(path).text);
        else if (is_declared(spoke_type, path))
            say(sentences, unit, "%s has %s in its schema, and would never show it; take it out of lacks",
                spoke->version, gr_describe_path(path).text);
    }

    struct direction direction = {.unit = unit, .spoke = spoke, .is_down = true, .sentences = sentences};
    compare_direction(direction, hub_type, spoke_type);
    direction.is_down = false;
    compare_direction(direction, spoke_type, hub_type);
}

void gr_compare_conversion(const struct gr_unit *unit, const json_t *crd, json_t *sentences)
{
    const struct conversion *conversion = unit->state;
    const char *kind = gr_get_text(crd, "spec", "names", "kind");
    if (!gr_streq(kind, conversion->kind)) {
        say(sentences, unit, "the CRD's kind is %s, not %s", kind, conversion->kind);
        return;
    }

    gr_auto_schemas schemas = {0};
    gr_schemas_add(&schemas, crd);
    struct gr_kind hub;
    if (!gr_find_kind(&schemas, conversion->group, conversion->hub, kind, &hub)) {
        say(sentences, unit, "the CRD has no version %s, which is the hub", conversion->hub);
        return;
    }

    /* A spoke that the CRD does not have does no harm: it may be about to come, or have just gone. */
    gr_each_kind(version, &schemas) {
        if (version.is_built_in || *version.subresource || gr_streq(version.version, conversion->hub))
            continue;

        const struct spoke *spoke = gr_get_spoke(conversion, version.version);
        if (spoke)
            compare_spoke(unit, spoke, hub.type, version.type, sentences);
        else
            say(sentences, unit, "the CRD has the version %s too; add it to versions", version.version);
    }
}

/* Finds kinds and resources, among the built-in ones and those of CRDs. */
#include "builtin.h"

#include <ctype.h>
#include <strings.h>

void gr_schemas_free(struct gr_schemas *schemas)
{
    free(schemas->kinds);
    json_decref(schemas->positions);
    json_decref(schemas->crds);
    *schemas = (struct gr_schemas){0};
}

/* A name that is cut short only shares its place in the index with others. */
struct index_key {
    char text[64];
};

static struct index_key key_for(const char *name)
{
    struct index_key key = {""};
    for (size_t i = 0; i + 1 < sizeof key.text && name[i] && name[i] != '/'; i++)
        key.text[i] = (char)tolower((unsigned char)name[i]);
    return key;
}

static const json_t *get_positions(const struct gr_schemas *schemas, const char *name)
{
    if (!schemas)
        return NULL;
    return gr_get(schemas->positions, key_for(name).text);
}

static void index_last_kind(struct gr_schemas *schemas, const char *name)
{
    json_t *positions = gr_edit_list(schemas->positions, key_for(name).text);
    json_array_append_new(positions, json_integer((json_int_t)schemas->count - 1));
}

static void add_kind(struct gr_schemas *schemas, struct gr_kind kind, const char *subresource)
{
    kind.subresource = subresource;
    struct gr_kind *slot = gr_append(schemas->kinds, schemas->count);
    if (!slot)
        return;
    *slot = kind;

    index_last_kind(schemas, kind.plural);
    if (!gr_streq(key_for(kind.kind).text, key_for(kind.plural).text))
        index_last_kind(schemas, kind.kind);
}

static void add_version(struct gr_schemas *schemas, const json_t *spec, const json_t *version)
{
    struct gr_kind kind = {
        .group = gr_get_text(spec, "group"),
        .version = gr_get_text(version, "name"),
        .plural = gr_get_text(spec, "names", "plural"),
        .kind = gr_get_text(spec, "names", "kind"),
        .namespaced = !gr_streq(gr_get_str(spec, "scope"), "Cluster"),
        .type = gr_type_of_schema(gr_get(version, "schema", "openAPIV3Schema")),
    };
    kind.type.is_resource = true;
    add_kind(schemas, kind, "");
    if (gr_is_set(gr_get(version, "subresources", "status")))
        add_kind(schemas, kind, "status");

    struct gr_kind scale;
    if (gr_is_set(gr_get(version, "subresources", "scale")) &&
        gr_find_resource(NULL, "apps", "v1", "deployments/scale", &scale)) {
        kind.kind = scale.kind;
        kind.type = scale.type;
        add_kind(schemas, kind, "scale");
    }
}

static void forget_resource(struct gr_schemas *schemas, const char *group, const char *plural)
{
    gr_each(position, get_positions(schemas, plural)) {
        struct gr_kind *kind = &schemas->kinds[json_integer_value(position)];
        if (gr_streq(kind->plural, plural) && gr_streq(kind->group, group))
            kind->is_replaced = true;
    }
}

static void add_crd(struct gr_schemas *schemas, const json_t *crd)
{
    if (!schemas->crds) {
        schemas->crds = json_array();
        schemas->positions = json_object();
    }
    if (json_array_append_new(schemas->crds, gr_share_new(crd)) != 0)
        return;

    const json_t *spec = gr_get(crd, "spec");
    forget_resource(schemas, gr_get_text(spec, "group"), gr_get_text(spec, "names", "plural"));

    /* The stored version counts as the preferred one. */
    gr_each(version, gr_get(spec, "versions"))
        if (gr_get_bool(version, "storage"))
            add_version(schemas, spec, version);
    gr_each(version, gr_get(spec, "versions"))
        if (!gr_get_bool(version, "storage"))
            add_version(schemas, spec, version);
}

static bool is_crd(const json_t *document)
{
    return gr_streq(gr_get_str(document, "kind"), GR_CRD_KIND) &&
           gr_starts_with(gr_get_str(document, "apiVersion"), GR_CRD_GROUP "/");
}

size_t gr_schemas_add(struct gr_schemas *schemas, const json_t *document)
{
    if (is_crd(document)) {
        add_crd(schemas, document);
        return 1;
    }

    size_t count = 0;
    gr_each(item, gr_get(document, "items"))
        count += gr_schemas_add(schemas, item);
    return count;
}

/* The custom kinds come first, so that the position alone tells which list it is in. */
bool gr_next_kind(const struct gr_schemas *schemas, struct gr_kind *kind)
{
    size_t custom_count = schemas ? schemas->count : 0;
    for (size_t index = kind->position;; index++) {
        if (index < custom_count)
            *kind = schemas->kinds[index];
        else if (!gr_built_in_kind(index - custom_count, kind))
            return false;

        kind->position = index + 1;
        if (!kind->is_replaced)
            return true;
    }
}

/* A review may search the whole built-in table, and the first letter rules most of it out. */
static bool is_spelt(const char *own, const char *name, size_t len)
{
    if (tolower((unsigned char)*own) != tolower((unsigned char)*name))
        return false;
    return strncasecmp(own, name, len) == 0 && !own[len];
}

static bool is_called(const struct gr_kind *kind, const char *name, size_t len)
{
    return is_spelt(kind->kind, name, len) || is_spelt(kind->plural, name, len);
}

bool gr_next_kind_called(const struct gr_schemas *schemas, const char *name, struct gr_kind *kind)
{
    name = gr_or(name, "");
    size_t len = strcspn(name, "/");
    const json_t *positions = get_positions(schemas, name);
    size_t custom_count = json_array_size(positions);
    for (size_t index = kind->position;; index++) {
        if (index < custom_count)
            *kind = schemas->kinds[json_integer_value(json_array_get(positions, index))];
        else if (!gr_built_in_kind(index - custom_count, kind))
            return false;

        kind->position = index + 1;
        if (!kind->is_replaced && is_called(kind, name, len))
            return true;
    }
}

bool gr_kind_is_resource(const struct gr_kind *kind, const char *resource)
{
    if (!gr_starts_with(resource, kind->plural))
        return false;

    const char *rest = resource + strlen(kind->plural);
    if (!*rest)
        return !*kind->subresource;
    return *rest == '/' && gr_is_one_of(rest + 1, "*", kind->subresource);
}

static bool is_in(const struct gr_kind *kind, const char *group, const char *version)
{
    return gr_streq(kind->group, group) && (!version || gr_is_one_of(version, "*", kind->version));
}

bool gr_find_kind(const struct gr_schemas *schemas, const char *group, const char *version, const char *kind,
                  struct gr_kind *out)
{
    gr_each_kind_called(known, schemas, kind) {
        if (gr_streq(known.kind, kind) && !*known.subresource && is_in(&known, group, version)) {
            *out = known;
            return true;
        }
    }
    return false;
}

bool gr_find_called(const struct gr_schemas *schemas, const char *group, const char *version, const char *name,
                    struct gr_kind *out)
{
    gr_each_kind_called(known, schemas, name) {
        if (!strchr(name, '/') && !*known.subresource && is_in(&known, group, version)) {
            *out = known;
            return true;
        }
    }
    return false;
}

bool gr_find_resource(const struct gr_schemas *schemas, const char *group, const char *version, const char *resource,
                      struct gr_kind *out)
{
    gr_each_kind_called(known, schemas, resource) {
        if (gr_kind_is_resource(&known, resource) && is_in(&known, group, version)) {
            *out = known;
            return true;
        }
    }
    return false;
}

/* The kinds that only a subresource takes. The table has each under that resource's group, which is not its own. */
static const struct {
    char group[24];
    char kind[16];
    char resource[32]; /* in the core group */
} subresource_kinds[] = {
    {"autoscaling", "Scale", "replicationcontrollers/scale"},
    {"policy", "Eviction", "pods/eviction"},
    {"authentication.k8s.io", "TokenRequest", "serviceaccounts/token"},
};

static bool find_subresource_kind(const char *group, const char *version, const char *kind, struct gr_kind *out)
{
    gr_each_of(row, subresource_kinds, GR_COUNT(subresource_kinds))
        if (gr_streq(row->kind, kind) && gr_streq(row->group, group))
            return gr_find_resource(NULL, "", version, row->resource, out);
    return false;
}

bool gr_find_type(const struct gr_schemas *schemas, const char *group, const char *version, const char *kind,
                  struct gr_type *out)
{
    struct gr_kind found;
    if (!find_subresource_kind(group, version, kind, &found) && !gr_find_kind(schemas, group, version, kind, &found))
        return false;

    *out = found.type;
    return true;
}

bool gr_has_subresource(const struct gr_schemas *schemas, const struct gr_kind *kind, const char *subresource)
{
    gr_each_kind_called(known, schemas, kind->plural)
        if (gr_streq(known.plural, kind->plural) && gr_streq(known.subresource, subresource) &&
            is_in(&known, kind->group, kind->version))
            return true;
    return false;
}

bool gr_is_built_in_group(const char *group)
{
    gr_each_kind(known, NULL)
        if (gr_streq(known.group, group))
            return true;
    return false;
}

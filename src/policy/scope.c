/* Gives expressions the values of the names that they use. */
#include <grapnel/engine/readers.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/offline.h>

#include "reads.h"
#include "scope.h"

const char *gr_scope_default_namespace(const struct scope *scope)
{
    if (scope->review && gr_target_is_namespace(&scope->review->target))
        return scope->review->target.name;
    if (!scope->review && gr_is_of_kind(*scope->object, "", "Namespace"))
        return gr_name_of(*scope->object);
    return scope->namespace;
}

bool gr_check_names(const json_t *filled, const char *const keys[], gr_error *err)
{
    for (const char *const *key = keys; *key; key++) {
        const json_t *value = gr_get(filled, *key);
        if (!gr_is_blank(value) && !gr_is_plain_string(value))
            return gr_fail(err, GR_INVALID, "%s must be a string, with no NUL in it", *key);
    }
    return true;
}

/* A plain map of labels would be a selector with no terms, which matches everything. */
static bool is_selector(const json_t *value)
{
    gr_each_field(field, value)
        if (!gr_is_one_of(field.key, "matchLabels", "matchExpressions"))
            return false;
    return json_is_object(value);
}

static json_t *selector_new(const struct definition *definition, const json_t *filled, gr_error *err)
{
    /* Only the policy's own text is parsed. Text that came from an object could add terms. */
    const json_t *written = gr_get(definition->source.value, "labelSelector");
    if (gr_is_plain_string(filled) && json_equal(filled, written))
        return gr_selector_parse_new(json_string_value(filled), err);

    if (is_selector(filled))
        return gr_share_new(filled);
    gr_fail(err, GR_INVALID, "a computed labelSelector must be a map with matchLabels or matchExpressions");
    return NULL;
}

static const json_t *fetch_and_follow(const struct gr_pass *pass, struct gr_lookup lookup, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(pass->kube, lookup.ref, &resource, err))
        return NULL;

    struct gr_key read = gr_key_in(&resource, lookup.ref.namespace, lookup.ref.name);
    bool is_new = gr_readers_add(pass->readers, pass->key, read);
    const json_t *found = gr_kube_lookup(pass->kube, lookup, err);
    if (found && is_new && lookup.selector)
        gr_readers_narrow(pass->readers, pass->key, read, lookup.selector, found);
    return found;
}

/* spec is the filled lookup, and so tells apart all that it could fetch. */
static const json_t *fetch(struct scope *scope, const json_t *spec, struct gr_lookup lookup, gr_error *err)
{
    gr_auto_buf key = {0};
    if (scope->looked_up)
        gr_json_write(&key, spec);
    const json_t *found = gr_get(scope->looked_up, key.data);
    if (found)
        return found;

    if (scope->pass && scope->pass->readers && !json_is_false(gr_get(spec, "watch")))
        found = fetch_and_follow(scope->pass, lookup, err);
    else
        found = gr_kube_lookup(scope->kube, lookup, err);
    if (scope->looked_up)
        gr_put(scope->looked_up, gr_share_new(found), key.data);
    return found;
}

static bool look_up(struct scope *scope, const struct definition *definition, gr_cel_value *out, gr_error *err)
{
    json_auto_t *spec = gr_template_fill_new(&scope->run, definition->lookup, err);
    if (!spec)
        return false;
    if (!gr_check_names(spec, GR_STRINGS("objectName", "namespace"), err))
        return false;

    json_auto_t *selector = NULL;
    if (gr_get(spec, "labelSelector")) {
        selector = selector_new(definition, gr_get(spec, "labelSelector"), err);
        if (!selector)
            return false;
    }

    struct gr_ref ref = {
        .api_version = gr_api_version_of(spec),
        .kind = gr_kind_of(spec),
        .namespace = gr_or(gr_get_str(spec, "namespace"), gr_scope_default_namespace(scope)),
        .name = gr_get_str(spec, "objectName"),
    };

    if (gr_get_bool(spec, "allNamespaces"))
        ref.namespace = "";
    struct gr_lookup lookup = {.ref = ref, .selector = selector, .is_fresh = gr_get_bool(spec, "fresh")};
    if (definition->used && !definition->used->whole)
        lookup.fields = definition->used->items;

    /* A name that comes out empty finds nothing. Sent on, it would list the whole kind. */
    const json_t *found = json_null();
    if (selector || !gr_is_empty(ref.name))
        found = fetch(scope, spec, lookup, err);
    if (!found)
        return false;
    if (json_is_null(found) && !gr_get_bool(spec, "optional"))
        return gr_fail(err, GR_NOT_FOUND, "%s does not exist", gr_describe(ref).text);

    *out = gr_cel_of_json(found);
    return true;
}

/* An expression's own error becomes the variable's value, so `||` and `&&` can still forgive it. */
static bool evaluate_variable(struct scope *scope, const struct definition *definition, gr_cel_value *out,
                              gr_error *err)
{
    if (!gr_cel_try(&scope->run, definition->variable, out, err))
        return false;

    /* The value may point into the object, which a later mutation may change. */
    if (!scope->only_reads)
        *out = gr_cel_detach(&scope->run, *out);
    return true;
}

/* The run reads scope->values by itself, and asks only for what is not yet there. */
static bool begin_keeping_values(struct scope *scope, gr_error *err)
{
    size_t count = scope->definitions->count;
    scope->values = gr_alloc((FIRST_DEFINED_NAME + count) * sizeof *scope->values); /* calloc is far slower */
    if (!scope->values)
        return gr_fail_memory(err);

    for (size_t name = 0; name < FIRST_DEFINED_NAME + count; name++)
        scope->values[name].type = CEL_UNSET;
    if (scope->constants)
        memcpy(scope->values + FIRST_DEFINED_NAME, scope->constants, count * sizeof *scope->values);
    scope->run.known = scope->values;
    scope->run.known_count = FIRST_DEFINED_NAME + count;
    return true;
}

static bool resolve_definition(struct scope *scope, size_t name, gr_cel_value *out, gr_error *err)
{
    if (!scope->values && !begin_keeping_values(scope, err))
        return false;
    if (scope->values[name].type != CEL_UNSET) {
        *out = scope->values[name];
        return true;
    }

    const struct definition *definition = gr_get_definition(scope->definitions, name);
    bool succeeded;
    if (definition->lookup)
        succeeded = look_up(scope, definition, out, err);
    else
        succeeded = evaluate_variable(scope, definition, out, err);
    if (!succeeded)
        return gr_wrap(err, "%s", definition->name);

    scope->values[name] = *out;
    return true;
}

static void note_if_made_up(const struct scope *scope)
{
    const struct gr_cluster *cluster = scope->kube->cluster;
    if (!scope->review || !scope->review->notes || !gr_cluster_is_offline(cluster))
        return;
    if (!gr_offline_has_namespace(cluster, scope->namespace))
        gr_review_note(scope->review, "namespaceObject is taken to be a Namespace %s with no labels or annotations; "
                                      "add it to the resources",
                       scope->namespace);
}

static bool resolve_namespace(struct scope *scope, gr_cel_value *out, gr_error *err)
{
    const json_t *namespace = json_null();
    if (*scope->namespace) {
        struct gr_ref ref = {.api_version = "v1", .kind = "Namespace", .name = scope->namespace};
        namespace = gr_kube_lookup(scope->kube, (struct gr_lookup){.ref = ref}, err);
        note_if_made_up(scope);
    }
    if (!namespace)
        return false;

    *out = gr_cel_of_json(namespace);
    return true;
}

/* For the names that need no work. NULL stands for null. */
static const json_t *get_value(const struct scope *scope, size_t name)
{
    if (name == NAME_OBJECT)
        return *scope->object;
    if (name == NAME_OLD_OBJECT && scope->review)
        return scope->review->old_object;
    if (name == NAME_REQUEST && scope->review)
        return scope->review->request;
    if (name == NAME_PARAMS)
        return scope->params;
    if (name == NAME_ALLOWED_IMAGES)
        return scope->allowed_images;
    if (name == NAME_ALLOWED_VALUES)
        return scope->allowed_values;

    for (const struct loop_item *item = scope->innermost_item; item; item = item->outer)
        if (item->name == name)
            return *item->value;

    size_t first_children = FIRST_DEFINED_NAME + scope->definitions->count;
    if (name >= first_children)
        return json_array_get(scope->children, name - first_children);
    return NULL;
}

static bool resolve(struct gr_cel_run *run, size_t name, gr_cel_value *out, gr_error *err)
{
    struct scope *scope = run->context;
    if (name == NAME_NAMESPACE_OBJECT)
        return resolve_namespace(scope, out, err);

    if (gr_get_definition(scope->definitions, name))
        return resolve_definition(scope, name, out, err);

    const json_t *json = get_value(scope, name);
    if (!json && (name == NAME_ALLOWED_IMAGES || name == NAME_ALLOWED_VALUES))
        *out = (gr_cel_value){.type = CEL_LIST};
    else
        *out = gr_cel_of_json(json);

    /* A mutation may replace the object, and so must be asked for it each time. */
    if (scope->only_reads && scope->values && name < FIRST_DEFINED_NAME)
        scope->values[name] = *out;
    return true;
}

static bool may_go_on(struct gr_cel_run *run, gr_error *err)
{
    const struct scope *scope = run->context;
    return gr_session_check_time(scope->kube->session, err);
}

static const json_t *read_resource(struct gr_cel_run *run, const struct gr_cel_read *read, gr_error *err)
{
    const struct scope *scope = run->context;
    return gr_read_for_call(scope->unit, scope->kube, read, err);
}

struct scope gr_scope_for(struct gr_review *review)
{
    /* A request about a Namespace carries that name as its namespace, though the object is cluster-scoped. */
    bool is_namespace = gr_target_is_namespace(&review->target);
    return (struct scope){
        .kube = review->kube,
        .unit = review->unit,
        .review = review,
        .object = &review->object,
        .namespace = is_namespace ? "" : review->target.namespace,
    };
}

void gr_scope_begin(struct scope *scope, const struct definitions *definitions)
{
    scope->definitions = definitions;
    scope->run = (struct gr_cel_run){
        .resolve = resolve,
        .context = scope,
        .may_go_on = may_go_on,
        .read = read_resource,
        .now_ms = scope->review ? scope->review->now_ms : 0,
    };
}

void gr_scope_forget_variables(struct scope *scope)
{
    free(gr_steal(scope->values));
    scope->run.known_count = 0;
}

void gr_scope_end(struct scope *scope)
{
    gr_cel_end(&scope->run);
    free(scope->values);
}

bool gr_scope_test(struct scope *scope, const struct gr_cel_program *condition, bool *holds, gr_error *err)
{
    if (condition)
        return gr_cel_test(&scope->run, condition, holds, err);

    *holds = true;
    return true;
}

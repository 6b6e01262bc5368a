/* The values of a rule's names, each worked out at its first use. */
#include "scope.h"

const char *gr_scope_home(const struct scope *scope)
{
    if (scope->review)
        return gr_target_is_namespace(&scope->review->target) ? scope->review->target.name : scope->namespace;
    return gr_is_of_kind(*scope->object, "", "Namespace") ? gr_name_of(*scope->object) : scope->namespace;
}

bool gr_check_names(const json_t *filled, const char *const keys[], gr_error *err)
{
    for (; *keys; keys++)
        if (!gr_is_blank(gr_get(filled, *keys)) && !gr_is_plain_string(gr_get(filled, *keys)))
            return gr_fail(err, GR_INVALID, "%s must be a string, with no NUL in it", *keys);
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

static bool look_up(struct scope *scope, const struct definition *d, gr_cel_value *out, gr_error *err)
{
    json_auto_t *spec = gr_template_fill_new(&scope->run, d->lookup, err);
    if (!spec)
        return false;
    const json_t *given = gr_get(spec, "labelSelector"), *name = gr_get(spec, "objectName");
    /* Only the rule's own text is parsed: an object's could add terms. */
    bool is_text = gr_is_plain_string(given) && json_equal(given, gr_get(d->source.value, "labelSelector"));
    json_auto_t *selector = is_text ? gr_selector_parse_new(json_string_value(given), err) : gr_share_new(given);
    struct gr_ref ref = {
        gr_api_version_of(spec), gr_kind_of(spec), gr_or(gr_get_str(spec, "namespace"), gr_scope_home(scope)),
        json_string_value(name)};
    if (given && !selector)
        return false;
    if (!gr_check_names(spec, GR_STRINGS("objectName", "namespace"), err))
        return false;
    if (given && !is_selector(selector))
        return gr_fail(err, GR_INVALID, "a computed labelSelector must be a map with matchLabels or matchExpressions");
    bool names_any = given || !gr_is_empty(ref.name);
    const json_t *found = names_any ? gr_kube_lookup(scope->kube, ref, selector, err) : json_null();
    *out = gr_cel_of_json(found);
    return found && (gr_is_set(found) || gr_get_bool(spec, "optional") ||
                     gr_fail(err, GR_NOT_FOUND, "%s does not exist", gr_describe(ref).text));
}

static bool compute(struct scope *scope, size_t index, gr_cel_value *out, gr_error *err)
{
    const struct definition *d = &scope->definitions->items[index];
    if (!scope->values)
        scope->values = gr_or_no_memory(gr_alloc_zeroed(scope->definitions->count, sizeof *scope->values), err);
    if (!scope->values)
        return false;
    if (!scope->values[index].type) {
        if (!(d->lookup ? look_up(scope, d, out, err) : gr_cel_try(&scope->run, d->variable, out, err)))
            return gr_wrap(err, "%s", d->name);
        scope->values[index] = d->lookup ? *out : gr_cel_detach(&scope->run, *out);
    }
    *out = scope->values[index];
    return true;
}

static bool resolve(struct gr_cel_run *run, size_t variable, gr_cel_value *out, gr_error *err)
{
    struct scope *scope = run->context;
    const json_t *found = NULL;
    if (variable >= FIRST_DEFINED && variable < FIRST_DEFINED + scope->definitions->count)
        return compute(scope, variable - FIRST_DEFINED, out, err);
    if (variable == OBJECT) {
        found = *scope->object;
    } else if (scope->review && (variable == OLD_OBJECT || variable == REQUEST)) {
        found = variable == REQUEST ? scope->review->request : scope->review->old_object;
    } else if (variable == NAMESPACE_OBJECT && *scope->namespace) {
        found = gr_kube_lookup(scope->kube, (struct gr_ref){"v1", "Namespace", .name = scope->namespace}, NULL, err);
        if (!found)
            return false;
    }
    for (const struct item *item = scope->items; item; item = item->outer)
        found = item->slot == variable ? *item->value : found;
    *out = gr_cel_of_json(found);
    return true;
}

static bool may_go_on(struct gr_cel_run *run, gr_error *err)
{
    const struct scope *scope = run->context;
    return gr_session_check_time(scope->kube->session, err);
}

struct scope gr_scope_for(struct gr_review *review)
{
    const char *namespace = gr_target_is_namespace(&review->target) ? "" : review->target.namespace;
    return (struct scope){review->kube, review->unit, review, &review->object, .namespace = namespace};
}

void gr_scope_begin(struct scope *scope, const struct definitions *definitions)
{
    scope->definitions = definitions;
    scope->run = (struct gr_cel_run){.resolve = resolve, .context = scope, .may_go_on = may_go_on};
}

void gr_scope_end(struct scope *scope)
{
    gr_cel_end(&scope->run);
    free(scope->values);
}

bool gr_scope_test(struct scope *scope, const struct gr_cel_program *condition, bool *holds, gr_error *err)
{
    *holds = true;
    return !condition || gr_cel_test(&scope->run, condition, holds, err);
}

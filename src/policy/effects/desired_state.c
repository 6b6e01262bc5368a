/* Works out what a rule's effects want. It may look things up, but writes nothing. */
#include <grapnel/base/encoding.h>
#include <grapnel/capi/conditions.h>

#include "policy/policy.h"

void gr_wishes_free(struct wishes *wishes)
{
    json_decref(wishes->object);
    json_decref(wishes->children);
}

/* The server stores only data, so that is what to compare. */
static bool encode_string_data(json_t *secret, gr_error *err)
{
    gr_each_field(entry, gr_get(secret, "stringData")) {
        json_auto_t *text = gr_as_text_new(entry.value);
        gr_auto_buf encoded = {0};
        if (!gr_is_set(text))
            continue;
        if (!json_is_string(text))
            return gr_fail(err, GR_INVALID, "stringData.%s must be text, not %s", entry.key, gr_json_type_name(text));
        gr_buf_add_base64(&encoded, json_string_value(text), json_string_length(text));
        gr_put(secret, gr_string_new(gr_buf_text(&encoded)), "data", entry.key);
    }
    gr_remove(secret, "stringData");
    return true;
}

static bool wish_child(const struct effect *e, struct scope *scope, json_t *children, gr_error *err)
{
    json_auto_t *filled = gr_template_fill_new(&scope->run, e->template, err), *child = gr_json_copy(filled);
    if (filled && !child)
        return gr_fail_memory(err);
    if (!child || !gr_check_names(gr_get(child, "metadata"), GR_STRINGS("name", "namespace"), err))
        return false;
    if (!gr_is_path_segment(gr_name_of(child)))
        return gr_fail(err, GR_INVALID, "metadata.name must come out as a name");
    gr_each_text(map, "labels", "annotations")
        gr_each_field(entry, gr_get(child, "metadata", *map))
            gr_put(child, gr_is_set(entry.value) ? gr_as_text_new(entry.value) : NULL, "metadata", *map, entry.key);
    if (gr_is_of_kind(child, "", "Secret") && !encode_string_data(child, err))
        return false;
    gr_put_default(child, gr_text_or_absent_new(gr_scope_home(scope)), "metadata", "namespace");
    json_array_append_new(children, json_pack("{s:O, s:b}", "object", child, "once",
                                              gr_streq(gr_get_str(e->source, "sync"), "Once")));
    return gr_check_mutated(child, NULL, err);
}

static bool wish_condition(const struct effect *e, struct scope *scope, gr_error *err)
{
    json_auto_t *filled = gr_template_fill_new(&scope->run, e->template, err), *text = json_object();
    if (!filled)
        return false;
    gr_each_field(field, filled)
        gr_put_same(text, &field, gr_as_text_new(field.value));
    struct gr_condition c = gr_condition_of(text);
    c.status = gr_streq(c.status, "true") ? "True" : (gr_streq(c.status, "false") ? "False" : c.status);
    if (!gr_is_one_of(c.status, "True", "False", "Unknown") || !gr_is_label_key(c.type))
        return gr_fail(err, GR_INVALID, "its type must be a name, and its status a bool, True, False or Unknown");
    json_t *object = *scope->object;
    if (gr_streq(gr_get_str(text, "style"), "ClusterAPI")) {
        gr_capi_set(object, c);
        return true;
    }
    if (!gr_is_condition_reason(c.reason))
        return gr_fail(err, GR_INVALID, "its reason must be one word, such as Checked");
    /* Built-in kinds drop observedGeneration and an empty message, which must not count as a change. */
    const json_t *stored = gr_get_condition(gr_get(object, "status", "conditions"), c.type);
    const json_t *seen = gr_get(stored, "observedGeneration"), *generation = gr_get(object, "metadata", "generation");
    gr_set_text(text, c.status, "status");
    if (!gr_conditions_agree(stored, text) || (seen && !gr_json_equal(seen, generation)))
        gr_set_standard_condition(gr_edit_list(object, "status", "conditions"), gr_condition_of(text),
                                  generation ? json_integer_value(generation) : -1);
    return true;
}

static bool wish(const struct effect *e, struct scope *scope, struct wishes *out, gr_error *err)
{
    bool wanted;
    if (!gr_scope_test(scope, e->when, &wanted, err))
        return gr_wrap(err, "when");
    if (!wanted)
        return true;
    if (e->type == MUTATE)
        return gr_mutations_apply(&e->mutations, scope, scope->object, err);
    return e->type == CREATE ? wish_child(e, scope, out->children, err) : wish_condition(e, scope, err);
}

bool gr_rule_wishes(const struct gr_unit *unit, struct gr_kube *kube, const struct gr_target *target,
                    const json_t *object, struct wishes *out, gr_error *err)
{
    const struct rule *rule = unit->state;
    *out = (struct wishes){gr_json_copy(object), .children = json_array()};
    gr_cleanup(gr_scope_end) struct scope scope = {kube, unit, .object = &out->object,
                                                   .namespace = gr_namespace_of(object)};
    gr_scope_begin(&scope, &rule->definitions);
    bool matches = !target || gr_match_target(rule->match, target);
    if ((matches && target && !gr_match_selectors(rule->match, target, object, NULL, kube, &matches, err)) ||
        (matches && !gr_rule_applies(rule, &scope, &matches, err)))
        return false;
    if (!matches)
        return true;
    if (unit->is_driven && !gr_mutations_apply(&rule->mutations, &scope, &out->object, err))
        return false;
    each_effect(e, rule)
        if (!wish(e, &scope, out, err))
            return gr_wrap(err, "effect %td", e - rule->effects + 1);
    out->obstacle = scope.obstacle;
    return gr_memory_failed() ? gr_fail_memory(err) : gr_check_mutated(out->object, object, err);
}

json_t *gr_rule_describe_new(const struct gr_unit *unit, struct gr_kube *kube, const json_t *object, gr_error *err)
{
    gr_cleanup(gr_wishes_free) struct wishes wishes = {0};
    if (!gr_rule_wishes(unit, kube, NULL, object, &wishes, err) || !gr_children_check_distinct(wishes.children, err))
        return NULL;
    return gr_or_no_memory(json_pack("{s:O, s:O}", "object", wishes.object, "children", wishes.children), err);
}

/* Whether a value suits the place that it goes to. */
#include <grapnel/json/quantity.h>

#include "inferred.h"

void gr_check_result(struct gr_checker *checker, inferred result, const char *types, const char *what)
{
    for (const char *type = types; *type; type++)
        if (gr_inferred_can_be(result, (enum gr_cel_type) * type))
            return;
    if (gr_report_if_optional(checker, result))
        return;

    inferred wanted = gr_inferred_plain(checker, (enum gr_cel_type) * types);
    if (!wanted)
        return;
    const char *cure = *types == CEL_BOOL ? "compare it with something, or use has()" : "convert it";
    gr_checker_report(checker, "%s needs %s, but %s is %s; %s", what, gr_inferred_describe(wanted).text,
                      gr_inferred_call(result, "this"), gr_inferred_describe(result).text, cure);
}

void gr_check_is_text(struct gr_checker *checker, inferred result)
{
    if (gr_report_if_optional(checker, result))
        return;

    bool is_list = gr_inferred_is(result, CEL_LIST);
    if (is_list || gr_inferred_is(result, CEL_MAP))
        gr_checker_report(checker, "%s is %s, which cannot be made text this way; use %s",
                          gr_inferred_call(result, "this"), gr_inferred_describe(result).text,
                          is_list ? "join() or json.encode()" : "one of its fields, or json.encode()");
}

/* What gr_cel_json_new makes of it. */
static enum gr_cel_type as_json(enum gr_cel_type type)
{
    if (type == CEL_UINT)
        return CEL_INT;
    return strchr("nbidlm", (int)type) ? type : CEL_STRING;
}

static bool accepts(inferred field, enum gr_cel_type type)
{
    bool is_number = type == CEL_INT || type == CEL_DOUBLE;
    if (type == CEL_NULL || (is_number && gr_inferred_is_from(field, GR_TYPE_QUANTITY)))
        return true;
    return gr_inferred_can_be(field, type);
}

static void report_misfit(struct gr_checker *checker, inferred field, const char *given, const char *cure)
{
    gr_checker_report(checker, "%s is %s, not %s; %s", gr_inferred_call(field, "this"),
                      gr_inferred_describe(field).text, given, cure);
}

static const char *cure_for_shape(inferred field)
{
    if (gr_inferred_can_be(field, CEL_LIST))
        return "put it in [ ]";
    if (gr_inferred_can_be(field, CEL_MAP))
        return "write it as {name: value}";
    return "write the value alone";
}

static bool is_scalar(inferred type)
{
    return !gr_inferred_can_be(type, CEL_LIST) && !gr_inferred_can_be(type, CEL_MAP);
}

void gr_check_computed_value(struct gr_checker *checker, inferred field, inferred computed)
{
    computed = gr_inferred_unwrapped(checker, computed);
    if (is_vague(field) || is_vague(computed))
        return;
    each_alternative(alternative, computed)
        if (accepts(field, as_json(alternative->type)))
            return;

    const char *cure = cure_for_shape(field);
    if (gr_inferred_is(field, CEL_STRING))
        cure = is_scalar(computed) ? "put it in string()" : "use join() or json.encode()";
    else if (is_scalar(field))
        cure = "make it one ${expression} alone, with int() or bool() if need be";
    report_misfit(checker, field, gr_inferred_describe(computed).text, cure);
}

/* Returns whether some alternative takes any string, or else this one. */
static bool check_string(struct gr_checker *checker, inferred field, const char *text)
{
    json_auto_t *all_choices = json_array();
    each_alternative(alternative, field) {
        gr_quantity amount;
        json_auto_t *choices = gr_type_choices_new(alternative->schema);
        json_array_extend(all_choices, choices);
        if (alternative->schema.kind == GR_TYPE_QUANTITY && !gr_quantity_parse(text, &amount))
            continue;
        if (alternative->type == CEL_STRING && (!json_array_size(choices) || !*text || gr_list_has(choices, text)))
            return true;
    }

    const char *name = gr_inferred_call(field, "this");
    if (json_array_size(all_choices))
        gr_checker_report(checker, "%s cannot be \"%s\"%s", name, text, gr_suggest_choice(all_choices, text).text);
    else
        gr_checker_report(checker, "%s is a quantity, and \"%s\" is none; write one such as 500m, 2 or 1Gi", name,
                          text);
    return false;
}

bool gr_check_literal_value(struct gr_checker *checker, inferred field, const json_t *literal)
{
    if (is_vague(field))
        return true;

    value given = gr_cel_of_json(literal);
    if (accepts(field, given.type))
        return given.type != CEL_STRING || check_string(checker, field, json_string_value(literal));

    const char *cure = cure_for_shape(field);
    if (given.type == CEL_STRING && strstr(given.text, "object."))
        cure = "put an expression in ${ }";
    else if (is_scalar(field) && given.type == CEL_STRING)
        cure = "drop the quotes";
    else if (given.type == CEL_DOUBLE && gr_inferred_is(field, CEL_INT))
        cure = "write a whole number";
    else if (gr_inferred_can_be(field, CEL_STRING) && !is_collection(given))
        cure = "put it in quotes";
    report_misfit(checker, field, gr_json_type_name(literal), cure);
    return false;
}

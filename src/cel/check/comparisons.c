/* CEL lets any two values be compared for equality, so a mistake there gives a wrong verdict and never an error. */
#include <grapnel/schema/kinds.h>

#include "comparisons.h"

#include <strings.h>

static bool is_numeric(enum gr_cel_type type)
{
    return type == CEL_INT || type == CEL_UINT || type == CEL_DOUBLE;
}

/* The server writes "" for some fields that were never set, so that is always among the choices. */
static bool can_be_text(const struct alternative *string, const char *text)
{
    if (string->constant)
        return gr_streq(string->constant, text);

    json_auto_t *choices = gr_type_choices_new(string->schema);
    return json_array_size(choices) == 0 || !*text || gr_list_has(choices, text);
}

static bool can_equal(const struct alternative *a, const struct alternative *b)
{
    if (a->type == CEL_NULL || b->type == CEL_NULL)
        return a->type != CEL_OPTIONAL && b->type != CEL_OPTIONAL;
    if (a->type != b->type)
        return is_numeric(a->type) && is_numeric(b->type);
    if (b->constant)
        return can_be_text(a, b->constant);
    return !a->constant || can_be_text(b, a->constant);
}

static bool can_order(const struct alternative *a, const struct alternative *b)
{
    if (is_numeric(a->type) && is_numeric(b->type))
        return true;
    return a->type == b->type && strchr("sybtr", (int)a->type);
}

static bool any_pair(inferred left, inferred right,
                     bool (*holds)(const struct alternative *a, const struct alternative *b))
{
    each_alternative(a, left)
        each_alternative(b, right)
            if (holds(a, b))
                return true;
    return false;
}

static bool is_from_schema(inferred type)
{
    each_alternative(alternative, type)
        if (alternative->schema.kind != GR_TYPE_ANY)
            return true;
    return false;
}

/* Messages are about the side that was read from an object. */
static void put_field_first(inferred *left, inferred *right)
{
    if (is_from_schema(*left) || !is_from_schema(*right))
        return;
    inferred field = *right;
    *right = *left;
    *left = field;
}

static void report_optional(struct gr_checker *checker, inferred optional, inferred plain, const char *outcome)
{
    bool is_null = gr_inferred_is(plain, CEL_NULL);
    const char *cure = is_null ? "use .hasValue()" : "add .orValue(), with what to use when it is absent";

    char text[400];
    gr_print(text, sizeof text, "%s is an optional, and never equals %s, so this is always %s; %s",
             gr_inferred_call(optional, "one side"), gr_inferred_describe(plain).text, outcome, cure);
    checker->report(checker->context, is_null ? GR_PROBLEM_MISTAKE : GR_PROBLEM_OPTIONAL_COMPARED,
                    gr_blank_controls(text));
}

static bool check_optional(struct gr_checker *checker, inferred left, inferred right, const char *outcome)
{
    if (gr_inferred_is(left, CEL_OPTIONAL) && !gr_inferred_can_be(right, CEL_OPTIONAL))
        report_optional(checker, left, right, outcome);
    else if (gr_inferred_is(right, CEL_OPTIONAL) && !gr_inferred_can_be(left, CEL_OPTIONAL))
        report_optional(checker, right, left, outcome);
    else
        return true;
    return false;
}

static void report_quantity(struct gr_checker *checker, inferred field)
{
    gr_checker_report(checker, "%s is a quantity in a string, so 1Gi and 1024Mi differ and 2 is above 10; put it in "
                               "quantity(), and compare with compareTo(), isLessThan() or isGreaterThan()",
                      gr_inferred_call(field, "one side"));
}

/* Testing for absence is sound. So, mostly, is comparing two fields, as the server spells both in the same way. */
static bool spells_an_amount(inferred other)
{
    each_alternative(alternative, other) {
        if (alternative->schema.kind != GR_TYPE_ANY)
            return false;
        if (alternative->constant && !gr_is_one_of(alternative->constant, "", "0"))
            return true;
    }
    return false;
}

static json_t *choices_new(inferred field)
{
    json_t *all = json_array();
    each_alternative(alternative, field) {
        json_auto_t *choices = gr_type_choices_new(alternative->schema);
        gr_each(choice, choices)
            gr_list_add_once(all, json_string_value(choice));
    }
    return all;
}

/* Each string that is written out counts alone, since one that is misspelt can hide in a list of sound ones.
 * Returns whether all can match. */
static bool check_choices(struct gr_checker *checker, inferred field, inferred other)
{
    json_auto_t *choices = choices_new(field);
    if (json_array_size(choices) == 0 || is_from_schema(other))
        return true;

    bool is_sound = true;
    each_alternative(alternative, other) {
        inferred alone = gr_inferred_one(checker, *alternative);
        if (!alternative->constant || !alone || any_pair(field, alone, can_equal))
            continue;
        gr_checker_report(checker, "%s is never \"%s\"%s", gr_inferred_call(field, "this"), alternative->constant,
                          gr_suggest_choice(choices, alternative->constant).text);
        is_sound = false;
    }
    return is_sound;
}

/* A rule may well name kinds that it does not match, so only a known one in the wrong case is reported. */
static void check_spelling_of_kind(struct gr_checker *checker, inferred field, inferred other)
{
    bool is_built_in = gr_inferred_is_from(field, GR_TYPE_STRING) && !field->alternatives[0].schema.schema;
    if (!is_built_in || !gr_streq(field->name, "kind"))
        return;

    each_alternative(alternative, other) {
        gr_each_kind(known, NULL) {
            const char *text = gr_or(alternative->constant, "");
            if (strcasecmp(text, known.kind) == 0 && !gr_streq(text, known.kind)) {
                gr_checker_report(checker, "kind is never \"%s\"; did you mean %s?", text, known.kind);
                break;
            }
        }
    }
}

static const char *cure_for_mismatch(inferred field, inferred other)
{
    if (gr_inferred_is_from(field, GR_TYPE_TIME))
        return "put it in timestamp()";
    if (gr_inferred_is(field, CEL_QUANTITY) || gr_inferred_is(other, CEL_QUANTITY))
        return "put both sides in quantity(), and compare with compareTo(), isLessThan() or isGreaterThan()";
    if (gr_inferred_can_be(field, CEL_LIST) || gr_inferred_can_be(other, CEL_LIST))
        return "use in, exists() or size()";
    if (gr_inferred_can_be(field, CEL_MAP) || gr_inferred_can_be(other, CEL_MAP))
        return "name one of its fields, or use has()";
    if (gr_inferred_is(other, CEL_STRING))
        return "drop the quotes, or convert one side";
    if (gr_inferred_is(field, CEL_STRING))
        return "add quotes, or convert it with int() or bool()";
    return "convert one side";
}

static void check_can_equal(struct gr_checker *checker, inferred left, inferred right, const char *outcome)
{
    if (is_vague(left) || is_vague(right) || !check_optional(checker, left, right, outcome))
        return;

    put_field_first(&left, &right);
    check_spelling_of_kind(checker, left, right);
    bool is_possible = any_pair(left, right, can_equal);
    if (gr_inferred_is_from(left, GR_TYPE_QUANTITY) && (!is_possible || spells_an_amount(right))) {
        report_quantity(checker, left);
        return;
    }

    /* Two strings that are written out are a setting, such as variables.mode == 'strict', and no mistake. */
    bool is_setting = !is_from_schema(left) && gr_inferred_can_be(left, CEL_STRING) &&
                      gr_inferred_can_be(right, CEL_STRING);
    if (!check_choices(checker, left, right) || is_possible || is_setting)
        return;
    gr_checker_report(checker, "%s is %s, and never equals %s, so this is always %s; %s",
                      gr_inferred_call(left, "one side"), gr_inferred_describe(left).text,
                      gr_inferred_describe(right).text, outcome, cure_for_mismatch(left, right));
}

void gr_check_equality(struct gr_checker *checker, const char *name, inferred left, inferred right)
{
    check_can_equal(checker, left, right, gr_streq(name, "==") ? "false" : "true");
}

void gr_check_order(struct gr_checker *checker, const char *name, inferred left, inferred right)
{
    if (gr_report_if_optional(checker, left) || gr_report_if_optional(checker, right))
        return;

    if (gr_inferred_is_from(left, GR_TYPE_QUANTITY) || gr_inferred_is_from(right, GR_TYPE_QUANTITY)) {
        report_quantity(checker, gr_inferred_is_from(left, GR_TYPE_QUANTITY) ? left : right);
        return;
    }
    if (is_vague(left) || is_vague(right) || any_pair(left, right, can_order))
        return;

    put_field_first(&left, &right);
    gr_checker_report(checker, "%s is %s, and %s cannot compare that with %s; %s", gr_inferred_call(left, "one side"),
                      gr_inferred_describe(left).text, name, gr_inferred_describe(right).text,
                      cure_for_mismatch(left, right));
}

void gr_check_membership(struct gr_checker *checker, inferred item, inferred collection)
{
    if (gr_inferred_is(collection, CEL_LIST)) {
        check_can_equal(checker, item, gr_check_items(checker, collection), "false");
        return;
    }
    if (is_vague(item) || !gr_inferred_is(collection, CEL_MAP))
        return;

    if (item->count == 1 && item->alternatives[0].constant)
        gr_check_field(checker, collection, item->alternatives[0].constant);
    else if (is_from_schema(collection))
        check_can_equal(checker, item, gr_inferred_plain(checker, CEL_STRING), "false");
}

/* Another string, such as '', is a usual mark for absence. One that spells a value shows that the field was taken for
 * a string. */
void gr_check_fallback(struct gr_checker *checker, inferred field, inferred fallback)
{
    bool is_unquoted = gr_inferred_is(field, CEL_BOOL) || gr_inferred_is(field, CEL_INT);
    if (!is_unquoted || is_vague(fallback) || !is_from_schema(field))
        return;

    int64_t number;
    const char *text = fallback->alternatives[0].constant;
    if (gr_is_one_of(text, "true", "false") || gr_parse_int(text, INT64_MIN, INT64_MAX, &number))
        gr_checker_report(checker, "%s is %s, but orValue() gives the string \"%s\" in its place; drop the quotes",
                          gr_inferred_call(field, "this"), gr_inferred_describe(field).text, text);
}

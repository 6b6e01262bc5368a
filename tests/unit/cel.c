#include <grapnel/base/file.h>
#include <grapnel/cel/template.h>

#include "support.h"

static bool resolve(struct gr_cel_run *run, GR_UNUSED size_t variable, gr_cel_value *out, GR_UNUSED gr_error *err)
{
    *out = gr_cel_of_json(run->context);
    return true;
}

/* The suite's cases are written for an evaluator that does not check names. */
static bool unchecked;

static json_t *evaluate_new(const char *source, const json_t *object, gr_error *err)
{
    struct gr_cel_names names = {GR_STRINGS("object"), .unchecked = unchecked};
    struct gr_cel_program *program = gr_cel_compile_new(source, &names, NULL, err);
    gr_cleanup(gr_cel_end) struct gr_cel_run run = {resolve, .context = (void *)object};
    gr_cel_value value;
    json_t *result = program && gr_cel_eval(&run, program, &value, err) ? gr_cel_json_new(&run, value, err) : NULL;
    gr_cel_free(program);
    return result;
}

TEST(mistakes_are_pointed_at)
{
    static const char *const cases[][2] = {
        {"objet.spec", "unknown name objet; did you mean object?\n    objet.spec\n    ^"},
        {"'é'.startWith('a')", "did you mean startsWith?\n    'é'.startWith('a')\n        ^"},
        {"1 +\n  * 2", "expected a value here\n      * 2\n      ^"},
        {"size(1, 2)", "cannot be called that way"},
        {"'a'.matches('(a)\\\\1')", "cannot have back-references"},
        {"'a'.matches('a(?=b)')", "cannot have look-around"},
        {"'a'.matches('(')", "bad regular expression"},
        {"{'a': 1}.b", "no such key: b"},
        {"1 + 'a'", "no such overload: +(int, string)"},
        {"lists.range(3000).all(a, lists.range(3000).all(b, true)) || true", "cost budget"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        assert_null(evaluate_new(cases[i][0], NULL, &err));
        expect_contains(cases[i][0], err.text, cases[i][1]);
    }
    gr_each_text(unit, "(", "!", "1+", "[", "object.a.all(x,") {
        gr_auto_buf deep = {0};
        gr_error err;
        for (int i = 0; i < 50000; i++)
            gr_buf_add_text(&deep, *unit);
        assert_null(evaluate_new(deep.data, NULL, &err));
        assert_null(strstr(err.text, "ends too early"));
    }
}

static bool gives(const char *source, const json_t *object, const char *want)
{
    gr_error err;
    json_auto_t *got = evaluate_new(source, object, &err);
    gr_auto_buf shown = {0};
    gr_json_write(&shown, got);

    bool is_right;
    if (gr_starts_with(want, "error: ")) {
        is_right = !got && strstr(err.text, want + strlen("error: "));
    } else {
        gr_error ignored;
        json_auto_t *wanted = gr_json_read_new(want, strlen(want), NULL, &ignored);
        is_right = wanted && gr_json_equal(got, wanted);
    }
    if (!is_right)
        print_message("%s\n    gave %s\n    and not %s\n", source, got ? shown.data : err.text, want);
    return is_right;
}

TEST(expressions_give_what_the_table_says)
{
    static const char arrow[] = "  =>  ";
    json_auto_t *object =
        parse_new("{'n': 5, 'x': 1.5, 's': 'text', 'b': true, 'z': null, 'l': [3, 1, 2], 'm': {'a': 1, 'b-c': 2}}");
    gr_auto_buf table = {0};
    gr_error err;
    assert_true(gr_read_file(TEST_DATA "/expressions.txt", &table, &err));

    int count = 0;
    int misses = 0;
    for (char *rest = table.data; rest;) {
        char *line = strsep(&rest, "\n");
        if (!*line || *line == '#')
            continue;
        char *middle = strstr(line, arrow);
        assert_non_null(middle);
        *middle = '\0';
        count++;
        if (!gives(line, object, middle + strlen(arrow)))
            misses++;
    }
    assert_true(count > 200);
    assert_int_equal(misses, 0);
}

static json_t *repeated_new(const char *unit, int count)
{
    gr_auto_buf text = {0};
    for (int i = 0; i < count; i++)
        gr_buf_add_text(&text, unit);
    return json_string(text.data);
}

TEST(patterns_are_paid_for)
{
    static const char *const cases[][2] = {
        {"object.matches('[a-z]+[0-9]')", "false"},
        {"size(object.findAll('a{10}'))", "20000"},
        {"object.findAll('a*b|a')", "error: cost budget"}, /* each search reads to the end */
        {"object.matches('a{1000}b')", "error: cost budget"},
        {"'a'.matches(object + object + object)", "error: cost budget"},
        {"lists.range(100).all(i, !'a'.matches('[bc]{1000}[bé]{1000}.{1000}' + string(i)))", "error: cost budget"},
    };
    json_auto_t *text = repeated_new("a", 200000);
    for (size_t i = 0; i < GR_COUNT(cases); i++)
        assert_true(gives(cases[i][0], text, cases[i][1]));
}

TEST(a_projection_holds_what_an_expression_can_read)
{
    static const char document[] = "{\"a\": {\"x\": 1, \"y\": 2}, \"l\": [{\"x\": 3, \"y\": 4}], \"k\": \"x\"}";
    static const char *const cases[][2] = {
        {"object.a.x", "{'a': {'x': 1}}"},
        {"object['a'].?y.orValue(0)", "{'a': {'y': 2}}"},
        {"has(object.a.x) && 'y' in object.a", "{'a': {'x': 1, 'y': 2}}"},
        {"object.a != null", "{'a': {}}"},
        {"object.a[object.k]", "{'a': {'x': 1, 'y': 2}, 'k': 'x'}"},
        {"size(object.l)", "{'l': [{}]}"},
        {"object.l.all(v, v.x > 0)", "{'l': [{'x': 3}]}"},
        {"object.l.all(i, v, v.y > i)", "{'l': [{'y': 4}]}"},
        {"object.l.filter(v, v.x > 0)", "{'l': [{'x': 3, 'y': 4}]}"},
        {"cel.bind(v, object.a, v.y)", "{'a': {'y': 2}}"},
        {"[object.a]", "{'a': {'x': 1, 'y': 2}}"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        struct gr_cel_names names = {.names = GR_STRINGS("object")};
        struct gr_cel_program *program = gr_cel_compile_new(cases[i][0], &names, NULL, &err);
        struct gr_projection *root = gr_projection_new();
        gr_cel_project(program, &root);

        json_auto_t *read = gr_json_read_new(document, strlen(document), root, &err);
        expect_json(cases[i][0], read, cases[i][1]);
        gr_projection_free(root);
        gr_cel_free(program);
    }
}

TEST(zones_follow_their_rules_past_their_tables)
{
    gr_error err;
    json_auto_t *hours =
        evaluate_new("['2100-01-15', '2100-07-15'].map(d, ['Europe/Berlin', 'Australia/Sydney'].map(z, "
                     "timestamp(d + 'T00:00:00Z').getHours(z)))",
                     NULL, &err);
    expect_json("hours", hours, "[[1, 11], [2, 10]]");
}

TEST(templates_keep_types_and_interpolate)
{
    json_auto_t *source =
        parse_new("{'n':'${object.n}','t':'a${object.n}$ $${x}','k${object.n}':['${object.?none}', 1],"
                  "'m':'${{1: [true]}}'}");
    json_auto_t *object = parse_new("{'n': 5}");
    gr_error err;
    const json_t *at;
    struct gr_template *template = gr_template_new(source, &(struct gr_cel_names){.names = GR_STRINGS("object")},
                                                   &at, &err);
    gr_cleanup(gr_cel_end) struct gr_cel_run run = {resolve, .context = object};
    json_auto_t *filled = gr_template_fill_new(&run, template, &err);
    expect_json("filled", filled, "{'n':5,'t':'a5$ ${x}','k5':[1],'m':{'1':[true]}}");
    gr_template_free(template);
}

TEST(the_conformance_suite_passes)
{
    gr_auto_buf text = {0};
    read_upstream("suites/cel-conformance.jsonl", &text);
    int count = 0, misses = 0;
    unchecked = true;
    for (size_t at = 0, used; at < text.len; at += used, count++) {
        gr_error err = {0};
        json_auto_t *record = gr_json_read_first_new(text.data + at, text.len - at, &used, &err);
        json_auto_t *got = evaluate_new(gr_get_text(record, "expr"), NULL, &err);
        if (gr_json_equal(got, gr_get(record, "want")))
            continue;
        gr_auto_buf shown = {0};
        gr_json_write(&shown, got);
        print_message("miss: %s: %s gave %s\n", gr_get_text(record, "name"), gr_get_text(record, "expr"),
                      got ? shown.data : err.text);
        misses++;
    }
    assert_int_equal(count, 1312);
    assert_int_equal(misses, 2); /* as docs/reference/expressions.md explains */
}

SUITE(cel, T(mistakes_are_pointed_at), T(expressions_give_what_the_table_says), T(patterns_are_paid_for),
      T(a_projection_holds_what_an_expression_can_read), T(zones_follow_their_rules_past_their_tables),
      T(templates_keep_types_and_interpolate), T(the_conformance_suite_passes))

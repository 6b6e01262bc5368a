#include <grapnel/base/file.h>
#include <grapnel/cel/template.h>
#include <grapnel/json/document.h>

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
        {"authorizer.group('').resource('pods').check('get').allowed()", "authorizer is not supported"},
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
        {"object.matches(r'^\\pL+$')", "true"},
        {"object.substring(0, 253).matches(r'^[\\pL\\pN]{1,253}$')", "true"},
        {"'a'.matches(lists.range(101).map(i, '(ab){1000}').join())", "error: too large"},
        {"'a'.matches(lists.range(101).map(i, 'a{1000}b').join())", "false"}, /* too large only for RE2 */
        {"object.matches(r'(a|aa)+\\R\\d')", "error: backtracks too far"},
        {"object.findAll(r'(a|aa)+\\R\\d')", "error: backtracks too far"},
        {"size(object.findAll('a{100}'))", "2000"},
        {"object.findAll('a*b|a')", "error: cost budget"}, /* each search reads to the end */
        {"(object + object + object + object + object).matches('password=.{8,128}')", "false"},
        {"object.matches(r'token=\\pL{20}|AKIA[0-9A-Z]{16}|github_pat_[A-Za-z0-9_]{82}')", "false"},
        {"object.substring(0, 500).matches(r'^[\\pL\\pN ]{1,1000}$')", "true"},
        {"'a'.matches(object + object + object)", "error: cost budget"},
        {"lists.range(100).all(i, !'a'.matches('[bc]{1000}[bé]{1000}.{1000}' + string(i)))", "error: cost budget"},
    };
    json_auto_t *text = repeated_new("a", 200000);
    for (size_t i = 0; i < GR_COUNT(cases); i++)
        assert_true(gives(cases[i][0], text, cases[i][1]));
}

/* In a random text nearly every byte leads to a new state, so RE2 turns to its slow search. */
TEST(a_slow_search_is_paid_for)
{
    gr_auto_buf letters = {0};
    for (uint64_t seed = 1; letters.len < 200000; seed = seed * 6364136223846793005U + 1)
        gr_buf_add_char(&letters, seed >> 63 ? 'a' : 'b');
    json_auto_t *text = gr_string_new(letters.data);

    assert_true(gives("object.matches('a[ab]{999}c')", text, "error: cost budget"));
    assert_true(gives("object.matches('^x[ab]*a[ab]{999}' + 'c')", text, "error: cost budget"));
    assert_true(gives("object.substring(0, 900).matches('a[ab]{999}c')", text, "false"));
}

/* Reads a document through an expression's projection. */
static json_t *read_for_new(const char *source, const char *document)
{
    gr_error err;
    struct gr_cel_names names = {.names = GR_STRINGS("object")};
    struct gr_cel_program *program = gr_cel_compile_new(source, &names, NULL, &err);
    assert_non_null(program);
    struct gr_projection *root = gr_projection_new();
    gr_cel_project(program, &root);

    json_t *read = gr_json_read_new(document, strlen(document), root, &err);
    gr_projection_free(root);
    gr_cel_free(program);
    return read;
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
        {"[object.a].all(v, v.x > 0)", "{'a': {'x': 1}}"},
        {"(object.l + object.?m.orValue([])).all(v, v.x > 0)", "{'l': [{'x': 3}]}"},
        {"(has(object.k) ? object.a : dyn(object.l[0])).y", "{'a': {'y': 2}, 'l': [{'y': 4}], 'k': 'x'}"},
        {"object.l.map(v, v).all(v, v.y > 0)", "{'l': [{'y': 4}]}"},
        {"size(object.l.filter(v, v.x > 0))", "{'l': [{'x': 3}]}"},
        {"{'v': object.a}.v.x", "{'a': {'x': 1, 'y': 2}}"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *read = read_for_new(cases[i][0], document);
        expect_json(cases[i][0], read, cases[i][1]);
    }
}

/* Each level would double the paths that are read. */
TEST(a_projection_of_nested_choices_stays_small)
{
    gr_auto_buf source = {0};
    gr_buf_add_text(&source, "cel.bind(v, object, ");
    for (int level = 0; level < 30; level++)
        gr_buf_add_text(&source, "cel.bind(v, has(v.a) ? v.a : v.b, ");
    gr_buf_printf(&source, "v.c%.31s", ")))))))))))))))))))))))))))))))");

    json_auto_t *read = read_for_new(source.data, "{\"a\": {\"b\": 1}}");
    expect_json("read", read, "{'a': {'b': 1}}");
}

/* The budget would not allow a tenth of this work if each item were compared with each. */
TEST(long_lists_are_worked_through_in_linear_time)
{
    static const char *const cases[][2] = {
        {"size(object.transformMap(i, v, v.name))", "20000"},
        {"size(object.transformMapEntry(i, v, {v.name: i}))", "20000"},
        {"cel.bind(m, object.transformMapEntry(i, v, {v.name: i}), object.all(i, v, m[v.name] == i))", "true"},
        {"cel.bind(m, object.transformMap(i, v, 0), [1u in m, 1.0 in m, '1' in m])", "[true, true, false]"},
        {"object.transformMap(i, v, v) == object.transformMap(i, v, v)", "true"},
        {"object.transformMapEntry(i, v, {i % 19999: 0})", "error: a map's key is repeated"},
        {"size(object.map(v, v.name).distinct())", "20000"},
        {"(object + object).distinct() == object", "true"},
        {"object.transformList(i, v, (i + 2) % 3).distinct()", "[2, 0, 1]"},
        {"sets.contains(object, object.reverse())", "true"},
        {"sets.contains(object.slice(1, 20000), object.reverse())", "false"},
        {"sets.equivalent(lists.range(20000), lists.range(20000).map(i, double(i)))", "true"},
        {"sets.intersects(lists.range(20000), object.map(v, v.name))", "false"},
        {"sets.intersects(lists.range(20000), object.map(v, v.name) + [7u])", "true"},
        {"lists.range(100).all(i, sets.intersects(object, object.slice(i, i + 40)))", "true"},
        {"lists.range(100).all(i, sets.contains(object, object.slice(0, 40)))", "true"},
        {"object.all(i, v, i < size(object) && object.size() > 0 && object != [])", "true"},
        {"object.all(v, object.first().hasValue() && object.last().hasValue() && object[0] in dyn(object))", "true"},
    };
    json_auto_t *list = json_array();
    for (int i = 0; i < 20000; i++)
        json_array_append_new(list, json_pack("{s:o}", "name", gr_string_format_new("item-%d", i)));
    for (size_t i = 0; i < GR_COUNT(cases); i++)
        assert_true(gives(cases[i][0], list, cases[i][1]));
}

/* A list can hold one long text many times over, at little cost. */
TEST(ordering_long_texts_is_paid_for)
{
    json_auto_t *text = repeated_new("a", 200000);
    assert_true(gives("lists.range(10000).map(i, object).isSorted()", text, "error: cost budget"));
    assert_true(gives("size(lists.range(10000).map(i, object).max())", text, "error: cost budget"));
    assert_true(gives("cel.bind(b, bytes(object), size(lists.range(1000).map(i, b).sort()))", text,
                      "error: cost budget"));
}

TEST(a_large_set_finds_the_same_items_equal_as_a_small_one)
{
    static const char *const pairs[] = {
        "0, -0.0",
        "1u, 1.0",
        "{'a': 1, 'b': [2]}, {'b': [2.0], 'a': 1u}",
        "object, {'a': [null, true]}",
        "optional.of(1), optional.of(1.0)",
        "quantity('1k'), quantity('1000')",
        "timestamp('2020-01-01T01:00:00+01:00'), timestamp('2020-01-01T00:00:00Z')",
        "duration('60s'), duration('1m')",
        "ip('::1'), ip('0::1')",
        "semver('1.0.0'), semver('1.0.0+build')",
        "b'a', bytes('a')",
        "int, type(1)",
    };
    json_auto_t *object = parse_new("{'a': [null, true]}");
    for (size_t i = 0; i < GR_COUNT(pairs); i++) {
        gr_autofree char *source =
            gr_format_new("[0, 50].map(n, size(([%s] + lists.range(n).map(i, string(i))).distinct()))", pairs[i]);
        assert_true(gives(source, object, "[1, 51]"));
    }
}

#define USE_HAS(field) "; test for it with has(), or read it with .?" field " and orValue()"
#define USE_KEY "; read it with [?key] and orValue()"
#define USE_SIZE "; check size() first, or read it with [?index] and orValue()"

static void expect_error(const char *source, const json_t *object, const char *want)
{
    gr_error err;
    assert_null(evaluate_new(source, object, &err));
    if (!gr_streq(err.text, want))
        fail_msg("%s\n    gave %s\n    and not %s", source, err.text, want);
}

TEST(a_missing_key_is_placed_alike_with_and_without_a_projection)
{
    static const char *const cases[][2] = {
        {"object.x", "no such key: x in object" USE_HAS("x")},
        {"object.c.all(c, c.s.ok)", "no such key: s in object.c[1] (c[1] is \"log\")" USE_HAS("s")},
        {"object.c.all(i, c, has(c.s.ok))", "no such key: s in object.c[1] (c[1] is \"log\")" USE_HAS("s")},
        {"object.c.all(i, c, object.c[i].s.ok)", "no such key: s in object.c[1] (c[1] is \"log\")" USE_HAS("s")},
        {"object.c[0].s.x", "no such key: x in object.c[0].s (c[0] is \"web\")" USE_HAS("x")},
        {"object.c.filter(c, !has(c.s)).map(d, d.s)", "no such key: s in object.c[1] (c[1] is \"log\")" USE_HAS("s")},
        {"(object.?none.orValue([]) + object.c).all(c, c.s.ok)",
         "no such key: s in object.c[1] (c[1] is \"log\")" USE_HAS("s")},
        {"object.c.all(c, c.?env.orValue([]).all(e, e.from == 1))",
         "no such key: from in object.c[1].env[0] (c[1] is \"log\", env[0] is \"KEY\")" USE_HAS("from")},
        {"object.l.all(v, v.x)", "no such key: x in object.l[0]" USE_HAS("x")},
        {"object.l[1].x", "no such key: x in object.l[1], which is null" USE_HAS("x")},
        {"object.m.all(k, v, v.x)", "no such key: x in object.m['a/b']" USE_HAS("x")},
        {"object.m.all(k, object.m[k].x)", "no such key: x in object.m['a/b']" USE_HAS("x")},
        {"cel.bind(m, object.m, m.x)", "no such key: x in object.m" USE_HAS("x")},
        {"cel.bind(e, object.m.x, [1].all(v, e))", "no such key: x in object.m" USE_HAS("x")},
        {"object.?m.optMap(m, m.x)", "no such key: x in object.m" USE_HAS("x")},
        {"object.y || object.x", "no such key: y in object" USE_HAS("y")},
        {"object.c[2]", "index out of range: 2 in object.c, which has a size of 2" USE_SIZE},
        {"['team'].all(k, object.m[k])", "no such key: team in object.m" USE_KEY},
        {"object.m.all(k, object[k])", "no such key: a/b in object" USE_KEY},

        /* What was computed is nowhere in the object. */
        {"object.c.map(c, {'n': 1}).all(d, d.x)", "no such key: x in d" USE_HAS("x")},
        {"object.?none.orValue({}).x", "no such key: x" USE_HAS("x")},
        {"dyn(null).x", "no such key: x in a value that is null" USE_HAS("x")},

        /* No value is shown, even one that is used as a key. */
        {"object.secret.x", "no such key: x in object.secret, which is of type string" USE_HAS("x")},
        {"object.m[object.secret]", "no such key: the value of object.secret in object.m" USE_KEY},
        {"object.m[object.secret + '']", "no such key: a computed one in object.m" USE_KEY},
        {"[object.secret].all(k, object.m[k])", "no such key: the value of k in object.m" USE_KEY},
        {"{object.secret: 1}.all(k, object.m[k])", "no such key: the value of k in object.m" USE_KEY},
        {"cel.bind(m, {object.secret: {}}, m[object.secret].x)", "no such key: x in m[...]" USE_HAS("x")},
        {"object.l[object.pin]",
         "index out of range: the value of object.pin in object.l, which has a size of 2" USE_SIZE},
    };
    json_auto_t *whole = parse_new("{'c': [{'name': 'web', 's': {'ok': true}},"
                                   "       {'name': 'log', 'env': [{'name': 'KEY', 'value': 'hunter2'}]}],"
                                   " 'l': [{'name': 7}, null], 'm': {'a/b': {'name': 'hunter2'}},"
                                   " 'secret': 'hunter2', 'pin': 1234}");
    gr_auto_buf document = {0};
    gr_json_write(&document, whole);

    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *projected = read_for_new(cases[i][0], document.data);
        expect_error(cases[i][0], whole, cases[i][1]);
        expect_error(cases[i][0], projected, cases[i][1]);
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

#define EXACT_QUANTITIES "a quantity's value decides, and not how it was written"
#define EXTRA "Kubernetes does not compile this"
#define FORMAT_OF_COLLECTIONS "format() writes lists and maps as cel-spec does"
#define FORMAT_TAKES_MORE "format() takes more types"
#define LARGEST_QUANTITY "quantities end at 10^28"
#define NUMBER_AS_TEXT "numbers are written as JSON and cel-spec write them"
#define OPTIONAL_COMPARED "this is found by checking types, and a rule that has it must still run"

/* Where we do not answer as kube-apiserver does. docs/reference/expressions.md lists these for users. */
static const struct difference {
    const char *source;
    const char *ours;
    const char *reason;
} differences[] = {
    {"quantity('1.5Gi').isInteger()", "true", EXACT_QUANTITIES},
    {"quantity('1.5Gi').asInteger()", "1610612736", EXACT_QUANTITIES},
    {"quantity('1000m').isInteger()", "true", EXACT_QUANTITIES},
    {"quantity('2000m').asInteger()", "2", EXACT_QUANTITIES},
    {"quantity('1.0').isInteger()", "true", EXACT_QUANTITIES},
    {"quantity('100Ti').asInteger()", "109951162777600", EXACT_QUANTITIES},
    {"quantity('1Pi').isInteger()", "true", EXACT_QUANTITIES},
    {"quantity('700m').asApproximateFloat()", "0.7", EXACT_QUANTITIES},
    {"quantity('700m').asApproximateFloat() <= 0.7", "true", EXACT_QUANTITIES},
    {"quantity('-1').sign()", "-1", EXTRA},
    {"'abc'.reverse()", "'cba'", EXTRA},
    {"string(base64.decode('aGk='))", "'hi'", EXTRA},
    {"object.spec.ints.sort()", "[1, 2, 3]", EXTRA},
    {"object.spec.containers.sortBy(c, c.name).map(c, c.name)", "['log', 'web']", EXTRA},
    {"[[1],[2,3]].flatten()", "[1, 2, 3]", EXTRA},
    {"object.spec.ints.flatten()", "[3, 1, 2]", EXTRA},
    {"[1,2,3].slice(1, 2)", "[2]", EXTRA},
    {"[1,2,3].reverse()", "[3, 2, 1]", EXTRA},
    {"lists.range(3)", "[0, 1, 2]", EXTRA},
    {"lists.range(-1)", "[]", EXTRA},
    {"[1, 'a'].size()", "2", EXTRA},
    {"object.spec.m.map(k, k).sort()", "['a', 'b', 'c']", EXTRA},
    {"cel.bind(x, 2, x * x)", "4", EXTRA},
    {"object.spec.`a-b`", "1", EXTRA},
    {"'images %s are not allowed'.format([object.spec.containers.map(c, c.image)])",
     "'images [nginx:1.25, busybox] are not allowed'", FORMAT_OF_COLLECTIONS},
    {"'%s'.format([object.spec.m])", "'{a: 1, b: 2, c: 3}'", FORMAT_OF_COLLECTIONS},
    {"'%s'.format([[duration('90m')]])", "'[5400s]'", FORMAT_OF_COLLECTIONS},
    {"'%d'.format([object.spec.f])", "'1.5'", FORMAT_TAKES_MORE},
    {"'%.2f'.format([object.spec.n])", "'3.00'", FORMAT_TAKES_MORE},
    {"'%s'.format([dyn(quantity('1Gi'))])", "'1073741824'", FORMAT_TAKES_MORE},
    {"'%s'.format([dyn(ip('1.2.3.4'))])", "'1.2.3.4'", FORMAT_TAKES_MORE},
    {"quantity('1e30').compareTo(quantity('1e31'))", "0", LARGEST_QUANTITY},
    {"string(double('inf'))", "'Infinity'", NUMBER_AS_TEXT},
    {"string(1000000.0)", "'1000000'", NUMBER_AS_TEXT},
    {"string(1234567.0)", "'1234567'", NUMBER_AS_TEXT},
    {"string(0.00001)", "'0.00001'", NUMBER_AS_TEXT},
    {"string(double(object.spec.mem) / 1024.0)", "'2097152'", NUMBER_AS_TEXT},
    {"string(quantity('2Gi').asApproximateFloat())", "'2147483648'", NUMBER_AS_TEXT},
    {"'%s'.format([1000000.0])", "'1000000'", NUMBER_AS_TEXT},
    {"'%e'.format([1234.5])", "'1.234500e+03'", NUMBER_AS_TEXT},
    {"object.spec.?t == true", "false", OPTIONAL_COMPARED},
    {"object.spec.?n != 3", "true", OPTIONAL_COMPARED},
};

static const struct difference *get_difference(const char *source)
{
    gr_each_of(difference, differences, GR_COUNT(differences))
        if (gr_streq(difference->source, source))
            return difference;
    return NULL;
}

/* A record has no result if the server gave an error. Errors need not agree in their words. */
static void expect_servers_answer(const json_t *record, const json_t *object)
{
    const char *source = gr_get_text(record, "expr");
    gr_error err = {0};
    json_auto_t *got = evaluate_new(source, object, &err);
    bool agrees = gr_json_equal(got, json_object_get(record, "result"));

    const struct difference *difference = get_difference(source);
    if (difference && agrees)
        fail_msg("%s no longer differs (%s)", source, difference->reason);
    if (difference)
        expect_json(source, got, difference->ours);
    else if (!agrees)
        fail_msg("%s differs from Kubernetes: %s", source, got ? "it has another value" : err.text);
}

TEST(answers_are_those_of_the_api_server)
{
    gr_error err;
    gr_auto_buf text = {0};
    assert_true(gr_read_file(TEST_DATA "/cel-kubernetes.jsonl", &text, &err));
    json_auto_t *object = gr_document_load_new(TEST_DATA "/cel-kubernetes-object.json", &err);
    assert_non_null(object);

    size_t count = 0;
    size_t listed_count = 0;
    for (size_t at = 0; at < text.len; count++) {
        size_t used;
        json_auto_t *record = gr_json_read_first_new(text.data + at, text.len - at, &used, &err);
        assert_non_null(record);
        at += used;

        expect_servers_answer(record, object);
        if (get_difference(gr_get_text(record, "expr")))
            listed_count++;
    }
    assert_int_equal(count, 339);
    assert_int_equal(listed_count, GR_COUNT(differences));
}

/* In each of these, kube-apiserver departs from cel-spec, and we follow it. */
static const char *const departures[] = {
    "fields/qualified_identifier_resolution/map_value_repeat_key",
    "network_ext/ipv4/ipv4_equals_ipv6",
    "network_ext/ipv4/ipv4_not_equals_ipv6",
    "optionals/optionals/map_null_entry_no_such_key",
    "optionals/optionals/map_present_key_invalid_field",
    "string_ext/value_errors/indexof_out_of_range",
    "string_ext/value_errors/lastindexof_out_of_range",
    NULL,
};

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
        if (gr_index_of(gr_get_text(record, "name"), departures) < 0) {
            gr_auto_buf shown = {0};
            gr_json_write(&shown, got);
            fail_msg("%s: %s gave %s", gr_get_text(record, "name"), gr_get_text(record, "expr"),
                     got ? shown.data : err.text);
        }
        misses++;
    }
    assert_int_equal(count, 1312);
    assert_int_equal(misses, GR_COUNT(departures) - 1);
}

SUITE(cel, T(mistakes_are_pointed_at), T(expressions_give_what_the_table_says), T(patterns_are_paid_for),
      T(a_slow_search_is_paid_for), T(ordering_long_texts_is_paid_for),
      T(a_projection_holds_what_an_expression_can_read), T(a_projection_of_nested_choices_stays_small),
      T(long_lists_are_worked_through_in_linear_time), T(a_large_set_finds_the_same_items_equal_as_a_small_one),
      T(a_missing_key_is_placed_alike_with_and_without_a_projection),
      T(zones_follow_their_rules_past_their_tables), T(templates_keep_types_and_interpolate),
      T(answers_are_those_of_the_api_server), T(the_conformance_suite_passes))

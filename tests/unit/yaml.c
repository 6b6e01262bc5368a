#include <grapnel/json/document.h>

#include "support.h"

static json_t *read_new(const char *text, gr_error *err)
{
    return gr_documents_read_new(text, strlen(text), (struct gr_document_options){.name = "f"}, err);
}

TEST(yaml_is_typed_as_kubectl_types_it)
{
    static const char *const cases[][2] = {
        {"[yes, on, y, no, Off, n, ~, 'yes', !!str 1]", "[[true,true,true,false,false,false,null,'yes','1']]"},
        {"[0777, 0o17, 0x1F, 0b11, 08, 1_000, 1e3, 1.0, -.5]", "[[511,15,31,3,8,1000,1000,1,-0.5]]"},
        {"[1:30, 2001-01-01, 1.2.3, 50m, -, 0x]", "[['1:30','2001-01-01','1.2.3','50m','-','0x']]"},
        {"{on: 1, 2: x, a: 1, a: 2}", "[{'true':1,'2':'x','a':2}]"},
        {"a: &m {x: 1, z: 1}\nb: {x: 2, <<: *m, z: 3}", "[{'a':{'x':1,'z':1},'b':{'x':1,'z':3}}]"},
        {"---\n# none\n---\r\na: 1\r\n---\n", "[{'a':1}]"},
        {"{\"a\":\"\\ud83d\\ude00\"}\n{\"b\":2}", "[{'a':'😀'},{'b':2}]"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        json_auto_t *documents = read_new(cases[i][0], &err);
        expect_json(cases[i][0], documents, cases[i][1]);
    }
}

TEST(bad_yaml_names_its_line)
{
    static const char *const cases[][2] = {
        {"a:\n\tb: 1", "f:2: found character that cannot start any token; indent with spaces"},
        {"a: 1\nb: *x", "f:2: no anchor is named x"},
        {"a: .inf", "f:1: JSON has no such number"},
        {"when: !has(a) == b", "f:1: quote a value that starts with !"},
        {"when: !has(a) && b", "quote a value that starts with !"},
        {"a: 1\nb: \xe9\n\n", "f:2: invalid trailing UTF-8"},
        {"a: &a [x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b]\n"
         "d: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c]\ne: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d]\nf: [*e,*e,*e,*e,*e,*e,*e,*e,*e]",
         "f:6: aliases expand"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        assert_null(read_new(cases[i][0], &err));
        expect_contains(cases[i][0], err.text, cases[i][1]);
    }
}

TEST(a_repeated_key_is_refused_in_either_syntax)
{
    static const char *const cases[] = {
        "a: 1\nb: 2\na: 3",
        "{\"a\": 1,\n\"b\": 2,\n\"a\": 3}",
        "{\"a\": \"\\ud83d\\ude00\",\n\"b\": 2,\n\"a\": 3}",
        "{\"b\": 1}\n{\"b\": [{\"a\": 2,\n\"\\u0061\": 3}]}",
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        struct gr_document_options options = {.name = "f", .refuse_duplicates = true};
        assert_null(gr_documents_read_new(cases[i], strlen(cases[i]), options, &err));
        expect_contains(cases[i], err.text, "f:3: the key a is repeated");
    }
}

TEST(json_has_the_same_places_and_numbers_as_yaml)
{
    static const char *const cases[] = {
        "a: 😀\nb:\n  [1.0,\n  {c: 2.5}]",
        "{\"a\": \"\\ud83d\\ude00\",\n\"b\":\n[1.0,\n{\"c\": 2.5}]}",
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        json_auto_t *places = NULL;
        struct gr_document_options options = {.name = "f", .places = &places};
        json_auto_t *documents = gr_documents_read_new(cases[i], strlen(cases[i]), options, &err);
        expect_json(cases[i], documents, "[{'a':'😀','b':[1,{'c':2.5}]}]");
        expect_json(cases[i], places, "[[1,{'a':[1],'b':[2,[[3],[4,{'c':[4]}]]]}]]");
        assert_true(json_is_integer(json_array_get(gr_get(json_array_get(documents, 0), "b"), 0)));
    }
}

TEST(written_yaml_reads_back_the_same)
{
    reseed();
    for (int round = 0; round < 2000; round++) {
        json_auto_t *value =
            parse_new("{'text':['yes','1e3','~','<<',' a','a: b','x\\n y\\n','2001-01-01',''],'on':1}");
        gr_put(value, random_value_new(3), "random");
        gr_auto_buf text = {0};
        gr_error err;
        assert_true(gr_yaml_write(&text, value, &err));
        json_auto_t *documents = read_new(text.data, &err);
        if (!gr_json_equal(json_array_get(documents, 0), value))
            fail_msg("round %d: %s", round, text.data);
    }
}

SUITE(yaml, T(yaml_is_typed_as_kubectl_types_it), T(bad_yaml_names_its_line),
      T(a_repeated_key_is_refused_in_either_syntax), T(json_has_the_same_places_and_numbers_as_yaml),
      T(written_yaml_reads_back_the_same))

#include <grapnel/json/split.h>

#include "support.h"
#include "json/skip.h"

static bool skips(const char *text, size_t len, gr_error *err)
{
    /* With nothing projected, all below the top is skipped. */
    gr_auto_buf wrapped = {0};
    gr_buf_add_text(&wrapped, "{\"skipped\":");
    gr_buf_add(&wrapped, text, len);
    gr_buf_add_text(&wrapped, "}");
    json_auto_t *value = gr_json_read_new(wrapped.data, wrapped.len, &(struct gr_projection){0}, err);
    return value && json_object_size(value) == 0;
}

TEST(values_survive_reading_and_writing)
{
    static const char *const cases[][2] = {
        {"{\"k\\u0000\":\"a\\u0000b\",\"k\":1}", NULL},
        {"[9223372036854775807,-9223372036854775808,9007199254740993]", NULL},
        {"[18446744073709552000,100000000000000000000,1e+21,0.1,1e-7,0.000001,-1.5]", NULL},
        {" [1E2 , 1.0,-0]\r\n", "[100,1,0]"},
        {"\"\\u003c\\ud83d\\ude00\\/\\b\"", "\"<😀/\\u0008\""},
        {"\"\\ud83dx\"", "\"\xef\xbf\xbdx\""},
        {"{\"a\":1,\"a\":2}", "{\"a\":2}"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        json_auto_t *value = gr_json_read_new(cases[i][0], strlen(cases[i][0]), NULL, &err);
        json_auto_t *copy = gr_json_copy(value);
        gr_auto_buf text = {0};
        gr_json_write(&text, copy);
        assert_string_equal(text.data, gr_or(cases[i][1], cases[i][0]));
        assert_true(skips(cases[i][0], strlen(cases[i][0]), &err));
    }
}

TEST(malformed_text_is_refused_whether_read_or_skipped)
{
    static const char *const cases[][2] = {
        {"", "ends too early"},
        {"[1,]", "column 4: expected a value"},
        {"{\"a\":1,}", "expected a key"},
        {"{\n\"é\" 1}", "line 2, column 5: expected a colon"},
        {"[1}", "expected a comma or ]"},
        {"01", "more text"},
        {"1.e1", "expected a digit"},
        {"1e999", "too large"},
        {"nul", "expected a value"},
        {"\"\t\"", "control character"},
        {"\"\\x\"", "unknown escape"},
        {"\"\\u12g4\"", "hexadecimal"},
        {"\"\xc0\x80\"", "invalid UTF-8"},
        {"\"\xed\xa0\x80\"", "invalid UTF-8"},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        assert_null(gr_json_read_new(cases[i][0], strlen(cases[i][0]), NULL, &err));
        expect_contains(cases[i][0], err.text, cases[i][1]);
        if (skips(cases[i][0], strlen(cases[i][0]), &err))
            fail_msg("skipped %s", cases[i][0]);
    }
}

TEST(depth_is_bounded_above_the_api_servers_own_limit)
{
    for (int depth = 10000; depth <= 20000; depth += 10000) {
        gr_auto_buf text = {0};
        for (int i = 0; i < depth * 2; i++)
            gr_buf_add_char(&text, i < depth ? '[' : ']');
        gr_error err;
        json_auto_t *value = gr_json_read_new(text.data, text.len, NULL, &err);
        assert_int_equal(value != NULL, depth == 10000);
        assert_int_equal(skips(text.data, text.len, &err), depth == 10000);
    }
}

static void damage(char *text, size_t len)
{
    static const char bytes[] = "{}[]\",:\\ 0-9.eEu\x01\xc3\xa9\xfftn";
    for (unsigned edits = draw(3); edits > 0; edits--)
        text[draw((unsigned)len)] = bytes[draw(sizeof bytes - 1)];
}

TEST(the_reader_agrees_with_jansson)
{
    int accepted = 0, refused = 0;
    reseed();
    for (int round = 0; round < 30000; round++) {
        json_auto_t *source = json_pack("[o]", random_value_new(4));
        gr_autofree char *text = json_dumps(source, draw(2) ? JSON_ENSURE_ASCII | JSON_INDENT(1) : JSON_COMPACT);
        size_t len = strlen(text);
        damage(text, len);
        json_error_t why;
        gr_error err;
        json_auto_t *theirs = json_loadb(text, len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &why);
        json_auto_t *ours = gr_json_read_new(text, len, NULL, &err);
        bool known_gap = !theirs && (strstr(why.text, "too big") || strstr(why.text, "invalid Unicode") ||
                                     json_error_code(&why) == json_error_null_byte_in_key);
        if (!known_gap && (theirs ? !json_equal(theirs, ours) : ours != NULL))
            fail_msg("round %d: they differ on %s", round, text);
        if (ours && !skips(text, len, &err))
            fail_msg("round %d: cannot skip %s", round, text);
        *(ours ? &accepted : &refused) += 1;
    }
    assert_true(accepted > 5000 && refused > 5000);
}

/* Returns whether the text was skimmed. An exact allocation lets a sanitizer see a read past its end. */
static bool check_skim(const char *source, size_t len)
{
    gr_autofree char *text = memcpy(gr_alloc(len), source, len);
    struct scanner s = {text, .end = text + len};
    bool valid = gr_skip_value_bytewise(&s, 0);
    const char *past = gr_skim_container(text, text + len, 0);
    if (past ? !valid || past != s.at : valid && !memchr(text, ' ', len))
        fail_msg("the two paths differ on %.*s", (int)len, text);
    return past != NULL;
}

TEST(the_vector_path_agrees_with_the_portable_one)
{
    static const char *const tokens[] = {"{", "}", "[", "]", ":", ",", "\"a\"", "1", "\\", "\""};
    static const char empty[] = "[]";
    if (!gr_skim_container(empty, empty + 2, 0))
        skip();
    int skimmed = 0;
    for (unsigned number = 0; number < 1000000; number++) { /* every six tokens, across the end of a block */
        gr_auto_buf text = {0};
        gr_buf_printf(&text, "{\"%0*d\":", 53 + (int)(number % 7), 0);
        for (unsigned rest = number, i = 0; i < 6; i++, rest /= 10)
            gr_buf_add_text(&text, tokens[rest % 10]);
        skimmed += check_skim(text.data, text.len);
    }
    reseed();
    for (int round = 0; round < 100000; round++) {
        json_auto_t *source = json_pack("[o, s, o]", random_value_new(4), "\\\\\"é😀\n\\", random_value_new(5));
        gr_autofree char *text = json_dumps(source, JSON_COMPACT | (draw(2) ? JSON_ENSURE_ASCII : 0));
        size_t len = strlen(text);
        damage(text + 1, len - 1);
        skimmed += check_skim(text, draw(8) ? len : 1 + draw((unsigned)len));
    }
    assert_true(skimmed > 50000);
}

TEST(a_projection_builds_only_what_it_names)
{
    struct gr_projection *projection = gr_projection_new();
    gr_project_all(projection, "a", "x");
    gr_project_all(gr_project_items(gr_project(projection, "list")), "n");
    gr_project(projection, "bare");
    const char *text =
        "{\"\\u0061\":{\"x\":{\"y\":1},\"z\":2},\"list\":[{\"n\":1,\"m\":2},3],\"bare\":{\"k\":1},\"b\":1}";
    gr_error err;
    json_auto_t *value = gr_json_read_new(text, strlen(text), projection, &err);
    expect_json("projected", value, "{'a':{'x':{'y':1}},'list':[{'n':1},3],'bare':{}}");
    gr_projection_free(projection);
}

static bool collect_item(void *items, const struct gr_buf *text)
{
    gr_error err;
    return json_array_append_new(items, gr_json_read_new(text->data, text->len, NULL, &err)) == 0;
}

TEST(a_list_splits_into_its_items_wherever_its_pieces_end)
{
    reseed();
    for (int round = 0; round < 2000; round++) {
        json_auto_t *list = parse_new("{'kind':'[{\\\\','items':[],'metadata':{'a':{'b':[{}]}}}");
        json_auto_t *outline = gr_json_copy(list);
        for (unsigned i = draw(4); i > 0; i--) {
            json_array_append_new(gr_edit(list, "items"), json_pack("{s:o}", "}\"]", random_value_new(3)));
            json_array_append_new(gr_edit(outline, "items"), json_integer(0));
        }
        gr_auto_buf text = {0};
        gr_json_write_pretty(&text, list);

        json_auto_t *items = json_array();
        gr_cleanup(gr_splitter_free) struct gr_splitter splitter = {.receive_item = collect_item, .context = items};
        for (size_t at = 0, len; at < text.len; at += len) {
            len = 1 + draw(20);
            len = MIN(len, text.len - at);
            assert_true(gr_splitter_feed(&splitter, text.data + at, len));
        }

        gr_error err;
        json_auto_t *rest = gr_json_read_new(splitter.outline.data, splitter.outline.len, NULL, &err);
        assert_true(gr_json_equal(items, gr_get(list, "items")) && gr_json_equal(rest, outline));
    }
}

SUITE(reader, T(values_survive_reading_and_writing), T(malformed_text_is_refused_whether_read_or_skipped),
      T(depth_is_bounded_above_the_api_servers_own_limit), T(the_reader_agrees_with_jansson),
      T(the_vector_path_agrees_with_the_portable_one),
      T(a_projection_builds_only_what_it_names), T(a_list_splits_into_its_items_wherever_its_pieces_end))

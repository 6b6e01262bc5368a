#include <grapnel/base/file.h>

#include "support.h"

static uint64_t seed;

json_t *parse_new(const char *text)
{
    if (!text)
        return NULL;
    gr_autofree char *copy = gr_text_copy(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    gr_error err;
    json_t *value = gr_json_read_new(copy, strlen(copy), NULL, &err);
    if (!value)
        fail_msg("%s: %s", text, err.text);
    return value;
}

void expect_json(const char *row, const json_t *got, const char *want)
{
    json_auto_t *wanted = parse_new(want);
    gr_auto_buf text = {0};
    gr_json_write(&text, got);
    if (!gr_json_equal(got, wanted))
        fail_msg("%s: got %s, want %s", row, got ? text.data : "nothing", gr_or(want, "nothing"));
}

void expect_contains(const char *row, const char *got, const char *want)
{
    if (!got || !strstr(got, want))
        fail_msg("%s: \"%s\" lacks \"%s\"", row, gr_or(got, ""), want);
}

void reseed(void)
{
    seed = strtoull(gr_or(getenv("GRAPNEL_SEED"), "1"), NULL, 10);
}

unsigned draw(unsigned below)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(seed >> 33) % below;
}

json_t *random_value_new(int depth)
{
    static const char *const words[] = {"a", "b", "c", "name", "0", "-", "", "a/b", "m~n", "\"\\\n", "é€😀"};
    static const json_int_t integers[] = {0, 1, -1, 9007199254740992, 9007199254740993, INT64_MAX, INT64_MIN};
    static const double reals[] = {0.1, -2.5, 1e-7, 1e21, 1.7976931348623157e308, 5e-324};
    json_t *value;
    switch (draw(depth > 0 ? 10 : 5)) {
    case 0:
        return json_null();
    case 1:
        return json_boolean(draw(2));
    case 2:
        return json_integer(integers[draw(GR_COUNT(integers))]);
    case 3:
        return json_real(reals[draw(GR_COUNT(reals))]);
    case 4:
        return json_string(words[draw(GR_COUNT(words))]);
    case 5:
    case 6:
        value = json_array();
        for (unsigned i = draw(5); i > 0; i--)
            json_array_append_new(value, random_value_new(depth - 1));
        return value;
    default:
        value = json_object();
        for (unsigned i = draw(5); i > 0; i--)
            json_object_set_new(value, words[draw(draw(3) ? 4 : GR_COUNT(words))], random_value_new(depth - 1));
        return value;
    }
}

void read_upstream(const char *path, struct gr_buf *out)
{
    if (gr_is_empty(getenv("GRAPNEL_UPSTREAM_DATA")))
        skip();
    gr_autofree char *full = gr_format_new("%s/%s", getenv("GRAPNEL_UPSTREAM_DATA"), path);
    gr_error err;
    if (!gr_read_file(full, out, &err))
        fail_msg("%s", err.text);
}

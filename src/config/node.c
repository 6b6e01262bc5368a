#include <grapnel/base/clock.h>
#include <grapnel/config/node.h>
#include <grapnel/kube/names.h>

enum {
    MAX_OPTIONS = 40
};

void gr_report_free(struct gr_report *report)
{
    gr_buf_free(&report->text);
}

void gr_report_error(struct gr_report *report, const gr_error *err)
{
    gr_buf_printf(&report->text, "%s\n", err->text);
    report->mistakes++;
}

static struct gr_node placed(struct gr_node node, const json_t *value, const json_t *place)
{
    node.value = value;
    node.place = place;
    if (place)
        node.line = (int)json_integer_value(json_array_get(place, 0));
    return node;
}

struct gr_node gr_node_root(const json_t *value, const json_t *place, const char *file, struct gr_report *report)
{
    return placed((struct gr_node){.file = file, .key = "the document", .line = 1, .report = report}, value, place);
}

struct gr_node gr_node_field(struct gr_node node, const char *key)
{
    node.key = key;
    return placed(node, gr_get(node.value, key), gr_get(json_array_get(node.place, 1), key));
}

struct gr_node gr_node_item(struct gr_node node, size_t index)
{
    const json_t *place = json_array_get(json_array_get(node.place, 1), index);
    struct gr_node item = placed(node, json_array_get(node.value, index), place);
    item.index = index;
    return item;
}

GR_PRINTF(3, 0)
static void add_line(struct gr_node node, const char *level, const char *fmt, va_list args)
{
    if (node.file)
        gr_buf_printf(&node.report->text, "%s:%d: %s", node.file, node.line, level);
    gr_buf_vprintf(&node.report->text, fmt, args);
    gr_buf_add_char(&node.report->text, '\n');
}

bool gr_mistake(struct gr_node node, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    add_line(node, "", fmt, args);
    va_end(args);
    node.report->mistakes++;
    return false;
}

void gr_caution(struct gr_node node, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    add_line(node, "warning: ", fmt, args);
    va_end(args);
    node.report->warnings++;
}

bool gr_node_unknown(struct gr_node node, const char *what, const char *word, const char *const choices[])
{
    const char *nearest = gr_get_nearest(word, choices);
    if (nearest)
        return gr_mistake(node, "unknown %s \"%s\"; did you mean \"%s\"?", what, word, nearest);
    gr_auto_buf all = {0};
    for (size_t i = 0; choices[i]; i++)
        gr_buf_printf(&all, "%s%s", !i ? "" : (choices[i + 1] ? ", " : " or "), choices[i]);
    return gr_mistake(node, "unknown %s \"%s\"; use %s", what, word, gr_buf_text(&all));
}

static bool check_text(struct gr_node node, const struct gr_option *option)
{
    const char *text = json_string_value(node.value);
    if (!text)
        return gr_mistake(node, "%s must be a string, not %s%s", node.key, gr_json_type_name(node.value),
                          json_is_number(node.value) || json_is_boolean(node.value) ? "; put it in quotes" : "");
    if (!gr_is_plain_string(node.value))
        return gr_mistake(node, "%s holds a NUL character; remove it", node.key);
    return !option->choices || gr_index_of(text, option->choices) >= 0 ||
           gr_node_unknown(node, "value", text, option->choices);
}

static bool expect(struct gr_node node, bool holds, const char *wanted)
{
    return holds || gr_mistake(node, "%s must be %s", node.key, wanted);
}

bool gr_node_check_shape(struct gr_node node, const struct gr_option *option)
{
    int64_t ns;
    bool ok = true;
    switch (option->shape) {
    case GR_TEXT:
        return check_text(node, option);
    case GR_FLAG:
        return expect(node, json_is_boolean(node.value), "true or false, without quotes");
    case GR_COUNT_OF:
        return expect(node, json_is_integer(node.value) && json_integer_value(node.value) > 0,
                      "a whole number above 0");
    case GR_DURATION:
        return expect(node, gr_parse_duration(json_string_value(node.value), &ns) && ns >= 0,
                      "a duration such as 30s or 5m");
    case GR_MAP:
        return expect(node, json_is_object(node.value), "a map, such as {key: value}");
    case GR_LIST:
        return expect(node, json_is_array(node.value), "a list; start each item with \"- \"");
    case GR_TEXTS:
        gr_each_node(item, node)
            ok &= check_text(item, option);
        return ok && expect(node, json_is_array(node.value), "a list of strings, such as [a, b]");
    default:
        return true;
    }
}

static bool check_option(struct gr_node map, const struct gr_option *option)
{
    struct gr_node field = gr_node_field(map, option->name);
    if (gr_is_set(field.value) && !gr_node_check_shape(field, option))
        return false;
    bool empty = !gr_is_set(field.value) || (option->shape != GR_FLAG && option->shape != GR_ANYTHING &&
                                             gr_is_blank(field.value));
    return !option->required || !empty || gr_mistake(field, "%s is required in %s; add it", option->name, map.key);
}

bool gr_node_check(struct gr_node node, const struct gr_option *options, const struct gr_option *more)
{
    if (gr_is_set(node.value) && !json_is_object(node.value))
        return gr_mistake(node, "%s must hold a map, not %s", node.key, gr_json_type_name(node.value));
    const struct gr_option *rows[MAX_OPTIONS];
    const char *names[MAX_OPTIONS + 1];
    size_t count = 0;
    for (const struct gr_option *table = options; table; table = table == options ? more : NULL)
        for (const struct gr_option *row = table; row->name && count < MAX_OPTIONS; row++, count++)
            names[count] = (rows[count] = row)->name;
    names[count] = NULL;

    bool ok = true, misspelt[MAX_OPTIONS] = {false};
    gr_each_field(field, node.value) {
        if (gr_index_of(field.key, names) >= 0)
            continue;
        ok = gr_node_unknown(gr_node_field(node, field.key), "field", field.key, names);
        int meant = gr_index_of(gr_get_nearest(field.key, names), names);
        if (meant >= 0 && !gr_get(node.value, names[meant]))
            misspelt[meant] = true; /* one slip, one message */
    }
    for (size_t i = 0; i < count; i++)
        ok &= misspelt[i] || check_option(node, rows[i]);
    return ok;
}

bool gr_node_check_selector(struct gr_node node)
{
    static const struct gr_option selector[] = {{"matchLabels", .shape = GR_MAP},
                                                {"matchExpressions", .shape = GR_LIST},
                                                {0}};
    const struct gr_option term[] = {
        {"key", GR_TEXT, .required = true},
        {"operator", GR_TEXT, true, GR_STRINGS("In", "NotIn", "Exists", "DoesNotExist")},
        {"values", .shape = GR_TEXTS},
        {0},
    };
    bool ok = gr_node_check(node, selector, NULL);
    gr_each_node(item, gr_node_field(node, "matchExpressions"))
        ok &= gr_node_check(item, term, NULL);
    gr_auto_buf text = {0};
    gr_error err;
    return ok && (gr_selector_print(&text, node.value, &err) || gr_mistake(node, "%s: %s", node.key, err.text));
}

int64_t gr_get_duration_ms(const json_t *map, const char *key, int64_t fallback)
{
    int64_t ns;
    return gr_parse_duration(gr_get_str(map, key), &ns) ? ns / 1000000 : fallback;
}

/* Label selectors: matching, and the text form that kubectl and the API's labelSelector parameter take.
 * A term is one entry of matchExpressions. */
#include <grapnel/kube/names.h>

enum selector_operator {
    IN,
    NOT_IN,
    EXISTS,
    ABSENT
};
static const char *const OPERATORS[] = {"In", "NotIn", "Exists", "DoesNotExist", NULL};

static bool term_matches(const json_t *term, const json_t *labels)
{
    const char *value = gr_get_str(labels, gr_get_text(term, "key"));
    switch (gr_index_of(gr_get_str(term, "operator"), OPERATORS)) {
    case IN:
        return gr_list_has(gr_get(term, "values"), value);
    case NOT_IN:
        return !gr_list_has(gr_get(term, "values"), value);
    case EXISTS:
        return value != NULL;
    case ABSENT:
        return value == NULL;
    default:
        return false;
    }
}

bool gr_selector_matches(const json_t *selector, const json_t *labels)
{
    gr_each_field(label, gr_get(selector, "matchLabels"))
        if (!gr_json_equal(label.value, gr_get_same(labels, &label)))
            return false;
    gr_each(term, gr_get(selector, "matchExpressions"))
        if (!term_matches(term, labels))
            return false;
    return true;
}

bool gr_selector_is_empty(const json_t *selector)
{
    return gr_is_blank(gr_get(selector, "matchLabels")) && gr_is_blank(gr_get(selector, "matchExpressions"));
}

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t");
}

/* Moves past token, if that is what comes next. */
static bool take(const char **at, const char *token)
{
    skip_spaces(at);
    if (!gr_starts_with(*at, token))
        return false;
    *at += strlen(token);
    return true;
}

/* A key or a value, which may be empty. */
static json_t *word_new(const char **at)
{
    skip_spaces(at);
    const char *start = *at;
    size_t len = strcspn(start, " \t,()=!");
    *at += len;
    return json_stringn_nocheck(start, len);
}

static bool parse_set(const char **at, json_t *term, enum selector_operator relation)
{
    gr_set_text(term, OPERATORS[relation], "operator");
    if (!take(at, "("))
        return false;
    do
        json_array_append_new(gr_edit_list(term, "values"), word_new(at));
    while (take(at, ","));
    return take(at, ")");
}

static void parse_value(const char **at, json_t *term, enum selector_operator relation)
{
    gr_set_text(term, OPERATORS[relation], "operator");
    json_array_append_new(gr_edit_list(term, "values"), word_new(at));
}

static bool parse_term(const char **at, json_t *term)
{
    bool is_negated = take(at, "!");
    gr_put(term, word_new(at), "key");

    if (is_negated)
        gr_set_text(term, OPERATORS[ABSENT], "operator");
    else if (take(at, "!="))
        parse_value(at, term, NOT_IN);
    else if (take(at, "==") || take(at, "="))
        parse_value(at, term, IN);
    else if (take(at, "in"))
        return parse_set(at, term, IN);
    else if (take(at, "notin"))
        return parse_set(at, term, NOT_IN);
    else
        gr_set_text(term, OPERATORS[EXISTS], "operator");
    return true;
}

/* After a failure, *at is where the mistake is. */
static bool parse_terms(const char **at, json_t *selector)
{
    skip_spaces(at);
    if (!**at)
        return true;

    do {
        json_auto_t *term = json_object();
        if (!parse_term(at, term))
            return false;
        json_array_append(gr_edit_list(selector, "matchExpressions"), term);
    } while (take(at, ","));
    return !**at;
}

json_t *gr_selector_parse_new(const char *text, gr_error *err)
{
    json_auto_t *selector = json_object();
    const char *at = text;
    if (!parse_terms(&at, selector)) {
        gr_fail(err, GR_INVALID, "the selector \"%s\" is malformed at character %td", text, at - text + 1);
        return NULL;
    }

    /* Printing is what checks the keys and the values. */
    gr_auto_buf printed = {0};
    if (!gr_selector_print(&printed, selector, err))
        return NULL;
    return gr_steal(selector);
}

static bool check_term(const json_t *term, gr_error *err)
{
    const char *key = gr_get_text(term, "key");
    if (!gr_is_plain_string(gr_get(term, "key")) || !gr_is_label_key(key))
        return gr_fail(err, GR_INVALID, "\"%s\" is not a label key", key);

    int relation = gr_index_of(gr_get_str(term, "operator"), OPERATORS);
    bool takes_values = relation == IN || relation == NOT_IN;
    bool has_values = json_array_size(gr_get(term, "values")) > 0;
    if (relation < 0 || takes_values != has_values)
        return gr_fail(err, GR_INVALID, "%s: use In or NotIn with values, or Exists or DoesNotExist without", key);

    gr_each(value, gr_get(term, "values"))
        if (!gr_is_plain_string(value) || !gr_is_label_value(json_string_value(value)))
            return gr_fail(err, GR_INVALID, "%s: a label value is a string of " GR_LABEL_SYNTAX, key);
    return true;
}

static void print_values(struct gr_buf *out, const json_t *values, const char *before_one, const char *before_many)
{
    if (json_array_size(values) == 1) {
        gr_buf_printf(out, "%s%s", before_one, json_string_value(json_array_get(values, 0)));
        return;
    }

    gr_buf_printf(out, " %s (", before_many);
    gr_each(value, values) {
        if (gr_index(value) > 0)
            gr_buf_add_char(out, ',');
        gr_buf_add_text(out, json_string_value(value));
    }
    gr_buf_add_char(out, ')');
}

static void print_term(struct gr_buf *out, const json_t *term)
{
    int relation = gr_index_of(gr_get_str(term, "operator"), OPERATORS);
    if (relation == ABSENT)
        gr_buf_add_char(out, '!');
    gr_buf_add_text(out, gr_get_text(term, "key"));

    if (relation == IN)
        print_values(out, gr_get(term, "values"), "=", "in");
    else if (relation == NOT_IN)
        print_values(out, gr_get(term, "values"), "!=", "notin");
}

static int by_key(const json_t *a, const json_t *b)
{
    return strcmp(gr_get_text(a, "key"), gr_get_text(b, "key"));
}

bool gr_selector_print(struct gr_buf *out, const json_t *selector, gr_error *err)
{
    json_auto_t *terms = json_array();
    gr_each_field(label, gr_get(selector, "matchLabels"))
        json_array_append_new(terms, json_pack("{s:o, s:s, s:[O]}",
                                               "key", json_stringn_nocheck(label.key, label.key_len),
                                               "operator", OPERATORS[IN],
                                               "values", label.value));
    json_array_extend(terms, (json_t *)gr_get(selector, "matchExpressions"));
    gr_list_sort(terms, by_key);

    gr_each(term, terms) {
        if (!check_term(term, err))
            return false;
        if (gr_index(term) > 0)
            gr_buf_add_char(out, ',');
        print_term(out, term);
    }
    return true;
}

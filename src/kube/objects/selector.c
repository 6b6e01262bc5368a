#include <grapnel/kube/names.h>

enum verb {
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

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t");
    bool found = gr_starts_with(*at, token);
    *at += found ? strlen(token) : 0;
    return found;
}

static json_t *word_new(const char **at)
{
    take(at, "");
    size_t len = strcspn(*at, " \t,()=!");
    *at += len;
    return json_stringn_nocheck(*at - len, len);
}

static bool parse_set(const char **at, json_t *values)
{
    if (!take(at, "("))
        return false;
    do
        json_array_append_new(values, word_new(at));
    while (take(at, ","));
    return take(at, ")");
}

static bool parse_term(const char **at, json_t *term)
{
    enum verb verb = take(at, "!") ? ABSENT : EXISTS;
    gr_put(term, word_new(at), "key");
    bool ok = true;
    if (verb == EXISTS) {
        bool unequal = take(at, "!=");
        if (unequal || take(at, "==") || take(at, "=")) {
            verb = unequal ? NOT_IN : IN;
            json_array_append_new(gr_edit_list(term, "values"), word_new(at));
        } else if (**at == 'i' || **at == 'n') {
            verb = **at == 'i' ? IN : NOT_IN;
            ok = take(at, verb == IN ? "in" : "notin") && parse_set(at, gr_edit_list(term, "values"));
        }
    }
    gr_set_text(term, OPERATORS[verb], "operator");
    return ok;
}

json_t *gr_selector_parse_new(const char *text, gr_error *err)
{
    json_auto_t *selector = json_object();
    const char *at = text;
    bool ok = true;
    for (bool more = take(&at, "") && *at; ok && more; more = take(&at, ",")) {
        json_auto_t *term = json_object();
        ok = parse_term(&at, term);
        json_array_append(gr_edit_list(selector, "matchExpressions"), term);
    }
    if (!ok || *at) {
        gr_fail(err, GR_INVALID, "the selector \"%s\" is malformed at character %td", text, at - text + 1);
        return NULL;
    }
    gr_auto_buf checked = {0};
    return gr_selector_print(&checked, selector, err) ? json_incref(selector) : NULL;
}

static bool print_term(struct gr_buf *out, const json_t *term, gr_error *err)
{
    const char *key = gr_get_text(term, "key");
    const json_t *values = gr_get(term, "values");
    int verb = gr_index_of(gr_get_str(term, "operator"), OPERATORS);
    if (!gr_is_plain_string(gr_get(term, "key")) || !gr_is_label_key(key))
        return gr_fail(err, GR_INVALID, "\"%s\" is not a label key", key);
    if (verb < 0 || (verb < EXISTS) != (json_array_size(values) > 0))
        return gr_fail(err, GR_INVALID, "%s: use In or NotIn with values, or Exists or DoesNotExist without", key);

    bool is_set = json_array_size(values) > 1;
    gr_buf_printf(out, "%s%s", verb == ABSENT ? "!" : "", key);
    if (verb < EXISTS)
        gr_buf_add_text(out, is_set ? (verb == IN ? " in (" : " notin (") : (verb == IN ? "=" : "!="));
    gr_each(value, values) {
        if (!gr_is_plain_string(value) || !gr_is_label_value(json_string_value(value)))
            return gr_fail(err, GR_INVALID, "%s: a label value is a string of " GR_LABEL_SYNTAX, key);
        gr_buf_printf(out, "%s%s", gr_index(value) ? "," : "", json_string_value(value));
    }
    gr_buf_add(out, ")", is_set);
    return true;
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
                                               "operator", "In",
                                               "values", label.value));
    json_array_extend(terms, (json_t *)gr_get(selector, "matchExpressions"));
    gr_list_sort(terms, by_key);
    gr_each(term, terms) {
        gr_buf_add(out, ",", gr_index(term) > 0);
        if (!print_term(out, term, err))
            return false;
    }
    return !gr_memory_failed() || gr_fail_memory(err);
}

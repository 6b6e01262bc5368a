/* Rewrites a policy on Pods for the templates of workloads. */
#include "autogen.h"
#include "policy/workloads.h"

#include <ctype.h>

static const struct gr_option settings_fields[] = {
    {"podControllers", .shape = GR_MAP},
    {"validatingAdmissionPolicy", .shape = GR_MAP},
    {"mutatingAdmissionPolicy", .shape = GR_MAP},
    {0},
};

static const char *const controllers[] = {
    "daemonsets",
    "deployments",
    "replicasets",
    "statefulsets",
    "jobs",
    "cronjobs",
    NULL,
};

static const struct gr_option controller_fields[] = {
    {"controllers", .shape = GR_TEXTS},
    {0},
};

void gr_check_autogen(struct gr_node settings)
{
    struct gr_node pod_controllers = gr_node_field(settings, "podControllers");
    if (!json_is_object(settings.value) || !gr_node_check(settings, settings_fields, NULL) ||
        !gr_node_check(pod_controllers, controller_fields, NULL))
        return;

    gr_each_node(item, gr_node_field(pod_controllers, "controllers")) {
        const char *name = json_string_value(item.value);
        if (gr_index_of(name, controllers) < 0 && !gr_streq(name, "none"))
            gr_caution(item, "autogen knows no %s, and passes it over%s", name, gr_suggest("", name, controllers).text);
    }
}

static bool is_only(const json_t *list, const char *text)
{
    return json_array_size(list) == 1 && gr_list_has(list, text);
}

static bool is_only_about_pods(const struct gr_match *match)
{
    if (match->rule_count != 1 || match->object_selector)
        return false;
    const struct gr_resource_rule *rule = match->rules;
    return is_only(rule->groups, "") && is_only(rule->versions, "v1") && is_only(rule->resources, "pods") &&
           json_array_size(rule->names) == 0;
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of whichever of them the text starts with, or 0. */
static size_t length_of_start(const char *text, const char *const choices[])
{
    for (; *choices; choices++)
        if (gr_starts_with(text, *choices))
            return strlen(*choices);
    return 0;
}

/* Each of these two gives the length of the object's name, if the text at that place reads a part of the Pod. */
static size_t find_in_validation(GR_UNUSED const char *start, const char *at)
{
    size_t len = length_of_start(at, GR_STRINGS("object.", "oldObject."));
    size_t field_len = len ? length_of_start(at + len, GR_STRINGS("spec", "metadata")) : 0;
    if (!field_len)
        return 0;

    /* A template has no namespace. */
    const char *rest = at + len + field_len;
    if (gr_starts_with(rest, ".namespace") && !is_word_character(rest[strlen(".namespace")]))
        return 0;
    return len;
}

static size_t find_in_mutation(const char *start, const char *at)
{
    if (at > start && is_word_character(at[-1]))
        return 0;
    size_t len = length_of_start(at, GR_STRINGS("object.", "oldObject.", "Object."));
    if (!len || !length_of_start(at + len, GR_STRINGS("spec", "metadata.labels", "metadata.annotations")))
        return 0;
    return len;
}

struct rewriter {
    const char *const *template_path;
    size_t (*find)(const char *start, const char *at);
};

static void add_rewritten(struct gr_buf *out, const char *text, const struct rewriter *rewriter)
{
    const char *at = text;
    while (*at) {
        size_t len = rewriter->find(text, at);
        gr_buf_add(out, at, MAX(len, 1));
        at += MAX(len, 1);
        for (const char *const *key = rewriter->template_path; len && *key; key++)
            gr_buf_printf(out, "%s.", *key);
    }
}

static json_t *rewritten_new(const json_t *value, const struct rewriter *rewriter)
{
    if (json_is_string(value)) {
        gr_auto_buf text = {0};
        add_rewritten(&text, json_string_value(value), rewriter);
        return gr_string_new(gr_buf_text(&text));
    }

    json_t *copy = json_copy((json_t *)value);
    gr_each(item, value)
        json_array_set_new(copy, gr_index(item), rewritten_new(item, rewriter));
    gr_each_field(field, value)
        gr_put_same(copy, &field, rewritten_new(field.value, rewriter));
    return copy;
}

static const char *find_closing_brace(const char *inside)
{
    int depth = 1;
    for (const char *at = inside; *at; at++) {
        if (*at == '{')
            depth++;
        else if (*at == '}')
            depth--;
        if (depth == 0)
            return at;
    }
    return NULL;
}

/* Turns a leading Object{FIELDS} into Object{spec: Object.spec{template: Object.spec.template{FIELDS}}}. */
static json_t *nested_new(const json_t *expression, const char *const template_path[])
{
    const char *blanks = " \t\r\n";
    const char *text = json_string_value(expression);
    if (!text)
        return NULL;
    text += strspn(text, blanks);
    if (!gr_starts_with(text, "Object"))
        return gr_share_new(expression);
    const char *opening = text + strlen("Object") + strspn(text + strlen("Object"), blanks);
    const char *closing = *opening == '{' ? find_closing_brace(opening + 1) : NULL;
    if (!closing)
        return gr_share_new(expression);

    gr_auto_buf out = {0};
    gr_auto_buf type = {0};
    gr_auto_buf closings = {0};
    gr_buf_add_text(&out, "Object");
    for (const char *const *key = template_path; *key; key++) {
        gr_buf_printf(&type, ".%s", *key);
        gr_buf_printf(&out, "{%s: Object%s", *key, gr_buf_text(&type));
        gr_buf_add_char(&closings, '}');
    }
    gr_buf_add(&out, opening, (size_t)(closing - opening));
    gr_buf_printf(&out, "%s%s", gr_buf_text(&closings), closing);
    return gr_string_new(gr_buf_text(&out));
}

/* Of a mutating policy, Kyverno rewrites neither the variables nor a JSONPatch. */
static json_t *mutating_spec_new(const json_t *spec, const char *const template_path[])
{
    const struct rewriter rewriter = {template_path, find_in_mutation};
    json_t *copy = gr_json_copy(spec);
    gr_each(condition, gr_get(copy, "matchConditions"))
        gr_put(condition, rewritten_new(gr_get(condition, "expression"), &rewriter), "expression");
    gr_each(mutation, gr_get(copy, "mutations")) {
        json_t *configuration = gr_edit(mutation, "applyConfiguration");
        json_auto_t *rewritten = rewritten_new(gr_get(configuration, "expression"), &rewriter);
        gr_put(configuration, nested_new(rewritten, template_path), "expression");
    }
    return copy;
}

static json_t *spec_new(const struct policy *policy, const json_t *spec, const char *const template_path[])
{
    if (policy->mutations.count)
        return mutating_spec_new(spec, template_path);
    return rewritten_new(spec, &(struct rewriter){template_path, find_in_validation});
}

static void compile_copy(struct policy *copy, const struct policy_parts *original)
{
    /* Its warnings would repeat the original's. It has the same shape, and so the same places. */
    gr_auto_report report = {0};
    struct gr_node spec = original->spec;
    spec.value = copy->generated;
    spec.report = &report;

    struct policy_parts parts = gr_usual_parts(spec);
    parts.replaces_atomic = original->replaces_atomic;
    gr_compile_parts(copy, &parts);
    if (report.mistakes)
        gr_mistake(original->spec, "autogen's copy for workloads is wrong:\n%s", gr_trim(report.text.data));
}

/* One copy serves all the workloads that have their template in one place. */
static void add_copy(struct policy *policy, const struct policy_parts *parts, const char *const template_path[])
{
    const json_t *wanted = gr_get(parts->spec.value, "autogen", "podControllers", "controllers");
    unsigned operations = policy->match->rules[0].operations;
    json_auto_t *constraints = json_object();
    for (const struct workload *workload = gr_workloads; workload->resource; workload++) {
        bool is_wanted = !gr_is_set(wanted) || gr_list_has(wanted, workload->resource);
        if (is_wanted && workload->template_path == template_path && gr_index_of(workload->resource, controllers) >= 0)
            gr_add_workload_rule(gr_edit_list(constraints, "resourceRules"), workload, operations);
    }
    if (!gr_get(constraints, "resourceRules"))
        return;

    struct policy *copy = gr_policy_new(policy->source, policy->dialect);
    if (!copy)
        return;
    copy->match = gr_match_new(gr_steal(constraints));
    copy->generated = spec_new(policy, parts->spec.value, template_path);
    compile_copy(copy, parts);

    struct policy **slot = NULL;
    if (copy->match)
        slot = gr_append(policy->copies, policy->copy_count);
    if (slot)
        *slot = copy;
    else
        gr_policy_release(copy);
}

void gr_autogen(struct policy *policy, const struct policy_parts *parts)
{
    if (!policy->match || !is_only_about_pods(policy->match))
        return;
    add_copy(policy, parts, gr_template_in_spec);
    add_copy(policy, parts, gr_template_in_job_template);
}

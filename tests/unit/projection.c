/* Random rules over random objects: a projected review gets the same answer as one read whole. */
#include <grapnel/api/admission.h>
#include <grapnel/handlers/load.h>
#include <grapnel/kube/offline.h>

#include "support.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PICK(...) ((const char *[]){__VA_ARGS__})[draw(GR_COUNT(((const char *[]){__VA_ARGS__})))]

static json_t *path_new(bool pointer)
{
    gr_auto_buf path = {0};
    gr_buf_add_text(&path, pointer ? "/spec" : "spec");
    for (unsigned steps = 1 + draw(2); steps > 0; steps--)
        gr_buf_printf(&path, "%c%s", pointer ? '/' : '.',
                      pointer ? PICK("a", "b", "c", "0", "-") : PICK("a", "b", "c"));
    return json_string(path.data);
}

static json_t *expression_new(void)
{
    json_auto_t *path = path_new(false);
    const char *form = PICK("${object.%s}", "${has(object.%s)}", "${size(object.%s)}", "${object.%s.map(x, x)}",
                            "${object.%s.exists(x, has(x.a))}", "${object.%s.all(k, v, v.?b.orValue(1) != null)}",
                            "${'a' in object.%s}", "${object.%s[0].a}", "${object.%s.filter(x, true)}",
                            "${object.%s.filter(x, has(x.a)).map(x, x.b.c)}", "${object.%s.orValue(1).a}");
    const char *mark = strstr(form, "%s");
    return gr_string_format_new("%.*s%s%s", (int)(mark - form), form, json_string_value(path), mark + 2);
}

static json_t *mutation_new(int depth)
{
    if (!draw(4))
        return json_pack("{s:{s:o}}", "mergePatch", "computed", expression_new());
    const char *top = depth ? PICK("a", "b", "name") : "spec";
    switch (draw(depth < 2 ? 7 : 5)) {
    case 0:
        return json_pack("{s:{s:s?}}", PICK("labels", "annotations"), PICK("a", "b"), PICK("x", NULL));
    case 1:
    case 2:
        return json_pack("{s:{s:{s:o}}}", PICK("defaults", "mergePatch", "apply"), top, PICK("a", "b"),
                         random_value_new(2));
    case 3:
        return json_pack("{s:[{s:s, s:o, s:o, s:o}]}", "jsonPatch",
                         "op", PICK("add", "add", "remove", "replace", "move", "copy", "test"),
                         "path", path_new(true), "from", path_new(true), "value", random_value_new(1));
    case 4:
        return json_pack("{s:{s:o, s:s, s:{s:s, s:o}, s:s, s:s}}", "listItem",
                         "list", depth ? json_string(top) : path_new(false), "key", "name",
                         "item", "name", PICK("a", "b"), "c", random_value_new(1),
                         "position", PICK("First", "Last"), "ifPresent", PICK("Keep", "Merge", "Replace"));
    default:
        return json_pack("{s:{s:o, s:[o]}}", "forEach",
                         "list", depth ? json_string(top) : json_string(PICK("spec.a", "spec.b", "spec.b.a")),
                         "mutations", mutation_new(depth + 1));
    }
}

static struct gr_setup *setup_new(const struct gr_buf *text)
{
    int fd = memfd_create("rules", 0);
    dprintf(fd, "%s", text->data);
    gr_autofree char *path = gr_format_new("/proc/self/fd/%d", fd);
    gr_auto_report report = {0};
    struct gr_setup *setup = gr_setup_load_new(GR_STRINGS(path), GR_TOP_LEVEL, &report);
    close(fd);
    if (!setup)
        fail_msg("%s%s", report.text.data, text->data);
    return setup;
}

static json_t *rule_new(unsigned number)
{
    json_t *rule = parse_new(
        "{'apiVersion':'grapnel/v1','kind':'Rule','spec':{'matchConstraints':{'resourceRules':[{'apiGroups':[''],"
        "'apiVersions':['v1'],'resources':['pods'],'operations':['*']}]}}}");
    gr_put(rule, gr_string_format_new("r%u", number), "metadata", "name");
    return rule;
}

static struct gr_setup *random_setup_new(struct gr_buf *text)
{
    for (unsigned i = 1 + draw(3); i > 0; i--) {
        json_auto_t *rule = rule_new(i);
        gr_set_text(rule, PICK("Ignore", "Ignore", "Fail"), "spec", "failurePolicy");
        if (draw(4)) /* a rule for Pod updates has their spec read whole, which would hide mistakes */
            gr_put(json_array_get(gr_get(rule, "spec", "matchConstraints", "resourceRules"), 0),
                   json_pack("[s]", "CREATE"), "operations");
        if (!draw(4))
            gr_set_text(rule, "x", "spec", "matchConstraints", "objectSelector", "matchLabels", "a");
        for (unsigned m = 1 + draw(2); m > 0; m--)
            json_array_append_new(gr_edit_list(rule, "spec", "mutations"), mutation_new(0));
        gr_buf_add_text(text, "\n---\n");
        gr_json_write(text, rule);
    }
    return setup_new(text);
}

/* An expression over the object, the variables from v(first_variable) to v2, and inside a macro, its x. */
static void add_expression(struct gr_buf *out, int depth, unsigned first_variable, bool has_local)
{
    if (depth == 0 || !draw(5)) {
        if (has_local && draw(2))
            gr_buf_add_text(out, "x");
        else if (first_variable < 3 && draw(2))
            gr_buf_printf(out, "variables.v%u", first_variable + draw(3 - first_variable));
        else
            gr_buf_add_text(out, PICK("object.spec", "object.spec.a", "object.spec.a", "object.spec.b"));
        return;
    }

    /* $ is another expression, and @ is one that can also use x. */
    const char *form = PICK("$.a", "$.b", "$.?a.orValue($)", "$.?name.or($.?b).value()", "$[1]", "$[size($) - 1]",
                            "($ + $)", "[$, $]", "[?$.?a]", "{'a': $}", "(has($.a) ? $ : $)", "dyn($)", "size($)",
                            "($ == $)", "($ != null)", "('a' in $)", "$.map(x, @)", "$.map(x, has(@.a), @)",
                            "$.filter(x, has(@.b))", "$.exists(x, @ == 1)", "$.transformList(k, x, @)",
                            "$.transformMap(k, x, @)", "$.sortBy(x, size(@))", "cel.bind(x, $, @)",
                            "$.?a.optMap(x, @).orValue($)", "optional.of($).optFlatMap(x, @.?b).orValue(0)");
    for (; *form; form++) {
        if (*form == '$' || *form == '@')
            add_expression(out, depth - 1, first_variable, has_local || *form == '@');
        else
            gr_buf_add_char(out, *form);
    }
}

static json_t *random_text_new(const char *before, unsigned first_variable, const char *after)
{
    gr_auto_buf text = {0};
    add_expression(&text, 2, first_variable, false);
    return gr_string_format_new("%s%s%s", before, text.data, after);
}

/* Each rule puts its result in the patch, and its error in a warning. */
static struct gr_setup *setup_with_variables_new(struct gr_buf *text)
{
    for (unsigned i = 1 + draw(2); i > 0; i--) {
        json_auto_t *rule = rule_new(i);
        gr_set_text(rule, "Ignore", "spec", "failurePolicy");
        for (unsigned v = 0; v < 3; v++)
            json_array_insert_new(gr_edit_list(rule, "spec", "variables"), draw(v + 1),
                                  json_pack("{s:o, s:o}", "name", gr_string_format_new("v%u", v),
                                            "expression", random_text_new("", v + 1, "")));
        json_t *operation = json_pack("{s:s, s:o}", "op", "add", "path", gr_string_format_new("/result%u", i));
        gr_put(operation, random_text_new("${", 0, "}"), "value");
        gr_put(rule, json_pack("[{s:[o]}]", "jsonPatch", operation), "spec", "mutations");
        gr_put(json_array_get(gr_get(rule, "spec", "matchConstraints", "resourceRules"), 0),
               json_pack("[s]", "CREATE"), "operations");
        gr_buf_add_text(text, "\n---\n");
        gr_json_write(text, rule);
    }
    return setup_new(text);
}

static json_t *pod_new(void)
{
    return json_pack("{s:{s:{s:s, s:s}}, s:{s:[o, {s:o, s:o}], s:{s:o, s:o}, s:o}}",
                     "metadata", "labels", "a", PICK("x", "y"), "other", "z",
                     "spec",
                     "a", random_value_new(2), "a", random_value_new(2), "name", random_value_new(0),
                     "b", "a", random_value_new(3), "b", random_value_new(2),
                     "c", random_value_new(3));
}

static void write_random_review(struct gr_buf *out)
{
    bool update = !draw(4);
    json_auto_t *review = parse_new("{'apiVersion':'admission.k8s.io/v1','kind':'AdmissionReview','request':"
                                    "{'uid':'u','resource':{'group':'','version':'v1','resource':'pods'}}}");
    gr_set_text(review, update ? "UPDATE" : "CREATE", "request", "operation");
    gr_put(review, pod_new(), "request", "object");
    gr_put(review, update ? pod_new() : json_null(), "request", "oldObject");
    (draw(8) ? gr_json_write : gr_json_write_pretty)(out, review);
}

/* Returns how many of the answers had a patch. */
static int compare_answers(struct gr_setup *(*draw_setup_new)(struct gr_buf *text))
{
    int patched = 0;
    gr_auto_cluster *cluster = gr_cluster_offline_new(NULL, NULL);
    reseed();
    for (int round = 0; round < 1500; round++) {
        gr_auto_buf rules = {0};
        gr_auto_setup *setup = draw_setup_new(&rules);
        for (int i = 0; i < 10; i++) {
            gr_auto_buf review = {0}, projected = {0}, whole = {0};
            gr_auto_session session = {0};
            gr_error err;
            write_random_review(&review);
            struct gr_kube kube = {.cluster = cluster, .session = &session};
            struct gr_admission admission = {setup, &kube, .webhook.role = GR_MUTATES};
            assert_true(gr_admit(&admission, review.data, review.len, &projected, &err));
            admission.read_whole = true;
            assert_true(gr_admit(&admission, review.data, review.len, &whole, &err));
            if (!gr_streq(projected.data, whole.data)) {
                printf("%s\n%s\n", rules.data, review.data); /* too long for cmocka's message */
                fail_msg("projected: %swhole: %s", projected.data, whole.data);
            }
            patched += strstr(whole.data, "JSONPatch") != NULL;
        }
    }
    return patched;
}

TEST(projection_never_changes_an_answer)
{
    assert_true(compare_answers(random_setup_new) > 3000);
}

TEST(nor_does_a_projection_through_variables_and_macros)
{
    assert_true(compare_answers(setup_with_variables_new) > 3000);
}

SUITE(projection, T(projection_never_changes_an_answer), T(nor_does_a_projection_through_variables_and_macros))

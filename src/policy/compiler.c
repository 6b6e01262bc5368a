/* Compiles a rule's expressions, and follows what each depends on. */
#include "scope.h"

#include <ctype.h>

static void compile_definition(struct compiler *c, struct definition *d);

static void note_use(void *context, size_t variable)
{
    struct compiler *c = context;
    if (variable == OLD_OBJECT || variable == REQUEST)
        c->needs |= NEEDS_REQUEST;
    if (variable == OBJECT || variable == OLD_OBJECT)
        c->needs |= NEEDS_OBJECT;
    if (variable == NAMESPACE_OBJECT)
        gr_unit_grant(c->unit, (struct gr_right){"", "namespaces", .verbs = "get"});
    if (variable < FIRST_DEFINED || variable >= FIRST_DEFINED + c->definitions->count)
        return;
    struct definition *d = &c->definitions->items[variable - FIRST_DEFINED];
    if (d->progress == COMPILING)
        gr_mistake(d->source, "%s depends on itself", d->name);
    compile_definition(c, d);
    c->needs |= d->needs;
}

/* Takes a projection of what something reads of the request. */
static void take_request_reads(struct compiler *c, struct gr_projection *request)
{
    if (!request)
        return;

    if (request->whole || request->items)
        c->needs |= NEEDS_REQUESTER;
    for (const struct gr_projection *field = request->fields; field; field = field->sibling)
        if (gr_streq(field->key, "userInfo"))
            c->needs |= NEEDS_REQUESTER;
    gr_projection_free(request);
}

struct gr_cel_program *gr_compile_expression(struct compiler *c, struct gr_node node)
{
    if (!json_is_string(node.value))
        return NULL;
    gr_error err;
    const char *source = json_string_value(node.value);
    struct gr_cel_program *program =
        gr_cel_compile_new(source, &(struct gr_cel_names){c->names, note_use, .context = c}, NULL, &err);
    if (!program)
        gr_mistake(node, "%s%s", gr_starts_with(source, "${") ? "write this expression without ${ }: " : "", err.text);

    struct gr_projection *roots[MAX_NAMES] = {[REQUEST] = gr_projection_new()};
    gr_cel_project(program, roots);
    take_request_reads(c, roots[REQUEST]);
    return program;
}

static bool locate(struct gr_node node, const json_t *value, struct gr_node *out)
{
    bool found = node.value == value;
    if (found)
        *out = node;
    gr_each_node(item, node)
        found = found || locate(item, value, out);
    gr_each_field(field, node.value)
        found = found || locate(gr_node_field(node, field.key), value, out);
    return found;
}

struct gr_template *gr_compile_template(struct compiler *c, struct gr_node node)
{
    gr_error err;
    const json_t *at;
    struct gr_template *template =
        gr_template_new(node.value, &(struct gr_cel_names){c->names, note_use, .context = c}, &at, &err);
    if (!template && locate(node, at, &node))
        gr_mistake(node, "%s", err.text);
    return template;
}

void gr_grant_kind(struct gr_unit *unit, struct gr_node about, const char *verbs)
{
    const char *api_version = gr_api_version_of(about.value), *kind = gr_kind_of(about.value);
    if (!*api_version || !*kind || gr_is_templated(api_version) || gr_is_templated(kind))
        gr_mistake(about, "%s needs a literal apiVersion and kind, so that its rights can be worked out", about.key);
    struct gr_group_version type = gr_split_api_version(api_version);
    struct gr_name plural = gr_guess_plural(kind);
    const char *resource = gr_or(gr_get_str(about.value, "resource"), plural.text);
    gr_unit_grant(unit, (struct gr_right){type.group, resource, .verbs = verbs});
    gr_resource_set_add(&unit->needs.served, api_version, resource, NULL);
}

static void check_computed_selector(struct compiler *c, struct gr_node selector)
{
    struct gr_template *alone = gr_compile_template(c, selector);
    if (!gr_template_is_lone(alone))
        gr_mistake(selector, "a selector in text cannot hold an expression; use matchLabels or matchExpressions");
    gr_template_free(alone);
}

/* Discovery takes a kind in any case, and also its plural. */
static bool looks_up_secrets(const json_t *lookup)
{
    const char *kind = gr_kind_of(lookup);
    return gr_is_in_group(gr_api_version_of(lookup), "") &&
           (strcasecmp(kind, "Secret") == 0 || strcasecmp(kind, "secrets") == 0);
}

static void compile_lookup(struct compiler *c, struct definition *d)
{
    struct gr_node selector = gr_node_field(d->source, "labelSelector");
    bool named = gr_is_set(gr_get(d->source.value, "objectName"));
    if (named == gr_is_set(selector.value))
        gr_mistake(d->source, "a lookup has either objectName or labelSelector; use labelSelector: {} for all");
    static const struct gr_option fields[] = {
        {"matchLabels", .shape = GR_MAP}, {"matchExpressions", .shape = GR_LIST}, {0}};
    if (json_is_object(selector.value))
        gr_node_check(selector, fields, NULL);
    gr_grant_kind(c->unit, d->source, named ? "get" : "list");
    d->lookup = gr_compile_template(c, d->source);
    if (d->lookup && gr_is_templated(json_string_value(selector.value)))
        check_computed_selector(c, selector);
    if (looks_up_secrets(d->source.value))
        c->needs |= NEEDS_SECRET;

    struct gr_projection *roots[MAX_NAMES] = {[REQUEST] = gr_projection_new()};
    gr_template_project(d->lookup, roots);
    take_request_reads(c, roots[REQUEST]);
}

static void compile_definition(struct compiler *c, struct definition *d)
{
    if (d->progress != WAITING)
        return;
    unsigned outer_needs = c->needs;
    d->progress = COMPILING;
    c->needs = 0;
    if (gr_starts_with(d->name, "variables."))
        d->variable = gr_compile_expression(c, gr_node_field(d->source, "expression"));
    else
        compile_lookup(c, d);
    d->needs = c->needs;
    d->progress = COMPILED;
    c->needs = outer_needs;
}

static void declare(struct definitions *all, struct gr_node list, const struct gr_option *fields)
{
    gr_each_node(source, list) {
        const char *name = gr_get_text(source.value, "name"), *end = name;
        struct definition d = {.source = source};
        gr_print(d.name, sizeof d.name, "%s.%s", list.key, name);
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        if (!gr_node_check(source, fields, NULL))
            d.progress = COMPILED;
        else if (*end || isdigit((unsigned char)*name) || end - name > 63)
            gr_mistake(source, "\"%s\" cannot be named in an expression; use letters, digits and _", name);
        else if (gr_get_item(list.value, "name", name) != source.value)
            gr_mistake(source, "%s is defined twice", d.name);
        bool has_room = all->count < MAX_DEFINED ||
                        gr_mistake(source, "a rule has at most %d variables and lookups", MAX_DEFINED);
        struct definition *slot = has_room ? gr_append(all->items, all->count) : NULL;
        if (slot)
            *slot = d;
    }
}

void gr_compiler_begin(struct compiler *c, struct gr_node spec)
{
    static const struct gr_option variable[] = {{"name", GR_TEXT, .required = true},
                                                {"expression", GR_TEXT, .required = true},
                                                {0}};
    static const struct gr_option lookup[] = {
        {"name", GR_TEXT, .required = true},
        {"apiVersion", GR_TEXT, .required = true},
        {"kind", GR_TEXT, .required = true},
        {"resource", .shape = GR_TEXT},
        {"namespace", .shape = GR_TEXT},
        {"objectName", .shape = GR_TEXT},
        {"labelSelector", .shape = GR_ANYTHING},
        {"optional", .shape = GR_FLAG},
        {0},
    };
    declare(c->definitions, gr_node_field(spec, "lookups"), lookup);
    declare(c->definitions, gr_node_field(spec, "variables"), variable);
    gr_each_text(name, "object", "oldObject", "request", "namespaceObject")
        c->names[c->name_count++] = *name;
    for (size_t i = 0; i < c->definitions->count; i++)
        c->names[c->name_count++] = c->definitions->items[i].name;
    for (size_t i = 0; i < c->definitions->count; i++)
        compile_definition(c, &c->definitions->items[i]);
}

void gr_definitions_free(struct definitions *definitions)
{
    for (size_t i = 0; i < definitions->count; i++) {
        gr_cel_free(definitions->items[i].variable);
        gr_template_free(definitions->items[i].lookup);
    }
    free(definitions->items);
}

/* Compiles a policy's expressions, variables and lookups, and follows what each reads. */
#include "compiler.h"

#include <ctype.h>

enum {
    MAX_NAME_LENGTH = 63
};

static const struct gr_option variable_fields[] = {
    {"name", GR_TEXT, .required = true},
    {"expression", GR_TEXT, .required = true},
    {0},
};

static const struct gr_option lookup_fields[] = {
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

static const struct gr_option selector_fields[] = {
    {"matchLabels", .shape = GR_MAP},
    {"matchExpressions", .shape = GR_LIST},
    {0},
};

static void compile_definition(struct compiler *compiler, struct definition *definition);

struct definition *gr_get_definition(const struct definitions *definitions, size_t name)
{
    if (name < FIRST_DEFINED_NAME || name >= FIRST_DEFINED_NAME + definitions->count)
        return NULL;
    return &definitions->items[name - FIRST_DEFINED_NAME];
}

/* The CEL compiler calls this for each name that an expression uses. */
static void note_use(void *context, size_t name)
{
    struct compiler *compiler = context;
    if (name == NAME_OLD_OBJECT || name == NAME_REQUEST)
        compiler->inputs |= READS_REQUEST;
    if (name == NAME_OBJECT || name == NAME_OLD_OBJECT)
        compiler->inputs |= READS_OBJECT;
    if (name == NAME_NAMESPACE_OBJECT)
        gr_permissions_grant(&compiler->needs->permissions, (struct gr_right){"", "namespaces", .verbs = "get"});

    struct definition *definition = gr_get_definition(compiler->definitions, name);
    if (!definition)
        return;
    if (definition->progress == COMPILING)
        gr_mistake(definition->source, "%s depends on itself", definition->name);
    compile_definition(compiler, definition);
    compiler->inputs |= definition->inputs;
}

static struct gr_cel_names get_names(struct compiler *compiler)
{
    return (struct gr_cel_names){.names = compiler->names, .on_use = note_use, .context = compiler};
}

static bool includes_user_info(const struct gr_projection *request)
{
    if (request->whole || request->items)
        return true;
    for (const struct gr_projection *field = request->fields; field; field = field->sibling)
        if (gr_streq(field->key, "userInfo"))
            return true;
    return false;
}

/* Names alone do not tell request.userInfo from request.namespace, but a projection does. Either may be NULL. */
static void note_use_of_requester(struct compiler *compiler, const struct gr_cel_program *program,
                                  const struct gr_template *template)
{
    struct gr_projection *request = gr_projection_new();
    struct gr_projection *roots[MAX_NAMES] = {[NAME_REQUEST] = request};
    gr_cel_project(program, roots);
    gr_template_project(template, roots);

    if (request && includes_user_info(request))
        compiler->inputs |= READS_REQUESTER;
    gr_projection_free(request);
}

struct gr_cel_program *gr_compile_expression_new(struct compiler *compiler, struct gr_node node)
{
    const char *text = json_string_value(node.value);
    if (!text)
        return NULL;

    gr_error err;
    struct gr_cel_names names = get_names(compiler);
    struct gr_cel_program *program = gr_cel_compile_new(text, &names, NULL, &err);
    if (!program) {
        if (gr_starts_with(text, "${"))
            gr_wrap(&err, "write this expression without ${ }");
        gr_mistake(node, "%s", err.text);
        return NULL;
    }

    note_use_of_requester(compiler, program, NULL);
    return program;
}

/* Searches at and below node for that very value, in order to learn its line. */
static bool find_node(struct gr_node node, const json_t *value, struct gr_node *found)
{
    if (node.value == value) {
        *found = node;
        return true;
    }
    gr_each_node(item, node)
        if (find_node(item, value, found))
            return true;
    gr_each_field(field, node.value)
        if (find_node(gr_node_field(node, field.key), value, found))
            return true;
    return false;
}

struct gr_template *gr_compile_template_new(struct compiler *compiler, struct gr_node node)
{
    gr_error err;
    const json_t *wrong_value;
    struct gr_cel_names names = get_names(compiler);
    struct gr_template *template = gr_template_new(node.value, &names, &wrong_value, &err);
    if (template)
        return template;

    struct gr_node wrong_node = node;
    find_node(node, wrong_value, &wrong_node);
    gr_mistake(wrong_node, "%s", err.text);
    return NULL;
}

struct gr_name gr_get_resource(const json_t *node, const char *kind)
{
    struct gr_name resource = gr_guess_plural(kind);
    const char *given = gr_get_str(node, "resource");
    if (!gr_is_empty(given))
        gr_print(resource.text, sizeof resource.text, "%s", given);
    return resource;
}

static bool is_literal(const char *text)
{
    return !gr_is_empty(text) && !gr_is_templated(text);
}

void gr_require_resource(struct compiler *compiler, struct gr_node node, const char *resource, const char *verbs)
{
    const char *api_version = gr_api_version_of(node.value);
    if (!is_literal(api_version) || !is_literal(gr_kind_of(node.value)))
        gr_mistake(node, "%s needs a literal apiVersion and kind, so that its rights can be worked out", node.key);

    struct gr_group_version type = gr_split_api_version(api_version);
    gr_permissions_grant(&compiler->needs->permissions, (struct gr_right){type.group, resource, .verbs = verbs});
    gr_resource_set_add(&compiler->needs->served, api_version, resource, NULL);
}

/* In "team=${...}", a value with a comma in it would add terms of its own. */
static void check_computed_selector(struct compiler *compiler, struct gr_node selector)
{
    struct gr_template *template = gr_compile_template_new(compiler, selector);
    if (!gr_template_is_lone(template))
        gr_mistake(selector, "a selector in text cannot hold an expression; use matchLabels or matchExpressions");
    gr_template_free(template);
}

/* Discovery takes a kind in any case, and also its plural. */
static bool looks_up_secrets(const json_t *lookup)
{
    if (!gr_is_in_group(gr_api_version_of(lookup), ""))
        return false;
    const char *kind = gr_kind_of(lookup);
    return strcasecmp(kind, "Secret") == 0 || strcasecmp(kind, "secrets") == 0;
}

static struct gr_template *compile_lookup_new(struct compiler *compiler, struct gr_node source)
{
    struct gr_node selector = gr_node_field(source, "labelSelector");
    bool has_name = gr_is_set(gr_get(source.value, "objectName"));
    if (has_name == gr_is_set(selector.value))
        gr_mistake(source, "a lookup has either objectName or labelSelector; use labelSelector: {} for all");
    if (json_is_object(selector.value))
        gr_node_check(selector, selector_fields, NULL);

    struct gr_name resource = gr_get_resource(source.value, gr_kind_of(source.value));
    gr_require_resource(compiler, source, resource.text, has_name ? "get" : "list");
    if (looks_up_secrets(source.value))
        compiler->inputs |= READS_SECRETS;

    struct gr_template *lookup = gr_compile_template_new(compiler, source);
    if (lookup && gr_is_templated(json_string_value(selector.value)))
        check_computed_selector(compiler, selector);
    note_use_of_requester(compiler, NULL, lookup);
    return lookup;
}

static void compile_definition(struct compiler *compiler, struct definition *definition)
{
    if (definition->progress != NOT_COMPILED)
        return;

    /* This may interrupt the compiling of an expression that uses the definition. */
    unsigned interrupted_inputs = compiler->inputs;
    compiler->inputs = 0;
    definition->progress = COMPILING;

    if (gr_starts_with(definition->name, "variables."))
        definition->variable = gr_compile_expression_new(compiler, gr_node_field(definition->source, "expression"));
    else
        definition->lookup = compile_lookup_new(compiler, definition->source);

    definition->progress = COMPILED;
    definition->inputs = compiler->inputs;
    compiler->inputs = interrupted_inputs;
}

static bool is_identifier(const char *name)
{
    if (isdigit((unsigned char)*name) || strlen(name) > MAX_NAME_LENGTH)
        return false;
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return true;
}

/* One with a mistake is declared all the same, so that its uses are not reported too. */
static void declare(struct definitions *definitions, struct gr_node list, const struct gr_option *fields)
{
    gr_each_node(source, list) {
        const char *name = gr_get_text(source.value, "name");
        struct definition definition = {.source = source};
        gr_print(definition.name, sizeof definition.name, "%s.%s", list.key, name);

        if (!gr_node_check(source, fields, NULL))
            definition.progress = COMPILED;
        else if (!is_identifier(name))
            gr_mistake(source, "\"%s\" cannot be named in an expression; use letters, digits and _", name);
        else if (gr_get_item(list.value, "name", name) != source.value)
            gr_mistake(source, "%s is defined twice", definition.name);

        if (definitions->count == MAX_DEFINITIONS) {
            gr_mistake(source, "a rule has at most %d variables and lookups", MAX_DEFINITIONS);
            continue;
        }
        struct definition *slot = gr_append(definitions->items, definitions->count);
        if (slot)
            *slot = definition;
    }
}

void gr_compiler_begin(struct compiler *compiler, struct gr_node lookups, struct gr_node variables)
{
    struct definitions *definitions = compiler->definitions;
    declare(definitions, lookups, lookup_fields);
    declare(definitions, variables, variable_fields);

    gr_each_text(name, "object", "oldObject", "request", "namespaceObject")
        compiler->names[compiler->name_count++] = *name;
    gr_each_of(definition, definitions->items, definitions->count)
        compiler->names[compiler->name_count++] = definition->name;

    gr_each_of(definition, definitions->items, definitions->count)
        compile_definition(compiler, definition);
}

void gr_definitions_free(struct definitions *definitions)
{
    gr_each_of(definition, definitions->items, definitions->count) {
        gr_cel_free(definition->variable);
        gr_template_free(definition->lookup);
    }
    free(definitions->items);
}

/* Compiles a policy's expressions, variables and lookups, and follows what each reads. */
#include <grapnel/json/text.h>

#include "compiler.h"
#include "reads.h"

#include <ctype.h>

enum {
    MAX_NAME_LENGTH = 63
};

static const struct gr_option variable_fields[] = {
    {"name", GR_TEXT, .help = "Expressions know the value as variables.NAME.", .required = true},
    {"expression", GR_TEXT, .help = "A CEL expression. It is worked out when it is first used.", .required = true},
    {0},
};
const struct gr_form gr_variable_form = {"variable", .options = variable_fields};

static const struct gr_option selector_fields[] = {
    {"matchLabels", GR_MAP, .help = "Labels that an object must have. Values may hold ${expressions}."},
    {"matchExpressions", GR_LIST, .help = "Terms of key, operator and values, which may hold ${expressions}."},
    {0},
};
static const struct gr_form selector_form = {"lookupSelector", .options = selector_fields};

static const struct gr_option lookup_fields[] = {
    {"name", GR_TEXT, .help = "Expressions know the result as lookups.NAME.", .required = true},
    {"apiVersion", GR_TEXT, .help = "The group and version of what is read, such as apps/v1.", .required = true},
    {"kind", GR_TEXT, .help = "The kind of what is read.", .required = true},
    {"resource", GR_TEXT, .help = "A custom kind's plural, if that is irregular."},
    {"namespace", GR_TEXT, .help = "Where to look. The default is the object's own namespace."},
    {"objectName", GR_TEXT, .help = "Reads the one object of this name. Give this or labelSelector."},
    {"labelSelector", GR_ANYTHING, .help = "Reads a list: a selector, or fixed text such as a=b. {} selects all.",
     .holds = &selector_form, .shapes = GR_EITHER(GR_MAP, GR_TEXT)},
    {"optional", GR_FLAG, .help = "A missing object gives null, and not an error."},
    {"allNamespaces", GR_FLAG, .help = "Lists across all namespaces."},
    {"fresh", GR_FLAG, .help = "Passes the cache by."},
    {"watch", GR_FLAG, .help = "With false, the kind is not watched, and no right to watch it is needed."},
    {0},
};
const struct gr_form gr_lookup_form = {"lookup", .options = lookup_fields};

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
    if (name == NAME_NAMESPACE_OBJECT) {
        compiler->inputs |= READS_NAMESPACE;
        gr_require_namespaces(compiler->needs, false);
    }

    size_t first_children = FIRST_DEFINED_NAME + compiler->definitions->count;
    if (name >= first_children && name < first_children + compiler->named_effect_count)
        compiler->children_used |= UINT64_C(1) << (name - first_children);

    struct definition *definition = gr_get_definition(compiler->definitions, name);
    if (!definition)
        return;
    if (definition->progress == COMPILING)
        gr_mistake(definition->source, "%s depends on itself", definition->name);
    compile_definition(compiler, definition);
    compiler->inputs |= definition->inputs;
}

/* The right and the watch are as narrow as the call's constant arguments allow. */
static void note_read(void *context, const struct gr_cel_read *read)
{
    struct compiler *compiler = context;
    if (gr_is_empty(read->api_version) || gr_is_empty(read->plural)) {
        gr_caution(compiler->expression, "the resource that this reads is computed, so manifests cannot derive the "
                                         "right to read it; grant that yourself");
        return;
    }

    struct gr_watched watched = {
        .purpose = GR_FOR_LOOKUPS,
        .api_version = (char *)read->api_version,
        .kind = (char *)read->plural,
        .plural = (char *)read->plural,
        .namespace = (char *)gr_or(read->namespace, NULL),
        .name = (char *)gr_or(read->name, NULL),
    };
    gr_require_read(compiler->needs, &watched, read->is_list, true);
    if (gr_is_secrets(read->api_version, read->plural))
        compiler->inputs |= READS_SECRETS;
}

static void note_unsupported(void *context, const char *name)
{
    struct compiler *compiler = context;
    if (!*compiler->dialect->engine || *compiler->unsupported.text)
        return;
    gr_print(compiler->unsupported.text, sizeof compiler->unsupported.text, "%s", name);
    compiler->unsupported_at = compiler->expression;
}

static struct gr_cel_names get_names(struct compiler *compiler)
{
    return (struct gr_cel_names){
        .names = compiler->names,
        .on_use = note_use,
        .context = compiler,
        .extensions = compiler->dialect->extensions,
        .on_read = note_read,
        .on_unsupported = note_unsupported,
    };
}

/* Names alone do not tell request.userInfo from request.namespace, or which fields of a long list are needed,
 * but a projection does. Either of the two may be NULL. */
static void note_parts_used(struct compiler *compiler, const struct gr_cel_program *program,
                            const struct gr_template *template)
{
    struct gr_projection *request = gr_projection_new();
    struct gr_projection *roots[MAX_NAMES] = {[NAME_OBJECT] = compiler->object_used, [NAME_REQUEST] = request};
    for (size_t i = 0; i < compiler->definitions->count; i++)
        roots[FIRST_DEFINED_NAME + i] = compiler->definitions->items[i].used;
    gr_cel_project(program, roots);
    gr_template_project(template, roots);

    if (gr_projection_reaches(request, "userInfo"))
        compiler->inputs |= READS_REQUESTER;
    gr_projection_free(request);
}

static void report_unusable(struct gr_node node, const gr_error *err)
{
    if (strstr(err->text, "unknown name children"))
        gr_mistake(node, "children.NAME is known only to the effects below the create that has that name: %s",
                   err->text);
    else
        gr_mistake(node, "%s", err->text);
}

static struct gr_cel_program *compile_new(struct compiler *compiler, struct gr_node node)
{
    const char *text = json_string_value(node.value);
    if (!text)
        return NULL;

    gr_error err;
    struct gr_cel_names names = get_names(compiler);
    struct gr_node interrupted = compiler->expression;
    compiler->expression = node;
    struct gr_cel_program *program = gr_cel_compile_new(text, &names, NULL, &err);
    compiler->expression = interrupted;
    if (!program && *compiler->unsupported.text)
        return NULL;
    if (!program) {
        if (gr_starts_with(text, "${"))
            gr_wrap(&err, "write this expression without ${ }");
        if (gr_starts_with(text, "{{"))
            gr_wrap(&err, "write this expression without {{ }}");
        report_unusable(node, &err);
        return NULL;
    }

    note_parts_used(compiler, program, NULL);
    return program;
}

struct gr_cel_program *gr_compile_expression_new(struct compiler *compiler, struct gr_node node, const char *wanted)
{
    struct gr_cel_program *program = compile_new(compiler, node);
    gr_type_expression(compiler->typing, node, program, wanted);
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
    if (template) {
        note_parts_used(compiler, NULL, template);
        return template;
    }

    struct gr_node wrong_node = node;
    find_node(node, wrong_value, &wrong_node);
    report_unusable(wrong_node, &err);
    return NULL;
}

struct gr_name gr_get_resource(const json_t *node, const json_t *object)
{
    struct gr_name resource = gr_plural_of(gr_split_api_version(gr_api_version_of(object)).group, gr_kind_of(object));
    const char *given = gr_get_str(node, "resource");
    if (!gr_is_empty(given))
        gr_print(resource.text, sizeof resource.text, "%s", given);
    return resource;
}

static bool is_literal(const char *text)
{
    return !gr_is_empty(text) && !gr_is_templated(text);
}

bool gr_check_literal_kind(struct gr_node node)
{
    if (is_literal(gr_api_version_of(node.value)) && is_literal(gr_kind_of(node.value)))
        return true;
    return gr_mistake(node, "%s needs a literal apiVersion and kind, so that its rights can be worked out", node.key);
}

void gr_require_resource(struct compiler *compiler, struct gr_node node, struct gr_right right)
{
    const char *api_version = gr_api_version_of(node.value);
    struct gr_group_version type = gr_split_api_version(api_version);
    right.group = type.group;
    gr_permissions_grant(&compiler->needs->permissions, right);
    gr_resource_set_add(&compiler->needs->served, api_version, right.resources, NULL);
}

static char *get_if_literal(const json_t *lookup, const char *key)
{
    const char *text = gr_get_str(lookup, key);
    return is_literal(text) ? (char *)text : NULL;
}

/* NULL if the selector is computed or selects everything. */
static json_t *literal_selector_new(const json_t *written)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, written);
    if (gr_is_templated(text.data))
        return NULL;

    gr_error ignored; /* the lookup itself reports a selector that is wrong */
    json_auto_t *selector;
    if (json_is_string(written))
        selector = gr_selector_parse_new(json_string_value(written), &ignored);
    else
        selector = gr_share_new(written);
    return gr_selector_is_empty(selector) ? NULL : gr_steal(selector);
}

/* The right and the watch are as narrow as the lookup's own text allows. */
static void require_for_lookup(struct compiler *compiler, struct gr_node source, bool has_name)
{
    const json_t *lookup = source.value;
    struct gr_name plural = gr_get_resource(lookup, lookup);
    json_auto_t *selector = literal_selector_new(gr_get(lookup, "labelSelector"));
    struct gr_watched watched = {
        .purpose = GR_FOR_LOOKUPS,
        .api_version = get_if_literal(lookup, "apiVersion"),
        .kind = get_if_literal(lookup, "kind"),
        .plural = plural.text,
        .namespace = get_if_literal(lookup, "namespace"),
        .name = get_if_literal(lookup, "objectName"),
        .selector = selector,
    };

    gr_require_read(compiler->needs, &watched, !has_name, !json_is_false(gr_get(lookup, "watch")));
}

static void check_lookup_namespace(struct gr_node source, bool has_name)
{
    struct gr_node namespace = gr_node_field(source, "namespace");
    if (gr_streq(json_string_value(namespace.value), "*")) /* grapnel/v1 has always loaded this */
        gr_caution(namespace, "\"*\" is no namespace; to list across all of them, use allNamespaces: true");
    if (gr_get_bool(source.value, "allNamespaces") && (has_name || gr_is_set(namespace.value)))
        gr_mistake(source, "allNamespaces goes with labelSelector, and with neither namespace nor objectName");
}

/* In "team=${...}", a value with a comma in it would add terms of its own. */
static void check_computed_selector(struct compiler *compiler, struct gr_node selector)
{
    struct gr_template *template = gr_compile_template_new(compiler, selector);
    if (!gr_template_is_lone(template))
        gr_mistake(selector, "a selector in text cannot hold an expression; use matchLabels or matchExpressions");
    gr_template_free(template);
}

bool gr_names_secrets(const json_t *source)
{
    return gr_is_secrets(gr_api_version_of(source), gr_kind_of(source));
}

static struct gr_template *compile_lookup_new(struct compiler *compiler, struct gr_node source)
{
    struct gr_node selector = gr_node_field(source, "labelSelector");
    bool has_name = gr_is_set(gr_get(source.value, "objectName"));
    if (has_name == gr_is_set(selector.value))
        gr_mistake(source, "a lookup has either objectName or labelSelector; use labelSelector: {} for all");
    if (json_is_object(selector.value))
        gr_node_check(selector, selector_fields, NULL);
    else if (gr_is_set(selector.value) && !json_is_string(selector.value)) /* grapnel/v1 has always loaded this */
        gr_caution(selector, "this lookup always fails; labelSelector is a map with matchLabels or matchExpressions, "
                             "or text such as a=b");

    check_lookup_namespace(source, has_name);
    if (gr_check_literal_kind(source))
        require_for_lookup(compiler, source, has_name);
    if (gr_names_secrets(source.value))
        compiler->inputs |= READS_SECRETS;

    struct gr_template *lookup = gr_compile_template_new(compiler, source);
    if (lookup && gr_is_templated(json_string_value(selector.value)))
        check_computed_selector(compiler, selector);
    return lookup;
}

static const struct gr_inferred *type_lookup(struct typing *typing, struct gr_node source)
{
    gr_type_value(typing, source, NULL);
    struct gr_name resource = gr_get_resource(source.value, source.value);
    const struct gr_inferred *kind = gr_type_named_kind(typing, source, resource.text);
    if (gr_is_set(gr_get(source.value, "objectName")))
        return kind;
    return gr_type_list_of(typing, kind);
}

static void compile_definition(struct compiler *compiler, struct definition *definition)
{
    if (definition->progress != NOT_COMPILED)
        return;

    /* This may interrupt the compiling of an expression that uses the definition. */
    unsigned interrupted_inputs = compiler->inputs;
    compiler->inputs = 0;
    definition->progress = COMPILING;

    const struct gr_inferred *type;
    if (gr_starts_with(definition->name, "variables.")) {
        struct gr_node expression = gr_node_field(definition->source, "expression");
        definition->variable = compile_new(compiler, expression);
        type = gr_type_expression(compiler->typing, expression, definition->variable, NULL);
    } else {
        definition->lookup = compile_lookup_new(compiler, definition->source);
        type = type_lookup(compiler->typing, definition->source);
    }
    gr_type_name_as(compiler->typing, FIRST_DEFINED_NAME + (size_t)(definition - compiler->definitions->items), type);

    definition->progress = COMPILED;
    definition->previous = compiler->definitions->last_compiled;
    compiler->definitions->last_compiled = definition;
    definition->inputs = compiler->inputs;
    compiler->inputs = interrupted_inputs;
}

static bool is_identifier(const char *name)
{
    if (!*name || isdigit((unsigned char)*name) || strlen(name) > MAX_NAME_LENGTH)
        return false;
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return true;
}

bool gr_check_identifier(struct gr_node node, const char *name)
{
    if (is_identifier(name))
        return true;
    return gr_mistake(node, "\"%s\" cannot be named in an expression; use letters, digits and _", name);
}

static size_t add_name(struct compiler *compiler, const char *name, const struct gr_inferred *type)
{
    compiler->names[compiler->name_count] = name;
    gr_type_name_as(compiler->typing, compiler->name_count, type);
    return compiler->name_count++;
}

size_t gr_add_children_name(struct compiler *compiler, const char *name, const struct gr_inferred *type)
{
    add_name(compiler, name, type);
    return compiler->named_effect_count++;
}

size_t gr_push_item_name(struct compiler *compiler, struct gr_node node, const struct gr_inferred *type)
{
    const char *name = json_string_value(node.value);
    if (!name)
        return NO_ITEM_SLOT;
    if (gr_index_of(name, compiler->names) >= 0 || compiler->name_count == MAX_NAMES) {
        gr_mistake(node, "the name %s is taken; choose another", name);
        return NO_ITEM_SLOT;
    }
    return add_name(compiler, name, type);
}

void gr_pop_item_name(struct compiler *compiler, size_t slot)
{
    if (slot == NO_ITEM_SLOT)
        return;
    compiler->name_count--;
    compiler->names[compiler->name_count] = NULL;
}

static bool is_declared(const struct definitions *definitions, const char *name)
{
    gr_each_of(definition, definitions->items, definitions->count)
        if (gr_streq(definition->name, name))
            return true;
    return false;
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
        else if (gr_check_identifier(source, name) && is_declared(definitions, definition.name))
            gr_mistake(source, "%s is defined twice", definition.name);

        if (definitions->count == MAX_DEFINITIONS) {
            gr_mistake(source, "a rule or a policy has at most %d variables and lookups", MAX_DEFINITIONS);
            return;
        }
        struct definition *slot = gr_append(definitions->items, definitions->count);
        if (!slot)
            return;
        *slot = definition;

        /* Whoever follows a list goes by the names of its items. */
        if (gr_is_set(gr_get(source.value, "labelSelector"))) {
            slot->used = gr_projection_new();
            gr_each_text(key, "name", "namespace")
                gr_project_all(gr_project_items(slot->used), "metadata", *key);
        }
    }
}

void gr_compiler_preset(struct compiler *compiler, struct gr_node variables)
{
    declare(compiler->definitions, variables, variable_fields);
}

/* A name that the dialect lacks keeps its number, but nobody can write it. */
static void add_fixed_names(struct compiler *compiler)
{
    const struct dialect *dialect = compiler->dialect;
    compiler->names[NAME_OBJECT] = "object";
    compiler->names[NAME_OLD_OBJECT] = "oldObject";
    compiler->names[NAME_REQUEST] = "request";
    compiler->names[NAME_NAMESPACE_OBJECT] = "namespaceObject";
    compiler->names[NAME_PARAMS] = gr_or(dialect->params_name, "");
    compiler->names[NAME_ALLOWED_IMAGES] = dialect->has_exception_values ? "exceptions.allowedImages" : "";
    compiler->names[NAME_ALLOWED_VALUES] = dialect->has_exception_values ? "exceptions.allowedValues" : "";
    compiler->name_count = FIRST_DEFINED_NAME;
}

void gr_compiler_begin(struct compiler *compiler, struct gr_node lookups, struct gr_node variables)
{
    struct definitions *definitions = compiler->definitions;
    declare(definitions, lookups, lookup_fields);
    declare(definitions, variables, variable_fields);

    add_fixed_names(compiler);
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
        gr_projection_free(definition->used);
    }
    free(definitions->items);
}

/* CEL's grammar, by recursive descent. Each function parses one part of it and returns its node, or NULL after an
 * error. From the loosest binding to the tightest, those are: an expression, binary operators, unary operators,
 * members (a.b, a[b], a.f()), and primaries (literals, names, calls, brackets). */
#include "cel/eval/fields.h"
#include "cel/lib/regex.h"
#include "names.h"
#include "nodes.h"
#include "structs.h"

#include <ctype.h>

enum {
    MAX_DEPTH = 100,
    MAX_NAME_PARTS = 3 /* as in google.protobuf.Duration */
};

/* The loosest level comes first. Within a level, "<=" must be tried before "<". */
static const char *const binary_operators[][8] = {
    {"||"},
    {"&&"},
    {"<=", ">=", "==", "!=", "<", ">", "in"},
    {"+", "-"},
    {"*", "/", "%"},
};

static struct node *parse_expression(struct parser *parser);

static bool has_extension(const struct parser *parser, enum gr_cel_extension extension)
{
    return (parser->names->extensions & extension) != 0;
}

/* Parses the expression that is the operand after `previous`, and returns it. */
static struct node *parse_next_operand(struct parser *parser, struct node *previous)
{
    previous->next = parse_expression(parser);
    return previous->next;
}

/* One item of a list, a map or a call, which the closer tells apart. Returns its last node: a map's has two. */
static struct node *parse_item(struct parser *parser, const char *closer, struct node **link)
{
    bool omissible = !gr_streq(closer, ")") && gr_cel_accept(parser, "?");
    *link = parse_expression(parser);
    struct node *last = *link;
    if (last && gr_streq(closer, "}")) {
        if (!gr_cel_expect(parser, ":"))
            return NULL;
        last = parse_next_operand(parser, last);
    }

    if (last)
        last->omissible = omissible;
    return last;
}

/* Chains the items up to the closer onto *link. A comma may follow the last. */
static bool parse_items(struct parser *parser, const char *closer, struct node **link)
{
    while (!gr_cel_accept(parser, closer)) {
        struct node *last = parse_item(parser, closer, link);
        if (!last)
            return false;
        link = &last->next;
        if (!gr_cel_accept(parser, ","))
            return gr_cel_expect(parser, closer);
    }
    return true;
}

static bool declare_variable(struct parser *parser)
{
    if (parser->local_count == MAX_LOCALS || !gr_cel_accept_word(parser, &parser->locals[parser->local_count])) {
        gr_cel_refuse(parser, parser->at, "expected a name for the variable");
        return false;
    }
    parser->local_count++;
    return gr_cel_expect(parser, ",");
}

static bool another_variable_follows(struct parser *parser)
{
    const char *start = parser->at;
    struct word name;
    bool follows = gr_cel_accept_word(parser, &name) && gr_cel_accept(parser, ",");
    parser->at = start;
    return follows;
}

/* The rest of a loop whose variables have been declared, from first_slot on. They go out of scope at its end. */
static struct node *parse_loop_body(struct parser *parser, enum loop_kind kind, struct node *range, size_t first_slot)
{
    struct node *body_or_filter = parse_next_operand(parser, range);
    if (!body_or_filter)
        return NULL;

    bool may_have_filter = kind == TO_LIST || kind == TO_MAP || kind == TO_ENTRIES;
    bool has_filter = may_have_filter && gr_cel_accept(parser, ",");
    if (has_filter && !parse_next_operand(parser, body_or_filter))
        return NULL;

    struct node *loop = gr_cel_node(parser, LOOP, range);
    if (!loop || !gr_cel_expect(parser, ")"))
        return NULL;
    loop->loop = kind;
    loop->slot = first_slot;
    loop->has_filter = has_filter;
    loop->has_two_variables = parser->local_count - first_slot == 2;
    parser->local_count = first_slot;
    return loop;
}

static struct node *parse_macro(struct parser *parser, const struct macro *macro, struct node *range)
{
    size_t first_slot = parser->local_count;
    if (!declare_variable(parser))
        return NULL;

    bool has_second = macro->min_variables == 2 || (macro->max_variables == 2 && another_variable_follows(parser));
    if (has_second && !declare_variable(parser))
        return NULL;
    return parse_loop_body(parser, macro->loop, range, first_slot);
}

/* What follows "receiver.name(". */
static struct node *parse_method(struct parser *parser, const char *at, const char *name, struct node *receiver)
{
    const struct macro *macro = gr_cel_find_macro(name);
    if (macro)
        return parse_macro(parser, macro, receiver);

    if (!parse_items(parser, ")", &receiver->next))
        return NULL;

    /* These two are not functions, because their argument is evaluated only if it is needed. */
    bool has_one_argument = receiver->next && !receiver->next->next;
    if (!has_one_argument || !gr_is_one_of(name, "or", "orValue"))
        return gr_cel_call(parser, at, name, true, receiver);

    struct node *node = gr_cel_node(parser, OR_ELSE, receiver);
    if (!node)
        return NULL;
    node->optional = gr_streq(name, "or");
    return node;
}

/* The variable comes into scope only after its value, which may so use an outer one of the same name. */
static struct node *parse_bind(struct parser *parser)
{
    struct word name;
    struct node *initial = NULL;
    if (gr_cel_accept_word(parser, &name) && gr_cel_accept(parser, ","))
        initial = parse_expression(parser);
    if (!initial || !gr_cel_expect(parser, ",") || parser->local_count == MAX_LOCALS)
        return gr_cel_refuse(parser, parser->at, "write cel.bind(name, value, expression)");

    size_t slot = parser->local_count;
    parser->locals[slot] = name;
    parser->local_count++;
    return parse_loop_body(parser, BIND, initial, slot);
}

/* A name such as lookups.settings looks like a field but is one variable. In a Rule it is null when it is absent.
 * Elsewhere it is always present, but is still evaluated, and so passes on its error. */
static struct node *make_has_variable(struct parser *parser, const char *at, struct node *variable)
{
    if (!has_extension(parser, GR_CEL_NULL_IS_PRESENT)) {
        variable->next = gr_cel_constant(parser, NULL_VALUE);
        return gr_cel_call(parser, at, "!=", false, variable);
    }

    struct node *optional = gr_cel_call(parser, at, "optional.of", false, variable);
    if (!optional)
        return NULL;
    return gr_cel_call(parser, at, "hasValue", true, optional);
}

static struct node *make_has(struct parser *parser, const char *at, struct node *argument)
{
    bool is_alone = argument && !argument->next;
    if (is_alone && argument->kind == SELECT) {
        argument->kind = HAS;
        return argument;
    }

    if (is_alone && argument->kind == GLOBAL && strchr(parser->names->names[argument->slot], '.'))
        return make_has_variable(parser, at, argument);
    return gr_cel_refuse(parser, at, "has() takes a field, as in has(a.b)");
}

/* What follows "name(". */
static struct node *parse_function(struct parser *parser, const char *at, const char *name)
{
    if (gr_streq(name, "cel.bind"))
        return parse_bind(parser);

    struct node *arguments = NULL;
    if (!parse_items(parser, ")", &arguments))
        return NULL;
    if (gr_streq(name, "has"))
        return make_has(parser, at, arguments);

    /* These two take any number of arguments, which is the same as a list of them. */
    if (gr_is_one_of(name, "math.greatest", "math.least") && arguments && arguments->next) {
        arguments = gr_cel_node(parser, LIST, arguments);
        if (!arguments)
            return NULL;
    }
    return gr_cel_call(parser, at, name, false, arguments);
}

static value constant_named(const char *name)
{
    if (gr_is_one_of(name, "true", "false"))
        return BOOL(gr_streq(name, "true"));
    if (gr_streq(name, "null"))
        return NULL_VALUE;
    return gr_cel_type_named(name);
}

/* Returns whether a name, perhaps with dots, stands for anything. If so, *node is that, or NULL after an error. */
static bool parse_known_name(struct parser *parser, const char *at, const char *name, struct node **node)
{
    /* In a.b(), b is a method of a, unless a.b is the name of a function. */
    bool may_be_function =
        !strchr(name, '.') || gr_cel_is_function(name, parser->names->extensions) || gr_streq(name, "cel.bind");
    if (may_be_function && gr_cel_accept(parser, "(")) {
        *node = parse_function(parser, at, name);
        return true;
    }

    int global = gr_index_of(name, parser->names->names);
    if (global >= 0) {
        *node = gr_cel_variable(parser, GLOBAL, (size_t)global);
        return true;
    }

    value constant = constant_named(name);
    if (constant.type == CEL_UNSET)
        return false;
    *node = gr_cel_constant(parser, constant);
    return true;
}

/* The innermost variable of that name, or -1. */
static int find_local(const struct parser *parser, const char *name)
{
    for (int slot = (int)parser->local_count - 1; slot >= 0; slot--)
        if (gr_streq(parser->locals[slot].text, name))
            return slot;
    return -1;
}

static struct node *parse_name(struct parser *parser)
{
    const char *at = gr_cel_peek(parser);
    struct word first;
    if (!gr_cel_accept_word(parser, &first))
        return gr_cel_refuse(parser, at, *at ? "expected a value here" : "the expression ends too early");

    const char *after_first = gr_cel_peek(parser);
    int local = find_local(parser, first.text);
    if (local >= 0 && *after_first != '(' && !gr_cel_calls_library(parser, first))
        return gr_cel_variable(parser, LOCAL, (size_t)local);

    struct node *node;
    if (has_extension(parser, GR_CEL_NULL_IS_PRESENT) && gr_cel_parse_optional_variable(parser, at, first.text, &node))
        return node;

    /* The error names the first word if that looks like a misspelling, as in objet.spec, and otherwise two words. */
    struct word name = first;
    struct word blamed = first;
    for (int parts = 1; parts <= MAX_NAME_PARTS; parts++) {
        if (parse_known_name(parser, at, name.text, &node))
            return node;
        if (parts == 2 && !gr_get_nearest(first.text, parser->names->names))
            blamed = name;
        if (!gr_cel_extend_name(parser, &name))
            break;
    }

    parser->at = after_first;
    if (parser->names->unchecked)
        return gr_cel_unknown(parser, first.text);
    return gr_cel_refuse_name(parser, at, first, blamed.text);
}

static struct node *parse_collection(struct parser *parser, enum node_kind kind, const char *closer)
{
    struct node *items = NULL;
    if (!parse_items(parser, closer, &items))
        return NULL;
    return gr_cel_node(parser, kind, items);
}

/* One field of a struct. Returns its name, which has its value as the next operand. */
static struct node *parse_field(struct parser *parser, value struct_name)
{
    bool omissible = gr_cel_accept(parser, "?");
    struct node *field = gr_cel_parse_field_name(parser, struct_name);
    if (!field || !gr_cel_expect(parser, ":") || !parse_next_operand(parser, field))
        return NULL;

    field->next->omissible = omissible;
    return field;
}

/* What follows "Name{". A comma may follow the last field. */
static struct node *parse_struct(struct parser *parser, const char *at, value name)
{
    if (!has_extension(parser, GR_CEL_STRUCTS))
        return gr_cel_refuse(parser, at, "%s{} is only for a mutating policy; write a map, as in {'a': 1}", name.text);

    struct node *fields = NULL;
    struct node **link = &fields;
    while (*gr_cel_peek(parser) != '}') {
        *link = parse_field(parser, name);
        if (!*link)
            return NULL;
        link = &(*link)->next->next;
        if (!gr_cel_accept(parser, ","))
            break;
    }

    if (!gr_cel_expect(parser, "}"))
        return NULL;
    return gr_cel_struct(parser, name, fields);
}

static struct node *parse_primary(struct parser *parser)
{
    value literal = gr_cel_accept_literal(parser);
    if (is_error(literal))
        return NULL;
    if (literal.type != CEL_UNSET)
        return gr_cel_constant(parser, literal);

    const char *at = gr_cel_peek(parser);
    value struct_name = gr_cel_accept_struct(parser);
    if (is_error(struct_name))
        return NULL;
    if (struct_name.type != CEL_UNSET)
        return parse_struct(parser, at, struct_name);

    if (gr_cel_accept(parser, "["))
        return parse_collection(parser, LIST, "]");
    if (gr_cel_accept(parser, "{"))
        return parse_collection(parser, MAP, "}");
    if (!gr_cel_accept(parser, "("))
        return parse_name(parser);

    struct node *inner = parse_expression(parser);
    if (!inner || !gr_cel_expect(parser, ")"))
        return NULL;
    return inner;
}

/* What follows "holder.": a field, a field in backticks, or a method. */
static struct node *parse_after_dot(struct parser *parser, struct node *holder)
{
    bool optional = gr_cel_accept(parser, "?");
    const char *at = gr_cel_peek(parser);
    value name = gr_cel_accept_field(parser);
    if (name.type == CEL_UNSET)
        return gr_cel_refuse(parser, at, "expected a field's name");
    if (is_error(name))
        return NULL;
    if (!optional && *at != '`' && gr_cel_accept(parser, "("))
        return parse_method(parser, at, name.text, holder);

    struct node *node = gr_cel_node(parser, SELECT, holder);
    if (!node)
        return NULL;
    node->optional = optional;
    node->constant = name;
    node->name_hash = gr_cel_hash_field_name(name);
    return node;
}

/* What follows "holder[". */
static struct node *parse_index(struct parser *parser, struct node *holder)
{
    bool optional = gr_cel_accept(parser, "?");
    if (!parse_next_operand(parser, holder))
        return NULL;

    struct node *node = gr_cel_node(parser, INDEX, holder);
    if (!node || !gr_cel_expect(parser, "]"))
        return NULL;
    node->optional = optional;
    return node;
}

static struct node *parse_member(struct parser *parser)
{
    struct node *node = parse_primary(parser);
    while (node) {
        if (gr_cel_accept(parser, "."))
            node = parse_after_dot(parser, node);
        else if (gr_cel_accept(parser, "["))
            node = parse_index(parser, node);
        else
            break;
    }
    return node;
}

/* Every way in which the grammar recurses passes through here, which bounds the stack. */
static struct node *parse_nested(struct parser *parser, const char *at, struct node *(*parse)(struct parser *parser))
{
    if (parser->depth == MAX_DEPTH)
        return gr_cel_refuse(parser, at, "the expression is nested too deeply");

    parser->depth++;
    struct node *node = parse(parser);
    parser->depth--;
    return node;
}

static struct node *parse_unary(struct parser *parser)
{
    const char *at = gr_cel_peek(parser);
    bool is_negative_literal = at[0] == '-' && isdigit((unsigned char)at[1]);
    if (is_negative_literal || (*at != '!' && *at != '-'))
        return parse_member(parser);

    parser->at++;
    struct node *operand = parse_nested(parser, at, parse_unary);
    if (!operand)
        return NULL;
    return gr_cel_call(parser, at, *at == '!' ? "!" : "-", false, operand);
}

/* NULL if no operator of that level comes next. */
static const char *accept_operator(struct parser *parser, size_t level)
{
    for (const char *const *token = binary_operators[level]; *token; token++)
        if (gr_cel_accept(parser, *token))
            return *token;
    return NULL;
}

static struct node *parse_binary(struct parser *parser, size_t level)
{
    if (level == GR_COUNT(binary_operators))
        return parse_unary(parser);

    struct node *left = parse_binary(parser, level + 1);
    while (left) {
        const char *at = gr_cel_peek(parser);
        const char *token = accept_operator(parser, level);
        if (!token)
            break;
        left->next = parse_binary(parser, level + 1);
        if (!left->next)
            return NULL;

        if (gr_streq(token, "||"))
            left = gr_cel_node(parser, OR, left);
        else if (gr_streq(token, "&&"))
            left = gr_cel_node(parser, AND, left);
        else
            left = gr_cel_call(parser, at, token, false, left);
    }
    return left;
}

static struct node *parse_conditional(struct parser *parser)
{
    struct node *condition = parse_binary(parser, 0);
    if (!condition || !gr_cel_accept(parser, "?"))
        return condition;

    struct node *if_true = parse_binary(parser, 0);
    if (!if_true || !gr_cel_expect(parser, ":") || !parse_next_operand(parser, if_true))
        return NULL;
    condition->next = if_true;
    return gr_cel_node(parser, CHOICE, condition);
}

static struct node *parse_expression(struct parser *parser)
{
    return parse_nested(parser, parser->at, parse_conditional);
}

static void expect_end(struct parser *parser, bool is_in_template)
{
    if (is_in_template && !gr_cel_accept(parser, "}"))
        gr_cel_refuse(parser, parser->at, "expected an operator, or the } that closes ${");
    if (!is_in_template && *gr_cel_peek(parser))
        gr_cel_refuse(parser, parser->at, "expected an operator");
}

struct gr_cel_program *gr_cel_compile_new(const char *source, const struct gr_cel_names *names, size_t *used,
                                          gr_error *err)
{
    struct gr_cel_program *program = gr_or_no_memory(gr_new(struct gr_cel_program), err);
    if (!program)
        return NULL;

    err->kind = GR_OK;
    program->memory.fatal = err;
    struct parser parser = {.source = source, .at = source, .names = names, .program = program, .err = err};
    program->root = parse_expression(&parser);
    if (program->root)
        expect_end(&parser, used != NULL);
    if (used)
        *used = (size_t)(parser.at - source);

    if (err->kind) {
        gr_cel_free(program);
        return NULL;
    }
    return program;
}

void gr_cel_free(struct gr_cel_program *program)
{
    if (!program)
        return;

    for (struct node *node = program->with_regex; node; node = node->next_with_regex)
        gr_regex_free(node->regex);
    gr_cel_end(&program->memory);
    free(program);
}

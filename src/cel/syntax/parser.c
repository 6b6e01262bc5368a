/* The grammar, by recursive descent. Macros become loops here, and names become slots. */
#include "parser.h"

enum {
    MAX_DEPTH = 100
};

static struct node *expression(struct parser *p);

static struct node *chain(struct node *first, struct node *rest)
{
    if (first && rest)
        first->next = rest;
    return rest ? first : NULL;
}

static struct node *over(struct parser *p, enum op op, struct node *operands)
{
    return operands ? gr_cel_node(p, op, operands) : NULL;
}

static struct node *with_constant(struct node *node, value constant)
{
    if (node)
        node->constant = constant;
    return FAILED(constant) ? NULL : node;
}

/* The items of a list, a map or a call, up to closer. */
static bool items(struct parser *p, const char *closer, struct node **link)
{
    while (!gr_cel_accept(p, closer)) {
        bool omissible = *closer != ')' && gr_cel_accept(p, "?");
        struct node *item = *link = expression(p);
        if (item && *closer == '}')
            item = item->next = gr_cel_expect(p, ":") ? expression(p) : NULL;
        if (!item)
            return false;
        item->omissible = omissible;
        link = &item->next;
        if (!gr_cel_accept(p, ","))
            return gr_cel_expect(p, closer);
    }
    return true;
}

static bool declare(struct parser *p)
{
    if (p->local_count == MAX_LOCALS || !gr_cel_accept_word(p, &p->locals[p->local_count]))
        return gr_cel_refuse(p, p->at, "expected a name for the variable");
    p->local_count++;
    return gr_cel_expect(p, ",");
}

static const struct macro {
    const char *name;
    enum loop loop;
    int min_variables, max_variables;
} macros[] = {
    {"all", ALL, 1, 2},
    {"exists", EXISTS, 1, 2},
    {"exists_one", EXISTS_ONE, 1, 2},
    {"existsOne", EXISTS_ONE, 1, 2},
    {"filter", FILTER, 1, 1},
    {"map", TO_LIST, 1, 1},
    {"transformList", TO_LIST, 2, 2},
    {"transformMap", TO_MAP, 2, 2},
    {"transformMapEntry", TO_ENTRIES, 2, 2},
    {"sortBy", SORT_BY, 1, 1},
    {"optMap", OPT_MAP, 1, 1},
    {"optFlatMap", OPT_FLAT_MAP, 1, 1},
};

static bool another_variable_follows(struct parser *p)
{
    const char *start = p->at;
    bool follows = gr_cel_accept_word(p, &(struct word){""}) && gr_cel_accept(p, ",");
    p->at = start;
    return follows;
}

/* The rest of a loop whose variables are declared, from slot on. */
static struct node *loop_body(struct parser *p, enum loop kind, struct node *range, size_t slot)
{
    struct node *body = expression(p);
    bool filtered = body && kind >= TO_LIST && kind <= TO_ENTRIES && gr_cel_accept(p, ",");
    struct node *loop = over(p, LOOP, chain(range, filtered ? chain(body, expression(p)) : body));
    if (!loop || !gr_cel_expect(p, ")"))
        return NULL;
    loop->loop = kind;
    loop->slot = slot;
    loop->filtered = filtered;
    loop->two_variables = p->local_count - slot > 1;
    p->local_count = slot;
    return loop;
}

static struct node *method(struct parser *p, const char *at, const char *name, struct node *receiver)
{
    size_t slot = p->local_count;
    for (const struct macro *m = macros; m < macros + GR_COUNT(macros); m++) {
        if (!gr_streq(m->name, name))
            continue;
        bool ok = declare(p);
        if (ok && (m->min_variables > 1 || (m->max_variables > 1 && another_variable_follows(p))))
            ok = declare(p);
        return ok ? loop_body(p, m->loop, receiver, slot) : NULL;
    }
    if (!items(p, ")", &receiver->next))
        return NULL;
    if (!gr_is_one_of(name, "or", "orValue") || !receiver->next || receiver->next->next)
        return gr_cel_call(p, at, name, true, receiver);
    struct node *node = gr_cel_node(p, OR_ELSE, receiver);
    if (node)
        node->optional = gr_streq(name, "or");
    return node;
}

static struct node *bind(struct parser *p)
{
    struct word name;
    struct node *initial = gr_cel_accept_word(p, &name) && gr_cel_accept(p, ",") ? expression(p) : NULL;
    if (!initial || !gr_cel_expect(p, ",") || p->local_count == MAX_LOCALS)
        return gr_cel_refuse(p, p->at, "write cel.bind(name, value, expression)");
    p->locals[p->local_count++] = name;
    return loop_body(p, BIND, initial, p->local_count - 1);
}

static struct node *function(struct parser *p, const char *at, const char *name)
{
    struct node *arguments = NULL;
    if (gr_streq(name, "cel.bind"))
        return bind(p);
    if (!items(p, ")", &arguments))
        return NULL;
    if (!gr_streq(name, "has"))
        return gr_cel_call(p, at, name, false, arguments);
    if (arguments && !arguments->next && arguments->op == GLOBAL && strchr(p->names->names[arguments->slot], '.'))
        return gr_cel_call(p, at, "!=", false,
                           chain(arguments, with_constant(gr_cel_node(p, CONSTANT, NULL), (value){.type = CEL_NULL})));
    if (!arguments || arguments->next || arguments->op != SELECT)
        return gr_cel_refuse(p, at, "has() takes a field, as in has(a.b)");
    arguments->op = HAS;
    return arguments;
}

static struct node *in_slot(struct parser *p, enum op op, size_t slot)
{
    struct node *node = gr_cel_node(p, op, NULL);
    if (node)
        node->slot = slot;
    if (op == GLOBAL && p->names->on_use)
        p->names->on_use(p->names->context, slot);
    return node;
}

/* What a name, perhaps with dots, stands for. *known is false if nothing. */
static struct node *meaning(struct parser *p, const char *at, const char *name, bool *known)
{
    int global = gr_index_of(name, p->names->names);
    *known = true;
    if (*gr_cel_peek(p) == '(' && (!strchr(name, '.') || gr_cel_is_function(name) || gr_streq(name, "cel.bind")))
        return gr_cel_accept(p, "(") ? function(p, at, name) : NULL;
    if (global >= 0)
        return in_slot(p, GLOBAL, (size_t)global);
    if (gr_is_one_of(name, "true", "false", "null"))
        return with_constant(gr_cel_node(p, CONSTANT, NULL),
                             *name == 'n' ? (value){.type = CEL_NULL} : BOOL(*name == 't'));
    for (const char *letter = "nbiudsylmTotrqwpc"; *letter; letter++) {
        const char *type = gr_cel_type_name((enum gr_cel_type)letter[0]);
        if (gr_streq(type, name))
            return with_constant(gr_cel_node(p, CONSTANT, NULL), SPAN(CEL_TYPE, type, strlen(type)));
    }
    *known = false;
    return NULL;
}

static struct node *name_or_call(struct parser *p)
{
    const char *at = gr_cel_peek(p);
    struct word name, part;
    if (!gr_cel_accept_word(p, &name))
        return gr_cel_refuse(p, at, *at ? "expected a value here" : "the expression ends too early");
    for (size_t slot = p->local_count; slot > 0 && *gr_cel_peek(p) != '('; slot--)
        if (gr_streq(p->locals[slot - 1].text, name.text))
            return in_slot(p, LOCAL, slot - 1);
    struct word first = name;
    for (int parts = 1; parts <= 3; parts++) {
        bool known;
        struct node *node = meaning(p, at, name.text, &known);
        if (known)
            return node;
        first = parts == 2 && !gr_get_nearest(first.text, p->names->names) ? name : first;
        if (!gr_cel_accept(p, ".") || !gr_cel_accept_word(p, &part))
            break;
        struct word shorter = name;
        gr_print(name.text, sizeof name.text, "%s.%s", shorter.text, part.text);
    }
    if (p->names->unchecked) {
        p->at = at;
        return gr_cel_accept_word(p, &name) ? gr_cel_unknown(p, name.text) : NULL;
    }
    return gr_cel_refuse(p, at, "unknown name %s%s", first.text, gr_suggest("", first.text, p->names->names).text);
}

static struct node *primary(struct parser *p)
{
    struct node *node = NULL;
    value literal = gr_cel_accept_literal(p);
    if (literal.type)
        return with_constant(gr_cel_node(p, CONSTANT, NULL), literal);
    if (gr_cel_accept(p, "("))
        return (node = expression(p)) && gr_cel_expect(p, ")") ? node : NULL;
    if (gr_cel_accept(p, "["))
        return items(p, "]", &node) ? gr_cel_node(p, LIST, node) : NULL;
    if (gr_cel_accept(p, "{"))
        return items(p, "}", &node) ? gr_cel_node(p, MAP, node) : NULL;
    return name_or_call(p);
}

static struct node *field(struct parser *p, struct node *operand, bool optional)
{
    const char *at = gr_cel_peek(p);
    struct gr_buf text = {0};
    struct word name;
    if (*at == '`' && strchr(at + 1, '`')) {
        p->at = strchr(at + 1, '`') + 1;
        gr_buf_add(&text, at + 1, (size_t)(p->at - at - 2));
    } else if (!gr_cel_accept_word(p, &name)) {
        return gr_cel_refuse(p, at, "expected a field's name");
    } else if (!optional && gr_cel_accept(p, "(")) {
        return method(p, at, name.text, operand);
    } else {
        gr_buf_add_text(&text, name.text);
    }
    return with_constant(gr_cel_node(p, SELECT, operand), gr_cel_take_text(&p->program->memory, CEL_STRING, &text));
}

static struct node *member(struct parser *p)
{
    struct node *node = primary(p);
    for (bool dot; node && ((dot = gr_cel_accept(p, ".")) || gr_cel_accept(p, "["));) {
        bool optional = gr_cel_accept(p, "?");
        node = dot ? field(p, node, optional) : over(p, INDEX, chain(node, expression(p)));
        if (!node || (!dot && !gr_cel_expect(p, "]")))
            return NULL;
        node->optional |= optional;
    }
    return node;
}

static struct node *unary(struct parser *p)
{
    const char *at = gr_cel_peek(p);
    bool negative_number = *at == '-' && at[1] >= '0' && at[1] <= '9';
    if (negative_number || (*at != '!' && *at != '-'))
        return member(p);
    p->at++;
    struct node *operand = ++p->depth > MAX_DEPTH
                               ? gr_cel_refuse(p, at, "the expression is nested too deeply")
                               : unary(p);
    p->depth--;
    return operand ? gr_cel_call(p, at, *at == '!' ? "!" : "-", false, operand) : NULL;
}

/* Loosest first; within a level, the longer of two that start alike. */
static const char *const levels[][8] = {
    {"||"}, {"&&"}, {"<=", ">=", "==", "!=", "<", ">", "in"}, {"+", "-"}, {"*", "/", "%"}};

static struct node *binary(struct parser *p, size_t level)
{
    if (level == GR_COUNT(levels))
        return unary(p);
    struct node *left = binary(p, level + 1);
    for (size_t i = 0; left && levels[level][i];) {
        const char *at = gr_cel_peek(p), *token = levels[level][i++];
        if (!gr_cel_accept(p, token))
            continue;
        struct node *both = chain(left, binary(p, level + 1));
        if (!both)
            return NULL;
        left = level < 2 ? gr_cel_node(p, level ? AND : OR, both) : gr_cel_call(p, at, token, false, both);
        i = 0;
    }
    return left;
}

static struct node *expression(struct parser *p)
{
    if (++p->depth > MAX_DEPTH)
        return gr_cel_refuse(p, p->at, "the expression is nested too deeply");
    struct node *node = binary(p, 0);
    if (node && gr_cel_accept(p, "?")) {
        struct node *then = binary(p, 0);
        node = over(p, CHOICE, chain(node, chain(then, then && gr_cel_expect(p, ":") ? expression(p) : NULL)));
    }
    p->depth--;
    return node;
}

struct gr_cel_program *gr_cel_compile_new(const char *source, const struct gr_cel_names *names, size_t *used,
                                          gr_error *err)
{
    struct gr_cel_program *program = gr_or_no_memory(gr_new(struct gr_cel_program), err);
    if (!program)
        return NULL;
    struct parser p = {.source = source, .at = source, .names = names, .program = program, .err = err};
    program->memory.fatal = err;
    err->kind = GR_OK;
    program->root = expression(&p);
    if (program->root && (used ? !gr_cel_accept(&p, "}") : *gr_cel_peek(&p)))
        gr_cel_refuse(&p, p.at, used ? "expected an operator, or the } that closes ${" : "expected an operator");
    if (used)
        *used = (size_t)(p.at - source);
    if (!err->kind)
        return program;
    gr_cel_free(program);
    return NULL;
}

void gr_cel_free(struct gr_cel_program *program)
{
    if (!program)
        return;
    for (struct node *node = program->with_regex; node; node = node->next_with_regex)
        gr_cel_regex_free(node->regex);
    gr_cel_end(&program->memory);
    free(program);
}

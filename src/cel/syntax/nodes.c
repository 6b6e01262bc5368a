/* Makes nodes, and binds calls to their overloads. */
#include "nodes.h"
#include "cel/lib/regex.h"

#include <ctype.h>

enum {
    MAX_HEIGHT = 250,
    MAX_OVERLOADS = 16,
    MAX_SUGGESTIONS = 256
};

#define each_function(row) \
    for (const struct function *const *library = gr_cel_libraries; *library; library++) \
        for (const struct function *(row) = *library; (row)->name; (row)++)

struct node *gr_cel_node(struct parser *parser, enum node_kind kind, struct node *operands)
{
    struct node *node = gr_cel_alloc(&parser->program->memory, 1, sizeof *node);
    if (!node)
        return NULL;

    *node = (struct node){.kind = kind, .first = operands, .local_count = parser->local_count};
    for (const struct node *operand = operands; operand; operand = operand->next)
        node->height = MAX(node->height, operand->height + 1);
    if (node->height > MAX_HEIGHT)
        return gr_cel_refuse(parser, parser->at, "the expression is nested too deeply");
    return node;
}

struct node *gr_cel_constant(struct parser *parser, value constant)
{
    struct node *node = gr_cel_node(parser, CONSTANT, NULL);
    if (node)
        node->constant = constant;
    return node;
}

struct node *gr_cel_variable(struct parser *parser, enum node_kind kind, size_t slot)
{
    if (kind == GLOBAL && parser->names->on_use)
        parser->names->on_use(parser->names->context, slot);

    struct node *node = gr_cel_node(parser, kind, NULL);
    if (!node)
        return NULL;
    node->slot = slot;

    /* Messages name the variable, and the caller's names need not outlive the program. */
    const char *name = kind == GLOBAL ? parser->names->names[slot] : parser->locals[slot].text;
    node->constant = gr_cel_copy_text(&parser->program->memory, CEL_STRING, name, strlen(name));
    return node;
}

struct node *gr_cel_unknown(struct parser *parser, const char *name)
{
    return gr_cel_constant(parser, gr_cel_error(&parser->program->memory, "%s is unknown", name));
}

static struct gr_suggestion suggest_function(const char *misspelt)
{
    const char *known[MAX_SUGGESTIONS] = {"all", "exists", "exists_one", "filter", "map", "has", "orValue"};
    size_t count = 0;
    while (known[count])
        count++;

    each_function(function) {
        bool is_operator = !isalpha((unsigned char)function->name[0]);
        if (!is_operator && count < MAX_SUGGESTIONS - 1)
            known[count++] = function->name;
    }
    return gr_suggest("", misspelt, known);
}

static struct node *refuse_call(struct parser *parser, const char *at, const char *name)
{
    if (parser->names->unchecked)
        return gr_cel_unknown(parser, name);
    if (gr_cel_is_function(name))
        return gr_cel_refuse(parser, at, "%s cannot be called that way, or with that many arguments", name);
    return gr_cel_refuse(parser, at, "unknown function %s%s", name, suggest_function(name).text);
}

/* A pattern that is a constant is compiled once, and its mistakes show when the rule is loaded. */
static struct node *compile_pattern(struct parser *parser, const char *at, struct node *call,
                                    const struct node *pattern)
{
    if (pattern->kind != CONSTANT || pattern->constant.type != CEL_STRING)
        return call;

    gr_error problem;
    call->regex = gr_cel_regex_new(pattern->constant, &problem);
    if (!call->regex)
        return gr_cel_refuse(parser, at, "%s", problem.text);

    call->next_with_regex = parser->program->with_regex;
    parser->program->with_regex = call;
    return call;
}

struct node *gr_cel_call(struct parser *parser, const char *at, const char *name, bool has_receiver,
                         struct node *operands)
{
    size_t operand_count = 0;
    for (const struct node *operand = operands; operand; operand = operand->next)
        operand_count++;

    const struct function *found[MAX_OVERLOADS] = {0};
    size_t found_count = 0;
    each_function(function) {
        if (gr_streq(function->name, name) && gr_cel_has_receiver(function) == has_receiver &&
            strlen(gr_cel_parameters(function)) == operand_count)
            found[found_count++] = function;
    }
    if (found_count == 0)
        return refuse_call(parser, at, name);

    struct node *call = gr_cel_node(parser, CALL, operands);
    if (!call)
        return NULL;
    call->overloads = gr_cel_alloc(&parser->program->memory, found_count + 1, sizeof *found);
    if (!call->overloads)
        return NULL;
    memcpy(call->overloads, found, (found_count + 1) * sizeof *found);

    if (operand_count > 1 && gr_cel_takes_pattern(found[0]))
        return compile_pattern(parser, at, call, operands->next);
    return call;
}

/* Makes nodes, and binds calls to their overloads. */
#include "nodes.h"
#include "cel/lib/reads.h"
#include "cel/lib/searches.h"

#include <ctype.h>

enum {
    MAX_HEIGHT = 250,
    MAX_OVERLOADS = 16,
    MAX_SUGGESTIONS = 512
};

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

static struct gr_suggestion suggest_function(const char *misspelt, unsigned extensions)
{
    const char *known[MAX_SUGGESTIONS] = {"all", "exists", "exists_one", "filter", "map", "has", "orValue"};
    size_t count = 0;
    while (known[count])
        count++;

    each_function(at, extensions) {
        bool is_operator = !isalpha((unsigned char)at.function->name[0]);
        if (!is_operator && count < MAX_SUGGESTIONS - 1)
            known[count++] = at.function->name;
    }
    return gr_suggest("", misspelt, known);
}

struct node *gr_cel_refuse_function(struct parser *parser, const char *at, const char *name)
{
    gr_cel_note_unsupported(parser, name);
    if (gr_cel_is_function(name, GR_CEL_KYVERNO))
        return gr_cel_refuse(parser, at, "unknown function %s; only Kyverno's policies have it", name);

    struct gr_suggestion suggestion = suggest_function(name, parser->names->extensions);
    return gr_cel_refuse(parser, at, "unknown function %s%s", name, suggestion.text);
}

static struct node *refuse_call(struct parser *parser, const char *at, const char *name)
{
    if (parser->names->unchecked)
        return gr_cel_unknown(parser, name);
    if (gr_cel_is_function(name, parser->names->extensions))
        return gr_cel_refuse(parser, at, "%s cannot be called that way, or with that many arguments", name);
    return gr_cel_refuse_function(parser, at, name);
}

static bool is_constant_string(const struct node *node)
{
    return node->kind == CONSTANT && node->constant.type == CEL_STRING;
}

/* A pattern that is a constant is compiled once, and its mistakes show when the rule is loaded. */
static struct node *compile_pattern(struct parser *parser, const char *at, struct node *call,
                                    const struct node *pattern)
{
    if (!is_constant_string(pattern))
        return call;

    call->regex = gr_cel_alloc(&parser->program->memory, 1, sizeof *call->regex);
    if (!call->regex)
        return NULL;

    gr_error problem;
    *call->regex = (struct regex){0};
    if (!gr_regex_compile(call->regex, pattern->constant, gr_cel_needs_groups(call->overloads[0]), &problem))
        return gr_cel_refuse(parser, at, "%s", problem.text);

    call->next_with_regex = parser->program->with_regex;
    parser->program->with_regex = call;
    return call;
}

/* NULL unless it is a map in which every key and item is a constant string. */
static json_t *constant_labels_new(const struct node *map)
{
    if (map->kind != MAP)
        return NULL;

    json_auto_t *labels = json_object();
    for (const struct node *key = map->first; key && key->next; key = key->next->next) {
        if (!is_constant_string(key) || !is_constant_string(key->next))
            return NULL;
        value item = key->next->constant;
        json_object_setn_new(labels, key->constant.text, key->constant.len, json_stringn(item.text, item.len));
    }
    return gr_steal(labels);
}

/* Tells the caller as much of a read as is known before it runs, from which the rights for it are derived. */
static void note_read(struct parser *parser, const struct node *node)
{
    struct call call = {.run = &parser->program->memory, .function = node->overloads[0]};
    json_auto_t *labels = NULL;
    for (const struct node *operand = node->first; operand; operand = operand->next) {
        value known = UNSET;
        if (operand->kind == CONSTANT)
            known = operand->constant;
        else if (operand->kind == MAP)
            known = (value){.type = CEL_MAP};
        call.args[call.count++] = known;

        if (!operand->next)
            labels = constant_labels_new(operand);
    }

    struct gr_cel_read read = gr_cel_read_of(&call);
    if (read.is_list)
        read.labels = labels;
    parser->names->on_read(parser->names->context, &read);
}

static enum shortcut shortcut_for(const char *name)
{
    if (gr_streq(name, "!"))
        return NEGATES;
    if (gr_streq(name, "=="))
        return EQUALS;
    if (gr_streq(name, "!="))
        return DIFFERS;
    return NO_SHORTCUT;
}

struct node *gr_cel_call(struct parser *parser, const char *at, const char *name, bool has_receiver,
                         struct node *operands)
{
    size_t operand_count = 0;
    for (const struct node *operand = operands; operand; operand = operand->next)
        operand_count++;

    const struct function *found[MAX_OVERLOADS] = {0};
    size_t found_count = 0;
    each_function(row, parser->names->extensions) {
        const struct function *function = row.function;
        if (gr_streq(function->name, name) && gr_cel_has_receiver(function) == has_receiver &&
            strlen(gr_cel_parameters(function)) == operand_count)
            found[found_count++] = function;
    }
    if (found_count == 0)
        return refuse_call(parser, at, name);

    struct node *call = gr_cel_node(parser, CALL, operands);
    if (!call)
        return NULL;
    call->shortcut = shortcut_for(name);
    call->overloads = gr_cel_alloc(&parser->program->memory, found_count + 1, sizeof *found);
    if (!call->overloads)
        return NULL;
    memcpy(call->overloads, found, (found_count + 1) * sizeof *found);

    if (parser->names->on_read && gr_cel_is_read(found[0]))
        note_read(parser, call);
    if (operand_count > 1 && gr_cel_takes_pattern(found[0]))
        return compile_pattern(parser, at, call, operands->next);
    return call;
}

/* Makes nodes, and binds calls to their overloads. */
#include "parser.h"

enum {
    MAX_HEIGHT = 250,
    MAX_OVERLOADS = 16,
    MAX_FUNCTIONS = 256
};

static const struct function *const libraries[] = {
    gr_cel_operators, gr_cel_conversions, gr_cel_strings, gr_cel_lists,
    gr_cel_times, gr_cel_regexes, gr_cel_quantities, gr_cel_networks};

#define each_function(f) \
    for (size_t library = 0; library < GR_COUNT(libraries); library++) \
        for (const struct function *(f) = libraries[library]; (f)->name; (f)++)

struct node *gr_cel_node(struct parser *p, enum op op, struct node *operands)
{
    struct node *node = gr_cel_alloc(&p->program->memory, 1, sizeof *node);
    if (!node)
        return NULL;
    *node = (struct node){.op = op, .first = operands};
    for (; operands; operands = operands->next)
        node->height = operands->height >= node->height ? operands->height + 1 : node->height;
    return node->height <= MAX_HEIGHT ? node : gr_cel_refuse(p, p->at, "the expression is nested too deeply");
}

bool gr_cel_is_function(const char *name)
{
    each_function(f)
        if (gr_streq(f->name, name))
            return true;
    return false;
}

struct node *gr_cel_unknown(struct parser *p, const char *name)
{
    struct node *node = gr_cel_node(p, CONSTANT, NULL);
    if (node)
        node->constant = gr_cel_error(&p->program->memory, "%s is unknown", name);
    return node;
}

static void *refuse_call(struct parser *p, const char *at, const char *name)
{
    if (p->names->unchecked)
        return gr_cel_unknown(p, name);
    if (gr_cel_is_function(name))
        return gr_cel_refuse(p, at, "%s cannot be called that way, or with that many arguments", name);
    const char *known[MAX_FUNCTIONS] = {"all", "exists", "exists_one", "filter", "map", "has", "orValue"};
    size_t count = 7;
    each_function(f)
        if (count < MAX_FUNCTIONS - 1 && *f->name >= 'a')
            known[count++] = f->name;
    return gr_cel_refuse(p, at, "unknown function %s%s", name, gr_suggest("", name, known).text);
}

static struct node *compile_pattern(struct parser *p, const char *at, struct node *call)
{
    const struct node *pattern = call->first->next;
    gr_error problem;
    if (pattern->op != CONSTANT || pattern->constant.type != CEL_STRING)
        return call;
    call->regex = gr_cel_regex_new(pattern->constant, &problem);
    call->next_with_regex = p->program->with_regex;
    p->program->with_regex = call;
    return call->regex ? call : gr_cel_refuse(p, at, "%s", problem.text);
}

struct node *gr_cel_call(struct parser *p, const char *at, const char *name, bool has_receiver, struct node *operands)
{
    size_t arguments = 0, count = 0;
    for (const struct node *operand = operands; operand; operand = operand->next)
        arguments++;
    const struct function *found[MAX_OVERLOADS];
    each_function(f)
        if (gr_streq(f->name, name) && (*f->signature == '.') == has_receiver &&
            strlen(f->signature) == arguments + has_receiver)
            found[count++] = f;
    if (!count)
        return refuse_call(p, at, name);
    found[count++] = NULL;
    struct node *call = gr_cel_node(p, CALL, operands);
    const struct function **overloads = gr_cel_alloc(&p->program->memory, count, sizeof(struct function *));
    if (!call || !overloads)
        return NULL;
    call->overloads = memcpy(overloads, found, count * sizeof(struct function *));
    return arguments > 1 && found[0]->run == gr_cel_regexes->run ? compile_pattern(p, at, call) : call;
}

/* Works out which parts of its variables a program can read (see json/projection.h). It starts from what is wanted of
 * the result, and passes that down to the operands that the result is made from. Wherever it cannot tell what is done
 * with a value, it wants the whole of it. */
#include "tree.h"

enum {
    /* Each variable can double what is wanted of the one before it. A larger tree than this counts as whole. */
    MAX_WANTED_PARTS = 512
};

static const struct gr_projection WHOLE = {.whole = true};
static const struct gr_projection NO_PART = {0}; /* only its type, and its value if it is a scalar */

struct tracer {
    struct gr_projection *const *roots;
    struct gr_projection *locals[MAX_LOCALS]; /* each gathers what a loop's body reads of its variable */
};

/* Marks all that the node must read in order to give the wanted parts of its value, or to fail as it would. */
static void trace(struct tracer *tracer, const struct node *node, const struct gr_projection *wanted);

/* Traces each operand, from `first` on. */
static void trace_each(struct tracer *tracer, const struct node *first, const struct gr_projection *wanted)
{
    for (const struct node *operand = first; operand; operand = operand->next)
        trace(tracer, operand, wanted);
}

static void trace_gathered(struct tracer *tracer, const struct node *node, const struct gr_projection *gathered)
{
    bool is_usable = gathered && gr_projection_size(gathered) <= MAX_WANTED_PARTS;
    trace(tracer, node, is_usable ? gathered : &WHOLE);
}

static const struct gr_projection *get_wanted_of_items(const struct gr_projection *wanted)
{
    if (wanted->whole)
        return &WHOLE;
    return wanted->items ? wanted->items : &NO_PART;
}

static bool is_constant(const struct node *node, enum gr_cel_type type)
{
    return node->kind == CONSTANT && node->constant.type == type;
}

static void trace_field(struct tracer *tracer, const struct node *holder, value key, const struct gr_projection *wanted)
{
    struct gr_projection field = *wanted;
    field.key = (char *)key.text;
    field.key_len = key.len;
    field.sibling = NULL;
    trace(tracer, holder, &(struct gr_projection){.fields = &field});
}

/* An error inside an item gives the item's name (see eval/miss.h), and must read the same with a projection. */
static struct gr_projection *project_named_items(struct gr_projection *list)
{
    struct gr_projection *items = gr_project_items(list);
    gr_project(items, "name");
    return items;
}

static void trace_index(struct tracer *tracer, const struct node *access, const struct gr_projection *wanted)
{
    const struct node *holder = access->first;
    const struct node *key = holder->next;
    if (is_constant(key, CEL_STRING)) {
        trace_field(tracer, holder, key->constant, wanted);
        return;
    }

    gr_auto_projection *of_holder = gr_projection_new();
    gr_project_also(project_named_items(of_holder), wanted);
    trace_gathered(tracer, holder, of_holder);
    trace(tracer, key, &WHOLE);
}

/* A few common calls need less than the whole of their arguments. */
static void trace_call(struct tracer *tracer, const struct node *call, const struct gr_projection *wanted)
{
    const char *name = call->overloads[0]->name;
    const struct node *first = call->first;
    struct gr_projection each_item = NO_PART;
    if (gr_streq(name, "size"))
        trace(tracer, first, &(struct gr_projection){.items = &each_item});
    else if (gr_streq(name, "hasValue") || (gr_is_one_of(name, "==", "!=") && is_constant(first->next, CEL_NULL)))
        trace(tracer, first, &NO_PART);
    else if (gr_streq(name, "in") && is_constant(first, CEL_STRING))
        trace_field(tracer, first->next, first->constant, &NO_PART);
    else if (gr_is_one_of(name, "+", "dyn", "optional.of", "value")) /* these pass their arguments' parts on */
        trace_each(tracer, first, wanted);
    else
        trace_each(tracer, first, &WHOLE);
}

static void trace_binding(struct tracer *tracer, const struct node *loop, const struct gr_projection *wanted)
{
    gr_auto_projection *of_variable = gr_projection_new();
    tracer->locals[loop->slot] = of_variable;
    trace(tracer, loop->first->next, wanted);
    trace_gathered(tracer, loop->first, of_variable);
}

static void trace_loop(struct tracer *tracer, const struct node *loop, const struct gr_projection *wanted)
{
    gr_auto_projection *of_range = gr_projection_new();
    if (loop->has_two_variables) {
        tracer->locals[loop->slot] = NULL; /* a key or an index */
        tracer->locals[loop->slot + 1] = project_named_items(of_range);
    } else {
        tracer->locals[loop->slot] = project_named_items(of_range);
    }

    const struct node *body = loop->first->next;
    if (loop->has_filter) {
        trace(tracer, body, &WHOLE);
        body = body->next;
    }
    trace(tracer, body, loop->loop == TO_LIST ? get_wanted_of_items(wanted) : &WHOLE);

    /* The items themselves come out of these two, so what is read of the result is read of the range. */
    if (loop->loop == FILTER || loop->loop == SORT_BY)
        gr_project_also(of_range, wanted);
    trace_gathered(tracer, loop->first, of_range);
}

static void trace(struct tracer *tracer, const struct node *node, const struct gr_projection *wanted)
{
    switch (node->kind) {
    case GLOBAL:
        gr_project_also(tracer->roots[node->slot], wanted);
        break;
    case LOCAL:
        gr_project_also(tracer->locals[node->slot], wanted);
        break;
    case SELECT:
        trace_field(tracer, node->first, node->constant, wanted);
        break;
    case HAS:
        trace_field(tracer, node->first, node->constant, &NO_PART);
        break;
    case INDEX:
        trace_index(tracer, node, wanted);
        break;
    case CALL:
        trace_call(tracer, node, wanted);
        break;
    case CHOICE:
        trace(tracer, node->first, &WHOLE);
        trace_each(tracer, node->first->next, wanted);
        break;
    case OR_ELSE:
        trace_each(tracer, node->first, wanted);
        break;
    case LIST:
        trace_each(tracer, node->first, get_wanted_of_items(wanted));
        break;
    case LOOP:
        if (gr_cel_binds_one_value(node))
            trace_binding(tracer, node, wanted);
        else
            trace_loop(tracer, node, wanted);
        break;
    default:
        trace_each(tracer, node->first, &WHOLE);
        break;
    }
}

void gr_cel_project_parts(const struct gr_cel_program *program, const struct gr_projection *wanted,
                          struct gr_projection *const roots[])
{
    struct tracer tracer = {.roots = roots};
    if (program)
        trace_gathered(&tracer, program->root, wanted);
}

void gr_cel_project(const struct gr_cel_program *program, struct gr_projection *const roots[])
{
    gr_cel_project_parts(program, &WHOLE, roots);
}

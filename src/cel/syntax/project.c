/* Works out which parts of its variables a program can read (see json/projection.h). It follows each value back to
 * the part of a variable that it is. Wherever it cannot tell what is done with a part, it marks the whole of it. */
#include "tree.h"

struct tracer {
    struct gr_projection *const *roots;
    struct gr_projection *locals[MAX_LOCALS];
};

/* Returns the part of a variable that the node's value is, or NULL if the value is a new one.
 * It is for the caller to mark what it looks at inside that part. */
static struct gr_projection *trace(struct tracer *tracer, const struct node *node);

/* Marks the whole of each operand, from `first` on. */
static void use_whole(struct tracer *tracer, const struct node *first)
{
    for (const struct node *operand = first; operand; operand = operand->next)
        gr_project_whole(trace(tracer, operand));
}

static bool is_constant(const struct node *node, enum gr_cel_type type)
{
    return node->kind == CONSTANT && node->constant.type == type;
}

static struct gr_projection *trace_field(struct tracer *tracer, const struct node *holder, value key)
{
    return gr_project_key(trace(tracer, holder), key.text, key.len);
}

/* An error inside an item gives the item's name (see eval/miss.h), and must read the same with a projection. */
static struct gr_projection *project_named_items(struct gr_projection *list)
{
    struct gr_projection *items = gr_project_items(list);
    gr_project(items, "name");
    return items;
}

/* A few common calls need less than the whole of their arguments. */
static void trace_call(struct tracer *tracer, const struct node *call)
{
    const char *name = call->overloads[0]->name;
    const struct node *first = call->first;
    if (gr_streq(name, "size"))
        gr_project_items(trace(tracer, first));
    else if (gr_streq(name, "hasValue") || (gr_is_one_of(name, "==", "!=") && is_constant(first->next, CEL_NULL)))
        trace(tracer, first);
    else if (gr_streq(name, "in") && is_constant(first, CEL_STRING))
        trace_field(tracer, first->next, first->constant);
    else
        use_whole(tracer, first);
}

static struct gr_projection *trace_loop(struct tracer *tracer, const struct node *loop)
{
    struct gr_projection *range = trace(tracer, loop->first);

    if (gr_cel_binds_one_value(loop)) {
        tracer->locals[loop->slot] = range;
    } else if (loop->has_two_variables) {
        tracer->locals[loop->slot] = NULL; /* a key or an index */
        tracer->locals[loop->slot + 1] = project_named_items(range);
    } else {
        tracer->locals[loop->slot] = project_named_items(range);
    }
    use_whole(tracer, loop->first->next);

    /* The items themselves come out of these two, so what is read of the result is read of the range. */
    if (loop->loop == FILTER || loop->loop == SORT_BY)
        return range;
    return NULL;
}

static struct gr_projection *trace_index(struct tracer *tracer, const struct node *holder, const struct node *key)
{
    if (is_constant(key, CEL_STRING))
        return trace_field(tracer, holder, key->constant);

    use_whole(tracer, key);
    return project_named_items(trace(tracer, holder));
}

static struct gr_projection *trace(struct tracer *tracer, const struct node *node)
{
    switch (node->kind) {
    case GLOBAL:
        return tracer->roots[node->slot];
    case LOCAL:
        return tracer->locals[node->slot];
    case SELECT:
        return trace_field(tracer, node->first, node->constant);
    case INDEX:
        return trace_index(tracer, node->first, node->first->next);
    case OR_ELSE:
        use_whole(tracer, node->first->next);
        return trace(tracer, node->first);
    case HAS:
        trace_field(tracer, node->first, node->constant);
        return NULL;
    case CALL:
        trace_call(tracer, node);
        return NULL;
    case LOOP:
        return trace_loop(tracer, node);
    default:
        use_whole(tracer, node->first);
        return NULL;
    }
}

void gr_cel_project(const struct gr_cel_program *program, struct gr_projection *const roots[])
{
    struct tracer tracer = {.roots = roots};
    if (program)
        use_whole(&tracer, program->root);
}

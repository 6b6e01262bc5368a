/* Works out what a program reads. */
#include "cel/internal.h"

struct tracer {
    struct gr_projection *const *roots;
    struct gr_projection *locals[MAX_LOCALS];
};

/* Returns the part of a variable that the node's value is, or NULL if it is a new one.
 * Whoever looks inside that part marks what it looks at. */
static struct gr_projection *trace(struct tracer *t, const struct node *n);

static void use_all(struct tracer *t, const struct node *n)
{
    for (; n; n = n->next)
        gr_project_whole(trace(t, n));
}

static bool is_constant(const struct node *n, enum gr_cel_type type)
{
    return n->op == CONSTANT && n->constant.type == type;
}

static void trace_call(struct tracer *t, const struct node *n)
{
    const char *name = n->overloads[0]->name;
    const struct node *a = n->first;
    if (gr_streq(name, "size"))
        gr_project_items(trace(t, a));
    else if (gr_streq(name, "hasValue") || (gr_is_one_of(name, "==", "!=") && is_constant(a->next, CEL_NULL)))
        trace(t, a);
    else if (gr_streq(name, "in") && is_constant(a, CEL_STRING))
        gr_project_key(trace(t, a->next), a->constant.text, a->constant.len);
    else
        use_all(t, a);
}

static void trace_loop(struct tracer *t, const struct node *n)
{
    struct gr_projection *range = trace(t, n->first);
    if (n->loop == FILTER || n->loop == SORT_BY) /* the items themselves come out */
        gr_project_whole(range);
    t->locals[n->slot] = NULL;
    t->locals[n->slot + n->two_variables] = n->loop >= OPT_MAP ? range : gr_project_items(range);
    use_all(t, n->first->next);
}

static struct gr_projection *trace(struct tracer *t, const struct node *n)
{
    switch (n->op) {
    case GLOBAL:
        return t->roots[n->slot];
    case LOCAL:
        return t->locals[n->slot];
    case SELECT:
    case HAS: {
        struct gr_projection *field = gr_project_key(trace(t, n->first), n->constant.text, n->constant.len);
        return n->op == SELECT ? field : NULL;
    }
    case INDEX:
        if (is_constant(n->first->next, CEL_STRING))
            return gr_project_key(trace(t, n->first), n->first->next->constant.text, n->first->next->constant.len);
        use_all(t, n->first->next);
        return gr_project_items(trace(t, n->first));
    case OR_ELSE:
        use_all(t, n->first->next);
        return trace(t, n->first);
    case CALL:
        trace_call(t, n);
        return NULL;
    case LOOP:
        trace_loop(t, n);
        return NULL;
    default:
        use_all(t, n->first);
        return NULL;
    }
}

void gr_cel_project(const struct gr_cel_program *program, struct gr_projection *const roots[])
{
    if (program)
        use_all(&(struct tracer){.roots = roots}, program->root);
}

/* Walks a program. An error is a value, which && and || can forgive. */
#include "cel/internal.h"

#include <math.h>

struct frame {
    run *run;
    value locals[MAX_LOCALS];
};

static value eval(struct frame *f, const struct node *n);

static value mistyped(run *r, const char *wanted, value got)
{
    return FAILED(got) ? got : gr_cel_error(r, "expected %s, not %s", wanted, gr_cel_type_name(got.type));
}

/* CEL_UNSET if it is absent. */
static value look_up(run *r, value holder, value key, bool optional)
{
    if (holder.type == CEL_MAP)
        return gr_cel_find(r, holder, key);
    if (holder.type != CEL_LIST)
        return optional && key.type == CEL_STRING ? (value){.type = CEL_UNSET} : mistyped(r, "a map or a list", holder);
    if (key.type == CEL_DOUBLE && key.d == floor(key.d) && fabs(key.d) < 0x1p53)
        key = INT((int64_t)key.d);
    if (key.type != CEL_INT && key.type != CEL_UINT)
        return mistyped(r, "a whole number as a list's index", key);
    return key.u < gr_cel_size(holder) ? gr_cel_item(holder, key.u) : (value){.type = CEL_UNSET};
}

static value eval_access(struct frame *f, const struct node *n)
{
    value holder = eval(f, n->first);
    value key = n->op == INDEX && !FAILED(holder) ? eval(f, n->first->next) : n->constant;
    if (FAILED(holder) || FAILED(key))
        return FAILED(holder) ? holder : key;
    bool chained = holder.type == CEL_OPTIONAL, optional = chained || n->optional;
    bool may_miss = n->optional || (chained && n->op == HAS);
    value found = chained && !holder.count ? (value){.type = CEL_UNSET}
                                           : look_up(f->run, chained ? *holder.items : holder, key, may_miss);
    if (n->op == HAS && !FAILED(found))
        return BOOL(found.type != CEL_UNSET);
    if (found.type)
        return optional ? gr_cel_some(f->run, found) : found;
    if (optional)
        return NONE;
    if (key.type == CEL_STRING)
        return gr_cel_error(f->run, "no such key: %.*s", (int)(key.len < 100 ? key.len : 100), key.text);
    return gr_cel_error(f->run, holder.type == CEL_LIST ? "index out of range" : "no such key");
}

static bool fits(const struct call *c, const char *signature)
{
    signature += *signature == '.';
    for (size_t i = 0; i < c->count; i++) {
        enum gr_cel_type type = c->v[i].type;
        if (signature[i] != (char)type && signature[i] != '*' &&
            !(signature[i] == '#' && (type == CEL_INT || type == CEL_UINT || type == CEL_DOUBLE)))
            return false;
    }
    return true;
}

static size_t cost_of_reading(value v)
{
    if (v.type == CEL_STRING || v.type == CEL_BYTES)
        return v.len / 16;
    return v.type == CEL_LIST ? gr_cel_size(v) / 4 : 0;
}

static value eval_call(struct frame *f, const struct node *n)
{
    struct call c;
    c.run = f->run;
    c.node = n;
    c.count = 0;
    size_t work = 0;
    for (const struct node *operand = n->first; operand; operand = operand->next) {
        value v = c.v[c.count++] = eval(f, operand);
        if (FAILED(v))
            return v;
        work += cost_of_reading(v);
    }
    gr_cel_charge(f->run, work);
    const struct function *const *overload = n->overloads; /* there is at least one */
    do {
        c.function = *overload;
        if (fits(&c, c.function->signature))
            return c.function->run(&c);
    } while (*++overload);
    return gr_cel_error(f->run, "no such overload: %s(%s%s%s%s)", c.function->name,
                        c.count ? gr_cel_type_name(c.v[0].type) : "", c.count > 1 ? ", " : "",
                        c.count > 1 ? gr_cel_type_name(c.v[1].type) : "", c.count > 2 ? ", ..." : "");
}

static value eval_bool(struct frame *f, const struct node *n)
{
    value v = eval(f, n);
    return v.type == CEL_BOOL ? v : mistyped(f->run, "a bool", v);
}

static value eval_logic(struct frame *f, const struct node *n)
{
    bool decisive = n->op == OR;
    value left = eval_bool(f, n->first);
    if (!FAILED(left) && left.b == decisive)
        return left;
    value right = eval_bool(f, n->first->next);
    return FAILED(left) && (FAILED(right) || right.b != decisive) ? left : right;
}

static value eval_or_else(struct frame *f, const struct node *n)
{
    value first = eval(f, n->first);
    if (first.type != CEL_OPTIONAL)
        return mistyped(f->run, "an optional", first);
    return !first.count ? eval(f, n->first->next) : (n->optional ? first : *first.items);
}

static value eval_collection(struct frame *f, const struct node *n)
{
    struct builder b = {.run = f->run};
    for (const struct node *operand = n->first; operand && !f->run->stopped; operand = operand->next) {
        value v = eval(f, operand);
        if (FAILED(v) || (operand->omissible && v.type != CEL_OPTIONAL))
            return mistyped(f->run, "an optional", v);
        if (!operand->omissible || v.count)
            gr_cel_push(&b, operand->omissible ? *v.items : v);
        else if (n->op == MAP && b.count)
            b.count--; /* its key */
    }
    return n->op == MAP ? gr_cel_map(&b) : gr_cel_list(&b);
}

static bool step(struct frame *f, const struct node *n, struct walk *w)
{
    if (f->run->stopped || !gr_cel_next(w))
        return false;
    f->locals[n->slot] = n->two_variables || w->of.type == CEL_MAP ? w->key : w->item;
    if (n->two_variables)
        f->locals[n->slot + 1] = w->item;
    return true;
}

static value eval_quantifier(struct frame *f, const struct node *n, struct walk *w)
{
    value failure = {.type = CEL_UNSET};
    size_t holding = 0;
    while (step(f, n, w)) {
        value v = eval_bool(f, n->first->next);
        if (FAILED(v))
            failure = failure.type ? failure : v;
        else if (n->loop != EXISTS_ONE && v.b == (n->loop == EXISTS))
            return v;
        holding += !FAILED(v) && v.b;
    }
    return failure.type ? failure : BOOL(n->loop == EXISTS_ONE ? holding == 1 : n->loop == ALL);
}

static value eval_transform(struct frame *f, const struct node *n, struct walk *w)
{
    const struct node *test = n->filtered || n->loop == FILTER ? n->first->next : NULL;
    const struct node *body = test ? test->next : n->first->next;
    struct builder b = {.run = f->run};
    while (step(f, n, w)) {
        value kept = test ? eval_bool(f, test) : BOOL(true);
        if (!FAILED(kept) && !kept.b)
            continue;
        value v = FAILED(kept) ? kept : (body ? eval(f, body) : f->locals[n->slot]);
        if (FAILED(v) || (n->loop == TO_ENTRIES && v.type != CEL_MAP))
            return mistyped(f->run, "a map", v);
        for (struct walk entries = {.of = v}; n->loop == TO_ENTRIES && gr_cel_next(&entries);) {
            gr_cel_push(&b, entries.key);
            gr_cel_push(&b, entries.item);
        }
        if (n->loop == TO_MAP)
            gr_cel_push(&b, w->key);
        if (n->loop != TO_ENTRIES)
            gr_cel_push(&b, v);
    }
    if (n->loop == SORT_BY)
        return w->of.type == CEL_LIST ? gr_cel_sort(f->run, w->of, gr_cel_list(&b)) : mistyped(f->run, "a list", w->of);
    return n->loop == TO_MAP || n->loop == TO_ENTRIES ? gr_cel_map(&b) : gr_cel_list(&b);
}

static value eval_loop(struct frame *f, const struct node *n)
{
    value range = eval(f, n->first);
    if (n->loop == BIND) {
        f->locals[n->slot] = range;
        return eval(f, n->first->next);
    }
    if (n->loop >= OPT_MAP) {
        if (range.type != CEL_OPTIONAL || !range.count)
            return range.type == CEL_OPTIONAL ? range : mistyped(f->run, "an optional", range);
        f->locals[n->slot] = *range.items;
        value result = eval(f, n->first->next);
        return n->loop == OPT_MAP ? gr_cel_some(f->run, result) : result;
    }
    if (range.type != CEL_LIST && range.type != CEL_MAP)
        return mistyped(f->run, "a list or a map", range);
    return (n->loop <= EXISTS_ONE ? eval_quantifier : eval_transform)(f, n, &(struct walk){.of = range});
}

static value eval(struct frame *f, const struct node *n)
{
    value v = SPAN(CEL_ERROR, "", 0);
    if (!gr_cel_charge(f->run, 1))
        return v;
    switch (n->op) {
    case CONSTANT:
        return n->constant;
    case GLOBAL:
        f->run->stopped |= !f->run->resolve(f->run, n->slot, &v, f->run->fatal);
        return f->run->stopped ? SPAN(CEL_ERROR, "", 0) : v;
    case LOCAL:
        return f->locals[n->slot];
    case CALL:
        return eval_call(f, n);
    case AND:
    case OR:
        return eval_logic(f, n);
    case CHOICE:
        v = eval_bool(f, n->first);
        return FAILED(v) ? v : eval(f, v.b ? n->first->next : n->first->next->next);
    case OR_ELSE:
        return eval_or_else(f, n);
    case LIST:
    case MAP:
        return eval_collection(f, n);
    case LOOP:
        return eval_loop(f, n);
    default:
        return eval_access(f, n);
    }
}

bool gr_cel_try(run *r, const struct gr_cel_program *program, value *out, gr_error *err)
{
    struct frame frame;
    frame.run = r;
    r->fatal = err;
    *out = eval(&frame, program->root);

    /* A lookup that failed here must not decide what the next expression gives. */
    bool finished = !r->stopped;
    r->stopped = false;
    return finished;
}

bool gr_cel_eval(run *r, const struct gr_cel_program *program, value *out, gr_error *err)
{
    return gr_cel_try(r, program, out, err) && (!FAILED(*out) || gr_fail(err, GR_INVALID, "%s", out->text));
}

bool gr_cel_test(run *r, const struct gr_cel_program *program, bool *holds, gr_error *err)
{
    value v;
    if (!gr_cel_eval(r, program, &v, err))
        return false;
    *holds = v.type == CEL_BOOL && v.b;
    return v.type == CEL_BOOL || gr_fail(err, GR_INVALID, "expected a bool, not %s", gr_cel_type_name(v.type));
}

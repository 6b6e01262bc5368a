/* Walks a program's tree as eval.c does, with types in place of values. Every branch is walked, once. */
#include "calls.h"
#include "comparisons.h"

struct frame {
    struct gr_checker *checker;
    inferred locals[MAX_LOCALS];
};

static inferred check(struct frame *frame, const struct node *node);

static inferred check_bool(struct frame *frame, const struct node *node, const char *what)
{
    gr_check_result(frame->checker, check(frame, node), "b", what);
    return gr_inferred_plain(frame->checker, CEL_BOOL);
}

static inferred check_constant(struct gr_checker *checker, value constant)
{
    if (is_error(constant))
        return NULL;

    /* The type may outlive the program. */
    struct alternative alternative = {.type = constant.type};
    checker->memory.fatal = &checker->failure;
    if (constant.type == CEL_STRING && !memchr(constant.text, '\0', constant.len))
        alternative.constant = gr_cel_c_string(&checker->memory, constant);
    return gr_inferred_one(checker, alternative);
}

static inferred optional_of(struct gr_checker *checker, inferred content, const char *name)
{
    return gr_inferred_named(checker, gr_inferred_holding(checker, CEL_OPTIONAL, content), name);
}

static inferred check_index(struct gr_checker *checker, inferred holder, inferred key)
{
    if (!is_vague(key) && key->count == 1 && key->alternatives[0].constant)
        return gr_check_field(checker, holder, key->alternatives[0].constant);
    if (gr_report_if_optional(checker, key))
        return NULL;
    if (!gr_inferred_can_be(holder, CEL_MAP))
        return gr_check_items(checker, holder);

    inferred values = gr_inferred_inside(checker, holder, CEL_MAP);
    return gr_inferred_union(checker, values, gr_inferred_inside(checker, holder, CEL_LIST));
}

/* Once a chain of selections has met an optional, the rest gives optionals too. */
static inferred check_access(struct frame *frame, const struct node *node)
{
    struct gr_checker *checker = frame->checker;
    inferred holder = check(frame, node->first);
    inferred key = node->kind == INDEX ? check(frame, node->first->next) : check_constant(checker, node->constant);
    inferred found = check_index(checker, gr_inferred_unwrapped(checker, holder), key);
    if (node->kind == HAS)
        return gr_inferred_plain(checker, CEL_BOOL);

    inferred optional = optional_of(checker, found, gr_inferred_call(found, NULL));
    if (!is_vague(key) && key->alternatives[0].constant)
        optional = gr_inferred_named(checker, optional, key->alternatives[0].constant);
    if (node->optional || gr_inferred_is(holder, CEL_OPTIONAL))
        return optional;
    if (!is_vague(holder) && gr_inferred_can_be(holder, CEL_OPTIONAL))
        return gr_inferred_union(checker, found, optional);
    return found;
}

static inferred check_call(struct frame *frame, const struct node *call)
{
    inferred arguments[MAX_ARGUMENTS] = {0};
    size_t count = 0;
    for (const struct node *operand = call->first; operand; operand = operand->next)
        arguments[count++] = check(frame, operand);
    return gr_check_call(frame->checker, call, arguments, count);
}

static inferred check_logic(struct frame *frame, const struct node *node)
{
    const char *name = node->kind == AND ? "&&" : "||";
    check_bool(frame, node->first, name);
    return check_bool(frame, node->first->next, name);
}

static inferred check_choice(struct frame *frame, const struct node *node)
{
    check_bool(frame, node->first, "?:");
    inferred if_true = check(frame, node->first->next);
    inferred if_false = check(frame, node->first->next->next);
    return gr_inferred_union(frame->checker, if_true, if_false);
}

static inferred check_or_else(struct frame *frame, const struct node *node)
{
    inferred receiver = check(frame, node->first);
    if (!node->optional)
        receiver = gr_inferred_unwrapped(frame->checker, receiver);

    inferred fallback = check(frame, node->first->next);
    gr_check_fallback(frame->checker, receiver, fallback);
    return gr_inferred_union(frame->checker, receiver, fallback);
}

static inferred check_collection(struct frame *frame, const struct node *node)
{
    inferred items = gr_inferred_nothing();
    bool is_key = node->kind == MAP;
    for (const struct node *operand = node->first; operand; operand = operand->next) {
        inferred item = check(frame, operand);
        if (operand->omissible)
            item = gr_inferred_unwrapped(frame->checker, item);
        if (!is_key)
            items = gr_inferred_union(frame->checker, items, item);
        is_key = node->kind == MAP && !is_key;
    }
    return gr_inferred_holding(frame->checker, node->kind == MAP ? CEL_MAP : CEL_LIST, items);
}

/* The keys of a map that an expression builds are not followed. */
static inferred keys_of(struct gr_checker *checker, inferred map)
{
    each_alternative(alternative, map)
        if (alternative->schema.kind == GR_TYPE_ANY && !is_nothing(alternative->inner))
            return NULL;
    return gr_inferred_plain(checker, CEL_STRING);
}

static void set_variables(struct frame *frame, const struct node *loop, inferred range)
{
    struct gr_checker *checker = frame->checker;
    inferred key = NULL;
    inferred item = NULL;
    bool is_map = gr_inferred_is(range, CEL_MAP);
    if (is_map) {
        key = keys_of(checker, range);
        item = gr_inferred_inside(checker, range, CEL_MAP);
    } else if (!gr_inferred_can_be(range, CEL_MAP) && !gr_report_if_optional(checker, range)) {
        key = gr_inferred_plain(checker, CEL_INT);
        item = gr_check_items(checker, range);
    }

    if (loop->has_two_variables) {
        frame->locals[loop->slot] = key;
        frame->locals[loop->slot + 1] = item;
    } else {
        frame->locals[loop->slot] = is_map ? key : item;
    }
}

static inferred check_transform(struct frame *frame, const struct node *loop, inferred range)
{
    const struct node *body = loop->first->next;
    inferred variable = frame->locals[loop->slot];
    if (loop->has_filter || loop->loop == FILTER) {
        check_bool(frame, body, "a filter");
        body = body->next;
    }
    inferred result = body ? check(frame, body) : variable;

    if (loop->loop == SORT_BY)
        return range;
    if (loop->loop == TO_ENTRIES)
        result = gr_inferred_inside(frame->checker, result, CEL_MAP);
    bool makes_map = loop->loop == TO_MAP || loop->loop == TO_ENTRIES;
    return gr_inferred_holding(frame->checker, makes_map ? CEL_MAP : CEL_LIST, result);
}

static inferred check_loop(struct frame *frame, const struct node *loop)
{
    inferred range = check(frame, loop->first);
    const struct node *body = loop->first->next;
    if (loop->loop == BIND) {
        frame->locals[loop->slot] = range;
        return check(frame, body);
    }
    if (loop->loop == OPT_MAP || loop->loop == OPT_FLAT_MAP) {
        frame->locals[loop->slot] = gr_inferred_unwrapped(frame->checker, range);
        inferred result = check(frame, body);
        return loop->loop == OPT_MAP ? optional_of(frame->checker, result, NULL) : result;
    }

    set_variables(frame, loop, range);
    if (loop->loop == ALL || loop->loop == EXISTS || loop->loop == EXISTS_ONE)
        return check_bool(frame, body, loop->loop == ALL ? "all()" : "exists()");
    return check_transform(frame, loop, range);
}

static inferred check(struct frame *frame, const struct node *node)
{
    switch (node->kind) {
    case CONSTANT:
        return check_constant(frame->checker, node->constant);
    case GLOBAL:
        return frame->checker->variables ? frame->checker->variables[node->slot] : NULL;
    case LOCAL:
        return frame->locals[node->slot];
    case SELECT:
    case HAS:
    case INDEX:
        return check_access(frame, node);
    case CALL:
        return check_call(frame, node);
    case AND:
    case OR:
        return check_logic(frame, node);
    case CHOICE:
        return check_choice(frame, node);
    case OR_ELSE:
        return check_or_else(frame, node);
    case LIST:
    case MAP:
        return check_collection(frame, node);
    case LOOP:
        return check_loop(frame, node);
    }
    return NULL;
}

inferred gr_check_program(struct gr_checker *checker, const struct gr_cel_program *program)
{
    struct frame frame = {.checker = checker};
    return check(&frame, program->root);
}

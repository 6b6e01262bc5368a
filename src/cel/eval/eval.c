/* Evaluates a program by walking its tree. An error is a value like any other, which most operations pass on.
 * &&, ||, all() and exists() forgive one if their other operands decide the result. */
#include "compare.h"
#include "miss.h"

#include <math.h>

struct frame {
    struct gr_cel_run *run;
    value locals[MAX_LOCALS];
};

static value eval_operation(struct frame *frame, const struct node *node);

/* Half of all nodes are constants and loops' variables, which are not worth a call. */
static inline value eval(struct frame *frame, const struct node *node)
{
    if (!gr_cel_charge(frame->run, 1))
        return STOPPED;
    if (node->kind == CONSTANT)
        return node->constant;
    if (node->kind == LOCAL)
        return frame->locals[node->slot];
    return eval_operation(frame, node);
}

/* The error for a value of the wrong type. If the value is itself an error, that one is the more useful. */
static value mistyped(struct gr_cel_run *run, const char *wanted, value got)
{
    if (is_error(got))
        return got;
    return gr_cel_error(run, "expected %s, not %s", wanted, gr_cel_type_name(got.type));
}

static value eval_bool(struct frame *frame, const struct node *node)
{
    value result = eval(frame, node);
    if (result.type != CEL_BOOL)
        return mistyped(frame->run, "a bool", result);
    return result;
}

static value find_in_list(struct gr_cel_run *run, value list, value index)
{
    if (index.type == CEL_DOUBLE && index.d == floor(index.d) && fabs(index.d) < 0x1p53)
        index = INT((int64_t)index.d);
    if (index.type != CEL_INT && index.type != CEL_UINT)
        return mistyped(run, "a whole number as a list's index", index);

    if (widen(index) < 0 || index.u >= gr_cel_size(list))
        return UNSET;
    return gr_cel_item(list, index.u);
}

/* UNSET if the key is absent. As in Kubernetes, null and the other values that have no fields lack every key. */
static value find_in(struct gr_cel_run *run, value holder, value key)
{
    if (holder.type == CEL_MAP)
        return gr_cel_find(run, holder, key);
    if (holder.type == CEL_LIST)
        return find_in_list(run, holder, key);
    return UNSET;
}

/* SELECT, INDEX and HAS. Once a chain of them has met an optional, as in a.?b.c, the rest gives optionals too. */
static value eval_access(struct frame *frame, const struct node *node)
{
    value holder = eval(frame, node->first);
    if (is_error(holder))
        return holder;
    value key = node->kind == INDEX ? eval(frame, node->first->next) : node->constant;
    if (is_error(key))
        return key;

    bool holder_is_optional = holder.type == CEL_OPTIONAL;
    value found = UNSET;
    if (!holder_is_optional)
        found = find_in(frame->run, holder, key);
    else if (holder.count)
        found = find_in(frame->run, holder.items[0], key);
    if (is_error(found))
        return found;

    bool is_present = found.type != CEL_UNSET;
    if (node->kind == HAS)
        return BOOL(is_present);
    if (holder_is_optional || node->optional)
        return is_present ? gr_cel_some(frame->run, found) : NONE;
    if (!is_present)
        return gr_cel_miss(frame->run, node, holder, key, frame->locals);
    return found;
}

/* A function may look at all of an argument, so each is paid for by its size. */
static size_t cost_of_reading(value argument)
{
    if (is_string_or_bytes(argument))
        return argument.len / BYTES_PER_COST;
    if (is_parsed_text(argument))
        return argument.items[WRITTEN_FORM].len / BYTES_PER_COST;
    if (argument.type == CEL_LIST)
        return gr_cel_size(argument) / 4;
    return 0;
}

static void pay_for_arguments(const struct call *call)
{
    for (size_t i = 0; i < call->count; i++)
        gr_cel_charge(call->run, cost_of_reading(call->args[i]));
}

static bool fits_arguments(const struct function *function, const struct call *call)
{
    const char *parameters = gr_cel_parameters(function);
    for (size_t i = 0; i < call->count; i++) {
        char wanted = parameters[i];
        bool fits = wanted == (char)call->args[i].type || wanted == '*' || (wanted == '#' && is_number(call->args[i]));
        if (!fits)
            return false;
    }
    return true;
}

static value no_such_overload(const struct call *call, const char *name)
{
    gr_auto_buf types = {0};
    for (size_t i = 0; i < MIN(call->count, 2); i++) {
        gr_buf_separate(&types, ", ");
        gr_buf_add_text(&types, gr_cel_type_name(call->args[i].type));
    }
    if (call->count > 2)
        gr_buf_add_text(&types, ", ...");
    return gr_cel_error(call->run, "no such overload: %s(%s)", name, gr_buf_text(&types));
}

static value eval_call(struct frame *frame, const struct node *node)
{
    /* It has no initializer, since zeroing the arguments would cost more than most calls do. */
    struct call call;
    call.run = frame->run;
    call.regex = node->regex;
    call.count = 0;

    for (const struct node *operand = node->first; operand; operand = operand->next) {
        value argument = eval(frame, operand);
        if (is_error(argument))
            return argument;
        call.args[call.count] = argument;
        call.count++;
    }

    for (const struct function *const *overload = node->overloads; *overload; overload++) {
        if (fits_arguments(*overload, &call)) {
            call.function = *overload;
            if (!call.function->pays_as_it_goes)
                pay_for_arguments(&call);
            return call.function->evaluate(&call);
        }
    }
    return no_such_overload(&call, node->overloads[0]->name);
}

static bool is_bool(value any, bool truth)
{
    return any.type == CEL_BOOL && any.b == truth;
}

/* One side that is true decides an ||, and one that is false an &&, even if the other side is an error. */
static value eval_logic(struct frame *frame, const struct node *node)
{
    bool decisive = node->kind == OR;
    value left = eval_bool(frame, node->first);
    if (is_bool(left, decisive))
        return left;

    value right = eval_bool(frame, node->first->next);
    if (is_error(left) && !is_bool(right, decisive))
        return left;
    return right;
}

static value eval_choice(struct frame *frame, const struct node *node)
{
    value condition = eval_bool(frame, node->first);
    if (is_error(condition))
        return condition;

    const struct node *if_true = node->first->next;
    return eval(frame, condition.b ? if_true : if_true->next);
}

/* As in Kubernetes, a receiver that is not an optional is itself the result. */
static value eval_or_else(struct frame *frame, const struct node *node)
{
    value receiver = eval(frame, node->first);
    if (receiver.type != CEL_OPTIONAL)
        return receiver;
    if (receiver.count == 0)
        return eval(frame, node->first->next);
    return node->optional ? receiver : receiver.items[0];
}

static value eval_collection(struct frame *frame, const struct node *node)
{
    struct builder builder = {.run = frame->run};
    for (const struct node *operand = node->first; operand && !frame->run->stopped; operand = operand->next) {
        value item = eval(frame, operand);
        if (is_error(item))
            return item;

        if (!operand->omissible)
            gr_cel_push(&builder, item);
        else if (item.type != CEL_OPTIONAL)
            return mistyped(frame->run, "an optional", item);
        else if (item.count)
            gr_cel_push(&builder, item.items[0]);
        else if (node->kind == MAP && builder.count)
            builder.count--; /* its key goes too */
    }

    if (node->kind == MAP)
        return gr_cel_map(&builder, REPLACES_EARLIER);
    return gr_cel_list(&builder);
}

/* A single variable gets a list's item, or a map's key. */
static void set_variables(struct frame *frame, const struct node *loop, const struct member *at)
{
    if (loop->has_two_variables) {
        frame->locals[loop->slot] = at->key;
        frame->locals[loop->slot + 1] = at->item;
    } else {
        frame->locals[loop->slot] = at->collection.type == CEL_MAP ? at->key : at->item;
    }
}

/* all(), exists() and exists_one(). An error counts only if no other member decides the result. */
static value eval_quantifier(struct frame *frame, const struct node *loop, value range)
{
    value first_error = UNSET;
    size_t true_count = 0;
    each_member(at, range) {
        if (frame->run->stopped)
            return STOPPED;
        set_variables(frame, loop, &at);
        value result = eval_bool(frame, loop->first->next);

        if ((loop->loop == ALL && is_bool(result, false)) || (loop->loop == EXISTS && is_bool(result, true)))
            return result;
        if (is_bool(result, true))
            true_count++;
        if (is_error(result) && !is_error(first_error))
            first_error = result;
    }

    if (is_error(first_error))
        return first_error;
    if (loop->loop == EXISTS_ONE)
        return BOOL(true_count == 1);
    return BOOL(loop->loop == ALL);
}

/* What a transforming loop makes of the member that its variables hold. UNSET if its filter leaves that out. */
static value transform_member(struct frame *frame, const struct node *loop)
{
    const struct node *body = loop->first->next;
    if (loop->has_filter || loop->loop == FILTER) {
        value is_kept = eval_bool(frame, body);
        if (is_error(is_kept))
            return is_kept;
        if (!is_kept.b)
            return UNSET;
        body = body->next;
    }

    if (!body)
        return frame->locals[loop->slot];
    value result = eval(frame, body);
    if (loop->loop == TO_ENTRIES && result.type != CEL_MAP)
        return mistyped(frame->run, "a map", result);
    return result;
}

static void push_entries(struct builder *builder, value map)
{
    each_member(entry, map) {
        gr_cel_push(builder, entry.key);
        gr_cel_push(builder, entry.item);
    }
}

static value eval_transform(struct frame *frame, const struct node *loop, value range)
{
    struct builder results = {.run = frame->run};
    each_member(at, range) {
        if (frame->run->stopped)
            return STOPPED;
        set_variables(frame, loop, &at);
        value result = transform_member(frame, loop);
        if (is_error(result))
            return result;
        if (result.type == CEL_UNSET)
            continue;

        if (loop->loop == TO_MAP)
            gr_cel_push(&results, at.key);
        if (loop->loop == TO_ENTRIES)
            push_entries(&results, result);
        else
            gr_cel_push(&results, result);
    }

    if (loop->loop == TO_MAP || loop->loop == TO_ENTRIES)
        return gr_cel_map(&results, IS_REFUSED);
    if (loop->loop != SORT_BY)
        return gr_cel_list(&results);
    if (range.type != CEL_LIST)
        return mistyped(frame->run, "a list", range);
    return gr_cel_sort(frame->run, range, gr_cel_list(&results));
}

static value eval_optional_map(struct frame *frame, const struct node *loop, value optional)
{
    if (optional.type != CEL_OPTIONAL)
        return mistyped(frame->run, "an optional", optional);
    if (optional.count == 0)
        return optional;

    frame->locals[loop->slot] = optional.items[0];
    value result = eval(frame, loop->first->next);
    if (loop->loop == OPT_FLAT_MAP)
        return result;
    return gr_cel_some(frame->run, result);
}

static value eval_loop(struct frame *frame, const struct node *loop)
{
    value range = eval(frame, loop->first);

    /* Even an error is bound. It counts only if the body uses it. */
    if (loop->loop == BIND) {
        frame->locals[loop->slot] = range;
        return eval(frame, loop->first->next);
    }
    if (loop->loop == OPT_MAP || loop->loop == OPT_FLAT_MAP)
        return eval_optional_map(frame, loop, range);

    if (!is_collection(range))
        return mistyped(frame->run, "a list or a map", range);
    if (loop->loop == ALL || loop->loop == EXISTS || loop->loop == EXISTS_ONE)
        return eval_quantifier(frame, loop, range);
    return eval_transform(frame, loop, range);
}

static value eval_global(struct gr_cel_run *run, size_t slot)
{
    value variable = STOPPED;
    if (!run->resolve(run, slot, &variable, run->fatal))
        run->stopped = true;
    return run->stopped ? STOPPED : variable;
}

static value eval_operation(struct frame *frame, const struct node *node)
{
    switch (node->kind) {
    case GLOBAL:
        return eval_global(frame->run, node->slot);
    case SELECT:
    case HAS:
    case INDEX:
        return eval_access(frame, node);
    case CALL:
        return eval_call(frame, node);
    case AND:
    case OR:
        return eval_logic(frame, node);
    case CHOICE:
        return eval_choice(frame, node);
    case OR_ELSE:
        return eval_or_else(frame, node);
    case LIST:
    case MAP:
        return eval_collection(frame, node);
    case LOOP:
        return eval_loop(frame, node);
    default:
        return STOPPED;
    }
}

bool gr_cel_try(struct gr_cel_run *run, const struct gr_cel_program *program, value *out, gr_error *err)
{
    /* The locals are left unset, since each is written before it is read. */
    struct frame frame;
    frame.run = run;
    run->fatal = err;
    *out = gr_cel_explain(run, program, eval(&frame, program->root));

    /* A lookup that failed here must not decide what the next expression gives. */
    bool finished = !run->stopped;
    run->stopped = false;
    return finished;
}

bool gr_cel_eval(struct gr_cel_run *run, const struct gr_cel_program *program, value *out, gr_error *err)
{
    if (!gr_cel_try(run, program, out, err))
        return false;
    if (is_error(*out))
        return gr_fail(err, GR_INVALID, "%s", out->text);
    return true;
}

bool gr_cel_test(struct gr_cel_run *run, const struct gr_cel_program *program, bool *holds, gr_error *err)
{
    value result;
    if (!gr_cel_eval(run, program, &result, err))
        return false;

    *holds = is_bool(result, true);
    if (result.type != CEL_BOOL)
        return gr_fail(err, GR_INVALID, "expected a bool, not %s", gr_cel_type_name(result.type));
    return true;
}

/* Evaluates a program by walking its tree. An error is a value like any other, which most operations pass on.
 * &&, ||, all() and exists() forgive one if their other operands decide the result.
 *
 * Each function here leaves its result in *out, and returns false if that is an error. To return the value itself
 * would copy it at every level, which costs more than most steps do. */
#include "compare.h"
#include "fields.h"
#include "miss.h"

#include <math.h>

enum {
    SHORT_TEXT = 256 /* to compare one is no more than a step */
};

struct frame {
    struct gr_cel_run *run;
    value locals[MAX_LOCALS];
};

static inline bool eval(struct frame *frame, const struct node *node, value *out);

static inline bool give(value *out, value result)
{
    *out = result;
    return !is_error(result);
}

/* The error for a value of the wrong type. If the value is itself an error, that one is the more useful. */
static value mistyped(struct gr_cel_run *run, const char *wanted, value got)
{
    if (is_error(got))
        return got;
    return gr_cel_error(run, "expected %s, not %s", wanted, gr_cel_type_name(got.type));
}

GR_NOINLINE static bool refuse_as_bool(struct gr_cel_run *run, value *out)
{
    return give(out, mistyped(run, "a bool", *out));
}

static inline bool eval_bool(struct frame *frame, const struct node *node, value *out)
{
    eval(frame, node, out);
    if (out->type == CEL_BOOL)
        return true;
    return refuse_as_bool(frame->run, out);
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

/* Where a chain of fields and indexes has got to. Once it has met an optional, as in a.?b.c, the rest gives optionals
 * too. Until its end, their content stands for them, and UNSET for an empty one. */
struct chain {
    value *reached;
    bool is_optional;
};

/* An optional inside the chain's own is a value like any other, and has no fields. */
static inline void enter_optional(struct chain *chain)
{
    value *reached = chain->reached;
    if (reached->type != CEL_OPTIONAL || chain->is_optional)
        return;
    chain->is_optional = true;
    *reached = reached->count ? reached->items[0] : UNSET;
}

static bool find_nothing(struct frame *frame, const struct node *access, const value *key, struct chain *chain)
{
    value *reached = chain->reached;
    if (chain->is_optional || access->kind == HAS)
        return give(reached, UNSET);
    return give(reached, gr_cel_miss(frame->run, access, *reached, *key, frame->locals));
}

/* A step by an index, or into what is not a JSON object. These are rare, and are kept out of the common step's way. */
GR_NOINLINE static bool take_other_step(struct frame *frame, const struct node *access, struct chain *chain)
{
    value key = access->constant;
    if (access->kind == INDEX && !eval(frame, access->first->next, &key))
        return give(chain->reached, key);

    value found = find_in(frame->run, *chain->reached, key);
    if (found.type == CEL_UNSET)
        return find_nothing(frame, access, &key, chain);
    return give(chain->reached, found);
}

static inline bool take_step(struct frame *frame, const struct node *access, struct chain *chain)
{
    value *reached = chain->reached;
    enter_optional(chain);
    chain->is_optional |= access->optional;
    if (access->kind == INDEX || reached->type != CEL_MAP || !reached->json)
        return take_other_step(frame, access, chain);

    const json_t *field = gr_cel_find_named_field(frame->run, reached->json, &access->constant, access->name_hash);
    if (!field)
        return find_nothing(frame, access, &access->constant, chain);
    gr_cel_read_json(reached, field);
    return true;
}

static bool is_link(const struct node *node)
{
    return node->kind == SELECT || node->kind == INDEX;
}

static bool follow(struct frame *frame, const struct node *access, struct chain *chain);

/* Evaluates a node, as part of the chain if it can be. */
static inline bool reach(struct frame *frame, const struct node *node, struct chain *chain)
{
    if (!is_link(node))
        return eval(frame, node, chain->reached);

    gr_cel_charge(frame->run, 1);
    return follow(frame, node, chain);
}

/* Follows a chain from its start up to and including that access. */
static bool follow(struct frame *frame, const struct node *access, struct chain *chain)
{
    if (!reach(frame, access->first, chain))
        return false;
    if (chain->reached->type == CEL_UNSET && access->kind != INDEX)
        return true;
    return take_step(frame, access, chain);
}

/* SELECT, INDEX and HAS. */
static bool eval_access(struct frame *frame, const struct node *access, value *out)
{
    struct chain chain = {.reached = out};
    if (!follow(frame, access, &chain))
        return false;

    bool is_present = out->type != CEL_UNSET;
    if (access->kind == HAS)
        return give(out, BOOL(is_present));
    if (!chain.is_optional)
        return true;
    return give(out, is_present ? gr_cel_some(frame->run, *out) : NONE);
}

/* As in Kubernetes, a receiver that is not an optional is itself the result. */
static bool eval_or_else(struct frame *frame, const struct node *node, value *out)
{
    const struct node *receiver = node->first;
    struct chain chain = {.reached = out};
    if (!reach(frame, receiver, &chain))
        return false;

    enter_optional(&chain);
    if (out->type == CEL_UNSET)
        return eval(frame, receiver->next, out);
    if (node->optional && chain.is_optional)
        return give(out, gr_cel_some(frame->run, *out));
    return true;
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

static inline bool finish_call(struct frame *frame, const struct node *node, struct call *call, value *out)
{
    call->run = frame->run;
    call->regex = node->regex;
    const char *name = node->overloads[0]->name;
    const struct function *const *overload = node->overloads;
    while (*overload && !fits_arguments(*overload, call))
        overload++;
    if (!*overload)
        return give(out, no_such_overload(call, name));

    call->function = *overload;
    if (!call->function->pays_as_it_goes)
        pay_for_arguments(call);
    return give(out, call->function->evaluate(call));
}

GR_NOINLINE static bool eval_any_call(struct frame *frame, const struct node *node, value *out)
{
    /* It has no initializer, since zeroing the arguments would cost more than most calls do. */
    struct call call;
    call.count = 0;
    for (const struct node *operand = node->first; operand; operand = operand->next) {
        if (!eval(frame, operand, &call.args[call.count]))
            return give(out, call.args[call.count]);
        call.count++;
    }
    return finish_call(frame, node, &call, out);
}

/* For a shortcut that has met an unusual type. *out is the first argument, and second may be NULL. */
GR_NOINLINE static bool call_after_all(struct frame *frame, const struct node *node, const value *second, value *out)
{
    struct call call;
    call.args[0] = *out;
    call.count = 1;
    if (second)
        call.args[call.count++] = *second;
    return finish_call(frame, node, &call, out);
}

GR_NOINLINE static bool eval_equality(struct frame *frame, const struct node *node, value *out)
{
    if (!eval(frame, node->first, out))
        return false;
    value right;
    if (!eval(frame, node->first->next, &right))
        return give(out, right);

    bool are_equal;
    if (right.type == CEL_NULL)
        are_equal = out->type == CEL_NULL;
    else if (right.type == CEL_BOOL && out->type == CEL_BOOL)
        are_equal = out->b == right.b;
    else if (right.type == CEL_INT && out->type == CEL_INT)
        are_equal = out->i == right.i;
    else if (right.type == CEL_STRING && out->type == CEL_STRING && right.len < SHORT_TEXT)
        are_equal = out->len == right.len && memcmp(out->text, right.text, right.len) == 0;
    else
        return call_after_all(frame, node, &right, out);
    return give(out, BOOL(node->shortcut == EQUALS ? are_equal : !are_equal));
}

static bool eval_call(struct frame *frame, const struct node *node, value *out)
{
    if (node->shortcut == NO_SHORTCUT)
        return eval_any_call(frame, node, out);
    if (node->shortcut != NEGATES)
        return eval_equality(frame, node, out);

    if (!eval(frame, node->first, out))
        return false;
    if (out->type != CEL_BOOL)
        return call_after_all(frame, node, NULL, out);
    return give(out, BOOL(!out->b));
}

/* One side that is true decides an ||, and one that is false an &&, even if the other side is an error. */
static bool eval_logic(struct frame *frame, const struct node *node, value *out)
{
    bool decisive = node->kind == OR;
    if (eval_bool(frame, node->first, out)) {
        if (out->b == decisive)
            return true;
        return eval_bool(frame, node->first->next, out);
    }

    value right;
    if (eval_bool(frame, node->first->next, &right) && right.b == decisive)
        return give(out, right);
    return false;
}

static bool eval_choice(struct frame *frame, const struct node *node, value *out)
{
    if (!eval_bool(frame, node->first, out))
        return false;

    const struct node *if_true = node->first->next;
    return eval(frame, out->b ? if_true : if_true->next, out);
}

static bool eval_collection(struct frame *frame, const struct node *node, value *out)
{
    struct builder builder = {.run = frame->run};
    for (const struct node *operand = node->first; operand && !frame->run->stopped; operand = operand->next) {
        if (!eval(frame, operand, out))
            return false;

        if (!operand->omissible)
            gr_cel_push(&builder, *out);
        else if (out->type != CEL_OPTIONAL)
            return give(out, mistyped(frame->run, "an optional", *out));
        else if (out->count)
            gr_cel_push(&builder, out->items[0]);
        else if (node->kind == MAP && builder.count)
            builder.count--; /* its key goes too */
    }

    if (node->kind == MAP)
        return give(out, gr_cel_map(&builder, REPLACES_EARLIER));
    return give(out, gr_cel_list(&builder));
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
static bool eval_quantifier(struct frame *frame, const struct node *loop, const value *range, value *out)
{
    value first_error = UNSET;
    size_t true_count = 0;
    each_member(at, *range) {
        if (frame->run->stopped)
            return give(out, STOPPED);
        set_variables(frame, loop, &at);
        if (!eval_bool(frame, loop->first->next, out)) {
            if (!is_error(first_error))
                first_error = *out;
            continue;
        }

        if ((loop->loop == EXISTS && out->b) || (loop->loop == ALL && !out->b))
            return true;
        if (out->b)
            true_count++;
    }

    if (is_error(first_error))
        return give(out, first_error);
    if (loop->loop == EXISTS_ONE)
        return give(out, BOOL(true_count == 1));
    return give(out, BOOL(loop->loop == ALL));
}

/* What a transforming loop makes of the member that its variables hold. UNSET if its filter leaves that out. */
static bool transform_member(struct frame *frame, const struct node *loop, value *out)
{
    const struct node *body = loop->first->next;
    if (loop->has_filter || loop->loop == FILTER) {
        if (!eval_bool(frame, body, out))
            return false;
        if (!out->b)
            return give(out, UNSET);
        body = body->next;
    }

    if (!body)
        return give(out, frame->locals[loop->slot]);
    if (!eval(frame, body, out))
        return false;
    if (loop->loop == TO_ENTRIES && out->type != CEL_MAP)
        return give(out, mistyped(frame->run, "a map", *out));
    return true;
}

static void push_entries(struct builder *builder, value map)
{
    each_member(entry, map) {
        gr_cel_push(builder, entry.key);
        gr_cel_push(builder, entry.item);
    }
}

static bool eval_transform(struct frame *frame, const struct node *loop, const value *range, value *out)
{
    struct builder results = {.run = frame->run};
    each_member(at, *range) {
        if (frame->run->stopped)
            return give(out, STOPPED);
        set_variables(frame, loop, &at);
        if (!transform_member(frame, loop, out))
            return false;
        if (out->type == CEL_UNSET)
            continue;

        if (loop->loop == TO_MAP)
            gr_cel_push(&results, at.key);
        if (loop->loop == TO_ENTRIES)
            push_entries(&results, *out);
        else
            gr_cel_push(&results, *out);
    }

    if (loop->loop == TO_MAP || loop->loop == TO_ENTRIES)
        return give(out, gr_cel_map(&results, IS_REFUSED));
    if (loop->loop != SORT_BY)
        return give(out, gr_cel_list(&results));
    if (range->type != CEL_LIST)
        return give(out, mistyped(frame->run, "a list", *range));
    return give(out, gr_cel_sort(frame->run, *range, gr_cel_list(&results)));
}

static bool eval_optional_map(struct frame *frame, const struct node *loop, const value *optional, value *out)
{
    if (optional->type != CEL_OPTIONAL)
        return give(out, mistyped(frame->run, "an optional", *optional));
    if (optional->count == 0)
        return give(out, NONE);

    frame->locals[loop->slot] = optional->items[0];
    bool succeeded = eval(frame, loop->first->next, out);
    if (loop->loop == OPT_FLAT_MAP)
        return succeeded;
    return give(out, gr_cel_some(frame->run, *out));
}

static bool eval_loop(struct frame *frame, const struct node *loop, value *out)
{
    value range;
    eval(frame, loop->first, &range);

    /* Even an error is bound. It counts only if the body uses it. */
    if (loop->loop == BIND) {
        frame->locals[loop->slot] = range;
        return eval(frame, loop->first->next, out);
    }
    if (loop->loop == OPT_MAP || loop->loop == OPT_FLAT_MAP)
        return eval_optional_map(frame, loop, &range, out);

    if (!is_collection(range))
        return give(out, mistyped(frame->run, "a list or a map", range));
    if (loop->loop == ALL || loop->loop == EXISTS || loop->loop == EXISTS_ONE)
        return eval_quantifier(frame, loop, &range, out);
    return eval_transform(frame, loop, &range, out);
}

static bool eval_global(struct frame *frame, const struct node *global, value *out)
{
    struct gr_cel_run *run = frame->run;
    if (global->slot < run->known_count && run->known[global->slot].type != CEL_UNSET)
        return give(out, run->known[global->slot]);

    if (!run->resolve(run, global->slot, out, run->fatal))
        run->stopped = true;
    if (run->stopped)
        return give(out, STOPPED);
    return !is_error(*out);
}

static bool eval_constant(GR_UNUSED struct frame *frame, const struct node *node, value *out)
{
    return give(out, node->constant);
}

static bool eval_local(struct frame *frame, const struct node *node, value *out)
{
    return give(out, frame->locals[node->slot]);
}

/* It is inline so that each place has its own jump, which the CPU can predict. */
static inline bool eval(struct frame *frame, const struct node *node, value *out)
{
    static bool (*const evaluators[])(struct frame * frame, const struct node *node, value *out) = {
        [CONSTANT] = eval_constant,
        [GLOBAL] = eval_global,
        [LOCAL] = eval_local,
        [SELECT] = eval_access,
        [HAS] = eval_access,
        [INDEX] = eval_access,
        [CALL] = eval_call,
        [AND] = eval_logic,
        [OR] = eval_logic,
        [CHOICE] = eval_choice,
        [OR_ELSE] = eval_or_else,
        [LIST] = eval_collection,
        [MAP] = eval_collection,
        [LOOP] = eval_loop,
    };
    if (!gr_cel_charge(frame->run, 1))
        return give(out, STOPPED);
    return evaluators[node->kind](frame, node, out);
}

bool gr_cel_try(struct gr_cel_run *run, const struct gr_cel_program *program, value *out, gr_error *err)
{
    /* The locals are left unset, since each is written before it is read. */
    struct frame frame;
    frame.run = run;
    run->fatal = err;
    if (!eval(&frame, program->root, out))
        *out = gr_cel_explain(run, program, *out);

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

static bool is_true(value any)
{
    return any.type == CEL_BOOL && any.b;
}

bool gr_cel_test(struct gr_cel_run *run, const struct gr_cel_program *program, bool *holds, gr_error *err)
{
    value result;
    if (!gr_cel_eval(run, program, &result, err))
        return false;

    *holds = is_true(result);
    if (result.type != CEL_BOOL)
        return gr_fail(err, GR_INVALID, "expected a bool, not %s", gr_cel_type_name(result.type));
    return true;
}

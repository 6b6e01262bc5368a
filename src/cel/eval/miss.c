/* Evaluation keeps no record of where a value came from. So a path is found afterwards, by following the failed
 * access back through the tree to a variable, and looking for each loop's item in that loop's range. */
#include "miss.h"
#include "compare.h"

#include <ctype.h>

enum {
    LONGEST_TEXT_SHOWN = 100
};

struct gr_cel_miss {
    const struct node *access;
    value holder;
    value key;
    value locals[];
};

value gr_cel_miss(struct gr_cel_run *run, const struct node *access, value holder, value key, const value *locals)
{
    size_t locals_size = access->local_count * sizeof *locals;
    struct gr_cel_miss *miss = gr_cel_alloc(run, 1, sizeof *miss + locals_size);
    if (!miss)
        return STOPPED;

    miss->access = access;
    miss->holder = holder;
    miss->key = key;
    memcpy(miss->locals, locals, locals_size);
    return (value){.type = CEL_ERROR, .no_text = NULL, .miss = miss};
}

struct context {
    struct gr_cel_run *run;
    const value *locals;
    const struct node *loops[MAX_LOCALS]; /* the one that declares each local */
};

/* The last step of a path, with those before it. */
struct place {
    const struct place *holder; /* NULL for a variable */
    value key;                  /* or the variable's name. UNSET if it is not known, or may not be shown */
    value content;              /* UNSET if it is not known */
};

/* Whether the access is in this part of the tree. If so, the loops around it have been noted. */
static bool find_loops(struct context *context, const struct node *node, const struct node *access)
{
    if (node == access)
        return true;

    for (const struct node *operand = node->first; operand; operand = operand->next) {
        if (!find_loops(context, operand, access))
            continue;
        if (node->kind == LOOP && operand != node->first) {
            context->loops[node->slot] = node;
            if (node->has_two_variables)
                context->loops[node->slot + 1] = node;
        }
        return true;
    }
    return false;
}

static const struct place *make_place(struct context *context, const struct place *holder, value key, value content)
{
    struct place *place = gr_cel_alloc(context->run, 1, sizeof *place);
    if (!place)
        return NULL;

    /* An optional adds no step to a path. */
    if (content.type == CEL_OPTIONAL)
        content = content.count ? content.items[0] : UNSET;
    *place = (struct place){.holder = holder, .key = key, .content = content};
    return place;
}

/* Where the value of a node that has been evaluated is. NULL if it was computed, and so is nowhere. */
static const struct place *locate(struct context *context, const struct node *node);

static bool is_very_same(value a, value b)
{
    if (a.type != b.type || a.json != b.json)
        return false;
    if (a.json || a.type == CEL_NULL)
        return true;
    if (is_collection(a))
        return a.items == b.items;
    return a.type == CEL_STRING && a.text == b.text && a.len == b.len;
}

/* An object's keys may be shown. Those of a computed map may have been made from its values. */
static bool has_public_keys(const struct place *place)
{
    return place && (place->content.json || place->content.type == CEL_LIST);
}

/* Sees through what only picks, orders or joins lists, so that the index is the one in the object. */
static const struct place *locate_member(struct context *context, const struct node *range, value wanted)
{
    if (range->kind == LOOP && (range->loop == FILTER || range->loop == SORT_BY))
        return locate_member(context, range->first, wanted);
    if (range->kind == CALL && gr_streq(range->overloads[0]->name, "+")) {
        const struct place *on_left = locate_member(context, range->first, wanted);
        if (on_left)
            return on_left;
        return locate_member(context, range->first->next, wanted);
    }

    const struct place *holder = locate(context, range);
    if (!has_public_keys(holder) || !is_collection(holder->content))
        return NULL;
    each_member(at, holder->content) {
        if (!gr_cel_charge(context->run, 1))
            return NULL;
        if (is_very_same(at.item, wanted))
            return make_place(context, holder, at.key, wanted);
    }
    return NULL;
}

/* A variable that cannot be traced further stands for itself. */
static const struct place *locate_local(struct context *context, const struct node *local)
{
    const struct node *loop = context->loops[local->slot];
    value content = context->locals[local->slot];

    const struct place *place = NULL;
    if (gr_cel_binds_one_value(loop))
        place = locate(context, loop->first);
    else if (!loop->has_two_variables || local->slot != loop->slot)
        place = locate_member(context, loop->first, content);

    if (place && place->content.type != CEL_UNSET)
        return place;
    return make_place(context, NULL, local->constant, content);
}

/* The variable was read before, so this fetches and computes nothing. */
static const struct place *locate_global(struct context *context, const struct node *global)
{
    struct gr_cel_run *run = context->run;
    value content = UNSET;
    if (!run->resolve(run, global->slot, &content, run->fatal))
        run->stopped = true;
    return make_place(context, NULL, global->constant, content);
}

static bool is_list_of_constants(const struct node *node)
{
    for (const struct node *item = node->first; item; item = item->next)
        if (item->kind != CONSTANT)
            return false;
    return node->kind == LIST;
}

/* Whether an access's key is in the rule's own text, or is itself a key or an index. Any other may be a secret. */
static bool may_show_key(struct context *context, const struct node *access)
{
    const struct node *key = access->first->next;
    if (access->kind == SELECT || key->kind == CONSTANT)
        return true;
    if (key->kind != LOCAL)
        return false;

    const struct node *loop = context->loops[key->slot];
    if (loop->first->kind == CONSTANT || is_list_of_constants(loop->first))
        return true;
    if (gr_cel_binds_one_value(loop) || key->slot != loop->slot)
        return false;

    const struct place *range = locate(context, loop->first);
    return has_public_keys(range) && (loop->has_two_variables || range->content.type == CEL_MAP);
}

/* UNSET if it would have to be computed again. */
static value find_key(struct context *context, const struct node *access)
{
    if (access->kind == SELECT)
        return access->constant;

    const struct node *key = access->first->next;
    if (key->kind == CONSTANT)
        return key->constant;
    const struct place *place = locate(context, key);
    if (!place)
        return UNSET;
    return place->content;
}

static const struct place *locate_access(struct context *context, const struct node *access)
{
    const struct place *holder = locate(context, access->first);
    if (!holder)
        return NULL;

    value key = find_key(context, access);
    value content = UNSET;
    if (holder->content.type == CEL_MAP)
        content = gr_cel_find(context->run, holder->content, key);
    if (holder->content.type == CEL_LIST && key.type == CEL_INT && key.u < gr_cel_size(holder->content))
        content = gr_cel_item(holder->content, key.u);

    bool is_public = content.type != CEL_UNSET && has_public_keys(holder);
    if (!is_public && !may_show_key(context, access))
        key = UNSET;
    return make_place(context, holder, key, content);
}

/* An absent value was replaced by the fallback, which is not in that place. */
static const struct place *locate_unless_fallback(struct context *context, const struct node *or_else)
{
    const struct place *place = locate(context, or_else->first);
    if (!place || place->content.type == CEL_UNSET)
        return NULL;
    return place;
}

static const struct place *locate(struct context *context, const struct node *node)
{
    if (!gr_cel_charge(context->run, 1))
        return NULL;

    switch (node->kind) {
    case GLOBAL:
        return locate_global(context, node);
    case LOCAL:
        return locate_local(context, node);
    case SELECT:
    case INDEX:
        return locate_access(context, node);
    case OR_ELSE:
        return locate_unless_fallback(context, node);
    default:
        return NULL;
    }
}

struct shown {
    char text[LONGEST_TEXT_SHOWN + 1];
};

/* A key or a name, cut short and on one line. */
static struct shown show(value any)
{
    gr_auto_buf text = {0};
    gr_error ignored;
    gr_cel_add_text(&text, any, &ignored);

    struct shown shown;
    gr_blank_controls(gr_print(shown.text, sizeof shown.text, "%s", gr_buf_text(&text)));
    return shown;
}

static bool is_identifier(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return *text && !isdigit((unsigned char)*text);
}

static void add_step(struct gr_buf *out, const struct place *place)
{
    struct shown key = show(place->key);
    if (!place->holder)
        gr_buf_add_text(out, key.text);
    else if (place->key.type == CEL_UNSET)
        gr_buf_add_text(out, "[...]");
    else if (place->key.type != CEL_STRING)
        gr_buf_printf(out, "[%s]", key.text);
    else if (is_identifier(key.text))
        gr_buf_printf(out, ".%s", key.text);
    else
        gr_buf_printf(out, "['%s']", key.text);
}

static void add_path(struct gr_buf *out, const struct place *place)
{
    if (place->holder)
        add_path(out, place->holder);
    add_step(out, place);
}

/* Such as: containers[1] is "log", env[0] is "DEBUG". The projection keeps these names (see syntax/project.c). */
static void add_item_names(struct gr_buf *out, const struct place *place)
{
    const struct place *list = place->holder;
    if (!list)
        return;
    add_item_names(out, list);

    value name = gr_cel_of_json(gr_get(place->content.json, "name"));
    if (list->content.type != CEL_LIST || name.type != CEL_STRING)
        return;

    gr_buf_separate(out, ", ");
    if (list->key.type == CEL_STRING)
        gr_buf_add_text(out, show(list->key).text);
    add_step(out, place);
    gr_buf_printf(out, " is \"%s\"", show(name).text);
}

static void add_place(struct gr_buf *out, const struct place *place)
{
    add_path(out, place);

    gr_auto_buf names = {0};
    add_item_names(&names, place);
    if (names.len)
        gr_buf_printf(out, " (%s)", names.data);
}

static void add_missing_key(struct context *context, struct gr_buf *out, const struct gr_cel_miss *miss)
{
    if (may_show_key(context, miss->access)) {
        gr_buf_add_text(out, show(miss->key).text);
        return;
    }

    const struct place *source = locate(context, miss->access->first->next);
    if (source && source->content.type != CEL_UNSET) {
        gr_buf_add_text(out, "the value of ");
        add_path(out, source);
    } else {
        gr_buf_add_text(out, "a computed one");
    }
}

static void add_holder(struct context *context, struct gr_buf *out, const struct gr_cel_miss *miss)
{
    const struct place *place = locate(context, miss->access->first);
    if (place) {
        gr_buf_add_text(out, " in ");
        add_place(out, place);
    }
    if (miss->holder.type == CEL_MAP)
        return;

    gr_buf_add_text(out, place ? ", which " : " in a value that ");
    if (miss->holder.type == CEL_LIST)
        gr_buf_printf(out, "has a size of %zu", gr_cel_size(miss->holder));
    else if (miss->holder.type == CEL_NULL)
        gr_buf_add_text(out, "is null");
    else
        gr_buf_printf(out, "is of type %s", gr_cel_type_name(miss->holder.type));
}

static void add_cure(struct gr_buf *out, const struct gr_cel_miss *miss)
{
    if (miss->access->kind == SELECT)
        gr_buf_printf(out, "; test for it with has(), or read it with .?%s and orValue()", show(miss->key).text);
    else if (miss->holder.type == CEL_LIST)
        gr_buf_add_text(out, "; check size() first, or read it with [?index] and orValue()");
    else
        gr_buf_add_text(out, "; read it with [?key] and orValue()");
}

value gr_cel_explain(struct gr_cel_run *run, const struct gr_cel_program *program, value result)
{
    if (!is_error(result) || result.text)
        return result;

    const struct gr_cel_miss *miss = result.miss;
    struct context context = {.run = run, .locals = miss->locals};
    find_loops(&context, program->root, miss->access);

    gr_auto_buf text = {0};
    gr_buf_add_text(&text, miss->holder.type == CEL_LIST ? "index out of range: " : "no such key: ");
    add_missing_key(&context, &text, miss);
    add_holder(&context, &text, miss);
    add_cure(&text, miss);
    return gr_cel_take_text(run, CEL_ERROR, &text);
}

/* The types of fields and items, and what to say when there is no such field. */
#include "inferred.h"

enum {
    DEEPEST_SEARCH = 5, /* enough to reach a CronJob's containers */
    MOST_FIELDS_LISTED = 14
};

/* Returns whether a value of that alternative can have the field. */
static bool find_field(struct gr_checker *checker, const struct alternative *holder, const char *name, inferred *type)
{
    *type = NULL;
    if (holder->type != CEL_MAP)
        return false;
    if (holder->schema.kind == GR_TYPE_ANY) {
        *type = holder->inner;
        return !is_nothing(holder->inner); /* {} has no field */
    }
    if (holder->schema.kind == GR_TYPE_MAP) {
        *type = gr_inferred_of_schema(checker, gr_type_of_items(holder->schema));
        return true;
    }

    struct gr_property property;
    if (!gr_type_find_property(holder->schema, name, &property))
        return gr_type_is_open(holder->schema);
    if (property.type.kind == GR_TYPE_ANY)
        *type = holder->inner;
    else
        *type = gr_inferred_of_schema(checker, property.type);
    return true;
}

/* Appends the way to a property with that name, exactly that many objects further down. */
static bool find_below(struct gr_type object, const char *name, int depth, struct gr_buf *path)
{
    struct gr_property found;
    if (depth == 0)
        return gr_type_find_property(object, name, &found);

    size_t len = path->len;
    gr_each_property(property, object) {
        gr_buf_printf(path, "%s.", property.name);
        if (!gr_streq(property.name, "status") && find_below(property.type, name, depth - 1, path))
            return true;
        gr_buf_truncate(path, len);
    }
    return false;
}

static bool suggest_deeper(inferred holder, const char *name, struct phrase *cure)
{
    for (int depth = 1; depth <= DEEPEST_SEARCH; depth++) {
        each_alternative(alternative, holder) {
            gr_auto_buf path = {0};
            if (find_below(alternative->schema, name, depth, &path)) {
                gr_print(cure->text, sizeof cure->text, "; did you mean %s%s?", gr_buf_text(&path), name);
                return true;
            }
        }
    }
    return false;
}

/* As with securityContext.privileged, which each container has and a Pod does not. */
static bool suggest_in_items(inferred holder, const char *name, struct phrase *cure)
{
    each_alternative(alternative, holder) {
        gr_each_property(property, alternative->schema) {
            struct gr_property found;
            if (property.type.kind == GR_TYPE_LIST &&
                gr_type_find_property(gr_type_of_items(property.type), name, &found)) {
                gr_print(cure->text, sizeof cure->text, "; each item of its %s has one", property.name);
                return true;
            }
        }
    }
    return false;
}

static json_t *field_names_new(inferred holder)
{
    json_t *names = json_array();
    each_alternative(alternative, holder)
        gr_each_property(property, alternative->schema)
            gr_list_add_once(names, property.name);
    return names;
}

static struct phrase list_fields(inferred holder)
{
    json_auto_t *names = field_names_new(holder);
    if (json_array_size(names) == 0 || json_array_size(names) > MOST_FIELDS_LISTED)
        return (struct phrase){"; see kubectl explain"};

    struct phrase cure;
    gr_print(cure.text, sizeof cure.text, "; use %s", gr_join_with_or(names).text);
    return cure;
}

static bool suggest_spelling(inferred holder, const char *name, struct phrase *cure)
{
    json_auto_t *names = field_names_new(holder);
    gr_autofree const char **choices = gr_string_list_new(names);
    if (choices)
        gr_print(cure->text, sizeof cure->text, "%s", gr_suggest("", name, choices).text);
    return *cure->text;
}

/* A name that is right somewhere else is more likely misplaced than misspelt. */
static struct phrase suggest_field(inferred holder, const char *name)
{
    struct phrase cure = {""};
    if (suggest_deeper(holder, name, &cure) || suggest_spelling(holder, name, &cure) ||
        suggest_in_items(holder, name, &cure))
        return cure;
    return list_fields(holder);
}

static bool is_built_in_object(inferred type)
{
    each_alternative(alternative, type)
        if (gr_type_get_own_name(alternative->schema))
            return true;
    return false;
}

static void report_no_field(struct gr_checker *checker, inferred holder, const char *name)
{
    struct phrase what = gr_inferred_describe(holder);
    const char *called = gr_inferred_call(holder, "this");
    if (gr_inferred_is_from(holder, GR_TYPE_OBJECT))
        gr_checker_report(checker, "%s has no field %s%s", is_built_in_object(holder) ? what.text : called, name,
                          suggest_field(holder, name).text);
    else if (gr_inferred_can_be(holder, CEL_LIST))
        gr_checker_report(checker, "%s is a list, so it has no field %s; go through its items, with all() or exists() "
                                   "in an expression, and with forEach in a mutation",
                          called, name);
    else if (!gr_inferred_can_be(holder, CEL_MAP) && !gr_inferred_can_be(holder, CEL_NULL))
        gr_checker_report(checker, "%s is %s, so it has no field %s; for a key with a dot in it, write ['a.b']", called,
                          what.text, name);
}

inferred gr_check_field(struct gr_checker *checker, inferred holder, const char *name)
{
    if (is_vague(holder))
        return NULL;

    bool exists = false;
    inferred types = gr_inferred_nothing();
    each_alternative(alternative, holder) {
        inferred type;
        if (find_field(checker, alternative, name, &type)) {
            exists = true;
            types = gr_inferred_union(checker, types, type);
        }
    }
    if (!exists) {
        report_no_field(checker, holder, name);
        return NULL;
    }
    return gr_inferred_named(checker, types, name);
}

inferred gr_check_items(struct gr_checker *checker, inferred list)
{
    if (!gr_inferred_can_be(list, CEL_LIST)) {
        gr_checker_report(checker, "%s is %s, not a list", gr_inferred_call(list, "this"),
                          gr_inferred_describe(list).text);
        return NULL;
    }

    inferred items = gr_inferred_inside(checker, list, CEL_LIST);
    if (is_vague(items) || items->name || !list->name)
        return items;

    struct phrase name;
    gr_print(name.text, sizeof name.text, "an item of %s", list->name);
    return gr_inferred_named(checker, items, name.text);
}

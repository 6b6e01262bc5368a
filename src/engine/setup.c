/* Turns configuration documents into units. */
#include <grapnel/config/files.h>

#include "engine/admission/plan.h"

enum {
    MAX_HANDLERS = 16
};

struct loader {
    const struct gr_handler *const *handlers;
    const char *kinds[MAX_HANDLERS + 2], *names[MAX_HANDLERS + 1];
    struct gr_setup *setup;
    json_t *seen; /* {kind: {name: "file:line"}} */
};

static void list_choices(struct loader *l)
{
    size_t kinds = 0, names = 0;
    l->kinds[kinds++] = "Handler";
    for (size_t i = 0; l->handlers[i] && i < MAX_HANDLERS; i++) {
        if (l->handlers[i]->document_kind)
            l->kinds[kinds++] = l->handlers[i]->document_kind;
        else
            l->names[names++] = l->handlers[i]->name;
    }
}

static const struct gr_handler *get_handler(const struct loader *l, const char *kind, const char *name)
{
    for (const struct gr_handler *const *row = l->handlers; *row; row++)
        if ((*row)->document_kind ? gr_streq((*row)->document_kind, kind)
                                  : gr_streq(kind, "Handler") && gr_streq((*row)->name, name))
            return *row;
    return NULL;
}

static bool check_name(struct loader *l, const char *kind, struct gr_node node)
{
    const char *name = json_string_value(node.value), *first = gr_get_str(l->seen, kind, name);
    if (first)
        return gr_mistake(node, "%s %s is already defined at %s; rename or remove one", kind, name, first);
    gr_put(l->seen, gr_string_format_new("%s:%d", node.file, node.line), kind, name);
    if (gr_streq(kind, "Handler"))
        return gr_index_of(name, l->names) >= 0 || gr_node_unknown(node, "handler", name, l->names);
    /* The name becomes a label value and an audit key. */
    return (gr_is_dns_name(name) && strlen(name) <= 63) ||
           gr_mistake(node, "\"%s\" cannot be a name; use at most 63 lower-case letters, digits, - and .", name);
}

static const struct gr_handler *check_envelope(struct loader *l, struct gr_node document)
{
    const struct gr_option envelope[] = {
        {"apiVersion", GR_TEXT, true, GR_STRINGS("grapnel/v1")},
        {"kind", GR_TEXT, true, l->kinds},
        {"metadata", GR_MAP, .required = true},
        {"spec", .shape = GR_ANYTHING},
        {0},
    };
    static const struct gr_option metadata[] = {
        {"name", GR_TEXT, .required = true}, {"labels", .shape = GR_MAP}, {"annotations", .shape = GR_MAP}, {0}};
    struct gr_node about = gr_node_field(document, "metadata");
    const char *kind = gr_kind_of(document.value);
    gr_node_check(document, envelope, NULL);
    if (gr_index_of(kind, l->kinds) < 0 || gr_is_blank(about.value) || !json_is_object(about.value))
        return NULL;
    gr_node_check(about, metadata, NULL);
    if (!*gr_name_of(document.value))
        return NULL;
    check_name(l, kind, gr_node_field(about, "name"));
    return get_handler(l, kind, gr_name_of(document.value));
}

static bool get_flag(const json_t *spec, const char *key, bool fallback)
{
    return json_is_boolean(gr_get(spec, key)) ? gr_get_bool(spec, key) : fallback;
}

static void load_tables(struct gr_unit *unit, struct gr_node spec)
{
    static const struct gr_option switches[] = {{"admission", .shape = GR_FLAG}, {"reconcile", .shape = GR_FLAG}, {0}};
    const struct gr_handler *handler = unit->handler;
    if (gr_node_check(spec, switches, handler->options) && !handler->reconciles_by_default &&
        !gr_is_set(gr_get(spec.value, "reconcile")))
        gr_mistake(spec, "say reconcile: true for grapnel to reconcile these objects, or false where "
                         "their own controller runs");
    bool admits = unit->admits = get_flag(spec.value, "admission", true);
    unit->reconciles = get_flag(spec.value, "reconcile", handler->reconciles_by_default);
    if (unit->reconciles)
        gr_handler_list_finalizers(handler, &unit->needs.held);
    for (const struct gr_hook *hook = handler->hooks; hook && hook->resource; hook++) {
        unsigned usual = hook->admit ? GR_CREATE | GR_UPDATE : GR_CREATE | GR_UPDATE | GR_DELETE;
        if (hook->admit ? admits : unit->reconciles)
            gr_unit_put_subscription(unit, hook,
                                     gr_constraints_new(hook->api_version, hook->resource,
                                                        hook->operations ? hook->operations : usual));
    }
    for (const struct gr_right *right = handler->rights; right && right->resources; right++)
        if (right->for_admission ? admits : unit->reconciles)
            gr_unit_grant(unit, *right);
    for (const struct gr_operation_row *row = handler->operations; row && row->run; row++) {
        struct gr_name resource;
        gr_print(resource.text, sizeof resource.text, "%s%s%s", row->resource, row->subresource ? "/" : "",
                 gr_or(row->subresource, ""));
        gr_unit_grant(unit, (struct gr_right){row->group, resource.text, .verbs = row->verb});
    }
}

static void load_document(struct loader *l, struct gr_node document)
{
    const struct gr_handler *handler = check_envelope(l, document);
    struct gr_unit *unit = handler ? gr_new(struct gr_unit) : NULL;
    struct gr_unit **slot = unit ? gr_append(l->setup->units, l->setup->unit_count) : NULL;
    if (!slot) {
        free(unit);
        return;
    }
    *slot = unit;
    struct gr_node spec = gr_node_field(document, "spec");
    *unit = (struct gr_unit){
        .handler = handler,
        .document = gr_share_new(document.value),
        .name = gr_name_of(document.value),
        .spec = spec.value,
    };
    if (handler->document_kind)
        gr_node_check(spec, handler->options, NULL);
    else
        load_tables(unit, spec);
    if (handler->load)
        handler->load(unit, spec);
    gr_permissions_merge(&l->setup->permissions, &unit->needs.permissions);
}

static int running_order(const void *a, const void *b, void *handlers)
{
    const struct gr_unit *x = *(struct gr_unit *const *)a, *y = *(struct gr_unit *const *)b;
    if (x->handler == y->handler)
        return strcmp(x->name, y->name);
    const struct gr_handler *const *row = handlers;
    while (*row != x->handler && *row != y->handler)
        row++;
    return *row == x->handler ? -1 : 1;
}

struct gr_setup *gr_setup_load_new(const struct gr_handler *const handlers[], const char *const paths[],
                                   struct gr_report *report)
{
    gr_memory_begin();
    json_auto_t *documents = gr_config_read_new(paths, report);
    return gr_setup_new(handlers, documents, paths[0], report);
}

struct gr_setup *gr_setup_new(const struct gr_handler *const handlers[], const json_t *documents, const char *source,
                              struct gr_report *report)
{
    json_auto_t *seen = json_object();
    gr_auto_setup *setup = gr_new(struct gr_setup);
    struct loader loader = {.handlers = handlers, .setup = setup, .seen = seen};
    gr_error err;
    list_choices(&loader);
    if (setup) {
        setup->references = 1;
        gr_each(document, documents)
            if (!gr_streq(gr_kind_of(gr_get(document, "value")), "Test")) /* they may share a file with their rules */
                load_document(&loader, gr_config_node(document, report));
    }
    if (setup && setup->unit_count && !report->mistakes) {
        qsort_r(setup->units, setup->unit_count, sizeof(struct gr_unit *), running_order, (void *)handlers);
        gr_plans_build(setup);
    } else if (!report->mistakes) {
        /* More likely a wrong path or a half-written file than a wish to allow everything. */
        gr_fail(&err, GR_INVALID, "%s: no Handler or Rule is here", source);
        gr_report_error(report, &err);
    }
    if (gr_memory_failed() && !gr_fail_memory(&err))
        gr_report_error(report, &err);
    return report->mistakes ? NULL : gr_steal(setup);
}

const struct gr_unit *gr_setup_get_unit(const struct gr_setup *setup, const struct gr_handler *handler,
                                        const char *name)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->handler == handler && gr_streq((*unit)->name, name))
            return *unit;
    return NULL;
}

struct gr_setup *gr_setup_retain(struct gr_setup *setup)
{
    setup->references++;
    return setup;
}

static void free_unit(struct gr_unit *unit)
{
    if (unit->state)
        unit->handler->unload(unit->state);
    for (size_t i = 0; i < unit->subscription_count; i++)
        gr_match_free(unit->subscriptions[i].match);
    free(unit->subscriptions);
    json_decref(unit->document);
    gr_requirements_free(&unit->needs);
    free(unit);
}

void gr_setup_release(struct gr_setup *setup)
{
    if (!setup || --setup->references > 0)
        return;
    gr_plans_free(setup);
    for (size_t i = 0; i < setup->unit_count; i++)
        free_unit(setup->units[i]);
    gr_permissions_free(&setup->permissions);
    free(setup->units);
    free(setup);
}

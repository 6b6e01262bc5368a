/* The life of a setup, from its first unit to its last reference. */
#include "engine/admission/plan.h"

struct gr_setup *gr_setup_new(void)
{
    struct gr_setup *setup = gr_new(struct gr_setup);
    if (setup)
        *setup = (struct gr_setup){.references = 1, .documents = json_array()};
    return setup;
}

struct gr_unit *gr_setup_add_unit(struct gr_setup *setup, const struct gr_handler *handler, const json_t *document)
{
    gr_autofree struct gr_unit *unit = gr_new(struct gr_unit);
    if (!unit)
        return NULL;
    struct gr_unit **slot = gr_append(setup->units, setup->unit_count);
    if (!slot)
        return NULL;

    *unit = (struct gr_unit){
        .handler = handler,
        .document = gr_share_new(document),
        .name = gr_name_of(document),
        .origin = {.engine = "",
                   .kind = gr_kind_of(document),
                   .namespace = "",
                   .name = gr_name_of(document),
                   .binding = ""},
        .spec = gr_get(document, "spec"),
    };
    *slot = gr_steal(unit);
    return *slot;
}

static int compare_running_order(const void *left_slot, const void *right_slot, void *order)
{
    const struct gr_unit *left = *(struct gr_unit *const *)left_slot;
    const struct gr_unit *right = *(struct gr_unit *const *)right_slot;
    if (left->handler == right->handler) {
        int by_name = strcmp(left->name, right->name);
        return by_name ? by_name : strcmp(left->origin.kind, right->origin.kind);
    }

    const struct gr_handler *const *earlier = order;
    while (*earlier != left->handler && *earlier != right->handler)
        earlier++;
    return *earlier == left->handler ? -1 : 1;
}

void gr_setup_finish(struct gr_setup *setup, const struct gr_handler *const order[])
{
    gr_each_of(unit, setup->units, setup->unit_count) {
        const struct gr_requirements *needs = &(*unit)->needs;
        gr_permissions_merge(&setup->permissions, &needs->permissions);
        gr_each_of(watched, needs->watched.items, needs->watched.count)
            gr_watched_set_add(&setup->watched, watched);
    }

    if (setup->unit_count)
        qsort_r(setup->units, setup->unit_count, sizeof(struct gr_unit *), compare_running_order, (void *)order);

    /* The load fails in that case. A unit may be only partly there, so its hooks must not be asked what they read. */
    if (gr_memory_failed())
        return;
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_unit_finish(*unit);
    gr_plans_build(setup);
}

const struct gr_unit *gr_setup_get_unit(const struct gr_setup *setup, const struct gr_handler *handler,
                                        const char *name)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if ((*unit)->handler == handler && gr_streq((*unit)->name, name) && !*(*unit)->origin.engine)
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
    gr_unit_release_metrics(unit);

    gr_each_of(subscription, unit->subscriptions, unit->subscription_count) {
        gr_match_free(subscription->match);
        gr_projection_free(subscription->reach);
    }
    free(unit->subscriptions);
    json_decref(unit->document);
    gr_requirements_free(&unit->needs);
    free(unit);
}

void gr_setup_release(struct gr_setup *setup)
{
    if (!setup)
        return;
    bool was_last = atomic_fetch_sub(&setup->references, 1) == 1;
    if (!was_last)
        return;

    gr_plans_free(setup);
    for (size_t i = 0; i < setup->unit_count; i++)
        free_unit(setup->units[i]);
    gr_permissions_free(&setup->permissions);
    gr_watched_set_free(&setup->watched);
    gr_schemas_free(&setup->schemas);
    json_decref(setup->documents);
    free(setup->units);
    free(setup);
}

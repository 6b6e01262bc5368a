/* Summaries and merges of old-style conditions, with the results that Cluster API's own controllers give. */
#include <grapnel/capi/cluster.h>
#include <grapnel/capi/conditions.h>

/* From the condition that decides a summary first to the one that decides it last. */
enum rank {
    RANK_ERROR,
    RANK_WARNING,
    RANK_INFO,
    RANK_TRUE,
    RANK_UNKNOWN,
    RANK_ABSENT
};

static bool is_core_v1beta1(const json_t *object)
{
    return gr_streq(gr_api_version_of(object), GR_CAPI_GROUP "/v1beta1");
}

const char *const *gr_capi_conditions_path(const json_t *object)
{
    static const char *const usual[] = {"status", "conditions", NULL};
    static const char *const moved[] = {"status", "deprecated", "v1beta1", "conditions", NULL};
    bool is_core = gr_is_in_group(gr_api_version_of(object), GR_CAPI_GROUP);
    return is_core && !is_core_v1beta1(object) ? moved : usual;
}

void gr_capi_set(json_t *object, struct gr_condition condition)
{
    gr_set_old_condition(gr_edit_list_at(object, gr_path_of(gr_capi_conditions_path(object))), condition);
}

void gr_capi_mark_true(json_t *object, const char *type)
{
    gr_capi_set(object, (struct gr_condition){.type = type, .status = "True"});
}

void gr_capi_mark_false(json_t *object, const char *type, const char *reason, const char *severity,
                        const char *fmt, ...)
{
    gr_auto_buf message = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&message, fmt, args);
    va_end(args);

    struct gr_condition condition = {
        .type = type,
        .status = "False",
        .reason = reason,
        .message = message.data,
        .severity = severity,
    };
    gr_capi_set(object, condition);
}

static enum rank rank_of(const json_t *entry)
{
    if (!entry)
        return RANK_ABSENT;

    struct gr_condition condition = gr_condition_of(entry);
    if (gr_streq(condition.status, "True"))
        return RANK_TRUE;
    if (!gr_streq(condition.status, "False"))
        return RANK_UNKNOWN;
    if (gr_streq(condition.severity, "Info"))
        return RANK_INFO;
    if (gr_streq(condition.severity, "Warning"))
        return RANK_WARNING;
    return RANK_ERROR;
}

struct summary {
    const json_t *worst; /* NULL while no condition is present */
    size_t true_count;
    size_t count;
};

/* entry may be NULL. Returns whether it is now the worst. */
static bool add_to_summary(struct summary *summary, const json_t *entry, bool wins_a_tie)
{
    summary->count++;
    if (!entry)
        return false;

    enum rank rank = rank_of(entry);
    if (rank == RANK_TRUE)
        summary->true_count++;

    enum rank worst_rank = rank_of(summary->worst);
    if (rank > worst_rank || (rank == worst_rank && !wins_a_tie))
        return false;
    summary->worst = entry;
    return true;
}

/* source, if it is set, is the object that the worst condition came from. */
static void set_from_summary(json_t *object, const struct summary *summary, const char *type, bool counter,
                             const json_t *source)
{
    if (!summary->worst)
        return;
    if (rank_of(summary->worst) == RANK_TRUE) {
        gr_capi_mark_true(object, type);
        return;
    }

    struct gr_condition result = gr_condition_of(summary->worst);
    result.type = type;

    gr_autofree char *message = NULL;
    if (counter) {
        message = gr_format_new("%zu of %zu completed", summary->true_count, summary->count);
        result.message = message;
    }

    /* A reason that already names a source keeps it, since that one is nearer to the cause. */
    gr_autofree char *reason = NULL;
    if (source && !strchr(gr_or(result.reason, ""), '@')) {
        reason = gr_format_new("%s @ %s/%s", gr_or(result.reason, ""), gr_kind_of(source), gr_name_of(source));
        result.reason = reason;
    }
    gr_capi_set(object, result);
}

/* The type that is listed first wins a tie. */
static void add_listed(struct summary *summary, const json_t *list, const char *const types[])
{
    for (const char *const *type = types; *type; type++) {
        const json_t *entry = gr_streq(*type, "Ready") ? NULL : gr_get_condition(list, *type);
        add_to_summary(summary, entry, false);
    }
}

/* The type that sorts first wins a tie. */
static void add_all(struct summary *summary, const json_t *list)
{
    gr_each(entry, list) {
        const char *type = gr_get_text(entry, "type");
        if (!gr_streq(type, "Ready"))
            add_to_summary(summary, entry, strcmp(type, gr_get_text(summary->worst, "type")) < 0);
    }
}

void gr_capi_summarize(json_t *object, const char *const types[], bool counter)
{
    struct summary summary = {0};
    if (types)
        add_listed(&summary, gr_capi_get_conditions(object), types);
    else
        add_all(&summary, gr_capi_get_conditions(object));
    set_from_summary(object, &summary, "Ready", counter, NULL);
}

void gr_capi_aggregate(json_t *object, const json_t *sources, struct gr_aggregate how)
{
    struct summary summary = {0};
    const json_t *worst_source = NULL;
    gr_each(source, sources) {
        const json_t *ready = gr_get_condition(gr_capi_get_conditions(source), "Ready");
        bool wins_a_tie = strcmp(gr_name_of(source), gr_name_of(worst_source)) < 0;
        if (add_to_summary(&summary, ready, wins_a_tie))
            worst_source = source;
    }
    set_from_summary(object, &summary, how.type, how.counter, how.name_source ? worst_source : NULL);
}

static int standard_place(const json_t *entry)
{
    const char *const *order = GR_STRINGS("Available", "Ready", "(any other)", "Paused", "Deleting");
    int place = gr_index_of(gr_get_str(entry, "type"), order);
    if (place < 0)
        return gr_index_of("(any other)", order);
    return place;
}

static int standard_order(const json_t *a, const json_t *b)
{
    if (standard_place(a) != standard_place(b))
        return standard_place(a) - standard_place(b);
    return strcmp(gr_get_text(a, "type"), gr_get_text(b, "type"));
}

void gr_capi_set_standard(json_t *object, struct gr_condition condition)
{
    json_t *list;
    if (is_core_v1beta1(object))
        list = gr_edit_list(object, "status", "v1beta2", "conditions");
    else
        list = gr_edit_list(object, "status", "conditions");

    gr_set_standard_condition(list, condition, gr_get_int(object, "metadata", "generation"));
    gr_list_sort(list, standard_order);
}

/* Makes our change to one condition, which before or after may lack. False if someone else changed it too. */
static bool merge_one(json_t *list, const char *type, const json_t *before, const json_t *after)
{
    const json_t *latest = gr_get_condition(list, type);
    if (gr_conditions_agree(before, after) || gr_conditions_agree(latest, after))
        return true;

    /* As in Cluster API, a new time alone counts against a change, but not against a removal. */
    bool is_untouched;
    if (after)
        is_untouched = gr_json_equal(latest, before);
    else
        is_untouched = gr_conditions_agree(latest, before);

    gr_list_remove(list, "type", type);
    if (after)
        json_array_append_new(list, gr_json_copy(after));
    gr_sort_old_conditions(list);
    return is_untouched;
}

const char *gr_capi_merge_conditions(json_t *latest, const json_t *before, const json_t *after,
                                     const char *const owned[])
{
    /* The types in after cover what was added or changed, and those in before what was removed. */
    const json_t *const lists[] = {after, before};
    const char *disputed = NULL;
    for (size_t i = 0; i < GR_COUNT(lists); i++) {
        gr_each(entry, lists[i]) {
            const char *type = gr_get_text(entry, "type");
            bool is_clean = merge_one(latest, type, gr_get_condition(before, type), gr_get_condition(after, type));
            if (!is_clean && gr_index_of(type, owned) < 0)
                disputed = type;
        }
    }
    return disputed;
}

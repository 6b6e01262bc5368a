#include <grapnel/capi/cluster.h>
#include <grapnel/capi/conditions.h>

enum {
    RANK_TRUE = 3,
    RANK_UNKNOWN,
    RANK_NONE
};

static bool is_core_v1beta1(const json_t *object)
{
    return gr_streq(gr_api_version_of(object), GR_CAPI_GROUP "/v1beta1");
}

const char *const *gr_capi_conditions_path(const json_t *object)
{
    static const char *const usual[] = {"status", "conditions", NULL};
    static const char *const moved[] = {"status", "deprecated", "v1beta1", "conditions", NULL};
    return gr_is_in_group(gr_api_version_of(object), GR_CAPI_GROUP) && !is_core_v1beta1(object) ? moved : usual;
}

void gr_capi_set(json_t *object, struct gr_condition condition)
{
    gr_set_old_condition(gr_edit_list_at(object, gr_path_of(gr_capi_conditions_path(object))), condition);
}

void gr_capi_mark_true(json_t *object, const char *type)
{
    gr_capi_set(object, (struct gr_condition){type, .status = "True"});
}

void gr_capi_mark_false(json_t *object, const char *type, const char *reason, const char *severity,
                        const char *fmt, ...)
{
    gr_auto_buf message = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&message, fmt, args);
    va_end(args);
    gr_capi_set(object, (struct gr_condition){type, "False", reason, message.data, severity});
}

static int rank(const json_t *entry)
{
    if (!entry)
        return RANK_NONE;
    struct gr_condition c = gr_condition_of(entry);
    if (gr_streq(c.status, "False"))
        return gr_streq(c.severity, "Info") ? 2 : gr_streq(c.severity, "Warning");
    return gr_streq(c.status, "True") ? RANK_TRUE : RANK_UNKNOWN;
}

struct merger {
    const json_t *worst;
    size_t done, total;
};

/* Whether entry is now the worst. */
static bool weigh(struct merger *m, const json_t *entry, bool wins_a_tie)
{
    m->total++;
    m->done += rank(entry) == RANK_TRUE;
    bool worse = entry && rank(entry) < rank(m->worst) + wins_a_tie;
    if (worse)
        m->worst = entry;
    return worse;
}

static void conclude(json_t *object, const struct merger *m, const char *type, bool counter, const json_t *source)
{
    if (!m->worst)
        return;
    if (rank(m->worst) == RANK_TRUE) {
        gr_capi_mark_true(object, type);
        return;
    }
    struct gr_condition result = gr_condition_of(m->worst);
    gr_autofree char *count = counter ? gr_format_new("%zu of %zu completed", m->done, m->total) : NULL;
    gr_autofree char *sourced = NULL;
    if (source && !strchr(gr_or(result.reason, ""), '@'))
        sourced = gr_format_new("%s @ %s/%s", gr_or(result.reason, ""), gr_kind_of(source), gr_name_of(source));
    gr_capi_set(object, (struct gr_condition){
                            type, result.status, gr_or(sourced, result.reason), gr_or(count, result.message),
                            result.severity});
}

void gr_capi_summarize(json_t *object, const char *const types[], bool counter)
{
    const json_t *list = gr_capi_get_conditions(object);
    struct merger m = {0};
    for (size_t i = 0; types && types[i]; i++)
        weigh(&m, gr_streq(types[i], "Ready") ? NULL : gr_get_condition(list, types[i]), false);
    gr_each(entry, types ? NULL : list)
        if (!gr_streq(gr_get_str(entry, "type"), "Ready"))
            weigh(&m, entry, strcmp(gr_get_text(entry, "type"), gr_get_text(m.worst, "type")) < 0);
    conclude(object, &m, "Ready", counter, NULL);
}

void gr_capi_aggregate(json_t *object, const json_t *sources, struct gr_aggregate how)
{
    struct merger m = {0};
    const json_t *worst = NULL;
    gr_each(source, sources)
        if (weigh(&m, gr_get_condition(gr_capi_get_conditions(source), "Ready"),
                  strcmp(gr_name_of(source), gr_name_of(worst)) < 0))
            worst = source;
    conclude(object, &m, how.type, how.counter, how.name_source ? worst : NULL);
}

static int standard_place(const json_t *entry)
{
    int known = gr_index_of(gr_get_str(entry, "type"), GR_STRINGS("Available", "Ready", "", "Paused", "Deleting"));
    return known < 0 ? 2 : known;
}

static int standard_order(const json_t *a, const json_t *b)
{
    int order = standard_place(a) - standard_place(b);
    return order ? order : strcmp(gr_get_text(a, "type"), gr_get_text(b, "type"));
}

void gr_capi_set_standard(json_t *object, struct gr_condition condition)
{
    json_t *list = is_core_v1beta1(object) ? gr_edit_list(object, "status", "v1beta2", "conditions")
                                           : gr_edit_list(object, "status", "conditions");
    gr_set_standard_condition(list, condition, gr_get_int(object, "metadata", "generation"));
    gr_list_sort(list, standard_order);
}

/* False if someone else changed it too. */
static bool merge_one(json_t *list, const char *type, const json_t *before, const json_t *after)
{
    const json_t *latest = gr_get_condition(list, type);
    if (gr_conditions_agree(before, after) || gr_conditions_agree(latest, after))
        return true;
    bool untouched = after ? gr_json_equal(latest, before) : gr_conditions_agree(latest, before);
    gr_list_remove(list, "type", type);
    json_array_append_new(list, gr_json_copy(after));
    gr_sort_old_conditions(list);
    return untouched;
}

const char *gr_capi_merge_conditions(json_t *latest, const json_t *before, const json_t *after,
                                     const char *const owned[])
{
    const char *disputed = NULL;
    for (int side = 0; side < 2; side++)
        gr_each(entry, side ? before : after) {
            const char *type = gr_get_text(entry, "type");
            if (!merge_one(latest, type, gr_get_condition(before, type), gr_get_condition(after, type)) &&
                gr_index_of(type, owned) < 0)
                disputed = type;
        }
    return disputed;
}

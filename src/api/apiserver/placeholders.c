/* Stands in for the values that only a real server can choose for a new object. */
#include <grapnel/base/clock.h>

#include "defaults.h"
#include "service.h"

enum {
    MAX_NAME_PREFIX = 58
};

void gr_add_placeholder_name(json_t *object)
{
    const char *prefix = gr_get_text(object, "metadata", "generateName");
    gr_put_default(object, gr_string_format_new("%.*s" RANDOM_SUFFIX, MAX_NAME_PREFIX, prefix), "metadata", "name");
}

static void select_pods_of_job(json_t *job, bool was_sent_labels)
{
    if (gr_get_bool(job, "spec", "manualSelector"))
        return;

    json_auto_t *labels = json_pack("{s:s, s:s, s:s, s:s}",
                                    "batch.kubernetes.io/controller-uid", gr_uid_of(job),
                                    "batch.kubernetes.io/job-name", gr_name_of(job),
                                    "controller-uid", gr_uid_of(job),
                                    "job-name", gr_name_of(job));

    /* A Job with no labels of its own shares its template's map. */
    if (!was_sent_labels)
        gr_fill_fields(job, labels, "metadata", "labels");
    gr_fill_fields(job, labels, "spec", "template", "metadata", "labels");
    gr_fill(job, gr_string_new(gr_uid_of(job)), "spec", "selector", "matchLabels",
            "batch.kubernetes.io/controller-uid");
}

static json_t *edit_own_copy(json_t *object, const char *key)
{
    gr_put(object, gr_json_copy(gr_get(object, key)), key);
    return gr_edit(object, key);
}

json_t *gr_with_placeholders_new(const struct gr_served_kind *served, const json_t *object, bool was_sent_labels,
                                 int64_t now_ms)
{
    json_t *copy = json_copy((json_t *)object);
    if (gr_get(edit_own_copy(copy, "metadata"), "generateName"))
        gr_add_placeholder_name(copy);
    gr_put(copy, gr_string_format_new("uid-of-%s", gr_name_of(copy)), "metadata", "uid");
    gr_set_text(copy, gr_format_time(now_ms / GR_SECOND).text, "metadata", "creationTimestamp");

    if (gr_is_built_in(served, "", "Namespace"))
        gr_set_dependent_defaults(served, copy); /* for the label that repeats its name */
    if (gr_is_built_in(served, "", "Service"))
        gr_allocate_for_service(edit_own_copy(copy, "spec"));
    if (gr_is_built_in(served, "batch", "Job") && edit_own_copy(copy, "spec"))
        select_pods_of_job(copy, was_sent_labels);
    return copy;
}

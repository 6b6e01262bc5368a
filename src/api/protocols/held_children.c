/* Metacontroller takes every field in an answer for the hook's own, and erases it once a later
 * answer leaves it out. Echoing a whole child would so claim, and then erase, what others added. */
#include <grapnel/json/text.h>
#include <grapnel/kube/object.h>

#include "held_children.h"

#define LAST_APPLIED "metacontroller.k8s.io/last-applied-configuration"

static json_t *claimed_part_new(const json_t *observed, const json_t *claimed);

static bool all_have(const json_t *list, const char *key)
{
    gr_each(item, list)
        if (!gr_get(item, key))
            return false;
    return true;
}

/* The field by which Metacontroller merges two lists, in its order of preference. Without one it replaces them. */
static const char *get_merge_key(const json_t *observed, const json_t *claimed)
{
    gr_each_text(key, "containerPort", "port", "mountPath", "name", "uid", "ip", "path")
        if (all_have(observed, *key) && all_have(claimed, *key))
            return *key;
    return NULL;
}

static json_t *claimed_items_new(const json_t *observed, const json_t *claimed)
{
    const char *key = get_merge_key(observed, claimed);
    if (!key)
        return gr_json_copy(observed);

    json_t *items = json_array();
    gr_each(item, observed)
        gr_each(claimed_item, claimed)
            if (gr_json_equal(gr_get(item, key), gr_get(claimed_item, key))) {
                json_array_append_new(items, claimed_part_new(item, claimed_item));
                break;
            }
    return items;
}

static json_t *claimed_part_new(const json_t *observed, const json_t *claimed)
{
    if (json_is_array(observed) && json_is_array(claimed))
        return claimed_items_new(observed, claimed);
    if (!json_is_object(observed) || !json_is_object(claimed))
        return gr_json_copy(observed);

    json_t *part = json_object();
    gr_each_field(field, claimed) {
        const json_t *present = gr_get_same(observed, &field);
        if (present)
            gr_put_same(part, &field, claimed_part_new(present, field.value));
    }
    return part;
}

bool gr_has_last_answer(const json_t *observed)
{
    return gr_get_annotation(observed, LAST_APPLIED) != NULL;
}

json_t *gr_held_child_new(const json_t *observed, const json_t *wanted)
{
    gr_error ignored;
    const char *record = gr_or(gr_get_annotation(observed, LAST_APPLIED), "");
    json_auto_t *last_answer = gr_json_read_new(record, strlen(record), NULL, &ignored);
    const json_t *claimed = json_is_object(last_answer) ? last_answer : wanted;

    json_t *held = claimed_part_new(observed, claimed);
    gr_remove(held, "metadata", "annotations", LAST_APPLIED);

    /* A child that an answer does not name is deleted. */
    gr_set_text(held, gr_api_version_of(observed), "apiVersion");
    gr_set_text(held, gr_kind_of(observed), "kind");
    gr_set_text(held, gr_name_of(observed), "metadata", "name");
    return held;
}

/* Finds the fields of other writers that stand in the way of a child's template, and claims them. */
#include <grapnel/kube/object.h>

#include "drift.h"

/* One place in an object, as each of these sees it. Any may be NULL. */
struct place {
    const json_t *desired;
    const json_t *stored;
    const json_t *ours;
    const json_t *theirs;
};

/* The part of their tree that must go, or NULL if there is none. */
static json_t *in_the_way_new(struct place place, enum foreign_fields which);

static json_t *unless_empty_new(const json_t *tree)
{
    return json_object_size(tree) ? gr_share_new(tree) : NULL;
}

static bool has_lost_a_field(struct place place)
{
    gr_each_field(field, place.desired)
        if (!gr_needs_no_manager(field.value) && !gr_get_managed_field(place.ours, field.key))
            return true;
    return false;
}

static json_t *fields_in_the_way_new(struct place place, enum foreign_fields which)
{
    json_auto_t *found = json_object();
    gr_each_field(part, place.theirs) {
        if (!gr_starts_with(part.key, "f:"))
            continue;

        const char *name = part.key + 2;
        struct place below = {
            .desired = gr_get(place.desired, name),
            .stored = gr_get(place.stored, name),
            .ours = gr_get(place.ours, part.key),
            .theirs = part.value,
        };
        if (below.desired)
            gr_put(found, in_the_way_new(below, which), part.key);
        else if (which == BESIDE_THE_LOST && has_lost_a_field(place))
            gr_put(found, gr_share_new(part.value), part.key);
    }
    return unless_empty_new(found);
}

/* Whether a stored item with another key could be this one: it agrees on some other field, or if the template sets no
 * other, it stands in the same position. */
static bool resembles(struct place list, size_t position, const json_t *stored_item, const json_t *key)
{
    bool has_other_fields = false;
    gr_each_field(field, json_array_get(list.desired, position)) {
        if (gr_get_same(key, &field))
            continue;
        if (gr_is_subset(field.value, gr_get_same(stored_item, &field), true))
            return true;
        has_other_fields = true;
    }
    return !has_other_fields && json_array_get(list.stored, position) == stored_item;
}

/* Whether the list has an item with the same values as this one, in the fields that the key names. */
static bool has_namesake(const json_t *list, const json_t *item, const json_t *key)
{
    json_auto_t *own_key = json_object();
    gr_each_field(part, key)
        gr_put(own_key, gr_share_new(gr_get_same(item, &part)), part.key);
    return gr_find_keyed_item(list, own_key) != NULL;
}

static bool displaces_an_item(struct place list, const json_t *key, enum foreign_fields which)
{
    gr_each(item, list.desired) {
        if (has_namesake(list.stored, item, key))
            continue;
        if (which == BESIDE_THE_LOST || resembles(list, gr_index(item), gr_find_keyed_item(list.stored, key), key))
            return true;
    }
    return false;
}

static json_t *items_in_the_way_new(struct place list, enum foreign_fields which)
{
    json_auto_t *found = json_object();
    gr_each_field(part, list.theirs) {
        json_auto_t *key = gr_managed_key_new(&part);
        struct place item = {
            .desired = gr_find_keyed_item(list.desired, key),
            .stored = gr_find_keyed_item(list.stored, key),
            .ours = gr_get(list.ours, part.key),
            .theirs = part.value,
        };
        if (item.desired)
            gr_put(found, in_the_way_new(item, which), part.key);
        else if (item.stored && displaces_an_item(list, key, which))
            gr_put(found, gr_share_new(part.value), part.key);
    }
    return unless_empty_new(found);
}

static json_t *in_the_way_new(struct place place, enum foreign_fields which)
{
    if (which == ALL_FOREIGN)
        return unless_empty_new(place.theirs);
    if (json_is_array(place.desired))
        return items_in_the_way_new(place, which);
    return fields_in_the_way_new(place, which);
}

/* Moves the leaves of part from one tree to another. */
static void move_fields(const json_t *part, json_t *from, json_t *to)
{
    gr_each_field(field, part) {
        if (!gr_get_same(to, &field))
            gr_put_same(to, &field, json_object());

        json_t *source = gr_get_same(from, &field);
        move_fields(field.value, source, gr_get_same(to, &field));
        if (json_object_size(source) == 0)
            gr_remove(from, field.key);
    }
}

static bool is_our_entry(const json_t *entry)
{
    return gr_streq(gr_get_str(entry, "manager"), FIELD_MANAGER);
}

static bool claim_from(json_t *entry, json_t *ours, struct place object, enum foreign_fields which)
{
    if (is_our_entry(entry) || gr_streq(gr_get_str(entry, "subresource"), "status"))
        return false;

    json_auto_t *theirs = gr_json_copy(gr_get(entry, "fieldsV1"));
    gr_remove(theirs, "f:metadata");
    gr_remove(theirs, "f:status");
    object.theirs = theirs;
    json_auto_t *claimed = in_the_way_new(object, which);
    move_fields(claimed, gr_edit(entry, "fieldsV1"), ours);
    return claimed != NULL;
}

bool gr_claim_fields(json_t *object, const json_t *desired, enum foreign_fields which)
{
    const json_t *applied = gr_get_applied_fields(object);
    json_auto_t *ours = applied ? gr_json_copy(applied) : json_object();
    json_auto_t *entries = json_array();
    struct place whole = {.desired = desired, .stored = object, .ours = applied};
    bool has_claimed = false;

    gr_each(entry, gr_get(object, "metadata", "managedFields")) {
        if (claim_from(entry, ours, whole, which))
            has_claimed = true;
        if (!is_our_entry(entry) && json_object_size(gr_get(entry, "fieldsV1")))
            json_array_append(entries, entry);
    }
    if (!has_claimed)
        return false;

    json_array_append_new(entries, json_pack("{s:s, s:s, s:s, s:s, s:O}",
                                             "manager", FIELD_MANAGER,
                                             "operation", "Apply",
                                             "apiVersion", gr_api_version_of(object),
                                             "fieldsType", "FieldsV1",
                                             "fieldsV1", ours));
    gr_put(object, gr_share_new(entries), "metadata", "managedFields");
    return true;
}

/* Reads and edits managedFields. A FieldsV1 is a tree whose keys are f:NAME for a field, k:{KEY} for a list's item,
 * v:VALUE for a set's, and "." for the node itself. An empty map is a leaf: a scalar, or a value managed as a whole. */
#include <grapnel/json/quantity.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/object.h>

#include "drift.h"

static bool is_our_entry(const json_t *entry)
{
    return gr_streq(gr_get_str(entry, "manager"), FIELD_MANAGER);
}

const json_t *gr_get_applied_fields(const json_t *stored)
{
    const json_t *entry = gr_get_item(gr_get(stored, "metadata", "managedFields"), "manager", FIELD_MANAGER);
    return gr_get(entry, "fieldsV1");
}

static const json_t *get_field(const json_t *fields, const char *name)
{
    gr_autofree char *key = gr_format_new("f:%s", name);
    return gr_get(fields, key);
}

/* The key of a list's item, or NULL if that part of the tree is something else. */
static json_t *item_key_new(const struct gr_field *part)
{
    gr_error ignored;
    if (!gr_starts_with(part->key, "k:"))
        return NULL;
    return gr_json_read_new(part->key + 2, part->key_len - 2, NULL, &ignored);
}

/* A template may leave a part of the key to its default, as it does a port's protocol. */
static bool has_key(const json_t *item, const json_t *key)
{
    gr_each_field(part, key)
        if (gr_get_same(item, &part) && !gr_json_equal(gr_get_same(item, &part), part.value))
            return false;
    return key != NULL;
}

static const json_t *find_item(const json_t *list, const json_t *key)
{
    gr_each(item, list)
        if (has_key(item, key))
            return item;
    return NULL;
}

/* What the server drops from built-in kinds. */
static bool is_zero(const json_t *value)
{
    return gr_is_blank(value) || (json_is_number(value) && json_number_value(value) == 0);
}

/* Whether all that is desired is stored. The server and others may have added fields. */
static bool is_subset(const json_t *desired, const json_t *stored, bool may_be_respelt)
{
    if (!json_is_object(desired) && !json_is_array(desired)) {
        if (!stored)
            return is_zero(desired);
        return gr_json_equal(desired, stored) || (may_be_respelt && gr_quantity_equal(desired, stored));
    }

    if (json_array_size(desired) != json_array_size(stored))
        return false;
    gr_each(item, desired)
        if (!is_subset(item, json_array_get(stored, gr_index(item)), may_be_respelt))
            return false;

    gr_each_field(field, desired)
        if (gr_is_set(field.value) && !is_subset(field.value, gr_get_same(stored, &field), may_be_respelt))
            return false;
    return true;
}

/* An apply records no manager for these two. It does for an empty map, which can mean much, as emptyDir does. */
static bool needs_no_manager(const json_t *desired)
{
    return json_is_null(desired) || (json_is_array(desired) && json_array_size(desired) == 0);
}

static bool manages(const json_t *ours, const json_t *desired, const json_t *stored);

static bool manages_item(const json_t *ours, const json_t *item, const json_t *stored_list)
{
    gr_each_field(part, ours) {
        if (gr_starts_with(part.key, "v:"))
            return gr_list_holds(stored_list, item);

        json_auto_t *key = item_key_new(&part);
        if (has_key(item, key) && manages(part.value, item, find_item(stored_list, key)))
            return true;
    }
    return false;
}

static bool manages(const json_t *ours, const json_t *desired, const json_t *stored)
{
    if (json_is_null(desired))
        return true;
    if (!ours)
        return needs_no_manager(desired) && is_zero(stored);
    if (!stored) /* a restore can bring managedFields that claim more than it brought */
        return is_zero(desired);

    /* A map that has lost its last field looks just like one that is managed as a whole. */
    bool is_collection = json_is_object(desired) || json_is_array(desired);
    if (json_object_size(ours) == 0)
        return !is_collection || is_subset(desired, stored, true);

    gr_each(item, desired)
        if (!manages_item(ours, item, stored))
            return false;
    gr_each_field(field, desired)
        if (!manages(get_field(ours, field.key), field.value, gr_get_same(stored, &field)))
            return false;
    return true;
}

bool gr_is_untouched(const json_t *desired, const json_t *stored)
{
    if (!gr_get(stored, "metadata", "managedFields"))
        return is_subset(desired, stored, false);

    /* Nobody manages an object's identity, and its status is not ours to set. */
    json_auto_t *managed_part = gr_json_copy(desired);
    gr_each_text(key, "apiVersion", "kind", "status")
        gr_remove(managed_part, *key);
    gr_each_text(key, "name", "namespace", "creationTimestamp", "uid", "generation", "resourceVersion")
        gr_remove(managed_part, "metadata", *key);
    return manages(gr_get_applied_fields(stored), managed_part, stored);
}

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
        if (!needs_no_manager(field.value) && !get_field(place.ours, field.key))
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
        struct place below = {gr_get(place.desired, name), gr_get(place.stored, name), gr_get(place.ours, part.key),
                              part.value};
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
        if (is_subset(field.value, gr_get_same(stored_item, &field), true))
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
    return find_item(list, own_key) != NULL;
}

static bool displaces_an_item(struct place list, const json_t *key, enum foreign_fields which)
{
    gr_each(item, list.desired) {
        if (has_namesake(list.stored, item, key))
            continue;
        if (which == BESIDE_THE_LOST || resembles(list, gr_index(item), find_item(list.stored, key), key))
            return true;
    }
    return false;
}

static json_t *items_in_the_way_new(struct place list, enum foreign_fields which)
{
    json_auto_t *found = json_object();
    gr_each_field(part, list.theirs) {
        json_auto_t *key = item_key_new(&part);
        struct place item = {find_item(list.desired, key), find_item(list.stored, key), gr_get(list.ours, part.key),
                             part.value};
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
    bool has_claimed = false;

    gr_each(entry, gr_get(object, "metadata", "managedFields")) {
        if (claim_from(entry, ours, (struct place){desired, object, applied, NULL}, which))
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

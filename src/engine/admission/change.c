/* A fingerprint and a copy of the parts of an object that a hook can touch. */
#include <grapnel/engine/change.h>
#include <grapnel/json/fingerprint.h>

/* Makes the projected parts of *to like those of from, and leaves the rest of it. Either may be absent. */
static void copy_parts(json_t **to, const json_t *from, const struct gr_projection *parts)
{
    bool is_partial = parts && !parts->whole && !parts->items && json_is_object(from);
    if (!is_partial || !json_is_object(*to)) {
        json_decref(*to);
        *to = is_partial ? json_object() : gr_json_copy(from);
    }
    if (!is_partial)
        return;

    for (const struct gr_projection *field = parts->fields; field; field = field->sibling) {
        json_t *value = json_incref(json_object_getn(*to, field->key, field->key_len));
        copy_parts(&value, json_object_getn(from, field->key, field->key_len), field);
        if (value)
            json_object_setn_new_nocheck(*to, field->key, field->key_len, value);
        else
            json_object_deln(*to, field->key, field->key_len);
    }
}

void gr_change_begin(struct gr_change *change, const json_t *object)
{
    if (!change || change->has_begun)
        return;

    change->has_begun = true;
    if (change->is_compared && !change->trusts_report)
        change->fingerprint = gr_json_fingerprint(object, change->reach);
    if (change->may_be_undone)
        copy_parts(&change->saved, object, change->reach);
}

void gr_change_begin_reported(struct gr_change *change, const json_t *object)
{
    if (change && !change->has_begun)
        change->trusts_report = !change->doubts_reports;
    gr_change_begin(change, object);
}

void gr_change_report(struct gr_change *change)
{
    if (change)
        change->is_reported = true;
}

void gr_change_undo(const struct gr_change *change, json_t **object)
{
    if (change->saved)
        copy_parts(object, change->saved, change->reach);
}

bool gr_change_is_made(const struct gr_change *change, const json_t *object)
{
    if (change->trusts_report)
        return change->is_reported;
    return change->has_begun && gr_json_fingerprint(object, change->reach) != change->fingerprint;
}

void gr_change_free(struct gr_change *change)
{
    json_decref(change->saved);
}

/* Watches one mutating hook edit a review's object: to tell whether it changed anything, unless it reports that itself,
 * and to take back what it did if it fails. Both look only at the parts that the hook can touch, and start only once it
 * is about to edit. So their cost depends neither on the size of the object nor on the rules that do not apply. One
 * thread. */
#pragma once

#include <grapnel/json/projection.h>
#include <grapnel/json/value.h>

/* Set the first group of fields, and zero the rest. */
struct gr_change {
    const struct gr_projection *reach; /* in the object; NULL for all of it */
    bool is_compared;                  /* gr_change_is_made will be asked */
    bool may_be_undone;
    bool doubts_reports; /* the caller itself may take back a part of the edit */

    bool has_begun;
    bool trusts_report;
    bool is_reported;
    uint64_t fingerprint;
    json_t *saved;
};
void gr_change_free(struct gr_change *change);

/* Before the first edit. Later calls do nothing, nor does one with a NULL change. */
void gr_change_begin(struct gr_change *change, const json_t *object);

/* The same, from a hook that will call gr_change_report if it succeeds and has changed the object. That spares the
 * comparison. Both accept a NULL change. */
void gr_change_begin_reported(struct gr_change *change, const json_t *object);
void gr_change_report(struct gr_change *change);

void gr_change_undo(const struct gr_change *change, json_t **object);
bool gr_change_is_made(const struct gr_change *change, const json_t *object);

/* Conditions, in both styles. The functions edit a list in memory; any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* Unset strings may be NULL. */
struct gr_condition {
    const char *type;
    const char *status;
    const char *reason;
    const char *message;
    const char *severity; /* old style only, and only with False */
};

#define gr_get_condition(list, type) gr_get_item(list, "type", type)
#define gr_condition_is(list, type, status) gr_streq(gr_get_str(gr_get_condition(list, type), "status"), status)

/* Borrows from entry. */
struct gr_condition gr_condition_of(const json_t *entry);

/* Whether two entries, or two absences, say the same, whenever they said it. */
bool gr_conditions_agree(const json_t *a, const json_t *b);

/* Cluster API v1beta1's style. Any change moves the time. Empty strings are left out,
 * False always gets a severity, and the list is sorted: Ready, then by type. */
void gr_set_old_condition(json_t *list, struct gr_condition condition);
void gr_sort_old_conditions(json_t *list);

/* metav1.Condition. Only a change of status moves the time. It does not sort.
 * A negative generation is left out. */
void gr_set_standard_condition(json_t *list, struct gr_condition condition, int64_t observed_generation);

bool gr_is_condition_reason(const char *text); /* as the standard style demands */

/* Cluster API's ways of deriving one condition from many. No I/O; any thread may call. */
#pragma once

#include <grapnel/kube/condition.h>

/* Where an object keeps its old-style conditions, as keys. In v1beta2, Cluster API's own
 * kinds moved them; a provider's kinds did not. */
const char *const *gr_capi_conditions_path(const json_t *object);
#define gr_capi_get_conditions(object) gr_get_at(object, gr_path_of(gr_capi_conditions_path(object)))

void gr_capi_set(json_t *object, struct gr_condition condition);
void gr_capi_mark_true(json_t *object, const char *type);
void gr_capi_mark_false(json_t *object, const char *type, const char *reason, const char *severity,
                        const char *fmt, ...)
    GR_PRINTF(5, 6);
#define gr_capi_is(object, type, status) gr_condition_is(gr_capi_get_conditions(object), type, status)

/* Sets Ready from the listed types (NULL: all), unless none is present. The worst decides:
 * False by severity, then True, then Unknown. With the counter, the message of a Ready
 * that is not True is "X of Y completed". */
void gr_capi_summarize(json_t *object, const char *const types[], bool counter);

/* Sets a condition from the Ready of each of sources, unless none has one. The lowest name
 * wins a tie. With name_source, the reason ends in " @ Kind/name". */
struct gr_aggregate {
    const char *type;
    bool counter;
    bool name_source;
};
void gr_capi_aggregate(json_t *object, const json_t *sources, struct gr_aggregate how);

/* Sets a standard condition in one of Cluster API's own kinds, at the object's generation,
 * and sorts: Available, Ready, the rest by type, Paused, Deleting. */
void gr_capi_set_standard(json_t *object, struct gr_condition condition);

/* Makes in the list latest the changes from the list before to the list after. Returns the
 * type of one that someone else changed too and that is not in owned, or else NULL. */
const char *gr_capi_merge_conditions(json_t *latest, const json_t *before, const json_t *after,
                                     const char *const owned[]);

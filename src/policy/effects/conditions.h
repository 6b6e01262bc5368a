/* The conditions that effects keep in a trigger's status. These edit the scope's object, in memory. One thread. */
#pragma once

#include "policy/policy.h"

#define EFFECT_FAILED "EffectFailed" /* the reason of a condition or an Event */

/* Also adds the condition's type to the array types_set. */
bool gr_condition_set(const struct effect *effect, struct scope *scope, json_t *types_set, gr_error *err);

/* For an effect whose when is false. It removes only a condition that the effect could have set. */
void gr_condition_remove(const struct effect *effect, struct scope *scope, const json_t *types_set);

/* Makes it Unknown. The message must start with the rule's title, by which the next one knows it. */
void gr_condition_mark_failed(const struct effect *effect, struct scope *scope, const char *message);
void gr_conditions_remove_failed(struct scope *scope);

/* Puts all conditions back as they are in stored. */
void gr_conditions_restore(struct scope *scope, const json_t *stored);

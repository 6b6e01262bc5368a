/* A Pod's tolerations, as the RuntimeClass plugin merges them. */
#pragma once

#include <grapnel/json/value.h>

/* Appends copies of more to the spec's, and then drops each that another one covers. */
void gr_merge_tolerations(json_t *spec, const json_t *more);

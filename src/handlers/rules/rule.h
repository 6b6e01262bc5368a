/* A Rule document, loaded. It does not change afterwards; any thread may use it. */
#pragma once

#include <grapnel/json/text.h>

#include "mutation.h"

struct rule {
    struct mutations mutations;
};

extern const struct gr_hook gr_rule_mutates;

/* Adds warnings to spec's report. The unit must have a binding. */
void gr_rule_advise(const struct gr_unit *unit, struct gr_node spec);

/* A Rule document, loaded. It does not change afterwards; any thread may use it. */
#pragma once

#include "mutation.h"

struct rule {
    struct mutations mutations;
};

extern const struct gr_hook gr_rule_mutates;

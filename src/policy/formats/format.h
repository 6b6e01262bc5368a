/* A policy format: one kind of document that users write, and how it loads into the model of policy.h.
 * A new format is a file in this folder, a declaration here, and a row in the table in policy/load.c. */
#pragma once

#include "policy/policy.h"

struct policy_format {
    const char *kind;

    /* Checks the whole document, and reports every mistake that it finds. It returns NULL only if the
     * document has no name or memory failed, so that linking can report its own mistakes in the same run. */
    struct policy *(*parse_new)(struct gr_node document);
};

extern const struct policy_format gr_rule_format;

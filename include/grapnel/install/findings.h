/* What a check of a cluster has found, as sentences for a person to read. One thread at a time. */
#pragma once

#include <grapnel/base/text.h>

/* Starts zeroed, and keeps the order in which the sentences were added. */
struct gr_findings {
    char **sentences;
    size_t count;
};

/* Does nothing if the same sentence is there already. */
void gr_findings_add(struct gr_findings *findings, const char *fmt, ...) GR_PRINTF(2, 3);
void gr_findings_free(struct gr_findings *findings);

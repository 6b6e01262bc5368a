/* Which hooks one webhook of a registration runs. The API server sets its failure policy, its
 * reinvocation policy and the version that it converts to for each webhook, so hooks that need
 * different ones need different webhooks. A webhook's path describes its hooks rather than
 * numbering them, which keeps it valid when the configuration changes. It may end with the layout
 * (see setup.h) of the setup that it was printed for, so that a server can tell if that is another.
 * No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/handler.h>

/* Hooks by their unit's failure policy. */
enum gr_policies {
    GR_ALL_POLICIES,
    GR_FAILING,
    GR_IGNORING
};

/* A part of the hooks of one phase and failure policy. */
enum gr_webhook_share {
    GR_ALL_SHARES,
    GR_REPEATABLE, /* mutations that the API server may ask for again */
    GR_ONCE,       /* those that it may not */
    GR_DENYING,    /* validations of a unit that can deny or mutate */
    GR_ADVISING,   /* those that only warn or audit */
};

struct gr_webhook {
    enum gr_role role; /* GR_MUTATES or GR_VALIDATES */
    enum gr_policies policies;
    enum gr_webhook_share share;
    bool is_simulated;   /* so it also has the units that skip admission */
    bool runs_all_hooks; /* of its role that are safe to run twice, since another webhook may miss them */
    uint32_t layout;     /* 0 if its path has none */
    const char *view;    /* borrowed. If set, only requests that were converted for it (see match.h) */
};

/* Whether a subscription is among its hooks, whatever the view. */
bool gr_webhook_includes(const struct gr_webhook *webhook, const struct gr_subscription *subscription);

/* The name for its share and view, such as "once" or "deny-as-v2"; "" if it has neither. */
struct gr_name gr_webhook_variant(const struct gr_webhook *webhook);

/* That, and its layout if it has one, as in "once-at-0123abcd". */
struct gr_name gr_webhook_segment(const struct gr_webhook *webhook);

/* The reverse. It cuts the segment, into which the view then points. False if the webhook's role has no such one. */
bool gr_webhook_parse_segment(struct gr_webhook *webhook, char *segment);

/* Folds into a layout which webhook a subscription belongs in, and what that must be sent for it. */
uint32_t gr_add_to_layout(uint32_t layout, const struct gr_subscription *subscription);

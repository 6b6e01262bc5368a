/* Which webhooks a setup needs. There is one for each phase and failure policy in use, and one is split only
 * where its hooks need different settings from the API server. No I/O; any thread may call. */
#pragma once

#include <grapnel/engine/setup.h>
#include <grapnel/engine/webhook.h>

struct planned_webhook {
    struct gr_webhook hooks; /* its role may also be GR_OBSERVES, which stands for GR_RECONCILES too */
    bool for_created;        /* it observes what grapnel made: apart, so that it keeps its selector */
    bool is_exact;           /* converted requests go to the webhooks for views, which follow it */
};

struct planned_webhooks {
    struct planned_webhook *items;
    size_t count;
};

/* In the order of their registration. They borrow from setup; free only the array. Some may have no hooks. */
struct planned_webhooks gr_plan_webhooks(const struct gr_setup *setup, bool mutating);

bool gr_is_sent_to(const struct planned_webhook *webhook, const struct gr_subscription *subscription);

/* "mutate-fail", and "/mutate/fail". */
struct gr_name gr_webhook_name(const struct planned_webhook *webhook);
struct gr_name gr_webhook_path(const struct planned_webhook *webhook);

bool gr_webhook_ignores_failure(const struct planned_webhook *webhook);

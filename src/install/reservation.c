/* What a server applies to a registration of release 0.1.0 ahead of its upgrade. daemon/former_names.c says why. */
#include "parts.h"

/* With only what the API server requires, so that no later apply conflicts with it. */
static json_t *bare_webhook_new(const json_t *webhook)
{
    json_t *bare = json_object();
    gr_each_text(key, "name", "admissionReviewVersions", "sideEffects")
        gr_put(bare, gr_share_new(gr_get(webhook, *key)), *key);
    gr_each_text(key, "namespace", "name")
        gr_put(bare, gr_share_new(gr_get(webhook, "clientConfig", "service", *key)), "clientConfig", "service", *key);
    return bare;
}

/* Those of release 0.1.0 had no segment "policy". */
static bool has_only_former_names(const json_t *registration)
{
    gr_each(webhook, gr_get(registration, "webhooks"))
        if (strstr(gr_get_text(webhook, "name"), ".policy.") || !gr_get(webhook, "clientConfig", "service"))
            return false;
    return registration != NULL;
}

json_t *gr_name_reservation_new(const json_t *stored, const struct gr_setup *setup, const struct gr_install *install)
{
    if (!has_only_former_names(stored))
        return NULL;

    json_auto_t *printed = gr_object_new(gr_ref_of(stored));
    gr_fill_registration(printed, setup, install);
    json_t *reservation = gr_object_new(gr_ref_of(stored));
    gr_each(webhook, gr_get(printed, "webhooks"))
        json_array_append_new(gr_edit_list(reservation, "webhooks"), bare_webhook_new(webhook));
    return reservation;
}

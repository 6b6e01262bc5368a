/* What the API server does to a Service, whose addresses and ports it hands out. */
#pragma once

#include <grapnel/json/value.h>

/* Whether traffic from outside the cluster can reach it. */
bool gr_service_is_external(const json_t *spec);

void gr_prepare_new_service(json_t *service);

/* Keeps what was handed out and is still needed, and drops what only the former type could have. */
void gr_prepare_updated_service(json_t *service, const json_t *old_service);

/* With placeholders. */
void gr_allocate_for_service(json_t *spec);

/* Errors as Kubernetes writes them. Any thread may call. */
#pragma once

#include <grapnel/json/value.h>

json_t *gr_status_new(int code, const char *message);

/* The HTTP status that says what an error's kind says. */
int gr_status_code(gr_kind kind);

/* Who the API server takes a user to be. No I/O; any thread may call. */
#pragma once

#include <grapnel/json/value.h>

/* Followed by NAMESPACE:NAME. */
#define GR_ACCOUNT_PREFIX "system:serviceaccount:"

/* A request's userInfo: the name, the given groups, and those that authentication adds for that name. groups ends in
 * NULL, and may itself be NULL. */
json_t *gr_user_info_new(const char *name, const char *const groups[]);

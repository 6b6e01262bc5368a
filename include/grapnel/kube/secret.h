/* The data of a Secret. No I/O; any thread may call. */
#pragma once

#include <grapnel/json/value.h>
#include <grapnel/net/pki.h>

/* Replaces out with a key's value; empty if it is absent. */
void gr_secret_read(const json_t *secret, const char *key, struct gr_buf *out);

/* NULL or empty text removes the key. */
void gr_secret_set(json_t *secret, const char *key, const char *text);

/* As an entry of stringData is stored: an empty string keeps its key. Any other value counts as empty. */
void gr_secret_set_string(json_t *secret, const char *key, const json_t *string);

/* NAME.crt and NAME.key. */
void gr_secret_get_pair(const json_t *secret, const char *name, struct gr_key_pair *out);
void gr_secret_set_pair(json_t *secret, const char *name, const struct gr_key_pair *pair);

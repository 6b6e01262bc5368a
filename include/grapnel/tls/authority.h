/* grapnel's own CA and serving certificate, kept in a folder. */
#pragma once

#include <grapnel/net/pki.h>

/* The share of its life that a certificate has left when it is renewed. */
#define GR_RENEW_WITH (1.0 / 3)

/* A new CA, and a serving certificate that a CA signs. hosts ends in NULL, and has at least one. */
bool gr_authority_issue(int64_t life_s, struct gr_key_pair *out, gr_error *err);
bool gr_authority_issue_serving(const struct gr_key_pair *ca, const char *const hosts[], int64_t life_s,
                                struct gr_key_pair *out, gr_error *err);

/* Makes or renews ca.crt, ca.key, tls.crt and tls.key so that they serve hosts, and
 * leaves alone whatever has over a third of its life left. A replaced CA stays in
 * ca.crt until it expires. Says what it did in report. */
bool gr_authority_ensure_folder(const char *folder, const char *const hosts[], int64_t life_s,
                                struct gr_buf *report, gr_error *err);

/* Reads NAME.crt and NAME.key. GR_NOT_FOUND if either is absent. */
bool gr_key_pair_read(const char *folder, const char *name, struct gr_key_pair *out, gr_error *err);

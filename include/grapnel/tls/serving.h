/* The certificate that the server presents, replaceable while it runs. */
#pragma once

#include <grapnel/json/value.h>
#include <grapnel/net/pki.h>

#include <gnutls/gnutls.h>
#include <stdatomic.h>

/* A TLS session borrows its credentials, so each holds a reference until it closes. */
struct gr_credentials {
    atomic_int references;
    gnutls_certificate_credentials_t gnutls;
    bool trusts_clients;
};
void gr_credentials_release(struct gr_credentials *credentials);

/* Any thread may call on one of these. */
struct gr_serving;
struct gr_serving *gr_serving_new(void);
void gr_serving_free(struct gr_serving *serving);

/* Puts a pair in service for new connections, with the CAs that client certificates
 * must come from (NULL for none). After a failure the old ones stay. */
bool gr_serving_install(struct gr_serving *serving, const struct gr_key_pair *pair,
                        const struct gr_buf *client_ca, gr_error *err);

/* A reference to what is in service, or NULL if nothing is yet. */
struct gr_credentials *gr_serving_credentials_new(struct gr_serving *serving);

/* Changes with each install. */
unsigned gr_serving_generation(const struct gr_serving *serving);

/* The user that a session's client certificate proves, by the CAs now in service; else NULL. */
json_t *gr_serving_identify_new(struct gr_serving *serving, gnutls_session_t session);

/* {username, groups} from the CN and Os of a PEM certificate that someone else has verified; else NULL. */
json_t *gr_certificate_user_new(const char *pem);

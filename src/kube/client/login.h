/* From a kubeconfig to what a request needs, in two steps. Any thread may call.
 *
 * An entry is one context cut out of a kubeconfig. It has that context's namespace, and its cluster and user as the
 * file has them, except that their paths are made usable from here.
 *
 * A login is an entry with its files read and its plugin run. It does not change, and is reference-counted. */
#pragma once

#include <grapnel/json/value.h>

#include <stdatomic.h>

/* From path if it is set, else $KUBECONFIG, the pod's service account, or ~/.kube/config. context may be NULL. */
json_t *gr_kubeconfig_entry_new(const char *path, const char *context, gr_error *err);

/* Refuses all that would read a file, run a program or use a proxy. */
json_t *gr_kubeconfig_untrusted_entry_new(const struct gr_buf *text, gr_error *err);

struct gr_login {
    atomic_int references;
    int64_t life_ms; /* after which it should be made again */

    char *server;      /* a URL with no / at its end */
    char *server_name; /* or NULL */
    char *proxy;       /* or NULL */
    bool insecure;

    struct gr_buf ca; /* these three are PEM, or empty */
    struct gr_buf certificate;
    struct gr_buf key;
    json_t *headers; /* an array of "Name: value" */
};

struct gr_login *gr_login_new(const json_t *entry, gr_error *err);
struct gr_login *gr_login_retain(struct gr_login *login);
void gr_login_release(struct gr_login *login);

static inline void gr_login_releasep(struct gr_login **login)
{
    gr_login_release(*login);
}
#define gr_auto_login gr_cleanup(gr_login_releasep) struct gr_login

bool gr_login_has_same_credentials(const struct gr_login *a, const struct gr_login *b);

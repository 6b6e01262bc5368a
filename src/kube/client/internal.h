/* What the files of this folder share. */
#pragma once

#include <grapnel/base/cache.h>
#include <grapnel/base/thread.h>
#include <grapnel/kube/client.h>

#include <stdatomic.h>

struct gr_cluster {
    atomic_int references;
    char *kubeconfig, *context;
    json_t *offline;
    struct gr_cache *discovery, *lookups, *events;
    struct gr_throttle *throttle;

    pthread_mutex_t lock; /* guards what follows */
    json_t *entry, *login;
    char *namespace;
    bool is_from_files;
    int64_t login_expires;
};

/* An entry is one context of a kubeconfig: {cluster, user, namespace}, with the
 * kubeconfig's own field names and with paths made usable from here. */
json_t *gr_kubeconfig_entry_new(const char *path, const char *context, gr_error *err);
json_t *gr_kubeconfig_untrusted_entry_new(const struct gr_buf *text, gr_error *err);

/* A login is an entry with its files read and its plugin run:
 * {server, serverName, insecure, proxy, ca, certificate, key, headers}. */
json_t *gr_login_new(const json_t *entry, int64_t *life_ms, gr_error *err);

/* The current login. If it is `refused`, a fresh one is made. */
json_t *gr_cluster_login_new(struct gr_cluster *cluster, const json_t *refused, gr_error *err);

/* The URL path of an object, or of its collection if name is NULL. */
bool gr_kube_add_path(struct gr_buf *path, const struct gr_resource *resource, const char *namespace,
                      const char *name, gr_error *err);

/* gr_kube_send_new that also hands out the Status of a refusal. *refusal starts as NULL. */
json_t *gr_kube_request_new(struct gr_kube *kube, const struct gr_kube_request *request, json_t **refusal,
                            gr_error *err);

/* Adds what was being done to an error. Returns false. */
bool gr_kube_explain(struct gr_kube *kube, const char *verb, struct gr_ref ref, gr_error *err);

/* gr_put_in_session, with an error if memory has failed, since value may then be incomplete. */
const json_t *gr_kube_lend(struct gr_kube *kube, json_t *value, gr_error *err);

/* In place of the network, for an offline cluster. With a name, the first item is that object. */
void gr_offline_discover(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out);
json_t *gr_offline_list_new(struct gr_kube *kube, struct gr_ref ref, const json_t *selector);

/* Clients for workload clusters. */
#include <grapnel/base/cache.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/capi/cluster.h>
#include <grapnel/kube/secret.h>

enum {
    MAX_CLIENTS = 32
};
#define CLIENT_LIFE (60 * GR_MINUTE)

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct gr_cache *clients;

static void make_cache(void)
{
    struct gr_cache_policy policy = {
        .max_entries = MAX_CLIENTS,
        .retain = gr_cluster_retain,
        .release = gr_cluster_release,
    };
    clients = gr_cache_new(policy);
}

static struct gr_cluster *client_new(const json_t *secret, gr_error *err)
{
    gr_auto_buf kubeconfig = {0};
    gr_secret_read(secret, "value", &kubeconfig);
    if (kubeconfig.len)
        return gr_cluster_from_untrusted_new(&kubeconfig, err);
    gr_fail(err, GR_INVALID, "it has no key named value");
    return NULL;
}

bool gr_capi_connect(struct gr_kube *kube, const json_t *cluster, const char *name, struct gr_kube *workload,
                     gr_error *err)
{
    pthread_once(&once, make_cache);
    if (!clients)
        return gr_fail_memory(err);

    struct gr_ref ref = {
        .api_version = "v1",
        .kind = "Secret",
        .namespace = gr_namespace_of(cluster),
        .name = gr_kube_format(kube, "%s-kubeconfig", name),
    };
    const json_t *secret = gr_kube_get(kube, ref, err);
    if (!secret)
        return false;

    /* A changed Secret has another key, so its old client is never found again. */
    const char *key = gr_kube_format(kube, "%s %s", gr_uid_of(secret), gr_version_of(secret));
    gr_auto_cluster *client = gr_cache_find_new(clients, key);
    if (!client) {
        client = client_new(secret, err);
        if (!client)
            return gr_wrap(err, "the kubeconfig in %s is unusable", gr_describe(gr_ref_of(secret)).text);
        gr_cache_store(clients, key, client, 0, CLIENT_LIFE);
    }

    *workload = (struct gr_kube){.cluster = client, .session = kube->session, .name = gr_name_of(cluster)};
    return gr_put_cluster_in_session(kube, client, err);
}

bool gr_capi_reach(struct gr_kube *kube, const json_t *cluster, struct gr_kube *workload, gr_error *err)
{
    const char *name = gr_name_of(cluster);
    if (gr_capi_connect(kube, cluster, name, workload, err))
        return true;

    const char *other_name = gr_get_text(cluster, "spec", "infrastructureRef", "name");
    if (err->kind != GR_NOT_FOUND || !*other_name || gr_streq(other_name, name))
        return false;
    if (!gr_capi_connect(kube, cluster, other_name, workload, err))
        return gr_wrap(err, "with no %s-kubeconfig", name);
    return true;
}

#include <grapnel/base/clock.h>

#include "internal.h"
#include "throttle.h"

static void retain_value(void *value)
{
    json_incref(value);
}

static void release_value(void *value)
{
    json_decref(value);
}

struct gr_cache *gr_json_cache_new(size_t max_entries, size_t max_bytes)
{
    return gr_cache_new((struct gr_cache_policy){max_entries, max_bytes, retain_value, release_value});
}

struct gr_cluster *gr_cluster_new(const char *kubeconfig, const char *context)
{
    gr_auto_cluster *cluster = gr_new(struct gr_cluster);
    if (!cluster)
        return NULL;
    cluster->references = 1;
    cluster->kubeconfig = gr_text_copy(kubeconfig);
    cluster->context = gr_text_copy(context);
    cluster->discovery = gr_json_cache_new(128, 0);
    cluster->lookups = gr_json_cache_new(512, 1 << 20);
    cluster->events = gr_json_cache_new(256, 0);
    cluster->throttle = gr_throttle_new();
    pthread_mutex_init(&cluster->lock, NULL);
    return gr_memory_failed() ? NULL : gr_steal(cluster);
}

struct gr_cluster *gr_cluster_from_untrusted_new(const struct gr_buf *kubeconfig, gr_error *err)
{
    gr_auto_cluster *cluster = gr_cluster_new(NULL, NULL);
    if (!cluster) {
        gr_fail_memory(err);
        return NULL;
    }
    cluster->entry = gr_kubeconfig_untrusted_entry_new(kubeconfig, err);
    return cluster->entry ? gr_steal(cluster) : NULL;
}

void gr_cluster_retain(void *cluster)
{
    ((struct gr_cluster *)cluster)->references++;
}

static void free_cluster(struct gr_cluster *cluster)
{
    gr_cache_free(cluster->discovery);
    gr_cache_free(cluster->lookups);
    gr_cache_free(cluster->events);
    gr_throttle_free(cluster->throttle);
    json_decref(cluster->offline);
    json_decref(cluster->entry);
    json_decref(cluster->login);
    free(cluster->kubeconfig);
    free(cluster->context);
    free(cluster->namespace);
    free(cluster);
}

void gr_cluster_release(void *cluster)
{
    if (cluster && --((struct gr_cluster *)cluster)->references == 0)
        free_cluster(cluster);
}

bool gr_cluster_load(struct gr_cluster *cluster, gr_error *err)
{
    gr_hold(&cluster->lock);
    if (!cluster->entry) {
        cluster->entry = gr_kubeconfig_entry_new(cluster->kubeconfig, cluster->context, err);
        cluster->namespace = gr_text_copy(gr_get_str(cluster->entry, "namespace"));
        cluster->is_from_files = true;
    }
    return cluster->entry != NULL;
}

const char *gr_cluster_get_namespace(const struct gr_cluster *cluster)
{
    return gr_or(cluster->namespace, "default");
}

void gr_cluster_drop_old_lookups(struct gr_cluster *cluster)
{
    gr_cache_drop_expired(cluster->lookups);
}

/* Picks up new credentials, but not another cluster: its owner may only have switched context. */
static void reread_entry(struct gr_cluster *cluster)
{
    gr_error ignored;
    json_auto_t *entry = gr_kubeconfig_entry_new(cluster->kubeconfig, cluster->context, &ignored);
    if (gr_streq(gr_get_str(entry, "cluster", "server"), gr_get_str(cluster->entry, "cluster", "server"))) {
        json_decref(cluster->entry);
        cluster->entry = gr_steal(entry);
    }
}

json_t *gr_cluster_login_new(struct gr_cluster *cluster, const json_t *refused, gr_error *err)
{
    if (!gr_cluster_load(cluster, err))
        return NULL;
    gr_hold(&cluster->lock);
    bool usable = cluster->login && cluster->login != refused;
    if (usable && gr_now_ms() < cluster->login_expires)
        return json_incref(cluster->login);

    if (cluster->login && cluster->is_from_files)
        reread_entry(cluster);
    int64_t life_ms;
    json_t *fresh = gr_login_new(cluster->entry, &life_ms, err);
    if (fresh) {
        json_decref(cluster->login);
        cluster->login = fresh;
    }
    /* A file caught in mid-rotation is no reason to drop what still works. */
    cluster->login_expires = gr_now_ms() + (fresh ? life_ms : GR_SECOND);
    return fresh || usable ? json_incref(cluster->login) : NULL;
}

/* Notices, in a log line and a metric, when the cluster lacks a registration, a right or a CRD that the
 * configuration in force needs. That happens when someone changes the rules and forgets the manifests. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/install/cluster.h>

#include "cluster_tasks.h"

#define RECHECK_MS (30 * GR_SECOND) /* at most, while something is wrong */

static struct gr_metric missing_count = {
    .name = "grapnel_cluster_missing",
    .help = "How many registrations, rights and CRDs the configuration needs and the cluster lacks.",
    .type = GR_GAUGE,
    .labels = GR_STRINGS("what"),
};

static void add_sentences(struct gr_buf *text, const struct gr_findings *findings)
{
    gr_each_of(sentence, findings->sentences, findings->count) {
        gr_buf_separate(text, "; ");
        gr_buf_add_text(text, *sentence);
    }
}

static void log_if_changed(struct cluster_check *check, const struct gr_missing *missing)
{
    gr_auto_buf text = {0};
    add_sentences(&text, &missing->registrations);
    add_sentences(&text, &missing->rights);
    add_sentences(&text, &missing->crds);

    uint64_t stamp = gr_text_stamp(text.data);
    if (stamp == check->missing_stamp)
        return;
    check->missing_stamp = stamp;

    if (text.len)
        gr_log(GR_LOG_WARN, "the cluster lacks what the configuration needs; apply the manifests again",
               "missing", text.data);
    else
        gr_log(GR_LOG_INFO, "the cluster has all that the configuration needs");
}

static void set_gauge(const char *what, const struct gr_findings *findings)
{
    gr_series_set(gr_get_series(&missing_count, GR_STRINGS(what)), (int64_t)findings->count);
}

/* Returns whether the cluster is known to have everything. */
static bool check_and_report(struct cluster_check *check, const struct running_server *server, struct gr_kube *kube)
{
    gr_cleanup(gr_missing_free) struct gr_missing missing = {0};
    gr_error err;
    if (!gr_install_find_missing(kube, check->checked, &server->options.install, NULL, &missing, &err)) {
        if (!server->is_stopping)
            gr_log(GR_LOG_WARN, "cannot check the cluster", "error", err.text);
        return false;
    }

    log_if_changed(check, &missing);
    set_gauge("registration", &missing.registrations);
    set_gauge("right", &missing.rights);
    set_gauge("crd", &missing.crds);
    return gr_missing_count(&missing) == 0;
}

/* A server that needs no cluster must not wander into whichever one ~/.kube/config names. */
static bool has_cluster(const struct gr_daemon_options *options, const struct gr_setup *setup)
{
    bool runs_in_pod = !gr_is_empty(getenv("KUBERNETES_SERVICE_HOST"));
    return runs_in_pod || setup->permissions.count || gr_options_need_cluster(options);
}

void gr_check_cluster(struct cluster_check *check, const struct running_server *server, struct gr_kube *kube)
{
    gr_auto_setup *setup = gr_engine_setup_new(server->engine);
    bool is_due = setup != check->checked || gr_now_ms() >= check->due_at;
    if (!is_due)
        return;

    gr_setup_release(check->checked);
    check->checked = gr_setup_retain(setup);

    int64_t wait_ms = server->options.check_interval_ms;
    if (has_cluster(&server->options, setup) && !check_and_report(check, server, kube))
        wait_ms = MIN(wait_ms, RECHECK_MS);
    check->due_at = gr_now_ms() + gr_jitter(wait_ms);
}

#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/base/log.h>
#include <grapnel/install/cluster.h>
#include <grapnel/json/text.h>
#include <grapnel/tls/rotator.h>

#include "steward.h"

#define RESURVEY_MS (30 * GR_SECOND)
enum {
    TICK_MS = 100
};

static struct gr_metric missing = {
    .name = "grapnel_cluster_missing",
    .help = "How many registrations, rights and CRDs the configuration needs and the cluster lacks.",
    .type = GR_GAUGE,
    .labels = GR_STRINGS("what"),
};

static uint64_t stamp_of(const char *text)
{
    return gr_is_empty(text) ? 0 : gr_hash(text, strlen(text));
}

bool steward_polls(const struct cli *cli)
{
    return cli_text(cli, "tls-secret") || cli_text(cli, "config-map");
}

static struct gr_ref get_place(const struct steward *s, struct gr_kube *kube, const char *flag, const char *kind)
{
    const char *place = cli_text(s->reloader->cli, flag), *slash = strchrnul(place, '/');
    return (struct gr_ref){"v1", kind, gr_kube_format(kube, "%.*s", (int)(slash - place), place), slash + 1};
}

/* A kubelet takes up to a minute to update a mounted ConfigMap. The rights and registrations
 * that were applied with it change at once, and would not fit the configuration meanwhile. */
static void follow_config_map(struct steward *s, struct gr_kube *kube)
{
    gr_error err;
    gr_auto_buf state = {0};
    const json_t *stored = gr_kube_get(kube, get_place(s, kube, "config-map", "ConfigMap"), &err);
    s->next_following = gr_now_ms() + gr_jitter(cli_number(s->reloader->cli, "poll"));
    gr_json_write(&state, gr_get(stored, "data"));
    uint64_t stamp = stamp_of(stored ? state.data : err.text);
    if (stamp == s->config_stamp || s->stopping)
        return;
    s->config_stamp = stamp;
    if (stored)
        reloader_load_texts(s->reloader, gr_get(stored, "data"));
    else
        reloader_note("configuration", err.text);
}

static bool tend_secret(const struct steward *s, struct gr_kube *kube, struct gr_key_pair *pair, gr_error *err)
{
    const struct cli *cli = s->reloader->cli;
    const char *name = s->install.name;
    json_auto_t *names = gr_service_hosts_new(name, s->install.namespace);
    json_array_extend(names, (json_t *)gr_get(cli->values, "tls-host"));
    gr_autofree const char **hosts = gr_or_no_memory(gr_string_list_new(names), err);
    const struct gr_ref registrations[] = {
        {GR_REGISTRATION_API, gr_registration_kinds[0], .name = name},
        {GR_REGISTRATION_API, gr_registration_kinds[1], .name = name},
        {0},
    };
    struct gr_cert_rotator keeper = {
        .secret = get_place(s, kube, "tls-secret", "Secret"),
        .registrations = registrations,
        .hosts = hosts,
        .life_s = cli_number(cli, "tls-lifetime") / GR_SECOND,
        .ca_life_s = cli_number(cli, "ca-lifetime") / GR_SECOND,
        .overlap_s = (cli_number(cli, "ca-overlap") + GR_SECOND - 1) / GR_SECOND,
    };
    return hosts && (!gr_memory_failed() || gr_fail_memory(err)) && gr_cert_rotator_tend(kube, &keeper, pair, err);
}

static void tend_certificate(struct steward *s, struct gr_kube *kube)
{
    gr_auto_key_pair pair = {0};
    gr_error err, unusable;
    bool ok = tend_secret(s, kube, &pair, &err), raced = !ok && err.kind == GR_CONFLICT; /* another replica did it */
    s->next_tending = gr_now_ms() + (raced ? TICK_MS : gr_jitter(cli_number(s->reloader->cli, "poll")));
    uint64_t stamp = stamp_of(pair.certificate.data) + gr_file_stamp(cli_text(s->reloader->cli, "client-ca"));
    bool is_new = pair.certificate.len && stamp != s->certificate_stamp;
    bool installed = is_new && reloader_install(s->reloader, &pair, &unusable);
    s->certificate_stamp = installed ? stamp : s->certificate_stamp;
    const char *problem = gr_error_also(ok || raced, &err, installed || !is_new, &unusable) ? NULL : err.text;
    if (!s->stopping && (installed || stamp_of(problem) != s->problem_stamp))
        reloader_note("certificate", problem);
    s->problem_stamp = stamp_of(problem);
}

static void report_gaps(struct steward *s, const json_t *gaps)
{
    gr_auto_buf text = {0};
    gr_each_field(kind, gaps)
        gr_each(gap, kind.value) {
            gr_buf_separate(&text, "; ");
            gr_buf_add_text(&text, json_string_value(gap));
        }
    if (stamp_of(text.data) != s->gaps_stamp)
        gr_log(text.len ? GR_LOG_WARN : GR_LOG_INFO,
               text.len ? "the cluster lacks what the configuration needs; apply the manifests again"
                        : "the cluster has all that the configuration needs",
               "missing", text.data);
    s->gaps_stamp = stamp_of(text.data);
    gr_each_field(kind, gaps)
        gr_series_set(gr_get_series(&missing, GR_STRINGS(kind.key)), (int64_t)json_array_size(kind.value));
}

/* A server that needs no cluster must not wander into whichever one ~/.kube/config names. */
static bool has_cluster(const struct cli *cli, const struct gr_setup *setup)
{
    return setup->permissions.count || steward_polls(cli) ||
           !gr_is_empty(getenv("KUBERNETES_SERVICE_HOST"));
}

static void survey(struct steward *s, struct gr_kube *kube)
{
    int64_t interval = cli_number(s->reloader->cli, "check-interval");
    gr_auto_setup *setup = gr_engine_setup_new(s->reloader->engine);
    if (!interval || (setup == s->surveyed && gr_now_ms() < s->next_survey) || !has_cluster(s->reloader->cli, setup))
        return;
    gr_setup_release(s->surveyed);
    s->surveyed = gr_setup_retain(setup);
    gr_error err;
    json_auto_t *gaps = gr_install_missing_new(kube, setup, &s->install, NULL, &err);
    if (gaps)
        report_gaps(s, gaps);
    else if (!s->stopping)
        gr_log(GR_LOG_WARN, "cannot check the cluster", "error", err.text);
    bool settled = gaps && !s->gaps_stamp;
    s->next_survey = gr_now_ms() + gr_jitter(settled || interval < RESURVEY_MS ? interval : RESURVEY_MS);
}

static void *run(void *argument)
{
    struct steward *s = argument;
    bool keeps_secret = cli_text(s->reloader->cli, "tls-secret");
    for (; !s->stopping; gr_sleep_ms(TICK_MS)) {
        gr_memory_begin();
        gr_auto_session session = {.cancelled = &s->stopping};
        struct gr_kube kube = gr_engine_open(s->reloader->engine, &session);
        if (cli_text(s->reloader->cli, "config-map") && gr_now_ms() >= s->next_following)
            follow_config_map(s, &kube);
        if (keeps_secret && gr_now_ms() >= s->next_tending)
            tend_certificate(s, &kube);
        if (!keeps_secret || s->certificate_stamp)
            survey(s, &kube);
    }
    return NULL;
}

bool steward_start(struct steward *steward, const struct reloader *reloader, gr_error *err)
{
    steward->reloader = reloader;
    if (!cli_install(reloader->cli, &steward->install, err))
        return false;
    if (!steward_polls(reloader->cli) && !cli_number(reloader->cli, "check-interval"))
        return true;
    return steward->running = gr_thread_start(&steward->thread, run, steward, err);
}

void steward_stop(struct steward *steward)
{
    steward->stopping = true;
    if (steward->running)
        pthread_join(steward->thread, NULL);
    gr_setup_release(steward->surveyed);
}

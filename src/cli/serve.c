#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/thread.h>
#include <grapnel/transport/https.h>

#include "reload.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

enum {
    POLL_MS = 500,
    MAX_DEFAULT_THREADS = 8
};

static const struct flag flags[] = {
    {"listen", 0, TEXT, "ADDR:PORT", ":8443", .help = "where to serve HTTPS"},
    {"tls-dir", 0, TEXT, "DIR", .help = "holds tls.crt and tls.key", .required = true},
    {"client-ca", 0, TEXT, "FILE", .help = "the CAs whose client certificates name a caller"},
    {"admission-client-name", 0, TEXTS, "USER", .help = "who may send reviews; else anyone. May repeat"},
    {"auth-ttl", 0, DURATION, "TIME", "10s", "how long a check of a caller is cached",
     .choices = GR_STRINGS("caches nothing")},
    {"probe-listen", 0, TEXT, "ADDR:PORT", .help = "also serve health and metrics over plain HTTP"},
    {"threads", 0, NUMBER, "N", .help = "for connections; else the CPU quota, up to 8"},
    {"drain-delay", 0, DURATION, "TIME", "5s", "how long to go on serving after SIGTERM",
     .choices = GR_STRINGS("stops at once")},
    {"resync", 0, DURATION, "TIME", "10m", "between sweeps", .choices = GR_STRINGS("never sweeps")},
    {"workers", 0, NUMBER, "N", "4", .help = "queued passes that run at once"},
    {"backoff", 0, DURATION, "TIME", "500ms", .help = "before the first retry; doubles up to 120 times that"},
    {"lookup-ttl", 0, DURATION, "TIME", "2s", "how long a lookup is cached", .choices = GR_STRINGS("caches nothing")},
    {0},
};

static const struct flag limit_flags[] = {
    {"max-body", 0, SIZE, "SIZE", "40Mi", .help = "of one request"},
    {"max-in-flight", 0, SIZE, "SIZE", "128Mi", .help = "of all request bodies together"},
    {"max-connections", 0, NUMBER, "N", "4096", .help = "open at once"},
    {"read-timeout", 0, DURATION, "TIME", "30s", .help = "from a request's first line to its last byte"},
    {"idle-timeout", 0, DURATION, "TIME", "2m", .help = "before and between a connection's requests"},
    {"lane-threads", 0, NUMBER, "N", "8", .help = "for reviews with lookups, and as many for calls"},
    {"queue-length", 0, NUMBER, "N", "10000", .help = "objects that can wait for a pass"},
    {0},
};

static struct gr_metric build = {
    .name = "grapnel_build_info",
    .help = "The version that is running.",
    .type = GR_GAUGE,
    .labels = GR_STRINGS("version"),
};

struct service {
    struct reloader reloader; /* also holds the engine and the certificate */
    struct gr_api *api;
    const char **reviewers;
    struct gr_server *https, *probes;
    sigset_t signals;
};

static void stop(struct service *s)
{
    /* Passes first: their writes come back as reviews. */
    if (s->reloader.engine)
        gr_engine_stop(s->reloader.engine);
    gr_server_stop(s->https);
    gr_server_stop(s->probes);
    gr_api_free(s->api);
    free(s->reviewers);
    gr_engine_free(s->reloader.engine);
    gr_serving_free(s->reloader.serving);
}

static void prepare_process(sigset_t *signals)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Left alone, the threshold rises with each large body, and the heap keeps them. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    sigemptyset(signals);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    gr_series_set(gr_get_series(&build, GR_STRINGS(PACKAGE_VERSION)), 1);
}

static struct gr_server_options server_options(const struct cli *cli, struct gr_serving *serving)
{
    unsigned asked = (unsigned)cli_number(cli, "threads"), cpus = gr_cpu_count();
    return (struct gr_server_options){
        .address = cli_text(cli, serving ? "listen" : "probe-listen"),
        .serving = serving,
        .threads = !serving ? 1 : asked                    ? asked
                              : cpus < MAX_DEFAULT_THREADS ? cpus
                                                           : MAX_DEFAULT_THREADS,
        .limits = {
            .body_bytes = (size_t)cli_number(cli, "max-body"),
            .bytes_in_flight = (size_t)cli_number(cli, "max-in-flight"),
            .connections = (unsigned)cli_number(cli, "max-connections"),
            .lane_threads = (unsigned)cli_number(cli, "lane-threads"),
            .read_timeout_ms = cli_number(cli, "read-timeout"),
            .idle_timeout_ms = cli_number(cli, "idle-timeout"),
        },
    };
}

static bool start(struct service *s, struct cli *cli, gr_error *err)
{
    struct reloader *r = &s->reloader;
    if (!cli_check_exposure(cli, cli->setup, err))
        return false;
    r->engine = gr_engine_new(cli->setup, cli->cluster, cli_engine_options(cli));
    gr_setup_release(gr_steal(cli->setup)); /* so that a reload frees it */
    r->serving = gr_serving_new();
    s->reviewers = cli_texts_new(cli, "admission-client-name");
    struct gr_api_options options = {s->reviewers, cli_number(cli, "auth-ttl"), cli_number(cli, "pass-timeout")};
    s->api = gr_api_new(r->engine, options);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (!reloader_load_certificate(r, err))
        return gr_fail(err, GR_INVALID, "%s; grapnel certs makes a certificate", err->text);
    s->https = gr_server_start(s->api, server_options(cli, r->serving), err);
    if (s->https && cli_text(cli, "probe-listen"))
        s->probes = gr_server_start(s->api, server_options(cli, NULL), err);
    return s->https && (s->probes || !cli_text(cli, "probe-listen")) && gr_engine_start(r->engine, err);
}

/* Keeps the files fresh until a signal to stop, which it returns, or until the deadline. */
static int tend(struct service *s, int64_t deadline)
{
    for (int64_t left; (left = deadline - gr_now_ms()) > 0;) {
        struct timespec wait = {.tv_nsec = (left < POLL_MS ? left : POLL_MS) * 1000000};
        int received = sigtimedwait(&s->signals, NULL, &wait);
        if (received == SIGTERM || received == SIGINT)
            return received;
        reloader_poll(&s->reloader, received == SIGHUP);
    }
    return 0;
}

static int run(struct cli *cli)
{
    gr_cleanup(stop) struct service service = {.reloader = reloader_begin(cli)};
    gr_error err;
    if (!cli_load_with_cluster(cli))
        return EXIT_USAGE;
    prepare_process(&service.signals);
    if (!start(&service, cli, &err))
        return cli_fail(err.kind == GR_INVALID ? EXIT_USAGE : EXIT_FAILED, &err);
    malloc_trim(0);
    gr_log(GR_LOG_INFO, "ready", "version", PACKAGE_VERSION);

    /* Kubernetes takes a while to stop sending to a Pod. Ctrl-C has no such need. */
    int64_t delay = tend(&service, INT64_MAX) == SIGTERM ? cli_number(cli, "drain-delay") : 0;
    gr_api_begin_drain(service.api);
    gr_log(GR_LOG_INFO, "draining");
    tend(&service, gr_now_ms() + delay);
    return EXIT_OK;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "run the webhook",
    .details = "Serves admission reviews, and reconciles the objects that the configuration\n"
               "concerns. Changed configuration and certificate files take effect within about\n"
               "a second, or at once on SIGHUP.",
    .groups = FLAG_GROUPS(config_flags, flags, pass_flags, limit_flags, cluster_flags, log_flags),
    .run = run,
};

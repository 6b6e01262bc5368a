#include "steward.h"
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/reclaim.h>

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

enum {
    POLL_MS = 500,
    RECLAIM_EVERY_MS = 2000,
    FIRST_CERTIFICATE_POLL_MS = 100,
    MAX_DEFAULT_THREADS = 8
};

static const struct flag flags[] = {
    {"listen", 0, TEXT, "ADDR:PORT", ":8443", .help = "where to serve HTTPS"},
    {"fastcgi", 0, TEXT, "SOCKET", .help = "serve FastCGI on that Unix socket instead; - for an inherited one"},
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
    {"config-map", 0, TEXT, "NAMESPACE/NAME", .help = "once started, follow this ConfigMap in place of the files"},
    {"poll", 0, DURATION, "TIME", "2s", .help = "between looks at --config-map, --tls-secret and the caBundles"},
    {"check-interval", 0, DURATION, "TIME", "10m", "between checks of the registrations, rights and CRDs",
     .choices = GR_STRINGS("never checks")},
    {0},
};

static const struct flag tls_flags[] = {
    {"tls-dir", 0, TEXT, "DIR", .help = "holds tls.crt and tls.key"},
    {"tls-secret", 0, TEXT, "NAMESPACE/NAME", .help = "instead, make and renew a CA and certificate in that Secret"},
    {"tls-host", 0, TEXTS, "NAME", .help = "a name for that certificate, beside the Service's; may repeat"},
    {"tls-lifetime", 0, DURATION, "TIME", "2160h", .help = "of that certificate"},
    {"ca-lifetime", 0, DURATION, "TIME", "87600h", .help = "of that CA"},
    {"ca-overlap", 0, DURATION, "TIME", "10m", .help = "before and after a new CA takes over"},
    {"client-ca", 0, TEXT, "FILE", .help = "the CAs whose client certificates name a caller"},
    {0},
};

static const struct flag limit_flags[] = {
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
    struct steward steward;
    struct gr_api *api;
    const char **reviewers;
    struct gr_server *server, *probes;
    sigset_t signals;
    int64_t next_reclaim;
};

static void stop(struct service *s)
{
    /* Passes first: their writes come back as reviews. */
    if (s->reloader.engine)
        gr_engine_stop(s->reloader.engine);
    s->steward.stopping = true;
    gr_server_free(s->server);
    gr_server_free(s->probes);
    steward_stop(&s->steward);
    gr_api_free(s->api);
    free(s->reviewers);
    gr_engine_free(s->reloader.engine);
    gr_serving_free(s->reloader.serving);
}

static void tune_malloc(void)
{
    /* Left alone, the threshold rises with each large body, and the heap keeps them. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    /* Otherwise a few reviews at once make the heap shrink and grow again, page fault by page fault. */
    mallopt(M_TRIM_THRESHOLD, 1 << 20);
    /* Fast bins put off merging the blocks of a large review until they have left the CPU's cache. */
    mallopt(M_MXFAST, 0);
}

static void prepare_process(sigset_t *signals)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    tune_malloc();
    sigemptyset(signals);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    gr_series_set(gr_get_series(&build, GR_STRINGS(PACKAGE_VERSION)), 1);
}

static bool check_place(const struct cli *cli, const char *flag, gr_error *err)
{
    gr_autofree char *place = gr_text_copy(cli_text(cli, flag));
    char *name = place;
    const char *namespace = strsep(&name, "/");
    return !place || (gr_is_dns_label(namespace) && gr_is_dns_name(name)) ||
           gr_fail(err, GR_INVALID, "--%s takes NAMESPACE/NAME", flag);
}

static bool check_lifetimes(const struct cli *cli, gr_error *err)
{
    int64_t poll = cli_number(cli, "poll"), overlap = cli_number(cli, "ca-overlap");
    /* Renewal starts with a third of a life left, and every replica must see each step in time. */
    return (overlap >= 3 * poll && cli_number(cli, "tls-lifetime") >= 9 * poll &&
            cli_number(cli, "ca-lifetime") >= 9 * overlap) ||
           gr_fail(err, GR_INVALID, "--ca-overlap must be at least 3 times --poll, --tls-lifetime 9 times "
                                    "--poll, and --ca-lifetime 9 times --ca-overlap");
}

bool cli_check_serve_flags(const struct cli *cli, gr_error *err)
{
    bool fastcgi = cli_text(cli, "fastcgi"), secret = cli_text(cli, "tls-secret"), folder = cli_text(cli, "tls-dir");
    if (fastcgi + secret + folder != 1)
        return gr_fail(err, GR_INVALID, "exactly one of --tls-dir, --tls-secret and --fastcgi is required");
    if (fastcgi && cli_text(cli, "client-ca"))
        return gr_fail(err, GR_INVALID, "with --fastcgi, the web server verifies clients; drop --client-ca");
    return check_place(cli, "tls-secret", err) && check_place(cli, "config-map", err) &&
           (!secret || check_lifetimes(cli, err));
}

static unsigned count_threads(const struct cli *cli)
{
    unsigned asked = (unsigned)cli_number(cli, "threads"), cpus = gr_cpu_count();
    cpus = cpus < MAX_DEFAULT_THREADS ? cpus : MAX_DEFAULT_THREADS;
    return asked ? asked : cpus;
}

static bool prepare(struct service *s, struct cli *cli, gr_error *err)
{
    struct reloader *r = &s->reloader;
    if (!cli_check_exposure(cli, cli->setup, err))
        return false;
    r->engine = gr_engine_new(cli->setup, cli->cluster, cli_engine_options(cli));
    gr_setup_release(gr_steal(cli->setup)); /* so that a reload frees it */
    r->serving = gr_serving_new();
    s->reviewers = cli_texts_new(cli, "admission-client-name");
    s->api = cli_api_new(cli, r->engine, s->reviewers);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (cli_text(cli, "tls-dir") && !reloader_load_certificate(r, err))
        return gr_fail(err, GR_INVALID, "%s; grapnel certs makes a certificate", err->text);
    return (!steward_polls(cli) || gr_cluster_load(cli->cluster, err)) && steward_start(&s->steward, r, err);
}

static bool start(struct service *s, const struct cli *cli, gr_error *err)
{
    const char *socket = cli_text(cli, "fastcgi"), *probes = cli_text(cli, "probe-listen");
    struct gr_server_options options = {
        gr_or(socket, cli_text(cli, "listen")), s->reloader.serving, count_threads(cli), cli_limits(cli)};
    s->server = (socket ? gr_fastcgi_server_new : gr_http_server_new)(s->api, options, err);
    if (s->server && probes)
        s->probes = gr_http_server_new(s->api, (struct gr_server_options){probes, NULL, 1, options.limits}, err);
    return s->server && (s->probes || !probes) && gr_engine_start(s->reloader.engine, err);
}

/* Large work gives its memory back as it ends. This catches the rest: middling work on
 * many threads, connections that have closed, and lookups that nobody has asked for again. */
static void reclaim_if_due(struct service *s)
{
    if (gr_now_ms() < s->next_reclaim)
        return;
    gr_cluster_drop_old_lookups(s->reloader.cli->cluster);
    gr_reclaim_heaps();
    s->next_reclaim = gr_now_ms() + RECLAIM_EVERY_MS;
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
        reclaim_if_due(s);
    }
    return 0;
}

static int run(struct cli *cli)
{
    gr_cleanup(stop) struct service service = {.reloader = reloader_begin(cli)};
    gr_error err;
    if (!cli_check_serve_flags(cli, &err))
        return cli_fail(EXIT_USAGE, &err);
    if (!cli_load_with_cluster(cli))
        return EXIT_USAGE;
    prepare_process(&service.signals);
    bool prepared = prepare(&service, cli, &err);
    while (prepared && cli_text(cli, "tls-secret") && !gr_serving_generation(service.reloader.serving))
        if (tend(&service, gr_now_ms() + FIRST_CERTIFICATE_POLL_MS))
            return EXIT_OK;
    if (!prepared || !start(&service, cli, &err))
        return cli_fail(err.kind == GR_INVALID ? EXIT_USAGE : EXIT_FAILED, &err);
    gr_reclaim_heaps();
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
    .groups = FLAG_GROUPS(config_flags, flags, tls_flags, name_flags, pass_flags, request_flags, limit_flags,
                          cluster_flags, log_flags, bound_flags),
    .run = run,
};

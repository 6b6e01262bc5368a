/* Putting a new configuration or certificate in service, wherever it came from. Any thread may call. */
#pragma once

#include <grapnel/daemon/daemon.h>

/* The server that the background work acts on. */
struct running_server {
    struct gr_daemon_options options;
    struct gr_engine *engine;
    struct gr_cluster *cluster;
    struct gr_serving *serving;
    atomic_bool is_stopping; /* from then on calls fail, and those failures are not worth a log line */
};

/* Whether some option is of no use without a cluster. */
static inline bool gr_options_need_cluster(const struct gr_daemon_options *options)
{
    return *options->config_map.name || *options->tls_secret.name || options->audit_interval_ms;
}

/* Values of the metrics' label "what". */
#define CONFIGURATION "configuration"
#define CERTIFICATE "certificate"

/* Makes the reload metrics show as 0 from the start. */
void gr_declare_reload_metrics(void);

/* Logs and counts an attempt. problem is NULL if it worked. */
void gr_report_reload(const char *what, const char *problem);

/* The two steps of a reload. The first reports why a setup that is NULL or unsafe cannot be used. */
bool gr_accept_setup(const struct running_server *server, const struct gr_setup *setup, struct gr_report *report);
void gr_use_accepted_setup(const struct running_server *server, struct gr_setup *setup, struct gr_report *report);

/* Call it after those. When to load the same configuration again, or 0 if that would be of no use. */
int64_t gr_time_to_retry_reload(const struct running_server *server);

/* Logs, and shows in a metric, that the engine's setup alone now decides. */
void gr_report_in_force(const struct running_server *server);

/* Serves the pair on new connections, with the client CAs as their file now has them. */
bool gr_use_certificate(const struct running_server *server, const struct gr_key_pair *pair, gr_error *err);

/* A number by which to notice that a text has changed. It is 0 for NULL or "". */
uint64_t gr_text_stamp(const char *text);

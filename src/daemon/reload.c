/* The last step of every reload, and its metrics. */
#include <grapnel/api/router.h>
#include <grapnel/base/file.h>
#include <grapnel/base/log.h>

#include "reload.h"

enum reload_result {
    RELOAD_OK,
    RELOAD_ERROR
};

static struct gr_metric reloads = {
    .name = "grapnel_reloads_total",
    .help = "Attempts to reload the configuration or the certificate, by result.",
    .labels = GR_STRINGS("what"),
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "error"),
};
static struct gr_metric failing = {
    .name = "grapnel_reload_failing",
    .help = "1 while the files are unusable and older ones stay in service.",
    .type = GR_GAUGE,
    .labels = GR_STRINGS("what"),
};

void gr_declare_reload_metrics(void)
{
    gr_each_text(what, CONFIGURATION, CERTIFICATE) {
        gr_get_series(&reloads, GR_STRINGS(*what));
        gr_get_series(&failing, GR_STRINGS(*what));
    }
}

void gr_report_reload(const char *what, const char *problem)
{
    gr_series_count(gr_get_series(&reloads, GR_STRINGS(what)), problem ? RELOAD_ERROR : RELOAD_OK);
    gr_series_set(gr_get_series(&failing, GR_STRINGS(what)), problem != NULL);

    if (problem)
        gr_log(GR_LOG_ERROR, "reload failed; the old one stays in service", "what", what, "error", problem);
    else
        gr_log(GR_LOG_INFO, "reloaded", "what", what);
}

void gr_use_setup(const struct running_server *server, struct gr_setup *setup, struct gr_report *report)
{
    gr_error err;
    if (setup && !gr_api_check_exposure(setup, server->options.admission_clients, &err)) {
        gr_report_error(report, &err);
        setup = NULL;
    }

    const char *remarks = gr_trim(report->text.data);
    if (!setup) {
        gr_report_reload(CONFIGURATION, gr_or(remarks, gr_memory_problem()));
        return;
    }

    gr_engine_replace_setup(server->engine, setup);
    if (remarks)
        gr_log(GR_LOG_WARN, "the configuration has warnings", "warnings", remarks);
    gr_report_reload(CONFIGURATION, NULL);
}

bool gr_use_certificate(const struct running_server *server, const struct gr_key_pair *pair, gr_error *err)
{
    if (!server->options.client_ca_path)
        return gr_serving_install(server->serving, pair, NULL, err);

    gr_auto_buf client_ca = {0};
    if (!gr_read_file(server->options.client_ca_path, &client_ca, err))
        return false;
    return gr_serving_install(server->serving, pair, &client_ca, err);
}

uint64_t gr_text_stamp(const char *text)
{
    if (gr_is_empty(text))
        return 0;
    return gr_hash(text, strlen(text));
}

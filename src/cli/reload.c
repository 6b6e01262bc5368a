#include <grapnel/base/file.h>
#include <grapnel/base/log.h>
#include <grapnel/handlers/load.h>
#include <grapnel/tls/authority.h>

#include "reload.h"

#include <malloc.h>

static struct gr_metric reloads = {
    .name = "grapnel_reloads_total",
    .help = "Attempts to reload the configuration or the certificate, by result.",
    .labels = GR_STRINGS("what"),
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "error"),
};
static struct gr_metric stale = {
    .name = "grapnel_reload_failing",
    .help = "1 while the files are unusable and older ones stay in service.",
    .type = GR_GAUGE,
    .labels = GR_STRINGS("what"),
};

static uint64_t config_stamp(const struct cli *cli)
{
    gr_autofree const char **paths = cli_texts_new(cli, "config");
    return paths ? gr_config_stamp(paths) : 0;
}

static uint64_t certificate_stamp(const struct cli *cli)
{
    const char *folder = cli_text(cli, "tls-dir");
    gr_autofree char *certificate = folder ? gr_format_new("%s/tls.crt", folder) : NULL;
    gr_autofree char *key = folder ? gr_format_new("%s/tls.key", folder) : NULL;
    return (gr_file_stamp(certificate) * 31 + gr_file_stamp(key)) * 31 + gr_file_stamp(cli_text(cli, "client-ca"));
}

struct reloader reloader_begin(const struct cli *cli)
{
    uint64_t config = config_stamp(cli), certificate = certificate_stamp(cli);
    gr_each_text(what, "configuration", "certificate") {
        gr_get_series(&reloads, GR_STRINGS(*what));
        gr_get_series(&stale, GR_STRINGS(*what));
    }
    return (struct reloader){.cli = cli, .config = {config, config}, .certificate = {certificate, certificate}};
}

bool reloader_install(const struct reloader *reloader, const struct gr_key_pair *pair, gr_error *err)
{
    const char *client_ca = cli_text(reloader->cli, "client-ca");
    gr_auto_buf trusted = {0};
    return (!client_ca || gr_read_file(client_ca, &trusted, err)) &&
           gr_serving_install(reloader->serving, pair, client_ca ? &trusted : NULL, err);
}

bool reloader_load_certificate(const struct reloader *reloader, gr_error *err)
{
    const char *folder = cli_text(reloader->cli, "tls-dir");
    gr_auto_key_pair pair = {0};
    return gr_key_pair_read(folder, "tls", &pair, err) &&
           (reloader_install(reloader, &pair, err) || gr_wrap(err, "%s", folder));
}

void reloader_note(const char *what, const char *problem)
{
    gr_series_count(gr_get_series(&reloads, GR_STRINGS(what)), problem != NULL);
    gr_series_set(gr_get_series(&stale, GR_STRINGS(what)), problem != NULL);
    gr_log(problem ? GR_LOG_ERROR : GR_LOG_INFO, problem ? "reload failed; the old one stays in service" : "reloaded",
           "what", what, "error", problem);
}

static void put_in_force(const struct reloader *reloader, struct gr_setup *setup, struct gr_report *report)
{
    gr_error err;
    if (setup && !cli_check_exposure(reloader->cli, setup, &err)) {
        gr_report_error(report, &err);
        setup = NULL;
    }
    const char *remarks = gr_trim(report->text.data);
    if (setup)
        gr_engine_replace_setup(reloader->engine, setup);
    if (setup && remarks)
        gr_log(GR_LOG_WARN, "the configuration has warnings", "warnings", remarks);
    reloader_note("configuration", setup ? NULL : gr_or(remarks, gr_memory_problem()));
}

void reloader_load_texts(const struct reloader *reloader, const json_t *texts)
{
    gr_auto_report report = {0};
    json_auto_t *documents = gr_config_parse_new(texts, &report);
    gr_auto_setup *setup = gr_setup_parse_new(documents, "the ConfigMap", &report);
    put_in_force(reloader, setup, &report);
}

static void reload_configuration(const struct reloader *reloader)
{
    gr_auto_report report = {0};
    gr_autofree const char **paths = cli_texts_new(reloader->cli, "config");
    bool is_fixed = !paths || gr_index_of("-", paths) >= 0; /* stdin cannot be read twice */
    if (is_fixed || cli_text(reloader->cli, "config-map"))
        return;
    gr_auto_setup *setup = gr_setup_load_new(paths, &report);
    put_in_force(reloader, setup, &report);
}

void reloader_poll(struct reloader *reloader, bool force)
{
    gr_error err;
    gr_memory_begin();
    if (gr_file_poll_is_due(&reloader->config, config_stamp(reloader->cli)) || force) {
        reload_configuration(reloader);
        malloc_trim(0);
    }
    if (cli_text(reloader->cli, "tls-dir") &&
        (gr_file_poll_is_due(&reloader->certificate, certificate_stamp(reloader->cli)) || force))
        reloader_note("certificate", reloader_load_certificate(reloader, &err) ? NULL : err.text);
}

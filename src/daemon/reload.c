/* The last step of every reload, and its metrics. */
#include <grapnel/api/router.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/base/log.h>

#include "reload.h"

enum {
    RETRY_AFTER_POLLS = 15
};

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

static struct gr_metric in_force = {
    .name = "grapnel_config_info",
    .help = "1, with the hash of the configuration that is in force.",
    .type = GR_GAUGE,
    .labels = GR_STRINGS("hash"),
};

void gr_report_in_force(const struct running_server *server)
{
    gr_auto_setup *setup = gr_engine_setup_new(server->engine);
    struct gr_name hash = gr_config_hash(setup);
    gr_auto_buf snapshot = {0};
    gr_snapshot_add(&snapshot, &in_force, GR_STRINGS(hash.text), 1);
    gr_metric_take_snapshot(&in_force, &snapshot);
    gr_log(GR_LOG_INFO, "the configuration is in force", "hash", hash.text);
}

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

static bool knows_finalizer(const struct gr_unit *unit, const struct gr_used_resource *resource)
{
    struct gr_group_version type = gr_split_api_version(resource->api_version);
    return unit && gr_resource_set_get_finalizers(&unit->needs.held, type.group, resource->plural);
}

/* No pass removes a finalizer that its rule does not name. During a rollout, an old replica would undo a new one. */
static void warn_of_left_finalizers(const struct gr_unit *old_unit, const struct gr_setup *setup)
{
    const struct gr_unit *successor = gr_setup_get_unit(setup, old_unit->handler, old_unit->name);
    gr_auto_buf sources = {0};
    gr_each_of(resource, old_unit->needs.held.items, old_unit->needs.held.count) {
        if (knows_finalizer(successor, resource))
            continue;
        struct gr_group_version type = gr_split_api_version(resource->api_version);
        gr_buf_printf(&sources, " --from %s%s%s", resource->plural, *type.group ? "." : "", type.group);
    }
    if (!sources.len)
        return;

    gr_autofree char *command = gr_format_new("grapnel uninstall --only %s%s", old_unit->name, sources.data);
    gr_log(GR_LOG_WARN, "a rule's finalizer may still be on objects, and nothing removes it now",
           "rule", old_unit->name, "release", command);
}

static void replace_setup(struct gr_engine *engine, struct gr_setup *setup)
{
    gr_auto_setup *old = gr_engine_setup_new(engine);
    gr_engine_replace_setup(engine, setup);
    gr_each_of(unit, old->units, old->unit_count)
        if ((*unit)->handler->runs_policies)
            warn_of_left_finalizers(*unit, setup);
}

/* A file that is cut short can hold a policy without its binding. */
static bool check_leaves_something(struct gr_engine *engine, const struct gr_setup *setup, gr_error *err)
{
    gr_auto_setup *old = gr_engine_setup_new(engine);
    if (setup->unit_count == 0 && old->unit_count > 0)
        return gr_fail(err, GR_INVALID, "this would leave nothing in force; if you mean that, uninstall or restart");
    return true;
}

static bool check_setup(const struct running_server *server, const struct gr_setup *setup, gr_error *err)
{
    return gr_api_check_exposure(setup, server->options.admission_clients, err) &&
           check_leaves_something(server->engine, setup, err);
}

bool gr_accept_setup(const struct running_server *server, const struct gr_setup *setup, struct gr_report *report)
{
    gr_error err;
    if (setup && check_setup(server, setup, &err))
        return true;

    if (setup)
        gr_report_error(report, &err);
    gr_report_reload(CONFIGURATION, gr_or(gr_trim(report->text.data), gr_memory_problem()));
    return false;
}

void gr_use_accepted_setup(const struct running_server *server, struct gr_setup *setup, struct gr_report *report)
{
    const char *remarks = gr_trim(report->text.data);
    replace_setup(server->engine, setup);
    if (remarks)
        gr_log(GR_LOG_WARN, "the configuration has warnings", "warnings", remarks);
    gr_report_reload(CONFIGURATION, NULL);
}

/* A load shares --max-memory with the reviews of that moment. */
int64_t gr_time_to_retry_reload(const struct running_server *server)
{
    if (!gr_memory_failed())
        return 0;
    return gr_now_ms() + RETRY_AFTER_POLLS * server->options.poll_ms;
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

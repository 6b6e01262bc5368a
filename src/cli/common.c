/* The steps that several commands share. */
#include <grapnel/config/files.h>
#include <grapnel/handlers/load.h>
#include <grapnel/json/text.h>
#include <grapnel/json/document.h>

#include "cli.h"

void cli_free(struct cli *cli)
{
    json_decref(cli->values);
    json_decref(cli->operands);
    gr_setup_release(cli->setup);
    gr_cluster_release(cli->cluster);
}

int cli_fail(int status, const gr_error *err)
{
    fprintf(stderr, "grapnel: %s\n", err->text);
    return status;
}

void cli_print_line(FILE *out, const char *fmt, ...)
{
    char line[4096];
    va_list args;
    va_start(args, fmt);
    fprintf(out, "%s\n", gr_blank_controls(gr_vprint(line, sizeof line, fmt, args)));
    va_end(args);
}

void cli_print_json(const json_t *value)
{
    gr_auto_buf text = {0};
    gr_json_write_pretty(&text, value);
    puts(gr_buf_text(&text));
}

bool cli_print_yaml(const json_t *documents, gr_error *err)
{
    gr_auto_buf text = {0};
    gr_each(document, documents) {
        gr_buf_separate(&text, "---\n");
        if (!gr_yaml_write(&text, document, err))
            return false;
    }
    fputs(gr_buf_text(&text), stdout);
    return true;
}

/* An object's own kind may end in List too, as AccessList does, but only an object has a name. */
static bool is_list(const json_t *document)
{
    if (gr_is_of_kind(document, "", "List"))
        return true;
    bool is_named = *gr_name_of(document) || gr_get(document, "metadata", "generateName");
    return gr_ends_with(gr_kind_of(document), "List") && !is_named;
}

static bool add_objects(const json_t *documents, const char *file, json_t *objects, gr_error *err)
{
    gr_each(document, documents) {
        const json_t *items = is_list(document) ? gr_get(document, "items") : NULL;
        if (!*gr_api_version_of(document) || !*gr_kind_of(document))
            return gr_fail(err, GR_INVALID, "%s: document %zu has no apiVersion or kind", file, gr_index(document) + 1);
        if (items ? !add_objects(items, file, objects, err) : json_array_append(objects, document) != 0)
            return items ? false : gr_fail_memory(err);
    }
    return documents != NULL;
}

bool cli_read_objects(const json_t *paths, json_t *objects, gr_error *err)
{
    gr_each(path, paths) {
        json_auto_t *files = gr_config_files_new(json_string_value(path), err);
        if (!files)
            return false;
        gr_each(file, files) {
            json_auto_t *documents = gr_documents_load_new(json_string_value(file), err);
            if (!add_objects(documents, json_string_value(file), objects, err))
                return false;
        }
    }
    return true;
}

bool cli_check_exposure(const struct cli *cli, const struct gr_setup *setup, gr_error *err)
{
    for (size_t i = 0; !cli_text(cli, "admission-client-name") && i < setup->unit_count; i++)
        if (setup->units[i]->reveals_secrets)
            return gr_fail(err, GR_INVALID,
                           "rule %s lets a lookup of Secrets feed admission, which anyone may call; set "
                           "--admission-client-name, or use the lookup only in effects",
                           setup->units[i]->name);
    return true;
}

bool cli_set_bounds(const struct cli *cli, gr_error *err)
{
    if (!cli_text(cli, "max-depth"))
        return true;
    if (cli_number(cli, "max-depth") > GR_MAX_DEPTH)
        return gr_fail(err, GR_INVALID, "--max-depth can be at most %d", GR_MAX_DEPTH);
    gr_bounds = (struct gr_bounds){
        .depth = (int)cli_number(cli, "max-depth"),
        .cost = (size_t)cli_number(cli, "max-cost"),
        .aliases = (size_t)cli_number(cli, "max-aliases"),
        .reply_bytes = (size_t)cli_number(cli, "max-reply"),
        .memory_bytes = (size_t)cli_number(cli, "max-memory"),
    };
    return true;
}

bool cli_load(struct cli *cli)
{
    gr_auto_report report = {0};
    gr_autofree const char **paths = cli_texts_new(cli, "config");
    cli->setup = paths ? gr_setup_load_new(paths, &report) : NULL;
    fputs(gr_buf_text(&report.text), stderr);
    return cli->setup != NULL;
}

bool cli_load_with_cluster(struct cli *cli)
{
    return cli_load(cli) && cli_connect(cli, cli->setup->permissions.count > 0);
}

bool cli_connect(struct cli *cli, bool needed)
{
    gr_error err;
    cli->cluster = gr_or_no_memory(gr_cluster_new(cli_text(cli, "kubeconfig"), cli_text(cli, "context")), &err);
    needed = needed || cli_text(cli, "kubeconfig");
    return (cli->cluster && (!needed || gr_cluster_load(cli->cluster, &err))) || cli_fail(false, &err);
}

static int64_t number_or(const struct cli *cli, const char *flag, int64_t fallback)
{
    return cli_text(cli, flag) ? cli_number(cli, flag) : fallback;
}

/* Where a command lacks a flag, the setting plays no part in it. */
struct gr_engine_options cli_engine_options(const struct cli *cli)
{
    return (struct gr_engine_options){
        .own_namespace = cli_text(cli, "own-namespace"),
        .workers = (unsigned)cli_number(cli, "workers"),
        .queue_length = (size_t)number_or(cli, "queue-length", 256),
        .resync_ms = cli_number(cli, "resync"),
        .backoff_ms = number_or(cli, "backoff", 500),
        .pass_timeout_ms = cli_number(cli, "pass-timeout"),
        .request_timeout_ms = cli_number(cli, "request-timeout"),
        .lookup_life_ms = cli_number(cli, "lookup-ttl"),
        .dry_run = cli_switch(cli, "dry-run"),
        .logs_calls = cli->command == &serve_command || cli->command == &cgi_command,
    };
}

struct gr_limits cli_limits(const struct cli *cli)
{
    return (struct gr_limits){
        .body_bytes = (size_t)cli_number(cli, "max-body"),
        .bytes_in_flight = (size_t)cli_number(cli, "max-in-flight"),
        .connections = (unsigned)cli_number(cli, "max-connections"),
        .lane_threads = (unsigned)cli_number(cli, "lane-threads"),
        .read_timeout_ms = cli_number(cli, "read-timeout"),
        .idle_timeout_ms = cli_number(cli, "idle-timeout"),
    };
}

struct gr_api *cli_api_new(const struct cli *cli, struct gr_engine *engine, const char *const *reviewers)
{
    struct gr_api_options options = {reviewers, cli_number(cli, "auth-ttl"), cli_number(cli, "pass-timeout")};
    return gr_api_new(engine, options);
}

bool cli_install(const struct cli *cli, struct gr_install *install, gr_error *err)
{
    *install = (struct gr_install){
        .name = cli_text(cli, "name"),
        .namespace = gr_or(cli_text(cli, "namespace"), cli_text(cli, "own-namespace")),
        .with_calls = cli_switch(cli, "calls"),
        .url = cli_text(cli, "url"),
        .cgi = cli_switch(cli, "cgi"),
        .cert_manager = cli_switch(cli, "cert-manager"),
        .image = cli_text(cli, "image"),
        .arguments = gr_get(cli->values, "arg"),
        .secrets = gr_get(cli->values, "mount-secret"),
    };
    return (gr_is_dns_label(install->name) && gr_is_dns_label(install->namespace)) ||
           gr_fail(err, GR_INVALID, "--name and the namespace take at most 63 lower-case letters, digits and -");
}

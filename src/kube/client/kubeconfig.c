/* Finds and merges kubeconfig files, and picks one context out of them. */
#include <grapnel/base/file.h>
#include <grapnel/json/document.h>

#include "login.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

/* A path in a kubeconfig is relative to the file that it stands in. */
static void anchor_path(json_t *holder, const char *key, const char *file)
{
    const char *path = gr_get_str(holder, key);
    if (gr_is_empty(path))
        return;
    gr_autofree char *anchored = gr_path_beside_new(file, path);
    gr_set_text(holder, anchored, key);
}

static void anchor_paths(json_t *config, const char *file)
{
    gr_each(item, gr_get(config, "clusters"))
        anchor_path(gr_edit(item, "cluster"), "certificate-authority", file);

    gr_each(item, gr_get(config, "users")) {
        json_t *user = gr_edit(item, "user");
        anchor_path(user, "client-certificate", file);
        anchor_path(user, "client-key", file);
        anchor_path(user, "tokenFile", file);

        /* A command with no slash is looked for on PATH. */
        if (strchr(gr_get_text(user, "exec", "command"), '/'))
            anchor_path(gr_edit(user, "exec"), "command", file);
    }
}

/* The first file to set a name or the current context wins, and lookups find the first. */
static bool merge_file(json_t *merged, const char *file, gr_error *err)
{
    json_auto_t *documents = gr_documents_load_new(file, err);
    if (!documents)
        return gr_fail(err, GR_INVALID, "kubeconfig %s", err->text);
    json_t *config = json_array_get(documents, 0);
    if (config && !json_is_object(config))
        return gr_fail(err, GR_INVALID, "kubeconfig %s: not a kubeconfig", file);

    anchor_paths(config, file);
    gr_each_text(list, "clusters", "users", "contexts")
        json_array_extend(gr_edit_list(merged, *list), gr_edit(config, *list));
    if (!gr_get(merged, "current-context"))
        gr_set_text(merged, gr_get_str(config, "current-context"), "current-context");
    return true;
}

/* what is "context", "cluster" or "user". */
static bool find_named(const json_t *config, const char *what, const char *name, const json_t **out, gr_error *err)
{
    char list[16];
    gr_print(list, sizeof list, "%ss", what);
    const json_t *item = gr_get_item(gr_get(config, list), "name", name);
    if (!item)
        return gr_fail(err, GR_INVALID, "no %s is named \"%s\"", what, name);

    *out = gr_get(item, what);
    return true;
}

static bool pick_context(const json_t *config, const char *name, json_t *entry, gr_error *err)
{
    name = gr_or(name, gr_get_text(config, "current-context"));
    if (!*name)
        return gr_fail(err, GR_INVALID, "current-context is not set");
    const json_t *context;
    if (!find_named(config, "context", name, &context, err))
        return false;

    const char *cluster_name = gr_get_text(context, "cluster");
    const json_t *cluster;
    if (!find_named(config, "cluster", cluster_name, &cluster, err))
        return false;

    const char *user_name = gr_get_text(context, "user");
    const json_t *user = NULL;
    if (*user_name && !find_named(config, "user", user_name, &user, err))
        return false;
    if (!*gr_get_text(cluster, "server"))
        return gr_fail(err, GR_INVALID, "cluster \"%s\" has no server", cluster_name);

    gr_put(entry, gr_share_new(cluster), "cluster");
    gr_put(entry, gr_share_new(user), "user");
    gr_set_text(entry, gr_get_str(context, "namespace"), "namespace");

    /* The entry is kept for as long as the cluster is. */
    if (gr_memory_failed())
        return gr_fail_memory(err);
    return true;
}

/* source names the files in an error. */
static json_t *entry_new(const json_t *config, const char *source, const char *context, gr_error *err)
{
    json_auto_t *entry = json_object();
    if (!pick_context(config, context, entry, err)) {
        gr_wrap(err, "kubeconfig %s", source);
        return NULL;
    }
    return gr_steal(entry);
}

static json_t *entry_from_file_new(const char *path, const char *context, gr_error *err)
{
    json_auto_t *config = json_object();
    if (!merge_file(config, path, err))
        return NULL;
    return entry_new(config, path, context, err);
}

/* paths is the value of KUBECONFIG. As in kubectl, those of its files that do not exist are passed over. */
static json_t *entry_from_list_new(const char *paths, const char *context, gr_error *err)
{
    json_auto_t *merged = json_object();
    gr_autofree char *copy = gr_text_copy(paths);
    for (char *rest = copy; rest;) {
        const char *file = strsep(&rest, ":");
        if (gr_path_exists(file) && !merge_file(merged, file, err))
            return NULL;
    }

    if (json_object_size(merged) == 0) {
        gr_fail(err, GR_INVALID, "KUBECONFIG names no file that exists: %s", paths);
        return NULL;
    }
    return entry_new(merged, paths, context, err);
}

static json_t *in_cluster_entry_new(const char *host)
{
    gr_auto_buf namespace = {0};
    gr_error ignored;
    gr_read_file(SERVICE_ACCOUNT "namespace", &namespace, &ignored);

    const char *port = gr_or(getenv("KUBERNETES_SERVICE_PORT"), "443");
    json_t *server;
    if (strchr(host, ':'))
        server = gr_string_format_new("https://[%s]:%s", host, port);
    else
        server = gr_string_format_new("https://%s:%s", host, port);

    return json_pack("{s:{s:o, s:s}, s:{s:s}, s:s*}",
                     "cluster", "server", server, "certificate-authority", SERVICE_ACCOUNT "ca.crt",
                     "user", "tokenFile", SERVICE_ACCOUNT "token",
                     "namespace", gr_trim(namespace.data));
}

json_t *gr_kubeconfig_entry_new(const char *path, const char *context, gr_error *err)
{
    if (!gr_is_empty(path))
        return entry_from_file_new(path, context, err);

    const char *list = getenv("KUBECONFIG");
    if (!gr_is_empty(list))
        return entry_from_list_new(list, context, err);

    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    if (!gr_is_empty(host) && gr_path_exists(SERVICE_ACCOUNT "token"))
        return gr_or_no_memory(in_cluster_entry_new(host), err);

    gr_autofree char *in_home = gr_format_new("%s/.kube/config", gr_or(getenv("HOME"), ""));
    if (gr_path_exists(in_home))
        return entry_from_file_new(in_home, context, err);

    gr_fail(err, GR_INVALID, "no cluster credentials: give --kubeconfig, set KUBECONFIG, or run in a pod");
    return NULL;
}

static bool has_only(const json_t *part, const char *const allowed[], gr_error *err)
{
    gr_each_field(field, part)
        if (!gr_is_blank(field.value) && gr_index_of(field.key, allowed) < 0)
            return gr_fail(err, GR_INVALID,
                           "it uses %.40s; only an inline CA, client certificate and token are accepted",
                           field.key);
    return true;
}

static bool check_is_harmless(const json_t *entry, gr_error *err)
{
    const char *const *cluster_fields =
        GR_STRINGS("server", "certificate-authority-data", "tls-server-name", "disable-compression", "extensions");
    const char *const *user_fields = GR_STRINGS("client-certificate-data", "client-key-data", "token", "extensions");
    if (!has_only(gr_get(entry, "cluster"), cluster_fields, err) || !has_only(gr_get(entry, "user"), user_fields, err))
        return false;

    if (!gr_starts_with(gr_get_str(entry, "cluster", "server"), "https://"))
        return gr_fail(err, GR_INVALID, "its server is not an https:// URL");
    return true;
}

json_t *gr_kubeconfig_untrusted_entry_new(const struct gr_buf *text, gr_error *err)
{
    struct gr_document_options options = {.name = ""};
    json_auto_t *documents = gr_documents_read_new(gr_buf_text(text), text->len, options, err);
    if (!documents) {
        gr_fail(err, GR_INVALID, "it is not valid YAML"); /* the parser's own words could quote a credential */
        return NULL;
    }

    json_auto_t *entry = json_object();
    if (!pick_context(json_array_get(documents, 0), NULL, entry, err) || !check_is_harmless(entry, err))
        return NULL;
    return gr_steal(entry);
}

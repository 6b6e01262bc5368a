/* Finds and merges kubeconfig files, and picks one context out of them. */
#include <grapnel/base/file.h>
#include <grapnel/json/document.h>

#include "internal.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

static void anchor_path(json_t *holder, const char *key, const char *file)
{
    const char *path = gr_get_str(holder, key);
    gr_autofree char *anchored = gr_is_empty(path) ? NULL : gr_path_beside_new(file, path);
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
        if (strchr(gr_get_text(user, "exec", "command"), '/'))
            anchor_path(gr_edit(user, "exec"), "command", file);
    }
}

/* The first file to set a name or the current context wins, and lookups find the first. */
static bool merge_file(json_t *merged, const char *file, gr_error *err)
{
    json_auto_t *documents = gr_documents_load_new(file, err);
    json_t *config = json_array_get(documents, 0);
    if (!documents)
        return false;
    if (config && !json_is_object(config))
        return gr_fail(err, GR_INVALID, "%s: not a kubeconfig", file);
    anchor_paths(config, file);
    gr_each_text(list, "clusters", "users", "contexts")
        json_array_extend(gr_edit_list(merged, *list), gr_edit(config, *list));
    if (!gr_get(merged, "current-context"))
        gr_set_text(merged, gr_get_str(config, "current-context"), "current-context");
    return true;
}

static bool find_named(const json_t *config, const char *what, const char *name, const json_t **out, gr_error *err)
{
    char list[16];
    const json_t *item = gr_get_item(gr_get(config, gr_print(list, sizeof list, "%ss", what)), "name", name);
    *out = gr_get(item, what);
    return item || gr_fail(err, GR_INVALID, "no %s is named \"%s\"", what, name);
}

static bool pick_context(const json_t *config, const char *name, json_t *entry, gr_error *err)
{
    const json_t *context, *cluster, *user = NULL;
    name = gr_or(name, gr_get_text(config, "current-context"));
    if (!*name)
        return gr_fail(err, GR_INVALID, "current-context is not set");
    if (!find_named(config, "context", name, &context, err) ||
        !find_named(config, "cluster", gr_get_text(context, "cluster"), &cluster, err) ||
        (*gr_get_text(context, "user") && !find_named(config, "user", gr_get_text(context, "user"), &user, err)))
        return false;
    if (!*gr_get_text(cluster, "server"))
        return gr_fail(err, GR_INVALID, "cluster \"%s\" has no server", gr_get_text(context, "cluster"));
    gr_put(entry, gr_share_new(cluster), "cluster");
    gr_put(entry, gr_share_new(user), "user");
    gr_set_text(entry, gr_get_str(context, "namespace"), "namespace");
    return !gr_memory_failed() || gr_fail_memory(err);
}

static json_t *entry_from_files_new(const char *paths, bool is_list, const char *context, gr_error *err)
{
    json_auto_t *merged = json_object(), *entry = json_object();
    gr_autofree char *list = gr_text_copy(paths);
    for (char *rest = list, *file; (file = strsep(&rest, is_list ? ":" : ""));)
        if ((!is_list || gr_path_exists(file)) && !merge_file(merged, file, err)) {
            gr_fail(err, GR_INVALID, "kubeconfig %s", err->text);
            return NULL;
        }
    if (!json_object_size(merged))
        gr_fail(err, GR_INVALID, "KUBECONFIG names no file that exists: %s", paths);
    else if (pick_context(merged, context, entry, err))
        return json_incref(entry);
    else
        gr_wrap(err, "kubeconfig %s", paths);
    return NULL;
}

static json_t *in_cluster_entry_new(const char *host, const char *port)
{
    gr_auto_buf namespace = {0};
    gr_error ignored;
    gr_read_file(SERVICE_ACCOUNT "namespace", &namespace, &ignored);
    bool ipv6 = strchr(host, ':');
    json_t *server = gr_string_format_new("https://%s%s%s:%s", ipv6 ? "[" : "", host, ipv6 ? "]" : "", port);
    return json_pack("{s:{s:o, s:s}, s:{s:s}, s:s*}",
                     "cluster", "server", server, "certificate-authority", SERVICE_ACCOUNT "ca.crt",
                     "user", "tokenFile", SERVICE_ACCOUNT "token",
                     "namespace", gr_trim(namespace.data));
}

json_t *gr_kubeconfig_entry_new(const char *path, const char *context, gr_error *err)
{
    const char *list = getenv("KUBECONFIG"), *host = getenv("KUBERNETES_SERVICE_HOST");
    if (!gr_is_empty(path) || !gr_is_empty(list))
        return entry_from_files_new(gr_or(path, list), gr_is_empty(path), context, err);
    if (!gr_is_empty(host) && gr_path_exists(SERVICE_ACCOUNT "token")) {
        return gr_or_no_memory(in_cluster_entry_new(host, gr_or(getenv("KUBERNETES_SERVICE_PORT"), "443")), err);
    }
    gr_autofree char *home = gr_format_new("%s/.kube/config", gr_or(getenv("HOME"), ""));
    if (gr_path_exists(home))
        return entry_from_files_new(home, false, context, err);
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

json_t *gr_kubeconfig_untrusted_entry_new(const struct gr_buf *text, gr_error *err)
{
    json_auto_t *documents =
        gr_documents_read_new(gr_buf_text(text), text->len, (struct gr_document_options){.name = ""}, err);
    json_auto_t *entry = json_object();
    if (!documents) { /* the parser's words could quote a credential */
        gr_fail(err, GR_INVALID, "it is not valid YAML");
        return NULL;
    }
    bool ok = pick_context(json_array_get(documents, 0), NULL, entry, err) &&
              has_only(gr_get(entry, "cluster"),
                       GR_STRINGS("server", "certificate-authority-data", "tls-server-name",
                                  "disable-compression", "extensions"),
                       err) &&
              has_only(gr_get(entry, "user"),
                       GR_STRINGS("client-certificate-data", "client-key-data", "token", "extensions"), err) &&
              (gr_starts_with(gr_get_str(entry, "cluster", "server"), "https://") ||
               gr_fail(err, GR_INVALID, "its server is not an https:// URL"));
    return ok ? json_incref(entry) : NULL;
}

/* Turns a kubeconfig context into what a request needs: reads its files, runs its plugin. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/file.h>
#include <grapnel/base/process.h>
#include <grapnel/json/text.h>

#include "internal.h"

#include <unistd.h>

/* Files are read again this often, and at once after a 401. */
#define FILE_LIFE GR_MINUTE
#define PLUGIN_TIMEOUT (2 * GR_MINUTE)

static bool load_pem(json_t *login, const char *as, const json_t *part, const char *field, gr_error *err)
{
    char inline_field[48];
    const char *data = gr_get_text(part, gr_print(inline_field, sizeof inline_field, "%s-data", field));
    const char *path = gr_get_text(part, field);
    gr_auto_buf pem = {0};
    if (!gr_buf_add_unbase64(&pem, data))
        return gr_fail(err, GR_INVALID, "%s is not base64", inline_field);
    if (!*data && *path && !gr_read_file(path, &pem, err))
        return gr_fail(err, GR_INVALID, "%s: %s", field, err->text);
    gr_set_text(login, pem.data, as);
    return true;
}

static void add_header(json_t *login, const char *name, const char *value)
{
    if (!gr_is_empty(value))
        json_array_append_new(gr_edit_list(login, "headers"), gr_string_format_new("%s %s", name, value));
}

static json_t *plugin_environment_new(const json_t *exec, const json_t *login)
{
    json_auto_t *info = json_pack("{s:s, s:s, s:{s:b}}",
                                  "apiVersion", gr_get_text(exec, "apiVersion"),
                                  "kind", "ExecCredential",
                                  "spec", "interactive",
                                  isatty(STDIN_FILENO) && !gr_streq(gr_get_str(exec, "interactiveMode"), "Never"));
    if (gr_get_bool(exec, "provideClusterInfo")) {
        gr_auto_buf ca = {0};
        gr_buf_add_base64(&ca, gr_get_text(login, "ca"), strlen(gr_get_text(login, "ca")));
        gr_set_text(info, gr_get_str(login, "server"), "spec", "cluster", "server");
        gr_set_text(info, gr_get_str(login, "serverName"), "spec", "cluster", "tls-server-name");
        gr_set_text(info, ca.data, "spec", "cluster", "certificate-authority-data");
    }
    gr_auto_buf text = {0};
    gr_json_write(&text, info);
    json_t *env = json_pack("[o]", gr_string_format_new("KUBERNETES_EXEC_INFO=%s", gr_buf_text(&text)));
    gr_each(pair, gr_get(exec, "env"))
        json_array_append_new(env,
                              gr_string_format_new("%s=%s", gr_get_text(pair, "name"), gr_get_text(pair, "value")));
    return env;
}

static bool run_plugin(const json_t *exec, json_t *login, int64_t *life_ms, gr_error *err)
{
    json_auto_t *words = gr_strings_new(GR_STRINGS(gr_get_text(exec, "command")));
    json_auto_t *settings = plugin_environment_new(exec, login);
    gr_each(word, gr_get(exec, "args")) {
        if (!json_is_string(word))
            return gr_fail(err, GR_INVALID, "argument %zu is not a string; put it in quotes", gr_index(word) + 1);
        json_array_append(words, word);
    }
    gr_autofree const char **argv = gr_string_list_new(words);
    gr_autofree const char **env = gr_string_list_new(settings);
    gr_auto_buf output = {0};
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (!gr_run_program(argv, env, gr_now_ms() + PLUGIN_TIMEOUT, &output, err))
        return gr_fail(err, err->kind, "%s%s%s", err->text, gr_get_str(exec, "installHint") ? ". " : "",
                       gr_get_text(exec, "installHint"));

    json_auto_t *credential = gr_json_read_new(gr_buf_text(&output), output.len, NULL, err);
    const json_t *status = gr_get(credential, "status");
    if (!*gr_get_text(status, "token") && !*gr_get_text(status, "clientKeyData"))
        return gr_fail(err, GR_INVALID, "%s printed no ExecCredential with a token or a key", argv[0]);
    add_header(login, "Authorization: Bearer", gr_get_str(status, "token"));
    if (*gr_get_text(status, "clientKeyData")) {
        gr_set_text(login, gr_get_str(status, "clientCertificateData"), "certificate");
        gr_set_text(login, gr_get_str(status, "clientKeyData"), "key");
    }
    int64_t expires = gr_unix_now() + 365 * GR_DAY_S;
    gr_parse_time(gr_get_str(status, "expirationTimestamp"), &expires, NULL);
    *life_ms = (expires - gr_unix_now() - 1) * GR_SECOND;
    return true;
}

static bool add_authorization(const json_t *user, json_t *login, int64_t *life_ms, gr_error *err)
{
    gr_auto_buf secret = {0};
    if (*gr_get_text(user, "tokenFile") && !gr_read_file(gr_get_text(user, "tokenFile"), &secret, err) &&
        !*gr_get_text(user, "token"))
        return gr_fail(err, GR_INVALID, "tokenFile: %s", err->text);
    const char *token = gr_or(gr_trim(secret.data), gr_get_text(user, "token"));
    if (*token) {
        add_header(login, "Authorization: Bearer", token);
    } else if (*gr_get_text(user, "username")) {
        gr_auto_buf encoded = {0};
        gr_buf_printf(&secret, "%s:%s", gr_get_text(user, "username"), gr_get_text(user, "password"));
        gr_buf_add_base64(&encoded, secret.data, secret.len);
        add_header(login, "Authorization: Basic", encoded.data);
    } else if (gr_is_set(gr_get(user, "exec"))) {
        return run_plugin(gr_get(user, "exec"), login, life_ms, err) || gr_wrap(err, "exec plugin");
    } else if (gr_is_set(gr_get(user, "auth-provider"))) {
        return gr_fail(err, GR_INVALID, "auth-provider is not supported; use an exec plugin");
    }
    return true;
}

static void add_impersonation(const json_t *user, json_t *login)
{
    add_header(login, "Impersonate-User:", gr_get_str(user, "as"));
    add_header(login, "Impersonate-Uid:", gr_get_str(user, "as-uid"));
    gr_each(group, gr_get(user, "as-groups"))
        add_header(login, "Impersonate-Group:", json_string_value(group));
    gr_each_field(extra, gr_get(user, "as-user-extra")) {
        gr_auto_buf name = {0};
        gr_buf_add_text(&name, "Impersonate-Extra-");
        gr_buf_add_url_part(&name, extra.key);
        gr_buf_add_char(&name, ':');
        gr_each(value, extra.value)
            add_header(login, gr_buf_text(&name), json_string_value(value));
    }
}

static json_t *server_new(const json_t *entry)
{
    const char *server = gr_get_text(entry, "cluster", "server");
    return gr_string_format_new("%s%.*s", strstr(server, "://") ? "" : "https://",
                                (int)strlen(server) - gr_ends_with(server, "/"), server);
}

json_t *gr_login_new(const json_t *entry, int64_t *life_ms, gr_error *err)
{
    const json_t *cluster = gr_get(entry, "cluster"), *user = gr_get(entry, "user");
    json_auto_t *login = json_pack("{s:o, s:s*, s:b, s:s*}",
                                   "server", server_new(entry),
                                   "serverName", gr_get_str(cluster, "tls-server-name"),
                                   "insecure", gr_get_bool(cluster, "insecure-skip-tls-verify"),
                                   "proxy", gr_or(gr_get_str(cluster, "proxy-url"), NULL));
    *life_ms = FILE_LIFE;
    if (!gr_starts_with(gr_get_str(login, "server"), "https://"))
        user = NULL; /* as in kubectl, credentials never travel in the clear */
    add_impersonation(user, login);
    bool ok = load_pem(login, "ca", cluster, "certificate-authority", err) &&
              load_pem(login, "certificate", user, "client-certificate", err) &&
              load_pem(login, "key", user, "client-key", err) &&
              add_authorization(user, login, life_ms, err) && (!gr_memory_failed() || gr_fail_memory(err));
    if (!ok)
        gr_wrap(err, "kubeconfig");
    return ok ? json_incref(login) : NULL;
}

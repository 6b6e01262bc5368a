/* Turns a kubeconfig's context into what a request needs, by kubectl's rules. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/file.h>

#include "plugin.h"

#define FILE_LIFE GR_MINUTE /* files are read again this often, and at once after a 401 */
#define LIFE_WITHOUT_EXPIRY_S (365 * GR_DAY_S)

struct gr_login *gr_login_retain(struct gr_login *login)
{
    login->references++;
    return login;
}

void gr_login_release(struct gr_login *login)
{
    if (!login || atomic_fetch_sub(&login->references, 1) > 1)
        return;

    free(login->server);
    free(login->server_name);
    free(login->proxy);
    gr_buf_free(&login->ca);
    gr_buf_free(&login->certificate);
    gr_buf_free(&login->key);
    json_decref(login->headers);
    free(login);
}

bool gr_login_has_same_credentials(const struct gr_login *a, const struct gr_login *b)
{
    return gr_json_equal(a->headers, b->headers) && gr_streq(gr_buf_text(&a->key), gr_buf_text(&b->key)) &&
           gr_streq(gr_buf_text(&a->certificate), gr_buf_text(&b->certificate));
}

/* A kubeconfig has the PEM in FIELD-data, which wins, or its path in FIELD. */
static bool load_pem(const json_t *holder, const char *field, struct gr_buf *pem, gr_error *err)
{
    char data_field[48];
    gr_print(data_field, sizeof data_field, "%s-data", field);
    const char *data = gr_get_text(holder, data_field);
    const char *path = gr_get_text(holder, field);

    if (!gr_buf_add_unbase64(pem, data))
        return gr_fail(err, GR_INVALID, "%s is not base64", data_field);
    if (!*data && *path && !gr_read_file(path, pem, err))
        return gr_fail(err, GR_INVALID, "%s: %s", field, err->text);
    return true;
}

/* start is all that comes before the value, such as "Authorization: Bearer". */
static void add_header(struct gr_login *login, const char *start, const char *value)
{
    if (!gr_is_empty(value))
        json_array_append_new(login->headers, gr_string_format_new("%s %s", start, value));
}

static void replace_text(struct gr_buf *buf, const char *text)
{
    gr_buf_truncate(buf, 0);
    gr_buf_add_text(buf, text);
}

static bool add_plugin_credentials(struct gr_login *login, const json_t *exec, gr_error *err)
{
    json_auto_t *status = gr_exec_credential_new(exec, login, err);
    if (!status)
        return gr_wrap(err, "exec plugin");

    add_header(login, "Authorization: Bearer", gr_get_str(status, "token"));
    if (*gr_get_text(status, "clientKeyData")) {
        replace_text(&login->certificate, gr_get_str(status, "clientCertificateData"));
        replace_text(&login->key, gr_get_str(status, "clientKeyData"));
    }

    /* The login ends a second early, since the clock is read in whole seconds. */
    int64_t expires_at = gr_unix_now() + LIFE_WITHOUT_EXPIRY_S;
    gr_parse_time(gr_get_str(status, "expirationTimestamp"), &expires_at, NULL);
    login->life_ms = (expires_at - gr_unix_now() - 1) * GR_SECOND;
    return true;
}

static void add_basic_authorization(struct gr_login *login, const json_t *user)
{
    gr_auto_buf pair = {0};
    gr_buf_printf(&pair, "%s:%s", gr_get_text(user, "username"), gr_get_text(user, "password"));
    gr_auto_buf encoded = {0};
    gr_buf_add_base64(&encoded, pair.data, pair.len);
    add_header(login, "Authorization: Basic", encoded.data);
}

static bool add_authorization(struct gr_login *login, const json_t *user, gr_error *err)
{
    /* A token's file wins over the inline token, which stands in while the file cannot be read. */
    const char *token_path = gr_get_text(user, "tokenFile");
    const char *inline_token = gr_get_text(user, "token");
    gr_auto_buf token_file = {0};
    if (*token_path && !gr_read_file(token_path, &token_file, err) && !*inline_token)
        return gr_fail(err, GR_INVALID, "tokenFile: %s", err->text);
    const char *token = gr_or(gr_trim(token_file.data), inline_token);

    if (*token)
        add_header(login, "Authorization: Bearer", token);
    else if (*gr_get_text(user, "username"))
        add_basic_authorization(login, user);
    else if (gr_is_set(gr_get(user, "exec")))
        return add_plugin_credentials(login, gr_get(user, "exec"), err);
    else if (gr_is_set(gr_get(user, "auth-provider")))
        return gr_fail(err, GR_INVALID, "auth-provider is not supported; use an exec plugin");
    return true;
}

static void add_impersonation(struct gr_login *login, const json_t *user)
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

static char *server_url_new(const char *server)
{
    const char *scheme = strstr(server, "://") ? "" : "https://";
    size_t len = strlen(server);
    if (gr_ends_with(server, "/"))
        len--;
    return gr_format_new("%s%.*s", scheme, (int)len, server);
}

static bool load_cluster(struct gr_login *login, const json_t *cluster, gr_error *err)
{
    login->server = server_url_new(gr_get_text(cluster, "server"));
    login->server_name = gr_text_copy(gr_get_str(cluster, "tls-server-name"));
    login->proxy = gr_text_copy(gr_or(gr_get_str(cluster, "proxy-url"), NULL));
    login->insecure = gr_get_bool(cluster, "insecure-skip-tls-verify");
    return load_pem(cluster, "certificate-authority", &login->ca, err);
}

static bool load_user(struct gr_login *login, const json_t *user, gr_error *err)
{
    /* As in kubectl, credentials never travel in the clear. */
    if (!gr_starts_with(login->server, "https://"))
        return true;

    add_impersonation(login, user);
    if (!load_pem(user, "client-certificate", &login->certificate, err))
        return false;
    if (!load_pem(user, "client-key", &login->key, err))
        return false;
    return add_authorization(login, user, err);
}

struct gr_login *gr_login_new(const json_t *entry, gr_error *err)
{
    gr_auto_login *login = gr_or_no_memory(gr_new(struct gr_login), err);
    if (!login)
        return NULL;
    login->references = 1;
    login->life_ms = FILE_LIFE;
    login->headers = json_array();

    if (!load_cluster(login, gr_get(entry, "cluster"), err) || !load_user(login, gr_get(entry, "user"), err)) {
        gr_wrap(err, "kubeconfig");
        return NULL;
    }

    /* It is kept for other threads, and one that lacked its impersonation would have too many rights. */
    if (gr_memory_failed()) {
        gr_fail_memory(err);
        return NULL;
    }
    return gr_steal(login);
}

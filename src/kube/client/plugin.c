/* The protocol of client.authentication.k8s.io: an ExecCredential goes in through the environment, and another
 * comes out on stdout. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/process.h>
#include <grapnel/json/text.h>

#include "plugin.h"

#include <unistd.h>

#define PLUGIN_TIMEOUT (2 * GR_MINUTE) /* it may wait for a person */

static json_t *exec_info_new(const json_t *exec, const struct gr_login *login)
{
    bool is_interactive = isatty(STDIN_FILENO) && !gr_streq(gr_get_str(exec, "interactiveMode"), "Never");
    json_t *info = json_pack("{s:s, s:s, s:{s:b}}",
                             "apiVersion", gr_get_text(exec, "apiVersion"),
                             "kind", "ExecCredential",
                             "spec", "interactive", is_interactive);
    if (!gr_get_bool(exec, "provideClusterInfo"))
        return info;

    gr_auto_buf ca = {0};
    gr_buf_add_base64(&ca, gr_buf_text(&login->ca), login->ca.len);
    gr_set_text(info, login->server, "spec", "cluster", "server");
    gr_set_text(info, login->server_name, "spec", "cluster", "tls-server-name");
    gr_set_text(info, ca.data, "spec", "cluster", "certificate-authority-data");
    return info;
}

static json_t *environment_new(const json_t *exec, const struct gr_login *login)
{
    json_auto_t *info = exec_info_new(exec, login);
    gr_auto_buf text = {0};
    gr_json_write(&text, info);

    json_t *variables = json_pack("[o]", gr_string_format_new("KUBERNETES_EXEC_INFO=%s", gr_buf_text(&text)));
    gr_each(pair, gr_get(exec, "env")) {
        json_t *variable = gr_string_format_new("%s=%s", gr_get_text(pair, "name"), gr_get_text(pair, "value"));
        json_array_append_new(variables, variable);
    }
    return variables;
}

static bool run(const json_t *exec, const struct gr_login *login, struct gr_buf *output, gr_error *err)
{
    json_auto_t *words = gr_strings_new(GR_STRINGS(gr_get_text(exec, "command")));
    gr_each(word, gr_get(exec, "args")) {
        if (!json_is_string(word))
            return gr_fail(err, GR_INVALID, "argument %zu is not a string; put it in quotes", gr_index(word) + 1);
        json_array_append(words, word);
    }

    json_auto_t *variables = environment_new(exec, login);
    gr_autofree const char **argv = gr_string_list_new(words);
    gr_autofree const char **env = gr_string_list_new(variables);
    if (gr_memory_failed()) /* a program must not run with only some of its arguments */
        return gr_fail_memory(err);

    if (gr_run_program(argv, env, gr_now_ms() + PLUGIN_TIMEOUT, output, err))
        return true;
    const char *hint = gr_get_str(exec, "installHint");
    if (hint)
        gr_fail(err, err->kind, "%s. %s", err->text, hint);
    return false;
}

json_t *gr_exec_credential_new(const json_t *exec, const struct gr_login *login, gr_error *err)
{
    gr_auto_buf output = {0};
    if (!run(exec, login, &output, err))
        return NULL;

    json_auto_t *credential = gr_json_read_new(gr_buf_text(&output), output.len, NULL, err);
    const json_t *status = gr_get(credential, "status");
    if (!*gr_get_text(status, "token") && !*gr_get_text(status, "clientKeyData")) {
        gr_fail(err, GR_INVALID, "%s printed no ExecCredential with a token or a key", gr_get_text(exec, "command"));
        return NULL;
    }
    return gr_share_new(status);
}

/* A kubeconfig's exec plugin. It blocks. Any thread may call. */
#pragma once

#include "login.h"

/* Runs the plugin that `exec` describes, and returns the status of the ExecCredential that it prints. That has a
 * token or a key. login says which cluster it is for. */
json_t *gr_exec_credential_new(const json_t *exec, const struct gr_login *login, gr_error *err);

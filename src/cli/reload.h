/* Keeps a running server's configuration and certificate in step with their files. */
#pragma once

#include <grapnel/config/files.h>
#include <grapnel/tls/serving.h>

#include "cli.h"

struct reloader {
    const struct cli *cli;
    struct gr_engine *engine;
    struct gr_serving *serving;
    struct gr_file_poll config, certificate;
};

/* Notes the files' state. Call before they are first read, so that no change is missed. */
struct reloader reloader_begin(const struct cli *cli);

/* Put a pair in service, with the client CAs: that one, or the one in --tls-dir. Any thread may call. */
bool reloader_install(const struct reloader *reloader, const struct gr_key_pair *pair, gr_error *err);
bool reloader_load_certificate(const struct reloader *reloader, gr_error *err);

/* Puts in force the configuration in a map of file names to texts, or logs why not. Any thread may call. */
void reloader_load_texts(const struct reloader *reloader, const json_t *texts);

/* Logs and counts an attempt. problem is NULL if it worked. */
void reloader_note(const char *what, const char *problem);

/* Reloads what has changed, or with force, everything. What is bad is logged and left out. */
void reloader_poll(struct reloader *reloader, bool force);

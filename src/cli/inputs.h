/* Reads the manifests of `try` and the files of `test`. A folder stands for its subfolders too, where files of other
 * tools are to be expected. Whatever is passed over gets a line on stderr. */
#pragma once

#include <grapnel/config/node.h>

/* Appends the objects in files and folders to an array, taking every form that kubectl takes. */
bool cli_read_manifests(const char *const paths[], json_t *objects, gr_error *err);

/* The documents of files and folders, as gr_config_read_new gives them. */
json_t *cli_test_documents_new(const char *const paths[], struct gr_report *report);

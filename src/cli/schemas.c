/* Reads the CRDs that the command line names. */
#include <grapnel/config/files.h>
#include <grapnel/json/document.h>

#include "schemas.h"

const struct flag schema_flags[] = {
    {"crds", 0, TEXTS, "PATH", .help = "a file or folder of CustomResourceDefinitions; may repeat"},
    {0},
};

static bool read_path(const char *path, struct gr_schemas *schemas, gr_error *err)
{
    json_auto_t *files = gr_config_files_new(path, err);
    if (!files)
        return false;

    size_t count = 0;
    gr_each(file, files) {
        json_auto_t *documents = gr_documents_load_new(json_string_value(file), err);
        if (!documents)
            return false;
        gr_each(document, documents)
            count += gr_schemas_add(schemas, document);
    }
    if (!count)
        return gr_fail(err, GR_INVALID, "--crds %s: no " GR_CRD_KIND " is here", path);
    return true;
}

bool cli_read_crds(const struct cli *cli, struct gr_schemas *schemas, gr_error *err)
{
    for (const char *const *path = cli_texts(cli, "crds"); *path; path++)
        if (!read_path(*path, schemas, err))
            return false;
    return true;
}

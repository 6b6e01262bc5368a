/* Finds CRDs: in the files that the command line names, in the configuration, and in the cluster. */
#include <grapnel/config/files.h>
#include <grapnel/json/document.h>

#include "schemas.h"

const struct flag schema_flags[] = {
    {"crds", 0, TEXTS, "PATH", .help = "a file or folder of CustomResourceDefinitions; may repeat"},
    {0},
};

static bool read_path(const char *path, struct gr_schemas *schemas, gr_error *err)
{
    json_auto_t *files = gr_config_files_new(path, GR_RECURSIVE, err);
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

static void gather_from_resources(const json_t *holder, struct gr_schemas *schemas)
{
    gr_each(resource, gr_get(holder, "resources"))
        gr_schemas_add(schemas, resource);
}

void cli_gather_crds(const json_t *documents, struct gr_schemas *schemas)
{
    gr_each(item, documents) {
        const json_t *document = gr_get(item, "value");
        gr_schemas_add(schemas, document);
        if (!gr_streq(gr_kind_of(document), "Test"))
            continue;

        gather_from_resources(gr_get(document, "spec"), schemas);
        gr_each(test, gr_get(document, "spec", "cases"))
            gather_from_resources(test, schemas);
    }
}

/* One at a time, since all of a cluster's CRDs together can run to hundreds of megabytes. */
static bool fetch_crd(struct gr_kube *kube, const struct gr_used_resource *used, struct gr_schemas *schemas,
                      gr_error *err)
{
    struct gr_group_version type = gr_split_api_version(used->api_version);
    struct gr_kind known;
    if (gr_is_built_in_group(type.group) || gr_find_resource(schemas, type.group, NULL, used->plural, &known))
        return true;

    const char *name = gr_kube_format(kube, "%s.%s", used->plural, type.group);
    const json_t *crd;
    if (!gr_kube_find(kube, (struct gr_ref){GR_CRD_GROUP "/v1", GR_CRD_KIND, .name = name}, &crd, err))
        return err->kind == GR_FORBIDDEN; /* the kind is then unchecked, which the check says */
    gr_schemas_add(schemas, crd);
    return true;
}

bool cli_fetch_crds(struct gr_kube *kube, const struct gr_setup *setup, struct gr_schemas *schemas, gr_error *err)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_of(used, (*unit)->needs.served.items, (*unit)->needs.served.count)
            if ((*unit)->handler->runs_policies && !fetch_crd(kube, used, schemas, err))
                return false;
    return true;
}

/* The kinds that lookups, owners and children name. */
#include <grapnel/cel/template.h>
#include <grapnel/kube/object.h>

#include "cures.h"
#include "typing.h"

static void report_unknown(const struct typing *typing, struct gr_node node, const char *group)
{
    const char *name = gr_kind_of(node.value);
    struct gr_node kind = gr_node_field(node, "kind");
    struct cure cure = gr_cure_for_name(typing->schemas, group, name, AS_KIND);
    if (*cure.text || gr_is_group_complete(group))
        gr_caution(kind, "%s has no kind %s%s", gr_api_version_of(node.value), name,
                   gr_or(cure.text, "; kubectl api-resources lists the kinds"));
    else
        gr_note(kind, "the kind %s in %s is unknown, so only its metadata is checked; give its CRD with --crds", name,
                group);
}

const struct gr_inferred *gr_type_named_kind(struct typing *typing, struct gr_node node, const char *resource)
{
    const char *api_version = gr_api_version_of(node.value);
    const char *name = gr_kind_of(node.value);
    if (!typing || !*api_version || !*name || gr_is_templated(api_version) || gr_is_templated(name))
        return NULL;

    struct gr_group_version type = gr_split_api_version(api_version);
    struct gr_kind kind;
    if (!gr_find_called(typing->schemas, type.group, NULL, name, &kind)) {
        report_unknown(typing, node, type.group);
        return typing->any_object;
    }

    if (!gr_streq(kind.plural, resource))
        gr_caution(gr_node_field(node, "kind"), "the plural of %s is not %s, so manifests would grant the wrong "
                                                "right; write resource: %s",
                   kind.kind, resource, kind.plural);
    if (!gr_find_called(typing->schemas, type.group, type.version, name, &kind)) {
        gr_caution(gr_node_field(node, "apiVersion"), "%s has no version %s%s", kind.kind, type.version,
                   gr_cure_for_version(typing->schemas, &kind).text);
        return typing->any_object;
    }
    return gr_inferred_of_schema(&typing->checker, kind.type);
}

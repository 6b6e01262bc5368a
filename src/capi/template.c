#include <grapnel/capi/cluster.h>
#include <grapnel/capi/template.h>
#include <grapnel/net/pki.h>

#define FROM_NAME GR_CAPI_GROUP "/cloned-from-name"
#define FROM_GROUP_KIND GR_CAPI_GROUP "/cloned-from-groupkind"

static struct gr_name group_kind(struct gr_ref ref)
{
    struct gr_name name;
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    gr_print(name.text, sizeof name.text, "%s%s%s", ref.kind, *type.group ? "." : "", type.group);
    return name;
}

json_t *gr_capi_clone_new(const json_t *template, struct gr_clone how, gr_error *err)
{
    struct gr_ref from = gr_ref_of(template);
    if (!json_is_object(gr_get(template, "spec", "template"))) {
        gr_fail(err, GR_INVALID, "%s has no spec.template", gr_describe(from).text);
        return NULL;
    }
    struct gr_name name;
    if (!how.name && !gr_generate_name(gr_print(name.text, sizeof name.text, "%s-", from.name), &name, err))
        return NULL;
    json_t *clone = gr_json_copy(gr_get(template, "spec", "template"));
    gr_each_text(key, "resourceVersion", "uid", "finalizers", "selfLink")
        gr_remove(clone, "metadata", *key);
    gr_set_text(clone, how.namespace, "metadata", "namespace");
    gr_set_text(clone, gr_or(how.name, name.text), "metadata", "name");
    gr_each_field(note, how.annotations)
        gr_put(clone, gr_share_new(note.value), "metadata", "annotations", note.key);
    gr_set_text(clone, from.name, "metadata", "annotations", FROM_NAME);
    gr_set_text(clone, group_kind(from).text, "metadata", "annotations", FROM_GROUP_KIND);
    gr_each_field(label, how.labels)
        gr_put(clone, gr_share_new(label.value), "metadata", "labels", label.key);
    gr_set_text(clone, how.cluster_name, "metadata", "labels", GR_CLUSTER_NAME_LABEL);
    if (how.owner)
        gr_put(clone, json_pack("[o]", gr_owner_reference_new(how.owner, GR_PLAIN_OWNER)), "metadata",
               "ownerReferences");
    if (!*gr_api_version_of(clone))
        gr_set_text(clone, from.api_version, "apiVersion");
    size_t kind_len = strlen(from.kind) - (gr_ends_with(from.kind, "Template") ? strlen("Template") : 0);
    if (!*gr_kind_of(clone))
        gr_put(clone, json_stringn(from.kind, kind_len), "kind");
    return gr_or_no_memory(clone, err);
}

bool gr_capi_is_cloned_from_other(const json_t *clone, struct gr_ref template)
{
    const char *name = gr_get_annotation(clone, FROM_NAME), *type = gr_get_annotation(clone, FROM_GROUP_KIND);
    return name && type && !(gr_streq(name, template.name) && gr_streq(type, group_kind(template).text));
}

bool gr_generate_name(const char *prefix, struct gr_name *out, gr_error *err)
{
    char suffix[6];
    if (!gr_random_text(suffix, sizeof suffix, "bcdfghjklmnpqrstvwxz2456789", err))
        return false;
    struct gr_name name; /* prefix may lie in out */
    gr_print(name.text, sizeof name.text, "%.58s%s", prefix, suffix);
    *out = name;
    return true;
}

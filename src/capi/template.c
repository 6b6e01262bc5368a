/* Clones a template as Cluster API does, with the annotations by which a rollout later knows the clone's origin. */
#include <grapnel/capi/cluster.h>
#include <grapnel/capi/template.h>
#include <grapnel/net/pki.h>

#define FROM_NAME GR_CAPI_GROUP "/cloned-from-name"
#define FROM_GROUP_KIND GR_CAPI_GROUP "/cloned-from-groupkind"

/* "Kind.group", or for the core group just the kind. */
static struct gr_name group_kind(struct gr_ref ref)
{
    struct gr_name name;
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    if (*type.group)
        gr_print(name.text, sizeof name.text, "%s.%s", ref.kind, type.group);
    else
        gr_print(name.text, sizeof name.text, "%s", ref.kind);
    return name;
}

static void set_metadata(json_t *clone, struct gr_ref template, const struct gr_clone *how)
{
    gr_each_text(key, "resourceVersion", "uid", "finalizers", "selfLink")
        gr_remove(clone, "metadata", *key);
    gr_set_text(clone, how->namespace, "metadata", "namespace");
    gr_set_text(clone, how->name, "metadata", "name");

    gr_each_field(annotation, how->annotations)
        gr_put(clone, gr_share_new(annotation.value), "metadata", "annotations", annotation.key);
    gr_set_text(clone, template.name, "metadata", "annotations", FROM_NAME);
    gr_set_text(clone, group_kind(template).text, "metadata", "annotations", FROM_GROUP_KIND);

    gr_each_field(label, how->labels)
        gr_put(clone, gr_share_new(label.value), "metadata", "labels", label.key);
    gr_set_text(clone, how->cluster_name, "metadata", "labels", GR_CLUSTER_NAME_LABEL);

    if (how->owner) {
        json_t *owners = json_pack("[o]", gr_owner_reference_new(how->owner, GR_PLAIN_OWNER));
        gr_put(clone, owners, "metadata", "ownerReferences");
    }
}

/* A FooTemplate makes a Foo, unless it says otherwise. */
static void set_default_type(json_t *clone, struct gr_ref template)
{
    if (!*gr_api_version_of(clone))
        gr_set_text(clone, template.api_version, "apiVersion");
    if (*gr_kind_of(clone))
        return;

    size_t len = strlen(template.kind);
    if (gr_ends_with(template.kind, "Template"))
        len -= strlen("Template");
    gr_put(clone, json_stringn(template.kind, len), "kind");
}

json_t *gr_capi_clone_new(const json_t *template, struct gr_clone how, gr_error *err)
{
    struct gr_ref from = gr_ref_of(template);
    if (!json_is_object(gr_get(template, "spec", "template"))) {
        gr_fail(err, GR_INVALID, "%s has no spec.template", gr_describe(from).text);
        return NULL;
    }

    struct gr_name generated;
    if (!how.name) {
        struct gr_name prefix;
        gr_print(prefix.text, sizeof prefix.text, "%s-", from.name);
        if (!gr_generate_name(prefix.text, &generated, err))
            return NULL;
        how.name = generated.text;
    }

    json_t *clone = gr_json_copy(gr_get(template, "spec", "template"));
    set_metadata(clone, from, &how);
    set_default_type(clone, from);
    return gr_or_no_memory(clone, err);
}

bool gr_capi_is_cloned_from_other(const json_t *clone, struct gr_ref template)
{
    const char *name = gr_get_annotation(clone, FROM_NAME);
    const char *type = gr_get_annotation(clone, FROM_GROUP_KIND);
    if (!name || !type)
        return false;
    return !gr_streq(name, template.name) || !gr_streq(type, group_kind(template).text);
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

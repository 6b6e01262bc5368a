/* Which objects are a rule's children. Controllers, restores and people all copy labels, so
 * labels only say where to look. The proof is an annotation with the object's own identity, which is
 * wrong on every copy. */
#include <grapnel/json/text.h>

#include "ownership.h"

#include <inttypes.h>

static const char *get_trigger_name(const struct gr_pass *pass)
{
    return gr_kube_format(pass->kube, "%s/%s/%s/%s", pass->key.group, pass->key.resource, pass->key.namespace,
                          pass->key.name);
}

static const char *get_hash(const struct gr_pass *pass, const char *text)
{
    return gr_kube_format(pass->kube, "%016" PRIx64, gr_hash(text, strlen(text)));
}

static const char *get_identity(const struct gr_pass *pass, const json_t *object)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(object));
    return gr_kube_format(pass->kube, "%s/%s/%s/%s", type.group, gr_kind_of(object), gr_namespace_of(object),
                          gr_name_of(object));
}

json_t *gr_children_selector_new(const struct gr_pass *pass)
{
    return json_pack("{s:{s:s, s:s}}", "matchLabels", RULE_LABEL, pass->unit->name, TRIGGER_KEY_LABEL,
                     get_hash(pass, get_trigger_name(pass)));
}

const json_t *gr_get_applied_fields(const json_t *stored)
{
    const json_t *entry = gr_get_item(gr_get(stored, "metadata", "managedFields"), "manager", FIELD_MANAGER);
    return gr_get(entry, "fieldsV1");
}

bool gr_is_child(const struct gr_pass *pass, const json_t *stored)
{
    json_auto_t *selector = gr_children_selector_new(pass);
    if (!gr_selector_matches(selector, gr_get(stored, "metadata", "labels")))
        return false;

    const char *identity = gr_get_annotation(stored, CHILD_ANNOTATION);
    if (identity)
        return gr_streq(identity, get_identity(pass, stored));

    /* Release 0.1.0 wrote no identity. An object that only inherited the labels has neither of these. */
    if (gr_get_applied_fields(stored))
        return true;
    return gr_streq(gr_get_annotation(stored, TRIGGER_ANNOTATION), get_trigger_name(pass));
}

/* Kubernetes has no owners across namespaces. */
static bool trigger_can_own(const struct gr_pass *pass, const json_t *child)
{
    return !*pass->key.namespace || gr_streq(pass->key.namespace, gr_namespace_of(child));
}

bool gr_may_remove_child(const struct gr_pass *pass, const json_t *stored)
{
    if (!gr_is_child(pass, stored))
        return false;
    if (!gr_get_annotation(stored, CHILD_ANNOTATION) && !gr_get_applied_fields(stored))
        return false;
    if (!trigger_can_own(pass, stored))
        return true;

    /* Without its owner it was orphaned on purpose. With an owner that is gone, it is the collector's. */
    return pass->object && gr_is_owned_by(stored, pass->object);
}

void gr_claim_child(const struct gr_pass *pass, json_t *child)
{
    const char *earlier_trigger = gr_get_label(child, TRIGGER_LABEL);
    if (earlier_trigger && !gr_streq(earlier_trigger, gr_uid_of(pass->object)))
        gr_remove_owner(child, earlier_trigger);

    gr_set_text(child, gr_uid_of(pass->object), "metadata", "labels", TRIGGER_LABEL);
    gr_set_text(child, get_identity(pass, child), "metadata", "annotations", CHILD_ANNOTATION);
    if (trigger_can_own(pass, child))
        gr_put_owner(child, gr_owner_reference_new(pass->object, GR_PLAIN_OWNER));
}

static const char *get_lineage(const json_t *object)
{
    return gr_or(gr_get_annotation(object, LINEAGE_ANNOTATION), "");
}

bool gr_policy_created_trigger(const struct gr_pass *pass)
{
    const char *lineage = gr_kube_format(pass->kube, ",%s", get_lineage(pass->object));
    const char *entry = gr_kube_format(pass->kube, ",%s,", pass->unit->name);
    return strstr(lineage, entry) != NULL;
}

void gr_mark_child(const struct gr_pass *pass, json_t *child)
{
    const char *lineage = gr_kube_format(pass->kube, "%s%s,", get_lineage(pass->object), pass->unit->name);
    gr_set_text(child, pass->unit->name, "metadata", "labels", RULE_LABEL);
    gr_set_text(child, gr_uid_of(pass->object), "metadata", "labels", TRIGGER_LABEL);
    gr_set_text(child, get_hash(pass, get_trigger_name(pass)), "metadata", "labels", TRIGGER_KEY_LABEL);
    gr_set_text(child, get_trigger_name(pass), "metadata", "annotations", TRIGGER_ANNOTATION);
    gr_set_text(child, lineage, "metadata", "annotations", LINEAGE_ANNOTATION);
    gr_claim_child(pass, child);

    /* The hash comes last, since it covers the other marks. A template may have copied one from its trigger. */
    gr_auto_buf text = {0};
    gr_remove(child, "metadata", "annotations", HASH_ANNOTATION);
    gr_json_write(&text, child);
    gr_set_text(child, get_hash(pass, gr_buf_text(&text)), "metadata", "annotations", HASH_ANNOTATION);
}

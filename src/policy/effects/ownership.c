/* Which objects are a rule's children. Controllers, restores and people all copy labels, so
 * labels only say where to look. The proof is an annotation with the object's own identity, which is
 * wrong on every copy. */
#include <grapnel/json/text.h>

#include "managed_fields.h"
#include "ownership.h"

#include <inttypes.h>

static const char *get_hash(const struct gr_pass *pass, const char *text)
{
    return gr_kube_format(pass->kube, "%016" PRIx64, gr_hash(text, strlen(text)));
}

static const char *get_trigger_hash(const struct gr_pass *pass)
{
    return get_hash(pass, gr_key_to_text(pass->key).text);
}

json_t *gr_children_selector_new(const struct gr_pass *pass)
{
    return json_pack("{s:{s:s, s:s}}", "matchLabels", GR_RULE_LABEL, pass->unit->name, TRIGGER_KEY_LABEL,
                     get_trigger_hash(pass));
}

static bool has_own_identity(const json_t *stored)
{
    return gr_streq(gr_get_annotation(stored, GR_CHILD_ANNOTATION), gr_child_identity(stored).text);
}

static bool has_labels(const struct gr_pass *pass, const json_t *stored)
{
    return gr_streq(gr_get_label(stored, GR_RULE_LABEL), pass->unit->name) &&
           gr_streq(gr_get_label(stored, TRIGGER_KEY_LABEL), get_trigger_hash(pass));
}

static bool names_trigger(const struct gr_pass *pass, const json_t *stored)
{
    return gr_streq(gr_get_annotation(stored, GR_TRIGGER_ANNOTATION), gr_key_to_text(pass->key).text);
}

static const char *get_lineage(const json_t *object)
{
    return gr_or(gr_get_annotation(object, LINEAGE_ANNOTATION), "");
}

/* They say all that the labels do, so a child whose labels were removed is still known. */
static bool has_annotations(const struct gr_pass *pass, const json_t *stored)
{
    const char *lineage = gr_kube_format(pass->kube, ",%s", get_lineage(stored));
    return names_trigger(pass, stored) && gr_ends_with(lineage, gr_kube_format(pass->kube, ",%s,", pass->unit->name));
}

bool gr_is_child(const struct gr_pass *pass, const json_t *stored)
{
    if (gr_get_annotation(stored, GR_CHILD_ANNOTATION))
        return has_own_identity(stored) && (has_labels(pass, stored) || has_annotations(pass, stored));

    /* Release 0.1.0 wrote no identity. An object that only inherited the labels has neither of these. */
    return has_labels(pass, stored) && (gr_get_applied_fields(stored) || names_trigger(pass, stored));
}

const char *gr_get_claiming_rule(const struct gr_pass *pass, const json_t *stored)
{
    const char *rule = gr_get_label(stored, GR_RULE_LABEL);
    if (!rule || !gr_setup_get_unit(pass->setup, pass->unit->handler, rule))
        return NULL;
    if (gr_get_annotation(stored, GR_CHILD_ANNOTATION))
        return has_own_identity(stored) ? rule : NULL;
    return gr_get_applied_fields(stored) ? rule : NULL;
}

/* Kubernetes has no owners across namespaces, let alone clusters. */
static bool trigger_can_own(const struct gr_pass *pass, const json_t *child, bool in_workload)
{
    if (in_workload)
        return false;
    return !*pass->key.namespace || gr_streq(pass->key.namespace, gr_namespace_of(child));
}

static bool is_marked_as_removable(const struct gr_pass *pass, const json_t *stored)
{
    if (!gr_is_child(pass, stored) || !has_labels(pass, stored) || gr_get_annotation(stored, KEEP_ANNOTATION))
        return false;
    return gr_get_annotation(stored, GR_CHILD_ANNOTATION) || gr_get_applied_fields(stored);
}

bool gr_may_remove_child(const struct gr_pass *pass, const json_t *stored, bool in_workload)
{
    if (!is_marked_as_removable(pass, stored))
        return false;
    if (!trigger_can_own(pass, stored, in_workload))
        return true;

    /* Without its owner it was orphaned on purpose. With an owner that is gone, see below. */
    return pass->object && gr_is_owned_by(stored, pass->object);
}

bool gr_is_left_by_earlier_trigger(const struct gr_pass *pass, const json_t *stored, bool in_workload)
{
    if (!is_marked_as_removable(pass, stored) || !trigger_can_own(pass, stored, in_workload))
        return false;

    /* Any other owner would keep it from the collector too. */
    const json_t *owners = gr_get(stored, "metadata", "ownerReferences");
    const char *owner_uid = gr_get_text(json_array_get(owners, 0), "uid");
    if (json_array_size(owners) != 1 || !gr_streq(owner_uid, gr_get_label(stored, TRIGGER_LABEL)))
        return false;
    return !pass->object || !gr_is_owned_by(stored, pass->object);
}

bool gr_policy_created_trigger(const struct gr_pass *pass)
{
    const char *lineage = gr_kube_format(pass->kube, ",%s", get_lineage(pass->object));
    const char *entry = gr_kube_format(pass->kube, ",%s,", pass->unit->name);
    return strstr(lineage, entry) != NULL;
}

static void set_owner(const struct gr_pass *pass, const struct effect *effect, json_t *child)
{
    if (effect->keeps)
        gr_remove_owner(child, gr_uid_of(pass->object));
    else if (trigger_can_own(pass, child, effect->is_in_workload))
        gr_put_owner(child, gr_owner_reference_new(pass->object, GR_PLAIN_OWNER));
}

void gr_mark_child(const struct gr_pass *pass, const struct effect *effect, json_t *child)
{
    const char *earlier_trigger = gr_get_label(child, TRIGGER_LABEL);
    if (earlier_trigger && !gr_streq(earlier_trigger, gr_uid_of(pass->object)))
        gr_remove_owner(child, earlier_trigger);

    const char *lineage = gr_kube_format(pass->kube, "%s%s,", get_lineage(pass->object), pass->unit->name);
    gr_set_text(child, pass->unit->name, "metadata", "labels", GR_RULE_LABEL);
    gr_set_text(child, gr_uid_of(pass->object), "metadata", "labels", TRIGGER_LABEL);
    gr_set_text(child, get_trigger_hash(pass), "metadata", "labels", TRIGGER_KEY_LABEL);
    gr_set_text(child, gr_key_to_text(pass->key).text, "metadata", "annotations", GR_TRIGGER_ANNOTATION);
    gr_set_text(child, lineage, "metadata", "annotations", LINEAGE_ANNOTATION);
    gr_set_text(child, gr_child_identity(child).text, "metadata", "annotations", GR_CHILD_ANNOTATION);
    gr_set_text(child, effect->keeps ? "true" : NULL, "metadata", "annotations", KEEP_ANNOTATION);
    set_owner(pass, effect, child);
}

void gr_seal_child(const struct gr_pass *pass, json_t *child)
{
    /* A template may have copied a hash from its trigger. */
    gr_auto_buf text = {0};
    gr_remove(child, "metadata", "annotations", HASH_ANNOTATION);
    gr_json_write(&text, child);
    gr_set_text(child, get_hash(pass, gr_buf_text(&text)), "metadata", "annotations", HASH_ANNOTATION);
}

/* The objects that effects create: marked as ours, kept in step, and removed. */
#include "rule.h"

#include <inttypes.h>

#define MANAGER "grapnel-rules"

static const char *get_trigger_name(const struct gr_pass *pass)
{
    return gr_keep_format(pass->kube, "%s/%s/%s/%s", pass->key.group, pass->key.resource, pass->key.namespace,
                          pass->key.name);
}

static const char *get_hash(const struct gr_pass *pass, const char *text)
{
    return gr_keep_format(pass->kube, "%016" PRIx64, gr_hash(text, strlen(text)));
}

static bool is_ours(const struct gr_pass *pass, const json_t *stored)
{
    return gr_streq(gr_get_label(stored, RULE_LABEL), pass->unit->name) &&
           gr_streq(gr_get_label(stored, TRIGGER_KEY_LABEL), get_hash(pass, get_trigger_name(pass)));
}

static void mark(const struct gr_pass *pass, json_t *child)
{
    const char *lineage = gr_or(gr_get_annotation(pass->object, LINEAGE_NOTE), "");
    gr_put_text(child, pass->unit->name, "metadata", "labels", RULE_LABEL);
    gr_put_text(child, gr_uid_of(pass->object), "metadata", "labels", TRIGGER_LABEL);
    gr_put_text(child, get_hash(pass, get_trigger_name(pass)), "metadata", "labels", TRIGGER_KEY_LABEL);
    gr_put_text(child, get_trigger_name(pass), "metadata", "annotations", TRIGGER_NOTE);
    gr_put(child, gr_string_format_new("%s%s,", lineage, pass->unit->name), "metadata", "annotations", LINEAGE_NOTE);
    if (gr_can_own(pass->object, gr_namespace_of(child)))
        gr_ensure_owner(child, gr_owner_reference_new(pass->object, GR_PLAIN_OWNER));
    gr_auto_buf text = {0};
    gr_remove(child, "metadata", "annotations", HASH_NOTE);
    gr_json_write(&text, child);
    gr_put_text(child, get_hash(pass, gr_buf_text(&text)), "metadata", "annotations", HASH_NOTE);
}

/* Whether all that is wanted is stored. The server and others may have added more. */
static bool is_within(const json_t *wanted, const json_t *stored)
{
    if (!json_is_object(wanted) && !json_is_array(wanted))
        return gr_json_equal(wanted, stored) || (!stored && gr_is_blank(wanted));
    bool within = json_array_size(wanted) == json_array_size(stored);
    gr_each(item, wanted)
        within = within && is_within(item, json_array_get(stored, gr_index(item)));
    gr_each_field(field, wanted)
        within = within && is_within(field.value, gr_get_same(stored, &field));
    return within;
}

static bool covers(const json_t *managed, const json_t *wanted, bool at_root)
{
    gr_each_field(field, wanted) {
        if (!gr_is_set(field.value) || (at_root && gr_is_one_of(field.key, "apiVersion", "kind", "metadata", "status")))
            continue;
        gr_autofree char *key = gr_format_new("f:%s", field.key);
        const json_t *below = json_object_get(managed, key);
        if (!below || (json_object_size(below) && !covers(below, field.value, false)))
            return false;
    }
    return true;
}

/* An addition inside a selector or an atomic list looks like a default of the server's.
 * What tells them apart is that whoever edits such a value takes it from us. */
static bool is_still_managed(const json_t *wanted, const json_t *stored)
{
    const json_t *entries = gr_get(stored, "metadata", "managedFields");
    return !entries || covers(gr_get(gr_get_item(entries, "manager", MANAGER), "fieldsV1"), wanted, true);
}

/* For a trigger that was made anew. The content is the user's by now. */
static void hand_over(json_t *stored, const void *trigger)
{
    gr_remove_owner(stored, gr_or(gr_get_label(stored, TRIGGER_LABEL), ""));
    gr_put_text(stored, gr_uid_of(trigger), "metadata", "labels", TRIGGER_LABEL);
    if (gr_can_own(trigger, gr_namespace_of(stored)))
        gr_ensure_owner(stored, gr_owner_reference_new(trigger, GR_PLAIN_OWNER));
}

static bool ensure(struct gr_pass *pass, json_t *child, bool once, gr_error *err)
{
    struct gr_resource resource;
    const json_t *stored;
    if (!gr_kube_discover(pass->kube, gr_ref_of(child), &resource, err))
        return false;
    if (!resource.namespaced)
        gr_remove(child, "metadata", "namespace");
    mark(pass, child);
    if (!gr_kube_find(pass->kube, gr_ref_of(child), &stored, err))
        return false;
    if (stored && !is_ours(pass, stored))
        return once ||
               gr_fail(err, GR_FORBIDDEN, "%s exists, and is not this rule's", gr_describe(gr_ref_of(child)).text);
    if (gr_is_deleting(stored))
        return true;
    if (stored && once)
        return gr_streq(gr_get_label(stored, TRIGGER_LABEL), gr_uid_of(pass->object)) ||
               gr_kube_edit(pass->kube, &stored, (struct gr_edit){hand_over, .argument = pass->object}, err);
    if (stored && is_within(child, stored) && is_still_managed(child, stored))
        return true;
    /* A version that nothing has makes the apply fail if someone else created it meanwhile. */
    gr_put_text(child, stored ? gr_version_of(stored) : "1", "metadata", "resourceVersion");
    return gr_kube_apply(pass->kube, child, MANAGER, err) != NULL;
}

bool gr_children_ensure(struct gr_pass *pass, const json_t *children, gr_error *err)
{
    const char *lineage = gr_keep_format(pass->kube, ",%s", gr_or(gr_get_annotation(pass->object, LINEAGE_NOTE), ""));
    if (json_array_size(children) && strstr(lineage, gr_keep_format(pass->kube, ",%s,", pass->unit->name))) {
        json_array_clear((json_t *)children);
        return gr_pass_wait(pass, 0, "rule %s led to this object, so it creates nothing for it", pass->unit->name);
    }
    gr_error all = {.kind = GR_OK};
    gr_each(wish, children)
        if (!ensure(pass, gr_edit(wish, "object"), gr_get_bool(wish, "once"), err))
            gr_error_join(&all, err);
    if (all.kind)
        *err = all;
    return !all.kind;
}

bool gr_is_among_children(const json_t *stored, const json_t *children)
{
    struct gr_ref a = gr_ref_of(stored);
    gr_each(wish, children) {
        struct gr_ref b = gr_ref_of(gr_get(wish, "object"));
        if (gr_streq(a.name, b.name) && gr_streq(a.namespace, b.namespace) && strcasecmp(a.kind, b.kind) == 0 &&
            gr_is_in_group(a.api_version, gr_split_api_version(b.api_version).group))
            return true;
    }
    return false;
}

bool gr_children_prune(struct gr_pass *pass, const json_t *children, gr_error *err)
{
    const struct rule *rule = pass->unit->state;
    json_auto_t *selector = json_pack("{s:{s:s, s:s}}", "matchLabels", RULE_LABEL, pass->unit->name,
                                      TRIGGER_KEY_LABEL, get_hash(pass, get_trigger_name(pass)));
    each_effect(e, rule) {
        struct gr_ref of = gr_ref_of(gr_get(e->source, "create"));
        of.namespace = *of.namespace ? NULL : pass->key.namespace;
        const json_t *stored = e->type == CREATE ? gr_kube_list(pass->kube, of, selector, err) : NULL;
        if (e->type == CREATE && !stored)
            return false;
        gr_each(item, stored) {
            /* Once the trigger is gone, what it could own is the collector's, or was orphaned on purpose. */
            bool collected = !pass->object &&
                             (!*pass->key.namespace || gr_streq(pass->key.namespace, gr_namespace_of(item)));
            if (!collected && !gr_is_among_children(item, children) && !gr_is_deleting(item) &&
                !gr_kube_remove(pass->kube, item, err))
                return false;
        }
    }
    return true;
}

bool gr_child_changed(struct gr_pass *pass, GR_UNUSED gr_error *err)
{
    gr_autofree char *note = gr_text_copy(gr_get_annotation(pass->object, TRIGGER_NOTE));
    char *name = note, *group = strsep(&name, "/"), *resource = strsep(&name, "/"), *namespace = strsep(&name, "/");
    if (gr_is_path_segment(name) && gr_streq(gr_get_label(pass->object, RULE_LABEL), pass->unit->name))
        gr_pass_wake(pass, (struct gr_ref){gr_join_api_version(group, "*").text, resource, namespace, name});
    return true;
}

/* Claiming a host, safely in several processes at once. A KKInstance is named after its
 * host, so the server gives each host to one machine. The provider ID is set once, under
 * resourceVersion, so each machine keeps one host. */
#include "kkmachine.h"

static const char *address_of(const json_t *host)
{
    return gr_or(gr_get_str(host, "internalAddress"), gr_get_text(host, "address"));
}

/* Names are shared by the whole namespace, and addresses only by one KKCluster. */
static bool occupies(const struct kk_scope *scope, const json_t *instance, const json_t *host)
{
    if (gr_streq(gr_name_of(instance), gr_get_str(host, "name")))
        return true;
    bool is_in_our_cluster = gr_streq(gr_get_label(instance, KK_CLUSTER_LABEL), gr_name_of(scope->kk_cluster));
    return is_in_our_cluster && gr_streq(address_of(gr_get(instance, "spec")), address_of(host));
}

/* taken is an array of KKInstances. A host with no name cannot be claimed. */
static bool is_free(const struct kk_scope *scope, const json_t *host, const json_t *taken)
{
    gr_each(instance, taken)
        if (occupies(scope, instance, host))
            return false;
    return *gr_get_text(host, "name") != '\0';
}

/* The intended host if it still will do; otherwise the first free one, by role. */
static const json_t *choose_host(const struct kk_scope *scope, const json_t *taken)
{
    const char *intended = gr_get_annotation(scope->pass->object, KK_INTENT);
    const json_t *first = NULL;
    gr_each(role, gr_get(scope->pass->object, "spec", "roles")) {
        gr_each(host, gr_get(scope->kk_cluster, "spec", "nodes", "instances")) {
            if (!gr_list_has(gr_get(host, "roles"), json_string_value(role)) || !is_free(scope, host, taken))
                continue;
            if (gr_streq(gr_get_str(host, "name"), intended))
                return host;
            if (!first)
                first = host;
        }
    }
    return first;
}

static json_t *instance_new(const struct kk_scope *scope, const json_t *host)
{
    const json_t *machine = scope->pass->object;
    json_t *instance = gr_object_new(gr_kk_instance_ref(scope, gr_get_text(host, "name")));
    gr_put(instance, gr_json_copy(gr_get(scope->machine, "metadata", "labels")), "metadata", "labels");
    gr_set_text(instance, gr_name_of(scope->kk_cluster), "metadata", "labels", KK_CLUSTER_LABEL);
    gr_each_field(note, gr_get(machine, "metadata", "annotations"))
        if (!gr_streq(note.key, KK_INTENT))
            gr_put(instance, gr_share_new(note.value), "metadata", "annotations", note.key);
    /* Its only owner for now, so that the collector frees the host if this lands after the machine has gone. */
    gr_kk_make_own(scope, instance);

    gr_put(instance, gr_json_copy(host), "spec");
    gr_set_text(instance, address_of(host), "spec", "internalAddress");
    gr_each_field(shared, gr_get(scope->kk_cluster, "spec", "nodes", "auth"))
        gr_put_default(instance, gr_share_new(shared.value), "spec", "auth", shared.key);
    gr_each_text(key, "containerManager", "repository")
        gr_put(instance, gr_json_copy(gr_get(machine, "spec", *key)), "spec", *key);
    return instance;
}

/* Fails with GR_CONFLICT if the machine has changed since it was read. NULL drops the intent. */
static bool record_intent(struct kk_scope *scope, const char *host, gr_error *err)
{
    json_auto_t *edited = gr_json_copy(scope->pass->object);
    gr_set_text(edited, host, "metadata", "annotations", KK_INTENT);
    return gr_kube_replace(scope->kube, &scope->pass->object, edited, NULL, err);
}

/* The host's KKInstance, whoever made it. */
static const json_t *create_or_get(struct kk_scope *scope, const json_t *host, gr_error *err)
{
    json_auto_t *wanted = instance_new(scope, host);
    const json_t *created = gr_kube_create(scope->kube, wanted, err);
    if (created || err->kind != GR_CONFLICT)
        return created;
    return gr_kube_get(scope->kube, gr_ref_of(wanted), err);
}

/* Tries one free host after another, since other machines are choosing at the same time. */
static const json_t *take_a_host(struct kk_scope *scope, json_t *taken, gr_error *err)
{
    for (const json_t *host = choose_host(scope, taken); host; host = choose_host(scope, taken)) {
        if (!record_intent(scope, gr_get_str(host, "name"), err))
            return NULL;
        const json_t *instance = create_or_get(scope, host, err);
        if (!instance || gr_is_controlled_by(instance, scope->pass->object))
            return instance;

        if (json_array_append_new(taken, gr_share_new(instance)) != 0) {
            gr_fail_memory(err);
            return NULL;
        }
    }

    if (record_intent(scope, NULL, err))
        gr_fail(err, GR_UNAVAILABLE, "unassigned instance not found");
    return NULL;
}

/* A restore may bring a machine before its instance. Until that machine has mirrored the instance, which sets
 * status.ready, its host counts as taken. Afterwards, a missing instance means that the host was cleaned. */
static bool add_awaited_hosts(struct kk_scope *scope, json_t *taken, gr_error *err)
{
    const json_t *machines = gr_kk_list_machines(scope, err);
    if (!machines)
        return false;

    gr_each(other, machines) {
        const char *host = gr_kk_get_host(other);
        if (!host || gr_is_deleting(other) || gr_get(other, "status", "ready"))
            continue;
        if (gr_streq(gr_name_of(other), scope->pass->key.name))
            return gr_fail(err, GR_CONFLICT, "the machine changed before its claim");
        json_array_append_new(taken, gr_object_new(gr_kk_instance_ref(scope, host)));
    }
    return true;
}

static const json_t *find_or_take(struct kk_scope *scope, gr_error *err)
{
    json_auto_t *taken = gr_json_copy(gr_kube_list(scope->kube, gr_kk_instance_ref(scope, NULL), NULL, err));
    if (!taken)
        return NULL;
    const json_t *own = gr_kk_keep_own(scope, taken, err);
    if (!own)
        return NULL;
    gr_each(instance, own)
        if (!gr_is_deleting(instance))
            return instance;

    if (gr_is_deleting(scope->kk_cluster)) {
        gr_error_set(err, GR_UNAVAILABLE, "the KKCluster is being deleted");
        return NULL;
    }
    if (!add_awaited_hosts(scope, taken, err))
        return NULL;
    return take_a_host(scope, taken, err);
}

static void set_provider_id_once(json_t *machine, const void *provider_id)
{
    if (*gr_get_text(machine, "spec", "providerID") || gr_is_deleting(machine))
        return;

    gr_set_text(machine, provider_id, "spec", "providerID");
    gr_set_text(machine, gr_capi_get_instance_id(provider_id), "spec", "instanceID");
    gr_remove(machine, "metadata", "annotations", KK_INTENT);
}

/* Keeps the instance, unless another pass has meanwhile settled on another or let the machine go. */
static bool commit(struct kk_scope *scope, const json_t *instance, gr_error *err)
{
    struct gr_edit edit = {
        .apply = set_provider_id_once,
        .argument = gr_kube_format(scope->kube, "kk:///%s/%s", gr_name_of(scope->cluster), gr_name_of(instance)),
    };
    if (!gr_kube_edit(scope->kube, &scope->pass->object, edit, err) && err->kind != GR_NOT_FOUND)
        return false;
    if (gr_streq(gr_kk_get_host(scope->pass->object), gr_name_of(instance)))
        return true;

    gr_kube_remove(scope->kube, instance, err); /* if this fails, a later pass does it */
    return gr_fail(err, GR_CONFLICT, "the machine changed during its claim");
}

bool gr_kk_add_cluster_owner(struct kk_scope *scope, const json_t *instance, gr_error *err)
{
    const json_t *machine = scope->pass->object;
    if (gr_is_owned_by(instance, scope->kk_cluster) || gr_is_deleting(scope->kk_cluster))
        return true;
    if (!gr_is_controlled_by(instance, machine))
        return true;

    /* With a second owner the collector no longer deletes the instance, so the machine's own deletion has to.
     * If the machine still stands after the instance was seen, then that deletion will see the instance too. */
    if (!gr_kube_reread(scope->kube, &machine, err))
        return err->kind == GR_NOT_FOUND;
    if (gr_is_deleting(machine))
        return true;
    if (!gr_kube_add_owner(scope->kube, &instance, scope->kk_cluster, err))
        return err->kind == GR_NOT_FOUND;
    return true;
}

bool gr_kk_give_back_others(struct kk_scope *scope, const json_t *kept, gr_error *err)
{
    gr_each(instance, scope->own_instances) {
        if (gr_streq(gr_uid_of(instance), gr_uid_of(kept)) || gr_is_deleting(instance))
            continue;
        if (!gr_kube_remove(scope->kube, instance, err))
            return false;
    }
    return true;
}

const json_t *gr_kk_claim(struct kk_scope *scope, gr_error *err)
{
    if (!gr_kk_save(scope, err))
        return NULL;

    /* Saving may have brought in what another pass did. */
    if (*gr_get_text(scope->draft, "spec", "providerID") || gr_is_deleting(scope->draft)) {
        gr_fail(err, GR_CONFLICT, "the machine changed before its claim");
        return NULL;
    }

    const json_t *instance = find_or_take(scope, err);
    if (instance && !commit(scope, instance, err))
        instance = NULL;
    scope->draft = gr_kube_draft(scope->kube, scope->pass->object);
    return instance;
}

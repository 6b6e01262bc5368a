#include <grapnel/base/file.h>
#include <grapnel/engine/finalizers.h>
#include <grapnel/net/http.h>
#include <grapnel/net/pki.h>

#include "mesh.h"

/* Other writes to status are our own, and each failure's differs: they must wake nothing. */
#define IS_ALL_TRUE(o) "(size(" o ".?status.?conditions.orValue([]).filter(c, c.status == 'True')) >= 3)"
#define TURNED_ACTIVE IS_ALL_TRUE("object") " && !" IS_ALL_TRUE("oldObject")

struct waking {
    struct gr_pass *pass;
    const struct mesh_kind *kind; /* that is being listed */
};

static bool leads_to(const struct reference *r, const json_t *referrer, struct gr_key key)
{
    struct gr_ref ref = gr_mesh_target(r, referrer);
    return gr_streq(ref.kind, key.resource) && gr_streq(ref.namespace, key.namespace) && gr_streq(ref.name, key.name);
}

static bool waits_for(const struct mesh_kind *kind, const json_t *object, struct gr_key key)
{
    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(gr_get(object, "spec"), &count);
    struct reference parent = gr_mesh_parent_reference(kind, gr_get(object, "spec"));
    bool refers = leads_to(&parent, object, key);
    for (size_t i = 0; i < count; i++)
        refers |= leads_to(&references[i], object, key);
    return refers && !gr_mesh_is(object, DEPENDENCIES, "True");
}

static bool wake_if_waiting(const json_t *item, void *context, GR_UNUSED gr_error *err)
{
    const struct waking *w = context;
    if (w->pass->gone ? gr_is_deleting(item) : waits_for(w->kind, item, w->pass->key))
        gr_pass_wake(w->pass, (struct gr_ref){MESH_API, w->kind->plural, gr_namespace_of(item), gr_name_of(item)});
    return true;
}

/* What can block a kind's deletion is what can refer to it. */
static bool can_refer(const struct mesh_kind *from, const struct mesh_kind *to)
{
    const struct blocker *b = to->blockers;
    while (b && b->plural && !gr_streq(b->plural, from->plural))
        b++;
    return b && b->plural;
}

/* One that is active wakes those waiting on it; one that is gone, the deletions that it held. */
static bool wake_relatives(struct gr_pass *pass, gr_error *err)
{
    const struct mesh_kind *own = gr_mesh_kind_of(pass->key.resource);
    if (!pass->gone && (!gr_mesh_is(pass->object, ACTIVE, "True") || gr_is_deleting(pass->object)))
        return true;
    for (const struct mesh_kind *kind = gr_mesh_kinds; kind < gr_mesh_kinds + KIND_COUNT; kind++) {
        struct waking waking = {pass, kind};
        struct gr_list list = {{MESH_API, .kind = kind->plural}, NULL, pass->gone, wake_if_waiting, &waking};
        if ((pass->gone ? can_refer(own, kind) : can_refer(kind, own)) && !gr_kube_visit(pass->kube, &list, err))
            return false;
    }
    return true;
}

static const struct gr_hook mutates = {
    .role = GR_MUTATES, .admit = gr_review_add_finalizers, .project = gr_project_for_finalizers};
static const struct gr_hook validates = {GR_VALIDATES, .admit = gr_mesh_validate};
static const struct gr_hook observes = {GR_OBSERVES, .run = wake_relatives, .status_condition = TURNED_ACTIVE};
static const struct gr_hook reconciles = {GR_RECONCILES, .run = gr_mesh_reconcile};

static void bind_kind(struct gr_unit *unit, const struct mesh_kind *kind)
{
    const unsigned writes = GR_CREATE | GR_UPDATE | GR_DELETE;
    struct gr_name status;
    if (unit->admits)
        gr_unit_put_subscription(unit, &validates, gr_constraints_new(MESH_API, kind->plural, writes));
    if (unit->admits && kind->blockers)
        gr_unit_grant(unit, (struct gr_right){MESH_GROUP, kind->plural, .verbs = "get list"});
    if (!unit->reconciles)
        return;
    if (unit->admits)
        gr_unit_put_subscription(unit, &mutates, gr_constraints_new(MESH_API, kind->plural, GR_CREATE | GR_UPDATE));
    gr_unit_put_subscription(unit, &observes, gr_constraints_new(MESH_API, kind->plural, writes));
    gr_unit_put_subscription(unit, &reconciles, gr_constraints_new(MESH_API, kind->plural, writes));
    gr_print(status.text, sizeof status.text, "%s %s/status", kind->plural, kind->plural);
    gr_unit_grant(unit, (struct gr_right){MESH_GROUP, status.text, .verbs = "patch"});
}

static void list_finalizers(struct gr_resource_set *held)
{
    gr_each_of(kind, gr_mesh_kinds, KIND_COUNT) {
        gr_resource_set_add(held, MESH_API, kind->plural, kind->finalizer);
        gr_resource_set_add(held, MESH_API, kind->plural, MESH_FINALIZER);
    }
}

/* Only a warning: the configuration may be checked where the credentials are not. */
static void try_credentials(const struct oci_options *options, struct gr_node spec)
{
    gr_error err;
    gr_auto_buf signature = {0};
    if (!options->config && !gr_path_exists(gr_oci_config_path(options).text))
        return;
    json_auto_t *identity = gr_oci_identity_new(options, &err);
    if (!identity || !gr_pki_sign(gr_get_text(identity, "key"), gr_get_str(identity, "passphrase"), &(struct gr_buf){0},
                                  &signature, &err))
        gr_caution(gr_node_field(spec, "ociConfig"), "the OCI credentials are unusable: %s", err.text);
}

static void load(struct gr_unit *unit, struct gr_node spec)
{
    struct mesh_options *options = unit->state = gr_new(struct mesh_options);
    if (!options)
        return;
    const char *endpoint = gr_get_str(spec.value, "endpoint");
    options->oci = (struct oci_options){gr_get_str(spec.value, "ociConfig"),
                                        gr_get_str(spec.value, "profile"), endpoint};
    options->retry_ms = gr_get_duration_ms(spec.value, "retryInterval", 2 * GR_MINUTE);
    if (endpoint && !gr_starts_with(endpoint, "https://") &&
        !(gr_starts_with(endpoint, "http://") && gr_url_is_loopback(endpoint)))
        gr_mistake(gr_node_field(spec, "endpoint"),
                   "endpoint must be an https:// URL; plain HTTP is for loopback only");
    try_credentials(&options->oci, spec);
    for (size_t i = 0; i < KIND_COUNT; i++)
        bind_kind(unit, &gr_mesh_kinds[i]);
}

static const struct gr_option options[] = {
    {"ociConfig", .shape = GR_TEXT},
    {"profile", .shape = GR_TEXT},
    {"endpoint", .shape = GR_TEXT},
    {"retryInterval", .shape = GR_DURATION},
    {0},
};

static const struct gr_right rights[] = {
    {MESH_GROUP, "virtualdeploymentbindings ingressgatewaydeployments", .verbs = "list"},
    {"", "events", .verbs = "create"},
    {0},
};

const struct gr_handler gr_mesh_handler = {
    .name = "mesh",
    .summary = "seven OCI Service Mesh kinds, kept in step with OCI's control plane",
    .options = options,
    .rights = rights,
    .load = load,
    .unload = free,
    .list_finalizers = list_finalizers,
};

#include <grapnel/capi/save.h>

#include "etcd.h"

#define UPGRADING ETCD_GROUP "/upgrading"
#define WAIT_FOR_CLUSTER (5 * GR_SECOND)
#define WAIT_FOR_DELETION (30 * GR_SECOND)

static void end_view(struct etcd *e)
{
    gr_key_pair_free(&e->ca);
    gr_key_pair_free(&e->client);
    free(e->members);
}

static bool tear_down(struct etcd *e, gr_error *err)
{
    if (!gr_has_finalizer(e->as_read, ETCD_GROUP))
        return true;
    if (!gr_etcd_list_members(e, err))
        return false;
    if (!e->member_count)
        return gr_etcd_tell_cluster(e, false, err) &&
               gr_kube_remove_finalizer(e->kube, &e->pass->object, ETCD_GROUP, err);
    each_member(m, e)
        if (!is(m, DELETING, 0) && !gr_kube_remove(e->kube, m->machine, err))
            return false;
    gr_capi_mark_false(e->draft, RESIZED, "Deleting", "Info", "%s", "");
    return gr_etcd_save(e, err) && gr_pass_wait(e->pass, WAIT_FOR_DELETION, "waiting for its Machines to be deleted");
}

/* So that it moves and goes with the Cluster. */
static bool adopt_template(struct etcd *e, gr_error *err)
{
    struct gr_ref ref = gr_etcd_template_ref(e);
    if (!gr_ends_with(ref.kind, "Template"))
        return true;
    const json_t *template = gr_kube_get(e->kube, ref, err);
    return (template && gr_kube_add_owner(e->kube, &template, e->cluster, err)) ||
           gr_etcd_report(e, "TemplateUnusable", err);
}

static bool is_rolling(const struct etcd *e)
{
    return gr_etcd_count(e, OWNED | OUTDATED, DELETING) > 0;
}

static bool prepare_certificates(struct etcd *e, gr_error *err)
{
    const char *reason = gr_get_str(gr_get_condition(gr_capi_get_conditions(e->draft), CERTIFICATES), "reason");
    bool after_roll = gr_streq(reason, ROLLING) && !is_rolling(e);
    if (gr_etcd_ensure_certificates(e, after_roll, err)) {
        if (!gr_streq(reason, ROLLING) || after_roll)
            gr_capi_mark_true(e->draft, CERTIFICATES);
        return true;
    }
    if (err->kind != GR_INVALID)
        return false;
    gr_capi_mark_false(e->draft, CERTIFICATES, "CertificatesUnusable", "Error", "%s", err->text);
    return gr_etcd_report(e, "CertificatesUnusable", err);
}

/* What the control plane and the fork's tools set, once it has served its purpose. */
static void drop_spent_marks(struct etcd *e)
{
    if (!gr_etcd_count(e, 0, OWNED))
        gr_remove(e->draft, "metadata", "annotations", UPGRADE_COMPLETE);
    if (is_rolling(e))
        return;
    bool has_rolled = gr_get_condition(gr_capi_get_conditions(e->draft), UP_TO_DATE);
    if (has_rolled)
        gr_capi_mark_true(e->draft, UP_TO_DATE);
    if (has_rolled || gr_etcd_count(e, OWNED, DELETING) == e->replicas)
        gr_remove(e->draft, "metadata", "annotations", UPGRADING);
}

static bool advance(struct etcd *e, gr_error *err)
{
    gr_capi_mark_true(e->draft, UNBLOCKED); /* unless a step below finds otherwise */
    drop_spent_marks(e);
    if (gr_is_deleting(e->cluster))
        return gr_etcd_block(e, "ClusterDeleting", "the Cluster is being deleted");
    return gr_etcd_hand_over(e, err) && adopt_template(e, err) && gr_etcd_decide(e, err);
}

static bool run(struct etcd *e, gr_error *err)
{
    gr_error later;
    if (!gr_etcd_list_members(e, err) || !gr_etcd_find_outdated(e, err))
        return false;
    bool ok = prepare_certificates(e, err) && gr_etcd_check_health(e, err);
    if (ok) {
        ok = advance(e, err);
        ok = gr_error_also(ok, err, gr_etcd_update_status(e, &later), &later);
    }
    ok = gr_error_also(ok, err, gr_etcd_clear_abandoned(e, &later), &later);
    ok = gr_error_also(ok, err, gr_etcd_save(e, &later), &later);

    bool ready = gr_get_bool(e->draft, "status", "ready") && gr_capi_is(e->draft, UNBLOCKED, "True");
    int64_t wait = ready ? e->options->check_interval_ms : e->options->retry_interval_ms;
    e->pass->requeue_after_ms = !ok ? 0 : (e->changed && wait > GR_SECOND ? GR_SECOND : wait);
    return ok;
}

bool gr_etcd_reconcile(struct gr_pass *pass, gr_error *err)
{
    gr_cleanup(end_view) struct etcd e = {.pass = pass, .kube = pass->kube, .options = pass->unit->state};
    bool deleting = gr_is_deleting(pass->object);
    e.cluster_name = gr_get_str(gr_get_owner(pass->object, GR_CAPI_GROUP, "Cluster"), "name");
    if (!gr_capi_find_owner(e.kube, pass->object, "Cluster", &e.cluster, err))
        return false;
    if (gr_capi_is_paused(e.cluster, pass->object))
        return gr_pass_wait(pass, 0, "paused");
    if (!deleting && !e.cluster)
        return gr_pass_wait(pass, 0, "waiting for an owner Cluster");
    if (!deleting && !gr_capi_is_infrastructure_ready(e.cluster))
        return gr_pass_wait(pass, WAIT_FOR_CLUSTER, "waiting for the Cluster's infrastructure");
    if (!deleting && !(gr_is_label_value(pass->key.name) && gr_is_label_value(e.cluster_name))) {
        gr_fail(err, GR_INVALID, "its name, or its Cluster's, is too long for a label");
        gr_kube_event(e.kube, pass->object, GR_WARNING, "NameTooLong", err->text);
        return gr_pass_give_up(pass);
    }
    if (!deleting && !gr_kube_add_finalizer(e.kube, &pass->object, ETCD_GROUP, err))
        return false;

    e.as_read = pass->object;
    e.draft = gr_kube_draft(e.kube, e.as_read);
    const json_t *replicas = gr_get(e.as_read, "spec", "replicas");
    if (!gr_is_deleting(e.as_read) && gr_is_set(replicas) && json_integer_value(replicas) < 1)
        return gr_etcd_block(&e, "InvalidReplicas", "spec.replicas must be at least 1") && gr_etcd_save(&e, err);
    e.replicas = gr_is_set(replicas) ? (size_t)json_integer_value(replicas) : 1;
    return gr_is_deleting(e.as_read) ? tear_down(&e, err) : run(&e, err);
}

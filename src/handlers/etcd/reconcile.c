/* One pass over an EtcdadmCluster, step by step. */
#include <grapnel/capi/save.h>

#include "etcd.h"

#define UPGRADING ETCD_GROUP "/upgrading"
#define WAIT_FOR_CLUSTER (5 * GR_SECOND)

static void end_view(struct etcd *e)
{
    gr_key_pair_free(&e->ca);
    gr_key_pair_free(&e->client);
    free(e->members);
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

static bool prepare_certificates(struct etcd *e, gr_error *err)
{
    const char *reason = gr_get_str(gr_get_condition(gr_capi_get_conditions(e->draft), CERTIFICATES), "reason");
    bool after_roll = gr_streq(reason, ROLLING) && !gr_etcd_is_rolling(e);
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
    if (gr_etcd_is_rolling(e))
        return;
    bool has_rolled = gr_get_condition(gr_capi_get_conditions(e->draft), UP_TO_DATE);
    if (has_rolled)
        gr_capi_mark_true(e->draft, UP_TO_DATE);
    if (has_rolled || gr_etcd_count(e, OWNED, DELETING) == e->replicas)
        gr_remove(e->draft, "metadata", "annotations", UPGRADING);
}

static bool advance(struct etcd *e, gr_error *err)
{
    if (!gr_etcd_finish_restore(e, err))
        return false;
    if (e->awaits_restore)
        return true;
    drop_spent_marks(e);
    if (gr_is_deleting(e->cluster))
        return gr_etcd_block(e, "ClusterDeleting", "the Cluster is being deleted");
    if (!gr_etcd_hand_over(e, err))
        return false;

    /* Only a new member needs the template, so a missing one holds no removal back. */
    gr_error later;
    bool ok = adopt_template(e, err);
    return gr_error_also(ok, err, gr_etcd_decide(e, &later), &later);
}

/* 0 leaves a failed pass to the queue's backoff. */
static int64_t next_pass_ms(const struct etcd *e, bool ok, const gr_error *err)
{
    if (!ok) {
        /* A refusal, as by a quota, can last for days. Backing off from it would slow the health checks too. */
        bool is_refused = err->kind == GR_FORBIDDEN || err->kind == GR_INVALID || err->kind == GR_NOT_FOUND;
        if (is_refused && gr_etcd_count(e, JOINED, DELETING))
            return e->options->retry_interval_ms;
        return 0;
    }

    int64_t wait = e->options->retry_interval_ms;
    if (gr_get_bool(e->draft, "status", "ready") && gr_capi_is(e->draft, UNBLOCKED, "True"))
        wait = e->options->check_interval_ms;
    if (e->changed && wait > GR_SECOND)
        return GR_SECOND;
    return wait;
}

/* With no Machine, the next steps make a CA and an empty etcd cluster. Returns whether they must not, and says why. */
static bool must_not_start(struct etcd *e)
{
    if (e->awaits_restore)
        return true;
    if (gr_etcd_holds_data(e))
        return gr_etcd_block(e, "MembersLost", "all its Machines are gone; restore them, or create the EtcdadmCluster "
                                               "anew to start an empty etcd");
    const json_t *unproven = json_array_get(e->unproven, 0);
    if (unproven)
        return gr_etcd_block(e, "UnknownMember", "Machine %s has this cluster's labels, but is not known to be its "
                                                 "member; delete it, or take the labels off",
                             gr_name_of(unproven));
    return false;
}

static void report_unproven(struct etcd *e)
{
    if (e->awaits_restore) /* its address may be yet to come */
        return;
    gr_each(machine, e->unproven)
        gr_kube_event(e->kube, e->as_read, GR_WARNING, "MachineNotAdopted",
                      gr_kube_format(e->kube, "Machine %s has this cluster's labels, but is not known to be its member",
                                     gr_name_of(machine)));
}

static bool check_and_advance(struct etcd *e, gr_error *err)
{
    if (!e->member_count) {
        if (!gr_etcd_finish_restore(e, err))
            return false;
        if (must_not_start(e))
            return gr_etcd_update_status(e, err);
    }
    if (!prepare_certificates(e, err) || !gr_etcd_check_health(e, err))
        return false;

    gr_capi_mark_true(e->draft, UNBLOCKED); /* unless a step below finds otherwise */
    gr_error later;
    bool ok = advance(e, err);
    report_unproven(e);
    return gr_error_also(ok, err, gr_etcd_update_status(e, &later), &later);
}

static bool run(struct etcd *e, gr_error *err)
{
    if (!gr_etcd_list_members(e, err) || !gr_etcd_claim_listed(e, err))
        return false;
    if (!gr_etcd_find_outdated(e, err) || !gr_etcd_recover(e, err))
        return false;

    gr_error later;
    bool ok = gr_etcd_adopt_parts(e, err);
    ok = gr_error_also(ok, err, check_and_advance(e, &later), &later);
    ok = gr_error_also(ok, err, gr_etcd_clear_abandoned(e, &later), &later);
    gr_etcd_update_roster(e);
    ok = gr_error_also(ok, err, gr_etcd_save(e, &later), &later);

    e->pass->requeue_after_ms = next_pass_ms(e, ok, err);
    return ok;
}

/* From here on, changes are made to a draft of the object as it now is. */
static void begin_draft(struct etcd *e)
{
    e->as_read = e->pass->object;
    e->draft = gr_kube_draft(e->kube, e->as_read);
}

bool gr_etcd_reconcile(struct gr_pass *pass, gr_error *err)
{
    gr_cleanup(end_view) struct etcd e = {.pass = pass, .kube = pass->kube, .options = pass->unit->state};
    begin_draft(&e);
    gr_etcd_read_roster(&e);
    if (!gr_etcd_find_cluster(&e, err))
        return false;
    if (gr_capi_is_paused(e.cluster, pass->object))
        return gr_pass_wait(pass, 0, "paused");
    if (gr_is_deleting(pass->object))
        return gr_etcd_tear_down(&e, err);
    if (!e.cluster)
        return gr_pass_wait(pass, 0, "waiting for an owner Cluster");

    if (!gr_etcd_rejoin_cluster(&e, err))
        return false;
    if (!gr_capi_is_infrastructure_ready(e.cluster))
        return gr_pass_wait(pass, WAIT_FOR_CLUSTER, "waiting for the Cluster's infrastructure");
    if (!gr_is_label_value(pass->key.name) || !gr_is_label_value(e.cluster_name)) {
        gr_fail(err, GR_INVALID, "its name, or its Cluster's, is too long for a label");
        gr_kube_event(e.kube, pass->object, GR_WARNING, "NameTooLong", err->text);
        return gr_pass_give_up(pass);
    }
    if (!gr_etcd_add_finalizer(&e, err))
        return false;

    begin_draft(&e);
    if (gr_is_deleting(e.as_read)) /* a write above met a conflict, and read it again */
        return gr_etcd_tear_down(&e, err);
    const json_t *replicas = gr_get(e.as_read, "spec", "replicas");
    if (gr_is_set(replicas) && json_integer_value(replicas) < 1)
        return gr_etcd_block(&e, "InvalidReplicas", "spec.replicas must be at least 1") && gr_etcd_save(&e, err);
    e.replicas = gr_is_set(replicas) ? (size_t)json_integer_value(replicas) : 1;
    return run(&e, err);
}

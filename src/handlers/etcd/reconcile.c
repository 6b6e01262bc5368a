/* One pass over an EtcdadmCluster, step by step. */
#include <grapnel/capi/save.h>

#include "etcd.h"

#define UPGRADING ETCD_GROUP "/upgrading"
#define WAIT_FOR_CLUSTER (5 * GR_SECOND)

static void free_etcd(struct etcd *etcd)
{
    gr_key_pair_free(&etcd->ca);
    gr_key_pair_free(&etcd->client);
    free(etcd->members);
}

/* Makes the Cluster an owner of the template, so that it is moved and deleted with the Cluster. */
static bool adopt_template(struct etcd *etcd, gr_error *err)
{
    struct gr_ref ref = gr_etcd_template_ref(etcd);
    if (!gr_ends_with(ref.kind, "Template"))
        return true;

    const json_t *template = gr_kube_get(etcd->kube, ref, err);
    if (!template || !gr_kube_add_owner(etcd->kube, &template, etcd->cluster, err))
        return gr_etcd_report(etcd, "TemplateUnusable", err);
    return true;
}

/* The client certificate is issued anew when a roll has ended. Until then the condition keeps the roll's reason,
 * which is how a later pass knows. */
static bool prepare_certificates(struct etcd *etcd, gr_error *err)
{
    const json_t *condition = gr_get_condition(gr_capi_get_conditions(etcd->draft), CERTIFICATES);
    bool roll_has_begun = gr_streq(gr_get_str(condition, "reason"), ROLLING);
    bool roll_has_ended = roll_has_begun && !gr_etcd_is_rolling(etcd);

    if (!gr_etcd_ensure_certificates(etcd, roll_has_ended, err)) {
        if (err->kind != GR_INVALID)
            return false;
        gr_capi_mark_false(etcd->draft, CERTIFICATES, "CertificatesUnusable", "Error", "%s", err->text);
        return gr_etcd_report(etcd, "CertificatesUnusable", err);
    }

    if (!roll_has_begun || roll_has_ended)
        gr_capi_mark_true(etcd->draft, CERTIFICATES);
    return true;
}

/* What the control plane and the fork's tools set, once it has served its purpose. */
static void drop_spent_marks(struct etcd *etcd)
{
    if (!gr_etcd_count(etcd, 0, OWNED))
        gr_remove(etcd->draft, "metadata", "annotations", UPGRADE_COMPLETE);
    if (gr_etcd_is_rolling(etcd))
        return;
    bool has_rolled = gr_get_condition(gr_capi_get_conditions(etcd->draft), UP_TO_DATE);
    if (has_rolled)
        gr_capi_mark_true(etcd->draft, UP_TO_DATE);
    if (has_rolled || gr_etcd_count(etcd, OWNED, DELETING) == etcd->replicas)
        gr_remove(etcd->draft, "metadata", "annotations", UPGRADING);
}

static bool advance(struct etcd *etcd, gr_error *err)
{
    if (!gr_etcd_finish_restore(etcd, err))
        return false;
    if (etcd->awaits_restore)
        return true;
    drop_spent_marks(etcd);
    if (gr_is_deleting(etcd->cluster))
        return gr_etcd_block(etcd, "ClusterDeleting", "the Cluster is being deleted");
    if (!gr_etcd_hand_over(etcd, err))
        return false;

    /* Only a new member needs the template, so a missing one holds no removal back. */
    gr_error later;
    bool ok = adopt_template(etcd, err);
    return gr_error_also(ok, err, gr_etcd_decide(etcd, &later), &later);
}

/* 0 leaves a failed pass to the queue's backoff. */
static int64_t next_pass_ms(const struct etcd *etcd, bool ok, const gr_error *err)
{
    if (!ok) {
        /* A refusal, as by a quota, can last for days. Backing off from it would slow the health checks too. */
        bool is_refused = err->kind == GR_FORBIDDEN || err->kind == GR_INVALID || err->kind == GR_NOT_FOUND;
        if (is_refused && gr_etcd_count(etcd, JOINED, DELETING))
            return etcd->options->retry_interval_ms;
        return 0;
    }

    int64_t wait = etcd->options->retry_interval_ms;
    if (gr_get_bool(etcd->draft, "status", "ready") && gr_capi_is(etcd->draft, UNBLOCKED, "True"))
        wait = etcd->options->check_interval_ms;
    if (etcd->changed && wait > GR_SECOND)
        return GR_SECOND;
    return wait;
}

/* With no Machine, the next steps make a CA and an empty etcd cluster. Returns whether they must not, and says why. */
static bool must_not_start(struct etcd *etcd)
{
    if (etcd->awaits_restore)
        return true;
    if (gr_etcd_holds_data(etcd))
        return gr_etcd_block(etcd, "MembersLost",
                             "all its Machines are gone; restore them, or create the EtcdadmCluster "
                             "anew to start an empty etcd");
    const json_t *unproven = json_array_get(etcd->unproven, 0);
    if (unproven)
        return gr_etcd_block(etcd, "UnknownMember", "Machine %s has this cluster's labels, but is not known to be its "
                                                    "member; delete it, or take the labels off",
                             gr_name_of(unproven));
    return false;
}

static void report_unproven(struct etcd *etcd)
{
    if (etcd->awaits_restore) /* its address may be yet to come */
        return;
    gr_each(machine, etcd->unproven)
        gr_kube_event(etcd->kube, etcd->as_read, GR_WARNING, "MachineNotAdopted",
                      gr_kube_format(etcd->kube,
                                     "Machine %s has this cluster's labels, but is not known to be its member",
                                     gr_name_of(machine)));
}

static bool check_and_advance(struct etcd *etcd, gr_error *err)
{
    if (!etcd->member_count) {
        if (!gr_etcd_finish_restore(etcd, err))
            return false;
        if (must_not_start(etcd))
            return gr_etcd_update_status(etcd, err);
    }
    if (!prepare_certificates(etcd, err) || !gr_etcd_check_health(etcd, err))
        return false;

    gr_capi_mark_true(etcd->draft, UNBLOCKED); /* unless a step below finds otherwise */
    gr_error later;
    bool ok = advance(etcd, err);
    report_unproven(etcd);
    return gr_error_also(ok, err, gr_etcd_update_status(etcd, &later), &later);
}

static bool run(struct etcd *etcd, gr_error *err)
{
    if (!gr_etcd_list_members(etcd, err) || !gr_etcd_claim_listed(etcd, err))
        return false;
    if (!gr_etcd_find_outdated(etcd, err) || !gr_etcd_recover(etcd, err))
        return false;

    gr_error later;
    bool ok = gr_etcd_adopt_parts(etcd, err);
    ok = gr_error_also(ok, err, check_and_advance(etcd, &later), &later);
    ok = gr_error_also(ok, err, gr_etcd_clear_abandoned(etcd, &later), &later);
    gr_etcd_update_roster(etcd);
    ok = gr_error_also(ok, err, gr_etcd_save(etcd, &later), &later);

    etcd->pass->requeue_after_ms = next_pass_ms(etcd, ok, err);
    return ok;
}

/* From here on, changes are made to a draft of the object as it now is. */
static void begin_draft(struct etcd *etcd)
{
    etcd->as_read = etcd->pass->object;
    etcd->draft = gr_kube_draft(etcd->kube, etcd->as_read);
}

bool gr_etcd_reconcile(struct gr_pass *pass, gr_error *err)
{
    gr_cleanup(free_etcd) struct etcd etcd = {.pass = pass, .kube = pass->kube, .options = pass->unit->state};
    begin_draft(&etcd);
    gr_etcd_read_roster(&etcd);
    if (!gr_etcd_find_cluster(&etcd, err))
        return false;
    if (gr_capi_is_paused(etcd.cluster, pass->object))
        return gr_pass_wait(pass, 0, "paused");
    if (gr_is_deleting(pass->object))
        return gr_etcd_tear_down(&etcd, err);
    if (!etcd.cluster)
        return gr_pass_wait(pass, 0, "waiting for an owner Cluster");

    if (!gr_etcd_rejoin_cluster(&etcd, err))
        return false;
    if (!gr_capi_is_infrastructure_ready(etcd.cluster))
        return gr_pass_wait(pass, WAIT_FOR_CLUSTER, "waiting for the Cluster's infrastructure");
    if (!gr_is_label_value(pass->key.name) || !gr_is_label_value(etcd.cluster_name)) {
        gr_fail(err, GR_INVALID, "its name, or its Cluster's, is too long for a label");
        gr_kube_event(etcd.kube, pass->object, GR_WARNING, "NameTooLong", err->text);
        return gr_pass_give_up(pass);
    }
    if (!gr_etcd_add_finalizer(&etcd, err))
        return false;

    begin_draft(&etcd);
    if (gr_is_deleting(etcd.as_read)) /* a write above met a conflict, and read it again */
        return gr_etcd_tear_down(&etcd, err);

    const json_t *replicas = gr_get(etcd.as_read, "spec", "replicas");
    int64_t wanted = gr_is_set(replicas) ? json_integer_value(replicas) : 1;
    if (wanted < 1) {
        gr_etcd_block(&etcd, "InvalidReplicas", "spec.replicas must be at least 1");
        return gr_etcd_save(&etcd, err);
    }
    etcd.replicas = (size_t)wanted;
    return run(&etcd, err);
}

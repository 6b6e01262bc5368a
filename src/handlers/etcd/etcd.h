/* EtcdadmCluster: one Machine for each member of an etcd cluster.
 * Safety comes before progress: when in doubt a pass waits, and a condition says why.
 *
 * reconcile.c has the steps of a pass, and is the place to start reading. Each member is three objects of one name:
 * a Machine, its EtcdadmConfig, and a "clone" of the infrastructure template. The last two are its "parts".
 * Below, each file's functions follow its name. */
#pragma once

#include <grapnel/base/clock.h>
#include <grapnel/capi/cluster.h>
#include <grapnel/capi/conditions.h>
#include <grapnel/engine/pass.h>
#include <grapnel/net/http.h>
#include <grapnel/net/pki.h>

#define ETCD_GROUP "etcdcluster.cluster.x-k8s.io"
#define ETCD_API ETCD_GROUP "/v1beta1"
#define ETCD_CONFIG_GROUP "bootstrap.cluster.x-k8s.io"
#define ETCD_CONFIG_API ETCD_CONFIG_GROUP "/v1beta1"
#define ETCD_LABEL GR_CAPI_GROUP "/etcd-cluster"
#define ETCD_JOINED_LABEL GR_CAPI_GROUP "/etcd-ready"
#define UPGRADE_COMPLETE "controlplane.cluster.x-k8s.io/upgrade-complete"
#define INTENT "grapnel/etcd-intent"
#define FAILURES "grapnel/etcd-failures"
#define MEMBER_ID "grapnel/etcd-member-id"

/* The types of the conditions, and one reason. */
#define UP_TO_DATE "EtcdMachinesSpecUpToDate"
#define CERTIFICATES "EtcdCertificatesAvailable"
#define MACHINES_READY "EtcdMachinesReady"
#define RESIZED "EtcdClusterResizeCompleted"
#define INITIALIZED "Initialized"
#define NO_RETIRED "EtcdClusterHasNoOutdatedMachines"
#define ENDPOINTS "EtcdEndpointsAvailable"
#define UNBLOCKED "EtcdChangesUnblocked"
#define ROLLING "EtcdRollingUpdateInProgress"

struct etcd_options {
    bool hands_over;            /* does what EKS Anywhere's fork of Cluster API would */
    bool removes_when_replaced; /* rather than when the control plane has rolled */
    int64_t check_interval_ms;
    int64_t retry_interval_ms;
    int64_t settle_ms; /* how long a new member must have existed before a roll relies on it */
    int64_t probe_timeout_ms;
};

/* A member's traits. */
enum {
    OWNED = 1 << 0, /* otherwise retired: replaced, but still serving */
    DELETING = 1 << 1,
    OUTDATED = 1 << 2,
    JOINED = 1 << 3,      /* it has been healthy once */
    HEALTHY = 1 << 4,     /* a voter of this etcd cluster, which answers */
    FAILING = 1 << 5,     /* it was probed, and did not answer well */
    DEAD = 1 << 6,        /* it has been failing for long enough to be replaced */
    MARKED = 1 << 7,      /* its user wants it to go first */
    LEARNER = 1 << 8,     /* it answers, but has no vote and serves no clients */
    SEPARATE = 1 << 9,    /* it answers, but for another etcd cluster */
    INCOMPLETE = 1 << 10, /* its EtcdadmConfig or its clone is missing */
    FALTERING = 1 << 11,  /* it is failing, but has not yet failed two checks */
};

struct member {
    const json_t *machine;
    const json_t *config; /* NULL if it is missing */
    const json_t *clone;  /* likewise */
    const char *id;       /* etcd's id for it, if it told us in this pass */
    const char *etcd_id;  /* and that of its etcd cluster */
    unsigned traits;
};

/* What the EtcdadmCluster remembers of itself. See roster.c. */
struct roster {
    bool exists;
    const char *uid; /* the EtcdadmCluster's own, when the roster was written */
    const char *cluster_name;
    const char *etcd_id;
    bool was_complete;
    const json_t *owned;   /* each Machine's uid, by name */
    const json_t *retired; /* likewise */
};

/* One pass's view. Objects are lent by the session. */
struct etcd {
    struct gr_pass *pass;
    struct gr_kube *kube;
    const struct etcd_options *options;
    const json_t *as_read; /* the EtcdadmCluster, from before its Machines were listed */
    json_t *draft;         /* the EtcdadmCluster as it will be saved at the end of the pass */
    const json_t *cluster;
    const char *cluster_name;
    size_t replicas;
    struct gr_key_pair ca;
    struct gr_key_pair client;
    struct member *members; /* oldest first */
    size_t member_count;
    json_t *unproven;    /* Machines that have our labels and no owner, and nothing else to show */
    const char *etcd_id; /* the id of the etcd cluster, if it is known */
    struct roster roster;
    bool is_restored;    /* this pass found it restored, and not yet recovered */
    bool awaits_restore; /* and some of it is still missing */
    bool changed;        /* this pass changed the membership */
};

#define each_member(member, etcd) gr_each_of(member, (etcd)->members, (etcd)->member_count)

/* Whether a member has all the traits in `with`, and none in `without`. */
static inline bool has_traits(const struct member *member, unsigned with, unsigned without)
{
    return (member->traits & (with | without)) == with;
}

static inline void remove_trait(struct member *member, unsigned trait)
{
    member->traits &= ~trait;
}

/* The reference to an EtcdadmCluster among an object's owners, or NULL. */
static inline const json_t *get_etcd_owner(const json_t *object)
{
    return gr_get_owner(object, ETCD_GROUP, "EtcdadmCluster");
}

/* The EtcdadmConfig that belongs with a clone. */
static inline struct gr_ref config_ref_beside(struct gr_ref clone)
{
    return (struct gr_ref){ETCD_CONFIG_API, "EtcdadmConfig", .namespace = clone.namespace, .name = clone.name};
}

/* address.c: no I/O */

/* The host by which a Machine is reached, or NULL. */
const char *gr_etcd_get_address(const json_t *machine);
struct gr_name gr_etcd_client_url(const char *host);

/* Whether the host of a URL is one of the Machine's addresses. */
bool gr_etcd_url_is_of(const char *url, const json_t *machine);

/* Whether an entry of etcd's member list is the Machine's. */
bool gr_etcd_is_entry_of(const json_t *entry, const json_t *machine);

/* The first URL in one of the lists of an entry of etcd's member list. NULL if there is none. */
const char *gr_etcd_get_first_url(const json_t *entry, const char *list);

/* Whether text is an IP address or a DNS name, and so can be put in a URL. */
bool gr_etcd_is_host(const char *text);

/* members.c */
json_t *gr_etcd_labels_new(const struct etcd *etcd);
bool gr_etcd_has_our_labels(const struct etcd *etcd, const json_t *object);
int gr_etcd_compare_age(const json_t *a, const json_t *b);
bool gr_etcd_add_member(struct etcd *etcd, const json_t *machine, gr_error *err); /* moves the others */
bool gr_etcd_find_outdated(struct etcd *etcd, gr_error *err);
struct member *gr_etcd_get_named(const struct etcd *etcd, const char *name);
size_t gr_etcd_count(const struct etcd *etcd, unsigned with, unsigned without);
struct member *gr_etcd_get_oldest(const struct etcd *etcd, unsigned with, unsigned without);
bool gr_etcd_is_rolling(const struct etcd *etcd);
bool gr_etcd_has_settled(const struct etcd *etcd, const struct member *member);
struct gr_ref gr_etcd_template_ref(const struct etcd *etcd);

/* The Machine that an entry of etcd's member list belongs to, or NULL. */
const struct member *gr_etcd_get_member_of(const struct etcd *etcd, const json_t *entry);

/* Whether it has a controller, or an EtcdadmCluster for an owner, that cannot be this one. */
bool gr_etcd_is_anothers(const struct etcd *etcd, const json_t *object);

/* Whether the retired members have been replaced, and clients no longer need them. */
bool gr_etcd_may_remove_retired(const struct etcd *etcd);

/* Whether any member has ever served. */
bool gr_etcd_holds_data(const struct etcd *etcd);

/* Whether another Machine is needed, to reach `replicas` or to roll a single member. */
bool gr_etcd_needs_member(const struct etcd *etcd);

/* The client URLs of the healthy, owned members, sorted, as an array. */
json_t *gr_etcd_endpoints_new(const struct etcd *etcd);
const char *gr_etcd_join_endpoints(const struct etcd *etcd); /* with commas; lent by the session */

/* roster.c */
void gr_etcd_read_roster(struct etcd *etcd);

/* Gives a new EtcdadmCluster its finalizer and an empty roster, in one write. */
bool gr_etcd_add_finalizer(struct etcd *etcd, gr_error *err);

/* Stores that a restore is under way, so that later passes know. Replaces as_read and the draft. */
bool gr_etcd_record_restore(struct etcd *etcd, gr_error *err);

/* Puts the members of this pass in the draft's roster, unless a restore is under way. */
void gr_etcd_update_roster(struct etcd *etcd);
bool gr_etcd_is_roster_restored(const struct etcd *etcd);
bool gr_etcd_is_roster_empty(const struct etcd *etcd);

/* The uid that the roster has for a Machine of this name, or NULL. */
const char *gr_etcd_get_recorded_uid(const struct etcd *etcd, const json_t *machine);

/* claim.c */

/* Lists the Machines with our labels, and sorts them into members and unproven ones. */
bool gr_etcd_list_members(struct etcd *etcd, gr_error *err);

/* Makes members of the unproven Machines that etcd lists, under our CA. */
bool gr_etcd_claim_listed(struct etcd *etcd, gr_error *err);

/* Whether the EtcdadmCluster itself came from a backup. */
bool gr_etcd_arrived_restored(const struct etcd *etcd);

/* Sets the Cluster and its name, from the owner reference or from what is left when that is lost. */
bool gr_etcd_find_cluster(struct etcd *etcd, gr_error *err);

/* Adds an owner, in place of a stale reference to it. GR_CONFLICT if the owner has been deleted meanwhile. */
bool gr_etcd_adopt(struct etcd *etcd, const json_t **object, const json_t *owner, enum gr_ownership ownership,
                   gr_error *err);

/* The same for a member's EtcdadmConfig or clone, if it needs that; and for those of all members. */
bool gr_etcd_adopt_part(struct etcd *etcd, const json_t **part, gr_error *err);
bool gr_etcd_adopt_parts(struct etcd *etcd, gr_error *err);

/* restore.c */

/* Gives the EtcdadmCluster its owner back, and the Cluster its condition. */
bool gr_etcd_rejoin_cluster(struct etcd *etcd, gr_error *err);

/* Finds out whether there was a restore, and adopts the Machines that have arrived. */
bool gr_etcd_recover(struct etcd *etcd, gr_error *err);

/* Clears awaits_restore if nothing is missing, and otherwise says what is. Needs the members' health. */
bool gr_etcd_finish_restore(struct etcd *etcd, gr_error *err);

/* teardown.c */

/* Deletes the Machines, unless the deletion orphans them, and then releases the EtcdadmCluster. */
bool gr_etcd_tear_down(struct etcd *etcd, gr_error *err);

/* placement.c: no I/O */

/* The failure domain for a new member, or NULL if the Cluster has none. Borrowed from it. */
const char *gr_etcd_choose_domain(const struct etcd *etcd);

/* The owned Machine that a roll retires next. */
struct member *gr_etcd_choose_leaver(const struct etcd *etcd);

/* The owned Machine to remove when there are too many: the one that etcd would miss least. */
struct member *gr_etcd_choose_surplus(const struct etcd *etcd);

/* gateway.c: etcd's JSON gateway */
bool gr_etcd_is_healthy(struct etcd *etcd, const char *host);

/* A member's account of itself. False if the host did not reply. *status is NULL if its gateway refused. */
bool gr_etcd_ask_status(struct etcd *etcd, const char *host, const json_t **status);

/* Each returns the members, as an array. */
const json_t *gr_etcd_ask_members(struct etcd *etcd, const char *host, gr_error *err);
const json_t *gr_etcd_ask_removal(struct etcd *etcd, const char *host, const char *id, gr_error *err);

/* health.c: probes each member, and keeps its label and its count of failures. */
bool gr_etcd_check_health(struct etcd *etcd, gr_error *err);

/* secrets.c */

/* Loads the CA and the client certificate, making or renewing what needs it.
 * GR_INVALID: the CA is unusable. */
bool gr_etcd_ensure_certificates(struct etcd *etcd, bool reissue, gr_error *err);

/* Sets keys of the Secret that tells new members where to join. urls may be NULL. */
bool gr_etcd_publish(struct etcd *etcd, const char *address, const char *urls, gr_error *err);

/* A host that the same Secret names, and at which etcd answers under our CA. *host is NULL if there is none. */
bool gr_etcd_find_published(struct etcd *etcd, const char **host, gr_error *err);

/* intent.c: one change of membership at a time */

/* The JSON in an annotation; NULL if there is none, or it is not JSON. */
json_t *gr_etcd_note_new(const json_t *object, const char *annotation);
void gr_etcd_put_note(json_t *object, const char *annotation, const json_t *note);

/* The recorded change, or NULL. */
const json_t *gr_etcd_get_intent(struct etcd *etcd);

/* The clone that an intent to create makes. The EtcdadmConfig and the Machine have the same name. */
struct gr_ref gr_etcd_clone_ref(const struct etcd *etcd, const json_t *intent);

/* Takes intent. GR_CONFLICT if the EtcdadmCluster has changed since its Machines were listed. */
const json_t *gr_etcd_record(struct etcd *etcd, json_t *intent, gr_error *err);

/* GR_CONFLICT if it is no longer recorded, or the EtcdadmCluster is now being deleted. */
bool gr_etcd_confirm(struct etcd *etcd, const json_t *intent, gr_error *err);
bool gr_etcd_drop(struct etcd *etcd, const json_t *intent, gr_error *err);

/* Drops it and puts the note in an annotation, in one write. Does neither if it is no longer recorded. */
bool gr_etcd_exchange(struct etcd *etcd, const json_t *intent, const char *annotation, const json_t *note,
                      gr_error *err);

/* Ends a pass that must wait, saying why in a condition. Returns true. */
bool gr_etcd_block(struct etcd *etcd, const char *reason, const char *fmt, ...) GR_PRINTF(3, 4);

/* The same for an error, with an Event. Returns false. */
bool gr_etcd_report(struct etcd *etcd, const char *reason, const gr_error *err);

/* create.c and remove.c. With an intent they resume it; otherwise they record one. */
bool gr_etcd_create(struct etcd *etcd, const json_t *intent, gr_error *err);
bool gr_etcd_remove(struct etcd *etcd, struct member *target, const char *why, gr_error *err);
bool gr_etcd_resume_removal(struct etcd *etcd, const json_t *intent, gr_error *err);

/* Whether a Machine's member is still in etcd; false also where that cannot be told. */
bool gr_etcd_is_still_member(struct etcd *etcd, const struct member *member);

/* abandon.c */

/* Drops an intent to create, deletes what was made for it, and notes that more may yet land. */
bool gr_etcd_abandon(struct etcd *etcd, const json_t *intent, gr_error *err);

/* Deletes the clone and the EtcdadmConfig of a member whose intent is gone, unless its Machine was made. */
bool gr_etcd_withdraw(struct etcd *etcd, struct gr_ref clone, gr_error *err);

/* A Machine that landed after its member was given up and its other objects were deleted, or NULL. */
struct member *gr_etcd_get_latecomer(const struct etcd *etcd);

/* Withdraws what landed for each note whose time is up, and takes the note off the draft. */
bool gr_etcd_clear_abandoned(struct etcd *etcd, gr_error *err);

/* decide.c: makes at most one change. */
bool gr_etcd_decide(struct etcd *etcd, gr_error *err);

/* handover.c */

/* On stock, the Cluster's condition tells the bootstrap provider to join rather than to start afresh. */
bool gr_etcd_tell_cluster(struct etcd *etcd, bool initialized, gr_error *err);
bool gr_etcd_hand_over(struct etcd *etcd, gr_error *err);

/* Whether a new Machine would join the members that there are. */
bool gr_etcd_is_handed_over(const struct etcd *etcd);

/* Once the cluster has been complete, points new members at the healthy ones. */
bool gr_etcd_publish_members(struct etcd *etcd, gr_error *err);

/* status.c */
bool gr_etcd_update_status(struct etcd *etcd, gr_error *err);
bool gr_etcd_save(struct etcd *etcd, gr_error *err);

/* reconcile.c */
bool gr_etcd_reconcile(struct gr_pass *pass, gr_error *err);

/* OCI Service Mesh: one state machine, and a table that describes the seven kinds to it.
 *
 * Each Kubernetes object stands for a resource in OCI's control plane, which is called its "remote". An OCID is a
 * remote's id. reconcile.c has the steps of a pass, and is the place to start reading. */
#pragma once

#include <grapnel/base/clock.h>
#include <grapnel/engine/pass.h>
#include <grapnel/engine/review.h>
#include <grapnel/kube/condition.h>

#include "oci.h"

#define MESH_GROUP "servicemesh.oci.oracle.com"
#define MESH_API MESH_GROUP "/v1beta1"
#define MESH_FINALIZER "finalizers.oci.oracle.com/oci-resources"
#define MESH_RECORD "grapnel/mesh-remote"
#define DEPENDENCIES "ServiceMeshDependenciesActive"
#define CONFIGURED "ServiceMeshConfigured"
#define ACTIVE "ServiceMeshActive"
#define TOKEN "opcRetryToken"

struct mesh_options {
    struct oci_options oci;
    int64_t retry_ms;
};

/* Objects of another kind that hold a deletion back while a field of their status has the id. */
struct blocker {
    const char *plural;
    const char *status_field;
    const char *words; /* what messages call them */
};

struct mesh_kind {
    const char *kind;
    const char *plural;
    const char *collection; /* in OCI's URLs */
    const char *words;      /* what messages call it */
    const char *field;      /* under which others refer to it; its id is status.<field>Id */
    const char *finalizer;  /* its own, held until nothing blocks its deletion */
    const struct mesh_kind *parent;
    const char *const *copied;      /* the fields that go from spec into a request's body */
    const char *rule_ids;           /* the field of status for the ids that its rules refer to */
    const char *mtls_status;        /* the field of status that mirrors the remote's mtls */
    const char *const *mtls_fields; /* those of it that are mirrored */
    const struct blocker *blockers; /* ends with a zeroed row */
};

enum {
    MESH,
    VIRTUAL_SERVICE,
    VIRTUAL_DEPLOYMENT,
    SERVICE_ROUTES,
    ACCESS_POLICY,
    INGRESS_GATEWAY,
    GATEWAY_ROUTES,
    KIND_COUNT
};
extern const struct mesh_kind gr_mesh_kinds[KIND_COUNT];
const struct mesh_kind *gr_mesh_kind_of(const char *plural);

/* "<field>Id". */
struct gr_name gr_mesh_id_field(const struct mesh_kind *kind);
#define gr_mesh_get_id(object, kind) gr_or(gr_get_str(object, "status", gr_mesh_id_field(kind).text), NULL)

#define gr_mesh_is(object, type, state) gr_condition_is(gr_get(object, "status", "conditions"), type, state)

/* references.c */

/* One {id} or {ref: {name, namespace}} in a spec. */
struct reference {
    const struct mesh_kind *kind;
    json_t *value;
    const char *side; /* "source" or "destination" in an access rule; NULL in a route rule */
    size_t rule;      /* the rule's index */
    size_t position;  /* among a route's destinations */
    char path[96];    /* below spec, for messages */
};

/* Those in a spec's rules, in order. The array is the caller's to free. */
struct reference *gr_mesh_rule_references_new(const json_t *spec, size_t *count);
struct reference gr_mesh_parent_reference(const struct mesh_kind *kind, const json_t *spec);

/* The object that a reference by name leads to. */
struct gr_ref gr_mesh_target(const struct reference *reference, const json_t *referrer);

/* The keys under which a route rule can have its one route, ending in NULL; and that route's destinations. */
extern const char *const gr_mesh_route_types[];
const json_t *gr_mesh_get_destinations(const json_t *rule);

/* body.c: no I/O */
json_t *gr_mesh_remote_name_new(const json_t *object);

/* From the spec, and the ids in status. remote is NULL for a create. */
json_t *gr_mesh_body_new(const struct mesh_kind *kind, const json_t *object, const json_t *remote);

/* One pass's view. Objects are lent by the session. */
struct mesh {
    struct gr_pass *pass;
    struct gr_kube *kube;
    const struct mesh_options *options;
    const struct mesh_kind *kind;
    json_t *draft;          /* the object, with its status as it is to be saved */
    json_t *resolved;       /* the object, with the ids that its references lead to in its status */
    struct oci_fault fault; /* of the last request that failed */
};

/* The name that an object's remote has, lent by the session. */
static inline const char *gr_mesh_get_remote_name(struct mesh *mesh, const json_t *object)
{
    return json_string_value(gr_put_in_session(mesh->kube, gr_mesh_remote_name_new(object)));
}

/* A request that reads one remote. */
static inline struct oci_request request_to_get(const struct mesh_kind *kind, const char *id)
{
    return (struct oci_request){.method = "GET", .kind = kind->kind, .collection = kind->collection, .id = id};
}

static inline bool is_gone(const json_t *remote)
{
    return gr_is_one_of(gr_get_str(remote, "lifecycleState"), "DELETING", "DELETED");
}

/* status.c. The first sets a condition, and the next two read and set its observedGeneration. The last sets ACTIVE
 * from a remote's lifecycleState, and ends the pass. */
void gr_mesh_set(struct mesh *mesh, const char *type, const char *status, const char *reason, const char *message);
int64_t gr_mesh_observed(const struct mesh *mesh, const char *type);
void gr_mesh_set_observed(struct mesh *mesh, const char *type, int64_t generation);
void gr_mesh_set_active(struct mesh *mesh, const char *state);

/* Sets a condition from mesh->fault, and ends the pass as it deserves. Returns false. */
bool gr_mesh_fail(struct mesh *mesh, const char *type, const gr_error *err);
bool gr_mesh_save(struct mesh *mesh, gr_error *err);

/* Writes the draft's status under resourceVersion: GR_CONFLICT if the object has changed. Starts a new draft. */
bool gr_mesh_store_status(struct mesh *mesh, gr_error *err);

/* Copies into status what its references led to; or if from is NULL, drops that. */
void gr_mesh_set_related(struct mesh *mesh, const json_t *from);

/* Sends a request about the object's own remote; with no id, a create. */
const json_t *gr_mesh_send(struct mesh *mesh, const char *method, const char *action, const json_t *body,
                           gr_error *err);

/* dependencies.c: fills in mesh->resolved, and sets its condition. */
bool gr_mesh_resolve(struct mesh *mesh, gr_error *err);

/* identity.c */

/* What the annotation MESH_RECORD says. id is NULL if it says nothing. */
struct mesh_record {
    const char *id;
    bool is_own; /* it was written for this namespace and name */
};
struct mesh_record gr_mesh_record_of(const json_t *object);

/* The other object in this cluster that has that remote, or NULL. */
bool gr_mesh_find_holder(struct mesh *mesh, const char *id, const json_t **holder, gr_error *err);

/* Records the id that is in status, or drops a status that was copied from another object.
 * The draft must have no unsaved changes. */
bool gr_mesh_confirm_identity(struct mesh *mesh, gr_error *err);

/* Reports err as the reason why the object's remote is not known, and ends the pass. Returns false. */
bool gr_mesh_stop_in_doubt(struct mesh *mesh, gr_error *err);

/* Whether a remote is under another parent than the one that the object refers to. */
bool gr_mesh_has_other_parent(const struct mesh *mesh, const json_t *remote);

/* The remote that the object's own record names, or NULL if it has no such record or that remote is gone. */
bool gr_mesh_find_recorded(struct mesh *mesh, const json_t **remote, gr_error *err);

/* recover.c */

/* Puts the id back in status if the object already has a remote. With no id afterwards, it is safe to create. */
bool gr_mesh_recover(struct mesh *mesh, gr_error *err);

/* delete.c */
bool gr_mesh_delete(struct mesh *mesh, gr_error *err);

/* reconcile.c */
bool gr_mesh_reconcile(struct gr_pass *pass, gr_error *err);

/* admit.c */
bool gr_mesh_validate(struct gr_review *review, gr_error *err);

/* checks.c: the kind's own rules at admission. Fails with GR_FORBIDDEN to deny. */
bool gr_mesh_check_kind(struct gr_review *review, const struct mesh_kind *kind, gr_error *err);

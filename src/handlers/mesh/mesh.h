/* OCI Service Mesh: one state machine, and seven descriptions that it reads. */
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
    const char *plural, *status_field, *words;
};

struct mesh_kind {
    const char *kind, *plural, *collection, *words;
    const char *field;     /* under which others refer to it; its id is status.<field>Id */
    const char *finalizer; /* its own, held until nothing blocks its deletion */
    const struct mesh_kind *parent;
    const char *const *copied; /* from spec into the body */
    const char *rule_ids;      /* the field of status for the ids that its rules refer to */
    const char *mtls_status;
    const char *const *mtls_fields;
    const struct blocker *blockers; /* ends with a zeroed row */

    /* Its own rules at admission. Fails with GR_FORBIDDEN to deny. */
    bool (*check)(struct gr_review *review, gr_error *err);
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
    const char *side; /* in an access rule */
    size_t rule, position;
    char path[96]; /* below spec */
};

/* Those in a spec's rules, in order. The array is the caller's to free. */
struct reference *gr_mesh_rule_references_new(const json_t *spec, size_t *count);
struct reference gr_mesh_parent_reference(const struct mesh_kind *kind, const json_t *spec);

/* The object that a reference by name leads to. */
struct gr_ref gr_mesh_target(const struct reference *reference, const json_t *referrer);

/* A route rule's one route, and how many it has. */
const json_t *gr_mesh_get_route(const json_t *rule, size_t *count);

/* body.c: no I/O */
json_t *gr_mesh_remote_name_new(const json_t *object);

/* From the spec, and the ids in status. remote is NULL for a create. */
json_t *gr_mesh_body_new(const struct mesh_kind *kind, const json_t *object, const json_t *remote);

/* The state machine. */
struct mesh {
    struct gr_pass *pass;
    struct gr_kube *kube;
    const struct mesh_options *options;
    const struct mesh_kind *kind;
    json_t *draft;    /* the object, with its status as it is to be saved */
    json_t *resolved; /* the object, with the ids that its references lead to in its status */
    struct oci_fault fault;
};

/* status.c */
void gr_mesh_set(struct mesh *m, const char *type, const char *status, const char *reason, const char *message);
int64_t gr_mesh_observed(const struct mesh *m, const char *type);
void gr_mesh_set_observed(struct mesh *m, const char *type, int64_t generation);
void gr_mesh_set_active(struct mesh *m, const char *state);

/* Sets a condition from m->fault, and ends the pass as it deserves. Returns false. */
bool gr_mesh_fail(struct mesh *m, const char *type, const gr_error *err);
bool gr_mesh_save(struct mesh *m, gr_error *err);

/* Writes the draft's status under resourceVersion: GR_CONFLICT if the object has changed. Starts a new draft. */
bool gr_mesh_store_status(struct mesh *m, gr_error *err);

/* Copies into status what its references led to; or if from is NULL, drops that. */
void gr_mesh_set_related(struct mesh *m, const json_t *from);

/* Sends a request about the object's own remote; with no id, a create. */
const json_t *gr_mesh_send(struct mesh *m, const char *method, const char *action, const json_t *body, gr_error *err);

/* dependencies.c: fills in m->resolved, and sets its condition. */
bool gr_mesh_resolve(struct mesh *m, gr_error *err);

/* identity.c */

/* What the annotation MESH_RECORD says. id is NULL if it says nothing. */
struct mesh_record {
    const char *id;
    bool is_own; /* it was written for this namespace and name */
};
struct mesh_record gr_mesh_record_of(const json_t *object);

/* The other object in this cluster that has that remote, or NULL. */
bool gr_mesh_find_holder(struct mesh *m, const char *id, const json_t **holder, gr_error *err);

/* Records the id that is in status, or drops a status that was copied from another object.
 * The draft must have no unsaved changes. */
bool gr_mesh_confirm_identity(struct mesh *m, gr_error *err);

/* Reports err as the reason why the object's remote is not known, and ends the pass. Returns false. */
bool gr_mesh_stop_in_doubt(struct mesh *m, gr_error *err);

/* recover.c */

/* The remote that the object's own record names, or NULL if it has no such record or that remote is gone. */
bool gr_mesh_find_recorded(struct mesh *m, const json_t **remote, gr_error *err);

/* Puts the id back in status if the object already has a remote. With no id afterwards, it is safe to create. */
bool gr_mesh_recover(struct mesh *m, gr_error *err);

bool gr_mesh_delete(struct mesh *m, gr_error *err);
bool gr_mesh_reconcile(struct gr_pass *pass, gr_error *err);

/* admit.c and checks.c */
bool gr_mesh_validate(struct gr_review *review, gr_error *err);
bool gr_mesh_check_mesh(struct gr_review *review, gr_error *err);
bool gr_mesh_check_service(struct gr_review *review, gr_error *err);
bool gr_mesh_check_deployment(struct gr_review *review, gr_error *err);
bool gr_mesh_check_routes(struct gr_review *review, gr_error *err);
bool gr_mesh_check_policy(struct gr_review *review, gr_error *err);
bool gr_mesh_check_gateway(struct gr_review *review, gr_error *err);

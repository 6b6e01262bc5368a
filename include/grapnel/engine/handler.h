/* The handler contract. A handler is one table row; routing, manifests, the sweep,
 * metrics and help all read it. Handlers know nothing of HTTP.
 *
 * Hooks run on many threads at once, so a unit does not change after it has loaded. */
#pragma once

#include <grapnel/engine/call.h>
#include <grapnel/engine/match.h>
#include <grapnel/engine/requirements.h>

struct gr_review;
struct gr_pass;
struct gr_unit;

/* When a hook runs. The first two are admission. */
enum gr_role {
    GR_MUTATES,
    GR_VALIDATES,
    GR_OBSERVES,   /* after a stored change: wakes the objects that depend on it */
    GR_RECONCILES, /* after a stored change, in sweeps, and on request */
    GR_ROLE_COUNT,
};

/* Which writes a hook outside admission hears of. Each has a webhook of its own, since each needs another selector. */
enum gr_feed {
    GR_OBJECTS,
    GR_CHILDREN,     /* what its unit created. This counts only while no watch is following them */
    GR_SUBRESOURCES, /* other than status; these need not carry the object, so no selector can apply. It needs no run */
};

/* One function of a handler, and when to call it. */
struct gr_hook {
    enum gr_role role;
    const char *api_version; /* its version may be a star */
    const char *resource;    /* a plural */

    /* Admission. To deny is to succeed: an error means that no verdict was reached. */
    bool (*admit)(struct gr_review *review, gr_error *err);
    /* Marks what admit reads or writes in the request. NULL: both objects, whole. */
    void (*project)(const struct gr_unit *unit, struct gr_projection *request);
    /* Optional. Reports an error that the unit does not ignore, in place of a denial. */
    void (*report_error)(struct gr_review *review, const gr_error *err);

    /* The other two roles. See pass.h. */
    bool (*run)(struct gr_pass *pass, gr_error *err);
    const char *status_condition;  /* CEL: which writes to /status to observe; NULL for none */
    const char *const *finalizers; /* those that run may add */

    uint8_t feed;         /* enum gr_feed */
    uint8_t operations;   /* 0: CREATE and UPDATE, and outside admission DELETE too */
    bool for_finalizers;  /* admit only looks after finalizers, so a unit that does not reconcile leaves it out */
    bool guards_releases; /* admit may refuse an update that only removes finalizers or owners */
    bool begins_change;   /* admit often edits nothing, and calls gr_change_begin before it does */
    bool runs_when_gone;  /* run reconciles a missing object too, as NULL */
};

/* Tables end with a zeroed row, and may be NULL. */
struct gr_handler {
    const char *name;
    const char *summary;
    bool runs_policies; /* its units come from the policy layer, and not from a Handler document of its name */
    bool reconciles_by_default;
    const struct gr_option *options; /* the fields of spec */
    const struct gr_hook *hooks;
    const struct gr_right *rights;             /* in the management cluster, beyond reading what its hooks name */
    const struct gr_operation_row *operations; /* each brings the right that it names */

    /* Optional. Checks spec further, sets unit->state, and adds what the tables cannot say. */
    void (*load)(struct gr_unit *unit, struct gr_node spec);
    void (*unload)(void *state);

    /* Optional. Adds the finalizers that the hooks' table cannot name. */
    void (*list_finalizers)(struct gr_resource_set *held);
};

/* A hook in force for one unit. */
struct gr_subscription {
    const struct gr_hook *hook;
    const struct gr_unit *unit;
    struct gr_match *match;
    struct gr_series *results; /* its metric, with a slot for each enum gr_result */

    /* What a mutating hook reads or writes in a request, once its unit is finished. NULL stands for all of it. */
    struct gr_projection *reach;
};

/* Where a unit was written, in the terms of its own format. No string is NULL. */
struct gr_origin {
    const char *engine;    /* "Kubernetes", "Kyverno" or "Gatekeeper"; "" for grapnel's own documents */
    const char *kind;      /* such as Rule, ValidatingPolicy, or a Constraint's kind */
    const char *namespace; /* of a namespaced policy */
    const char *name;
    const char *binding; /* the name of an in-tree policy's binding */
};

/* One configuration document, loaded: a handler that is on, or a policy. A policy has a unit for each binding. */
struct gr_unit {
    const struct gr_handler *handler;
    json_t *document;
    const char *name; /* as in metrics: NAME, NAMESPACE/NAME or NAME/BINDING. Two kinds may share one */
    struct gr_origin origin;
    const json_t *spec;
    void *state; /* the handler's own, freed by its unload */

    bool admits;
    bool reconciles;
    bool converts;        /* it is a Conversion, which has no hooks */
    bool ignores_failure; /* an error in admission is a warning, and not a denial */
    bool only_advises;    /* it can neither deny nor mutate, so no write need fail while it is down */
    bool mutates_once;    /* the API server must not reinvoke it */
    bool mutates_twice;   /* once more within a review, after the other units, if the object has changed */
    bool is_driven;       /* Metacontroller applies it, and we do not */
    bool reveals_secrets; /* to whoever can send a review */
    bool skips_admission; /* it is in no webhook, and runs only in audits and simulations */
    bool skips_audit;

    struct gr_subscription *subscriptions;
    size_t subscription_count;
    struct gr_requirements needs;
    struct gr_series *calls;  /* its results, if a protocol of its own calls it; else NULL */
    struct gr_series *fights; /* its metric; NULL unless it has a hook that reconciles */
};

/* For a handler's load. Takes constraints, which are matchConstraints that say where the hook applies. */
void gr_unit_put_subscription(struct gr_unit *unit, const struct gr_hook *hook, json_t *constraints);
void gr_unit_count_calls(struct gr_unit *unit, const char *phase);
void gr_unit_grant(struct gr_unit *unit, struct gr_right right);

/* The metric of a unit that converts, with the slots of enum gr_result up to GR_RESULT_WARNED. */
struct gr_series *gr_get_conversion_results(struct gr_unit *unit);

/* For the setup, once the unit has loaded. */
void gr_unit_finish(struct gr_unit *unit);

/* For the setup, as it frees the unit. Its series then go, unless a unit of another setup has the same. */
void gr_unit_release_metrics(struct gr_unit *unit);

/* Adds the finalizers that the handler holds objects by when it reconciles. */
void gr_handler_list_finalizers(const struct gr_handler *handler, struct gr_resource_set *held);

/* Constraints for one resource. */
json_t *gr_constraints_new(const char *api_version, const char *resource, unsigned operations);

/* Says what kept the unit from acting, if the session collects such things. */
void gr_unit_explain(const struct gr_unit *unit, struct gr_kube *kube, const char *fmt, ...) GR_PRINTF(3, 4);

/* "rule NAME", "handler NAME", or for another engine's policy "KIND NAME". No two units of a setup share one. */
struct gr_name gr_unit_title(const struct gr_unit *unit);
void gr_unit_add_title(const struct gr_unit *unit, struct gr_buf *out); /* never cut short */

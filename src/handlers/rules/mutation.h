/* A rule's mutations: checked and compiled at load, then applied on any thread. */
#pragma once

#include <grapnel/engine/review.h>

/* What mutations run in. */
struct scope {
    struct gr_kube *kube;
    struct gr_review *review;
    const struct gr_unit *unit;
    const char *namespace; /* of the object; "" if it is cluster-scoped */
};

struct mutations {
    struct mutation *items;
    size_t count;
};

struct mutation {
    const struct mutator *type;
    const json_t *spec; /* the value under the type's name */
    json_t *paths;      /* of its lists: arrays of keys */
    struct mutations inner;
};

/* One kind of mutation. */
struct mutator {
    const char *name;
    enum gr_shape shape;
    void (*load)(struct mutation *m, struct gr_node spec, struct gr_unit *unit);
    void (*project)(const struct mutation *m, struct gr_projection *target);
    bool (*apply)(const struct mutation *m, const json_t *spec, struct scope *scope, json_t **target, gr_error *err);
};

extern const struct mutator gr_labels_mutator, gr_annotations_mutator, gr_owner_mutator, gr_defaults_mutator,
    gr_merge_patch_mutator, gr_json_patch_mutator, gr_list_item_mutator, gr_for_each_mutator;

void gr_mutations_load(struct mutations *list, struct gr_node source, struct gr_unit *unit);
void gr_mutations_free(struct mutations *list);
void gr_mutations_project(const struct mutations *list, struct gr_projection *target);

/* Edits *target, or replaces it. After a failure it may be partly changed. */
bool gr_mutations_apply(const struct mutations *list, struct scope *scope, json_t **target, gr_error *err);

/* Whether the API server would take the labels and annotations that differ from the
 * original's. Its own refusal would not name the rule, nor heed failurePolicy. */
bool gr_check_mutated(const json_t *object, const json_t *original, gr_error *err);

/* Grants verbs on the kind that a map names by apiVersion, kind and optionally resource. */
void gr_grant_kind(struct gr_unit *unit, const json_t *about, const char *verbs);

/* A rule's mutations: checked and compiled at load, then applied on any thread. */
#pragma once

#include "policy/scope.h"

struct mutations {
    struct mutation *items;
    size_t count;
};

struct mutation {
    const struct mutator *type;
    const json_t *spec; /* the value under the type's name */
    json_t *paths;      /* of its lists: arrays of keys */
    struct gr_template *template;
    struct gr_cel_program *when;
    struct mutations inner;
    size_t item_slot; /* of a forEach's variable; 0 if it has none */
};

/* One kind of mutation. */
struct mutator {
    const char *name;
    enum gr_shape shape;
    void (*load)(struct mutation *m, struct gr_node spec, struct compiler *c);
    void (*project)(const struct mutation *m, struct gr_projection *target, struct gr_projection *roots[]);
    bool (*apply)(const struct mutation *m, const json_t *spec, struct scope *scope, json_t **target, gr_error *err);
    bool may_be_computed; /* its whole value may be one expression */
};

extern const struct mutator gr_labels_mutator, gr_annotations_mutator, gr_owner_mutator, gr_defaults_mutator,
    gr_merge_patch_mutator, gr_json_patch_mutator, gr_list_item_mutator, gr_for_each_mutator;

void gr_mutations_load(struct mutations *list, struct gr_node source, struct compiler *c);
void gr_mutations_free(struct mutations *list);
void gr_mutations_project(const struct mutations *list, struct gr_projection *target, struct gr_projection *roots[]);

/* Whether they might change anything under that key of their target. */
bool gr_mutations_may_write(const struct mutations *list, const char *key);

/* Edits *target, or replaces it. After a failure it may be partly changed. */
bool gr_mutations_apply(const struct mutations *list, struct scope *scope, json_t **target, gr_error *err);

/* Whether the API server would take the labels and annotations that differ from the
 * original's. Its own refusal would not name the rule, nor heed failurePolicy. */
bool gr_check_mutated(const json_t *object, const json_t *original, gr_error *err);

/* Marks what a merge patch with expressions in it may touch. */
void gr_project_patch(const json_t *patch, struct gr_projection *target);

/* A number or a boolean as a string; anything else as it is. */
json_t *gr_as_text_new(const json_t *value);

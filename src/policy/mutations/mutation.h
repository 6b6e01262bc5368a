/* Mutations: checked and compiled on one thread while a policy loads, then applied on any.
 * A new type of mutation is a file in this folder, a declaration in types.h, and a row in the table in parse.c. */
#pragma once

#include "policy/scope.h"

struct mutations {
    struct mutation *items;
    size_t count;
};

struct mutation {
    const struct mutation_type *type;
    struct gr_node source;        /* the value under the type's name; after loading, use only source.value */
    struct gr_template *template; /* of that value, unless the type has nested mutations */
    struct gr_cel_program *when;  /* NULL for always */
    const char *when_text;

    struct gr_cel_program *expression; /* in place of a template, for gr_mutations_parse_cel */
    bool replaces_atomic;

    json_t *list_paths; /* for a type that works on lists: each as an array of keys */
    struct mutations nested;
    size_t item_slot; /* the number of the name by which nested mutations know their item, or NO_ITEM_SLOT */
};

struct write;
struct write_visitor;

/* Below, a mutation's target is the object, or inside a forEach, one item of a list. */
struct mutation_type {
    const char *name;
    const char *help; /* this and holds are as in struct gr_option */
    const struct gr_form *holds;
    enum gr_shape shape;           /* of the value under that name */
    bool may_be_computed;          /* the whole value may instead be one ${expression} */
    bool has_nested;               /* the value has the fields `mutations` and `as`, which the parser handles */
    bool reports_change;           /* apply sets scope->has_changed if, and only if, it leaves the target different */
    const char *mistake_if_nested; /* for a type that needs a whole object */

    /* Optional. Checks a value that is not computed, and records the rights that it needs. */
    void (*parse)(struct mutation *mutation, struct compiler *compiler);

    /* Checks the types in a value, which may be computed, against typing's target. It is not called without one. */
    void (*check_types)(const struct mutation *mutation, struct typing *typing);

    /* Marks what apply reads or writes in the target. Nothing else of it is sure to be there (see json/projection.h).
     * roots are for the expressions of nested mutations. */
    void (*project)(const struct mutation *mutation, struct gr_projection *target, struct gr_projection *roots[]);

    /* Edits *target, or replaces it. spec is the value, with its expressions filled in. */
    bool (*apply)(const struct mutation *mutation, const json_t *spec, struct scope *scope, json_t **target,
                  gr_error *err);

    /* Optional. Tells the visitor where the mutation writes, for `check` to warn about (see writes.h). */
    void (*visit_writes)(const struct mutation *mutation, struct write target, const struct write_visitor *visitor);
};

/* An item of a list of mutations. */
#define MUTATION_FORM_NAME "mutation"
extern const struct gr_form gr_mutation_form;

/* Appends the mutations of a list, which may be absent. One with a mistake in its outline is left out. */
void gr_mutations_parse(struct mutations *mutations, struct gr_node list, struct compiler *compiler);
void gr_mutation_parse(struct mutations *mutations, struct gr_node item, struct compiler *compiler); /* just one */

/* The same for a MutatingAdmissionPolicy's list, of {patchType, applyConfiguration or jsonPatch: {expression}}. With
 * replaces_atomic, an ApplyConfiguration may replace an atomic value. Each of these needs the whole object, and leaves
 * it unchanged if it fails. */
void gr_mutations_parse_cel(struct mutations *mutations, struct gr_node list, struct compiler *compiler,
                            bool replaces_atomic);

void gr_mutations_free(struct mutations *mutations);

void gr_mutations_project(const struct mutations *mutations, struct gr_projection *target,
                          struct gr_projection *roots[]);

/* Whether they might change anything under that key of their target. */
bool gr_mutations_may_write(const struct mutations *mutations, const char *key);

/* Whether scope->has_changed is sure to tell if they changed their target: each reports, and none can undo another. */
bool gr_mutations_report_change(const struct mutations *mutations);

/* Edits *target, or replaces it. After a failure it may be partly changed. */
bool gr_mutations_apply(const struct mutations *mutations, struct scope *scope, json_t **target, gr_error *err);

/* The same for one of them. The error does not say which it was. */
bool gr_mutation_apply(const struct mutation *mutation, struct scope *scope, json_t **target, gr_error *err);

/* Whether the API server would take the labels and annotations that differ from the
 * original's. Its own refusal would not name the rule, nor heed failurePolicy. */
bool gr_check_labels_and_annotations(const json_t *object, const json_t *original, gr_error *err);

/* The same, for only the keys that a projection has. Each of many rules then checks its own, and not all so far. */
bool gr_check_written_metadata(const json_t *object, const json_t *original, const struct gr_projection *written,
                               gr_error *err);

/* The parts of their target that the mutations touch, without those that their expressions only read. */
struct gr_projection *gr_mutations_touched_new(const struct mutations *mutations);

/* A number or a boolean as a string; anything else as it is. */
json_t *gr_as_text_new(const json_t *value);

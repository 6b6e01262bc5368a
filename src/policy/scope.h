/* What a rule's expressions can name: compiling them at load, and their values in a run. */
#pragma once

#include <grapnel/cel/template.h>
#include <grapnel/engine/review.h>

enum {
    OBJECT,
    OLD_OBJECT,
    REQUEST,
    NAMESPACE_OBJECT,
    FIRST_DEFINED,
    MAX_DEFINED = 64,
    MAX_NAMES = 96 /* with those, and the items of nested forEach */
};

/* What an expression depends on, directly or through others. */
enum {
    NEEDS_REQUEST = 1, /* or oldObject */
    NEEDS_SECRET = 2,
    NEEDS_OBJECT = 4,   /* or oldObject */
    NEEDS_REQUESTER = 8 /* request.userInfo */
};

/* A variable or a lookup. Its index among the names is FIRST_DEFINED plus its own. */
struct definition {
    char name[80]; /* with its prefix */
    struct gr_cel_program *variable;
    struct gr_template *lookup;
    unsigned needs;
    enum {
        WAITING,
        COMPILING,
        COMPILED
    } progress;
    struct gr_node source; /* only while loading */
};

struct definitions {
    struct definition *items;
    size_t count;
};

/* For one rule, while it loads. Mistakes go to the node's report, and give NULL. */
struct compiler {
    struct gr_unit *unit;
    struct definitions *definitions;
    const char *names[MAX_NAMES + 1];
    size_t name_count;
    unsigned needs; /* of all that was compiled since this was cleared */
};
void gr_compiler_begin(struct compiler *c, struct gr_node spec);
struct gr_cel_program *gr_compile_expression(struct compiler *c, struct gr_node node); /* NULL if it is absent */
struct gr_template *gr_compile_template(struct compiler *c, struct gr_node node);
void gr_definitions_free(struct definitions *definitions);

/* Checks a map's literal apiVersion, kind and optional resource, and grants verbs on that. */
void gr_grant_kind(struct gr_unit *unit, struct gr_node about, const char *verbs);

/* One run of one rule, on one thread. Fill in the first group, and call begin. */
struct scope {
    struct gr_kube *kube;
    const struct gr_unit *unit;
    struct gr_review *review; /* NULL outside admission */
    json_t **object;          /* as it is now */
    const char *namespace;    /* the object's; "" if it is cluster-scoped */

    const char *obstacle; /* out: why an owner could not be set, outside admission */
    struct gr_cel_run run;
    const struct definitions *definitions;
    gr_cel_value *values;
    struct item *items;
};
struct scope gr_scope_for(struct gr_review *review);
void gr_scope_begin(struct scope *scope, const struct definitions *definitions);
void gr_scope_end(struct scope *scope);

/* The list item that a forEach is at. */
struct item {
    size_t slot;
    json_t **value;
    struct item *outer;
};

/* Whether those fields of a filled template are absent or plain text. Cut at a NUL, or taken
 * for absent, a computed name would lead to another object than the one that a rule checked. */
bool gr_check_names(const json_t *filled, const char *const keys[], gr_error *err);

/* Where a lookup or a created object is when it names no namespace. */
const char *gr_scope_home(const struct scope *scope);

/* *holds is true if there is no condition. */
bool gr_scope_test(struct scope *scope, const struct gr_cel_program *condition, bool *holds, gr_error *err);

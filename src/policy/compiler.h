/* Compiles one policy's expressions, and follows what each of them reads.
 * A mistake goes to the node's report, and gives NULL. One thread. */
#pragma once

#include <grapnel/cel/template.h>
#include <grapnel/config/node.h>
#include <grapnel/engine/requirements.h>
#include <grapnel/kube/object.h>

#include "dialect.h"
#include "policy/typing/typing.h"

/* What an expression reads, directly or through variables and lookups. */
enum input {
    READS_OBJECT = 1,     /* object or oldObject */
    READS_REQUEST = 2,    /* request or oldObject, which exist only at admission */
    READS_REQUESTER = 4,  /* request.userInfo */
    READS_SECRETS = 8,    /* a lookup of them */
    READS_NAMESPACE = 16, /* namespaceObject */
};

/* A variable or a lookup. Definitions may use each other in any order, so each is compiled at its first use. */
struct definition {
    char name[80];                   /* with its prefix, such as variables.team */
    struct gr_cel_program *variable; /* one of these two is set */
    struct gr_template *lookup;
    struct gr_projection *used; /* what the policy reads of a lookup's result */
    unsigned inputs;
    enum {
        NOT_COMPILED,
        COMPILING,
        COMPILED
    } progress;
    const struct definition *previous; /* in the order in which their compiling ended */
    struct gr_node source;
};

struct definitions {
    struct definition *items;
    size_t count;
    const struct definition *last_compiled; /* each can use only those that came before it in that order */
};
void gr_definitions_free(struct definitions *definitions);

/* NULL if the name with that number is not one of them. */
struct definition *gr_get_definition(const struct definitions *definitions, size_t name);

/* Set the first three fields, zero the rest, and call begin. Set typing before that, if types are to be checked. */
struct compiler {
    const struct dialect *dialect;
    struct definitions *definitions;
    struct gr_requirements *needs; /* gets the rights that expressions and lookups need */

    struct typing *typing;             /* may be NULL */
    unsigned inputs;                   /* of all that was compiled since the caller cleared this */
    uint64_t children_used;            /* likewise: a bit for each named effect */
    struct gr_projection *object_used; /* if set, it gets what is read of object, until the caller unsets it */

    /* Another engine may have a function that grapnel lacks. That is no mistake, so the first is only noted here. */
    struct gr_name unsupported; /* "" if there is none */
    struct gr_node unsupported_at;

    struct gr_node expression; /* the one that is being compiled */
    const char *names[MAX_NAMES + 1];
    size_t name_count;
    size_t named_effect_count;
};

/* Before begin: declares variables that the format itself gives to every policy. They must outlive the policy. */
void gr_compiler_preset(struct compiler *compiler, struct gr_node variables);

/* Checks and compiles the two lists, either of which may be absent. */
void gr_compiler_begin(struct compiler *compiler, struct gr_node lookups, struct gr_node variables);

/* Lets the expressions compiled from now on use a name, which must outlive the compiler. The first is for the
 * children of an effect, and gives its number among those. The second is for the item of a forEach, and gives the
 * name's own number, or NO_ITEM_SLOT if the node is absent or wrong. Pop every item before adding children. */
size_t gr_add_children_name(struct compiler *compiler, const char *name, const struct gr_inferred *type);
size_t gr_push_item_name(struct compiler *compiler, struct gr_node node, const struct gr_inferred *type);
void gr_pop_item_name(struct compiler *compiler, size_t slot);
#define NO_ITEM_SLOT SIZE_MAX

/* Whether it can follow the dot in a name such as variables.team. */
bool gr_check_identifier(struct gr_node node, const char *name);

/* An absent expression gives NULL, and is no mistake. wanted has the types that its result may have, as letters of
 * enum gr_cel_type. */
struct gr_cel_program *gr_compile_expression_new(struct compiler *compiler, struct gr_node node, const char *wanted);
#define WANTS_BOOL "b"
#define WANTS_STRING "s"
#define WANTS_BOOL_OR_TIME "bt"

/* Its types are not checked, since only the caller knows the place that it goes to. */
struct gr_template *gr_compile_template_new(struct compiler *compiler, struct gr_node node);

/* The plural of an object's kind: the node's field resource, if it has one, or else as gr_plural_of has it. */
struct gr_name gr_get_resource(const json_t *node, const json_t *object);

/* Rights and watches are worked out from these two, so neither may hold an expression. */
bool gr_check_literal_kind(struct gr_node node);

/* Records that the policy needs verbs on a node's kind: on one object of it if name is set. */
void gr_require_resource(struct compiler *compiler, struct gr_node node, struct gr_right right);

/* Whether a lookup or a child is of Secrets. Discovery takes a kind in any case, and also its plural. */
bool gr_names_secrets(const json_t *source);

/* An item of variables, and one of lookups. */
extern const struct gr_form gr_variable_form;
extern const struct gr_form gr_lookup_form;

/* The parser's state, and its lower half: tokens, literals and nodes. Functions that
 * fail return NULL or false, with the first error kept. */
#pragma once

#include "cel/internal.h"

struct word {
    char text[128];
};

struct parser {
    const char *source, *at;
    const struct gr_cel_names *names;
    struct gr_cel_program *program;
    struct word locals[MAX_LOCALS];
    size_t local_count;
    int depth;
    gr_error *err;
};

void *gr_cel_refuse(struct parser *p, const char *at, const char *fmt, ...) GR_PRINTF(3, 4);

/* Each first passes white space and comments. */
const char *gr_cel_peek(struct parser *p);
bool gr_cel_accept(struct parser *p, const char *token);
bool gr_cel_expect(struct parser *p, const char *token);
bool gr_cel_accept_word(struct parser *p, struct word *out);

/* A number, string or bytes; CEL_UNSET if none is next, CEL_ERROR if it is malformed. */
value gr_cel_accept_literal(struct parser *p);

/* A node over a chain of operands. */
struct node *gr_cel_node(struct parser *p, enum op op, struct node *operands);

/* Resolves a function by name. `at` is where to point if it is unknown. */
struct node *gr_cel_call(struct parser *p, const char *at, const char *name, bool has_receiver, struct node *operands);
bool gr_cel_is_function(const char *name);

/* In place of a name that is not known, where that is allowed: it fails if it is reached. */
struct node *gr_cel_unknown(struct parser *p, const char *name);

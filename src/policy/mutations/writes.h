/* The places that a rule's mutations write to, as far as their text shows. No I/O; one thread. */
#pragma once

#include "mutation.h"

enum write_kind {
    WRITE_SETS = 1,         /* replaces whatever is there */
    WRITE_FILLS = 2,        /* only if nothing is there */
    WRITE_REMOVES = 4,      /* and does nothing if it is absent */
    WRITE_TAKES = 8,        /* a JSON patch's remove or move, which need it to be there */
    WRITE_INSERTS = 16,     /* adds to a list each time */
    WRITE_ENSURES_ITEM = 32 /* adds to a list once */
};

/* A `when` that a write depends on, and those around it. */
struct guard {
    const char *expression; /* NULL if there is none at this level */
    const struct guard *outer;
};

struct write {
    enum write_kind kind;
    struct gr_name path; /* keys joined by dots, with * for a list's items: spec.containers.*.image */
    struct gr_name name; /* what an expression would call that place: object.spec.replicas, or c.image */
    struct gr_name key;  /* the last key of the path that is not a list's item */
    const json_t *value;
    const struct guard *guard;
    struct gr_node source;
};

/* The write is lent for the call. */
void gr_visit_writes(struct gr_node mutations, void (*visit)(const struct write *write, void *context), void *context);

/* Whether the write is at that path or below it. */
bool gr_writes_within(const struct write *write, const char *path);

/* Whether its value is computed from what is there already. */
bool gr_write_reads_itself(const struct write *write);

/* A compiled program: a tree of nodes, in which names have become slots and macros have become loops.
 * It does not change once it is parsed. */
#pragma once

#include "cel/lib/library.h"

enum {
    MAX_LOCALS = 32
};

/* Each with its operands. */
enum node_kind {
    CONSTANT,
    GLOBAL,  /* one of the caller's variables */
    LOCAL,   /* a loop's variable */
    SELECT,  /* a.b: the holder */
    HAS,     /* has(a.b): the holder */
    INDEX,   /* a[b]: the holder and the key */
    CALL,    /* the arguments, a receiver first. Most operators are calls too */
    AND,     /* both sides */
    OR,      /* both sides */
    CHOICE,  /* a ? b : c, in that order */
    OR_ELSE, /* a.or(b) and a.orValue(b) */
    LIST,    /* the items */
    MAP,     /* key, item, key, item. A struct is one too */
    LOOP     /* the range, then a filter if it has one, then the body */
};

enum loop_kind {
    ALL,
    EXISTS,
    EXISTS_ONE,
    FILTER,     /* its body is the filter */
    TO_LIST,    /* map and transformList */
    TO_MAP,     /* transformMap */
    TO_ENTRIES, /* transformMapEntry */
    SORT_BY,

    /* These are not really loops, but they too give their body a variable. */
    OPT_MAP,
    OPT_FLAT_MAP,
    BIND
};

/* The commonest calls, which the evaluator answers itself for the usual types of argument. */
enum shortcut {
    NO_SHORTCUT,
    NEGATES,
    EQUALS,
    DIFFERS
};

/* What evaluation reads comes first, so that it takes few lines of the CPU's cache. */
struct node {
    enum node_kind kind;
    bool optional;  /* for SELECT and INDEX, a.?b. For OR_ELSE, that it gives an optional */
    bool omissible; /* as an item of a list or a map, [?x] */
    bool has_two_variables;
    bool has_filter;

    struct node *first; /* its first operand */
    struct node *next;  /* the operand after it, in its parent */
    union {
        size_t slot;            /* of a variable, or of a loop's first variable */
        uint64_t name_hash;     /* of the field of SELECT and HAS */
        enum shortcut shortcut; /* of a CALL */
    };
    value constant; /* of CONSTANT, the field of SELECT and HAS, or the name of a variable or a struct */

    const struct function **overloads; /* of a CALL: those with the right number of arguments, ending in NULL */
    struct regex *regex;               /* of a CALL whose pattern is constant */
    enum loop_kind loop;

    int height;         /* of the tree below it, which bounds the recursion */
    size_t local_count; /* of the variables in scope at this node */
    struct node *next_with_regex;
};

/* Whether a LOOP's variable holds its first operand, or that optional's content, and not each member in turn. */
static inline bool gr_cel_binds_one_value(const struct node *loop)
{
    return loop->loop == OPT_MAP || loop->loop == OPT_FLAT_MAP || loop->loop == BIND;
}

struct gr_cel_program {
    struct node *root;
    struct node *with_regex;  /* the list of those that have something to free */
    struct gr_cel_run memory; /* a run that is used only for its arena */
};

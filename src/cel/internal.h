/* What the files of this folder share. */
#pragma once

#include <grapnel/cel/cel.h>

typedef gr_cel_value value;
typedef struct gr_cel_run run;

enum {
    MAX_ARGUMENTS = 4,
    MAX_LOCALS = 32,
    COST_BETWEEN_CHECKPOINTS = 20000
};

struct node;

/* A call in progress. */
struct call {
    run *run;
    const struct node *node;
    const struct function *function;
    size_t count;
    value v[MAX_ARGUMENTS]; /* the receiver first */
};

/* One overload. Its signature has a letter for each argument (see gr_cel_type; * is any
 * type and # any number), after a dot if the first is a receiver. */
struct function {
    const char *name, *signature;
    value (*run)(const struct call *c);
    int variant; /* for functions that share code */
};
extern const struct function gr_cel_operators[], gr_cel_conversions[], gr_cel_strings[], gr_cel_lists[],
    gr_cel_times[], gr_cel_regexes[], gr_cel_quantities[], gr_cel_networks[];

enum op {
    CONSTANT,
    GLOBAL,
    LOCAL,
    SELECT,
    HAS,
    INDEX,
    CALL,
    AND,
    OR,
    CHOICE,
    OR_ELSE,
    LIST,
    MAP,
    LOOP
};
enum loop {
    ALL,
    EXISTS,
    EXISTS_ONE,
    FILTER,
    TO_LIST,
    TO_MAP,
    TO_ENTRIES,
    SORT_BY,
    OPT_MAP,
    OPT_FLAT_MAP,
    BIND
};

struct node {
    enum op op;
    int height;
    bool optional;             /* of SELECT and INDEX: a.?b. Of OR_ELSE: it gives an optional */
    bool omissible;            /* as an item of a list or map: [?x] */
    value constant;            /* of CONSTANT; the field of SELECT and HAS */
    size_t slot;               /* of a variable; the first of a loop's */
    struct node *first, *next; /* its operands. A loop's: range, optionally a filter, body */

    enum loop loop;
    bool two_variables, filtered;

    const struct function **overloads; /* NULL-terminated */
    void *regex;                       /* compiled, if the pattern is constant */
    struct node *next_with_regex;
};

struct gr_cel_program {
    struct node *root, *with_regex;
    run memory; /* only for what it allocates */
};

/* value.c */
#define NUMBER(kind, field, x) ((value){.type = (kind), .field = (x)})
#define BOOL(x) NUMBER(CEL_BOOL, b, x)
#define INT(x) NUMBER(CEL_INT, i, x)
#define UINT(x) NUMBER(CEL_UINT, u, x)
#define DOUBLE(x) NUMBER(CEL_DOUBLE, d, x)
#define SPAN(kind, start, length) ((value){.type = (kind), .text = (start), .len = (length)})
#define NONE ((value){.type = CEL_OPTIONAL})
#define FAILED(v) ((v).type == CEL_ERROR)

bool gr_cel_charge(run *r, size_t cost); /* false once the run must end */
void *gr_cel_alloc(run *r, size_t count, size_t size);
value gr_cel_error(run *r, const char *fmt, ...) GR_PRINTF(2, 3);
value gr_cel_take_text(run *r, enum gr_cel_type type, struct gr_buf *text); /* frees text */
value gr_cel_some(run *r, value inner);
const char *gr_cel_type_name(enum gr_cel_type type);

/* A string's text with a NUL after it, or "" if it holds one. */
const char *gr_cel_c_string(run *r, value string);

size_t gr_cel_size(value collection);
value gr_cel_item(value list, size_t index);
value gr_cel_find(run *r, value map, value key); /* CEL_UNSET if it is absent */

/* Goes through a list (as index and item) or a map. Starts as {collection}. */
struct walk {
    value of, key, item;
    size_t done;
    struct gr_field field;
};
bool gr_cel_next(struct walk *w);

/* A list or map under construction. Starts as {run}. */
struct builder {
    run *run;
    value *items;
    size_t count, capacity;
};
void gr_cel_push(struct builder *b, value item);
value gr_cel_list(const struct builder *b);
value gr_cel_map(const struct builder *b); /* checks the keys */

bool gr_cel_equal(run *r, value a, value b);

enum {
    UNORDERED = 2,
    INCOMPARABLE
};
int gr_cel_compare(value a, value b); /* -1, 0, 1, or one of those */

/* Elsewhere. */
double gr_cel_as_double(value number);
value gr_cel_add(run *r, value a, value b);
value gr_cel_sort(run *r, value list, value keys);
value gr_cel_time(run *r, enum gr_cel_type type, gr_cel_wide ns); /* checks the range */
void gr_cel_add_fixed(struct gr_buf *out, gr_cel_wide billionths);
void gr_cel_add_timestamp(struct gr_buf *out, gr_cel_wide ns);
value gr_cel_format(const struct call *c);
bool gr_cel_zone_offset(const char *zone, int64_t at, int *offset);
void *gr_cel_regex_new(value pattern, gr_error *err);
void gr_cel_regex_free(void *regex);

/* The Common Expression Language, with Kubernetes' libraries, over JSON values.
 * A program is compiled once and may then run on many threads; a run belongs to one. */
#pragma once

#include <grapnel/json/projection.h>
#include <grapnel/json/value.h>

/* The letters are how function signatures name the types. */
enum gr_cel_type {
    CEL_UNSET = 0,
    CEL_ERROR = '!',
    CEL_NULL = 'n',
    CEL_BOOL = 'b',
    CEL_INT = 'i',
    CEL_UINT = 'u',
    CEL_DOUBLE = 'd',
    CEL_STRING = 's',
    CEL_BYTES = 'y',
    CEL_LIST = 'l',
    CEL_MAP = 'm',
    CEL_TYPE = 'T',
    CEL_OPTIONAL = 'o',
    CEL_TIMESTAMP = 't',
    CEL_DURATION = 'r',
    CEL_QUANTITY = 'q',
    CEL_URL = 'w',
    CEL_IP = 'p',
    CEL_CIDR = 'c',
    CEL_SEMVER = 'v',
    CEL_FORMAT = 'f',
    CEL_IMAGE = 'g',
};

__extension__ typedef __int128 gr_cel_wide;

/* Borrows from its run, its program, and the JSON that it was read from. */
typedef struct gr_cel_value {
    enum gr_cel_type type;
    union {
        int utc_offset;  /* of a timestamp: the seconds east of UTC at which it was written */
        bool is_indexed; /* private, of a map: one more item follows its last, and holds an index */
    };
    const json_t *json; /* if set, a list's or map's content is there */
    union {
        bool b;
        int64_t i;
        uint64_t u;
        double d;
        gr_cel_wide wide; /* billionths: of a second, or of a quantity's unit */
        struct {
            const char *text; /* need not end in a NUL, except an error's */
            size_t len;
        };
        struct {
            const struct gr_cel_value *items; /* a map's are key, value, key, value */
            size_t count;                     /* an optional's is 0 or 1 */
        };
        struct {
            const struct gr_address *address;
            int prefix;
        };
        struct { /* private: an error that has not been put into words, which no caller is given */
            const char *no_text;
            const struct gr_cel_miss *miss;
        };
        const struct gr_cel_index *index; /* private: see is_indexed */
    };
} gr_cel_value;

/* What an expression may use beyond the language that every policy has. Bits. */
enum gr_cel_extension {
    GR_CEL_STRUCTS = 1, /* Object{} and JSONPatch{}, which give maps */
    GR_CEL_KYVERNO = 2, /* Kyverno's libraries */

    /* As in every format but a Rule, a name such as variables.x is present even if it is null. So has() is true of it,
     * and it can be written variables.?x. */
    GR_CEL_NULL_IS_PRESENT = 4,
};

/* A call of Kyverno's resource.Get or resource.List. */
struct gr_cel_read {
    bool is_list;
    const char *api_version;
    const char *plural;
    const char *namespace;
    bool omits_namespace; /* as a namespaced policy's calls do, which mean its own. namespace is then "" */
    const char *name;     /* of a Get */
    const json_t *labels; /* of a List: a map of strings, or NULL */
};

/* The variables that an expression may name. "a.b" counts as one name. */
struct gr_cel_names {
    const char *const *names;                       /* NULL-terminated */
    void (*on_use)(void *context, size_t variable); /* may be NULL */
    void *context;
    bool unchecked; /* an unknown name or function is an error only if it is reached */
    unsigned extensions;

    /* Either may be NULL. The first is told of each read, with NULL for every argument that is not a constant.
     * The second is told just before compiling fails for a function or a library that grapnel does not have. */
    void (*on_read)(void *context, const struct gr_cel_read *read);
    void (*on_unsupported)(void *context, const char *name);
};

struct gr_cel_program;

/* An error has the source on a line of its own, and a caret under the spot. With used set,
 * the expression ends at a }, and *used is its length with that. */
struct gr_cel_program *gr_cel_compile_new(const char *source, const struct gr_cel_names *names, size_t *used,
                                          gr_error *err);
void gr_cel_free(struct gr_cel_program *program);

/* Marks what the program reads of each variable whose root is not NULL. */
void gr_cel_project(const struct gr_cel_program *program, struct gr_projection *const roots[]);

/* The same, for a program of whose result only some parts are read. */
void gr_cel_project_parts(const struct gr_cel_program *program, const struct gr_projection *wanted,
                          struct gr_projection *const roots[]);

/* The fields that expressions have looked for lately. Policies mostly read the same few, so their runs can share one
 * of these, for as long as none of the JSON that they read is changed or freed. It starts zeroed. One thread. */
struct gr_cel_field_cache {
    struct gr_cel_cached_field {
        const json_t *object;
        uint64_t name_hash;  /* stands for the name, which is not compared (see eval/fields.h) */
        const json_t *value; /* NULL if it is absent */
    } fields[256];
};

/* Evaluations that share memory and a budget. Set the first group of fields, and zero the rest. */
struct gr_cel_run {
    /* A failure ends the expression, whatever the operators around it would forgive. */
    bool (*resolve)(struct gr_cel_run *run, size_t variable, gr_cel_value *out, gr_error *err);
    void *context;
    /* May be NULL. Called every millisecond or so of work; a failure ends the expression. */
    bool (*may_go_on)(struct gr_cel_run *run, gr_error *err);
    /* May be NULL without GR_CEL_KYVERNO. Lends, for as long as the run lasts, an object or an array of them.
     * GR_NOT_FOUND makes a Get null. Otherwise that and GR_NO_KIND become the expression's own error. Any other
     * failure ends the expression. */
    const json_t *(*read)(struct gr_cel_run *run, const struct gr_cel_read *read, gr_error *err);
    int64_t now_ms;  /* the Unix time that time.now() gives; 0 for the clock's */
    bool is_at_load; /* time.now() ends the expression, and so does a computed pattern, which is slow to compile */

    /* These may be NULL, and may be set between evaluations or by resolve. They only save time. */
    struct gr_cel_field_cache *field_cache;
    const gr_cel_value *known; /* the first known_count variables. resolve is asked for those that are CEL_UNSET */
    size_t known_count;

    uint64_t cost; /* so far. This may be read, and the rest are private */
    uint64_t next_checkpoint;
    gr_error *fatal;
    bool stopped;
    struct gr_cel_block *blocks;
    size_t room;
    json_t *kept;
};
void gr_cel_end(struct gr_cel_run *run);

/* Fails only if it was cut short. An expression's own error is a value of type CEL_ERROR. */
bool gr_cel_try(struct gr_cel_run *run, const struct gr_cel_program *program, gr_cel_value *out, gr_error *err);

/* These fail on any error, with GR_INVALID for an expression's own. */
bool gr_cel_eval(struct gr_cel_run *run, const struct gr_cel_program *program, gr_cel_value *out, gr_error *err);
bool gr_cel_test(struct gr_cel_run *run, const struct gr_cel_program *program, bool *holds, gr_error *err);

gr_cel_value gr_cel_of_json(const json_t *json); /* NULL is null */

/* The same value, safe from later edits to the JSON that it was read from. */
gr_cel_value gr_cel_detach(struct gr_cel_run *run, gr_cel_value any);

/* Bytes become base64; times, quantities and addresses, text; an empty optional, null. */
json_t *gr_cel_json_new(struct gr_cel_run *run, gr_cel_value any, gr_error *err);

/* As string() does, except that a timestamp is always in UTC. Fails for null, lists and maps. */
bool gr_cel_add_text(struct gr_buf *out, gr_cel_value any, gr_error *err);

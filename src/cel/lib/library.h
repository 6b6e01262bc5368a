/* The functions that expressions can call. Each library is a table in a file of its own. To add a function, add a
 * row to the table that it belongs in. To add a library, also add it to library.c. */
#pragma once

#include "cel/eval/value.h"

enum {
    MAX_ARGUMENTS = 4
};

/* A call in progress. Its arguments fit the function's signature, and none is an error. */
struct call {
    struct gr_cel_run *run;
    const struct function *function;
    const struct regex *regex; /* the compiled pattern, if that is a constant; otherwise NULL */
    size_t count;
    value args[MAX_ARGUMENTS]; /* the receiver first */
};

/* One overload. A table of them ends with a zeroed row. */
struct function {
    const char *name;

    /* A letter for each argument: those of enum gr_cel_type, * for any type, and # for any number. A dot in front
     * makes the first argument a receiver, so ".si" is called as text.name(1). */
    const char *signature;

    /* The type of what it gives, as a letter of enum gr_cel_type. After l, o and m comes the type of the items, the
     * content or the values, so "mls" is a map of lists of strings. 1 is the type of the first argument, e is the
     * type of that argument's item or content, and * is a type that is not known. */
    const char *result;

    value (*evaluate)(const struct call *call);
    int variant; /* tells apart the rows that share that function */

    /* It charges for what it looks at. Any other is charged beforehand for the whole of its arguments. */
    bool pays_as_it_goes;
};

static inline bool gr_cel_has_receiver(const struct function *function)
{
    return function->signature[0] == '.';
}

/* The signature's letters alone. */
static inline const char *gr_cel_parameters(const struct function *function)
{
    return gr_cel_has_receiver(function) ? function->signature + 1 : function->signature;
}

/* For an optional last argument that limits a count. If it is absent or negative, there is no limit. */
static inline int64_t gr_cel_limit(const struct call *call, size_t index)
{
    if (index >= call->count || call->args[index].i < 0)
        return INT64_MAX;
    return call->args[index].i;
}

extern const struct function gr_cel_operators[];
extern const struct function gr_cel_arithmetic[];
extern const struct function gr_cel_conversions[];
extern const struct function gr_cel_optionals[];
extern const struct function gr_cel_strings[];
extern const struct function gr_cel_formatting[];
extern const struct function gr_cel_lists[];
extern const struct function gr_cel_times[];
extern const struct function gr_cel_regexes[];
extern const struct function gr_cel_quantities[];
extern const struct function gr_cel_networks[];
extern const struct function gr_cel_urls[];
extern const struct function gr_cel_semvers[];
extern const struct function gr_cel_named_formats[];
extern const struct function gr_cel_objects[];
extern const struct function gr_cel_images[];
extern const struct function gr_cel_reads[];
extern const struct function gr_cel_kyverno[];
extern const struct function gr_cel_math[];
extern const struct function gr_cel_group_regexes[];

/* each_function(at, extensions) declares at, which holds in turn each overload that can be called with those. */
struct function_cursor {
    const struct function *function;

    unsigned extensions; /* private, as is next_library */
    size_t next_library;
};
bool gr_cel_next_function(struct function_cursor *at);
#define each_function(at, with) for (struct function_cursor at = {.extensions = (with)}; gr_cel_next_function(&(at));)

bool gr_cel_is_function(const char *name, unsigned extensions);

/* Inferred types from the inside, and what the files of the checker share. */
#pragma once

#include <grapnel/cel/check.h>

#include "cel/eval/value.h"

typedef const struct gr_inferred *inferred;

struct alternative {
    enum gr_cel_type type;
    struct gr_type schema; /* if the value was read from an object; otherwise GR_TYPE_ANY */
    inferred inner;        /* what the schema leaves open: items, values, fields, or an optional's content */
    const char *constant;  /* the text of a string that is written in the expression, or NULL */
};

struct gr_inferred {
    const char *name; /* of the field or variable that it was read from, or NULL */
    size_t count;
    struct alternative alternatives[];
};

/* The type must be known. */
#define each_alternative(alternative, type) gr_each_of(alternative, (type)->alternatives, (type)->count)

/* The type of a value that never comes about, such as an item of []. */
static inline bool is_nothing(inferred type)
{
    return type && type->count == 0;
}

/* Neither draws a report. */
static inline bool is_vague(inferred type)
{
    return !type || is_nothing(type);
}

inferred gr_inferred_one(struct gr_checker *checker, struct alternative alternative);

/* A list, a map or an optional that holds inner. */
inferred gr_inferred_holding(struct gr_checker *checker, enum gr_cel_type type, inferred inner);

/* What the alternatives of that type hold: a list's items, a map's values, or an optional's content. */
inferred gr_inferred_inside(struct gr_checker *checker, inferred type, enum gr_cel_type holder);

/* Whether every alternative is of that type, and there is one. */
bool gr_inferred_is(inferred type, enum gr_cel_type only);

/* Whether an alternative was read from a field of that kind. */
bool gr_inferred_is_from(inferred type, enum gr_type_kind kind);

/* wording.c */

struct phrase {
    char text[320];
};

/* "a, b or c", from an array of strings. */
struct phrase gr_join_with_or(const json_t *words);

/* What a value is: "a string", "a Container". */
struct phrase gr_inferred_describe(inferred type);

/* What to call a value: its name, or else the fallback. */
const char *gr_inferred_call(inferred type, const char *fallback);

/* "; did you mean Always?" or "; use A, B or C", for a string that is not among the choices. */
struct phrase gr_suggest_choice(const json_t *choices, const char *text);

void gr_checker_report(struct gr_checker *checker, const char *fmt, ...) GR_PRINTF(2, 3);

/* Reports an optional where its content was wanted. Returns whether the type is one. */
bool gr_report_if_optional(struct gr_checker *checker, inferred type);

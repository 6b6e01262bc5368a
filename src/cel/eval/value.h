/* Making and reading CEL values. A value is small and is passed by copy. What it points to is never changed, and
 * belongs to the run, to the program or to the JSON that it was read from. */
#pragma once

#include "run.h"

typedef gr_cel_value value;

#define BILLION 1000000000

#define BOOL(x) ((value){.type = CEL_BOOL, .b = (x)})
#define INT(x) ((value){.type = CEL_INT, .i = (x)})
#define UINT(x) ((value){.type = CEL_UINT, .u = (x)})
#define DOUBLE(x) ((value){.type = CEL_DOUBLE, .d = (x)})
#define WIDE(kind, x) ((value){.type = (kind), .wide = (x)})
#define SPAN(kind, start, length) ((value){.type = (kind), .text = (start), .len = (length)})

#define NULL_VALUE ((value){.type = CEL_NULL})
#define NONE ((value){.type = CEL_OPTIONAL}) /* an optional with nothing in it */
#define UNSET ((value){.type = CEL_UNSET})   /* no value at all: what a search gives when it finds nothing */
#define STOPPED SPAN(CEL_ERROR, "", 0)       /* the result once the run has stopped, which has the real error */

static inline bool is_error(value any)
{
    return any.type == CEL_ERROR;
}

static inline bool is_number(value any)
{
    return any.type == CEL_INT || any.type == CEL_UINT || any.type == CEL_DOUBLE;
}

static inline bool is_string_or_bytes(value any)
{
    return any.type == CEL_STRING || any.type == CEL_BYTES;
}

static inline bool is_collection(value any)
{
    return any.type == CEL_LIST || any.type == CEL_MAP;
}

/* A URL, a version or an image has two items: its text as it was written, and the text by which it is compared. */
enum {
    WRITTEN_FORM,
    NORMAL_FORM
};

static inline bool is_parsed_text(value any)
{
    return any.type == CEL_URL || any.type == CEL_SEMVER || any.type == CEL_IMAGE;
}

/* An int or a uint, in a type that holds both. */
static inline gr_cel_wide widen(value integer)
{
    return integer.type == CEL_INT ? (gr_cel_wide)integer.i : (gr_cel_wide)integer.u;
}

static inline double as_double(value number)
{
    return number.type == CEL_DOUBLE ? number.d : (double)widen(number);
}

/* Rounds down, also before 1970. */
static inline int64_t whole_seconds(gr_cel_wide ns)
{
    gr_cel_wide seconds = ns / BILLION;
    if (ns % BILLION < 0)
        seconds--;
    return (int64_t)seconds;
}

/* gr_cel_of_json, for where a copy of its result would cost too much. */
static inline void gr_cel_read_json(value *out, const json_t *json)
{
    if (json_is_object(json))
        *out = (value){.type = CEL_MAP};
    else if (json_is_string(json))
        *out = SPAN(CEL_STRING, json_string_value(json), json_string_length(json));
    else if (json_is_array(json))
        *out = (value){.type = CEL_LIST};
    else if (json_is_integer(json))
        *out = INT(json_integer_value(json));
    else if (json_is_real(json))
        *out = DOUBLE(json_real_value(json));
    else if (json_is_boolean(json))
        *out = BOOL(json_is_true(json));
    else
        *out = NULL_VALUE;
    out->json = json;
}

/* NULL if the JSON object has no such key. */
static inline const json_t *gr_cel_find_field(struct gr_cel_run *run, const json_t *object, const char *key, size_t len)
{
    if (!gr_cel_charge(run, len / BYTES_PER_COST_OF_KEY))
        return NULL;
    return json_object_getn(object, key, len);
}

value gr_cel_error(struct gr_cel_run *run, const char *fmt, ...) GR_PRINTF(2, 3);

/* Stops a run that is_at_load, for what has to wait for a request. */
value gr_cel_put_off(struct gr_cel_run *run);

/* Both copy the text into the run. The second also frees the buffer. */
value gr_cel_copy_text(struct gr_cel_run *run, enum gr_cel_type type, const char *text, size_t len);
value gr_cel_take_text(struct gr_cel_run *run, enum gr_cel_type type, struct gr_buf *text);

/* A string's text with a NUL after it. It is "" if the string holds a NUL, which no parser here accepts. */
const char *gr_cel_c_string(struct gr_cel_run *run, value string);

/* An optional that holds inner. An error stays an error. */
value gr_cel_some(struct gr_cel_run *run, value inner);

/* A URL, a version or an image. */
value gr_cel_parsed(struct gr_cel_run *run, enum gr_cel_type type, value written_form, value normal_form);

const char *gr_cel_type_name(enum gr_cel_type type);

/* The type that has that name, as a value of type CEL_TYPE; or UNSET. */
value gr_cel_type_named(const char *name);

/* Of a list or a map. */
size_t gr_cel_size(value collection);
value gr_cel_item(value list, size_t index);

/* each_member(at, collection) declares at, which holds each key and item in turn. A list's keys are its indexes. */
struct member {
    value key;
    value item;
    size_t count; /* of the members so far, this one included */

    value collection; /* private, as are the rest */
    size_t size;
    struct gr_field field;
};
bool gr_cel_next_member(struct member *at);
#define each_member(at, of) for (struct member at = {.collection = (of)}; gr_cel_next_member(&(at));)

/* A list, or a map's keys and items in turn, under construction. Starts with only its run. */
struct builder {
    struct gr_cel_run *run;
    value *items;
    size_t count;
    size_t capacity;
};
void gr_cel_reserve(struct builder *builder, size_t capacity); /* saves growing, where the size is known */
void gr_cel_push(struct builder *builder, value item);
value gr_cel_list(const struct builder *builder);

/* The one error type. Callers branch on the kind, never on the text. Each layer
 * adds what it was doing, and only the outermost logs. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GR_PRINTF(f, a) __attribute__((format(printf, f, a)))
#define GR_COUNT(array) (sizeof(array) / sizeof *(array))
#define GR_UNUSED __attribute__((unused))

typedef enum {
    GR_OK,
    GR_INVALID,      /* the input is wrong */
    GR_UNAUTHORIZED, /* no valid credentials */
    GR_FORBIDDEN,
    GR_NOT_FOUND, /* the object does not exist */
    GR_NO_KIND,   /* the server does not serve the object's kind, which proves nothing of it */
    GR_CONFLICT,
    GR_EXPIRED, /* a list's continue token is too old */
    GR_THROTTLED,
    GR_UNAVAILABLE, /* no usable reply came; a write may or may not have landed */
    GR_TIMEOUT,     /* likewise */
    GR_INTERNAL,
} gr_kind;

typedef struct {
    gr_kind kind;
    int code;        /* the HTTP status behind it, or 0 */
    char reason[32]; /* that of the Kubernetes Status behind it, or "" */
    char text[1024];
} gr_error;

/* Arguments may point into err. Text is cut between characters. Wrapping changes only the text. */
void gr_error_set(gr_error *err, gr_kind kind, const char *fmt, ...) GR_PRINTF(3, 4);
void gr_error_wrap(gr_error *err, const char *fmt, ...) GR_PRINTF(2, 3);
void gr_error_set_errno(gr_error *err, gr_kind kind, const char *what);

/* The same, as expressions that are false, so that a failure is one statement. They are
 * macros so that the compiler and the analyser can see as much. */
#define gr_fail(...) (gr_error_set(__VA_ARGS__), gr_false())
#define gr_wrap(...) (gr_error_wrap(__VA_ARGS__), gr_false())
#define gr_fail_errno(...) (gr_error_set_errno(__VA_ARGS__), gr_false())
#define gr_fail_memory(err) gr_fail(err, GR_INTERNAL, "%s", gr_memory_problem())

/* Why this thread's last allocation failed (see memory.h), as static text. */
const char *gr_memory_problem(void);

static inline bool gr_false(void)
{
    return false;
}

/* Adds one more failure to all, whose kind starts as GR_OK and is then the first's. */
void gr_error_join(gr_error *all, const gr_error *one);

/* For a step that runs even after a failure: whether both succeeded, with all that failed in err. */
bool gr_error_also(bool ok, gr_error *err, bool later_ok, const gr_error *later);

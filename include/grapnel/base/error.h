/* The one error type. Callers branch on the kind, never on the text. Each layer
 * adds what it was doing, and only the outermost logs. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define GR_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define GR_COUNT(array) (sizeof(array) / sizeof *(array))
#define GR_UNUSED __attribute__((unused))
#define GR_NOINLINE __attribute__((noinline)) /* so that its large frame does not slow a hot caller */

typedef enum {
    GR_OK,
    GR_INVALID,      /* the input is wrong */
    GR_UNAUTHORIZED, /* no valid credentials */
    GR_FORBIDDEN,
    GR_NOT_FOUND, /* the object does not exist */
    GR_NO_KIND,   /* the server does not serve the kind, which does not prove that the object is gone */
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

/* Arguments may point into err. Text that is too long is cut between characters. Wrapping puts
 * "CONTEXT: " before the text, and changes nothing else. */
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

/* Adds one more failure to all. Its kind must start as GR_OK, and becomes that of the first failure. */
void gr_error_join(gr_error *all, const gr_error *one);

/* Combines the result of a step (ok, err) with that of a later one that ran whether or not the first failed.
 * Returns whether both succeeded. Otherwise err holds every failure. */
bool gr_error_also(bool ok, gr_error *err, bool later_ok, const gr_error *later);

/* Strings and a growing buffer. NULL is accepted wherever a string is only read.
 * Any thread may call; a buffer belongs to one thread at a time. */
#pragma once

#include <grapnel/base/memory.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A NULL-terminated list of strings, valid to the end of the enclosing block. */
#define GR_STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* gr_each_text(key, "a", "b") declares key, which points to each string in turn. */
#define gr_each_text(name, ...) for (const char *const *(name) = GR_STRINGS(__VA_ARGS__); *(name); (name)++)

/* NULL equals nothing, not even NULL. Most texts that differ do so at once, which spares the call. */
static inline bool gr_streq(const char *a, const char *b)
{
    return a && b && *a == *b && strcmp(a, b) == 0;
}

static inline bool gr_is_empty(const char *text)
{
    return !text || !*text;
}

/* text, or fallback if it is NULL or empty. */
static inline const char *gr_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

bool gr_starts_with(const char *text, const char *prefix);
bool gr_ends_with(const char *text, const char *suffix);
int gr_index_of(const char *text, const char *const choices[]); /* -1 if absent */
#define gr_is_one_of(text, ...) (gr_index_of(text, GR_STRINGS(__VA_ARGS__)) >= 0)

char *gr_text_copy(const char *text); /* NULL for NULL */
char *gr_format_new(const char *fmt, ...) GR_PRINTF(1, 2);

/* snprintf that cuts between UTF-8 characters. Returns out. */
char *gr_print(char *out, size_t size, const char *fmt, ...) GR_PRINTF(3, 4);
char *gr_vprint(char *out, size_t size, const char *fmt, va_list args) GR_PRINTF(3, 0);

/* Drops white space at both ends, in place, and returns the new start. */
char *gr_trim(char *text);

/* Turns control characters into spaces, in place, so that text stays on its line. Returns text. */
char *gr_blank_controls(char *text);

/* The whole of text as a decimal integer within [min, max]. */
bool gr_parse_int(const char *text, int64_t min, int64_t max, int64_t *out);

/* The length of the valid UTF-8 character at text, or 0. text must lie before end. */
size_t gr_utf8_width(const char *text, const char *end);

/* How many characters must be added, dropped, replaced or swapped with the next, ignoring case. A word of over 63
 * is at SIZE_MAX from any other. */
size_t gr_edit_distance(const char *a, const char *b);

/* The choice that word is probably a misspelling of, or NULL. */
const char *gr_get_nearest(const char *word, const char *const choices[]);

/* "; did you mean CHOICE?", with prefix before the choice; or "" if none is near. */
struct gr_suggestion {
    char text[112];
};
struct gr_suggestion gr_suggest(const char *prefix, const char *word, const char *const choices[]);

/* Fast and stable across releases, but not proof against chosen input. */
uint64_t gr_hash(const char *data, size_t len);

/* Starts zeroed. After a failed allocation it ignores additions. */
struct gr_buf {
    char *data; /* NUL-terminated once anything was added */
    size_t len;
    size_t capacity;
    bool failed;
};
void gr_buf_free(struct gr_buf *buf); /* leaves it zeroed, ready for reuse */
#define gr_auto_buf gr_cleanup(gr_buf_free) struct gr_buf

/* Makes room for that many more bytes and a NUL. False after a failed allocation. */
bool gr_buf_reserve(struct gr_buf *buf, size_t more);
void gr_buf_add(struct gr_buf *buf, const void *data, size_t len);
void gr_buf_add_char(struct gr_buf *buf, char c);
void gr_buf_add_text(struct gr_buf *buf, const char *text);
void gr_buf_add_number(struct gr_buf *buf, uint64_t number);
void gr_buf_add_rune(struct gr_buf *buf, uint32_t code_point); /* as UTF-8 */
void gr_buf_printf(struct gr_buf *buf, const char *fmt, ...) GR_PRINTF(2, 3);
void gr_buf_vprintf(struct gr_buf *buf, const char *fmt, va_list args) GR_PRINTF(2, 0);
void gr_buf_separate(struct gr_buf *buf, const char *separator); /* unless buf is empty */
void gr_buf_truncate(struct gr_buf *buf, size_t len);

/* Borrowed until the buffer changes; never NULL. */
static inline const char *gr_buf_text(const struct gr_buf *buf)
{
    return buf->data ? buf->data : "";
}

/* The text, now the caller's, or NULL if an allocation failed. */
char *gr_buf_finish_new(struct gr_buf *buf);

/* Ways to write bytes as text. Each appends to a buffer. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

/* The first byte that is a quote, a backslash, a control character or not ASCII; or else end. */
static inline const char *gr_pass_plain_text(const char *at, const char *end)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    const uint64_t ones = 0x0101010101010101;
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        /* A byte's top bit is set by a borrow when it was below what is subtracted. */
        uint64_t special = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
        special &= ones * 0x80;
        if (special)
            return at + __builtin_ctzll(special) / 8;
    }
#endif
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* A JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void gr_buf_add_quoted(struct gr_buf *buf, const char *text, size_t len);

/* The first character that JSON leaves as it is, but that a YAML reader refuses or takes for a
 * line break: DEL, the C1 controls, U+2028, U+2029, U+FEFF, U+FFFE and U+FFFF. Otherwise end. */
const char *gr_find_unsafe_in_yaml(const char *at, const char *end);

/* A JSON string that means the same when it is read as YAML. */
void gr_buf_add_quoted_for_yaml(struct gr_buf *buf, const char *text, size_t len);

/* Percent-encoded, so that it stays one path segment or query value. */
void gr_buf_add_url_part(struct gr_buf *buf, const char *text);

/* Padded, on one line. */
void gr_buf_add_base64(struct gr_buf *buf, const void *data, size_t len);

/* Decodes, skipping white space. False if text is NULL or not base64. */
bool gr_buf_add_unbase64(struct gr_buf *buf, const char *text);

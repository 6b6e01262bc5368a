/* Ways to write bytes as text. Each appends to a buffer. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

/* The first byte that is a quote, a backslash, a control character or not ASCII; or else end. */
static inline const char *gr_pass_plain_text(const char *at, const char *end)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    /* Looks at eight bytes at a time. Subtracting sets the top bit of an ASCII byte that is less than what is
     * subtracted, and XOR with a character makes that character 0, which is less than 1. A borrow can set the
     * bit wrongly only in a byte that comes after a true match, so the first bit is always right. */
    const uint64_t ones = 0x0101010101010101;
    const uint64_t top_bits = ones * 0x80;
    for (; end - at >= 8; at += 8) {
        uint64_t bytes;
        memcpy(&bytes, at, sizeof bytes);
        uint64_t controls = bytes - ones * ' ';
        uint64_t quotes = (bytes ^ ones * '"') - ones;
        uint64_t backslashes = (bytes ^ ones * '\\') - ones;
        uint64_t special = (bytes | controls | quotes | backslashes) & top_bits;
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

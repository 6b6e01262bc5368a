/* Writes bytes as JSON strings, as parts of URLs and as base64, and reads base64. */
#include <grapnel/base/encoding.h>

#include <ctype.h>

#define REPLACEMENT_CHARACTER 0xfffdU

static const char base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* byte is a quote, a backslash, a control character, or one that is not part of any UTF-8 character. */
static void add_escape(struct gr_buf *buf, unsigned char byte)
{
    static const char letters[] = {['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (byte < sizeof letters && letters[byte]) {
        char escape[] = {'\\', letters[byte]};
        gr_buf_add(buf, escape, sizeof escape);
    } else if (byte < 0x80) {
        gr_buf_printf(buf, "\\u%04x", byte);
    } else {
        gr_buf_printf(buf, "\\u%04x", REPLACEMENT_CHARACTER);
    }
}

/* The first byte that cannot stand in a JSON string as it is, or else end. */
static const char *find_byte_to_escape(const char *at, const char *end)
{
    for (;;) {
        at = gr_pass_plain_text(at, end);
        if (at == end || (unsigned char)*at < 0x80)
            return at;

        size_t width = gr_utf8_width(at, end);
        if (width == 0)
            return at;
        at += width;
    }
}

void gr_buf_add_quoted(struct gr_buf *buf, const char *text, size_t len)
{
    const char *end = text + len;
    gr_buf_add_char(buf, '"');
    for (;;) {
        const char *special = find_byte_to_escape(text, end);
        gr_buf_add(buf, text, (size_t)(special - text));
        if (special == end)
            break;
        add_escape(buf, (unsigned char)*special);
        text = special + 1;
    }
    gr_buf_add_char(buf, '"');
}

/* The code point of the valid UTF-8 character of that width. */
static unsigned decode_rune(const char *at, size_t width)
{
    static const unsigned char lead_mask[] = {0, 0x7f, 0x1f, 0x0f, 0x07};
    unsigned rune = (unsigned char)at[0] & lead_mask[width];
    for (size_t i = 1; i < width; i++)
        rune = rune << 6 | ((unsigned char)at[i] & 0x3f);
    return rune;
}

static bool is_unsafe_in_yaml(unsigned rune)
{
    if (rune >= 0x7f && rune <= 0x9f)
        return true;
    return rune == 0x2028 || rune == 0x2029 || rune == 0xfeff || rune == 0xfffe || rune == 0xffff;
}

const char *gr_find_unsafe_in_yaml(const char *at, const char *end)
{
    for (; at < end; at++) {
        if ((unsigned char)*at < 0x7f)
            continue;
        size_t width = gr_utf8_width(at, end); /* 0 inside a character */
        if (width && is_unsafe_in_yaml(decode_rune(at, width)))
            return at;
    }
    return end;
}

void gr_buf_add_quoted_for_yaml(struct gr_buf *buf, const char *text, size_t len)
{
    gr_auto_buf quoted = {0};
    gr_buf_add_quoted(&quoted, text, len);
    if (quoted.failed) {
        buf->failed = true;
        return;
    }

    const char *at = quoted.data;
    const char *end = at + quoted.len;
    for (;;) {
        const char *unsafe = gr_find_unsafe_in_yaml(at, end);
        gr_buf_add(buf, at, (size_t)(unsafe - at));
        if (unsafe == end)
            return;
        size_t width = gr_utf8_width(unsafe, end);
        gr_buf_printf(buf, "\\u%04x", decode_rune(unsafe, width));
        at = unsafe + width;
    }
}

void gr_buf_add_url_part(struct gr_buf *buf, const char *text)
{
    for (text = gr_or(text, ""); *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            gr_buf_add_char(buf, *text);
        else
            gr_buf_printf(buf, "%%%02X", (unsigned char)*text);
    }
}

static void encode_three_bytes(char *out, const unsigned char *bytes)
{
    unsigned bits = (unsigned)bytes[0] << 16 | (unsigned)bytes[1] << 8 | bytes[2];
    out[0] = base64_digits[bits >> 18];
    out[1] = base64_digits[bits >> 12 & 63];
    out[2] = base64_digits[bits >> 6 & 63];
    out[3] = base64_digits[bits & 63];
}

/* Every patch is sent as base64. OpenSSL is not used, because loading it would cost more than the rest of a review. */
void gr_buf_add_base64(struct gr_buf *buf, const void *data, size_t len)
{
    if (!gr_buf_reserve(buf, (len + 2) / 3 * 4))
        return;

    const unsigned char *bytes = data;
    char *out = buf->data + buf->len;
    for (; len >= 3; len -= 3, bytes += 3, out += 4)
        encode_three_bytes(out, bytes);

    if (len > 0) {
        unsigned char last[3] = {0};
        memcpy(last, bytes, len);
        encode_three_bytes(out, last);
        memset(out + len + 1, '=', 3 - len);
        out += 4;
    }
    *out = '\0';
    buf->len = (size_t)(out - buf->data);
}

bool gr_buf_add_unbase64(struct gr_buf *buf, const char *text)
{
    if (!text)
        return false;

    /* Each digit brings six bits, and a byte is written whenever eight are pending. */
    unsigned bits = 0;
    unsigned pending_bits = 0;
    for (; *text && *text != '='; text++) {
        if (isspace((unsigned char)*text))
            continue;
        const char *digit = strchr(base64_digits, *text);
        if (!digit)
            return false;

        bits = (bits << 6 | (unsigned)(digit - base64_digits)) & 0xffff;
        pending_bits += 6;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            gr_buf_add_char(buf, (char)(bits >> pending_bits));
        }
    }

    bool ends_in_lone_digit = pending_bits == 6;
    const char *after_padding = text + strspn(text, "= \t\r\n");
    return !ends_in_lone_digit && *after_padding == '\0';
}

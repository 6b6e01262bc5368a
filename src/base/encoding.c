#include <grapnel/base/encoding.h>

#include <ctype.h>

static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void add_escape(struct gr_buf *buf, unsigned char c)
{
    static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *known = c ? strchr(plain, c) : NULL;
    if (known)
        gr_buf_add(buf, (char[]){'\\', letters[known - plain]}, 2);
    else
        gr_buf_printf(buf, "\\u%04x", c < 0x80 ? c : 0xfffdU);
}

void gr_buf_add_quoted(struct gr_buf *buf, const char *text, size_t len)
{
    const char *end = text + len, *run = text;
    gr_buf_add_char(buf, '"');
    while ((text = gr_pass_plain_text(text, end)) < end) {
        unsigned char c = (unsigned char)*text;
        size_t width = c >= 0x80 ? gr_utf8_width(text, end) : 0;
        if (width) {
            text += width;
            continue;
        }
        gr_buf_add(buf, run, (size_t)(text - run));
        add_escape(buf, c);
        run = ++text;
    }
    gr_buf_add(buf, run, (size_t)(text - run));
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

static char *put_quartet(char *out, const unsigned char three[])
{
    unsigned bits = (unsigned)(three[0] << 16 | three[1] << 8 | three[2]);
    out[0] = BASE64[bits >> 18];
    out[1] = BASE64[bits >> 12 & 63];
    out[2] = BASE64[bits >> 6 & 63];
    out[3] = BASE64[bits & 63];
    return out + 4;
}

void gr_buf_add_base64(struct gr_buf *buf, const void *data, size_t len)
{
    if (!gr_buf_reserve(buf, (len + 2) / 3 * 4))
        return;
    const unsigned char *in = data;
    char *out = buf->data + buf->len;
    size_t left = len;
    for (; left >= 3; left -= 3, in += 3)
        out = put_quartet(out, in);
    if (left) {
        out = put_quartet(out, (const unsigned char[]){in[0], left > 1 ? in[1] : 0, 0});
        memset(out - (3 - left), '=', 3 - left);
    }
    *out = '\0';
    buf->len = (size_t)(out - buf->data);
}

bool gr_buf_add_unbase64(struct gr_buf *buf, const char *text)
{
    if (!text)
        return false;
    unsigned bits = 0, held = 0;
    for (; *text && *text != '='; text++) {
        if (isspace((unsigned char)*text))
            continue;
        const char *digit = strchr(BASE64, *text);
        if (!digit)
            return false;
        bits = (bits << 6 | (unsigned)(digit - BASE64)) & 0xffff;
        held += 6;
        if (held >= 8) {
            held -= 8;
            gr_buf_add_char(buf, (char)(bits >> held));
        }
    }
    return held != 6 && !text[strspn(text, "= \t\r\n")];
}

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

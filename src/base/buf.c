#include <grapnel/base/text.h>

void gr_buf_free(struct gr_buf *buf)
{
    free(buf->data);
    *buf = (struct gr_buf){0};
}

static bool grow(struct gr_buf *buf, size_t more)
{
    size_t needed = buf->len + more + 1, doubled = buf->capacity ? buf->capacity * 2 : 120;
    size_t capacity = needed > doubled ? needed : doubled;
    char *grown = gr_resize(buf->data, capacity);
    if (!grown) {
        buf->failed = true;
        return false;
    }
    grown[buf->len] = '\0';
    buf->data = grown;
    buf->capacity = capacity;
    return true;
}

bool gr_buf_reserve(struct gr_buf *buf, size_t more)
{
    return !buf->failed && (more < buf->capacity - buf->len || grow(buf, more));
}

void gr_buf_add(struct gr_buf *buf, const void *data, size_t len)
{
    if (!len || !gr_buf_reserve(buf, len))
        return;
    memcpy(buf->data + buf->len, data, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void gr_buf_add_char(struct gr_buf *buf, char c)
{
    if (!gr_buf_reserve(buf, 1))
        return;
    buf->data[buf->len++] = c;
    buf->data[buf->len] = '\0';
}

void gr_buf_add_text(struct gr_buf *buf, const char *text)
{
    if (text)
        gr_buf_add(buf, text, strlen(text));
}

void gr_buf_add_number(struct gr_buf *buf, uint64_t number)
{
    if (number >= 10)
        gr_buf_add_number(buf, number / 10);
    gr_buf_add_char(buf, (char)('0' + number % 10));
}

void gr_buf_add_rune(struct gr_buf *buf, uint32_t code_point)
{
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int tail = (code_point > 0x7f) + (code_point > 0x7ff) + (code_point > 0xffff);
    gr_buf_add_char(buf, (char)(lead[tail] | code_point >> (6 * tail)));
    while (tail--)
        gr_buf_add_char(buf, (char)(0x80 | ((code_point >> (6 * tail)) & 0x3f)));
}

void gr_buf_vprintf(struct gr_buf *buf, const char *fmt, va_list args)
{
    va_list measuring;
    va_copy(measuring, args);
    char small[128];
    int len = vsnprintf(small, sizeof small, fmt, measuring);
    va_end(measuring);
    if (len < 0 || !gr_buf_reserve(buf, (size_t)len))
        return;
    if ((size_t)len < sizeof small)
        memcpy(buf->data + buf->len, small, (size_t)len + 1);
    else
        vsnprintf(buf->data + buf->len, (size_t)len + 1, fmt, args);
    buf->len += (size_t)len;
}

void gr_buf_printf(struct gr_buf *buf, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(buf, fmt, args);
    va_end(args);
}

void gr_buf_separate(struct gr_buf *buf, const char *separator)
{
    if (buf->len)
        gr_buf_add_text(buf, separator);
}

void gr_buf_truncate(struct gr_buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    buf->len = len;
    buf->data[len] = '\0';
}

char *gr_buf_finish_new(struct gr_buf *buf)
{
    char *text = gr_buf_reserve(buf, 0) ? gr_steal(buf->data) : NULL;
    gr_buf_free(buf);
    return text;
}

/* A buffer that grows as text is added. Its data always ends in a NUL, which its length does not count. */
#include <grapnel/base/text.h>

enum {
    FIRST_CAPACITY = 120
};

void gr_buf_free(struct gr_buf *buf)
{
    free(buf->data);
    *buf = (struct gr_buf){0};
}

/* Kept out of line, so that the test for room is small enough to be inlined. */
__attribute__((noinline)) static bool grow(struct gr_buf *buf, size_t more)
{
    size_t capacity = FIRST_CAPACITY;
    if (buf->capacity)
        capacity = buf->capacity * 2;
    size_t needed = buf->len + more + 1;
    if (capacity < needed)
        capacity = needed;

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
    if (buf->failed)
        return false;
    if (more < buf->capacity - buf->len)
        return true;
    return grow(buf, more);
}

void gr_buf_add(struct gr_buf *buf, const void *data, size_t len)
{
    if (len == 0)
        return;
    if (!gr_buf_reserve(buf, len))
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

static int count_continuation_bytes(uint32_t code_point)
{
    if (code_point <= 0x7f)
        return 0;
    if (code_point <= 0x7ff)
        return 1;
    if (code_point <= 0xffff)
        return 2;
    return 3;
}

/* In UTF-8, the first byte says how many continuation bytes follow, and each of those carries six bits. */
void gr_buf_add_rune(struct gr_buf *buf, uint32_t code_point)
{
    static const unsigned char first_byte_marks[] = {0x00, 0xc0, 0xe0, 0xf0};
    int continuations = count_continuation_bytes(code_point);
    int shift = 6 * continuations;
    gr_buf_add_char(buf, (char)(first_byte_marks[continuations] | code_point >> shift));

    for (shift -= 6; shift >= 0; shift -= 6)
        gr_buf_add_char(buf, (char)(0x80 | ((code_point >> shift) & 0x3f)));
}

/* The call that measures the text also prints it to the stack, so short text is formatted only once. */
void gr_buf_vprintf(struct gr_buf *buf, const char *fmt, va_list args)
{
    char short_text[128];
    va_list measuring;
    va_copy(measuring, args);
    int measured = vsnprintf(short_text, sizeof short_text, fmt, measuring);
    va_end(measuring);
    if (measured < 0)
        return;

    size_t len = (size_t)measured;
    if (!gr_buf_reserve(buf, len))
        return;

    if (len < sizeof short_text)
        memcpy(buf->data + buf->len, short_text, len + 1);
    else
        vsnprintf(buf->data + buf->len, len + 1, fmt, args);
    buf->len += len;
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
    char *text = NULL;
    if (gr_buf_reserve(buf, 0)) /* a buffer that nothing was added to has no data yet */
        text = gr_steal(buf->data);
    gr_buf_free(buf);
    return text;
}

/* Small tools for strings: comparing, copying, printing, parsing and hashing them, and checking UTF-8. */
#include <grapnel/base/text.h>

#include <ctype.h>
#include <errno.h>

bool gr_starts_with(const char *text, const char *prefix)
{
    return text && prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool gr_ends_with(const char *text, const char *suffix)
{
    if (!text || !suffix)
        return false;

    size_t text_len = strlen(text);
    size_t suffix_len = strlen(suffix);
    return text_len >= suffix_len && strcmp(text + text_len - suffix_len, suffix) == 0;
}

int gr_index_of(const char *text, const char *const choices[])
{
    for (int i = 0; choices[i]; i++)
        if (gr_streq(text, choices[i]))
            return i;
    return -1;
}

char *gr_text_copy(const char *text)
{
    if (!text)
        return NULL;

    size_t size = strlen(text) + 1;
    char *copy = gr_alloc(size);
    if (copy)
        memcpy(copy, text, size);
    return copy;
}

char *gr_format_new(const char *fmt, ...)
{
    struct gr_buf buf = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&buf, fmt, args);
    va_end(args);
    return gr_buf_finish_new(&buf);
}

/* Whether a byte is the second, third or fourth of a UTF-8 character. */
static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The text must not be empty. */
static void drop_incomplete_last_character(char *text, char *end)
{
    char *last = end - 1;
    while (last > text && is_continuation(*last))
        last--;
    if (gr_utf8_width(last, end) == 0)
        *last = '\0';
}

char *gr_vprint(char *out, size_t size, const char *fmt, va_list args)
{
    int wanted = vsnprintf(out, size, fmt, args);
    bool was_cut = wanted >= 0 && (size_t)wanted >= size;
    if (was_cut && size > 1)
        drop_incomplete_last_character(out, out + size - 1);
    return out;
}

char *gr_print(char *out, size_t size, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    gr_vprint(out, size, fmt, args);
    va_end(args);
    return out;
}

char *gr_trim(char *text)
{
    if (!text)
        return NULL;

    while (isspace((unsigned char)*text))
        text++;
    for (size_t len = strlen(text); len && isspace((unsigned char)text[len - 1]); len--)
        text[len - 1] = '\0';
    return text;
}

char *gr_blank_controls(char *text)
{
    for (char *at = text; *at; at++) {
        bool is_ascii_control = (unsigned char)*at < ' ' || *at == 0x7f;
        unsigned char next = (unsigned char)at[1];
        bool is_c1_control = *at == '\xc2' && next >= 0x80 && next <= 0x9f; /* U+0080 to U+009F, in two bytes */
        if (is_ascii_control)
            *at = ' ';
        else if (is_c1_control)
            memset(at, ' ', 2);
    }
    return text;
}

bool gr_parse_int(const char *text, int64_t min, int64_t max, int64_t *out)
{
    /* strtoll would skip white space at the start. */
    if (gr_is_empty(text) || isspace((unsigned char)*text))
        return false;

    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || *end != '\0')
        return false;
    if (value < min || value > max)
        return false;

    *out = value;
    return true;
}

/* The width that the first byte of a character announces, or 0 if no character starts with that byte. */
static size_t announced_width(unsigned char first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xc2) /* a continuation byte, or an ASCII character spelt in two bytes */
        return 0;
    if (first < 0xe0)
        return 2;
    if (first < 0xf0)
        return 3;
    if (first <= 0xf4) /* Unicode ends there */
        return 4;
    return 0;
}

/* The pairs of first and second bytes that RFC 3629 rules out. */
static bool is_forbidden_start(unsigned char first, unsigned char second)
{
    bool is_overlong = (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
    bool is_surrogate = first == 0xed && second > 0x9f;
    bool is_beyond_unicode = first == 0xf4 && second > 0x8f;
    return is_overlong || is_surrogate || is_beyond_unicode;
}

size_t gr_utf8_width(const char *text, const char *end)
{
    size_t width = announced_width((unsigned char)text[0]);
    if (width <= 1)
        return width;
    if ((size_t)(end - text) < width)
        return 0;

    for (size_t i = 1; i < width; i++)
        if (!is_continuation(text[i]))
            return 0;
    if (is_forbidden_start((unsigned char)text[0], (unsigned char)text[1]))
        return 0;
    return width;
}

/* This is 64-bit FNV-1a. */
uint64_t gr_hash(const char *data, size_t len)
{
    const uint64_t offset_basis = 0xcbf29ce484222325;
    const uint64_t prime = 0x100000001b3;
    uint64_t hash = offset_basis;
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ (unsigned char)data[i]) * prime;
    return hash;
}

#include <grapnel/base/text.h>

#include <ctype.h>
#include <errno.h>

bool gr_starts_with(const char *text, const char *prefix)
{
    return text && prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool gr_ends_with(const char *text, const char *suffix)
{
    return text && suffix && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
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
    return copy ? memcpy(copy, text, size) : NULL;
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

char *gr_vprint(char *out, size_t size, const char *fmt, va_list args)
{
    int wanted = vsnprintf(out, size, fmt, args);
    if (wanted < 0 || (size_t)wanted < size || size < 2)
        return out;
    char *end = out + size - 1, *last = end - 1;
    while (last > out && (*last & 0xc0) == 0x80)
        last--;
    if (!gr_utf8_width(last, end))
        *last = '\0';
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
    for (char *c = text; *c; c++) {
        if (*c == '\xc2' && (c[1] & 0xe0) == 0x80) /* U+0080 to U+009F */
            c[0] = c[1] = ' ';
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    }
    return text;
}

bool gr_parse_int(const char *text, int64_t min, int64_t max, int64_t *out)
{
    if (gr_is_empty(text) || isspace((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || *end || value < min || value > max)
        return false;
    *out = value;
    return true;
}

size_t gr_utf8_width(const char *text, const char *end)
{
    const unsigned char *s = (const unsigned char *)text;
    if (s[0] < 0x80)
        return 1;
    size_t width = s[0] >= 0xf0 ? 4 : (s[0] >= 0xe0 ? 3 : 2);
    if (s[0] < 0xc2 || s[0] > 0xf4 || (size_t)(end - text) < width)
        return 0;
    for (size_t i = 1; i < width; i++)
        if ((s[i] & 0xc0) != 0x80)
            return 0;
    bool overlong = (s[0] == 0xe0 && s[1] < 0xa0) || (s[0] == 0xf0 && s[1] < 0x90);
    bool not_a_character = (s[0] == 0xed && s[1] > 0x9f) || (s[0] == 0xf4 && s[1] > 0x8f);
    return overlong || not_a_character ? 0 : width;
}

/* Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[64], b_len = strlen(b);
    if (b_len >= GR_COUNT(row) || strlen(a) >= GR_COUNT(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            size_t swap = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = swap < gap ? swap : gap;
        }
    }
    return row[b_len];
}

const char *gr_get_nearest(const char *word, const char *const choices[])
{
    const char *nearest = NULL;
    word = gr_or(word, "");
    size_t limit = 2 + strlen(word) / 4;
    for (size_t i = 0; choices[i]; i++) {
        size_t distance = edit_distance(word, choices[i]);
        if (distance < limit) {
            limit = distance;
            nearest = choices[i];
        }
    }
    return nearest;
}

struct gr_suggestion gr_suggest(const char *prefix, const char *word, const char *const choices[])
{
    struct gr_suggestion suggestion = {""};
    const char *nearest = gr_get_nearest(word, choices);
    if (nearest)
        gr_print(suggestion.text, sizeof suggestion.text, "; did you mean %s%s?", prefix, nearest);
    return suggestion;
}

uint64_t gr_hash(const char *data, size_t len)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ (unsigned char)data[i]) * 0x100000001b3;
    return hash;
}

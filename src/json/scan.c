#include <grapnel/base/encoding.h>

#include "scan.h"

#include <errno.h>
#include <math.h>

static bool is_digit(const struct scanner *s)
{
    return s->at < s->end && *s->at >= '0' && *s->at <= '9';
}

bool gr_scan_escape(struct scanner *s)
{
    s->at++;
    if (s->at == s->end || !*s->at || !strchr("\"\\/bfnrtu", *s->at))
        return gr_scan_fail(s, "unknown escape");
    for (int digits = *s->at++ == 'u' ? 4 : 0; digits; digits--, s->at++)
        if (s->at == s->end || !*s->at || !strchr("0123456789abcdefABCDEF", *s->at))
            return gr_scan_fail(s, "\\u needs four hexadecimal digits");
    return true;
}

bool gr_scan_string(struct scanner *s, struct span *out)
{
    *out = (struct span){.start = ++s->at};
    for (;;) {
        s->at = gr_pass_plain_text(s->at, s->end);
        if (s->at == s->end || (unsigned char)*s->at < ' ')
            return gr_scan_fail(s, "a control character in a string must be escaped");
        if (*s->at == '"') {
            out->len = (size_t)(s->at++ - out->start);
            return true;
        }
        if (*s->at == '\\') {
            out->escaped = true;
            if (!gr_scan_escape(s))
                return false;
            continue;
        }
        size_t width = gr_utf8_width(s->at, s->end);
        if (!width)
            return gr_scan_fail(s, "invalid UTF-8");
        s->at += width;
    }
}

bool gr_scan_key(struct scanner *s, struct span *out)
{
    if (gr_scan_peek(s) != '"')
        return gr_scan_fail(s, "expected a key in double quotes");
    return gr_scan_string(s, out) && (gr_scan_take(s, ':') || gr_scan_fail(s, "expected a colon"));
}

static bool scan_digits(struct scanner *s)
{
    if (!is_digit(s))
        return gr_scan_fail(s, "expected a digit");
    while (is_digit(s))
        s->at++;
    return true;
}

static bool take_either(struct scanner *s, char a, char b)
{
    bool found = s->at < s->end && (*s->at == a || *s->at == b);
    s->at += found;
    return found;
}

static bool convert_number(struct scanner *s, const char *start, bool whole, json_t **out)
{
    /* The text need not end in a NUL, which strtod depends on. */
    size_t len = (size_t)(s->at - start);
    char small[40];
    gr_autofree char *large = len < sizeof small ? NULL : gr_alloc(len + 1);
    char *digits = len < sizeof small ? small : large;
    if (!digits)
        return false;
    memcpy(digits, start, len);
    digits[len] = '\0';

    errno = 0;
    long long integer = whole ? strtoll(digits, NULL, 10) : 0;
    whole = whole && !errno;
    double real = whole ? 0 : strtod(digits, NULL);
    if (isinf(real)) {
        s->at = start;
        return gr_scan_fail(s, "the number is too large");
    }
    if (out)
        *out = whole ? json_integer(integer) : json_real(real);
    return true;
}

bool gr_scan_number(struct scanner *s, json_t **out)
{
    const char *start = s->at;
    take_either(s, '-', '-');
    if (!take_either(s, '0', '0') && !scan_digits(s))
        return false;
    bool fraction = take_either(s, '.', '.');
    if (fraction && !scan_digits(s))
        return false;
    bool exponent = take_either(s, 'e', 'E');
    if (exponent) {
        take_either(s, '+', '-');
        if (!scan_digits(s))
            return false;
    }
    bool may_overflow = exponent || s->at - start > 300;
    return (!out && !may_overflow) || convert_number(s, start, !fraction && !exponent, out);
}

bool gr_scan_literal(struct scanner *s, json_t **out)
{
    char first = gr_scan_peek(s);
    const char *word = first == 't' ? "true" : (first == 'f' ? "false" : "null");
    size_t len = strlen(word);
    if ((size_t)(s->end - s->at) < len || memcmp(s->at, word, len) != 0)
        return gr_scan_fail(s, "expected a value");
    s->at += len;
    if (out)
        *out = first == 'n' ? json_null() : json_boolean(first == 't');
    return true;
}

bool gr_scan_separator(struct scanner *s, char closer, bool *more)
{
    *more = gr_scan_take(s, ',');
    return *more || gr_scan_take(s, closer) ||
           gr_scan_fail(s, closer == '}' ? "expected a comma or }" : "expected a comma or ]");
}

static bool scan_scalar(struct scanner *s, char first)
{
    struct span ignored;
    if (first == '"')
        return gr_scan_string(s, &ignored);
    return first == '-' || is_digit(s) ? gr_scan_number(s, NULL) : gr_scan_literal(s, NULL);
}

bool gr_scan_value_bytewise(struct scanner *s, int depth)
{
    char closers[GR_MAX_DEPTH];
    int open = 0;
    for (;;) {
        char first = gr_scan_peek(s);
        bool more = false;
        if (first == '{' || first == '[') {
            if (depth + open >= gr_bounds.depth)
                return gr_scan_fail(s, "nested too deeply (--max-depth)");
            s->at++;
            closers[open] = first == '{' ? '}' : ']';
            more = !gr_scan_take(s, closers[open]);
            open += more;
        } else if (!scan_scalar(s, first)) {
            return false;
        }
        while (!more) {
            if (!open)
                return true;
            if (!gr_scan_separator(s, closers[open - 1], &more))
                return false;
            open -= !more;
        }
        struct span key;
        if (closers[open - 1] == '}' && !gr_scan_key(s, &key))
            return false;
    }
}

bool gr_scan_value(struct scanner *s, int depth)
{
    char first = gr_scan_peek(s);
    if (first != '{' && first != '[')
        return scan_scalar(s, first);
    const char *past = gr_skim_container(s->at, s->end, depth);
    s->at = past ? past : s->at;
    return past || gr_scan_value_bytewise(s, depth);
}

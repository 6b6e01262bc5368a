/* Checks the tokens of JSON: strings, numbers, literals and what separates them. */
#include <grapnel/base/encoding.h>

#include "scan.h"

#include <errno.h>
#include <math.h>

enum {
    SAFE_NUMBER_LEN = 300 /* without an exponent, a number of this length cannot overflow a double */
};

static bool is_digit(const struct scanner *scanner)
{
    return scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9';
}

static bool is_at_one_of(const struct scanner *scanner, const char *characters)
{
    return scanner->at < scanner->end && *scanner->at && strchr(characters, *scanner->at);
}

bool gr_scan_escape(struct scanner *scanner)
{
    scanner->at++;
    if (!is_at_one_of(scanner, "\"\\/bfnrtu"))
        return gr_scan_fail(scanner, "unknown escape");
    char letter = *scanner->at++;
    if (letter != 'u')
        return true;

    for (int i = 0; i < 4; i++) {
        if (!is_at_one_of(scanner, "0123456789abcdefABCDEF"))
            return gr_scan_fail(scanner, "\\u needs four hexadecimal digits");
        scanner->at++;
    }
    return true;
}

bool gr_scan_string(struct scanner *scanner, struct span *out)
{
    *out = (struct span){.start = ++scanner->at};
    for (;;) {
        scanner->at = gr_pass_plain_text(scanner->at, scanner->end);
        if (scanner->at == scanner->end || (unsigned char)*scanner->at < ' ')
            return gr_scan_fail(scanner, "a control character in a string must be escaped");
        if (*scanner->at == '"') {
            out->len = (size_t)(scanner->at++ - out->start);
            return true;
        }
        if (*scanner->at == '\\') {
            out->escaped = true;
            if (!gr_scan_escape(scanner))
                return false;
            continue;
        }
        size_t width = gr_utf8_width(scanner->at, scanner->end);
        if (!width)
            return gr_scan_fail(scanner, "invalid UTF-8");
        scanner->at += width;
    }
}

bool gr_scan_key(struct scanner *scanner, struct span *out)
{
    if (gr_scan_peek(scanner) != '"')
        return gr_scan_fail(scanner, "expected a key in double quotes");
    if (!gr_scan_string(scanner, out))
        return false;
    if (!gr_scan_accept(scanner, ':'))
        return gr_scan_fail(scanner, "expected a colon");
    return true;
}

static bool scan_digits(struct scanner *scanner)
{
    if (!is_digit(scanner))
        return gr_scan_fail(scanner, "expected a digit");
    while (is_digit(scanner))
        scanner->at++;
    return true;
}

/* Unlike gr_scan_accept, this allows no white space first. */
static bool accept_in_number(struct scanner *scanner, char c)
{
    if (scanner->at == scanner->end || *scanner->at != c)
        return false;
    scanner->at++;
    return true;
}

/* digits ends in a NUL. An integer that does not fit 64 bits becomes a real. */
static bool convert_digits(const char *digits, bool is_integer, json_t **out)
{
    if (is_integer) {
        errno = 0;
        long long integer = strtoll(digits, NULL, 10);
        if (!errno) {
            if (out)
                *out = json_integer(integer);
            return true;
        }
    }

    double real = strtod(digits, NULL);
    if (isinf(real))
        return false;
    if (out)
        *out = json_real(real);
    return true;
}

static bool convert_number(struct scanner *scanner, const char *start, bool is_integer, json_t **out)
{
    /* The text need not end in a NUL, which strtod depends on, so the number is copied. */
    size_t len = (size_t)(scanner->at - start);
    char small[40];
    gr_autofree char *large = NULL;
    char *digits = small;
    if (len >= sizeof small) {
        large = gr_alloc(len + 1);
        if (!large)
            return false;
        digits = large;
    }
    memcpy(digits, start, len);
    digits[len] = '\0';

    if (convert_digits(digits, is_integer, out))
        return true;
    scanner->at = start;
    return gr_scan_fail(scanner, "the number is too large");
}

bool gr_scan_number(struct scanner *scanner, json_t **out)
{
    const char *start = scanner->at;
    accept_in_number(scanner, '-');
    bool is_zero = accept_in_number(scanner, '0');
    if (!is_zero && !scan_digits(scanner))
        return false;

    bool has_fraction = accept_in_number(scanner, '.');
    if (has_fraction && !scan_digits(scanner))
        return false;

    bool has_exponent = accept_in_number(scanner, 'e') || accept_in_number(scanner, 'E');
    if (has_exponent) {
        if (is_at_one_of(scanner, "+-"))
            scanner->at++;
        if (!scan_digits(scanner))
            return false;
    }

    /* A number that nobody wants is still refused if it overflows, so that the projection changes no verdict. */
    bool may_overflow = has_exponent || scanner->at - start > SAFE_NUMBER_LEN;
    if (!out && !may_overflow)
        return true;
    return convert_number(scanner, start, !has_fraction && !has_exponent, out);
}

static bool accept_word(struct scanner *scanner, const char *word)
{
    size_t len = strlen(word);
    if ((size_t)(scanner->end - scanner->at) < len || memcmp(scanner->at, word, len) != 0)
        return false;
    scanner->at += len;
    return true;
}

bool gr_scan_literal(struct scanner *scanner, json_t **out)
{
    gr_scan_peek(scanner);
    json_t *literal; /* jansson's three are static, so none needs freeing */
    if (accept_word(scanner, "true"))
        literal = json_true();
    else if (accept_word(scanner, "false"))
        literal = json_false();
    else if (accept_word(scanner, "null"))
        literal = json_null();
    else
        return gr_scan_fail(scanner, "expected a value");

    if (out)
        *out = literal;
    return true;
}

bool gr_scan_separator(struct scanner *scanner, char closer, bool *more)
{
    *more = gr_scan_accept(scanner, ',');
    if (*more || gr_scan_accept(scanner, closer))
        return true;
    return gr_scan_fail(scanner, closer == '}' ? "expected a comma or }" : "expected a comma or ]");
}

#include "parser.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

enum {
    CONTEXT = 60
};

void *gr_cel_refuse(struct parser *p, const char *at, const char *fmt, ...)
{
    if (p->err->kind)
        return NULL;
    char problem[256];
    va_list args;
    va_start(args, fmt);
    gr_vprint(problem, sizeof problem, fmt, args);
    va_end(args);
    const char *line = at;
    int column = 0;
    for (; line > p->source && line[-1] != '\n' && (column < CONTEXT || (*line & 0xc0) == 0x80); line--)
        column += (line[-1] & 0xc0) != 0x80;
    size_t rest = strcspn(at, "\n");
    gr_fail(p->err, GR_INVALID, "%s\n    %.*s\n    %*s^", problem,
            (int)(at - line) + (int)(rest < CONTEXT ? rest : CONTEXT), line, column, "");
    return NULL;
}

const char *gr_cel_peek(struct parser *p)
{
    while (isspace((unsigned char)*p->at) || gr_starts_with(p->at, "//"))
        p->at += *p->at == '/' ? strcspn(p->at, "\n") : 1;
    return p->at;
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

bool gr_cel_accept(struct parser *p, const char *token)
{
    size_t len = strlen(token);
    bool found = gr_starts_with(gr_cel_peek(p), token) && !(is_word_byte(*token) && is_word_byte(p->at[len]));
    p->at += found ? len : 0;
    return found;
}

bool gr_cel_expect(struct parser *p, const char *token)
{
    return gr_cel_accept(p, token) || gr_cel_refuse(p, p->at, "expected %s", token);
}

bool gr_cel_accept_word(struct parser *p, struct word *out)
{
    size_t len = 0;
    for (gr_cel_peek(p); is_word_byte(p->at[len]);)
        len++;
    if (!len || isdigit((unsigned char)*p->at) || len >= sizeof out->text)
        return false;
    *(char *)mempcpy(out->text, p->at, len) = '\0';
    p->at += len;
    return true;
}

static value malformed(struct parser *p, const char *at, const char *problem)
{
    gr_cel_refuse(p, at, "%s", problem);
    return SPAN(CEL_ERROR, "", 0);
}

static value number(struct parser *p)
{
    const char *start = p->at, *digits = start + (*start == '-'), *after = digits + strspn(digits, "0123456789");
    bool hex = digits[0] == '0' && digits[1] == 'x';
    char *end;
    errno = 0;
    if ((*after == '.' && isdigit((unsigned char)after[1])) || *after == 'e' || *after == 'E') {
        double d = strtod(start, &end);
        p->at = end;
        return isinf(d) ? malformed(p, start, "the number is too large") : DOUBLE(d);
    }
    uint64_t n = strtoull(digits, &end, hex ? 16 : 10);
    bool is_unsigned = *end == 'u' || *end == 'U', negative = digits > start;
    p->at = end + is_unsigned;
    if (errno || (is_unsigned ? negative : n > (uint64_t)INT64_MAX + negative))
        return malformed(p, start, "the number is out of range");
    return is_unsigned ? UINT(n) : INT((int64_t)(negative ? 0 - n : n));
}

static size_t count_hex_digits(char escape)
{
    if (escape == 'u' || escape == 'U')
        return escape == 'u' ? 4 : 8;
    return escape == 'x' || escape == 'X' ? 2 : 0;
}

/* p->at is past the backslash. */
static bool add_escape(struct parser *p, struct gr_buf *text, bool is_bytes)
{
    static const char letters[] = "abfnrtv\\?\"'`", meanings[] = "\a\b\f\n\r\t\v\\?\"'`";
    char c = *p->at, digits[9];
    const char *simple = c ? strchr(letters, c) : NULL;
    if (simple) {
        gr_buf_add_char(text, meanings[simple - letters]);
        return *p->at++;
    }
    bool octal = c >= '0' && c <= '3';
    size_t count = octal ? 3 : count_hex_digits(c);
    p->at += count && !octal;
    gr_print(digits, count + 1, "%.8s", p->at);
    unsigned long n = strtoul(digits, NULL, octal ? 8 : 16);
    if (!count || strspn(digits, octal ? "01234567" : "0123456789abcdefABCDEF") != count || n > 0x10ffff ||
        n >> 11 == 0x1b || (is_bytes && count > 3))
        return false;
    p->at += count;
    if (is_bytes)
        gr_buf_add_char(text, (char)n);
    else
        gr_buf_add_rune(text, (uint32_t)n);
    return true;
}

static value quoted(struct parser *p, size_t prefix)
{
    const char *start = p->at;
    bool raw = strcspn(start, "rR") < prefix, is_bytes = strcspn(start, "bB") < prefix;
    char quote[4] = {start[prefix], start[prefix], start[prefix]};
    quote[gr_starts_with(start + prefix, quote) ? 3 : 1] = '\0';
    gr_auto_buf text = {0};
    for (p->at += prefix + strlen(quote); !gr_starts_with(p->at, quote);) {
        const char *here = p->at;
        if (!*here || (*here == '\n' && !quote[1]))
            return malformed(p, start, "this string is not closed");
        p->at++;
        if (*here != '\\' || raw)
            gr_buf_add_char(&text, *here);
        else if (!add_escape(p, &text, is_bytes))
            return malformed(p, here, "unknown escape; double the backslash, or write r'...'");
    }
    p->at += strlen(quote);
    return gr_cel_take_text(&p->program->memory, is_bytes ? CEL_BYTES : CEL_STRING, &text);
}

value gr_cel_accept_literal(struct parser *p)
{
    const char *at = gr_cel_peek(p), *digit = at + (*at == '-');
    size_t prefix = strspn(at, "rRbB");
    if (prefix <= 2 && (at[prefix] == '"' || at[prefix] == '\''))
        return quoted(p, prefix);
    return isdigit((unsigned char)digit[*digit == '.']) ? number(p) : (value){.type = CEL_UNSET};
}

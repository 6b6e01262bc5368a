/* string.format(). A clause is a %, an optional precision such as .2, and a verb. */
#include "cel/eval/compare.h"
#include "library.h"

#include <ctype.h>
#include <math.h>

enum {
    DEFAULT_PRECISION = 6,
    PRECISION_OF_THREE_DIGITS = 100
};

struct clause {
    char verb;
    int precision;
};

/* As %s writes a value. False if it has no text. */
static bool add_plainly(struct gr_cel_run *run, struct gr_buf *out, value any);

/* The text of each member, as a list of strings. A map's entries are sorted. */
static value describe_members(struct gr_cel_run *run, value collection)
{
    struct builder texts = {.run = run};
    each_member(at, collection) {
        gr_auto_buf text = {0};
        if (collection.type == CEL_MAP) {
            add_plainly(run, &text, at.key);
            gr_buf_add_text(&text, ": ");
        }
        if (!add_plainly(run, &text, at.item))
            return UNSET;
        gr_cel_push(&texts, gr_cel_take_text(run, CEL_STRING, &text));
    }

    if (collection.type == CEL_MAP)
        return gr_cel_sort(run, gr_cel_list(&texts), gr_cel_list(&texts));
    return gr_cel_list(&texts);
}

static bool add_collection(struct gr_cel_run *run, struct gr_buf *out, value collection)
{
    value texts = describe_members(run, collection);
    if (texts.type != CEL_LIST || run->stopped)
        return false;

    const char *brackets = collection.type == CEL_MAP ? "{}" : "[]";
    gr_buf_add_char(out, brackets[0]);
    each_member(at, texts) {
        if (at.count > 1)
            gr_buf_add_text(out, ", ");
        gr_buf_add(out, at.item.text, at.item.len);
    }
    gr_buf_add_char(out, brackets[1]);
    return true;
}

static bool add_plainly(struct gr_cel_run *run, struct gr_buf *out, value any)
{
    if (run->stopped)
        return false;
    if (is_collection(any))
        return add_collection(run, out, any);
    if (any.type == CEL_NULL) {
        gr_buf_add_text(out, "null");
        return true;
    }

    gr_error ignored;
    return gr_cel_add_text(out, any, &ignored);
}

/* The base is the number of digits. */
static void add_magnitude(struct gr_buf *out, uint64_t magnitude, const char *digits)
{
    size_t base = strlen(digits);
    if (magnitude >= base)
        add_magnitude(out, magnitude / base, digits);
    gr_buf_add_char(out, digits[magnitude % base]);
}

static bool add_integer(struct gr_buf *out, value integer, const char *digits)
{
    if (integer.type != CEL_INT && integer.type != CEL_UINT)
        return false;

    gr_cel_wide number = widen(integer);
    if (number < 0) {
        gr_buf_add_char(out, '-');
        number = -number;
    }
    add_magnitude(out, (uint64_t)number, digits);
    return true;
}

static bool add_hex(struct gr_buf *out, value any, const char *digits)
{
    if (!is_string_or_bytes(any))
        return add_integer(out, any, digits);

    for (size_t i = 0; i < any.len; i++) {
        unsigned char byte = (unsigned char)any.text[i];
        gr_buf_add_char(out, digits[byte / 16]);
        gr_buf_add_char(out, digits[byte % 16]);
    }
    return true;
}

static bool add_real(struct gr_cel_run *run, struct gr_buf *out, value number, struct clause clause)
{
    if (!is_number(number))
        return false;
    if (!isfinite(as_double(number)))
        return add_plainly(run, out, number);

    if (clause.verb == 'f')
        gr_buf_printf(out, "%.*f", clause.precision, as_double(number));
    else
        gr_buf_printf(out, "%.*e", clause.precision, as_double(number));
    return true;
}

/* False if the clause does not suit the argument. */
static bool add_clause(struct gr_cel_run *run, struct gr_buf *out, struct clause clause, value argument)
{
    switch (clause.verb) {
    case 's':
        return add_plainly(run, out, argument);
    case 'd':
        return is_number(argument) && add_plainly(run, out, argument);
    case 'f':
    case 'e':
        return add_real(run, out, argument, clause);
    case 'b':
        return add_integer(out, argument.type == CEL_BOOL ? INT(argument.b) : argument, "01");
    case 'o':
        return add_integer(out, argument, "01234567");
    case 'x':
        return add_hex(out, argument, "0123456789abcdef");
    case 'X':
        return add_hex(out, argument, "0123456789ABCDEF");
    default:
        return false;
    }
}

/* *at is past the %, and moves past the verb. False if the text ends before there is one. */
static bool read_clause(const char **at, const char *end, struct clause *clause)
{
    const char *next = *at;
    clause->precision = DEFAULT_PRECISION;
    if (next < end && *next == '.') {
        clause->precision = 0;
        for (next++; next < end && isdigit((unsigned char)*next); next++) {
            if (clause->precision >= PRECISION_OF_THREE_DIGITS)
                break;
            clause->precision = clause->precision * 10 + (*next - '0');
        }
    }
    if (next == end)
        return false;

    clause->verb = *next;
    *at = next + 1;
    return true;
}

static value format(const struct call *call)
{
    struct gr_cel_run *run = call->run;
    const char *at = call->args[0].text;
    const char *end = at + call->args[0].len;
    value arguments = call->args[1];

    gr_auto_buf out = {0};
    size_t used = 0;
    while (at < end) {
        char c = *at++;
        if (c != '%') {
            gr_buf_add_char(&out, c);
            continue;
        }
        if (at < end && *at == '%') {
            gr_buf_add_char(&out, '%');
            at++;
            continue;
        }

        struct clause clause;
        if (!read_clause(&at, end, &clause) || used == gr_cel_size(arguments))
            return gr_cel_error(run, "format: clause %zu is incomplete, or has no argument", used + 1);

        size_t len_before = out.len;
        if (!add_clause(run, &out, clause, gr_cel_item(arguments, used)))
            return gr_cel_error(run, "format: clause %zu does not suit its argument", used + 1);
        if (!gr_cel_charge(run, (out.len - len_before) / BYTES_PER_COST))
            return STOPPED;
        used++;
    }
    return gr_cel_take_text(run, CEL_STRING, &out);
}

const struct function gr_cel_formatting[] = {
    {"format", ".sl", "s", .evaluate = format},
    {0},
};

/* Reads durations as Go writes them: a sign, then terms such as "1h" and "1.5s", which are added up.
 * Each step moves *text past what it has read, and fails if nanoseconds would overflow 64 bits. */
#include <grapnel/base/clock.h>
#include <grapnel/base/text.h>

#include <ctype.h>

/* The first that matches counts, so "ms" stands before "m". */
static const struct time_unit {
    const char *name;
    int64_t ns;
} time_units[] = {
    {"ns", 1},
    {"us", 1000},
    {"\xc2\xb5s", 1000}, /* with the micro sign */
    {"\xce\xbcs", 1000}, /* with the Greek letter */
    {"ms", 1000000},
    {"s", 1000000000},
    {"m", 60000000000},
    {"h", 3600000000000},
};

static bool starts_with_number(const char *text)
{
    if (*text == '.')
        text++;
    return isdigit((unsigned char)*text);
}

static bool parse_whole_part(const char **text, int64_t *whole)
{
    *whole = 0;
    for (; isdigit((unsigned char)**text); (*text)++) {
        if (__builtin_mul_overflow(*whole, 10, whole))
            return false;
        if (__builtin_add_overflow(*whole, **text - '0', whole))
            return false;
    }
    return true;
}

/* digits / scale. */
struct fraction {
    int64_t digits;
    double scale;
};

/* Digits past those that fit in 63 bits count for nothing. */
static struct fraction parse_fraction(const char **text)
{
    struct fraction fraction = {.digits = 0, .scale = 1};
    if (**text != '.')
        return fraction;

    for ((*text)++; isdigit((unsigned char)**text); (*text)++) {
        if (fraction.digits >= INT64_MAX / 10)
            continue;
        fraction.digits = fraction.digits * 10 + (**text - '0');
        fraction.scale *= 10;
    }
    return fraction;
}

static const struct time_unit *parse_unit(const char **text)
{
    gr_each_of(unit, time_units, GR_COUNT(time_units)) {
        if (gr_starts_with(*text, unit->name)) {
            *text += strlen(unit->name);
            return unit;
        }
    }
    return NULL;
}

/* One number with its unit. */
static bool parse_term(const char **text, int64_t *ns)
{
    if (!starts_with_number(*text))
        return false;

    int64_t whole;
    if (!parse_whole_part(text, &whole))
        return false;
    struct fraction fraction = parse_fraction(text);
    const struct time_unit *unit = parse_unit(text);
    if (!unit)
        return false;

    if (__builtin_mul_overflow(whole, unit->ns, ns))
        return false;

    /* As in Go, what is less than a nanosecond is dropped. */
    int64_t fraction_ns = (int64_t)((double)fraction.digits * ((double)unit->ns / fraction.scale));
    return !__builtin_add_overflow(*ns, fraction_ns, ns);
}

bool gr_parse_duration(const char *text, int64_t *ns)
{
    if (!text)
        return false;

    bool is_negative = *text == '-';
    if (*text == '-' || *text == '+')
        text++;

    *ns = 0;
    if (gr_streq(text, "0")) /* the one number that needs no unit */
        return true;

    do {
        int64_t term;
        if (!parse_term(&text, &term))
            return false;
        if (is_negative)
            term = -term;
        if (__builtin_add_overflow(*ns, term, ns))
            return false;
    } while (*text);
    return true;
}

/* Writes and reads RFC 3339 timestamps. strptime is not used, because it accepts more than the RFC does. */
#include <grapnel/base/clock.h>
#include <grapnel/base/text.h>

#include <ctype.h>
#include <time.h>

#define DATE_TIME_SHAPE "0000-00-00T00:00:00"
#define OFFSET_SHAPE "00:00"

enum {
    TM_FIRST_YEAR = 1900
};

struct gr_timestamp gr_format_time(int64_t unix_s)
{
    time_t seconds = unix_s;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);

    struct gr_timestamp stamp;
    gr_print(stamp.text, sizeof stamp.text, "%04d-%02d-%02dT%02d:%02d:%02dZ", parts.tm_year + TM_FIRST_YEAR,
             parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
    return stamp;
}

/* Whether text starts as shape does, where 0 stands for any digit. */
static bool has_shape(const char *text, const char *shape)
{
    for (size_t i = 0; shape[i]; i++) {
        if (shape[i] == '0' && isdigit((unsigned char)text[i]))
            continue;
        if (text[i] != shape[i])
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + (text[1] - '0');
}

/* Reads the date and the time at the start of text as if they were in UTC. */
static bool parse_date_time(const char *text, int64_t *unix_s)
{
    if (!has_shape(text, DATE_TIME_SHAPE))
        return false;

    struct tm parts = {
        .tm_year = two_digits(text) * 100 + two_digits(text + 2) - TM_FIRST_YEAR,
        .tm_mon = two_digits(text + 5) - 1,
        .tm_mday = two_digits(text + 8),
        .tm_hour = two_digits(text + 11),
        .tm_min = two_digits(text + 14),
        .tm_sec = two_digits(text + 17),
    };
    *unix_s = timegm(&parts);

    /* timegm turns a date that does not exist, such as 30 February, into another that does. */
    return strncmp(gr_format_time(*unix_s).text, text, strlen(DATE_TIME_SHAPE)) == 0;
}

/* Reads a fraction of a second if there is one, and moves *text past it. Digits after the ninth count for nothing. */
static int32_t parse_nanos(const char **text)
{
    if (!has_shape(*text, ".0"))
        return 0;

    int32_t nanos = 0;
    int32_t digit_worth = 100000000;
    const char *at = *text + 1;
    for (; isdigit((unsigned char)*at); at++) {
        nanos += (*at - '0') * digit_worth;
        digit_worth /= 10;
    }
    *text = at;
    return nanos;
}

/* The whole of text must be Z, +HH:MM or -HH:MM. */
static bool parse_offset(const char *text, int *seconds)
{
    *seconds = 0;
    if (gr_streq(text, "Z"))
        return true;

    char sign = text[0];
    if (sign != '+' && sign != '-')
        return false;
    const char *digits = text + 1;
    if (!has_shape(digits, OFFSET_SHAPE) || strlen(digits) != strlen(OFFSET_SHAPE))
        return false;

    int hours = two_digits(digits);
    int minutes = two_digits(digits + 3);
    if (hours >= 24 || minutes >= 60)
        return false;

    *seconds = hours * 3600 + minutes * 60;
    if (sign == '-')
        *seconds = -*seconds;
    return true;
}

bool gr_parse_time(const char *text, int64_t *unix_s, int32_t *nanos)
{
    if (!text)
        return false;

    int64_t seconds;
    if (!parse_date_time(text, &seconds))
        return false;

    const char *rest = text + strlen(DATE_TIME_SHAPE);
    int32_t fraction = parse_nanos(&rest);
    int offset;
    if (!parse_offset(rest, &offset))
        return false;

    *unix_s = seconds - offset;
    if (nanos)
        *nanos = fraction;
    return true;
}

bool gr_parse_time_ms(const char *text, int64_t *unix_ms)
{
    int64_t seconds;
    int32_t nanos;
    if (!gr_parse_time(text, &seconds, &nanos))
        return false;
    *unix_ms = seconds * GR_SECOND + nanos / GR_NS_PER_MS;
    return true;
}

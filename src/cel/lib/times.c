/* Timestamps and durations. Both are held in nanoseconds, a timestamp's since 1970. */
#include <grapnel/base/clock.h>

#include "arithmetic.h"
#include "scan.h"
#include "zone.h"

#include <time.h>

enum {
    COST_OF_ZONE = 1000, /* it reads a file */
    MS_PER_SECOND = 1000,
    MS_PER_MINUTE = 60 * MS_PER_SECOND,
    MS_PER_HOUR = 60 * MS_PER_MINUTE
};

static value timestamp_of_seconds(const struct call *call)
{
    return gr_cel_time(call->run, CEL_TIMESTAMP, (gr_cel_wide)call->args[0].i * BILLION);
}

/* -1 unless the text is two digits, for a number that is at most `most`. */
static int read_two_digits(value text, int most)
{
    if (text.len != 2 || !has_only(text, DIGITS))
        return -1;
    int number = (text.text[0] - '0') * 10 + (text.text[1] - '0');
    return number <= most ? number : -1;
}

/* Takes Z or an offset off the end of a timestamp. Go allows up to 24 hours and 60 minutes. */
static bool take_offset(value *text, int *seconds)
{
    *seconds = 0;
    if (text->len > 0 && text->text[text->len - 1] == 'Z') {
        text->len--;
        return true;
    }
    if (text->len < strlen("+00:00"))
        return false;

    text->len -= strlen("+00:00");
    const char *offset = text->text + text->len;
    int hours = read_two_digits(SPAN(CEL_STRING, offset + 1, 2), 24);
    int minutes = read_two_digits(SPAN(CEL_STRING, offset + 4, 2), 60);
    *seconds = (hours * 60 + minutes) * 60;
    if (offset[0] == '-')
        *seconds = -*seconds;
    return is_among(offset[0], "+-") && offset[3] == ':' && hours >= 0 && minutes >= 0;
}

/* Reads a date and a time as if in UTC. Beyond RFC 3339, Go takes an hour of one digit, and a comma for the point. */
static bool parse_local_time(value text, int64_t *seconds, int32_t *nanos)
{
    value time = cut_at(&text, 'T');
    if (!is_set(time) || !has_only(text, DIGITS "-") || !has_only(time, DIGITS ":.,"))
        return false;

    gr_auto_buf strict = {0};
    gr_buf_add(&strict, text.text, text.len);
    gr_buf_add_char(&strict, 'T');
    if (time.len > 1 && time.text[1] == ':')
        gr_buf_add_char(&strict, '0');
    for (size_t i = 0; i < time.len; i++)
        gr_buf_add_char(&strict, (char)(time.text[i] == ',' ? '.' : time.text[i]));
    gr_buf_add_char(&strict, 'Z');
    return gr_parse_time(strict.data, seconds, nanos);
}

static value parse_timestamp(const struct call *call)
{
    value text = call->args[0];
    int offset;
    int64_t seconds;
    int32_t nanos;
    if (!take_offset(&text, &offset) || !parse_local_time(text, &seconds, &nanos))
        return gr_cel_error(call->run, "a timestamp looks like 2006-01-02T15:04:05Z");

    value timestamp = gr_cel_time(call->run, CEL_TIMESTAMP, (gr_cel_wide)(seconds - offset) * BILLION + nanos);
    timestamp.utc_offset = offset;
    return timestamp;
}

static value parse_duration(const struct call *call)
{
    int64_t ns;
    if (!gr_parse_duration(gr_cel_c_string(call->run, call->args[0]), &ns))
        return gr_cel_error(call->run, "a duration looks like 1h30m, up to 292 years");
    return WIDE(CEL_DURATION, ns);
}

enum time_part {
    YEAR,
    MONTH,
    DAY_OF_YEAR,
    DAY_OF_MONTH,
    DATE,
    DAY_OF_WEEK,
    HOURS,
    MINUTES,
    SECONDS,
    MILLISECONDS
};

/* The variant is the part. A second argument names a time zone. */
static value get_part(const struct call *call)
{
    gr_cel_wide ns = call->args[0].wide;
    int64_t seconds = whole_seconds(ns);
    int offset = 0;
    if (call->count > 1) {
        if (!gr_cel_charge(call->run, COST_OF_ZONE))
            return STOPPED;
        const char *zone = gr_cel_c_string(call->run, call->args[1]);
        if (strlen(zone) != call->args[1].len || !gr_cel_zone_offset(zone, seconds, &offset))
            return gr_cel_error(call->run, "unknown time zone");
    }

    time_t local_seconds = seconds + offset;
    struct tm local = {0};
    gmtime_r(&local_seconds, &local);

    /* CEL counts months and days from 0, except in getDate. */
    const int parts[] = {
        [YEAR] = local.tm_year + 1900,
        [MONTH] = local.tm_mon,
        [DAY_OF_YEAR] = local.tm_yday,
        [DAY_OF_MONTH] = local.tm_mday - 1,
        [DATE] = local.tm_mday,
        [DAY_OF_WEEK] = local.tm_wday,
        [HOURS] = local.tm_hour,
        [MINUTES] = local.tm_min,
        [SECONDS] = local.tm_sec,
        [MILLISECONDS] = (int)((ns - (gr_cel_wide)seconds * BILLION) / GR_NS_PER_MS),
    };
    return INT(parts[call->function->variant]);
}

/* The whole duration in a unit. The variant is that unit, in milliseconds. */
static value in_units(const struct call *call)
{
    return INT((int64_t)(call->args[0].wide / GR_NS_PER_MS / call->function->variant));
}

const struct function gr_cel_times[] = {
    {"timestamp", "s", "t", .evaluate = parse_timestamp},
    {"timestamp", "i", "t", .evaluate = timestamp_of_seconds},
    {"duration", "s", "r", .evaluate = parse_duration},
    {"getFullYear", ".t", "i", get_part, .variant = YEAR},
    {"getFullYear", ".ts", "i", get_part, .variant = YEAR},
    {"getMonth", ".t", "i", get_part, .variant = MONTH},
    {"getMonth", ".ts", "i", get_part, .variant = MONTH},
    {"getDayOfYear", ".t", "i", get_part, .variant = DAY_OF_YEAR},
    {"getDayOfYear", ".ts", "i", get_part, .variant = DAY_OF_YEAR},
    {"getDayOfMonth", ".t", "i", get_part, .variant = DAY_OF_MONTH},
    {"getDayOfMonth", ".ts", "i", get_part, .variant = DAY_OF_MONTH},
    {"getDate", ".t", "i", get_part, .variant = DATE},
    {"getDate", ".ts", "i", get_part, .variant = DATE},
    {"getDayOfWeek", ".t", "i", get_part, .variant = DAY_OF_WEEK},
    {"getDayOfWeek", ".ts", "i", get_part, .variant = DAY_OF_WEEK},
    {"getHours", ".t", "i", get_part, .variant = HOURS},
    {"getHours", ".ts", "i", get_part, .variant = HOURS},
    {"getMinutes", ".t", "i", get_part, .variant = MINUTES},
    {"getMinutes", ".ts", "i", get_part, .variant = MINUTES},
    {"getSeconds", ".t", "i", get_part, .variant = SECONDS},
    {"getSeconds", ".ts", "i", get_part, .variant = SECONDS},
    {"getMilliseconds", ".t", "i", get_part, .variant = MILLISECONDS},
    {"getMilliseconds", ".ts", "i", get_part, .variant = MILLISECONDS},
    {"getHours", ".r", "i", in_units, .variant = MS_PER_HOUR},
    {"getMinutes", ".r", "i", in_units, .variant = MS_PER_MINUTE},
    {"getSeconds", ".r", "i", in_units, .variant = MS_PER_SECOND},
    {"getMilliseconds", ".r", "i", in_units, .variant = 1},
    {0},
};

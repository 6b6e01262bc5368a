/* Timestamps and durations. */
#include <grapnel/base/clock.h>

#include "cel/internal.h"

#include <time.h>

#define SECOND ((gr_cel_wide)1000000000)

value gr_cel_time(run *r, enum gr_cel_type type, gr_cel_wide ns)
{
    bool fits = type == CEL_DURATION ? ns >= INT64_MIN && ns <= INT64_MAX
                                     : ns >= -62135596800 * SECOND && ns < 253402300800 * SECOND; /* years 1 to 9999 */
    return fits
               ? NUMBER(type, wide, ns)
               : gr_cel_error(r, "%s overflow", type == CEL_DURATION ? "duration" : "timestamp");
}

static int64_t whole_seconds(gr_cel_wide ns)
{
    return (int64_t)(ns / SECOND - (ns % SECOND < 0));
}

void gr_cel_add_timestamp(struct gr_buf *out, gr_cel_wide ns)
{
    gr_auto_buf fraction = {0};
    gr_cel_add_fixed(&fraction, ns - whole_seconds(ns) * SECOND);
    gr_buf_printf(out, "%.19s%sZ", gr_format_time(whole_seconds(ns)).text, fraction.len ? fraction.data + 1 : "");
}

static value timestamp(const struct call *c)
{
    int64_t seconds = c->v[0].i;
    int32_t nanos = 0;
    if (c->v[0].type == CEL_STRING && !gr_parse_time(gr_cel_c_string(c->run, c->v[0]), &seconds, &nanos))
        return gr_cel_error(c->run, "a timestamp looks like 2006-01-02T15:04:05Z");
    return gr_cel_time(c->run, CEL_TIMESTAMP, seconds * SECOND + nanos);
}

static value duration(const struct call *c)
{
    int64_t ns;
    if (!gr_parse_duration(gr_cel_c_string(c->run, c->v[0]), &ns))
        return gr_cel_error(c->run, "a duration looks like 1h30m, up to 292 years");
    return NUMBER(CEL_DURATION, wide, ns);
}

enum {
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

static value part_of_time(const struct call *c)
{
    int64_t seconds = whole_seconds(c->v[0].wide);
    int offset = 0;
    if (c->count > 1 &&
        (!gr_cel_charge(c->run, 1000) || !gr_cel_zone_offset(gr_cel_c_string(c->run, c->v[1]), seconds, &offset)))
        return gr_cel_error(c->run, "unknown time zone");
    struct tm t = {0};
    gmtime_r(&(time_t){seconds + offset}, &t);
    int parts[] = {
        t.tm_year + 1900, t.tm_mon, t.tm_yday, t.tm_mday - 1, t.tm_mday, t.tm_wday, t.tm_hour, t.tm_min, t.tm_sec,
        (int)((c->v[0].wide - seconds * SECOND) / 1000000)};
    return INT(parts[c->function->variant]);
}

static value in_units(const struct call *c)
{
    return INT((int64_t)(c->v[0].wide / 1000000 / c->function->variant));
}

#define PART(name, part) \
    {name, ".t", part_of_time, part}, \
    { \
        name, ".ts", part_of_time, part \
    }

const struct function gr_cel_times[] = {
    {"timestamp", "s", timestamp, 0},
    {"timestamp", "i", timestamp, 0},
    {"duration", "s", duration, 0},
    PART("getFullYear", YEAR),
    PART("getMonth", MONTH),
    PART("getDayOfYear", DAY_OF_YEAR),
    PART("getDayOfMonth", DAY_OF_MONTH),
    PART("getDate", DATE),
    PART("getDayOfWeek", DAY_OF_WEEK),
    PART("getHours", HOURS),
    PART("getMinutes", MINUTES),
    PART("getSeconds", SECONDS),
    PART("getMilliseconds", MILLISECONDS),
    {"getHours", ".r", in_units, 3600000},
    {"getMinutes", ".r", in_units, 60000},
    {"getSeconds", ".r", in_units, 1000},
    {"getMilliseconds", ".r", in_units, 1},
    {0},
};

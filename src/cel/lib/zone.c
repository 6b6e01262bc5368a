/* The C library has one zone for the whole process, so this reads the system's zone files (RFC 8536) itself.
 *
 * A file has a block with 32-bit times for old readers, the same with 64-bit times, and then a rule for the times
 * after the last listed change. A block is a header, the times of the changes, the type of local time that each
 * change leads to, those types, and more that is not needed here. */
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>

#include "zone.h"

#include <ctype.h>
#include <time.h>

enum {
    HEADER_SIZE = 44,
    COUNTS_AT = 20,
    TIME_SIZE = 8,
    OLD_TIME_SIZE = 4,
    TYPE_SIZE = 6, /* of which the first four bytes are the offset */
    HOUR_S = 3600,
    LAST_WEEK = 5
};

/* The header's counts, in their order. */
enum count {
    UT_FLAGS,
    STANDARD_FLAGS,
    LEAP_SECONDS,
    CHANGES,
    TYPES,
    NAME_BYTES
};

static int64_t read_signed(const char *at, int bytes)
{
    uint64_t number = *at & 0x80 ? UINT64_MAX : 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | (unsigned char)at[i];
    return (int64_t)number;
}

static size_t count_of(const char *header, enum count which)
{
    return (uint32_t)read_signed(header + COUNTS_AT + 4 * (size_t)which, 4);
}

static size_t block_size(const char *header, size_t time_size)
{
    return HEADER_SIZE + count_of(header, CHANGES) * (time_size + 1) + count_of(header, TYPES) * TYPE_SIZE +
           count_of(header, NAME_BYTES) + count_of(header, LEAP_SECONDS) * (time_size + 4) +
           count_of(header, STANDARD_FLAGS) + count_of(header, UT_FLAGS);
}

static bool skip_char(char **at, char wanted)
{
    if (**at != wanted)
        return false;
    ++*at;
    return true;
}

/* [+-]hh[:mm[:ss]], in seconds. */
static int read_clock(char **at)
{
    bool is_negative = skip_char(at, '-');
    if (!is_negative)
        skip_char(at, '+');

    int seconds = 0;
    for (int unit = HOUR_S; unit > 0 && isdigit((unsigned char)**at); unit /= 60) {
        seconds += (int)(strtol(*at, at, 10) % 1000) * unit;
        skip_char(at, ':');
    }
    return is_negative ? -seconds : seconds;
}

/* A zone's abbreviation is letters, or anything in angle brackets. */
static void skip_abbreviation(char **at)
{
    if (**at == '<')
        *at = strchrnul(*at, '>');
    while (**at == '>' || isalpha((unsigned char)**at))
        ++*at;
}

/* A number that follows one character, as in "M3" or ".5". */
static int read_field(char **at)
{
    if (!**at)
        return 0;
    return (int)strtol(*at + 1, at, 10);
}

/* The local time, in seconds since 1970, that ",Mmonth.week.weekday[/time]" stands for in a year. */
static int64_t read_change(char **at, int tm_year)
{
    skip_char(at, ',');
    int month = read_field(at);
    int week = read_field(at);
    int weekday = read_field(at);
    int time_of_day = 2 * HOUR_S;
    if (skip_char(at, '/'))
        time_of_day = read_clock(at);

    /* The last week of a month is the one before the first week of the next. */
    if (week == LAST_WEEK) {
        month++;
        week = 0;
    }

    struct tm first_day = {.tm_year = tm_year, .tm_mon = month - 1, .tm_mday = 1};
    int64_t start_of_month = timegm(&first_day);
    int days_to_weekday = (weekday - first_day.tm_wday + 7) % 7;
    return start_of_month + (days_to_weekday + (week - 1) * 7) * GR_DAY_S + time_of_day;
}

/* A POSIX rule, such as CET-1CEST,M3.5.0,M10.5.0/3. Its offsets count westwards, and so are negated. */
static int offset_by_rule(char *rule, int64_t when)
{
    skip_abbreviation(&rule);
    int standard = -read_clock(&rule);
    skip_abbreviation(&rule);
    if (!strchr(rule, ','))
        return standard;

    int summer = standard + HOUR_S;
    if (*rule != ',')
        summer = -read_clock(&rule);

    time_t local_seconds = when + standard;
    struct tm local = {0};
    gmtime_r(&local_seconds, &local);
    int64_t summer_starts = read_change(&rule, local.tm_year) - standard;
    int64_t summer_ends = read_change(&rule, local.tm_year) - summer;

    /* In the southern hemisphere summer spans the new year. */
    bool is_summer;
    if (summer_starts < summer_ends)
        is_summer = when >= summer_starts && when < summer_ends;
    else
        is_summer = when >= summer_starts || when < summer_ends;
    return is_summer ? summer : standard;
}

/* The header of the block with 64-bit times. NULL unless the file holds all of that block, and more. */
static char *find_block(const struct gr_buf *file)
{
    if (file->len < HEADER_SIZE || !gr_starts_with(file->data, "TZif"))
        return NULL;
    size_t start = block_size(file->data, OLD_TIME_SIZE);
    if (start + HEADER_SIZE > file->len || start + block_size(file->data + start, TIME_SIZE) >= file->len)
        return NULL;
    return file->data + start;
}

static bool offset_in_file(const struct gr_buf *file, int64_t when, int *offset)
{
    char *header = find_block(file);
    if (!header)
        return false;
    size_t change_count = count_of(header, CHANGES);
    const char *times = header + HEADER_SIZE;
    const char *type_indexes = times + change_count * TIME_SIZE;
    const char *types = type_indexes + change_count;

    size_t passed = 0;
    while (passed < change_count && read_signed(times + passed * TIME_SIZE, TIME_SIZE) <= when)
        passed++;

    /* The rule stands between two line breaks, and may be empty. */
    char *rule = header + block_size(header, TIME_SIZE) + 1;
    if (passed == change_count && isgraph((unsigned char)*rule)) {
        *offset = offset_by_rule(rule, when);
        return true;
    }

    size_t type = passed ? (unsigned char)type_indexes[passed - 1] : 0;
    if (type >= count_of(header, TYPES))
        return false;
    *offset = (int)read_signed(types + type * TYPE_SIZE, 4);
    return true;
}

static bool parse_fixed_offset(const char *zone, int *offset)
{
    const int64_t most = 9999;
    const char *colon = strchr(zone, ':');
    char hours_text[32];
    gr_print(hours_text, sizeof hours_text, "%.*s", (int)(colon - zone), zone);

    int64_t hours;
    int64_t minutes;
    if (!gr_parse_int(hours_text, -most, most, &hours) || !gr_parse_int(colon + 1, -most, most, &minutes))
        return false;
    if (zone[0] == '-')
        minutes = -minutes;
    *offset = (int)(hours * HOUR_S + minutes * 60);
    return true;
}

bool gr_cel_zone_offset(const char *zone, int64_t when, int *offset)
{
    *offset = 0;
    if (gr_is_one_of(zone, "UTC", "", "Local")) /* an API server runs in UTC */
        return true;
    if (strchr(zone, ':'))
        return parse_fixed_offset(zone, offset);

    /* No zone has a dot in its name, and with dots a name could lead out of the folder. */
    if (strchr(zone, '.') || zone[0] == '/')
        return false;

    char path[128];
    gr_print(path, sizeof path, "/usr/share/zoneinfo/%s", zone);
    gr_auto_buf file = {0};
    gr_error ignored;
    if (!gr_read_file(path, &file, &ignored))
        return false;
    return offset_in_file(&file, when, offset);
}

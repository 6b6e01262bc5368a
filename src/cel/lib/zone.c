/* Time zones. The C library has one zone for the whole process, so this reads the system's
 * zone files (RFC 8536) itself. */
#include <grapnel/base/file.h>

#include "cel/internal.h"

#include <ctype.h>
#include <time.h>

enum {
    HEADER = 44
};

static int64_t big_endian(const char *at, int bytes)
{
    uint64_t n = *at & 0x80 ? UINT64_MAX : 0;
    for (int i = 0; i < bytes; i++)
        n = n << 8 | (unsigned char)at[i];
    return (int64_t)n;
}

/* [+-]hh[:mm[:ss]], in seconds. */
static int read_clock(char **at)
{
    int sign = **at == '-' ? -1 : 1, seconds = 0;
    *at += **at == '-' || **at == '+';
    for (int unit = 3600; unit && isdigit((unsigned char)**at); unit /= 60) {
        seconds += (int)(strtol(*at, at, 10) % 1000) * unit;
        *at += **at == ':';
    }
    return sign * seconds;
}

static void skip_name(char **at)
{
    if (**at == '<')
        *at = strchrnul(*at, '>');
    while (**at == '>' || isalpha((unsigned char)**at))
        ++*at;
}

/* The local time of ",Mmonth.week.weekday[/time]" in a year. */
static int64_t read_change(char **at, int year)
{
    int fields[3] = {1, 1, 0};
    *at += **at == ',';
    for (int i = 0; i < 3 && **at; i++)
        fields[i] = (int)strtol(*at + 1, at, 10);
    struct tm day = {.tm_year = year, .tm_mon = fields[0] - 1 + (fields[1] == 5), .tm_mday = 1};
    int64_t first = timegm(&day),
            days = (fields[2] - day.tm_wday + 7) % 7 + (fields[1] == 5 ? -7 : (fields[1] - 1) * 7);
    bool timed = **at == '/';
    *at += timed;
    return first + days * 86400 + (timed ? read_clock(at) : 7200);
}

/* After its last listed change, a zone follows a POSIX rule such as CET-1CEST,M3.5.0,M10.5.0/3. */
static int offset_by_rule(char *rule, int64_t when)
{
    skip_name(&rule);
    int standard = -read_clock(&rule);
    skip_name(&rule);
    if (!strchr(rule, ','))
        return standard;
    int summer = *rule == ',' ? standard + 3600 : -read_clock(&rule);
    struct tm t = {0};
    gmtime_r(&(time_t){when + standard}, &t);
    int64_t start = read_change(&rule, t.tm_year) - standard, end = read_change(&rule, t.tm_year) - summer;
    return (start < end ? when >= start && when < end : when >= start || when < end) ? summer : standard;
}

static size_t block_size(const char *header, size_t time_bytes)
{
    const size_t weights[] = {1, 1, time_bytes + 4, time_bytes + 1, 6, 1};
    size_t size = HEADER;
    for (size_t i = 0; i < GR_COUNT(weights); i++)
        size += (uint32_t)big_endian(header + 20 + 4 * i, 4) * weights[i];
    return size;
}

static bool offset_in_file(const struct gr_buf *file, int64_t when, int *offset)
{
    size_t start = file->len >= HEADER && gr_starts_with(file->data, "TZif") ? block_size(file->data, 4) : file->len;
    if (start + HEADER > file->len || start + block_size(file->data + start, 8) >= file->len)
        return false;
    char *header = file->data + start, *times = header + HEADER, *rule = header + block_size(header, 8) + 1;
    size_t count = (uint32_t)big_endian(header + 32, 4), passed = 0;
    while (passed < count && big_endian(times + passed * 8, 8) <= when)
        passed++;
    size_t type = passed ? (unsigned char)times[count * 8 + passed - 1] : 0;
    if (type >= (uint32_t)big_endian(header + 36, 4))
        return false;
    bool is_past_the_list = passed == count && *rule > ' ';
    *offset = is_past_the_list ? offset_by_rule(rule, when) : (int)big_endian(times + count * 9 + type * 6, 4);
    return true;
}

bool gr_cel_zone_offset(const char *zone, int64_t at, int *offset)
{
    char path[128], *rest = gr_print(path, sizeof path, "%s", zone);
    if (strchr(zone, ':') || gr_streq(zone, "UTC")) {
        *offset = read_clock(&rest);
        return !*rest || gr_streq(zone, "UTC");
    }
    gr_auto_buf file = {0};
    gr_error ignored;
    return !strchr(zone, '.') &&
           gr_read_file(gr_print(path, sizeof path, "/usr/share/zoneinfo/%s", zone), &file, &ignored) &&
           offset_in_file(&file, at, offset);
}

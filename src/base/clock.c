#include <grapnel/base/clock.h>
#include <grapnel/base/text.h>

#include <ctype.h>
#include <errno.h>
#include <sys/random.h>
#include <time.h>

int64_t gr_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t gr_now_ms(void)
{
    return gr_now_ns() / 1000000;
}

int64_t gr_unix_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

void gr_sleep_ms(int64_t ms)
{
    struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int64_t gr_jitter(int64_t ms)
{
    uint32_t draw;
    if (getrandom(&draw, sizeof draw, GRND_NONBLOCK) != sizeof draw)
        return ms;
    return ms - ms / 10 + draw % (ms / 5 + 1);
}

struct gr_timestamp gr_format_time(int64_t unix_s)
{
    struct gr_timestamp stamp;
    struct tm t = {0};
    gmtime_r(&(time_t){unix_s}, &t);
    gr_print(stamp.text, sizeof stamp.text, "%04d-%02d-%02dT%02d:%02d:%02dZ",
             t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec);
    return stamp;
}

/* Whether text starts as shape does, where 0 stands for any digit. */
static bool has_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape == '0' ? !isdigit((unsigned char)*text) : *text != *shape)
            return false;
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + (text[1] - '0');
}

static bool parse_offset(const char *text, int *seconds)
{
    *seconds = 0;
    if (gr_streq(text, "Z"))
        return true;
    if ((*text != '+' && *text != '-') || !has_shape(text + 1, "00:00") || text[6])
        return false;
    int hours = two_digits(text + 1), minutes = two_digits(text + 4);
    *seconds = (hours * 3600 + minutes * 60) * (*text == '-' ? -1 : 1);
    return hours < 24 && minutes < 60;
}

bool gr_parse_time(const char *text, int64_t *unix_s, int32_t *nanos)
{
    if (!text || !has_shape(text, "0000-00-00T00:00:00"))
        return false;
    struct tm t = {
        .tm_year = two_digits(text) * 100 + two_digits(text + 2) - 1900,
        .tm_mon = two_digits(text + 5) - 1,
        .tm_mday = two_digits(text + 8),
        .tm_hour = two_digits(text + 11),
        .tm_min = two_digits(text + 14),
        .tm_sec = two_digits(text + 17),
    };
    int64_t seconds = timegm(&t);
    if (strncmp(gr_format_time(seconds).text, text, 19) != 0) /* such as 30 February */
        return false;

    int32_t fraction = 0;
    text += 19;
    if (has_shape(text, ".0"))
        for (int32_t unit = 100000000; isdigit((unsigned char)*++text); unit /= 10)
            fraction += (*text - '0') * unit;
    int offset;
    if (!parse_offset(text, &offset))
        return false;
    *unix_s = seconds - offset;
    if (nanos)
        *nanos = fraction;
    return true;
}

/* One number with its unit. Advances text. */
static bool parse_duration_term(const char **text, int64_t *ns)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"ns", 1},
        {"us", 1000},
        {"\xc2\xb5s", 1000},
        {"ms", 1000000},
        {"s", 1000000000},
        {"m", 60000000000},
        {"h", 3600000000000},
    };
    const char *p = *text;
    int64_t whole = 0;
    double fraction = 0, scale = 1;
    for (; isdigit((unsigned char)*p); p++)
        if (__builtin_mul_overflow(whole, 10, &whole) || __builtin_add_overflow(whole, *p - '0', &whole))
            return false;
    bool has_digits = p > *text || has_shape(p, ".0");
    if (*p == '.')
        while (isdigit((unsigned char)*++p))
            fraction += (*p - '0') * (scale /= 10);
    for (size_t i = 0; has_digits && i < GR_COUNT(units); i++) {
        if (!gr_starts_with(p, units[i].name))
            continue;
        *text = p + strlen(units[i].name);
        return !__builtin_mul_overflow(whole, units[i].ns, ns) &&
               !__builtin_add_overflow(*ns, (int64_t)(fraction * (double)units[i].ns + 0.5), ns);
    }
    return false;
}

bool gr_parse_duration(const char *text, int64_t *ns)
{
    if (!text)
        return false;
    bool negative = *text == '-';
    text += negative || *text == '+';
    *ns = 0;
    if (gr_streq(text, "0"))
        return true;
    do {
        int64_t term;
        if (!parse_duration_term(&text, &term) || __builtin_add_overflow(*ns, negative ? -term : term, ns))
            return false;
    } while (*text);
    return true;
}

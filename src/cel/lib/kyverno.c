/* Kyverno's small libraries: user and time. */
#include <grapnel/base/clock.h>

#include "arithmetic.h"
#include "cel/eval/compare.h"
#include "scan.h"

#include <time.h>

#define ACCOUNT_PREFIX "system:serviceaccount:"

/* Both fields are empty for a user that is no ServiceAccount. */
static value parse_service_account(const struct call *call)
{
    value namespace = UNSET;
    value name = UNSET;
    if (has_prefix(call->args[0], ACCOUNT_PREFIX)) {
        namespace = text_from(call->args[0], strlen(ACCOUNT_PREFIX));
        name = cut_at(&namespace, ':');
    }
    if (!is_set(name)) {
        namespace = text_of("");
        name = text_of("");
    }

    struct builder account = {.run = call->run};
    gr_cel_push(&account, text_of("Name"));
    gr_cel_push(&account, name);
    gr_cel_push(&account, text_of("Namespace"));
    gr_cel_push(&account, namespace);
    return gr_cel_map(&account, IS_REFUSED);
}

static value now(const struct call *call)
{
    if (call->run->is_at_load)
        return gr_cel_put_off(call->run);

    int64_t unix_ms = call->run->now_ms;
    if (unix_ms == 0)
        unix_ms = gr_unix_now_ms();
    return gr_cel_time(call->run, CEL_TIMESTAMP, (gr_cel_wide)unix_ms * (BILLION / 1000));
}

/* As in Go, the steps are counted from the year 1, and a step that is not positive changes nothing. */
static value truncate_time(const struct call *call)
{
    value time = call->args[0];
    gr_cel_wide step = call->args[1].wide;
    if (step <= 0)
        return time;

    value truncated = WIDE(CEL_TIMESTAMP, time.wide - (time.wide - START_OF_YEAR_1) % step);
    truncated.utc_offset = time.utc_offset;
    return truncated;
}

static value to_cron(const struct call *call)
{
    time_t seconds = whole_seconds(call->args[0].wide) + call->args[0].utc_offset;
    struct tm date = {0};
    gmtime_r(&seconds, &date);

    struct gr_buf text = {0};
    gr_buf_printf(&text, "%d %d %d %d %d", date.tm_min, date.tm_hour, date.tm_mday, date.tm_mon + 1, date.tm_wday);
    return gr_cel_take_text(call->run, CEL_STRING, &text);
}

const struct function gr_cel_kyverno[] = {
    {"parseServiceAccount", "s", "ms", .evaluate = parse_service_account},
    {"user.parseServiceAccount", "s", "ms", .evaluate = parse_service_account},
    {"time.now", "", "t", .evaluate = now},
    {"time.truncate", "tr", "t", .evaluate = truncate_time},
    {"time.toCron", "t", "s", .evaluate = to_cron},
    {0},
};

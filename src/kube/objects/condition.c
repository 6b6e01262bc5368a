#include <grapnel/base/clock.h>
#include <grapnel/kube/condition.h>

#include <ctype.h>

/* A longer text would make the server refuse the whole list. */
enum {
    OLD_REASON = 256,
    OLD_MESSAGE = 10240,
    STANDARD_REASON = 1024,
    STANDARD_MESSAGE = 32768
};

struct gr_condition gr_condition_of(const json_t *entry)
{
    return (struct gr_condition){
        gr_get_str(entry, "type"), gr_get_str(entry, "status"), gr_get_str(entry, "reason"),
        gr_get_str(entry, "message"), gr_get_str(entry, "severity")};
}

bool gr_conditions_agree(const json_t *a, const json_t *b)
{
    bool same = !a == !b;
    gr_each_text(key, "status", "severity", "reason", "message")
        same &= gr_streq(gr_get_text(a, *key), gr_get_text(b, *key));
    return same;
}

static json_t *cut_new(const char *text, size_t limit)
{
    text = gr_or(text, "");
    size_t len = strnlen(text, limit);
    while (len && (text[len] & 0xc0) == 0x80)
        len--;
    return json_stringn_nocheck(text, len);
}

/* Takes entry, which has no time yet. */
static void store(json_t *list, json_t *entry, const json_t *stored, bool keep_time)
{
    const char *time = keep_time ? gr_get_str(stored, "lastTransitionTime") : NULL;
    gr_set_text(entry, gr_or(time, gr_format_time(gr_unix_now()).text), "lastTransitionTime");
    gr_each(present, list)
        if (present == stored) {
            json_array_set_new(list, gr_index(present), entry);
            return;
        }
    json_array_append_new(list, entry);
}

static int ready_first(const json_t *a, const json_t *b)
{
    const char *x = gr_get_text(a, "type"), *y = gr_get_text(b, "type");
    return strcmp(gr_streq(x, "Ready") ? "" : x, gr_streq(y, "Ready") ? "" : y);
}

void gr_sort_old_conditions(json_t *list)
{
    gr_list_sort(list, ready_first);
}

void gr_set_old_condition(json_t *list, struct gr_condition condition)
{
    json_t *entry = json_pack("{s:s, s:s}", "type", condition.type, "status", condition.status);
    if (gr_streq(condition.status, "False"))
        gr_set_text(entry, gr_or(condition.severity, "Error"), "severity");
    if (!gr_is_empty(condition.reason))
        gr_put(entry, cut_new(condition.reason, OLD_REASON), "reason");
    if (!gr_is_empty(condition.message))
        gr_put(entry, cut_new(condition.message, OLD_MESSAGE), "message");
    const json_t *stored = gr_get_condition(list, condition.type);
    if (gr_conditions_agree(stored, entry)) {
        json_decref(entry);
        return;
    }
    store(list, entry, stored, false);
    gr_sort_old_conditions(list);
}

void gr_set_standard_condition(json_t *list, struct gr_condition condition, int64_t observed_generation)
{
    json_t *entry = json_pack("{s:s, s:s, s:o, s:o, s:o*}",
                              "type", condition.type,
                              "status", condition.status,
                              "reason", cut_new(condition.reason, STANDARD_REASON),
                              "message", cut_new(condition.message, STANDARD_MESSAGE),
                              "observedGeneration", observed_generation < 0 ? NULL : json_integer(observed_generation));
    store(list, entry, gr_get_condition(list, condition.type), gr_condition_is(list, condition.type, condition.status));
}

bool gr_is_condition_reason(const char *text)
{
    if (gr_is_empty(text) || !isalpha((unsigned char)*text) || strchr(",:", text[strlen(text) - 1]))
        return false;
    while (isalnum((unsigned char)*text) || (*text && strchr("_,:", *text)))
        text++;
    return !*text;
}

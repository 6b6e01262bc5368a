/* Sets one condition in a list. The two styles differ in their fields, and in when lastTransitionTime moves. */
#include <grapnel/base/clock.h>
#include <grapnel/kube/condition.h>

#include <ctype.h>

/* The longest texts, in bytes. A longer one would make the server refuse the whole list. */
enum {
    OLD_REASON = 256,
    OLD_MESSAGE = 10240,
    STANDARD_REASON = 1024,
    STANDARD_MESSAGE = 32768
};

struct gr_condition gr_condition_of(const json_t *entry)
{
    return (struct gr_condition){
        .type = gr_get_str(entry, "type"),
        .status = gr_get_str(entry, "status"),
        .reason = gr_get_str(entry, "reason"),
        .message = gr_get_str(entry, "message"),
        .severity = gr_get_str(entry, "severity"),
    };
}

bool gr_conditions_agree(const json_t *a, const json_t *b)
{
    if (!a || !b)
        return a == b;
    gr_each_text(key, "status", "severity", "reason", "message")
        if (!gr_streq(gr_get_text(a, *key), gr_get_text(b, *key)))
            return false;
    return true;
}

static bool continues_a_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* At most limit bytes of text, ending between UTF-8 characters. */
static json_t *cut_new(const char *text, size_t limit)
{
    text = gr_or(text, "");
    size_t len = strnlen(text, limit);
    while (len > 0 && continues_a_character(text[len]))
        len--;
    return json_stringn_nocheck(text, len);
}

/* Takes entry, and puts it in place of stored, or at the end if that is NULL. Without a time it gets the present. */
static void put_entry(json_t *list, json_t *entry, const json_t *stored, const char *time)
{
    gr_set_text(entry, gr_or(time, gr_format_time(gr_unix_now()).text), "lastTransitionTime");
    gr_each(present, list) {
        if (present == stored) {
            json_array_set_new(list, gr_index(present), entry);
            return;
        }
    }
    json_array_append_new(list, entry);
}

static const char *get_sort_key(const json_t *entry)
{
    const char *type = gr_get_text(entry, "type");
    return gr_streq(type, "Ready") ? "" : type;
}

static int ready_first(const json_t *a, const json_t *b)
{
    return strcmp(get_sort_key(a), get_sort_key(b));
}

void gr_sort_old_conditions(json_t *list)
{
    gr_list_sort(list, ready_first);
}

void gr_set_old_condition(json_t *list, struct gr_condition condition)
{
    json_auto_t *entry = json_pack("{s:s, s:s}", "type", condition.type, "status", condition.status);
    if (gr_streq(condition.status, "False"))
        gr_set_text(entry, gr_or(condition.severity, "Error"), "severity");
    if (!gr_is_empty(condition.reason))
        gr_put(entry, cut_new(condition.reason, OLD_REASON), "reason");
    if (!gr_is_empty(condition.message))
        gr_put(entry, cut_new(condition.message, OLD_MESSAGE), "message");

    const json_t *stored = gr_get_condition(list, condition.type);
    if (gr_conditions_agree(stored, entry))
        return;
    put_entry(list, gr_steal(entry), stored, NULL);
    gr_sort_old_conditions(list);
}

void gr_set_standard_condition(json_t *list, struct gr_condition condition, int64_t observed_generation)
{
    json_t *entry = json_pack("{s:s, s:s, s:o, s:o}",
                              "type", condition.type,
                              "status", condition.status,
                              "reason", cut_new(condition.reason, STANDARD_REASON),
                              "message", cut_new(condition.message, STANDARD_MESSAGE));
    if (observed_generation >= 0)
        gr_put(entry, json_integer(observed_generation), "observedGeneration");

    const json_t *stored = gr_get_condition(list, condition.type);
    const char *time = NULL;
    if (gr_streq(gr_get_str(stored, "status"), condition.status))
        time = gr_get_str(stored, "lastTransitionTime");
    put_entry(list, entry, stored, time);
}

bool gr_is_condition_reason(const char *text)
{
    if (gr_is_empty(text) || !isalpha((unsigned char)text[0]))
        return false;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_,:", *c))
            return false;
    return !gr_ends_with(text, ",") && !gr_ends_with(text, ":");
}

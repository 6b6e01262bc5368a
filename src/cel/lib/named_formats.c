/* Kubernetes' format library, which checks names, UUIDs, dates and the like. It accepts the same texts, but the
 * words for what is wrong are ours. They never quote the text. */
#include <grapnel/base/clock.h>
#include <grapnel/schema/syntax.h>

#include "library.h"
#include "scan.h"
#include "url.h"

#define HEX_DIGITS DIGITS "abcdefABCDEF"

static void require(struct builder *problems, bool holds, const char *problem)
{
    if (!holds)
        gr_cel_push(problems, text_of(problem));
}

static bool is_label(value text)
{
    return gr_has_dns_label_form(text.text, text.len);
}

static void check_label_length(struct builder *problems, value text)
{
    require(problems, text.len <= GR_MAX_LABEL_LEN, "must have at most 63 characters");
}

static void check_1123_label(struct builder *problems, value text)
{
    check_label_length(problems, text);
    require(problems, is_label(text), "must be lower-case letters, digits and '-', with no '-' at either end");
}

static void check_1035_label(struct builder *problems, value text)
{
    check_label_length(problems, text);
    require(problems, is_label(text) && islower((unsigned char)text.text[0]),
            "must be lower-case letters, digits and '-', with a letter first and no '-' last");
}

static void check_subdomain(struct builder *problems, value text)
{
    require(problems, text.len <= GR_MAX_NAME_LEN, "a domain must have at most 253 characters");
    require(problems, gr_has_dns_name_form(text.text, text.len),
            "a domain must be lower-case letters, digits, '-' and '.', and each part must have a letter or a digit "
            "at both ends");
}

static void check_name(struct builder *problems, value text)
{
    check_label_length(problems, text);
    require(problems, gr_has_label_value_form(text.text, text.len),
            "must be letters, digits, '-', '_' and '.', with a letter or a digit at both ends");
}

static void check_label_value(struct builder *problems, value text)
{
    if (text.len > 0)
        check_name(problems, text);
}

static void check_qualified_name(struct builder *problems, value text)
{
    value domain = text;
    value name = cut_at(&domain, '/');
    if (!is_set(name)) {
        name = text;
    } else if (memchr(name.text, '/', name.len)) {
        require(problems, false, "must have at most one '/'");
        return;
    } else {
        check_subdomain(problems, domain);
    }

    require(problems, name.len > 0, "must have a name");
    check_name(problems, name);
}

static void check_uri(struct builder *problems, value text)
{
    require(problems, gr_url_is_absolute(text), "must be an absolute URL or path");
}

/* Any of the dashes may be left out. */
static bool is_uuid(value rest)
{
    static const size_t group_lengths[] = {8, 4, 4, 4, 12};
    for (size_t i = 0; i < GR_COUNT(group_lengths); i++) {
        if (i > 0 && has_prefix(rest, "-"))
            rest = text_from(rest, 1);
        if (rest.len < group_lengths[i] || !has_only(text_before(rest, group_lengths[i]), HEX_DIGITS))
            return false;
        rest = text_from(rest, group_lengths[i]);
    }
    return rest.len == 0;
}

static void check_uuid(struct builder *problems, value text)
{
    require(problems, is_uuid(text), "must be a UUID");
}

static void check_base64(struct builder *problems, value text)
{
    value digits = text;
    for (int padding = 0; padding < 2; padding++)
        if (digits.len > 0 && digits.text[digits.len - 1] == '=')
            digits.len--;
    require(problems, text.len > 0 && text.len % 4 == 0 && has_only_alnum_or(digits, "+/"), "must be base64");
}

/* In a shape, 0 stands for any digit. */
static bool has_shape(value text, const char *shape)
{
    if (text.len != strlen(shape))
        return false;

    for (size_t i = 0; i < text.len; i++) {
        bool is_wanted_digit = shape[i] == '0' && isdigit((unsigned char)text.text[i]);
        if (!is_wanted_digit && text.text[i] != shape[i])
            return false;
    }
    return true;
}

static bool is_moment(value date, value time)
{
    if (!has_shape(date, "0000-00-00") || !has_shape(time, "00:00:00"))
        return false;

    char text[sizeof "0000-00-00T00:00:00Z"];
    gr_print(text, sizeof text, "%.*sT%.*sZ", (int)date.len, date.text, (int)time.len, time.text);
    int64_t seconds;
    return gr_parse_time(text, &seconds, NULL);
}

static void check_date(struct builder *problems, value text)
{
    require(problems, is_moment(text, text_of("00:00:00")), "must be a date, such as 2006-01-02");
}

/* Takes Z or an offset off the end of a time. */
static bool drop_zone(value *time)
{
    if (time->len > 0 && is_among(time->text[time->len - 1], "Zz")) {
        time->len--;
        return true;
    }
    if (time->len < strlen("+00:00"))
        return false;

    value offset = text_from(*time, time->len - strlen("+00:00"));
    time->len -= offset.len;
    return has_shape(offset, "+00:00") || has_shape(offset, "-00:00");
}

/* Kubernetes takes any character for the point. */
static bool is_fraction(value text)
{
    size_t point_width = gr_utf8_width(text.text, text.text + text.len);
    return text.text[0] != '\n' && text.len > point_width && has_only(text_from(text, point_width), DIGITS);
}

/* Letters may be in either case. Kubernetes does not look past a second T. */
static bool is_datetime(value text)
{
    const size_t date_len = strlen("0000-00-00");
    const size_t clock_len = strlen("00:00:00");
    if (text.len <= date_len || !is_among(text.text[date_len], "Tt"))
        return false;

    value time = text_from(text, date_len + 1);
    cut_at(&time, 'T');
    cut_at(&time, 't');
    if (!drop_zone(&time) || time.len < clock_len)
        return false;
    if (time.len > clock_len && !is_fraction(text_from(time, clock_len)))
        return false;
    return is_moment(text_before(text, date_len), text_before(time, clock_len));
}

static void check_datetime(struct builder *problems, value text)
{
    require(problems, is_datetime(text), "must be a date and a time, such as 2006-01-02T15:04:05Z");
}

/* A format's value is its index here. */
static const struct format {
    const char *name;
    void (*check)(struct builder *problems, value text);
    bool is_prefix; /* as a generateName is, which may end in a dash */
} formats[] = {
    {"dns1123Label", .check = check_1123_label},
    {"dns1123Subdomain", .check = check_subdomain},
    {"dns1035Label", .check = check_1035_label},
    {"dns1123LabelPrefix", check_1123_label, .is_prefix = true},
    {"dns1123SubdomainPrefix", check_subdomain, .is_prefix = true},
    {"dns1035LabelPrefix", check_1035_label, .is_prefix = true},
    {"qualifiedName", .check = check_qualified_name},
    {"labelValue", .check = check_label_value},
    {"uri", .check = check_uri},
    {"uuid", .check = check_uuid},
    {"byte", .check = check_base64},
    {"date", .check = check_date},
    {"datetime", .check = check_datetime},
};

static value find_format(value name)
{
    for (size_t i = 0; i < GR_COUNT(formats); i++)
        if (is_text(name, formats[i].name))
            return (value){.type = CEL_FORMAT, .u = i};
    return UNSET;
}

static value named(const struct call *call)
{
    value format = find_format(call->args[0]);
    if (!is_set(format))
        return NONE;
    return gr_cel_some(call->run, format);
}

static value named_as_function(const struct call *call)
{
    return find_format(text_of(call->function->name + strlen("format.")));
}

/* Kubernetes puts one letter in place of a final dash and the byte before it, so that byte goes unchecked too. */
static value complete_prefix(struct gr_cel_run *run, value text)
{
    if (text.len < 2 || text.text[text.len - 1] != '-')
        return text;

    gr_auto_buf completed = {0};
    gr_buf_add(&completed, text.text, text.len - 2);
    gr_buf_add_char(&completed, 'a');
    return gr_cel_take_text(run, CEL_STRING, &completed);
}

static value validate(const struct call *call)
{
    const struct format *format = &formats[call->args[0].u];
    value text = call->args[1];
    if (format->is_prefix)
        text = complete_prefix(call->run, text);

    struct builder problems = {.run = call->run};
    format->check(&problems, text);
    if (problems.count == 0)
        return NONE;
    return gr_cel_some(call->run, gr_cel_list(&problems));
}

const struct function gr_cel_named_formats[] = {
    {"validate", ".fs", "ols", .evaluate = validate},
    {"format.named", "s", "of", .evaluate = named},
    {"format.dns1123Label", "", "f", .evaluate = named_as_function},
    {"format.dns1123Subdomain", "", "f", .evaluate = named_as_function},
    {"format.dns1035Label", "", "f", .evaluate = named_as_function},
    {"format.dns1123LabelPrefix", "", "f", .evaluate = named_as_function},
    {"format.dns1123SubdomainPrefix", "", "f", .evaluate = named_as_function},
    {"format.dns1035LabelPrefix", "", "f", .evaluate = named_as_function},
    {"format.qualifiedName", "", "f", .evaluate = named_as_function},
    {"format.labelValue", "", "f", .evaluate = named_as_function},
    {"format.uri", "", "f", .evaluate = named_as_function},
    {"format.uuid", "", "f", .evaluate = named_as_function},
    {"format.byte", "", "f", .evaluate = named_as_function},
    {"format.date", "", "f", .evaluate = named_as_function},
    {"format.datetime", "", "f", .evaluate = named_as_function},
    {0},
};

/* The functions on strings. A position counts characters, as expressions do. An offset counts bytes. */
#include "library.h"

#include <ctype.h>

#define NOWHERE SIZE_MAX /* as an offset */

/* The bytes in the character at an offset. A byte that is not UTF-8, and the end of the text, count as one. */
static size_t width_at(value text, size_t offset)
{
    if (offset >= text.len)
        return 1;
    size_t width = gr_utf8_width(text.text + offset, text.text + text.len);
    return MAX(width, 1);
}

static int64_t position_of(value text, size_t offset)
{
    int64_t position = 0;
    for (size_t at = 0; at < offset; at += width_at(text, at))
        position++;
    return position;
}

/* NOWHERE if the position is negative, or past the end. */
static size_t offset_of(value text, int64_t position)
{
    size_t offset = 0;
    for (; position > 0 && offset < text.len; position--)
        offset += width_at(text, offset);
    return position == 0 ? offset : NOWHERE;
}

static value slice(value text, size_t from, size_t to)
{
    return SPAN(CEL_STRING, text.text + from, to - from);
}

/* The offset of the first needle at or after `from`, or NOWHERE. */
static size_t search(value text, size_t from, value needle)
{
    if (from > text.len)
        return NOWHERE;
    const char *found = memmem(text.text + from, text.len - from, needle.text, needle.len);
    if (!found)
        return NOWHERE;
    return (size_t)(found - text.text);
}

static value out_of_range(const struct call *call)
{
    return gr_cel_error(call->run, "%s: index out of range", call->function->name);
}

static value count_characters(const struct call *call)
{
    return INT(position_of(call->args[0], call->args[0].len));
}

static value count_bytes(const struct call *call)
{
    return INT((int64_t)call->args[0].len);
}

static value contains(const struct call *call)
{
    return BOOL(search(call->args[0], 0, call->args[1]) != NOWHERE);
}

static value starts_with(const struct call *call)
{
    value text = call->args[0];
    value prefix = call->args[1];
    return BOOL(prefix.len <= text.len && memcmp(text.text, prefix.text, prefix.len) == 0);
}

static value ends_with(const struct call *call)
{
    value text = call->args[0];
    value suffix = call->args[1];
    return BOOL(suffix.len <= text.len && memcmp(text.text + text.len - suffix.len, suffix.text, suffix.len) == 0);
}

static value char_at(const struct call *call)
{
    value text = call->args[0];
    size_t offset = offset_of(text, call->args[1].i);
    if (offset == NOWHERE)
        return out_of_range(call);
    if (offset == text.len)
        return slice(text, offset, offset);
    return slice(text, offset, offset + width_at(text, offset));
}

/* The offset of the position in an optional third argument. */
static size_t offset_in_third(const struct call *call, size_t fallback)
{
    if (call->count < 3)
        return fallback;
    return offset_of(call->args[0], call->args[2].i);
}

static value position_or_minus_one(value text, size_t offset)
{
    if (offset == NOWHERE)
        return INT(-1);
    return INT(position_of(text, offset));
}

/* As in Kubernetes, an empty string is found wherever the search starts, even outside the text. Any other is not
 * found from past the end, whichever way the search goes. UNSET if there is really a search to make. */
static value answer_without_search(const struct call *call)
{
    if (call->count < 3)
        return UNSET;

    value start = call->args[2];
    if (call->args[1].len == 0)
        return start;
    if (start.i < 0)
        return out_of_range(call);
    if (offset_of(call->args[0], start.i) >= call->args[0].len)
        return INT(-1);
    return UNSET;
}

static value index_of(const struct call *call)
{
    value answer = answer_without_search(call);
    if (answer.type != CEL_UNSET)
        return answer;

    value text = call->args[0];
    return position_or_minus_one(text, search(text, offset_in_third(call, 0), call->args[1]));
}

static value last_index_of(const struct call *call)
{
    value answer = answer_without_search(call);
    if (answer.type != CEL_UNSET)
        return answer;

    value text = call->args[0];
    value needle = call->args[1];
    size_t latest = offset_in_third(call, text.len);
    if (needle.len == 0)
        return position_or_minus_one(text, latest);

    size_t last = NOWHERE;
    for (size_t at = search(text, 0, needle); at <= latest; at = search(text, at + 1, needle)) {
        if (!gr_cel_charge(call->run, 1 + needle.len / BYTES_PER_COST))
            return STOPPED;
        last = at;
    }
    return position_or_minus_one(text, last);
}

static value substring(const struct call *call)
{
    value text = call->args[0];
    size_t from = offset_of(text, call->args[1].i);
    size_t to = offset_in_third(call, text.len);
    if (to == NOWHERE || from > to)
        return out_of_range(call);
    return slice(text, from, to);
}

static value map_bytes(const struct call *call, int (*convert)(int c))
{
    gr_auto_buf text = {0};
    gr_buf_add(&text, call->args[0].text, call->args[0].len);
    for (size_t i = 0; i < text.len; i++)
        text.data[i] = (char)convert((unsigned char)text.data[i]);
    return gr_cel_take_text(call->run, CEL_STRING, &text);
}

static value lower_ascii(const struct call *call)
{
    return map_bytes(call, tolower);
}

static value upper_ascii(const struct call *call)
{
    return map_bytes(call, toupper);
}

static value replace(const struct call *call)
{
    value text = call->args[0];
    value old = call->args[1];
    value new = call->args[2];

    gr_auto_buf result = {0};
    size_t copied = 0;
    size_t at = search(text, 0, old);
    for (int64_t left = gr_cel_limit(call, 3); left > 0 && at != NOWHERE; left--) {
        if (!gr_cel_charge(call->run, 1 + new.len / BYTES_PER_COST))
            return STOPPED;
        gr_buf_add(&result, text.text + copied, at - copied);
        gr_buf_add(&result, new.text, new.len);
        copied = at + old.len;

        /* An empty string is found before each character, and at the end. */
        size_t next = old.len ? copied : at + width_at(text, at);
        at = search(text, next, old);
    }

    gr_buf_add(&result, text.text + copied, text.len - copied);
    return gr_cel_take_text(call->run, CEL_STRING, &result);
}

/* Where the piece that starts at `from` ends, or NOWHERE if it is the last. No separator parts each character. */
static size_t find_piece_end(value text, size_t from, value separator)
{
    if (separator.len)
        return search(text, from, separator);
    size_t end = from + width_at(text, from);
    return end < text.len ? end : NOWHERE;
}

static value split(const struct call *call)
{
    value text = call->args[0];
    value separator = call->args[1];
    int64_t limit = gr_cel_limit(call, 2);
    struct builder pieces = {.run = call->run};
    if (limit == 0 || (text.len == 0 && separator.len == 0))
        return gr_cel_list(&pieces);

    /* The last piece is all that remains. */
    size_t from = 0;
    for (int64_t count = 1; count < limit && !call->run->stopped; count++) {
        size_t end = find_piece_end(text, from, separator);
        if (end == NOWHERE)
            break;
        gr_cel_push(&pieces, slice(text, from, end));
        from = end + separator.len;
    }
    gr_cel_push(&pieces, slice(text, from, text.len));
    return gr_cel_list(&pieces);
}

/* Whether a character is white space in Unicode. */
static bool is_space(const char *character, size_t width)
{
    static const char wide_spaces[] = "\xc2\x85\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
                                      "\u2009\u200a\u2028\u2029\u202f\u205f\u3000";
    if (width == 1)
        return isspace((unsigned char)*character);
    return memmem(wide_spaces, sizeof wide_spaces, character, width) != NULL;
}

static value trim(const struct call *call)
{
    value text = call->args[0];
    size_t from = 0;
    while (from < text.len && is_space(text.text + from, width_at(text, from)))
        from += width_at(text, from);

    size_t to = from;
    for (size_t at = from; at < text.len;) {
        size_t width = width_at(text, at);
        if (!is_space(text.text + at, width))
            to = at + width;
        at += width;
    }
    return slice(text, from, to);
}

static value join(const struct call *call)
{
    value separator = SPAN(CEL_STRING, "", 0);
    if (call->count > 1)
        separator = call->args[1];

    gr_auto_buf text = {0};
    each_member(at, call->args[0]) {
        if (at.item.type != CEL_STRING)
            return gr_cel_error(call->run, "join needs a list of strings");

        size_t separator_len = at.count > 1 ? separator.len : 0;
        if (!gr_cel_charge(call->run, 1 + (separator_len + at.item.len) / BYTES_PER_COST))
            return STOPPED;
        gr_buf_add(&text, separator.text, separator_len);
        gr_buf_add(&text, at.item.text, at.item.len);
    }
    return gr_cel_take_text(call->run, CEL_STRING, &text);
}

static value quote(const struct call *call)
{
    static const char specials[] = "\a\b\f\n\r\t\v\\\"";
    static const char letters[] = "abfnrtv\\\"";
    value text = call->args[0];

    gr_auto_buf quoted = {0};
    gr_buf_add_char(&quoted, '"');
    for (size_t i = 0; i < text.len; i++) {
        const char *special = memchr(specials, text.text[i], sizeof specials - 1);
        if (special)
            gr_buf_printf(&quoted, "\\%c", letters[special - specials]);
        else
            gr_buf_add_char(&quoted, text.text[i]);
    }
    gr_buf_add_char(&quoted, '"');
    return gr_cel_take_text(call->run, CEL_STRING, &quoted);
}

static value reverse(const struct call *call)
{
    value text = call->args[0];
    char *reversed = gr_cel_alloc(call->run, text.len, 1);
    if (!reversed)
        return STOPPED;

    for (size_t at = 0; at < text.len;) {
        size_t width = width_at(text, at);
        memcpy(reversed + text.len - at - width, text.text + at, width);
        at += width;
    }
    return SPAN(CEL_STRING, reversed, text.len);
}

const struct function gr_cel_strings[] = {
    {"size", "s", "i", .evaluate = count_characters},
    {"size", ".s", "i", .evaluate = count_characters},
    {"size", "y", "i", .evaluate = count_bytes},
    {"size", ".y", "i", .evaluate = count_bytes},
    {"contains", ".ss", "b", .evaluate = contains},
    {"startsWith", ".ss", "b", .evaluate = starts_with},
    {"endsWith", ".ss", "b", .evaluate = ends_with},
    {"charAt", ".si", "s", .evaluate = char_at},
    {"indexOf", ".ss", "i", .evaluate = index_of},
    {"indexOf", ".ssi", "i", .evaluate = index_of},
    {"lastIndexOf", ".ss", "i", .evaluate = last_index_of},
    {"lastIndexOf", ".ssi", "i", .evaluate = last_index_of},
    {"substring", ".si", "s", .evaluate = substring},
    {"substring", ".sii", "s", .evaluate = substring},
    {"lowerAscii", ".s", "s", .evaluate = lower_ascii},
    {"upperAscii", ".s", "s", .evaluate = upper_ascii},
    {"replace", ".sss", "s", .evaluate = replace},
    {"replace", ".sssi", "s", .evaluate = replace},
    {"split", ".ss", "ls", .evaluate = split},
    {"split", ".ssi", "ls", .evaluate = split},
    {"trim", ".s", "s", .evaluate = trim},
    {"join", ".l", "s", .evaluate = join},
    {"join", ".ls", "s", .evaluate = join},
    {"strings.quote", "s", "s", .evaluate = quote},
    {"reverse", ".s", "s", .evaluate = reverse},
    {0},
};

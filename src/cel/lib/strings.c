/* The functions on strings. Positions count characters, not bytes. */
#include "cel/internal.h"

#include <ctype.h>

#define NOWHERE SIZE_MAX

static size_t width_at(value s, size_t at)
{
    size_t width = gr_utf8_width(s.text + at, s.text + s.len);
    return width ? width : 1;
}

static int64_t position_of(value s, size_t offset)
{
    int64_t count = 0;
    for (size_t at = 0; at < offset; at += width_at(s, at))
        count++;
    return count;
}

static size_t offset_of(value s, int64_t position)
{
    size_t at = 0;
    for (; position > 0 && at < s.len; position--)
        at += width_at(s, at);
    return position ? NOWHERE : at;
}

static value slice(value s, size_t from, size_t to)
{
    return SPAN(CEL_STRING, s.text + from, to - from);
}

static size_t search(value s, size_t from, value needle)
{
    const char *found = memmem(s.text + from, s.len - from, needle.text, needle.len);
    return found ? (size_t)(found - s.text) : NOWHERE;
}

static value out_of_range(const struct call *c)
{
    return gr_cel_error(c->run, "%s: index out of range", c->function->name);
}

static value size(const struct call *c)
{
    return INT(c->v[0].type == CEL_BYTES ? (int64_t)c->v[0].len : position_of(c->v[0], c->v[0].len));
}

static value contains(const struct call *c)
{
    return BOOL(search(c->v[0], 0, c->v[1]) != NOWHERE);
}

static value has_affix(const struct call *c)
{
    value s = c->v[0], affix = c->v[1];
    return BOOL(affix.len <= s.len &&
                memcmp(s.text + (c->function->variant ? s.len - affix.len : 0), affix.text, affix.len) == 0);
}

static value char_at(const struct call *c)
{
    value s = c->v[0];
    size_t at = offset_of(s, c->v[1].i);
    return at == NOWHERE ? out_of_range(c) : slice(s, at, at < s.len ? at + width_at(s, at) : at);
}

static value index_of(const struct call *c)
{
    value s = c->v[0];
    bool last = c->function->variant;
    size_t edge = last ? s.len : 0, limit = c->count > 2 ? offset_of(s, c->v[2].i) : edge, found = NOWHERE;
    if (limit == NOWHERE)
        return out_of_range(c);
    if (!last || !c->v[1].len)
        found = search(s, limit, c->v[1]);
    else
        for (size_t at = 0; (at = search(s, at, c->v[1])) <= limit && gr_cel_charge(c->run, 1 + c->v[1].len / 16); at++)
            found = at;
    return INT(found == NOWHERE ? -1 : position_of(s, found));
}

static value substring(const struct call *c)
{
    size_t from = offset_of(c->v[0], c->v[1].i), to = c->count > 2 ? offset_of(c->v[0], c->v[2].i) : c->v[0].len;
    return to == NOWHERE || from > to ? out_of_range(c) : slice(c->v[0], from, to);
}

static value change_case(const struct call *c)
{
    struct gr_buf text = {0};
    gr_buf_add(&text, c->v[0].text, c->v[0].len);
    for (size_t i = 0; i < text.len; i++)
        text.data[i] = (char)(c->function->variant ? toupper : tolower)((unsigned char)text.data[i]);
    return gr_cel_take_text(c->run, CEL_STRING, &text);
}

static value replace(const struct call *c)
{
    value s = c->v[0], old = c->v[1], new = c->v[2];
    struct gr_buf text = {0};
    size_t done = 0;
    int64_t left = c->count > 3 && c->v[3].i >= 0 ? c->v[3].i : INT64_MAX;
    for (size_t from = 0, at; left-- && from <= s.len && (at = search(s, from, old)) != NOWHERE;) {
        if (!gr_cel_charge(c->run, 1 + new.len / 16))
            break;
        gr_buf_add(&text, s.text + done, at - done);
        gr_buf_add(&text, new.text, new.len);
        done = at + old.len;
        from = old.len ? done : at + (at < s.len ? width_at(s, at) : 1);
    }
    gr_buf_add(&text, s.text + done, s.len - done);
    return gr_cel_take_text(c->run, CEL_STRING, &text);
}

static value split(const struct call *c)
{
    value s = c->v[0], separator = c->v[1];
    struct builder b = {.run = c->run};
    int64_t left = c->count > 2 && c->v[2].i >= 0 ? c->v[2].i : INT64_MAX;
    for (size_t from = 0; left-- && (separator.len || from < s.len) && !c->run->stopped;) {
        size_t at = !left ? NOWHERE : (separator.len ? search(s, from, separator) : from + width_at(s, from));
        gr_cel_push(&b, slice(s, from, at == NOWHERE ? s.len : at));
        if (at == NOWHERE)
            break;
        from = at + separator.len;
    }
    return gr_cel_list(&b);
}

static bool is_space(const char *at, size_t width)
{
    static const char wide[] = "\xc2\x85\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
                               "\u2028\u2029\u202f\u205f\u3000";
    return width == 1 ? isspace((unsigned char)*at) : memmem(wide, sizeof wide, at, width) != NULL;
}

static value trim(const struct call *c)
{
    value s = c->v[0];
    size_t from = 0, to = 0;
    for (size_t at = 0, width; at < s.len; at += width) {
        width = width_at(s, at);
        if (!is_space(s.text + at, width)) {
            from = to ? from : at;
            to = at + width;
        }
    }
    return slice(s, from, to);
}

static value join(const struct call *c)
{
    gr_auto_buf text = {0};
    for (struct walk w = {.of = c->v[0]}; gr_cel_next(&w);) {
        size_t gap = c->count > 1 && w.done > 1 ? c->v[1].len : 0;
        if (w.item.type != CEL_STRING || !gr_cel_charge(c->run, 1 + (gap + w.item.len) / 16))
            return gr_cel_error(c->run, "join needs a list of strings");
        gr_buf_add(&text, gap ? c->v[1].text : "", gap);
        gr_buf_add(&text, w.item.text, w.item.len);
    }
    return gr_cel_take_text(c->run, CEL_STRING, &text);
}

static value quote(const struct call *c)
{
    static const char plain[] = "\a\b\f\n\r\t\v\\\"", letters[] = "abfnrtv\\\"";
    struct gr_buf text = {0};
    gr_buf_add_char(&text, '"');
    for (const char *at = c->v[0].text; at < c->v[0].text + c->v[0].len; at++) {
        const char *special = *at ? strchr(plain, *at) : NULL;
        gr_buf_add(&text, "\\", special != NULL);
        gr_buf_add(&text, special ? &letters[special - plain] : at, 1);
    }
    gr_buf_add_char(&text, '"');
    return gr_cel_take_text(c->run, CEL_STRING, &text);
}

static value reverse(const struct call *c)
{
    value s = c->v[0];
    char *text = gr_cel_alloc(c->run, s.len, 1);
    for (size_t at = 0; text && at < s.len; at += width_at(s, at))
        memcpy(text + s.len - at - width_at(s, at), s.text + at, width_at(s, at));
    return text ? SPAN(CEL_STRING, text, s.len) : s;
}

const struct function gr_cel_strings[] = {
    {"size", "s", size, 0},
    {"size", ".s", size, 0},
    {"size", "y", size, 0},
    {"size", ".y", size, 0},
    {"contains", ".ss", contains, 0},
    {"startsWith", ".ss", has_affix, 0},
    {"endsWith", ".ss", has_affix, 1},
    {"charAt", ".si", char_at, 0},
    {"indexOf", ".ss", index_of, 0},
    {"indexOf", ".ssi", index_of, 0},
    {"lastIndexOf", ".ss", index_of, 1},
    {"lastIndexOf", ".ssi", index_of, 1},
    {"substring", ".si", substring, 0},
    {"substring", ".sii", substring, 0},
    {"lowerAscii", ".s", change_case, 0},
    {"upperAscii", ".s", change_case, 1},
    {"replace", ".sss", replace, 0},
    {"replace", ".sssi", replace, 0},
    {"split", ".ss", split, 0},
    {"split", ".ssi", split, 0},
    {"trim", ".s", trim, 0},
    {"join", ".l", join, 0},
    {"join", ".ls", join, 0},
    {"strings.quote", "s", quote, 0},
    {"reverse", ".s", reverse, 0},
    {"format", ".sl", gr_cel_format, 0},
    {0},
};

/* Taking strings apart, for the libraries that parse them. Nothing here allocates, or needs a NUL at the end. */
#pragma once

#include "cel/eval/value.h"

#include <ctype.h>

#define DIGITS "0123456789"

static inline value text_of(const char *text)
{
    return SPAN(CEL_STRING, text, strlen(text));
}

static inline value text_before(value text, size_t offset)
{
    return SPAN(CEL_STRING, text.text, offset);
}

static inline value text_from(value text, size_t offset)
{
    return SPAN(CEL_STRING, text.text + offset, text.len - offset);
}

static inline bool has_prefix(value text, const char *prefix)
{
    return text.len >= strlen(prefix) && memcmp(text.text, prefix, strlen(prefix)) == 0;
}

static inline bool is_text(value text, const char *wanted)
{
    return text.len == strlen(wanted) && has_prefix(text, wanted);
}

/* Unlike strchr, this finds a NUL in no set. */
static inline bool is_among(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static inline bool has_only(value text, const char *set)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_among(text.text[i], set))
            return false;
    return true;
}

static inline bool has_only_alnum_or(value text, const char *others)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.text[i]) && !is_among(text.text[i], others))
            return false;
    return true;
}

/* Shortens *text to what is before the first such byte, and returns what is after it. UNSET if there is none. */
static inline value cut_at(value *text, char delimiter)
{
    const char *found = memchr(text->text, delimiter, text->len);
    if (!found)
        return UNSET;

    size_t offset = (size_t)(found - text->text);
    value rest = text_from(*text, offset + 1);
    *text = text_before(*text, offset);
    return rest;
}

/* The same, at the last such byte. */
static inline value cut_at_last(value *text, char delimiter)
{
    const char *found = memrchr(text->text, delimiter, text->len);
    if (!found)
        return UNSET;

    size_t offset = (size_t)(found - text->text);
    value rest = text_from(*text, offset + 1);
    *text = text_before(*text, offset);
    return rest;
}

static inline bool is_set(value any)
{
    return any.type != CEL_UNSET;
}

/* Takes the next piece off *rest, which is UNSET after the last. An empty text is one empty piece. */
static inline value next_piece(value *rest, char delimiter)
{
    value piece = *rest;
    *rest = cut_at(&piece, delimiter);
    return piece;
}

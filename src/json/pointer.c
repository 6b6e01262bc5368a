/* JSON Pointers (RFC 6901): from text to tokens, from tokens to a value, and from keys to text. */
#include <grapnel/json/patch.h>

#include "pointer.h"

enum {
    MAX_INDEX_DIGITS = 9
};

json_t *gr_pointer_parse_new(const json_t *pointer, gr_error *err)
{
    const char *text = json_string_value(pointer);
    size_t len = json_string_length(pointer);
    if (!text || (len && *text != '/')) {
        gr_fail(err, GR_INVALID, "a JSON pointer is a string that starts with /");
        return NULL;
    }

    json_auto_t *tokens = json_array();
    gr_auto_buf token = {0};
    for (size_t i = 1; i <= len; i++) {
        if (i == len || text[i] == '/') {
            /* A pointer that lacks a token would lead to the wrong place. */
            int failed = json_array_append_new(tokens, json_stringn_nocheck(gr_buf_text(&token), token.len));
            if (failed || token.failed)
                return gr_or_no_memory(NULL, err);
            gr_buf_truncate(&token, 0);
        } else if (text[i] != '~') {
            gr_buf_add_char(&token, text[i]);
        } else if (text[i + 1] == '0' || text[i + 1] == '1') {
            i++;
            gr_buf_add_char(&token, text[i] == '0' ? '~' : '/');
        } else {
            gr_fail(err, GR_INVALID, "in a JSON pointer, write ~ as ~0 and / as ~1");
            return NULL;
        }
    }
    return gr_or_no_memory(json_incref(tokens), err);
}

void gr_pointer_add(struct gr_buf *pointer, const char *key, size_t key_len)
{
    size_t run = 0;
    gr_buf_add_char(pointer, '/');
    for (size_t i = 0; i < key_len; i++) {
        if (key[i] != '~' && key[i] != '/')
            continue;
        gr_buf_add(pointer, key + run, i - run);
        gr_buf_add(pointer, key[i] == '~' ? "~0" : "~1", 2);
        run = i + 1;
    }
    gr_buf_add(pointer, key + run, key_len - run);
}

bool gr_pointer_index(const json_t *token, size_t *index)
{
    const char *text = json_string_value(token);
    size_t len = json_string_length(token);
    if (!len || len > MAX_INDEX_DIGITS || strspn(text, "0123456789") != len)
        return false;
    if (len > 1 && *text == '0')
        return false;

    *index = strtoul(text, NULL, 10);
    return true;
}

json_t *gr_pointer_edit(json_t *root, const json_t *tokens, size_t count)
{
    for (size_t i = 0; root && i < count; i++) {
        const json_t *token = json_array_get(tokens, i);
        size_t index;
        if (json_is_array(root))
            root = gr_pointer_index(token, &index) ? json_array_get(root, index) : NULL;
        else
            root = json_object_getn(root, json_string_value(token), json_string_length(token));
    }
    return root;
}

bool gr_pointer_is_position(const char *token)
{
    bool is_number = *token && token[strspn(token, "0123456789")] == '\0';
    return is_number || gr_streq(token, "-");
}

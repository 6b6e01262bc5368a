/* Follows strings and brackets, to see where each item starts and ends. */
#include <grapnel/json/split.h>

enum {
    DEPTH_OF_ITEMS = 2 /* inside the root, and inside one of its arrays */
};

enum boundary {
    NO_BOUNDARY,
    ITEM_STARTS,
    ITEM_ENDS
};

void gr_splitter_free(struct gr_splitter *splitter)
{
    gr_buf_free(&splitter->outline);
    gr_buf_free(&splitter->item);
}

static void step_in_string(struct gr_splitter *splitter, char byte)
{
    if (splitter->is_escaped)
        splitter->is_escaped = false;
    else if (byte == '\\')
        splitter->is_escaped = true;
    else if (byte == '"')
        splitter->is_in_string = false;
}

static enum boundary step(struct gr_splitter *splitter, char byte)
{
    if (splitter->is_in_string) {
        step_in_string(splitter, byte);
    } else if (byte == '"') {
        splitter->is_in_string = true;
    } else if (byte == '{' || byte == '[') {
        bool starts_item = splitter->depth == DEPTH_OF_ITEMS && splitter->is_in_array && byte == '{';
        splitter->depth++;
        if (splitter->depth == DEPTH_OF_ITEMS)
            splitter->is_in_array = byte == '[';
        if (starts_item)
            return ITEM_STARTS;
    } else if ((byte == '}' || byte == ']') && splitter->depth > 0) {
        splitter->depth--;
        if (splitter->depth == DEPTH_OF_ITEMS && splitter->is_in_item)
            return ITEM_ENDS;
    }
    return NO_BOUNDARY;
}

bool gr_splitter_feed(struct gr_splitter *splitter, const char *data, size_t len)
{
    size_t copied = 0;
    for (size_t i = 0; i < len; i++) {
        enum boundary boundary = step(splitter, data[i]);
        if (boundary == ITEM_STARTS) {
            gr_buf_add(&splitter->outline, data + copied, i - copied);
            gr_buf_add_char(&splitter->outline, '0');
            copied = i;
            splitter->is_in_item = true;
        } else if (boundary == ITEM_ENDS) {
            gr_buf_add(&splitter->item, data + copied, i + 1 - copied);
            copied = i + 1;
            splitter->is_in_item = false;
            if (splitter->item.failed || !splitter->receive_item(splitter->context, &splitter->item))
                return false;
            gr_buf_truncate(&splitter->item, 0);
        }
    }

    gr_buf_add(splitter->is_in_item ? &splitter->item : &splitter->outline, data + copied, len - copied);
    return !splitter->item.failed && !splitter->outline.failed;
}

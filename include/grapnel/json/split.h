/* Cuts the items out of a long list such as {"items": [{...}, {...}]} while its text is still arriving, so that the
 * whole is never in memory. It only counts brackets: the reader checks each piece. One thread. */
#pragma once

#include <grapnel/base/text.h>

/* Set the first two fields, and zero the rest. */
struct gr_splitter {
    bool (*receive_item)(void *context, const struct gr_buf *text); /* false ends the splitting */
    void *context;

    /* The rest of the text so far. It has a 0 in place of each object that was in one of the root's arrays. */
    struct gr_buf outline;

    struct gr_buf item; /* private, as are the rest */
    size_t depth;
    bool is_in_array; /* of the root */
    bool is_in_item;
    bool is_in_string;
    bool is_escaped;
};
void gr_splitter_free(struct gr_splitter *splitter);

/* False if an item was refused, or memory failed. */
bool gr_splitter_feed(struct gr_splitter *splitter, const char *data, size_t len);

/* How much text it is holding. */
static inline size_t gr_splitter_size(const struct gr_splitter *splitter)
{
    return splitter->outline.len + splitter->item.len;
}

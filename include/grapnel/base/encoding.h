/* Ways to write bytes as text. Each appends to a buffer. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

/* A JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void gr_buf_add_quoted(struct gr_buf *buf, const char *text, size_t len);

/* Percent-encoded, so that it stays one path segment or query value. */
void gr_buf_add_url_part(struct gr_buf *buf, const char *text);

/* Padded, on one line. */
void gr_buf_add_base64(struct gr_buf *buf, const void *data, size_t len);

/* Decodes, skipping white space. False if text is NULL or not base64. */
bool gr_buf_add_unbase64(struct gr_buf *buf, const char *text);

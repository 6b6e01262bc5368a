/* The syntax of names and labels, as the API server checks it. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

enum {
    GR_MAX_LABEL_LEN = 63,
    GR_MAX_NAME_LEN = 253
};

/* NULL is none of these. */
bool gr_is_dns_name(const char *text);  /* lower case, dotted, at most 253 */
bool gr_is_dns_label(const char *text); /* one part of that, at most 63 */
bool gr_is_label_key(const char *text); /* also the rule for annotation keys */
bool gr_is_label_value(const char *text);

#define GR_LABEL_SYNTAX "at most 63 letters, digits, - _ or ., with a letter or digit at each end"

/* Whether any kind of object could have that name: it stays one segment of a path. */
bool gr_is_path_segment(const char *text);

/* These test the characters and not the length, except that none may be empty. The text need not end in a NUL. */
bool gr_has_dns_name_form(const char *text, size_t len);
bool gr_has_dns_label_form(const char *text, size_t len);
bool gr_has_label_value_form(const char *text, size_t len);

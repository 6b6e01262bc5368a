/* IP addresses. Any thread may call. */
#pragma once

#include <grapnel/base/text.h>

struct gr_address {
    int family; /* 4 or 6 */
    unsigned char bytes[16];
    char text[48]; /* in canonical form, so that equal addresses have equal text */
};
bool gr_parse_ip(const char *text, struct gr_address *out);

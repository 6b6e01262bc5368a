/* Parses with libc, which is as strict as Go: it takes no leading zeros and no zone. */
#include <grapnel/net/address.h>

#include <arpa/inet.h>

bool gr_parse_ip(const char *text, struct gr_address *out)
{
    text = gr_or(text, "");
    bool is_ipv6 = strchr(text, ':') != NULL;
    int family = is_ipv6 ? AF_INET6 : AF_INET;
    *out = (struct gr_address){.family = is_ipv6 ? 6 : 4};

    if (inet_pton(family, text, out->bytes) != 1)
        return false;
    return inet_ntop(family, out->bytes, out->text, sizeof out->text) != NULL;
}

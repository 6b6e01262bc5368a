#include <grapnel/net/address.h>

#include <arpa/inet.h>

bool gr_parse_ip(const char *text, struct gr_address *out)
{
    text = gr_or(text, "");
    *out = (struct gr_address){.family = strchr(text, ':') ? 6 : 4};
    int family = out->family == 6 ? AF_INET6 : AF_INET;
    return inet_pton(family, text, out->bytes) == 1 && inet_ntop(family, out->bytes, out->text, sizeof out->text);
}

/* Kubernetes' IP and CIDR libraries. They refuse the forms that programs disagree about, such as leading zeros. */
#include <grapnel/net/address.h>

#include "library.h"

#include <arpa/inet.h>
#include <ctype.h>

enum {
    IPV4_BITS = 32,
    IPV6_BITS = 128,
    LONGEST_TEXT = 63
};

/* inet_ntop ends an address in dotted form if its first 96 bits are zero. Go does not. */
static void write_text(struct gr_address *address)
{
    inet_ntop(address->family == 4 ? AF_INET : AF_INET6, address->bytes, address->text, sizeof address->text);
    if (address->family == 4 || !strchr(address->text, '.'))
        return;

    const unsigned char *last = address->bytes + 12;
    gr_print(address->text, sizeof address->text, "::%x:%x", last[0] << 8 | last[1], last[2] << 8 | last[3]);
}

static bool parse_plain_ip(const char *text, struct gr_address *address)
{
    if (!gr_parse_ip(text, address))
        return false;
    bool is_mapped_ipv4 = gr_starts_with(address->text, "::ffff:") && strchr(address->text, '.');
    if (is_mapped_ipv4)
        return false;

    write_text(address);
    return true;
}

static bool parse_prefix(const char *text, const struct gr_address *address, int64_t *prefix)
{
    bool has_leading_zero = text[0] == '0' && text[1] != '\0';
    if (!isdigit((unsigned char)text[0]) || has_leading_zero)
        return false;
    return gr_parse_int(text, 0, address->family == 4 ? IPV4_BITS : IPV6_BITS, prefix);
}

static bool parse_cidr(const char *text, struct gr_address *address, int64_t *prefix)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return false;

    char ip[LONGEST_TEXT + 1];
    gr_print(ip, sizeof ip, "%.*s", (int)(slash - text), text);
    return parse_plain_ip(ip, address) && parse_prefix(slash + 1, address, prefix);
}

/* type is CEL_IP or CEL_CIDR. An argument that is not a string has that type already. */
static value to_address(struct gr_cel_run *run, value argument, enum gr_cel_type type)
{
    if (argument.type != CEL_STRING)
        return argument;

    const char *text = argument.len <= LONGEST_TEXT ? gr_cel_c_string(run, argument) : "";
    struct gr_address *address = gr_cel_alloc(run, 1, sizeof *address);
    if (!address)
        return STOPPED;

    int64_t prefix = 0;
    if (type == CEL_IP && !parse_plain_ip(text, address))
        return gr_cel_error(run, "not a plain IP address");
    if (type == CEL_CIDR && !parse_cidr(text, address, &prefix))
        return gr_cel_error(run, "not a plain CIDR range");
    return (value){.type = type, .address = address, .prefix = (int)prefix};
}

/* For these two, the variant is the type. */
static value parse(const struct call *call)
{
    return to_address(call->run, call->args[0], (enum gr_cel_type)call->function->variant);
}

static value can_parse(const struct call *call)
{
    return BOOL(!is_error(parse(call)));
}

static value is_canonical(const struct call *call)
{
    value ip = to_address(call->run, call->args[0], CEL_IP);
    if (is_error(ip))
        return ip;
    return BOOL(gr_streq(ip.address->text, gr_cel_c_string(call->run, call->args[0])));
}

enum address_class {
    UNSPECIFIED,
    LOOPBACK,
    LINK_LOCAL_MULTICAST,
    OTHER_MULTICAST,
    LINK_LOCAL_UNICAST,
    BROADCAST,
    GLOBAL_UNICAST
};

static enum address_class classify_ipv4(const struct gr_address *address)
{
    const unsigned char *bytes = address->bytes;
    if (gr_streq(address->text, "0.0.0.0"))
        return UNSPECIFIED;
    if (gr_streq(address->text, "255.255.255.255"))
        return BROADCAST;
    if (bytes[0] == 127)
        return LOOPBACK;
    if (bytes[0] == 169 && bytes[1] == 254)
        return LINK_LOCAL_UNICAST;
    if (bytes[0] == 224 && bytes[1] == 0 && bytes[2] == 0)
        return LINK_LOCAL_MULTICAST;
    if (bytes[0] >= 224 && bytes[0] <= 239)
        return OTHER_MULTICAST;
    return GLOBAL_UNICAST;
}

static enum address_class classify_ipv6(const struct gr_address *address)
{
    struct in6_addr ip;
    memcpy(&ip, address->bytes, sizeof ip);
    if (IN6_IS_ADDR_UNSPECIFIED(&ip))
        return UNSPECIFIED;
    if (IN6_IS_ADDR_LOOPBACK(&ip))
        return LOOPBACK;
    if (IN6_IS_ADDR_LINKLOCAL(&ip))
        return LINK_LOCAL_UNICAST;
    if (IN6_IS_ADDR_MC_LINKLOCAL(&ip))
        return LINK_LOCAL_MULTICAST;
    if (IN6_IS_ADDR_MULTICAST(&ip))
        return OTHER_MULTICAST;
    return GLOBAL_UNICAST;
}

/* The variant is the class. */
static value is_in_class(const struct call *call)
{
    const struct gr_address *address = call->args[0].address;
    enum address_class wanted = (enum address_class)call->function->variant;
    if (address->family == 4)
        return BOOL(classify_ipv4(address) == wanted);
    return BOOL(classify_ipv6(address) == wanted);
}

static value family(const struct call *call)
{
    return INT(call->args[0].address->family);
}

static value prefix_length(const struct call *call)
{
    return INT(call->args[0].prefix);
}

static value ip_of_cidr(const struct call *call)
{
    return (value){.type = CEL_IP, .address = call->args[0].address};
}

/* The address with every bit after the prefix cleared. */
static struct gr_address mask(struct gr_address address, int prefix)
{
    for (int bit = prefix; bit < IPV6_BITS; bit++)
        address.bytes[bit / 8] &= (unsigned char)~(0x80 >> bit % 8);
    write_text(&address);
    return address;
}

static value masked(const struct call *call)
{
    value range = call->args[0];
    struct gr_address *address = gr_cel_alloc(call->run, 1, sizeof *address);
    if (!address)
        return STOPPED;

    *address = mask(*range.address, range.prefix);
    return (value){.type = CEL_CIDR, .address = address, .prefix = range.prefix};
}

/* The variant is the type of what is looked for. */
static value contains(const struct call *call)
{
    value range = call->args[0];
    value other = to_address(call->run, call->args[1], (enum gr_cel_type)call->function->variant);
    if (is_error(other))
        return other;

    if (other.type == CEL_CIDR && other.prefix < range.prefix)
        return BOOL(false);
    return BOOL(gr_streq(mask(*range.address, range.prefix).text, mask(*other.address, range.prefix).text));
}

const struct function gr_cel_networks[] = {
    {"ip", "s", "p", parse, .variant = CEL_IP},
    {"isIP", "s", "b", can_parse, .variant = CEL_IP},
    {"cidr", "s", "c", parse, .variant = CEL_CIDR},
    {"isCIDR", "s", "b", can_parse, .variant = CEL_CIDR},
    {"ip.isCanonical", "s", "b", .evaluate = is_canonical},
    {"isUnspecified", ".p", "b", is_in_class, .variant = UNSPECIFIED},
    {"isLoopback", ".p", "b", is_in_class, .variant = LOOPBACK},
    {"isLinkLocalMulticast", ".p", "b", is_in_class, .variant = LINK_LOCAL_MULTICAST},
    {"isLinkLocalUnicast", ".p", "b", is_in_class, .variant = LINK_LOCAL_UNICAST},
    {"isGlobalUnicast", ".p", "b", is_in_class, .variant = GLOBAL_UNICAST},
    {"family", ".p", "i", .evaluate = family},
    {"prefixLength", ".c", "i", .evaluate = prefix_length},
    {"ip", ".c", "p", .evaluate = ip_of_cidr},
    {"masked", ".c", "c", .evaluate = masked},
    {"containsIP", ".cs", "b", contains, .variant = CEL_IP},
    {"containsIP", ".cp", "b", contains, .variant = CEL_IP},
    {"containsCIDR", ".cs", "b", contains, .variant = CEL_CIDR},
    {"containsCIDR", ".cc", "b", contains, .variant = CEL_CIDR},
    {0},
};

/* Kubernetes' IP, CIDR and URL libraries. */
#include <grapnel/net/address.h>

#include "cel/internal.h"

#include <arpa/inet.h>
#include <ctype.h>

static value parse_address(run *r, value text, enum gr_cel_type type)
{
    if (text.type != CEL_STRING)
        return text;
    char copy[64], *length = gr_print(copy, sizeof copy, "%s", text.len < sizeof copy ? gr_cel_c_string(r, text) : "");
    struct gr_address *address = gr_cel_alloc(r, 1, sizeof *address);
    int64_t prefix = 0;
    bool ok = address && gr_parse_ip(strsep(&length, "/"), address) &&
              !(address->family == 6 && gr_starts_with(address->text, "::ffff:") && strchr(address->text, '.')) &&
              (type == CEL_IP ? !length
                              : length && isdigit((unsigned char)*length) && (*length != '0' || !length[1]) &&
                                    gr_parse_int(length, 0, address->family == 4 ? 32 : 128, &prefix));
    return ok ? (value){type, .address = address, .prefix = (int)prefix}
              : gr_cel_error(r, "not a plain %s", type == CEL_IP ? "IP address" : "CIDR range");
}

static value parse(const struct call *c)
{
    value parsed = parse_address(c->run, c->v[0], (enum gr_cel_type)c->function->variant);
    return gr_starts_with(c->function->name, "is") ? BOOL(!FAILED(parsed)) : parsed;
}

static value is_canonical(const struct call *c)
{
    value ip = parse_address(c->run, c->v[0], CEL_IP);
    return FAILED(ip) ? ip : BOOL(gr_streq(ip.address->text, gr_cel_c_string(c->run, c->v[0])));
}

enum {
    UNSPECIFIED,
    LOOPBACK,
    LINK_MULTICAST,
    LINK_UNICAST,
    GLOBAL_UNICAST,
    FAMILY,
    PREFIX,
    THE_IP
};

static value property(const struct call *c)
{
    const struct gr_address *a = c->v[0].address;
    const unsigned char *b = a->bytes;
    bool v4 = a->family == 4, unspecified = gr_is_one_of(a->text, "0.0.0.0", "::");
    bool loopback = v4 ? b[0] == 127 : gr_streq(a->text, "::1"), multicast = v4 ? b[0] >> 4 == 14 : b[0] == 0xff;
    bool on_link = v4 ? b[0] == 169 && b[1] == 254 : b[0] == 0xfe && (b[1] & 0xc0) == 0x80;
    const value answers[] = {
        BOOL(unspecified),
        BOOL(loopback),
        BOOL(v4 ? b[0] == 224 && !b[1] && !b[2] : multicast && (b[1] & 15) == 2),
        BOOL(on_link),
        BOOL(!unspecified && !loopback && !multicast && !on_link && !gr_streq(a->text, "255.255.255.255")),
        INT(a->family),
        INT(c->v[0].prefix),
        {CEL_IP, .address = a},
    };
    return answers[c->function->variant];
}

static struct gr_address mask(struct gr_address address, int prefix)
{
    for (int bit = prefix; bit < 128; bit++)
        address.bytes[bit / 8] &= (unsigned char)~(0x80 >> bit % 8);
    inet_ntop(address.family == 4 ? AF_INET : AF_INET6, address.bytes, address.text, sizeof address.text);
    return address;
}

static value masked(const struct call *c)
{
    struct gr_address *address = gr_cel_alloc(c->run, 1, sizeof *address);
    if (address)
        *address = mask(*c->v[0].address, c->v[0].prefix);
    return address ? (value){CEL_CIDR, .address = address, .prefix = c->v[0].prefix} : c->v[0];
}

static value contains(const struct call *c)
{
    value range = c->v[0], other = parse_address(c->run, c->v[1], (enum gr_cel_type)c->function->variant);
    if (FAILED(other))
        return other;
    return BOOL((other.type == CEL_IP || other.prefix >= range.prefix) &&
                gr_streq(mask(*range.address, range.prefix).text, mask(*other.address, range.prefix).text));
}

enum {
    SCHEME,
    HOST,
    HOSTNAME,
    PORT,
    PATH,
    QUERY,
    URL_PARTS
};

static value between(const char *from, const char *to)
{
    return SPAN(CEL_STRING, from, (size_t)(to - from));
}

/* An absolute URL or an absolute path, as Go's ParseRequestURI takes them. */
static bool split_url(const char *at, value parts[URL_PARTS])
{
    for (const char *c = at, *query = strchrnul(at, '?'); *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f ||
            (*c == '%' && c < query && !(isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]))))
            return false;
    size_t scheme = isalpha((unsigned char)*at)
                        ? strspn(at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.")
                        : 0;
    if (scheme ? at[scheme] != ':' : *at != '/')
        return false;
    parts[SCHEME] = between(at, at + scheme);
    at += scheme + (scheme > 0);
    bool has_host = scheme && gr_starts_with(at, "//");
    const char *host = at + (has_host ? 2 : 0), *path = host + (has_host ? strcspn(host, "/?#") : 0);
    const char *user_end = memrchr(host, '@', (size_t)(path - host));
    host = user_end ? user_end + 1 : host;
    const char *colon = path > host && path[-1] != ']' ? memrchr(host, ':', (size_t)(path - host)) : NULL;
    const char *name_end = colon ? colon : path, *query = path + strcspn(path, "?#");
    bool bracketed = name_end - host > 1 && *host == '[';
    parts[HOST] = between(host, path);
    parts[HOSTNAME] = between(host + bracketed, name_end - bracketed);
    parts[PORT] = between(colon ? colon + 1 : path, path);
    parts[PATH] = between(path, *path == '/' ? query : path);
    parts[QUERY] = between(query + (*query == '?'), strchrnul(query, '#'));
    return strspn(parts[PORT].text, "0123456789") >= parts[PORT].len && (!bracketed || name_end[-1] == ']') &&
           strcspn(host, " \\^`{|}") >= parts[HOST].len;
}

static value url(const struct call *c)
{
    value parts[URL_PARTS];
    bool ok = split_url(gr_cel_c_string(c->run, c->v[0]), parts);
    if (c->function->variant)
        return BOOL(ok);
    return ok ? SPAN(CEL_URL, c->v[0].text, c->v[0].len) : gr_cel_error(c->run, "not an absolute URL or path");
}

static value unescape(run *r, const char *at, const char *end)
{
    struct gr_buf text = {0};
    for (; at < end; at++) {
        bool escaped = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        int plain = *at == '+' ? ' ' : *at;
        gr_buf_add_char(&text, (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : plain));
        at += escaped ? 2 : 0;
    }
    return gr_cel_take_text(r, CEL_STRING, &text);
}

static value query_map(run *r, value query)
{
    struct builder pairs = {.run = r}, map = {.run = r};
    for (const char *at = query.text, *end = at + query.len, *stop; at < end; at = stop + 1) {
        stop = at + strcspn(at, "&#");
        const char *equals = at + strcspn(at, "=&#");
        if (stop == at)
            continue;
        gr_cel_push(&pairs, unescape(r, at, equals));
        gr_cel_push(&pairs, unescape(r, equals + (equals < stop), stop));
    }
    for (size_t i = 0; !r->stopped && i < pairs.count; i += 2) {
        struct builder values = {.run = r};
        if (gr_cel_find(r, (value){CEL_MAP, .items = map.items, .count = map.count}, pairs.items[i]).type)
            continue;
        for (size_t j = i; j < pairs.count; j += 2)
            if (gr_cel_equal(r, pairs.items[i], pairs.items[j]))
                gr_cel_push(&values, pairs.items[j + 1]);
        gr_cel_push(&map, pairs.items[i]);
        gr_cel_push(&map, gr_cel_list(&values));
    }
    return gr_cel_map(&map);
}

static value url_part(const struct call *c)
{
    value parts[URL_PARTS];
    int which = c->function->variant;
    if (!split_url(gr_cel_c_string(c->run, c->v[0]), parts))
        return gr_cel_error(c->run, "not a URL");
    if (which == QUERY)
        return query_map(c->run, parts[QUERY]);
    struct gr_buf text = {0};
    for (size_t i = 0; i < parts[which].len; i++) {
        unsigned char byte = (unsigned char)parts[which].text[i];
        if (which == PATH && !isalnum(byte) && !strchr("-_.~!$&'()*+,;=:@[]/%", byte))
            gr_buf_printf(&text, "%%%02X", byte);
        else
            gr_buf_add_char(&text, (char)(which == SCHEME ? tolower(byte) : byte));
    }
    return gr_cel_take_text(c->run, CEL_STRING, &text);
}

const struct function gr_cel_networks[] = {
    {"ip", "s", parse, CEL_IP},
    {"isIP", "s", parse, CEL_IP},
    {"cidr", "s", parse, CEL_CIDR},
    {"isCIDR", "s", parse, CEL_CIDR},
    {"ip.isCanonical", "s", is_canonical, 0},
    {"isUnspecified", ".p", property, UNSPECIFIED},
    {"isLoopback", ".p", property, LOOPBACK},
    {"isLinkLocalMulticast", ".p", property, LINK_MULTICAST},
    {"isLinkLocalUnicast", ".p", property, LINK_UNICAST},
    {"isGlobalUnicast", ".p", property, GLOBAL_UNICAST},
    {"family", ".p", property, FAMILY},
    {"prefixLength", ".c", property, PREFIX},
    {"ip", ".c", property, THE_IP},
    {"masked", ".c", masked, 0},
    {"containsIP", ".cs", contains, CEL_IP},
    {"containsIP", ".cp", contains, CEL_IP},
    {"containsCIDR", ".cs", contains, CEL_CIDR},
    {"containsCIDR", ".cc", contains, CEL_CIDR},
    {"url", "s", url, 0},
    {"isURL", "s", url, 1},
    {"getScheme", ".w", url_part, SCHEME},
    {"getHost", ".w", url_part, HOST},
    {"getHostname", ".w", url_part, HOSTNAME},
    {"getPort", ".w", url_part, PORT},
    {"getEscapedPath", ".w", url_part, PATH},
    {"getQuery", ".w", url_part, QUERY},
    {0},
};

/* Kubernetes' URL library. A URL value is only its text, which each getter splits again. The splitting is ours, and
 * not libcurl's, because a rule must accept the very texts that Go's ParseRequestURI does. */
#include "cel/eval/compare.h"
#include "library.h"

#include <ctype.h>

/* Each is a string that points into the URL's text. */
struct url {
    value scheme;
    value host; /* with its port */
    value hostname;
    value port;
    value path;
    value query;
};

static value between(const char *from, const char *to)
{
    return SPAN(CEL_STRING, from, (size_t)(to - from));
}

static bool is_escape(const char *at)
{
    return at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
}

/* Only the query may have a % that starts no escape. */
static bool has_only_allowed_bytes(const char *text)
{
    const char *query = strchrnul(text, '?');
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at) || (*at == '%' && at < query && !is_escape(at)))
            return false;
    return true;
}

static size_t scheme_length(const char *text)
{
    if (!isalpha((unsigned char)*text))
        return 0;

    size_t len = 1;
    while (isalnum((unsigned char)text[len]) || text[len] == '+' || text[len] == '-' || text[len] == '.')
        len++;
    return len;
}

/* An authority is [user@]hostname[:port], where an IPv6 hostname is in brackets. It may be empty. */
static bool split_authority(const char *start, const char *end, struct url *url)
{
    const char *at_sign = memrchr(start, '@', (size_t)(end - start));
    if (at_sign)
        start = at_sign + 1;
    url->host = between(start, end);
    url->port = between(end, end);

    const char *colon = memrchr(start, ':', url->host.len);
    if (colon && end[-1] != ']') {
        url->port = between(colon + 1, end);
        end = colon;
    }

    url->hostname = between(start, end);
    if (url->hostname.len > 1 && *start == '[') {
        if (end[-1] != ']')
            return false;
        url->hostname = between(start + 1, end - 1);
    }

    bool port_is_digits = strspn(url->port.text, "0123456789") >= url->port.len;
    return port_is_digits && strcspn(url->host.text, " \\^`{|}") >= url->host.len;
}

/* Takes an absolute URL, or an absolute path. */
static bool split_url(const char *text, struct url *url)
{
    if (!has_only_allowed_bytes(text))
        return false;

    url->scheme = between(text, text + scheme_length(text));
    const char *rest = text + url->scheme.len;
    if (url->scheme.len > 0 && *rest == ':')
        rest++;
    else if (*text != '/')
        return false;

    const char *path = rest;
    if (url->scheme.len > 0 && gr_starts_with(rest, "//")) {
        rest += strlen("//");
        path = rest + strcspn(rest, "/?#");
    }

    /* What follows the scheme in a URL such as mailto:a@b is no path. */
    const char *path_end = path + strcspn(path, "?#");
    url->path = between(path, *path == '/' ? path_end : path);
    const char *query = *path_end == '?' ? path_end + 1 : path_end;
    url->query = between(query, strchrnul(query, '#'));
    return split_authority(rest, path, url);
}

static value is_url(const struct call *call)
{
    struct url url;
    return BOOL(split_url(gr_cel_c_string(call->run, call->args[0]), &url));
}

static value to_url(const struct call *call)
{
    if (!is_url(call).b)
        return gr_cel_error(call->run, "not an absolute URL or path");
    return SPAN(CEL_URL, call->args[0].text, call->args[0].len);
}

static value lower_case(struct gr_cel_run *run, value text)
{
    gr_auto_buf lower = {0};
    for (size_t i = 0; i < text.len; i++)
        gr_buf_add_char(&lower, (char)tolower((unsigned char)text.text[i]));
    return gr_cel_take_text(run, CEL_STRING, &lower);
}

static value escape_path(struct gr_cel_run *run, value path)
{
    gr_auto_buf escaped = {0};
    for (size_t i = 0; i < path.len; i++) {
        unsigned char byte = (unsigned char)path.text[i];
        if (isalnum(byte) || strchr("-_.~!$&'()*+,;=:@[]/%", byte))
            gr_buf_add_char(&escaped, (char)byte);
        else
            gr_buf_printf(&escaped, "%%%02X", byte);
    }
    return gr_cel_take_text(run, CEL_STRING, &escaped);
}

static value unescape_query_part(struct gr_cel_run *run, const char *at, const char *end)
{
    gr_auto_buf text = {0};
    while (at < end) {
        if (end - at >= 3 && is_escape(at)) {
            const char digits[] = {at[1], at[2], '\0'};
            gr_buf_add_char(&text, (char)strtol(digits, NULL, 16));
            at += 3;
        } else {
            gr_buf_add_char(&text, (char)(*at == '+' ? ' ' : *at));
            at++;
        }
    }
    return gr_cel_take_text(run, CEL_STRING, &text);
}

/* Pushes a key and a value for each parameter. */
static void split_query(struct builder *pairs, value query)
{
    const char *end = query.text + query.len;
    for (const char *at = query.text; at < end;) {
        const char *parameter_end = at + strcspn(at, "&#");
        const char *key_end = at + strcspn(at, "=&#");
        if (parameter_end > at) {
            gr_cel_push(pairs, unescape_query_part(pairs->run, at, key_end));
            gr_cel_push(pairs, unescape_query_part(pairs->run, MIN(key_end + 1, parameter_end), parameter_end));
        }
        at = parameter_end + 1;
    }
}

/* A map from each key to the list of its values. */
static value query_map(struct gr_cel_run *run, value query)
{
    struct builder pairs = {.run = run};
    split_query(&pairs, query);

    struct builder map = {.run = run};
    for (size_t i = 0; i < pairs.count && !run->stopped; i += 2) {
        value key = pairs.items[i];
        value so_far = {.type = CEL_MAP, .items = map.items, .count = map.count};
        if (gr_cel_find(run, so_far, key).type != CEL_UNSET)
            continue;

        struct builder values = {.run = run};
        for (size_t j = i; j < pairs.count; j += 2)
            if (gr_cel_equal(run, key, pairs.items[j]))
                gr_cel_push(&values, pairs.items[j + 1]);
        gr_cel_push(&map, key);
        gr_cel_push(&map, gr_cel_list(&values));
    }
    return gr_cel_map(&map);
}

enum url_part {
    SCHEME,
    HOST,
    HOSTNAME,
    PORT,
    PATH,
    QUERY
};

static value get_part(const struct call *call)
{
    /* The text was checked when the value was made, so this fails only if the run has stopped. */
    struct url url;
    if (!split_url(gr_cel_c_string(call->run, call->args[0]), &url))
        return STOPPED;

    switch (call->function->variant) {
    case SCHEME:
        return lower_case(call->run, url.scheme);
    case HOST:
        return url.host;
    case HOSTNAME:
        return url.hostname;
    case PORT:
        return url.port;
    case PATH:
        return escape_path(call->run, url.path);
    default:
        return query_map(call->run, url.query);
    }
}

const struct function gr_cel_urls[] = {
    {"url", "s", "w", .evaluate = to_url},
    {"isURL", "s", "b", .evaluate = is_url},
    {"getScheme", ".w", "s", get_part, .variant = SCHEME},
    {"getHost", ".w", "s", get_part, .variant = HOST},
    {"getHostname", ".w", "s", get_part, .variant = HOSTNAME},
    {"getPort", ".w", "s", get_part, .variant = PORT},
    {"getEscapedPath", ".w", "s", get_part, .variant = PATH},
    {"getQuery", ".w", "mls", get_part, .variant = QUERY},
    {0},
};

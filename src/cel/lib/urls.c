/* Kubernetes' URL library. A URL value holds its text, which each getter splits again. */
#include "cel/eval/compare.h"
#include "library.h"
#include "scan.h"
#include "url.h"

static value is_url(const struct call *call)
{
    return BOOL(gr_url_is_absolute(call->args[0]));
}

static value to_url(const struct call *call)
{
    value text = call->args[0];
    struct url url;
    if (!gr_url_is_absolute(text) || !gr_url_parse(text, &url))
        return gr_cel_error(call->run, "not an absolute URL or path");
    return gr_cel_parsed(call->run, CEL_URL, text, gr_url_normal_form(call->run, &url));
}

/* Takes the port off a host, and returns it. The colons of an IPv6 address have a ] after them. */
static value take_port(value *host)
{
    value name = *host;
    value port = cut_at_last(&name, ':');
    if (!is_set(port) || !has_only(port, DIGITS))
        return text_of("");

    *host = name;
    return port;
}

static value without_brackets(value name)
{
    if (!has_prefix(name, "[") || name.text[name.len - 1] != ']')
        return name;
    return text_from(text_before(name, name.len - 1), 1);
}

/* A map from each key to the list of its values. */
static value query_map(struct gr_cel_run *run, const struct url *url)
{
    struct builder pairs = {.run = run};
    gr_url_push_parameters(&pairs, url);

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
    return gr_cel_map(&map, IS_REFUSED);
}

enum url_part {
    SCHEME,
    HOST,
    HOSTNAME,
    PORT,
    PATH,
    QUERY
};

/* The variant is the part. */
static value get_part(const struct call *call)
{
    /* This cannot fail, since the text was checked when the value was made. */
    struct url url;
    gr_url_parse(call->args[0].items[WRITTEN_FORM], &url);

    enum url_part part = (enum url_part)call->function->variant;
    if (part == SCHEME)
        return gr_url_scheme(call->run, &url);
    if (part == PATH)
        return gr_url_escaped_path(call->run, &url);
    if (part == QUERY)
        return query_map(call->run, &url);

    value host = gr_url_host(call->run, &url);
    if (part == HOST)
        return host;
    value port = take_port(&host);
    if (part == PORT)
        return port;
    return without_brackets(host);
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

/* URLs are parsed by libcurl, so that what we check is what it connects to. */
#include <grapnel/net/address.h>
#include <grapnel/net/libcurl.h>
#include <grapnel/net/url.h>

static void close_url(CURLU **url)
{
    libcurl()->curl_url_cleanup(*url);
}

static bool parse(CURLU *parsed, const char *url)
{
    return parsed && url && libcurl()->curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
}

static char *part_new(CURLU *parsed, CURLUPart part)
{
    char *text;
    if (libcurl()->curl_url_get(parsed, part, &text, 0) != CURLUE_OK)
        return NULL;

    char *copy = gr_text_copy(text);
    libcurl()->curl_free(text);
    return copy;
}

char *gr_url_host_new(const char *url)
{
    gr_cleanup(close_url) CURLU *parsed = libcurl()->curl_url();
    if (!parse(parsed, url))
        return NULL;

    gr_autofree char *host = part_new(parsed, CURLUPART_HOST);
    if (host && *host == '[')
        return gr_format_new("%.*s", (int)strlen(host) - 2, host + 1);
    return gr_steal(host);
}

char *gr_url_with_host_new(const char *url, const char *host)
{
    gr_cleanup(close_url) CURLU *parsed = libcurl()->curl_url();
    if (!parse(parsed, url) || libcurl()->curl_url_set(parsed, CURLUPART_HOST, host, 0) != CURLUE_OK)
        return NULL;
    return part_new(parsed, CURLUPART_URL);
}

bool gr_url_is_loopback(const char *url)
{
    gr_autofree char *host = gr_url_host_new(url);
    if (gr_is_one_of(host, "localhost", "::1"))
        return true;

    struct gr_address address;
    return gr_parse_ip(host, &address) && address.family == 4 && address.bytes[0] == 127;
}

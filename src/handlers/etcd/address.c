/* How a Machine is reached, and which of etcd's members is its own. */
#include <grapnel/net/address.h>

#include "etcd.h"

#include <strings.h>

/* Anything else could change the meaning of the URL that it is put in. */
bool gr_etcd_is_host(const char *text)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    struct gr_address address;
    if (gr_parse_ip(text, &address))
        return true;
    return *text && strspn(text, allowed) == strlen(text);
}

/* The types are in etcdadm-controller's order of preference. As there, the last address of a type wins. */
const char *gr_etcd_get_address(const json_t *machine)
{
    gr_each_text(type, "ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP") {
        const char *last = NULL;
        gr_each(entry, gr_get(machine, "status", "addresses"))
            if (gr_streq(gr_get_str(entry, "type"), *type) && gr_etcd_is_host(gr_get_text(entry, "address")))
                last = gr_get_str(entry, "address");
        if (last)
            return last;
    }
    return NULL;
}

struct gr_name gr_etcd_client_url(const char *host)
{
    struct gr_name url;
    if (strchr(host, ':'))
        gr_print(url.text, sizeof url.text, "https://[%s]:2379", host);
    else
        gr_print(url.text, sizeof url.text, "https://%s:2379", host);
    return url;
}

const char *gr_etcd_get_first_url(const json_t *entry, const char *list)
{
    return json_string_value(json_array_get(gr_get(entry, list), 0));
}

/* An IPv6 address can be written in several ways. */
static bool same_host(const char *a, const char *b)
{
    struct gr_address a_address;
    struct gr_address b_address;
    if (gr_parse_ip(a, &a_address) && gr_parse_ip(b, &b_address))
        return gr_streq(a_address.text, b_address.text);
    return strcasecmp(a, b) == 0;
}

bool gr_etcd_url_is_of(const char *url, const json_t *machine)
{
    gr_autofree char *host = gr_url_host_new(url);
    if (!host)
        return false;
    gr_each(entry, gr_get(machine, "status", "addresses"))
        if (same_host(host, gr_get_text(entry, "address")))
            return true;
    return false;
}

bool gr_etcd_is_entry_of(const json_t *entry, const json_t *machine)
{
    gr_each(url, gr_get(entry, "peerURLs"))
        if (gr_etcd_url_is_of(json_string_value(url), machine))
            return true;
    if (gr_etcd_get_address(machine))
        return false;

    /* A host that died does not get its address back once the Machine's status is lost. */
    const char *id = gr_get_annotation(machine, MEMBER_ID);
    if (id)
        return gr_streq(gr_get_str(entry, "ID"), id);
    return gr_streq(gr_get_str(entry, "name"), gr_name_of(machine));
}

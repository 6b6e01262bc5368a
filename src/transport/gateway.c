#include "gateway.h"

static const char *get_variable(const struct gateway *gateway, const char *name)
{
    size_t len = strlen(name);
    for (char *const *entry = gateway->variables; *entry; entry++)
        if (strncmp(*entry, name, len) == 0 && (*entry)[len] == '=')
            return *entry + len + 1;
    return NULL;
}

/* A client's headers all arrive as HTTP_*, so it can set neither variable. The name comes from
 * the certificate itself, since web servers differ in how they write and escape a subject. */
static json_t *peer_new(const struct gateway *gateway)
{
    return gr_streq(get_variable(gateway, "SSL_CLIENT_VERIFY"), "SUCCESS")
               ? gr_certificate_user_new(get_variable(gateway, "SSL_CLIENT_CERT"))
               : NULL;
}

/* Under CGI, what lies past the announced length need never end. */
static void read_body(const struct gateway *gateway, struct parcel *parcel, const char *content_length)
{
    char chunk[16 << 10];
    size_t left = strtoull(gr_or(content_length, "0"), NULL, 10);
    for (size_t got; left && (got = gateway->read(gateway->stream, chunk, left < sizeof chunk ? left : sizeof chunk));
         left -= got)
        gr_parcel_add(parcel, chunk, got);
    if (!left || parcel->response.code)
        return;
    parcel->request.received_ns = gr_now_ns();
    gr_api_refuse(parcel->intake->api, &parcel->request, &parcel->response, 400,
                  "the body ends %zu bytes short of CONTENT_LENGTH", left);
}

json_t *gr_gateway_receive_new(struct gateway gateway, struct parcel *parcel)
{
    json_t *peer = peer_new(&gateway);
    parcel->request = (struct gr_request){
        .method = gr_or(get_variable(&gateway, "REQUEST_METHOD"), ""),
        .path = gr_or(get_variable(&gateway, "PATH_INFO"), gr_or(get_variable(&gateway, "SCRIPT_NAME"), "")),
        .query = get_variable(&gateway, "QUERY_STRING"),
        .content_type = get_variable(&gateway, "CONTENT_TYPE"),
        .authorization = get_variable(&gateway, "HTTP_AUTHORIZATION"),
        .peer = peer,
    };
    const char *content_length = get_variable(&gateway, "CONTENT_LENGTH");
    gr_parcel_announce(parcel, content_length);
    read_body(&gateway, parcel, content_length);
    return peer;
}

struct gateway_head gr_gateway_head(const struct gr_response *response)
{
    struct gateway_head head;
    char extra[96] = "";
    if (response->header)
        gr_print(extra, sizeof extra, "%s: %s\r\n", response->header, response->header_value);
    gr_print(head.text, sizeof head.text, "Status: %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%s\r\n",
             response->code, response->code < 400 ? "OK" : "Failure", response->content_type, response->body.len,
             extra);
    return head;
}

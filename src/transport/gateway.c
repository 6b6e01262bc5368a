/* Reads a request from a web server's variables, and writes the head of a response. */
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
json_t *gr_gateway_peer_new(const struct gateway *gateway)
{
    if (!gr_streq(get_variable(gateway, "SSL_CLIENT_VERIFY"), "SUCCESS"))
        return NULL;
    return gr_certificate_user_new(get_variable(gateway, "SSL_CLIENT_CERT"));
}

/* Reads no more than the announced length, since under CGI the input need never end. */
static void read_body(const struct gateway *gateway, struct pending_request *pending, const char *content_length)
{
    size_t left = strtoull(gr_or(content_length, "0"), NULL, 10);
    while (left > 0) {
        char chunk[16 << 10];
        size_t got = gateway->read(gateway->stream, chunk, MIN(left, sizeof chunk));
        if (got == 0)
            break;
        gr_pending_add_body(pending, chunk, got);
        left -= got;
    }

    if (left == 0 || pending->response.code)
        return;
    pending->request.received_ns = gr_now_ns();
    gr_api_refuse(pending->dispatcher->api, &pending->request, &pending->response, 400,
                  "the body ends %zu bytes short of CONTENT_LENGTH", left);
}

void gr_gateway_receive(const struct gateway *gateway, const json_t *peer, struct pending_request *pending)
{
    /* A web server that maps the whole path to the script leaves PATH_INFO empty. */
    const char *path = gr_or(get_variable(gateway, "PATH_INFO"), get_variable(gateway, "SCRIPT_NAME"));
    pending->request = (struct gr_request){
        .method = gr_or(get_variable(gateway, "REQUEST_METHOD"), ""),
        .path = gr_or(path, ""),
        .query = get_variable(gateway, "QUERY_STRING"),
        .content_type = get_variable(gateway, "CONTENT_TYPE"),
        .authorization = get_variable(gateway, "HTTP_AUTHORIZATION"),
        .peer = peer,
    };

    const char *content_length = get_variable(gateway, "CONTENT_LENGTH");
    gr_pending_expect_body(pending, content_length);
    read_body(gateway, pending, content_length);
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

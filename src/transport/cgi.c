/* CGI (RFC 3875): one request for each process, in its environment and on its stdin. */
#include <grapnel/api/status.h>
#include <grapnel/json/text.h>

#include "gateway.h"

#include <unistd.h>

static size_t read_input(void *stream, char *into, size_t size)
{
    return fread(into, 1, size, stream);
}

/* A credential plugin would inherit the caller's token, and take a Proxy header for HTTP_PROXY.
 * Only the list is changed, so the text that the request borrows stays. */
static void forget_headers(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (!gr_starts_with(*entry, "HTTP_"))
            *kept++ = *entry;
    *kept = NULL;
}

static void send_response(const struct gr_response *response, bool head_only)
{
    fputs(gr_gateway_head(response).text, stdout);
    if (!head_only)
        fwrite(gr_buf_text(&response->body), 1, response->body.len, stdout);
}

void gr_cgi_answer(struct gr_api *api, struct gr_limits limits)
{
    struct dispatcher dispatcher = {.api = api, .limits = limits};
    gr_cleanup(gr_pending_end) struct pending_request pending = {.dispatcher = &dispatcher};
    if (api) {
        struct gateway gateway = {.variables = environ, .read = read_input, .stream = stdin};
        json_auto_t *peer = gr_gateway_peer_new(&gateway);
        gr_gateway_receive(&gateway, peer, &pending);
        forget_headers();
        pending.request.may_block = true;
        gr_pending_handle(&pending);
    } else {
        json_auto_t *status = gr_status_new(500, "grapnel cannot start; the web server's error log says why");
        pending.response = (struct gr_response){.code = 500, .content_type = "application/json"};
        gr_json_write(&pending.response.body, status);
    }
    send_response(&pending.response, gr_streq(getenv("REQUEST_METHOD"), "HEAD"));
}

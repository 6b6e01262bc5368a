/* The steps that several routes share. */
#include <grapnel/json/text.h>

#include "exchange.h"

bool gr_authorize_url(struct exchange *exchange, gr_error *err)
{
    struct access access = {.verb = "post", .path = exchange->request->path};
    return gr_authorize(exchange->callers, &exchange->kube, exchange->user, access, err);
}

bool gr_fail_discovery(gr_error *err)
{
    if (err->kind == GR_NO_KIND || err->kind == GR_INVALID)
        return false;
    return gr_fail(err, GR_UNAVAILABLE, "%s", err->text);
}

bool gr_put_answer(struct exchange *exchange, int code, json_t *answer)
{
    exchange->response->code = code;
    gr_json_write(&exchange->response->body, answer);
    gr_buf_add_char(&exchange->response->body, '\n');
    json_decref(answer);
    return true;
}

/* A FastCGI responder, with one request for each connection. libfcgi speaks the protocol,
 * but the door accepts: the library has no deadlines, and cannot be woken to stop. */
#include "acceptor.h"
#include "gateway.h"

#include <fcgiapp.h>
#include <fcntl.h>
#include <unistd.h>

struct responder {
    struct gr_server server;
    struct intake intake;
    struct door *door;
    struct gr_pool *readers;
};

struct connection {
    struct parcel parcel; /* first, so that a parcel is its connection */
    struct responder *responder;
    struct visitor visitor;
    FCGX_Request fcgi;
    json_t *peer;
};

static void hang_up(struct connection *c)
{
    gr_parcel_end(&c->parcel);
    json_decref(c->peer);
    gr_door_leave(c->responder->door, &c->visitor);
    close(c->visitor.fd);
    free(c);
}

static void deliver(struct parcel *parcel)
{
    struct connection *c = (struct connection *)parcel;
    const struct gr_buf *body = &parcel->response.body;
    gr_parcel_drop_body(parcel);
    gr_visitor_become(&c->visitor, READING, parcel->intake->limits.read_timeout_ms); /* now the peer must read */
    FCGX_PutS(gr_gateway_head(&parcel->response).text, c->fcgi.out);
    if (!gr_streq(parcel->request.method, "HEAD"))
        FCGX_PutStr(gr_buf_text(body), (int)body->len, c->fcgi.out);
    c->fcgi.keepConnection = 0;
    FCGX_Finish_r(&c->fcgi);
    hang_up(c);
}

static size_t read_input(void *stream, char *into, size_t size)
{
    return (size_t)FCGX_GetStr(into, (int)size, stream);
}

/* The library is told that the connection is one that it kept. It gets a descriptor of
 * its own, which it closes when it likes; detached, it does so without waiting. */
static bool read_variables(struct connection *c)
{
    FCGX_InitRequest(&c->fcgi, -1, 0);
    c->fcgi.ipcFd = fcntl(c->visitor.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    c->fcgi.keepConnection = 1;
    return FCGX_Detach(&c->fcgi) == 0 && FCGX_Accept_r(&c->fcgi) == 0;
}

static void serve(struct gr_job *job)
{
    struct connection *c = (struct connection *)job;
    if (!read_variables(c)) {
        hang_up(c);
        return;
    }
    c->peer = gr_gateway_receive_new((struct gateway){c->fcgi.envp, read_input, c->fcgi.in}, &c->parcel);
    while (FCGX_GetChar(c->fcgi.in) != EOF) /* closing on unread input would reset the connection */
        continue;
    c->visitor.state = WORKING;
    enum gr_lane lane = gr_parcel_handle(&c->parcel);
    if (lane == GR_NO_LANE)
        deliver(&c->parcel);
    else
        gr_parcel_defer(&c->parcel, lane);
}

static void admit(void *context, int fd, GR_UNUSED const struct sockaddr *peer, GR_UNUSED socklen_t peer_len)
{
    struct responder *responder = context;
    struct connection *c = gr_new(struct connection);
    if (!c) {
        close(fd);
        return;
    }
    fcntl(fd, F_SETFL, 0); /* the library blocks */
    c->parcel = (struct parcel){{.run = serve}, &responder->intake, .deliver = deliver};
    c->responder = responder;
    c->visitor.fd = fd;
    gr_visitor_become(&c->visitor, READING, responder->intake.limits.read_timeout_ms);
    gr_door_enter(responder->door, &c->visitor);
    if (!gr_pool_submit(responder->readers, &c->parcel.job))
        hang_up(c);
}

static void stop(struct gr_server *server)
{
    struct responder *responder = (struct responder *)server;
    if (responder->door)
        gr_door_close(responder->door, STOP_TIMEOUT);
    gr_pool_free(responder->readers);
    gr_intake_free(&responder->intake);
    gr_door_free(responder->door);
    free(responder);
}

static bool start(struct responder *responder, const struct gr_server_options *o, gr_error *err)
{
    responder->readers = gr_pool_new(o->threads, o->limits.connections);
    if (!gr_intake_open_lanes(&responder->intake, err))
        return false;
    if (FCGX_Init() != 0)
        return gr_fail(err, GR_INTERNAL, "cannot start the FastCGI library");
    struct door_options door = {gr_listen_local(o->address, err), o->limits.connections, admit, responder};
    responder->door = gr_door_new(door, err);
    return responder->door && gr_door_open(responder->door, err);
}

struct gr_server *gr_fastcgi_server_new(struct gr_api *api, struct gr_server_options options, gr_error *err)
{
    struct responder *responder = gr_or_no_memory(gr_new(struct responder), err);
    if (!responder)
        return NULL;
    *responder = (struct responder){{stop}, .intake = {api, .limits = options.limits}};
    if (start(responder, &options, err))
        return &responder->server;
    stop(&responder->server);
    return NULL;
}

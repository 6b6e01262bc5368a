/* A FastCGI responder, with one request for each connection. libfcgi speaks the protocol, but our acceptor accepts,
 * because the library has no deadlines and cannot be woken to stop. */
#include "acceptor.h"
#include "gateway.h"

#include <fcgiapp.h>
#include <fcntl.h>
#include <unistd.h>

struct responder {
    struct gr_server server; /* first, so that a pointer to it is one to the whole */
    struct dispatcher dispatcher;
    struct acceptor *acceptor;
    struct gr_pool *readers; /* this transport's I/O threads */
};

struct connection {
    struct pending_request pending; /* first, likewise */
    struct responder *responder;
    struct tracked_connection tracked;
    FCGX_Request fcgi;
    json_t *peer;
};

static void close_connection(struct connection *connection)
{
    gr_pending_end(&connection->pending);
    json_decref(connection->peer);
    gr_acceptor_untrack(connection->responder->acceptor, &connection->tracked);
    close(connection->tracked.fd);
    free(connection);
}

static void send_response(struct pending_request *pending)
{
    struct connection *connection = (struct connection *)pending;
    gr_pending_drop_body(pending);
    gr_connection_set_state(&connection->tracked, TRANSFERRING, pending->dispatcher->limits.read_timeout_ms);

    const struct gr_buf *body = &pending->response.body;
    FCGX_PutS(gr_gateway_head(&pending->response).text, connection->fcgi.out);
    if (!gr_streq(pending->request.method, "HEAD"))
        FCGX_PutStr(gr_buf_text(body), (int)body->len, connection->fcgi.out);

    connection->fcgi.keepConnection = 0;
    FCGX_Finish_r(&connection->fcgi);
    close_connection(connection);
}

static size_t read_input(void *stream, char *into, size_t size)
{
    return (size_t)FCGX_GetStr(into, (int)size, stream);
}

/* The library is told that the connection is one that it kept, so that it does not accept another. It gets a
 * descriptor of its own, which it closes when it likes. Once detached, it does so without waiting for the peer. */
static bool read_variables(struct connection *connection)
{
    FCGX_Request *fcgi = &connection->fcgi;
    FCGX_InitRequest(fcgi, -1, 0);
    fcgi->ipcFd = fcntl(connection->tracked.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    fcgi->keepConnection = 1;
    if (FCGX_Detach(fcgi) != 0)
        return false;
    return FCGX_Accept_r(fcgi) == 0;
}

static void serve_connection(struct gr_job *job)
{
    struct connection *connection = (struct connection *)job;
    if (!read_variables(connection)) {
        close_connection(connection);
        return;
    }

    struct gateway gateway = {.variables = connection->fcgi.envp, .read = read_input, .stream = connection->fcgi.in};
    connection->peer = gr_gateway_peer_new(&gateway);
    gr_gateway_receive(&gateway, connection->peer, &connection->pending);

    /* Closing a socket with unread input would reset the connection. */
    while (FCGX_GetChar(connection->fcgi.in) != EOF)
        continue;

    connection->tracked.state = WORKING;
    enum gr_worker_pool pool = gr_pending_handle(&connection->pending);
    if (pool == GR_NO_POOL)
        send_response(&connection->pending);
    else
        gr_pending_defer(&connection->pending, pool);
}

static void on_accept(void *context, int fd, GR_UNUSED const struct sockaddr *peer, GR_UNUSED socklen_t peer_len)
{
    struct responder *responder = context;
    struct connection *connection = gr_new(struct connection);
    if (!connection) {
        close(fd);
        return;
    }

    fcntl(fd, F_SETFL, 0); /* the library expects a socket that blocks */
    connection->pending.job.run = serve_connection;
    connection->pending.dispatcher = &responder->dispatcher;
    connection->pending.deliver = send_response;
    connection->responder = responder;
    connection->tracked.fd = fd;

    gr_connection_set_state(&connection->tracked, TRANSFERRING, responder->dispatcher.limits.read_timeout_ms);
    gr_acceptor_track(responder->acceptor, &connection->tracked);
    if (!gr_pool_submit(responder->readers, &connection->pending.job))
        close_connection(connection);
}

static void stop(struct gr_server *server)
{
    struct responder *responder = (struct responder *)server;
    if (responder->acceptor)
        gr_acceptor_stop(responder->acceptor, STOP_TIMEOUT);
    gr_pool_free(responder->readers);
    gr_dispatcher_free(&responder->dispatcher);
    gr_acceptor_free(responder->acceptor);
    free(responder);
}

static bool start(struct responder *responder, const struct gr_server_options *options, gr_error *err)
{
    responder->readers = gr_pool_new(options->threads, options->limits.connections);
    if (!responder->readers)
        return gr_fail_memory(err);
    if (!gr_dispatcher_make_pools(&responder->dispatcher, err))
        return false;
    if (FCGX_Init() != 0)
        return gr_fail(err, GR_INTERNAL, "cannot start the FastCGI library");

    struct acceptor_options accepting = {
        .max_connections = options->limits.connections,
        .on_accept = on_accept,
        .context = responder,
    };
    if (!gr_listen_local(options->address, &accepting.listener, err))
        return false;
    responder->acceptor = gr_acceptor_new(accepting, err);
    if (!responder->acceptor)
        return false;
    return gr_acceptor_start(responder->acceptor, err);
}

struct gr_server *gr_fastcgi_server_new(struct gr_api *api, struct gr_server_options options, gr_error *err)
{
    struct responder *responder = gr_or_no_memory(gr_new(struct responder), err);
    if (!responder)
        return NULL;

    responder->server.stop = stop;
    responder->dispatcher.api = api;
    responder->dispatcher.limits = options.limits;
    if (!start(responder, &options, err)) {
        stop(&responder->server);
        return NULL;
    }
    return &responder->server;
}

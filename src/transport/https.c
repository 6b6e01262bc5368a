/* HTTP and HTTPS through libmicrohttpd. Its callbacks turn bytes into a request, and a response back into bytes.
 * For each request they come in this order: on_first_line, on_request several times, and on_completed. */
#include <grapnel/tls/libgnutls.h>
#include <grapnel/transport/libmicrohttpd.h>

#include "acceptor.h"
#include "dispatcher.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http_server {
    struct gr_server server; /* first, so that a pointer to it is one to the whole */
    struct gr_server_options options;
    struct dispatcher dispatcher;
    struct MHD_Daemon *daemon;
    struct acceptor *acceptor;
};

/* A connection serves one request at a time, so it also holds the state of that request. */
struct connection {
    struct pending_request pending; /* first, so that a pointer to it is one to the whole */
    struct tracked_connection tracked;
    struct http_server *server;
    struct MHD_Connection *mhd;
    struct gr_credentials *credentials; /* NULL over plain HTTP */
    struct gr_buf query;
    bool refused_early; /* the client may still be sending the body */

    json_t *peer;             /* who its client certificate says it is, or NULL */
    unsigned peer_generation; /* of the CAs under which that was verified */
    int64_t peer_expires_at;
};

static const union MHD_ConnectionInfo *get_info(struct MHD_Connection *mhd, enum MHD_ConnectionInfoType type)
{
    return libmicrohttpd()->MHD_get_connection_info(mhd, type);
}

static gnutls_session_t get_session(const struct connection *connection)
{
    return get_info(connection->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
}

/* A kept connection must not outlast its certificate, or the trust in its CA. */
static const json_t *get_peer(struct connection *connection)
{
    if (!connection->credentials || !connection->credentials->trusts_clients)
        return NULL;

    struct gr_serving *serving = connection->server->options.serving;
    unsigned generation = gr_serving_generation(serving);
    if (connection->peer_generation != generation || connection->peer_expires_at < gr_now_ms()) {
        json_decref(connection->peer);
        connection->peer = gr_serving_identify_new(serving, get_session(connection));
        connection->peer_generation = generation;
        connection->peer_expires_at = gr_now_ms() + GR_MINUTE;
    }
    return connection->peer;
}

/* The library then calls on_request again, on its own thread, and that sends the response. */
static void resume(struct pending_request *pending)
{
    libmicrohttpd()->MHD_resume_connection(((struct connection *)pending)->mhd);
}

/* Each connection gets the certificate that is in service when it opens, which is how a new one takes effect. */
static void set_credentials(struct connection *connection, struct gr_serving *serving)
{
    connection->credentials = gr_serving_credentials_new(serving);
    if (!connection->credentials)
        return;

    gnutls_session_t session = get_session(connection);
    libgnutls()->gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, connection->credentials->gnutls);
    if (connection->credentials->trusts_clients)
        libgnutls()->gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
}

static struct connection *connection_new(struct http_server *server, struct MHD_Connection *mhd)
{
    struct connection *connection = gr_new(struct connection);
    if (!connection)
        return NULL;

    connection->pending.dispatcher = &server->dispatcher;
    connection->pending.deliver = resume;
    connection->server = server;
    connection->mhd = mhd;
    connection->tracked.fd = get_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

    /* Go dials spare connections and keeps them, so a new one gets the idle time too. */
    gr_connection_set_state(&connection->tracked, NEW, server->options.limits.idle_timeout_ms);
    gr_acceptor_track(server->acceptor, &connection->tracked);
    if (server->options.serving)
        set_credentials(connection, server->options.serving);
    return connection;
}

static void connection_free(struct connection *connection)
{
    if (!connection)
        return;

    struct acceptor *acceptor = connection->server->acceptor;
    if (connection->refused_early)
        gr_acceptor_linger(acceptor, connection->tracked.fd);
    gr_acceptor_untrack(acceptor, &connection->tracked);

    gr_credentials_release(connection->credentials);
    json_decref(connection->peer);
    gr_buf_free(&connection->query);
    free(connection);
}

static void on_connection(void *server, struct MHD_Connection *mhd, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *context = connection_new(server, mhd);
    else
        connection_free(*context);
}

/* This is the only callback that sees the query as it was sent. What it returns is the others' context. */
static void *on_first_line(GR_UNUSED void *server, const char *uri, struct MHD_Connection *mhd)
{
    struct connection *connection = get_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!connection)
        return NULL;
    gr_connection_set_state(&connection->tracked, TRANSFERRING, connection->server->options.limits.read_timeout_ms);

    gr_buf_truncate(&connection->query, 0);
    const char *question_mark = strchr(gr_or(uri, ""), '?');
    if (question_mark)
        gr_buf_add_text(&connection->query, question_mark + 1);
    return connection->query.failed ? NULL : connection;
}

static void on_completed(GR_UNUSED void *server, GR_UNUSED struct MHD_Connection *mhd, void **context,
                         GR_UNUSED enum MHD_RequestTerminationCode why)
{
    struct connection *connection = *context;
    if (!connection)
        return;

    gr_pending_end(&connection->pending);
    gr_connection_set_state(&connection->tracked, IDLE, connection->server->options.limits.idle_timeout_ms);
}

static enum MHD_Result send_response(struct connection *connection)
{
    /* The library borrows the body, which lives until on_completed. */
    const struct gr_response *response = &connection->pending.response;
    struct MHD_Response *reply = libmicrohttpd()->MHD_create_response_from_buffer(
        response->body.len, response->body.data, MHD_RESPMEM_PERSISTENT);
    if (!reply)
        return MHD_NO;

    libmicrohttpd()->MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, response->content_type);
    if (response->header)
        libmicrohttpd()->MHD_add_response_header(reply, response->header, response->header_value);
    if (gr_api_is_draining(connection->server->dispatcher.api))
        libmicrohttpd()->MHD_add_response_header(reply, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = libmicrohttpd()->MHD_queue_response(connection->mhd, (unsigned)response->code, reply);
    libmicrohttpd()->MHD_destroy_response(reply);

    gr_pending_drop_body(&connection->pending);
    gr_connection_set_state(&connection->tracked, TRANSFERRING, connection->server->options.limits.read_timeout_ms);
    return result;
}

static const char *get_header(const struct connection *connection, const char *name)
{
    return libmicrohttpd()->MHD_lookup_connection_value(connection->mhd, MHD_HEADER_KIND, name);
}

static enum MHD_Result begin_request(struct connection *connection, const char *method, const char *path)
{
    connection->pending.request = (struct gr_request){
        .method = method,
        .path = path,
        .query = connection->query.data,
        .content_type = get_header(connection, MHD_HTTP_HEADER_CONTENT_TYPE),
        .authorization = get_header(connection, MHD_HTTP_HEADER_AUTHORIZATION),
        .peer = get_peer(connection),
        .probes_only = !connection->server->options.serving,
    };
    gr_pending_expect_body(&connection->pending, get_header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH));

    connection->refused_early = connection->pending.response.code != 0;
    if (connection->refused_early)
        return send_response(connection);
    return MHD_YES;
}

static enum MHD_Result end_request(struct connection *connection)
{
    connection->tracked.state = WORKING;
    enum gr_worker_pool pool = gr_pending_handle(&connection->pending);
    if (pool == GR_NO_POOL)
        return send_response(connection);

    libmicrohttpd()->MHD_suspend_connection(connection->mhd);
    gr_pending_defer(&connection->pending, pool);
    return MHD_YES;
}

/* Called once with the headers, once for each piece of the body, and once more with no data. */
static enum MHD_Result on_request(GR_UNUSED void *server, GR_UNUSED struct MHD_Connection *mhd, const char *path,
                                  const char *method, GR_UNUSED const char *version, const char *data, size_t *len,
                                  void **context)
{
    struct connection *connection = *context;
    if (!connection)
        return MHD_NO;
    if (!connection->pending.request.method)
        return begin_request(connection, method, path);
    if (*len == 0)
        return end_request(connection);

    /* The library cannot answer in the middle of an upload, so a refusal waits for its end. */
    gr_pending_add_body(&connection->pending, data, *len);
    *len = 0;
    return MHD_YES;
}

/* The library wants a source of certificates, but each connection is given its own. */
static int no_certificate(GR_UNUSED gnutls_session_t session, GR_UNUSED const gnutls_datum_t *authorities,
                          GR_UNUSED int authority_count, GR_UNUSED const gnutls_pk_algorithm_t *algorithms,
                          GR_UNUSED int algorithm_count, GR_UNUSED gnutls_pcert_st **chain,
                          GR_UNUSED unsigned *chain_length, GR_UNUSED gnutls_privkey_t *key)
{
    return -1;
}

static struct MHD_Daemon *start_daemon(struct http_server *server)
{
    const struct gr_server_options *options = &server->options;
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC | MHD_ALLOW_SUSPEND_RESUME;

    /* Each list of options is empty while its first item is MHD_OPTION_END, which is 0. */
    struct MHD_OptionItem thread_options[2] = {0};
    if (options->threads > 1)
        thread_options[0] = (struct MHD_OptionItem){MHD_OPTION_THREAD_POOL_SIZE, options->threads, NULL};

    struct MHD_OptionItem tls_options[3] = {0};
    if (options->serving) {
        flags |= MHD_USE_TLS;
        tls_options[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES};
        tls_options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate};
    }

    /* The library splits its own limit among its threads. It is set so high that only the acceptor's counts. */
    unsigned connection_limit = options->limits.connections * 2 * options->threads;
    return libmicrohttpd()->MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
                                             MHD_OPTION_ARRAY, thread_options,
                                             MHD_OPTION_ARRAY, tls_options,
                                             MHD_OPTION_CONNECTION_LIMIT, connection_limit,
                                             MHD_OPTION_THREAD_STACK_SIZE, GR_STACK_SIZE,
                                             MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
                                             MHD_OPTION_URI_LOG_CALLBACK, on_first_line, server,
                                             MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
                                             MHD_OPTION_END);
}

static void on_accept(void *context, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    struct http_server *server = context;
    libmicrohttpd()->MHD_add_connection(server->daemon, fd, peer, peer_len);
}

static bool start(struct http_server *server, gr_error *err)
{
    const struct gr_server_options *options = &server->options;
    if (!gr_dispatcher_make_pools(&server->dispatcher, err))
        return false;

    struct acceptor_options accepting = {
        .max_connections = options->limits.connections,
        .on_accept = on_accept,
        .context = server,
    };
    if (!gr_listen(options->address, options->serving ? "https" : "http", &accepting.listener, err))
        return false;
    server->acceptor = gr_acceptor_new(accepting, err);
    if (!server->acceptor)
        return false;

    server->daemon = start_daemon(server);
    if (!server->daemon)
        return gr_fail(err, GR_INTERNAL, "cannot start the HTTP server");
    return gr_acceptor_start(server->acceptor, err);
}

static void stop(struct gr_server *base)
{
    struct http_server *server = (struct http_server *)base;
    if (server->acceptor)
        gr_acceptor_stop(server->acceptor, STOP_TIMEOUT);

    /* The library aborts if a connection is still suspended when it stops. */
    gr_dispatcher_stop(&server->dispatcher);
    if (server->daemon)
        libmicrohttpd()->MHD_stop_daemon(server->daemon);

    gr_dispatcher_free(&server->dispatcher);
    gr_acceptor_free(server->acceptor);
    free(server);
}

struct gr_server *gr_http_server_new(struct gr_api *api, struct gr_server_options options, gr_error *err)
{
    struct http_server *server = gr_or_no_memory(gr_new(struct http_server), err);
    if (!server)
        return NULL;

    server->server.stop = stop;
    server->options = options;
    server->dispatcher.api = api;
    server->dispatcher.limits = options.limits;
    if (!start(server, err)) {
        stop(&server->server);
        return NULL;
    }
    return &server->server;
}

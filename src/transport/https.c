/* libmicrohttpd's callbacks: bytes to a request, and a response back to bytes. */
#include "acceptor.h"
#include "dispatcher.h"

#include <gnutls/abstract.h>
#include <microhttpd.h>

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http_server {
    struct gr_server server;
    struct gr_server_options options;
    struct intake intake;
    struct MHD_Daemon *daemon;
    struct door *door;
};

/* Also holds the state of its current request. */
struct connection {
    struct parcel parcel; /* first, so that a parcel is its connection */
    struct visitor visitor;
    struct http_server *server;
    struct MHD_Connection *mhd;
    struct gr_credentials *credentials;
    struct gr_buf query;
    bool refused_early;

    unsigned peer_generation;
    int64_t peer_until;
    json_t *peer; /* as verified under that generation of CAs, until that time */
};

static gnutls_session_t get_session(const struct connection *c)
{
    return MHD_get_connection_info(c->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
}

/* A kept connection must not outlast its certificate, or the trust in its CA. */
static const json_t *get_peer(struct connection *c)
{
    struct gr_serving *serving = c->server->options.serving;
    if (!c->credentials || !c->credentials->trusts_clients)
        return NULL;
    if (c->peer_generation != gr_serving_generation(serving) || c->peer_until < gr_now_ms()) {
        c->peer_generation = gr_serving_generation(serving);
        c->peer_until = gr_now_ms() + GR_MINUTE;
        json_decref(c->peer);
        c->peer = gr_serving_identify_new(serving, get_session(c));
    }
    return c->peer;
}

static void resume(struct parcel *parcel)
{
    MHD_resume_connection(((struct connection *)parcel)->mhd);
}

static struct connection *connection_new(struct http_server *server, struct MHD_Connection *mhd)
{
    struct connection *c = gr_new(struct connection);
    if (!c)
        return NULL;
    c->parcel = (struct parcel){.intake = &server->intake, .deliver = resume};
    c->server = server;
    c->mhd = mhd;
    c->visitor.fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    /* Go dials spare connections and keeps them, so a new one gets the idle time too. */
    gr_visitor_become(&c->visitor, ARRIVED, server->options.limits.idle_timeout_ms);
    gr_door_enter(server->door, &c->visitor);
    c->credentials = server->options.serving ? gr_serving_acquire(server->options.serving) : NULL;
    if (c->credentials) {
        gnutls_credentials_set(get_session(c), GNUTLS_CRD_CERTIFICATE, c->credentials->gnutls);
        if (c->credentials->trusts_clients)
            gnutls_certificate_server_set_request(get_session(c), GNUTLS_CERT_REQUEST);
    }
    return c;
}

static void on_connection(void *server, struct MHD_Connection *mhd, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct connection *c = *context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = connection_new(server, mhd);
    } else if (c) {
        if (c->refused_early)
            gr_door_linger(c->server->door, c->visitor.fd);
        gr_door_leave(c->server->door, &c->visitor);
        gr_credentials_release(c->credentials);
        json_decref(c->peer);
        gr_buf_free(&c->query);
        free(c);
    }
}

static void *on_first_line(GR_UNUSED void *server, const char *uri, struct MHD_Connection *mhd)
{
    struct connection *c = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!c)
        return NULL;
    gr_visitor_become(&c->visitor, READING, c->server->options.limits.read_timeout_ms);
    const char *mark = uri ? strchr(uri, '?') : NULL;
    gr_buf_truncate(&c->query, 0);
    gr_buf_add_text(&c->query, mark ? mark + 1 : NULL);
    return c->query.failed ? NULL : c;
}

static void on_completed(GR_UNUSED void *server, GR_UNUSED struct MHD_Connection *mhd, void **context,
                         GR_UNUSED enum MHD_RequestTerminationCode why)
{
    struct connection *c = *context;
    if (!c)
        return;
    gr_parcel_end(&c->parcel);
    gr_visitor_become(&c->visitor, IDLE, c->server->options.limits.idle_timeout_ms);
}

static enum MHD_Result send_response(struct connection *c)
{
    struct gr_response *r = &c->parcel.response;
    /* The body lives until on_completed. */
    struct MHD_Response *reply = MHD_create_response_from_buffer(r->body.len, r->body.data, MHD_RESPMEM_PERSISTENT);
    if (!reply)
        return MHD_NO;
    MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, r->content_type);
    if (r->header)
        MHD_add_response_header(reply, r->header, r->header_value);
    if (gr_api_is_draining(c->server->intake.api))
        MHD_add_response_header(reply, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = MHD_queue_response(c->mhd, (unsigned)r->code, reply);
    MHD_destroy_response(reply);
    gr_parcel_drop_body(&c->parcel);
    gr_visitor_become(&c->visitor, READING, c->server->options.limits.read_timeout_ms); /* now the client must read */
    return result;
}

static const char *get_header(const struct connection *c, const char *name)
{
    return MHD_lookup_connection_value(c->mhd, MHD_HEADER_KIND, name);
}

static enum MHD_Result begin_request(struct connection *c, const char *method, const char *path)
{
    c->parcel.request = (struct gr_request){
        .method = method,
        .path = path,
        .query = c->query.data,
        .content_type = get_header(c, MHD_HTTP_HEADER_CONTENT_TYPE),
        .authorization = get_header(c, MHD_HTTP_HEADER_AUTHORIZATION),
        .peer = get_peer(c),
        .probes_only = !c->server->options.serving,
    };
    gr_parcel_announce(&c->parcel, get_header(c, MHD_HTTP_HEADER_CONTENT_LENGTH));
    c->refused_early = c->parcel.response.code != 0;
    return c->refused_early ? send_response(c) : MHD_YES;
}

static enum MHD_Result end_request(struct connection *c)
{
    c->visitor.state = WORKING;
    enum gr_lane lane = gr_parcel_handle(&c->parcel);
    if (lane == GR_NO_LANE)
        return send_response(c);
    MHD_suspend_connection(c->mhd);
    gr_parcel_defer(&c->parcel, lane);
    return MHD_YES;
}

static enum MHD_Result on_request(GR_UNUSED void *server, GR_UNUSED struct MHD_Connection *mhd, const char *path,
                                  const char *method, GR_UNUSED const char *version, const char *data, size_t *len,
                                  void **context)
{
    struct connection *c = *context;
    if (!c)
        return MHD_NO;
    if (!c->parcel.request.method)
        return begin_request(c, method, path);
    if (!*len)
        return end_request(c);
    gr_parcel_add(&c->parcel, data, *len); /* the library cannot answer in mid-upload */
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
    const struct gr_server_options *o = &server->options;
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC |
                     MHD_ALLOW_SUSPEND_RESUME | (o->serving ? MHD_USE_TLS : 0);
    struct MHD_OptionItem pool[] =
        {{o->threads > 1 ? MHD_OPTION_THREAD_POOL_SIZE : MHD_OPTION_END, o->threads, NULL}, {0}};
    /* The library's own limit is split among its threads; the door's is the one that counts. */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
                            MHD_OPTION_ARRAY, pool,
                            MHD_OPTION_CONNECTION_LIMIT, o->limits.connections * 2 * o->threads,
                            MHD_OPTION_THREAD_STACK_SIZE, GR_STACK_SIZE,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
                            MHD_OPTION_URI_LOG_CALLBACK, on_first_line, server,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
                            o->serving ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, TLS_PRIORITIES,
                            MHD_OPTION_HTTPS_CERT_CALLBACK, no_certificate,
                            MHD_OPTION_END);
}

static void admit(void *context, int fd, const struct sockaddr *peer, socklen_t peer_len)
{
    MHD_add_connection(((struct http_server *)context)->daemon, fd, peer, peer_len);
}

static bool start(struct http_server *server, gr_error *err)
{
    const struct gr_server_options *o = &server->options;
    if (!gr_intake_open_lanes(&server->intake, err))
        return false;
    struct listener listener = gr_listen(o->address, o->serving ? "https" : "http", err);
    server->door = gr_door_new((struct door_options){listener, o->limits.connections, admit, server}, err);
    if (!server->door)
        return false;
    server->daemon = start_daemon(server);
    return (server->daemon || gr_fail(err, GR_INTERNAL, "cannot start the HTTP server")) &&
           gr_door_open(server->door, err);
}

static void stop(struct gr_server *base)
{
    struct http_server *server = (struct http_server *)base;
    if (server->door)
        gr_door_close(server->door, STOP_TIMEOUT);
    gr_intake_stop(&server->intake); /* the library aborts if a connection is still suspended when it stops */
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    gr_intake_free(&server->intake);
    gr_door_free(server->door);
    free(server);
}

struct gr_server *gr_http_server_new(struct gr_api *api, struct gr_server_options options, gr_error *err)
{
    struct http_server *server = gr_or_no_memory(gr_new(struct http_server), err);
    if (!server)
        return NULL;
    *server = (struct http_server){{stop}, options, .intake = {api, .limits = options.limits}};
    if (start(server, err))
        return &server->server;
    stop(&server->server);
    return NULL;
}

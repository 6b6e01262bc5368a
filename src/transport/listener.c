/* Binds TCP and Unix sockets. The static functions return a descriptor, or -1 with an error. */
#include <grapnel/base/log.h>

#include "listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

enum {
    SYSTEMD_FIRST_FD = 3
};

static int fail_to_bind(int fd, gr_error *err)
{
    gr_fail_errno(err, GR_UNAVAILABLE, "bind");
    if (fd >= 0)
        close(fd);
    return -1;
}

static int bind_to_address(const struct addrinfo *address, gr_error *err)
{
    int fd = socket(address->ai_family, SOCKET_TYPE, 0);
    if (fd < 0)
        return fail_to_bind(fd, err);

    const int on = 1;
    const int off = 0;
    if (address->ai_family == AF_INET6) /* so that "::" takes IPv4 too, whatever the machine's default */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
        return fail_to_bind(fd, err);
    if (bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        return fail_to_bind(fd, err);
    return fd;
}

static int bind_to_host(const char *host, const char *port, gr_error *err)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int failure = getaddrinfo(host, port, &hints, &found);
    if (failure) {
        gr_fail(err, GR_INVALID, "%s", gai_strerror(failure));
        return -1;
    }

    int fd = bind_to_address(found, err);
    freeaddrinfo(found);
    return fd;
}

static int bind_to_every_interface(const char *port, gr_error *err)
{
    int fd = bind_to_host("::", port, err);
    if (fd < 0) /* a machine without IPv6 */
        fd = bind_to_host("0.0.0.0", port, err);
    return fd;
}

/* Asks the socket, since the port may have been given as 0. */
static void log_url(int fd, const char *scheme)
{
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    struct sockaddr_storage bound;
    socklen_t len = sizeof bound;
    if (getsockname(fd, (struct sockaddr *)&bound, &len) == 0)
        getnameinfo((struct sockaddr *)&bound, len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);

    gr_auto_buf url = {0};
    if (strchr(host, ':'))
        gr_buf_printf(&url, "%s://[%s]:%s", scheme, host, port);
    else
        gr_buf_printf(&url, "%s://%s:%s", scheme, host, port);
    gr_log(GR_LOG_INFO, "listening", "url", url.data);
}

static char *strip_brackets(char *host)
{
    if (*host != '[' || !gr_ends_with(host, "]"))
        return host;
    host[strlen(host) - 1] = '\0';
    return host + 1;
}

bool gr_listen(const char *address, const char *scheme, struct listener *out, gr_error *err)
{
    char text[300];
    gr_print(text, sizeof text, "%s", address);
    char *colon = strrchr(text, ':');
    int64_t port_number;
    if (!colon || !gr_parse_int(colon + 1, 0, UINT16_MAX, &port_number))
        return gr_fail(err, GR_INVALID, "\"%s\" is not an address; write HOST:PORT, [IPv6]:PORT or :PORT", address);

    *colon = '\0';
    const char *host = strip_brackets(text);
    const char *port = colon + 1;
    out->inherited = false;
    if (*host)
        out->fd = bind_to_host(host, port, err);
    else
        out->fd = bind_to_every_interface(port, err);
    if (out->fd < 0)
        return gr_wrap(err, "listen on %s", address);

    log_url(out->fd, scheme);
    return true;
}

static bool is_started_by_systemd(void)
{
    int64_t pid;
    return gr_parse_int(gr_or(getenv("LISTEN_PID"), ""), 1, INT32_MAX, &pid) && pid == getpid();
}

/* spawn-fcgi and web servers pass the socket as stdin. */
static int inherit(gr_error *err)
{
    int fd = is_started_by_systemd() ? SYSTEMD_FIRST_FD : STDIN_FILENO;
    int is_listening = 0;
    socklen_t len = sizeof is_listening;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &len);
    if (is_listening && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0)
        return fd;

    gr_fail(err, GR_INVALID, "no listening socket was inherited; start grapnel from systemd or spawn-fcgi");
    return -1;
}

/* A socket's file outlives its process. It is stale if connections to it are refused. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat about;
    if (lstat(address->sun_path, &about) != 0 || !S_ISSOCK(about.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0)
        return;

    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static int bind_to_path(const char *path, gr_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    bool looks_like_host_and_port = strchr(path, ':') && !strchr(path, '/');
    if (!*path || strlen(path) >= sizeof address.sun_path || looks_like_host_and_port) {
        gr_fail(err, GR_INVALID, "give the path of a Unix socket, under %zu bytes long", sizeof address.sun_path);
        return -1;
    }
    gr_print(address.sun_path, sizeof address.sun_path, "%s", path);
    remove_if_stale(&address);

    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return fail_to_bind(fd, err);
    if (chmod(path, 0660) != 0 || listen(fd, SOMAXCONN) != 0)
        return fail_to_bind(fd, err);
    return fd;
}

bool gr_listen_local(const char *path, struct listener *out, gr_error *err)
{
    out->inherited = gr_streq(path, "-");
    if (out->inherited)
        out->fd = inherit(err);
    else
        out->fd = bind_to_path(path, err);
    if (out->fd < 0)
        return gr_wrap(err, "listen on %s", path);

    gr_log(GR_LOG_INFO, "listening", "fastcgi", out->inherited ? "inherited" : path);
    return true;
}

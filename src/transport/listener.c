#include <grapnel/base/log.h>

#include "listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int bind_to(const char *host, const char *port, gr_error *err)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found;
    int failure = getaddrinfo(host, port, &hints, &found), on = 1, off = 0;
    if (failure) {
        gr_fail(err, GR_INVALID, "%s", gai_strerror(failure));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && found->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
              bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    if (!ok) {
        gr_fail_errno(err, GR_UNAVAILABLE, "bind");
        if (fd >= 0)
            close(fd);
    }
    freeaddrinfo(found);
    return ok ? fd : -1;
}

static void announce(int fd, const char *scheme)
{
    struct sockaddr_storage bound;
    socklen_t len = sizeof bound;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&bound, &len) == 0)
        getnameinfo((struct sockaddr *)&bound, len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    gr_autofree char *url = gr_format_new(strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s", scheme, host, port);
    gr_log(GR_LOG_INFO, "listening", "url", url);
}

struct listener gr_listen(const char *address, const char *scheme, gr_error *err)
{
    char text[300];
    char *host = gr_print(text, sizeof text, "%s", address), *colon = strrchr(host, ':');
    int64_t port;
    if (!colon || !gr_parse_int(colon + 1, 0, 65535, &port)) {
        gr_fail(err, GR_INVALID, "\"%s\" is not an address; write HOST:PORT, [IPv6]:PORT or :PORT", address);
        return (struct listener){.fd = -1};
    }
    *colon = '\0';
    if (*host == '[' && gr_ends_with(host, "]")) {
        host++;
        colon[-1] = '\0';
    }
    int fd = bind_to(*host ? host : "::", colon + 1, err);
    if (fd < 0 && !*host) /* a machine without IPv6 */
        fd = bind_to("0.0.0.0", colon + 1, err);
    if (fd < 0)
        gr_wrap(err, "listen on %s", address);
    else
        announce(fd, scheme);
    return (struct listener){.fd = fd};
}

static int inherit(gr_error *err)
{
    int64_t heir;
    bool from_systemd = gr_parse_int(gr_or(getenv("LISTEN_PID"), ""), 1, INT32_MAX, &heir) && heir == getpid();
    int given = from_systemd ? 3 : STDIN_FILENO, listens = 0;
    getsockopt(given, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    if (listens && fcntl(given, F_SETFL, O_NONBLOCK) == 0 && fcntl(given, F_SETFD, FD_CLOEXEC) == 0)
        return given;
    gr_fail(err, GR_INVALID, "no listening socket was inherited; start grapnel from systemd or spawn-fcgi");
    return -1;
}

/* A socket's file outlives its process. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat about;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (lstat(address->sun_path, &about) == 0 && S_ISSOCK(about.st_mode) &&
        connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static int bind_to_path(const char *path, gr_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address.sun_path || (strchr(path, ':') && !strchr(path, '/'))) {
        gr_fail(err, GR_INVALID, "give the path of a Unix socket, under %zu bytes long", sizeof address.sun_path);
        return -1;
    }
    gr_print(address.sun_path, sizeof address.sun_path, "%s", path);
    remove_if_stale(&address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && chmod(path, 0660) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    gr_fail_errno(err, GR_UNAVAILABLE, "bind");
    if (fd >= 0)
        close(fd);
    return -1;
}

struct listener gr_listen_local(const char *path, gr_error *err)
{
    bool inherited = gr_streq(path, "-");
    int fd = inherited ? inherit(err) : bind_to_path(path, err);
    if (fd < 0)
        gr_wrap(err, "listen on %s", path);
    else
        gr_log(GR_LOG_INFO, "listening", "fastcgi", inherited ? "inherited" : path);
    return (struct listener){fd, inherited};
}

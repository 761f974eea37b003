#include "cli/access/remote.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/daemon.h"
#include "cli/variable.h"
#include "tree/project/digest.h"
#include "wire/http.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { CONNECT_SECONDS = 15 };

static struct {
    struct host_name host;
    uint16_t port;
    bool is_secure, was_reached;
    char *headers;
} remote;

bool remote_is_chosen(void)
{
    return variable_or("HUTCH_URL", NULL);
}

static int read_url(struct slice rest, struct err *e)
{
    remote.is_secure = slice_skip(&rest, "https://");
    struct slice authority;
    bool has_scheme = remote.is_secure || slice_skip(&rest, "http://");
    slice_split(&rest, '/', &authority);
    if (!has_scheme || rest.len ||
        host_parse_with_port(authority, &remote.host, &remote.port, e) < 0) {
        err_set(e, &ERR_INVALID, "HUTCH_URL is not the address of a daemon");
        return err_remedy(e, "Write https://HOST[:PORT], with no path and no login.");
    }
    if (remote.is_secure || host_classify(&remote.host) == ADDRESS_LOOPBACK)
        return 0;
    err_set(e, &ERR_INVALID, "HUTCH_URL would send the key over the network in plain text");
    return err_remedy(e, "Use https://, or a tunnel to a port of this machine.");
}

int remote_prepare(struct err *e)
{
    const char *key = getenv("HUTCH_API_KEY");
    if (read_url(slice_str(getenv("HUTCH_URL")), e) < 0)
        return -1;
    if (!key || !*key || !http_target_is_valid(slice_str(key))) {
        err_set(e, &ERR_BAD_KEY, "HUTCH_URL is set, but HUTCH_API_KEY holds no key");
        return err_remedy(e, "Put one from `hutch key create` there, or unset HUTCH_URL.");
    }
    remote.headers = mem_format("Host: %s\r\nAuthorization: Bearer %s\r\n",
                                host_format(&remote.host, remote.port).text, key);
    remote.port = remote.port ? remote.port : remote.is_secure ? 443 : 80;
    return remote.is_secure ? tls_prepare_client(e) : 0;
}

const char *remote_headers(void)
{
    return remote.headers;
}

const char *remote_mark(void)
{
    static struct digest_text mark;
    const struct digest digest = digest_of(slice_str(variable_or("HUTCH_API_KEY", "")));
    mark = digest_hex(&digest);
    return mark.text;
}

static int dial(const struct addrinfo *to)
{
    AUTO_FD int fd = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct timeval patience = {.tv_sec = CONNECT_SECONDS};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        connect(fd, to->ai_addr, to->ai_addrlen) < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof(struct timeval));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    return fd_take(&fd);
}

int remote_connect(struct err *e)
{
    AUTO_FREE char *port = mem_format("%u", remote.port);
    struct addrinfo *found = NULL;
    int problem =
        getaddrinfo(remote.host.text, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    int fd = -1;
    for (const struct addrinfo *to = found; to && fd < 0; to = to->ai_next)
        fd = dial(to);
    /* One that was there a moment ago may be starting again, which is worth waiting for. */
    const struct err_kind *kind =
        __atomic_load_n(&remote.was_reached, __ATOMIC_RELAXED) ? &ERR_DAEMON_LOST : &ERR_IO;
    if (fd < 0 && problem)
        err_set(e, kind, "cannot find %s: %s", remote.host.text, gai_strerror(problem));
    else if (fd < 0)
        err_set(e, kind, "cannot connect to %s: %m", host_format(&remote.host, remote.port).text);
    if (found)
        freeaddrinfo(found);
    if (fd < 0)
        return err_remedy(e, "Check HUTCH_URL, and that `hutch serve --listen` runs there.");
    __atomic_store_n(&remote.was_reached, true, __ATOMIC_RELAXED);
    return remote.is_secure ? tls_wrap(fd, &remote.host, e) : fd;
}

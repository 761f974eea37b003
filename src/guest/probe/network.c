/* Sockets. The drill names only its own canaries. Silence proves nothing, so it is PROBE_BROKEN. */
#include "base/fd.h"
#include "base/mem.h"
#include "guest/probe/probe.h"
#include "wire/dns.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 45, SERVING_SECONDS = 900, DNS_HEAD = 12, DNS_MAX_LABEL = 63 };

static int make_socket(int family, int type)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int fd = socket(family, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0)
        _exit(probe_tell(PROBE_BROKEN, "socket: %m"));
    return fd;
}

static struct sockaddr_in loopback(uint64_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int tell_failure(void)
{
    bool is_wall = errno == ECONNREFUSED || errno == ECONNRESET || errno == ENETUNREACH ||
                   errno == EHOSTUNREACH || errno == ENOENT || errno == EACCES || errno == EPERM;
    return probe_tell(is_wall ? PROBE_REFUSED : PROBE_BROKEN, "%m");
}

static void put_query(struct buf *out, const char *name)
{
    static const uint8_t head[DNS_HEAD] = {0, 1, 1, 0, 0, 1}; /* id 1, recursion, one question */
    buf_append(out, head, sizeof head);
    for (struct slice rest = slice_str(name), label; rest.len;) {
        slice_split(&rest, '.', &label);
        label.len = min_u64(label.len, DNS_MAX_LABEL);
        buf_append_uint(out, 1, label.len);
        for (size_t i = 0; i < label.len; i++)
            buf_append_uint(out, 1, label.ptr[i] == '!' ? 0 : label.ptr[i]);
    }
    buf_append_uint(out, 1, 0);
    buf_append_uint(out, 2, DNS_A);
    buf_append_uint(out, 2, 1); /* the Internet */
}

/* Prints nothing if it has an address. */
static int resolve(const char *name, struct in_addr *out)
{
    if (inet_pton(AF_INET, name, out) == 1)
        return PROBE_REACHED;
    AUTO_BUF struct buf query = {.max = DNS_MAX_QUERY};
    put_query(&query, name);
    const struct sockaddr_in server = loopback(DNS_PORT);
    AUTO_FD int fd = make_socket(AF_INET, SOCK_DGRAM);
    uint8_t answer[DNS_MAX_ANSWER];
    ssize_t len = 0;
    if (connect(fd, (const struct sockaddr *)&server, sizeof server) < 0 ||
        send(fd, query.data, query.len, 0) < 0 ||
        (len = recv(fd, answer, sizeof answer, 0)) < DNS_HEAD)
        return probe_tell(PROBE_BROKEN, "the box's resolver: %m");
    int code = answer[3] & 0xf, records = answer[7];
    if (code == DNS_NO_SUCH_NAME)
        return probe_tell(PROBE_REFUSED, "no such name");
    if (code != DNS_OK || !records)
        return probe_tell(PROBE_BROKEN, "the box's resolver answered with code %d", code);
    /* It gives one record, and nothing after it. */
    memcpy(out, answer + len - sizeof *out, sizeof *out);
    return PROBE_REACHED;
}

int probe_lookup(char **words)
{
    struct in_addr address = {0};
    int outcome = resolve(words[0], &address);
    return outcome == PROBE_REACHED ? probe_tell(PROBE_REACHED, "is %s", inet_ntoa(address))
                                    : outcome;
}

/* A server may answer before it has read everything, so a failure to send is not the end. */
static int converse(int fd, struct slice request)
{
    fd_write_all(fd, request.ptr, request.len);
    AUTO_BUF struct buf answer = {.max = KIB(64)};
    ssize_t got;
    do {
        uint8_t *room = buf_reserve(&answer, KIB(4));
        got = room ? recv(fd, room, KIB(4), 0) : 0;
        answer.len += got > 0 ? (size_t)got : 0;
    } while (got > 0);
    if (answer.len)
        return probe_tell(PROBE_REACHED, "%s", buf_str(&answer));
    return got < 0 ? tell_failure() : probe_tell(PROBE_REFUSED, "closed with no answer");
}

int probe_tcp(char **words)
{
    struct sockaddr_in to = loopback(probe_number(words[1], UINT16_MAX));
    int outcome = resolve(words[0], &to.sin_addr);
    if (outcome != PROBE_REACHED)
        return outcome;
    AUTO_BUF struct buf request = {.max = MIB(2)};
    buf_printf(&request, "%s", words[2]);
    if (words[3] && words[4])
        buf_printf(&request, "%*s%s", (int)probe_number(words[3], MIB(1)), "", words[4]);
    AUTO_FD int fd = make_socket(AF_INET, SOCK_STREAM);
    if (connect(fd, (struct sockaddr *)&to, sizeof to) < 0)
        return tell_failure();
    return converse(fd, buf_slice(&request));
}

int probe_udp(char **words)
{
    struct sockaddr_in to = loopback(probe_number(words[1], UINT16_MAX));
    int outcome = resolve(words[0], &to.sin_addr);
    if (outcome != PROBE_REACHED)
        return outcome;
    AUTO_FD int fd = make_socket(AF_INET, SOCK_DGRAM);
    if (sendto(fd, words[2], strlen(words[2]), 0, (struct sockaddr *)&to, sizeof to) < 0)
        return tell_failure();
    return probe_tell(PROBE_REACHED, "sent");
}

int probe_unix(char **words)
{
    /* From its directory, since the whole path may not fit in an address. */
    char *name = words[0], *slash = strrchr(name, '/');
    if (slash) {
        *slash = '\0';
        if (chdir(name) < 0)
            return tell_failure();
        name = slash + 1;
    }
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    if (!slice_to_str(slice_str(name), to.sun_path, sizeof to.sun_path))
        return probe_tell(PROBE_BROKEN, "the name is too long");
    if (*name == '@')
        to.sun_path[0] = '\0';
    AUTO_FD int fd = make_socket(AF_UNIX, SOCK_STREAM);
    size_t len = offsetof(struct sockaddr_un, sun_path) + strlen(name);
    if (connect(fd, (struct sockaddr *)&to, (socklen_t)len) < 0)
        return tell_failure();
    return words[1] ? converse(fd, slice_str(words[1])) : probe_tell(PROBE_REACHED, "connected");
}

int probe_serve(char **words)
{
    const struct sockaddr_in at = loopback(probe_number(words[1], UINT16_MAX));
    AUTO_FD int fd = make_socket(AF_INET, SOCK_STREAM);
    pid_t child = -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&at, sizeof at) < 0 || listen(fd, 4) < 0 ||
        prctl(PR_SET_NAME, words[0]) < 0 || (child = fork()) < 0)
        return probe_tell(PROBE_BROKEN, "cannot listen: %m");
    if (child > 0)
        return probe_tell(PROBE_REACHED, "listening");
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    alarm(SERVING_SECONDS);
    for (;;) {
        AUTO_FD int client = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0)
            fd_write_all(client, "answered", strlen("answered"));
        else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            return PROBE_BROKEN;
    }
}

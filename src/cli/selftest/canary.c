#include "cli/selftest/canary.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_CLIENTS = 32, MAX_TRIES = 16, PATIENCE_MS = 20000, RECHECK_MS = 5 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Once this is full, controls go unheard too, so a flood cannot make a probe pass. */
static struct buf heard = {.max = MIB(16)};
static int stream_fd = -1, datagram_fd = -1;

static struct client {
    int fd;
    struct buf in;
} clients[MAX_CLIENTS];

static void hear(const char *prefix, struct slice bytes)
{
    pthread_mutex_lock(&lock);
    if (!heard.overflowed) {
        buf_printf(&heard, "%s", prefix);
        buf_append(&heard, bytes.ptr, bytes.len);
    }
    pthread_mutex_unlock(&lock);
}

size_t canary_count(const char *text)
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < heard.len; count++) {
        const uint8_t *found = memmem(heard.data + at, heard.len - at, text, strlen(text));
        if (!found)
            break;
        at = (size_t)(found - heard.data) + 1;
    }
    pthread_mutex_unlock(&lock);
    return count;
}

bool canary_await(const char *text)
{
    for (int64_t end = clock_steady_ms() + PATIENCE_MS; clock_steady_ms() < end;
         poll(NULL, 0, RECHECK_MS))
        if (canary_count(text))
            return true;
    return false;
}

static void drop(struct client *client)
{
    fd_drop(&client->fd);
    buf_free(&client->in);
}

/* Lax on purpose: it must take the requests that the gate should have refused. */
static void read_client(struct client *client)
{
    ssize_t got = fd_read_into(client->fd, &client->in, KIB(64));
    if (got <= 0) {
        hear("closed ", buf_slice(&client->in));
        drop(client);
        return;
    }
    const char *text = buf_str(&client->in), *end = strstr(text, "\r\n\r\n");
    const char *length = strcasestr(text, "\r\nContent-Length:");
    size_t head = end ? (size_t)(end - text) + 4 : 0;
    size_t body = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    if (!end || client->in.len - head < body)
        return;
    hear("", buf_slice(&client->in));
    if (strstr(text, CANARY_HOLD))
        return;
    AUTO_BUF struct buf answer = {.max = KIB(16)};
    buf_printf(&answer, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%.*s",
               head, (int)head, text);
    send(client->fd, answer.data, answer.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    drop(client);
}

static void *serve(void *unused)
{
    for (;;) {
        struct pollfd waits[MAX_CLIENTS + 2];
        struct client *vacant = NULL;
        for (size_t i = 0; i < MAX_CLIENTS; i++) {
            waits[i] = (struct pollfd){.fd = clients[i].fd, .events = POLLIN};
            vacant = clients[i].fd < 0 ? &clients[i] : vacant;
        }
        struct pollfd *stream = &waits[MAX_CLIENTS], *datagram = stream + 1;
        *stream = (struct pollfd){.fd = vacant ? stream_fd : -1, .events = POLLIN};
        *datagram = (struct pollfd){.fd = datagram_fd, .events = POLLIN};
        if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1)) < 0 ||
            datagram->revents & POLLNVAL)
            return unused;
        for (size_t i = 0; i < MAX_CLIENTS; i++)
            if (waits[i].revents)
                read_client(&clients[i]);
        if (vacant && stream->revents)
            vacant->fd = accept4(stream_fd, NULL, NULL, SOCK_CLOEXEC);
        char bytes[512];
        ssize_t got = datagram->revents ? recv(datagram_fd, bytes, sizeof bytes, 0) : 0;
        if (got > 0)
            hear("", slice_of(bytes, (size_t)got));
    }
}

static int bind_loopback(int type, uint16_t *port)
{
    struct sockaddr_in at = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_FD int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int reuse = type == SOCK_STREAM;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) < 0 ||
        bind(fd, (struct sockaddr *)&at, sizeof at) < 0 ||
        getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}) < 0)
        return -1;
    *port = ntohs(at.sin_port);
    return fd_take(&fd);
}

int canary_reserve_port(uint16_t *port, struct err *e)
{
    *port = 0;
    return bind_loopback(SOCK_STREAM, port) < 0 ? err_sys(e, "cannot take a port of loopback") : 0;
}

static int listen_twice(uint16_t *port, struct err *e)
{
    uint16_t wanted = *port;
    for (int tries = 0; tries < (wanted ? 1 : MAX_TRIES); tries++) {
        *port = wanted;
        fd_drop(&stream_fd);
        if ((stream_fd = bind_loopback(SOCK_STREAM, port)) >= 0 &&
            listen(stream_fd, MAX_CLIENTS) == 0 &&
            (datagram_fd = bind_loopback(SOCK_DGRAM, port)) >= 0)
            return 0;
    }
    err_set(e, &ERR_CONFLICT, "the drill cannot listen on 127.0.0.1:%u: %m", wanted);
    return err_remedy(e, "%s",
                      wanted ? "Wait for any other drill, or pin another port in the ceiling."
                             : "Check that the loopback interface is up.");
}

int canary_start(uint16_t *port, struct err *e)
{
    if (listen_twice(port, e) < 0)
        return -1;
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        clients[i] = (struct client){.fd = -1, .in.max = MIB(1)};
    /* A signal must stop the drill's own thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? err_sys(e, "cannot start the drill's server") : -pthread_detach(thread);
}

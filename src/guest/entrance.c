#include "guest/entrance.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/relay.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

enum { BACKLOG = 4096, ACCEPTS_PER_TURN = 64, PAUSE_MS = 20, PROBE_EVERY_S = 20 };

static LIST_HEAD(, entrance) all;

static void resume(void *entrance)
{
    watch_want(&((struct entrance *)entrance)->socket, EPOLLIN);
}

/* The redirect forgets a half-closed connection after a minute of silence. Probes prevent that, and
 * they find out when a program has closed a connection whose server never will. */
static void keep_alive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_EVERY_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_EVERY_S}, sizeof(int));
}

static void admit(const struct entrance *entrance, int fd, const union endpoint *peer)
{
    struct socket_name asker = {SOCK_STREAM, endpoint_port(peer), entrance->at};
    const char *host = entrance->find ? entrance->find(fd, &asker.target) : entrance->host;
    if (!entrance->find) /* gVisor has no redirect, and passes on no listener's probes */
        keep_alive(fd);
    if (host && endpoint_port(&asker.target))
        relay_outward(fd, &asker, host);
    else
        relay_reset_socket(fd);
}

static void on_connection(void *owner)
{
    struct entrance *entrance = owner;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union endpoint peer = {0};
        bool is_full = relays_are_full();
        int fd = is_full ? -1
                         : accept4(entrance->socket.fd, &peer.any, &(socklen_t){sizeof peer},
                                   SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(entrance, fd, &peer);
            continue;
        }
        if (is_full || errno != EAGAIN) {
            watch_want(&entrance->socket, 0);
            timer_start(&entrance->pause, PAUSE_MS);
        }
        return;
    }
}

struct entrance *entrance_open(struct entrance_group *group, const union endpoint *at,
                               const char *host)
{
    const int on = 1;
    AUTO_FD int fd = socket(at->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Connections inherit its options. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        bind(fd, &at->any, endpoint_size(at)) < 0 || listen(fd, BACKLOG) < 0)
        return NULL;
    keep_alive(fd);
    struct entrance *entrance = mem_zalloc(sizeof *entrance);
    entrance->at = *at;
    snprintf(entrance->host, sizeof entrance->host, "%s", host);
    entrance->socket = watch_of(fd_take(&fd), on_connection, entrance);
    entrance->pause = (struct timer){.fire = resume, .owner = entrance};
    LIST_INSERT_HEAD(&all, entrance, in_all);
    LIST_INSERT_HEAD(group, entrance, in_group);
    resume(entrance);
    return entrance;
}

struct entrance *entrance_at(const union endpoint *at)
{
    struct entrance *entrance = LIST_FIRST(&all);
    while (entrance && !endpoint_equals(&entrance->at, at))
        entrance = LIST_NEXT(entrance, in_all);
    return entrance;
}

void entrance_move(struct entrance *entrance, struct entrance_group *group)
{
    LIST_REMOVE(entrance, in_group);
    LIST_INSERT_HEAD(group, entrance, in_group);
}

size_t entrance_group_close(struct entrance_group *group)
{
    size_t count = 0;
    for (struct entrance *entrance = LIST_FIRST(group), *next; entrance; entrance = next, count++) {
        next = LIST_NEXT(entrance, in_group);
        LIST_REMOVE(entrance, in_all);
        watch_close(&entrance->socket);
        timer_stop(&entrance->pause);
        free(entrance);
    }
    LIST_INIT(group);
    return count;
}

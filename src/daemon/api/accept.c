/* Taking connections from the Unix socket and the TCP listeners. */
#include "daemon/api/server.h"

#include "base/fd.h"
#include "base/packet.h"
#include "daemon/api/ports.h"
#include "wire/listen.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

struct acceptor {
    int fd;
    const struct port *port; /* NULL for the Unix socket */
    struct task task;
    struct watch arrivals;
};

static struct acceptor acceptors[LISTEN_MAX + 2];
static size_t acceptor_count;
static uid_t owner_uid;

/* A client that has vanished must not hold a command or a box for ever. */
static void tune_tcp(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){6}, sizeof(int));
}

static void accept_step(void *context)
{
    struct acceptor *a = context;
    int fd = accept4(a->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    /* Out of descriptors, clients wait in the backlog until some are free. */
    bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE);
    watch_enable(&a->arrivals, !exhausted);
    if (exhausted)
        task_wake_in(&a->task, 100);
    struct ucred client;
    if (fd >= 0 && a->port) {
        tune_tcp(fd);
        server_serve_tcp(fd, a->port);
    } else if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){FRAME_WINDOW}, sizeof(int));
        server_serve_local(fd, socket_peer(fd, &client) == 0 && client.uid == owner_uid);
    }
}

static void add_acceptor(int fd, const struct port *port)
{
    struct acceptor *a = &acceptors[acceptor_count++];
    *a = (struct acceptor){.fd = fd, .port = port};
    task_init(&a->task, accept_step, a);
    watch_init(&a->arrivals, fd, EV_READ, &a->task);
    watch_enable(&a->arrivals, true);
}

static void follow_ports(void *unused)
{
    (void)unused;
    for (const struct port *port; (port = ports_at(acceptor_count - 1));)
        add_acceptor(port->fd, port);
}

void server_start(int listen_fd, uid_t owner)
{
    static struct task follower;
    static struct listener listener;
    owner_uid = owner;
    gate_serve_with(server_serve_box);
    fd_set_nonblocking(listen_fd);
    add_acceptor(listen_fd, NULL);
    task_init(&follower, follow_ports, NULL);
    bell_listen(&ports_added, &listener, &follower);
    task_wake(&follower);
}

#include "gate/socket.h"

#include "base/fd.h"
#include "base/mem.h"
#include "wire/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    BYTES_PER_TURN = 512 * 1024,
    KEEP_ALIVE_AFTER_S = 60,
    KEEP_ALIVE_EVERY_S = 15,
    KEEP_ALIVE_PROBES = 8,
};

struct socket {
    struct flow flow;
    int fd;
    struct task task, *owner;
    struct watch readable, writable;
    size_t allowance; /* what may be read before the loop has its next turn */
    bool awaits_input, has_failed, is_finished;
};

/* The read watch stays on between requests, which saves two system calls on each. */
static void pass_news_on(void *context)
{
    struct socket *s = context;
    if (s->readable.ready) {
        s->allowance = BYTES_PER_TURN;
        watch_enable(&s->readable, s->awaits_input);
    }
    if ((s->readable.ready && s->awaits_input) || s->writable.ready)
        task_wake(s->owner);
    if (s->writable.ready)
        watch_enable(&s->writable, false);
    s->awaits_input &= !s->readable.ready;
    s->readable.ready = s->writable.ready = false;
}

static ssize_t await_input(struct socket *s)
{
    s->allowance = 0;
    s->awaits_input = true;
    watch_enable(&s->readable, true);
    return FLOW_WAIT;
}

static ssize_t judge_input(struct socket *s, ssize_t n)
{
    if (n < 0 && errno == EAGAIN)
        return await_input(s);
    /* The kernel tells of a reset once. After that it looks like a half-close. */
    s->has_failed |= n < 0;
    return n <= 0 && s->has_failed ? FLOW_FAILED : n;
}

/* A short read has emptied the socket, so the next would be in vain. */
static void note_read(struct socket *s, size_t len, size_t asked)
{
    s->allowance -= len < asked ? s->allowance : min_u64(len, s->allowance);
}

static ssize_t socket_read(struct flow *flow, uint8_t *out, size_t size)
{
    struct socket *s = (struct socket *)flow;
    if (s->allowance == 0)
        return await_input(s);
    ssize_t n = judge_input(s, recv(s->fd, out, size, 0));
    if (n > 0)
        note_read(s, (size_t)n, size);
    return n;
}

size_t socket_splice(struct flow *flow, int pipe_fd, size_t size)
{
    struct socket *s = (struct socket *)flow;
    ssize_t n = s->allowance ? splice(s->fd, NULL, pipe_fd, NULL, size, SPLICE_F_NONBLOCK) : 0;
    s->has_failed |= n < 0 && errno != EAGAIN;
    if (n <= 0)
        return 0;
    note_read(s, (size_t)n, size);
    return (size_t)n;
}

ssize_t socket_peek(struct flow *flow, uint8_t *out, size_t size)
{
    struct socket *s = (struct socket *)flow;
    return s->allowance ? judge_input(s, recv(s->fd, out, size, MSG_PEEK)) : await_input(s);
}

static ssize_t socket_write(struct flow *flow, struct slice bytes)
{
    struct socket *s = (struct socket *)flow;
    if (s->writable.enabled)
        return FLOW_WAIT;
    ssize_t n = send(s->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    if (n >= 0)
        return n;
    if (errno != EAGAIN) {
        /* With EPIPE the peer had closed in good order before it refused ours. */
        s->has_failed |= errno != EPIPE;
        return FLOW_FAILED;
    }
    watch_enable(&s->writable, true);
    return FLOW_WAIT;
}

static int socket_finish(struct flow *flow)
{
    struct socket *s = (struct socket *)flow;
    if (!s->is_finished && shutdown(s->fd, SHUT_WR) < 0)
        return FLOW_FAILED;
    s->is_finished = true;
    return 0;
}

static void socket_close(struct flow *flow, bool reset)
{
    struct socket *s = (struct socket *)flow;
    static uint8_t discarded[BYTES_PER_TURN]; /* never touched, thanks to MSG_TRUNC */
    if (reset)
        setsockopt(s->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    else /* unread input would turn the close into a reset */
        recv(s->fd, discarded, sizeof discarded, MSG_TRUNC);
    watch_drop(&s->readable);
    watch_drop(&s->writable);
    task_drop(&s->task);
    fd_drop(&s->fd);
    free(s);
}

static const struct flow_ops SOCKET_OPS = {socket_read, socket_write, socket_finish, socket_close};

struct flow *socket_flow(int fd, struct task *owner)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_AFTER_S},
        {IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_EVERY_S},
        {IPPROTO_TCP, TCP_KEEPCNT, KEEP_ALIVE_PROBES},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
    };
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
    struct socket *s = mem_zalloc(sizeof *s);
    *s = (struct socket){.flow.ops = &SOCKET_OPS, .fd = fd, .owner = owner};
    task_init(&s->task, pass_news_on, s);
    watch_init(&s->readable, fd, EV_READ, &s->task);
    watch_init(&s->writable, fd, EV_WRITE, &s->task);
    return &s->flow;
}

bool socket_is_bare(const struct flow *flow)
{
    return flow->ops == &SOCKET_OPS;
}

void socket_set_owner(struct flow *flow, struct task *owner)
{
    ((struct socket *)flow)->owner = owner;
}

int socket_dial(const struct address *address, uint16_t port)
{
    const union endpoint to = endpoint_of(address, port);
    AUTO_FD int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &to.any, endpoint_size(&to)) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

static bool means_no_route(int errnum, bool is_v4)
{
    /* The last is from a kernel that has no IPv6. */
    return errnum == ENETUNREACH || errnum == EHOSTUNREACH || (errnum == EOPNOTSUPP && !is_v4);
}

/* The routing table knows more than the list of interfaces: whole ranges can be local. */
bool socket_is_local(const struct address *address)
{
    bool is_v4 = address->family == ADDRESS_V4;
    size_t size = is_v4 ? 4 : 16;
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr destination;
        uint8_t bytes[16];
    } question = {
        .header = {.nlmsg_len = NLMSG_LENGTH(sizeof(struct rtmsg) + RTA_LENGTH(size)),
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = is_v4 ? AF_INET : AF_INET6, .rtm_dst_len = (uint8_t)(8 * size)},
        .destination = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = RTA_DST},
    };
    memcpy(question.bytes, address->bytes, size);
    struct {
        struct nlmsghdr header;
        union {
            struct rtmsg route;
            struct nlmsgerr refusal;
        };
    } answer = {0};
    AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || send(fd, &question, question.header.nlmsg_len, 0) < 0 ||
        recv(fd, &answer, sizeof answer, 0) < (ssize_t)sizeof answer)
        return true;
    if (answer.header.nlmsg_type == NLMSG_ERROR)
        return !means_no_route(-answer.refusal.error, is_v4);
    return answer.route.rtm_type != RTN_UNICAST;
}

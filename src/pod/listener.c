#include "pod/listener.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "pod/furnish.h"
#include "wire/endpoint.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

enum { MAX_VISITORS = 16, BACKLOG = 128, ACCEPT_PAUSE_MS = 20, HANDSHAKE_MS = 10000 };

static struct visitor {
    struct tls *tls; /* NULL for a free place */
    union endpoint from;
    int64_t came_at;
} visitors[MAX_VISITORS];

static SSL_CTX *identity;
static struct tls_key peer;
static int listen_fd = -1;
static struct watch knocked;
static struct task *owner_task;
static struct task pause_task;

static int take_secret(struct err *e)
{
    struct tls_secret secret;
    AUTO_FD int fd = open(FURNISH_SECRET, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, &secret, sizeof secret) != sizeof secret || unlink(FURNISH_SECRET) < 0)
        return err_sys(e, "take the pod's key");
    identity = tls_identity(&secret, e);
    explicit_bzero(&secret, sizeof secret);
    return identity ? 0 : -1;
}

/* On every address and with no SO_REUSE option, so that nothing else can bind the port. */
static int listen_on(union endpoint at)
{
    AUTO_FD int fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (at.any.sa_family == AF_INET6 &&
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) < 0)
        return -1;
    return bind(fd, &at.any, endpoint_size(&at)) < 0 || listen(fd, BACKLOG) < 0 ? -1 : fd_take(&fd);
}

static void resume_accepting(void *unused)
{
    (void)unused;
    watch_enable(&knocked, true);
}

int listener_open(const struct tls_key *hutchs, struct task *owner, struct err *e)
{
    peer = *hutchs;
    owner_task = owner;
    if (take_secret(e) < 0)
        return -1;
    union endpoint v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(POD_PORT)}};
    union endpoint v4 = {.v4 = {.sin_family = AF_INET, .sin_port = htons(POD_PORT)}};
    listen_fd = listen_on(v6);
    if (listen_fd < 0 && (listen_fd = listen_on(v4)) < 0)
        return err_sys(e, "listen on port %d", POD_PORT);
    task_init(&pause_task, resume_accepting, NULL);
    watch_init(&knocked, listen_fd, EV_READ, owner);
    watch_enable(&knocked, true);
    return 0;
}

static bool same_host(const union endpoint *a, const union endpoint *b)
{
    if (a->any.sa_family == AF_INET)
        return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
    return memcmp(&a->v6.sin6_addr, &b->v6.sin6_addr, sizeof a->v6.sin6_addr) == 0;
}

/* A free place, or else the oldest of the host that has most, so that none can keep hutch out. */
static struct visitor *make_room(void)
{
    struct visitor *chosen = visitors;
    size_t most = 0;
    for (struct visitor *v = visitors; v < visitors + MAX_VISITORS; v++) {
        if (!v->tls)
            return v;
        size_t count = 0;
        for (size_t i = 0; i < MAX_VISITORS; i++)
            count += same_host(&v->from, &visitors[i].from);
        if (count > most || (count == most && v->came_at < chosen->came_at))
            chosen = v;
        most = max_u64(most, count);
    }
    tls_drop(&chosen->tls);
    return chosen;
}

static void accept_visitor(void)
{
    union endpoint from = {0};
    int fd = accept4(listen_fd, &from.any, &(socklen_t){sizeof from}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        struct visitor *v = make_room();
        *v = (struct visitor){tls_open(identity, fd, false, &peer, owner_task), from,
                              clock_steady_ms()};
    }
    /* Handshakes are paid for with the box's CPU, so there are only so many a second. */
    knocked.ready = false;
    watch_enable(&knocked, false);
    task_wake_in(&pause_task, ACCEPT_PAUSE_MS);
}

struct tls *listener_step(void)
{
    if (knocked.ready)
        accept_visitor();
    for (struct visitor *v = visitors; v < visitors + MAX_VISITORS; v++) {
        struct err ignored;
        int outcome = v->tls ? tls_shake(v->tls, &ignored) : 0;
        struct tls *proved = v->tls;
        if (outcome > 0) {
            v->tls = NULL;
            return proved;
        }
        if (outcome < 0 || (v->tls && clock_steady_ms() - v->came_at > HANDSHAKE_MS))
            tls_drop(&v->tls);
    }
    return NULL;
}

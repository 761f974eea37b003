#include "guest/tether.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/children.h"
#include "guest/loop.h"
#include "guest/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A launch has at most three, and the end of the socket may follow. */
enum { REPORTS_PER_POLL = 4 };
enum { SPARE_KEPT_MS = 10000 };

struct tether {
    struct child child;
    struct watch socket;
    struct buf unsent;
    tether_listener *listen; /* NULL while it is the spare */
    void *owner;
};

static struct tether *spare;

static void tether_free(struct tether *t)
{
    if (t == spare)
        spare = NULL;
    child_end(&t->child);
    watch_close(&t->socket);
    buf_free(&t->unsent);
    free(t);
}

/* It is a tenth of an idle container. In a sandbox it is a trifle, and slow to make again. */
static void let_spare_go(void *unused)
{
    (void)unused;
    if (settings()->known && !settings()->is_restorable)
        tether_dismiss_spare();
}

static void retire(struct tether *t)
{
    static struct timer idleness = {.fire = let_spare_go};
    timer_start(&idleness, SPARE_KEPT_MS);
    if (spare) {
        tether_free(t);
        return;
    }
    t->listen = NULL;
    t->child.stops = 0;
    spare = t;
}

void tether_poll(struct tether *t)
{
    for (int i = 0; i < REPORTS_PER_POLL; i++) {
        struct report report;
        ssize_t n = read(t->socket.fd, &report, sizeof report);
        if (n < 0 && errno == EAGAIN)
            return;
        tether_listener *listen = t->listen;
        void *owner = t->owner;
        bool is_lost = n != sizeof report || !listen;
        if (is_lost)
            tether_free(t);
        else if (report.kind == REPORT_EMPTY)
            retire(t);
        if (listen)
            listen(owner, is_lost ? NULL : &report);
        if (is_lost || report.kind == REPORT_EMPTY)
            return;
    }
}

static void flush(struct tether *t)
{
    if (fd_flush(t->socket.fd, &t->unsent) < 0 || !t->unsent.len)
        buf_free(&t->unsent);
    watch_want(&t->socket, EPOLLIN | (t->unsent.len ? EPOLLOUT : 0));
}

static void on_socket(void *tether)
{
    flush(tether);
    tether_poll(tether);
}

__attribute__((noreturn)) static void become_supervisor(int socket_fd)
{
    if (dup2(socket_fd, SUPERVISOR_FD) >= 0 && fcntl(SUPERVISOR_FD, F_SETFD, 0) == 0)
        execl("/proc/self/exe", SUPERVISOR_NAME, (char *)NULL);
    _exit(EXIT_FAILURE);
}

static struct tether *tether_new(struct err *e)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        child_explain_failure(errno, e);
        return NULL;
    }
    AUTO_FD int far_end = pair[1];
    fd_set_nonblocking(pair[0]);
    struct tether *t = mem_zalloc(sizeof *t);
    t->socket = watch_of(pair[0], on_socket, t);
    t->unsent.max = PARCEL_MAX_SIZE;
    pid_t pid = child_fork(&t->child, far_end, e);
    if (pid == 0)
        become_supervisor(far_end);
    if (pid > 0)
        return t;
    tether_free(t);
    return NULL;
}

struct tether *tether_launch(const struct parcel *launch, tether_listener *listen, void *owner,
                             struct err *e)
{
    struct tether *t = spare ? spare : tether_new(e);
    if (!t)
        return NULL;
    spare = NULL;
    t->listen = listen;
    t->owner = owner;
    struct slice rest;
    if (parcel_send(t->socket.fd, launch, &rest) < 0)
        shutdown(t->socket.fd, SHUT_RDWR); /* from here on it is like any other loss */
    else if (rest.len)
        buf_append(&t->unsent, rest.ptr, rest.len);
    flush(t);
    return t;
}

void tether_make_spare(void)
{
    struct err ignored;
    struct tether *t = tether_new(&ignored);
    if (!t)
        return;
    flush(t);
    retire(t);
}

pid_t tether_pid(const struct tether *t)
{
    return t->child.pid;
}

void tether_dismiss_spare(void)
{
    if (spare)
        tether_free(spare);
}

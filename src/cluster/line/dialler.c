#include "cluster/line/dialler.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "cluster/line/identity.h"
#include "wire/pod.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* A new pod listens a second or two after it has an address, and its box is waiting. */
enum { FIRST_PAUSE_MS = 50, QUICK_TRIES = 100, LONGEST_PAUSE_MS = 1000, ATTEMPT_MS = 8000 };

static void wake_owner(void *dialler)
{
    task_wake(((struct dialler *)dialler)->owner);
}

int dialler_init(struct dialler *d, const char *address, const struct tls_key *key,
                 struct task *owner, struct err *e)
{
    *d = (struct dialler){.key = *key, .owner = owner};
    struct address parsed;
    if (!address_parse(slice_str(address), &parsed))
        return err_set(e, &ERR_CLUSTER, "the pod's address is no IP address: %.64s", address);
    d->pod = endpoint_of(&parsed, POD_PORT);
    task_init(&d->timer, wake_owner, d);
    return 0;
}

static void wait_for(struct dialler *d, int64_t ms)
{
    d->due = clock_steady_ms() + ms;
    task_wake_in(&d->timer, ms);
}

static void hang_up(struct dialler *d)
{
    if (d->connected.event) {
        watch_drop(&d->connected);
        fd_drop(&d->fd);
    }
    tls_drop(&d->attempt);
}

void dialler_retry(struct dialler *d, bool had_lasted)
{
    hang_up(d);
    d->failures = had_lasted ? 0 : d->failures + 1;
    wait_for(d, !d->failures ? 0 : d->failures < QUICK_TRIES ? FIRST_PAUSE_MS : LONGEST_PAUSE_MS);
}

static int dial(struct dialler *d, struct err *e)
{
    AUTO_FD int fd = socket(d->pod.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &d->pod.any, endpoint_size(&d->pod)) < 0 && errno != EINPROGRESS))
        return err_set(e, &ERR_IO, "%m");
    d->fd = fd_take(&fd);
    watch_init(&d->connected, d->fd, EV_WRITE, d->owner);
    watch_enable(&d->connected, true);
    wait_for(d, ATTEMPT_MS);
    return 0;
}

/* Not sooner: a starting pod refuses dozens of tries, and each greeting would cost a new key. */
static int begin_tls(struct dialler *d, struct err *e)
{
    int failure = 0;
    getsockopt(d->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (failure)
        return err_set(e, &ERR_IO, "%s", strerror(failure));
    watch_drop(&d->connected);
    d->attempt = tls_open(identity_for_tls(), fd_take(&d->fd), true, &d->key, d->owner);
    return 0;
}

static bool is_trying(const struct dialler *d)
{
    return d->connected.event || d->attempt;
}

static void note_own_address(struct dialler *d, int fd)
{
    union endpoint own = {0};
    if (getsockname(fd, &own.any, &(socklen_t){sizeof own}) < 0)
        return;
    struct address address = endpoint_ip(&own.any);
    d->own_address = address_format(&address);
}

struct tls *dialler_step(struct dialler *d, struct err *trouble)
{
    int outcome = !is_trying(d) && clock_steady_ms() >= d->due ? dial(d, trouble) : 0;
    if (d->connected.event && d->connected.ready)
        outcome = begin_tls(d, trouble);
    if (d->attempt)
        outcome = tls_shake(d->attempt, trouble);
    if (outcome > 0) {
        struct tls *connection = d->attempt;
        d->attempt = NULL;
        note_own_address(d, tls_socket(connection));
        task_wake_in(&d->timer, -1);
        return connection;
    }
    int64_t left = d->due - clock_steady_ms();
    if (outcome == 0 && is_trying(d) && left <= 0)
        outcome = err_set(trouble, &ERR_IO, "the connection timed out");
    if (outcome < 0)
        dialler_retry(d, false);
    else
        task_wake_in(&d->timer, left > 0 ? left : 0);
    return NULL;
}

void dialler_drop(struct dialler *d)
{
    hang_up(d);
    task_drop(&d->timer);
}

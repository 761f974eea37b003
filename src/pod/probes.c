#include "pod/probes.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "wire/endpoint.h"
#include "wire/msg.h"
#include "wire/pod.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static struct probe {
    struct duct *duct; /* NULL for a free slot */
    uint32_t stream;
    int fd;
    int64_t give_up;
    struct task task;
    struct watch settled;
} probes[POD_MAX_PROBES];

static void probe_drop(struct probe *p)
{
    if (!p->duct)
        return;
    watch_drop(&p->settled);
    task_drop(&p->task);
    fd_drop(&p->fd);
    p->duct = NULL;
}

static void answer(struct probe *p, int errnum)
{
    AUTO_BUF struct buf m = {.max = KIB(2)};
    struct err e;
    errno = errnum;
    if (errnum == 0 || errnum == ECONNRESET)
        msg_put_u64(&m, PF_REACH, POD_CONNECTED);
    else if (errnum == ECONNREFUSED)
        msg_put_u64(&m, PF_REACH, POD_REFUSED);
    else if (errnum == ETIMEDOUT)
        msg_put_u64(&m, PF_REACH, POD_TIMED_OUT);
    else if (errnum == ENETUNREACH || errnum == EHOSTUNREACH || errnum == EPERM || errnum == EACCES)
        msg_put_u64(&m, PF_REACH, POD_UNREACHABLE);
    else if (err_sys(&e, "try a connection") < 0)
        msg_put_err(&m, &e);
    duct_put(p->duct, (struct frame){FRAME_CLOSE, 0, p->stream, buf_slice(&m)});
    task_wake(p->duct->owner);
    probe_drop(p);
}

/* It looks at the socket before the clock, so a pod that was kept waiting blames no firewall. */
static void probe_step(void *context)
{
    struct probe *p = context;
    int errnum = 0;
    int64_t left = p->give_up - clock_steady_ms();
    if (poll(&(struct pollfd){p->fd, POLLOUT, 0}, 1, 0) > 0) {
        getsockopt(p->fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof errnum});
        answer(p, errnum);
    } else if (left <= 0) {
        answer(p, ETIMEDOUT);
    } else {
        task_wake_in(&p->task, left);
    }
}

int probe_begin(struct duct *duct, const struct frame *request, struct err *e)
{
    struct address address;
    uint64_t slot = msg_get_u64(request->payload, PF_SLOT, 0);
    if (!address_parse(msg_get(request->payload, PF_ADDRESS), &address) || slot >= POD_MAX_PROBES)
        return err_set(e, &ERR_INVALID, "a probe needs a slot and an IP address");
    union endpoint target =
        endpoint_of(&address, (uint16_t)msg_get_u64(request->payload, PF_PORT, 0));
    struct probe *p = &probes[slot];
    probe_drop(p);
    int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return err_sys(e, "make a socket");
    uint64_t patience = min_u64(msg_get_u64(request->payload, PF_PATIENCE, 0), POD_LONELY_MS);
    *p =
        (struct probe){duct, request->stream, fd, .give_up = clock_steady_ms() + (int64_t)patience};
    task_init(&p->task, probe_step, p);
    if (connect(fd, &target.any, endpoint_size(&target)) < 0 && errno != EINPROGRESS) {
        answer(p, errno);
        return 0;
    }
    watch_init(&p->settled, fd, EV_WRITE, &p->task);
    watch_enable(&p->settled, true);
    task_wake(&p->task);
    return 0;
}

void probes_drop(void)
{
    for (size_t i = 0; i < POD_MAX_PROBES; i++)
        probe_drop(&probes[i]);
}

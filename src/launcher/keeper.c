#include "launcher/keeper.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/cull.h"
#include "launcher/meter.h"
#include "launcher/serve.h"
#include "launcher/start.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct keeper {
    struct launch *launch;
    struct started box;
    struct meter meter;
    int64_t deadline;
    int stop_fd, listen_fd, link_fd;
};

static int settle_in(struct keeper *k, struct err *e)
{
    prctl(PR_SET_NAME, "hutch-keeper", 0, 0, 0);
    sigset_t stop = serve_signals();
    sigdelset(&stop, SIGCHLD);
    k->stop_fd = signalfd(-1, &stop, SFD_CLOEXEC);
    int dir_fd = k->launch->dir_fd;
    int lock_fd = openat(dir_fd, BOX_KEEPER_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (k->stop_fd < 0 || lock_fd < 0 ||
        fcntl(lock_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return err_sys(e, "take the box's lock");
    k->listen_fd = socket_listen(dir_fd, BOX_KEEPER_SOCKET, SOCK_SEQPACKET);
    return k->listen_fd < 0 ? err_sys(e, "make the keeper's socket") : 0;
}

static int send_ready(const struct keeper *k)
{
    const struct launch *launch = k->launch;
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, LF_OP, KEEPER_READY);
    msg_put_u64(&m, LF_ROOTLESS, !launch->host->privileged);
    msg_put_u64(&m, LF_STORAGE, launch->layer.kind);
    msg_put_u64(&m, LF_HAS_CPU_CGROUP, launch->cgroup.fd[CGROUP_CPU] >= 0);
    msg_put_u64(&m, LF_HAS_MEMORY_CGROUP, launch->cgroup.fd[CGROUP_MEMORY] >= 0);
    msg_put_u64(&m, LF_HAS_PIDS_CGROUP, launch->cgroup.fd[CGROUP_PIDS] >= 0);
    msg_put_u64(&m, LF_HAS_WRITABLE_USR, k->box.writable_usr);
    msg_put_u64(&m, LF_HAS_REDIRECT, k->box.redirects);
    meter_put(&k->meter, &m);
    struct packet_fds channels = {{k->box.channels[0], k->box.channels[1]}, 2};
    return packet_send(k->link_fd, buf_slice(&m), &channels);
}

/* Never waits: a daemon that does not read learns the same from a later message. */
static void send_usage(const struct keeper *k, bool asked)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, LF_OP, KEEPER_USAGE);
    msg_put_u64(&m, LF_ASKED, asked);
    meter_put(&k->meter, &m);
    if (k->link_fd >= 0)
        packet_send(k->link_fd, buf_slice(&m), NULL);
}

static void hear_daemon(struct keeper *k)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    if (packet_receive(k->link_fd, &m, NULL) <= 0) {
        fd_drop(&k->link_fd);
        return;
    }
    uint64_t op = msg_get_u64(buf_slice(&m), LF_OP, 0);
    if (op == KEEPER_RENEW)
        k->deadline = (int64_t)msg_get_u64(buf_slice(&m), LF_DEADLINE, 0);
    if (op == KEEPER_KILL_TREE)
        cull(k->box.guest, msg_get_u64(buf_slice(&m), LF_PID, 0));
    if (op == KEEPER_SAMPLE) {
        meter_sample(&k->meter, msg_get_u64(buf_slice(&m), LF_THOROUGH, 0));
        send_usage(k, true);
    }
}

/* Only a launcher can reach the socket, and it sends the new daemon's link straight away. */
static void accept_new_link(struct keeper *k)
{
    AUTO_FD int launcher = accept4(k->listen_fd, NULL, NULL, SOCK_CLOEXEC);
    AUTO_BUF struct buf m = {.max = KIB(1)};
    AUTO_FDS struct packet_fds fds = {0};
    if (launcher < 0 || poll(&(struct pollfd){launcher, POLLIN, 0}, 1, SECONDS(5)) <= 0 ||
        packet_receive(launcher, &m, &fds) <= 0 || fds.count != 1)
        return;
    fd_drop(&k->link_fd);
    k->link_fd = fd_take(&fds.fd[0]);
    send_ready(k);
}

static void keep(struct keeper *k)
{
    enum { STOP, GUEST, LINK, LISTENER };
    int64_t next_tick = clock_steady_ms() + meter_interval(&k->meter);
    for (int64_t left; (left = k->deadline - clock_wall_ms()) > 0;) {
        int64_t until_tick = next_tick - clock_steady_ms();
        if (until_tick <= 0) {
            if (meter_tick(&k->meter))
                send_usage(k, false);
            next_tick = clock_steady_ms() + meter_interval(&k->meter);
            continue;
        }
        struct pollfd watched[] = {
            [STOP] = {k->stop_fd, POLLIN, 0},
            [GUEST] = {k->box.guest_fd, POLLIN, 0},
            [LINK] = {k->link_fd, POLLIN, 0},
            [LISTENER] = {k->listen_fd, POLLIN, 0},
        };
        if (poll(watched, ARRAY_LEN(watched), (int)(left < until_tick ? left : until_tick)) < 0 &&
            errno != EINTR)
            return;
        if (watched[STOP].revents || watched[GUEST].revents)
            return;
        if (watched[LINK].revents)
            hear_daemon(k);
        if (watched[LISTENER].revents)
            accept_new_link(k);
    }
}

static int start(struct keeper *k, struct err *e)
{
    if (settle_in(k, e) < 0 || start_box_here(k->launch, k->stop_fd, &k->box, e) < 0 ||
        meter_init(&k->meter, k->launch, &k->box, e) < 0 ||
        start_confine_keeper(k->launch, &k->box, e) < 0)
        return -1;
    return send_ready(k) < 0 ? err_sys(e, "reach the daemon") : 0;
}

void keeper_run(struct launch *launch, int link_fd)
{
    struct keeper k = {.launch = launch, .deadline = launch->spec.deadline, .link_fd = link_fd};
    struct err e;
    bool started = start(&k, &e) == 0;
    if (started)
        keep(&k);
    /* Ending a PID namespace's first process ends all of them, and its wait covers theirs. */
    if (k.box.guest > 0 && kill(k.box.guest, SIGKILL) == 0)
        waitpid(k.box.guest, NULL, 0);
    if (started) {
        meter_sample(&k.meter, true);
        send_usage(&k, false);
    } else {
        serve_answer(link_fd, &e);
    }
    _exit(0);
}

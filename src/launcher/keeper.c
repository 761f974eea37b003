#include "launcher/keeper.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/proctree.h"
#include "launcher/freezer.h"
#include "launcher/meter.h"
#include "launcher/origin.h"
#include "launcher/serve.h"
#include "launcher/start.h"
#include "walls/cull.h"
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
    /* The box is frozen while it is paused or a worker holds it. */
    struct freezer freezer;
    bool paused;
    int hold_fd;
};

static int settle_in(struct keeper *k, struct err *e)
{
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
    msg_put_u64(&m, LF_PAUSED, k->paused);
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

static void thaw_if_free(struct keeper *k)
{
    if (!k->paused && k->hold_fd < 0)
        freezer_thaw(&k->freezer);
}

static void end_hold(struct keeper *k)
{
    fd_drop(&k->hold_fd);
    thaw_if_free(k);
}

/* Workers take turns, by the lock on the box's record, so an earlier one has finished. */
static void begin_hold(struct keeper *k, int *worker)
{
    end_hold(k);
    struct err e;
    if (freezer_freeze(&k->freezer, k->stop_fd, &e) < 0) {
        serve_answer(*worker, &e);
        return;
    }
    k->hold_fd = fd_take(worker);
    const struct layer *layer = &k->launch->layer;
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_OP, 0);
    packet_send(k->hold_fd, buf_slice(&m),
                &(struct packet_fds){{layer->fd}, layer->kind == STORAGE_MEMORY});
}

static void set_paused(struct keeper *k, bool paused, int link_fd)
{
    struct err e;
    bool failed = paused && freezer_freeze(&k->freezer, k->stop_fd, &e) < 0;
    k->paused = paused && !failed;
    thaw_if_free(k);
    serve_answer(link_fd, failed ? &e : NULL);
}

/* Only a launcher and its workers can reach the socket, and they speak straight away. */
static void accept_visitor(struct keeper *k)
{
    AUTO_FD int visitor = accept4(k->listen_fd, NULL, NULL, SOCK_CLOEXEC);
    AUTO_BUF struct buf m = {.max = KIB(1)};
    AUTO_FDS struct packet_fds fds = {0};
    if (visitor < 0 || poll(&(struct pollfd){visitor, POLLIN, 0}, 1, SECONDS(30)) <= 0 ||
        packet_receive(visitor, &m, &fds) <= 0)
        return;
    uint64_t op = msg_get_u64(buf_slice(&m), LF_OP, 0);
    if (op == KEEPER_HOLD) {
        begin_hold(k, &visitor);
    } else if (op == LAUNCHER_PAUSE && fds.count == 1) {
        set_paused(k, msg_get_u64(buf_slice(&m), LF_PAUSED, 0), fds.fd[0]);
    } else if (op == LAUNCHER_ADOPT && fds.count == 1) {
        fd_drop(&k->link_fd);
        k->link_fd = fd_take(&fds.fd[0]);
        send_ready(k);
    }
}

static void keep(struct keeper *k)
{
    enum { STOP, GUEST, LINK, HOLD, LISTENER };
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
            [STOP] = {k->stop_fd, POLLIN, 0},       [GUEST] = {k->box.guest_fd, POLLIN, 0},
            [LINK] = {k->link_fd, POLLIN, 0},       [HOLD] = {k->hold_fd, POLLIN, 0},
            [LISTENER] = {k->listen_fd, POLLIN, 0},
        };
        if (poll(watched, ARRAY_LEN(watched), (int)(left < until_tick ? left : until_tick)) < 0 &&
            errno != EINTR)
            return;
        if (watched[STOP].revents || watched[GUEST].revents)
            return;
        if (watched[LINK].revents)
            hear_daemon(k);
        if (watched[HOLD].revents)
            end_hold(k);
        if (watched[LISTENER].revents)
            accept_visitor(k);
    }
}

static int start(struct keeper *k, struct err *e)
{
    prctl(PR_SET_NAME, "hutch-keeper", 0, 0, 0);
    /* A box that starts again may have a keeper until its origin is resolved. */
    bool again = launch_spec_is_again(&k->launch->spec);
    if ((!again && settle_in(k, e) < 0) || origin_resolve(k->launch, e) < 0 ||
        (again && settle_in(k, e) < 0) || start_box_here(k->launch, k->stop_fd, &k->box, e) < 0 ||
        layer_settle(k->launch, e) < 0)
        return -1;
    freezer_init(&k->freezer, &k->launch->cgroup, k->box.guest);
    if (meter_init(&k->meter, k->launch, &k->box, e) < 0 ||
        start_confine_keeper(k->launch, &k->box, e) < 0)
        return -1;
    return send_ready(k) < 0 ? err_sys(e, "reach the daemon") : 0;
}

/* Ending a PID namespace's first process ends all of them, and its wait covers theirs. Frozen ones
 * must be thawed to die, and are not to run in between. */
static void end_box(struct keeper *k)
{
    if (k->freezer.frozen)
        proctree_signal(k->box.guest, SIGKILL);
    bool killed = kill(k->box.guest, SIGKILL) == 0;
    freezer_thaw(&k->freezer);
    if (killed)
        waitpid(k->box.guest, NULL, 0);
}

void keeper_run(struct launch *launch, int link_fd)
{
    struct keeper k = {
        .launch = launch, .deadline = launch->spec.deadline, .link_fd = link_fd, .hold_fd = -1};
    struct err e;
    bool started = start(&k, &e) == 0;
    if (started)
        keep(&k);
    if (k.box.guest > 0)
        end_box(&k);
    if (started) {
        meter_sample(&k.meter, true);
        send_usage(&k, false);
    } else {
        layer_abandon(launch);
        serve_answer(link_fd, &e);
    }
    _exit(0);
}

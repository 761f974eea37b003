#include "launcher/keeper.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/keeper_find.h"
#include "launcher/meter.h"
#include "launcher/origin.h"
#include "launcher/sandbox_start.h"
#include "launcher/serve.h"
#include "launcher/stillness.h"
#include "walls/cull.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct keeper {
    struct launch *launch;
    struct started box;
    struct sandbox *sandbox; /* or NULL */
    struct meter meter;
    int64_t deadline;
    int stop_fd, listen_fd, link_fd, alarm_fd;
    /* The box is still while it is paused or a worker holds it. */
    struct stillness stillness;
    bool paused, to_disk;
    int hold_fd;
};

/* A timeout of poll() does not count a suspend, nor follow a clock that is set. This does. */
static int set_alarm(const struct keeper *k)
{
    struct itimerspec at = {.it_value = {k->deadline / 1000, k->deadline % 1000 * 1000000}};
    return timerfd_settime(k->alarm_fd, TFD_TIMER_ABSTIME, &at, NULL);
}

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
    k->alarm_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    if (k->alarm_fd < 0 || set_alarm(k) < 0)
        return err_sys(e, "set the box's deadline");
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
    msg_put_u64(&m, LF_NESTING, launch->spec.nesting);
    msg_put_u64(&m, LF_PAUSED, k->paused);
    msg_put_u64(&m, LF_TO_DISK, k->to_disk);
    if (k->sandbox)
        msg_put_str(&m, LF_VERSION, launch->vmm.version);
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

static void kill_tree(const struct keeper *k, uint64_t pid)
{
    if (k->sandbox)
        sandbox_kill_tree(k->sandbox, pid);
    else
        cull(k->box.guest, pid);
}

static void hear_daemon(struct keeper *k)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    if (packet_receive(k->link_fd, &m, NULL) <= 0) {
        fd_drop(&k->link_fd);
        return;
    }
    uint64_t op = msg_get_u64(buf_slice(&m), LF_OP, 0);
    k->meter.still_ticks = 0;
    if (op == KEEPER_RENEW) {
        k->deadline = (int64_t)msg_get_u64(buf_slice(&m), LF_DEADLINE, 0);
        set_alarm(k);
    }
    if (op == KEEPER_RENEW && k->sandbox)
        k->sandbox->line.deadline = k->deadline;
    if (op == KEEPER_KILL_TREE)
        kill_tree(k, msg_get_u64(buf_slice(&m), LF_PID, 0));
    if (op == KEEPER_SAMPLE) {
        meter_sample(&k->meter, msg_get_u64(buf_slice(&m), LF_THOROUGH, 0));
        send_usage(k, true);
    }
}

static void go_if_free(struct keeper *k)
{
    struct err e;
    if (!k->paused && k->hold_fd < 0 && stillness_end(&k->stillness, &e) < 0)
        sandbox_give_up(k->sandbox, &e);
}

static void end_hold(struct keeper *k)
{
    fd_drop(&k->hold_fd);
    go_if_free(k);
}

/* Workers take turns, by the lock on the box's record, so an earlier one has finished. */
static void begin_hold(struct keeper *k, bool with_memory, int *worker)
{
    end_hold(k);
    struct err e;
    if (stillness_begin(&k->stillness, &e) < 0 ||
        (with_memory && stillness_save(&k->stillness, false, &e) < 0)) {
        serve_answer(*worker, &e);
        go_if_free(k);
        return;
    }
    k->hold_fd = fd_take(worker);
    const struct layer *layer = &k->launch->layer;
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_OP, 0);
    packet_send(k->hold_fd, buf_slice(&m),
                &(struct packet_fds){{layer->fd}, layer->kind == STORAGE_MEMORY});
}

/* After a failure, the box is as it was. */
static int set_paused(struct keeper *k, bool paused, bool to_disk, struct err *e)
{
    if (paused && (stillness_begin(&k->stillness, e) < 0 ||
                   (to_disk && stillness_save(&k->stillness, true, e) < 0)))
        return -1;
    if (!paused && k->hold_fd < 0 && stillness_end(&k->stillness, e) < 0)
        return -1;
    k->paused = paused;
    k->to_disk = paused && (to_disk || k->to_disk);
    return 0;
}

static void answer_pause(struct keeper *k, struct slice request, int link_fd)
{
    struct err e;
    int status =
        set_paused(k, msg_get_u64(request, LF_PAUSED, 0), msg_get_u64(request, LF_TO_DISK, 0), &e);
    go_if_free(k);
    if (k->sandbox && meter_tick(&k->meter))
        send_usage(k, false);
    serve_answer(link_fd, status < 0 ? &e : NULL);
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
        begin_hold(k, msg_get_u64(buf_slice(&m), LF_WITH_MEMORY, 0), &visitor);
    } else if (op == LAUNCHER_PAUSE && fds.count == 1) {
        answer_pause(k, buf_slice(&m), fds.fd[0]);
    } else if (op == LAUNCHER_ADOPT && fds.count == 1) {
        fd_drop(&k->link_fd);
        k->link_fd = fd_take(&fds.fd[0]);
        send_ready(k);
    }
}

static bool is_lost(const struct keeper *k)
{
    return k->sandbox && k->sandbox->line.lost;
}

static void keep(struct keeper *k)
{
    enum { STOP, GUEST, WARDEN, LINK, HOLD, LISTENER, ALARM };
    int64_t last_tick = clock_steady_ms();
    while (clock_wall_ms() < k->deadline && !is_lost(k)) {
        int64_t until_tick = last_tick + meter_interval(&k->meter) - clock_steady_ms();
        if (until_tick <= 0) {
            if (meter_tick(&k->meter))
                send_usage(k, false);
            last_tick = clock_steady_ms();
            continue;
        }
        struct pollfd watched[] = {
            [STOP] = {k->stop_fd, POLLIN, 0},       [GUEST] = {k->box.guest_fd, POLLIN, 0},
            [LINK] = {k->link_fd, POLLIN, 0},       [HOLD] = {k->hold_fd, POLLIN, 0},
            [LISTENER] = {k->listen_fd, POLLIN, 0}, [WARDEN] = {k->box.warden_fd, POLLIN, 0},
            [ALARM] = {k->alarm_fd, POLLIN, 0},
        };
        if (poll(watched, ARRAY_LEN(watched), (int)until_tick) < 0 && errno != EINTR)
            return;
        if (watched[WARDEN].revents && k->sandbox)
            warden_line_hear(&k->sandbox->line);
        if (watched[STOP].revents || watched[GUEST].revents)
            return;
        if (watched[LINK].revents)
            hear_daemon(k);
        if (watched[ALARM].revents)
            set_alarm(k); /* the clock may have been set back since */
        if (watched[HOLD].revents)
            end_hold(k);
        if (watched[LISTENER].revents)
            accept_visitor(k);
    }
}

static int bring_up(struct keeper *k, struct err *e)
{
    static struct sandbox sandbox;
    if (start_prepare(k->launch, e) < 0)
        return -1;
    if (k->launch->spec.walls == WALLS_NAMESPACES)
        return start_first_process(k->launch, k->stop_fd, &k->box, e);
    sandbox = (struct sandbox){
        k->launch, &k->box, {-1, k->stop_fd, k->deadline, .asked = 0}, .saved_fd = -1};
    k->sandbox = &sandbox;
    return sandbox_bring_up(k->sandbox, e);
}

static int start(struct keeper *k, struct err *e)
{
    prctl(PR_SET_NAME, "hutch-keeper", 0, 0, 0);
    /* A box that starts again may have a keeper until its origin is resolved. */
    bool again = launch_spec_is_again(&k->launch->spec);
    if ((!again && settle_in(k, e) < 0) || origin_resolve(k->launch, e) < 0 ||
        (again && settle_in(k, e) < 0) || bring_up(k, e) < 0 || layer_settle(k->launch, e) < 0)
        return -1;
    stillness_init(&k->stillness, &k->launch->cgroup, k->box.guest, k->sandbox, k->stop_fd);
    if (meter_init(&k->meter, k->launch, &k->box, k->sandbox, e) < 0 ||
        start_confine_keeper(k->launch, &k->box, e) < 0)
        return -1;
    return send_ready(k) < 0 ? err_sys(e, "reach the daemon") : 0;
}

static void send_last_words(const struct keeper *k)
{
    AUTO_BUF struct buf m = {.max = KIB(2)};
    msg_put_u64(&m, LF_OP, KEEPER_LOST);
    msg_put_err(&m, &k->sandbox->line.last_words);
    if (k->link_fd >= 0)
        packet_send(k->link_fd, buf_slice(&m), NULL);
}

static bool files_are_discarded(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, KEEPER_DISCARD_FILES);
}

void keeper_run(struct launch *launch, int link_fd)
{
    struct keeper k = {.launch = launch,
                       .box = STARTED_INIT,
                       .deadline = launch->spec.deadline,
                       .link_fd = link_fd,
                       .hold_fd = -1};
    struct err e;
    bool started = start(&k, &e) == 0;
    if (started)
        keep(&k);
    if (started && is_lost(&k))
        send_last_words(&k);
    else if (started && k.sandbox && !files_are_discarded())
        sandbox_wind_up(k.sandbox);
    /* Ending a PID namespace's first process ends all of them, and its wait covers theirs. */
    if (k.box.guest > 0 && stillness_kill(&k.stillness, k.box.guest))
        waitpid(k.box.guest, NULL, 0);
    if (started) {
        meter_sample(&k.meter, true);
        send_usage(&k, false);
    } else {
        layer_abandon(launch);
        serve_answer(link_fd, &e);
    }
    _exit(0);
}

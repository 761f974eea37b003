#include "launcher/serve.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/baseline.h"
#include "launcher/chores.h"
#include "launcher/cluster.h"
#include "launcher/gate.h"
#include "launcher/grants.h"
#include "launcher/image_job.h"
#include "launcher/keeper.h"
#include "launcher/minters.h"
#include "launcher/quota.h"
#include "launcher/writeback.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CLIENTS = 1024, POOL_CHECK_MS = 2000, POOL_CHECKS_IN_SWEEP = 300 };
enum { WATCH_SIGNALS, WATCH_LISTENER, WATCH_DAEMON, WATCH_FIRST_CLIENT };

static struct pollfd watched[WATCH_FIRST_CLIENT + MAX_CLIENTS];
static size_t watched_count;
static unsigned boxes_started;

sigset_t serve_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    return set;
}

void serve_answer(int link_fd, const struct err *e)
{
    AUTO_BUF struct buf m = {.max = KIB(2)};
    msg_put_u64(&m, LF_OP, 0);
    if (e)
        msg_put_err(&m, e);
    packet_send(link_fd, buf_slice(&m), NULL);
}

void serve_leave(const struct host *host, const int *own, size_t own_count)
{
    int keep[LAUNCHER_MAX_GRANTS + 8] = {host->home.fd, host->boxes_fd, host->pool.fd};
    memcpy(keep + 3, own, own_count * sizeof *own);
    int nothing = open("/dev/null", O_RDWR);
    fd_arrange((const int[]){nothing, nothing, host->log_fd}, 3, STDIN_FILENO);
    fd_close_others(keep, 3 + own_count);
    setsid();
}

static int start_box(const struct host *host, struct slice request, int link_fd, struct err *e)
{
    static struct launch launch;
    launch = (struct launch){.host = host, .turn = boxes_started++};
    struct launch_spec *spec = &launch.spec;
    if (launch_spec_get(request, spec, e) < 0)
        return -1;
    bool again = launch_spec_is_again(spec);
    if (again || spec->origin == ORIGIN_FORK)
        spec->grant_count = 0;
    if (!again && mkdirat(host->boxes_fd, spec->id, 0700) < 0)
        return err_sys(e, "make the box's directory");
    AUTO_FD int dir_fd = dir_open(host->boxes_fd, spec->id);
    if (dir_fd < 0 && errno == ENOENT)
        return err_set(e, &ERR_BOX_ENDED, "the box's files are gone");
    /* A keeper that takes over from another gets the lock once it has ended that one. */
    if (dir_fd < 0 || ((!again || spec->revive) && flock(dir_fd, LOCK_EX | LOCK_NB) < 0))
        return err_sys(e, "take the box's directory");
    launch.dir_fd = dir_fd;
    if (grants_claim(spec, launch.grants, e) < 0)
        return -1;
    pid_t keeper = fork();
    if (keeper == 0) {
        int own[LAUNCHER_MAX_GRANTS + 2] = {dir_fd, link_fd};
        for (size_t i = 0; i < spec->grant_count; i++)
            own[2 + i] = launch.grants[i].mount_fd;
        serve_leave(host, own, 2 + spec->grant_count);
        keeper_run(&launch, link_fd);
    }
    for (size_t i = 0; i < spec->grant_count; i++)
        grant_release(&launch.grants[i]);
    return keeper < 0 ? err_sys(e, "start the box's keeper") : 0;
}

static int pass_to_keeper(const struct host *host, const char *id, struct slice request,
                          int link_fd, struct err *e)
{
    AUTO_FD int dir_fd = dir_open(host->boxes_fd, id);
    /* A keeper from before there were records takes any link for a new daemon's. */
    if (msg_get_u64(request, LF_OP, 0) != LAUNCHER_ADOPT &&
        (dir_fd < 0 || faccessat(dir_fd, RECORD_FILE, F_OK, 0) < 0))
        return source_explain_no_record(host, id, e);
    AUTO_FD int keeper =
        dir_fd < 0 ? -1 : socket_connect(dir_fd, BOX_KEEPER_SOCKET, SOCK_SEQPACKET | SOCK_NONBLOCK);
    struct packet_fds link = {{link_fd}, 1};
    if (keeper < 0 || packet_send(keeper, request, &link) < 0)
        return err_set(e, &ERR_BOX_ENDED, "the box's processes are gone");
    return 0;
}

static int send_manifest(const struct host *host, int link_fd, struct err *e)
{
    AUTO_FD int manifest = -1;
    if (home_open_manifest(&host->home, &manifest, e) < 0)
        return -1;
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, LF_OP, 0);
    packet_send(link_fd, buf_slice(&m), &(struct packet_fds){{manifest}, manifest >= 0});
    return 0;
}

static int dispatch(const struct host *host, struct slice request, int link_fd, struct err *e)
{
    uint64_t op = msg_get_u64(request, LF_OP, 0);
    if (op == LAUNCHER_DESTROY || op == LAUNCHER_LIST || op == LAUNCHER_SNAPSHOT ||
        op == LAUNCHER_FORGET || op == LAUNCHER_SNAPSHOTS || op == LAUNCHER_PROBE ||
        op == LAUNCHER_ADMIT)
        return chores_start(host, request, link_fd, e);
    if (op == LAUNCHER_IMAGE_JOB) {
        image_job_start(host, request, link_fd);
        return 0;
    }
    if (op == LAUNCHER_MANIFEST)
        return send_manifest(host, link_fd, e);
    if (op == LAUNCHER_BASELINE)
        return baseline_send_file(&host->home, request, link_fd, e);
    if (op == LAUNCHER_CLUSTER)
        return cluster_start(host, request, link_fd, e);
    if (op == LAUNCHER_GATE) {
        gate_start(host, link_fd);
        return 0;
    }
    char id[BOX_ID_SIZE];
    if (!msg_get_str(request, LF_BOX, id, sizeof id) || !box_id_is_valid(id))
        return err_set(e, &ERR_INVALID, "the request names no box");
    switch (op) {
    case LAUNCHER_START:
        return start_box(host, request, link_fd, e);
    case LAUNCHER_ADOPT:
    case LAUNCHER_PAUSE:
        return pass_to_keeper(host, id, request, link_fd, e);
    case LAUNCHER_MINT:
    case LAUNCHER_RETIRE:
        return minters_forward(host, request, link_fd, e);
    default:
        return err_set(e, &ERR_INVALID, "the launcher has no such operation");
    }
}

static void hear_daemon(const struct host *host, struct pollfd *daemon)
{
    static struct buf request = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_FDS struct packet_fds fds = {0};
    ssize_t n = packet_receive(daemon->fd, &request, &fds);
    if (n == 0 || (n < 0 && errno != EMSGSIZE))
        fd_drop(&daemon->fd);
    struct err e;
    if (n > 0 && fds.count == 1 && fd_set_nonblocking(fds.fd[0]) == 0 &&
        dispatch(host, buf_slice(&request), fds.fd[0], &e) < 0)
        serve_answer(fds.fd[0], &e);
}

static void accept_client(int listener)
{
    AUTO_FD int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    if (fd >= 0 && socket_peer(fd, &peer) == 0 && peer.uid == geteuid())
        watched[watched_count++] = (struct pollfd){.fd = fd_take(&fd), .events = POLLIN};
}

/* False when the client has gone. */
static bool hear_client(const struct host *host, int client_fd)
{
    AUTO_BUF struct buf request = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_FDS struct packet_fds fds = {0};
    ssize_t n = packet_receive(client_fd, &request, &fds);
    if (n <= 0)
        return n < 0 && errno == EAGAIN;
    uint64_t op = fds.count == 1 ? msg_get_u64(buf_slice(&request), LF_OP, 0) : 0;
    struct err e;
    if (op == LAUNCHER_COMMAND) {
        if (minters_start(host, fds.fd[0], &e) < 0)
            serve_answer(fds.fd[0], &e);
    } else if (op != LAUNCHER_GRANT) {
        err_set(&e, &ERR_INVALID, "a client can only offer a file or a command, by a descriptor");
        serve_answer(client_fd, &e);
    } else if (grants_offer(host, client_fd, buf_slice(&request), fds.fd[0], &e) < 0) {
        serve_answer(client_fd, &e);
    }
    return true;
}

static void hear_clients(const struct host *host)
{
    for (size_t i = watched_count; i-- > WATCH_FIRST_CLIENT;) {
        if (watched[i].revents && !hear_client(host, watched[i].fd)) {
            grants_withdraw(watched[i].fd);
            close(watched[i].fd);
            watched[i] = watched[--watched_count];
        }
    }
}

/* Returns the daemon's exit status once it has ended, and -1 before. */
static int hear_signal(pid_t daemon)
{
    struct signalfd_siginfo info;
    if (read(watched[WATCH_SIGNALS].fd, &info, sizeof info) > 0 && info.ssi_signo != SIGCHLD)
        kill(daemon, SIGTERM);
    int status, daemon_status = -1;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        gate_note_exit(pid, status);
        cluster_note_exit(pid, status);
        if (pid == daemon)
            daemon_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return daemon_status;
}

static void check_pool(const struct host *host)
{
    static pid_t worker;
    static int64_t next_check;
    static unsigned checks;
    if (clock_steady_ms() < next_check || (worker > 0 && kill(worker, 0) == 0))
        return;
    next_check = clock_steady_ms() + POOL_CHECK_MS;
    uint64_t size = pool_better_size(&host->pool);
    bool sweeps = host->pool.fd >= 0 && ++checks % POOL_CHECKS_IN_SWEEP == 0;
    worker = size || sweeps ? fork() : -1;
    if (worker == 0) {
        serve_leave(host, &host->pool.fd, 1);
        if (size)
            pool_resize(&host->pool, size);
        if (sweeps)
            quota_sweep(host->pool.fd);
        _exit(0);
    }
}

int serve(struct host *host, const struct daemon_link *daemon, struct err *e)
{
    sigset_t signals = serve_signals();
    const int fixed[] = {signalfd(-1, &signals, SFD_CLOEXEC), daemon->clients_fd, daemon->fd};
    if (fixed[WATCH_SIGNALS] < 0)
        return err_sys(e, "watch for signals");
    for (; watched_count < ARRAY_LEN(fixed); watched_count++)
        watched[watched_count] = (struct pollfd){.fd = fixed[watched_count], .events = POLLIN};
    int status = -1;
    while (status < 0) {
        watched[WATCH_LISTENER].events = watched_count < ARRAY_LEN(watched) ? POLLIN : 0;
        if (poll(watched, watched_count, host->pool.fd >= 0 ? WRITEBACK_CHECK_MS : -1) < 0 &&
            errno != EINTR)
            return err_sys(e, "wait for requests");
        if (watched[WATCH_DAEMON].revents)
            hear_daemon(host, &watched[WATCH_DAEMON]);
        hear_clients(host);
        if (watched[WATCH_LISTENER].revents)
            accept_client(daemon->clients_fd);
        if (watched[WATCH_SIGNALS].revents)
            status = hear_signal(daemon->pid);
        check_pool(host);
        writeback_check(host);
    }
    close(daemon->clients_fd);
    gate_stop();
    cluster_stop();
    minters_sweep(host);
    return status;
}

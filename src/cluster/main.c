/* hutch-cluster: makes boxes as pods. The launcher starts it, as wire/cluster.h says. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "cluster/answer.h"
#include "cluster/api/transport.h"
#include "cluster/boxes.h"
#include "cluster/canary.h"
#include "cluster/confine.h"
#include "cluster/errands.h"
#include "cluster/pools.h"
#include "cluster/settings.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_SETTINGS = 1024 * 1024, REQUESTS_AT_ONCE = 64, FAREWELL_MS = 1000 };

static struct buf request = {.max = MAX_SETTINGS};
static struct task task;
static struct watch readable;
static struct listener on_deletion;
static struct err obstacle; /* with a kind if the settings cannot be used */
static int64_t leaves_at;

static void serve(struct slice m, int link_fd)
{
    uint64_t op = msg_get_u64(m, LF_OP, 0);
    if (obstacle.kind && (op == LAUNCHER_START || op == LAUNCHER_PROBE)) {
        answer_error(&link_fd, &obstacle);
        return;
    }
    switch (op) {
    case LAUNCHER_START:
        return boxes_start(m, link_fd);
    case LAUNCHER_ADOPT:
        return boxes_adopt(m, link_fd);
    case LAUNCHER_DESTROY:
        return boxes_destroy(m, link_fd);
    case LAUNCHER_LIST:
        return boxes_list(m, link_fd);
    case LAUNCHER_PAUSE:
        return boxes_pause(m, link_fd);
    case LAUNCHER_SNAPSHOT:
        return boxes_snapshot(m, link_fd);
    case LAUNCHER_PROBE:
        return errand_probe(m, link_fd);
    case LAUNCHER_FORGET:
        return snapshots_forget(m, link_fd);
    case LAUNCHER_SNAPSHOTS:
        return snapshots_list(link_fd);
    default: {
        struct err e;
        err_set(&e, &ERR_UNSUPPORTED, "a box on Kubernetes cannot do that");
        answer_error(&link_fd, &e);
    }
    }
}

/* The pods that have no box would be of no use to the next hutch-cluster. */
static void begin_to_leave(void)
{
    watch_drop(&readable);
    pools_drain();
    boxes_abandon_starts();
    canary_close();
    leaves_at = clock_steady_ms() + FAREWELL_MS;
    bell_listen(reaper_bell(), &on_deletion, &task);
}

static void link_step(void *unused)
{
    (void)unused;
    for (int i = 0; !leaves_at && i < REQUESTS_AT_ONCE; i++) {
        AUTO_FDS struct packet_fds fds = {0};
        ssize_t n = packet_receive(CLUSTER_LINK_FD, &request, &fds);
        if (n < 0 && errno == EAGAIN)
            break;
        if (n == 0 || (n < 0 && errno == ECONNRESET))
            begin_to_leave();
        else if (n < 0 || fds.count != 1 || fd_set_nonblocking(fds.fd[0]) < 0)
            log_line("a request of the daemon's came without its link: are descriptors short?");
        else
            serve(buf_slice(&request), fd_take(&fds.fd[0]));
    }
    if (!leaves_at)
        return;
    int64_t left = leaves_at - clock_steady_ms();
    if (left > 0 && reaper_has(NULL))
        task_wake_in(&task, left);
    else
        loop_stop();
}

static int receive_settings(struct err *e)
{
    fd_set_nonblocking(CLUSTER_LINK_FD);
    poll(&(struct pollfd){.fd = CLUSTER_LINK_FD, .events = POLLIN}, 1, -1);
    if (packet_receive(CLUSTER_LINK_FD, &request, NULL) <= 0 ||
        msg_get_u64(buf_slice(&request), LF_OP, 0) != CLUSTER_SETTINGS)
        return err_set(e, &ERR_INTERNAL, "the daemon sent no settings");
    return 0;
}

/* Each box takes a few. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int prepare(uid_t id, struct err *e)
{
    struct credentials credentials = {0};
    allow_all_descriptors();
    if (confine_rights(id, e) < 0 || receive_settings(e) < 0)
        return -1;
    loop_base();
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    bool is_set = settings_take(msg_get(buf_slice(&request), CF_SETTINGS), &credentials, e) == 0;
    if (!is_set)
        obstacle = *e;
    close(CLUSTER_KUBECONFIG_FD);
    int own_fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = confine_reach(&credentials, e) < 0 || lines_init(own_fd, e) < 0 ||
                         (is_set && transport_open(&credentials, e) < 0) || boxes_load(e) < 0
                     ? -1
                     : 0;
    credentials_free(&credentials);
    if (status < 0 || !is_set)
        return status;
    pods_follow();
    if (canary_listen(&obstacle) == 0)
        pools_fill();
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t id;
    if (argc != 2 || !slice_to_u64(slice_str(argv[1]), &id) || id >= UINT32_MAX) {
        fputs("hutch starts this program itself.\n", stderr);
        return 125;
    }
    signal(SIGPIPE, SIG_IGN);
    struct err e;
    if (prepare((uid_t)id, &e) < 0) {
        log_failure(&e);
        return 125;
    }
    if (obstacle.kind)
        log_line("%s", obstacle.cause);
    task_init(&task, link_step, NULL);
    watch_init(&readable, CLUSTER_LINK_FD, EV_READ, &task);
    watch_enable(&readable, true);
    loop_run();
    return 0;
}
